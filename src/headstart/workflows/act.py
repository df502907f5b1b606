"""Acting on a table of states."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from headstart.arrays import Labels, Seed
from headstart.data.actions import match_masks
from headstart.data.cells import Labelled, distinct_labels
from headstart.data.labels import JOIN, find_labels, fold
from headstart.data.preparation import States, read_states, spell_actions
from headstart.data.table import Table
from headstart.errors import HeadstartError
from headstart.policy.advice import advise
from headstart.policy.fleet import FleetPolicy
from headstart.policy.policy import Policy


def recommend(
    policy: Policy | FleetPolicy,
    sources: list[Any],
    *,
    values: bool = False,
    margin: bool = False,
    unfamiliar: bool = False,
    allowed: Sequence[str] = (),
    explore: float | None = None,
    seed: Seed = None,
) -> pl.DataFrame:
    """Return the table of states, with each row's action as the log spelled it.

    Args:
        values: Add each action's value; likewise the `margin` and whether it is `unfamiliar`.
        allowed: Columns that say which actions are legal, beside any that the log had.
        explore: The chance of trying an alternative. It adds `probability` and `explored`.
    """
    preparation = policy.preparation
    task = [policy.task_column] if isinstance(policy, FleetPolicy) else []
    written = spell_actions(policy.actions_, preparation)
    masks = match_masks(allowed, Labelled(policy.actions_, written, np.arange(len(written))))
    preparation = {**preparation, "allowed": {**preparation.get("allowed", {}), **masks}}
    states = read_states(sources, policy.columns, policy.actions_, preparation, task, others=True)
    units = _read_tasks(policy, states.table) if isinstance(policy, FleetPolicy) else None
    _refuse_stuck(policy, states, units)
    advice = advise(
        policy, states.values, states.allowed, task=units, explore=explore or 0, seed=seed
    )

    choices = {"recommended": written}
    names = preparation.get("action", [])
    if all(len(label.split(JOIN)) == len(names) for label in written):
        for at, name in enumerate(names):
            choices[f"recommended_{name}"] = [label.split(JOIN)[at] for label in written]
    added = pl.DataFrame(choices)[advice.choice].get_columns()
    if explore is not None:
        added += [
            pl.Series("probability", advice.probability),
            pl.Series("explored", advice.explored),
        ]
    if values:
        added += map(_finite, (f"value_{label}" for label in written), advice.values.T)
    if margin:
        added.append(_finite("margin", advice.margin))
    if unfamiliar:
        if advice.unfamiliar is None:
            raise HeadstartError(
                "This policy keeps no summary of its logged states, so it cannot flag unfamiliar "
                "ones. Fit it with `headstart fit`, or with `safe` left on."
            )
        added.append(pl.Series("unfamiliar", advice.unfamiliar))
    return _joined(states.table.frame, added, len(choices))


def _read_tasks(fleet: FleetPolicy, table: Table) -> Labels:
    """Return each row's task, as the fleet spells it."""
    written, index = distinct_labels(table.frame[fleet.task_column])
    table.refuse(index < 0, fleet.task_column, "the task is missing.")
    names = []
    for at, label in enumerate(written):
        try:
            fleet.policy(label)
        except HeadstartError as error:
            raise HeadstartError(f"{table.place(int((index == at).argmax()))}: {error}") from None
        names.append(fleet.task_name(label))
    return np.array(names, np.str_)[index]


def _joined(given: pl.DataFrame, added: list[pl.Series], n_choices: int) -> pl.DataFrame:
    """Return the table with new columns. Earlier choices are replaced, but other data is kept."""
    choices = {fold(cells.name) for cells in added[:n_choices]}
    kept = [cells for cells in given if fold(cells.name) not in choices]
    for cells in added:
        name = cells.name
        while any(fold(name) == fold(other.name) for other in kept) and cells.name not in choices:
            name = f"policy_{name}"
        kept.append(cells.alias(name))
    return pl.DataFrame(kept)


def _finite(name: str, numbers: np.ndarray) -> pl.Series:
    return pl.Series(name, np.where(np.isfinite(numbers), numbers, np.nan), nan_to_null=True)


def _refuse_stuck(policy: Policy | FleetPolicy, states: States, units: Any) -> None:
    if states.allowed is None:
        return
    usable = np.asarray(states.allowed.any(axis=1))
    if isinstance(policy, FleetPolicy):
        for one, rows in policy.split(units, len(usable)):
            known = find_labels(one.actions_, policy.actions_)
            usable[rows] = states.allowed[np.ix_(rows, known)].any(axis=1)
    if not usable.all():
        raise HeadstartError(f"{states.table.place(int(usable.argmin()))} allows no action.")
