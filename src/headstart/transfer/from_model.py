"""Taking a `FleetModel` in place of the sources."""

from collections.abc import Mapping

import numpy as np

from headstart.arrays import Bools
from headstart.data.columns import merge_columns, recode
from headstart.data.labels import Vocabulary, index_labels
from headstart.data.transitions import Transitions
from headstart.fitted import check_fitted
from headstart.models.fleet import FleetModel

Sources = Mapping[str, Transitions] | FleetModel


def open_sources(
    target: Transitions | None, sources: Sources
) -> tuple[Transitions | None, Mapping[str, Transitions], FleetModel | None]:
    """Return the target, the sources' rows, and the model of them if one was given and may serve.

    Rows of the target's own that the model holds would count twice, and could not be held out.
    They are left out of the sources, and the model that learned them is not used.
    """
    if not isinstance(sources, FleetModel):
        return target, sources, None
    check_fitted(sources, "fit_")
    tasks = dict(sources.tasks_)
    if not isinstance(target, Transitions):
        return target, tasks, sources
    columns = next(iter(tasks.values())).columns
    ours, theirs = (
        [(c.name, c.categories is None) for c in cs] for cs in (target.columns, columns)
    )
    if sorted(ours) != sorted(theirs):
        return target, tasks, None
    if ours == theirs:  # The model serves only where the categories are in its own order.
        target = target.conform(merge_columns([columns, target.columns]), target.actions)
    labels = [] if target.task is None else index_labels(target.task, "task")[0].tolist()
    names, is_apart = Vocabulary(labels), True
    for name, rows in sources.tasks_.items():
        may_be_target = names.find(name) >= 0 or np.array_equal(rows.reward, target.reward)
        if may_be_target and (repeated := _among(rows, target)).any():
            tasks[name], is_apart = rows[~repeated], False
    return target, tasks, sources if is_apart else None


def _among(rows: Transitions, target: Transitions) -> Bools:
    """Return which rows the target has too, going by their states and rewards."""
    states = recode(rows.state, rows.columns, target.columns), target.state
    theirs, ours = (
        np.nan_to_num(np.column_stack([state, part.reward]), nan=np.inf)
        for state, part in zip(states, (rows, target), strict=True)
    )
    kind = np.unique(np.concatenate([theirs, ours]), axis=0, return_inverse=True)[1]
    return np.isin(kind[: len(rows)], kind[len(rows) :])
