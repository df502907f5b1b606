"""Actions from a log: labels, binned set-points, several columns, and which were allowed."""

from collections.abc import Sequence

import numpy as np

from headstart.arrays import Bools, Floats
from headstart.data.cells import Labelled, flags, join_labels, labels, numbers
from headstart.data.labels import as_text, fold
from headstart.data.layout import Bins, Layout, split_mask
from headstart.data.limits import MOST_ACTIONS, check_limit
from headstart.data.table import Table
from headstart.errors import HeadstartError, suggest


def read_actions(table: Table, layout: Layout) -> tuple[Labelled, Labelled | None]:
    """Return the actions taken, and those of the baseline if there is one."""
    taken, baseline = [], []
    for at, name in enumerate(layout.action):
        names = [name, *layout.baseline[at : at + 1]]
        levels = _choose_levels(table, name, layout.bins[name]) if name in layout.bins else None
        if levels is None:
            parts = [labels(table, name)]
            is_text = parts[0].labels.dtype.kind == "U"
            parts += [labels(table, column, text=is_text) for column in names[1:]]
            refuse_continuous(parts[0], f'{table.name}, column "{name}"')
        else:
            parts = [_nearest(numbers(table, column), levels) for column in names]
        taken.append(parts[0])
        baseline += parts[1:]
    actions = join_labels(taken)
    check_limit(len(actions.labels), MOST_ACTIONS, "actions", table.name, "Use fewer `bins`.")
    return actions, join_labels(baseline) if baseline else None


def refuse_continuous(actions: Labelled, where: str) -> None:
    """Refuse numbers that seldom repeat: they are set-points, with no choice tried twice."""
    count, kind = len(actions.labels), actions.labels.dtype.kind
    seldom = 2 * count > len(actions.index)
    if kind in "if" and (
        count > MOST_ACTIONS
        or (kind == "f" and (count > 100 or (count > 12 and seldom)))
        or (count > 50 and seldom)
    ):
        raise HeadstartError(
            f"{where}: the action looks continuous, with {count:,} different values. Headstart "
            "chooses among a few, so set `bins` to a count such as 5, or to levels like 18,20,22."
        )


def match_masks(entries: Sequence[str], actions: Labelled) -> dict[str, str]:
    """Return the column that allows each action: `action=column`, or one that ends in it."""
    names = [as_text(label) for label in actions.labels.tolist()]
    known = {fold(text): name for name, text in zip(names, actions.spellings, strict=True)}
    known |= {fold(name): name for name in names}
    columns = {}
    for action, column in map(split_mask, entries):
        if action is None:
            ends = [key for key in known if f"_{fold(column)}".endswith((f"_{key}", f" {key}"))]
            if not ends:
                raise HeadstartError(
                    f'Say which action the column "{column}" allows, as in {names[0]}={column}.'
                )
            action = max(ends, key=len)
        if fold(action) not in known:
            raise HeadstartError(f'The log has no action "{action}". {suggest(action, names)}')
        columns[known[fold(action)]] = column
    return columns


def read_masks(table: Table, columns: dict[str, str], actions: Sequence[object]) -> Bools:
    """Return which actions each row allows. One with no column, or an empty cell, is allowed."""
    mask = np.ones((len(table), len(actions)), np.bool_)
    for at, action in enumerate(actions):
        if as_text(action) in columns:
            mask[:, at] = flags(table, columns[as_text(action)], empty=True)
    return mask


def _choose_levels(table: Table, name: str, bins: Bins) -> Floats | None:
    """Return the set-points to choose among, or None if the column needs no binning."""
    if not isinstance(bins, int | np.integer):
        try:
            levels = np.unique(np.array(bins, dtype=np.float64))
        except (TypeError, ValueError):
            levels = np.empty(0)
        if len(levels) < 2 or not np.isfinite(levels).all():
            raise HeadstartError("`bins` is a count, or a list of two or more levels.")
        return levels
    if not 2 <= bins <= MOST_ACTIONS:
        raise HeadstartError(f"`bins` must be from 2 to {MOST_ACTIONS:,}, not {bins}.")
    if table.frame[name].drop_nulls().n_unique() <= bins:
        return None
    values = numbers(table, name)
    values = values[~np.isnan(values)]
    if len(values) == 0:
        return None
    # Each distinct value counts once, or a set-point that is mostly 0 would get a single bin.
    centres = np.quantile(np.unique(values), (np.arange(bins) + 0.5) / bins)
    index = _nearest(values, centres).index
    medians = [np.quantile(values[index == at], 0.5, method="lower") for at in np.unique(index)]
    digits = 2 - int(np.floor(np.log10(np.diff(medians).min()))) if len(medians) > 1 else 12
    return np.unique(np.round(medians, digits))


def _nearest(values: Floats, levels: Floats) -> Labelled:
    known = ~np.isnan(values)
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, values[known])
    used, position = np.unique(nearest, return_inverse=True)
    index = np.full(len(values), -1)
    index[known] = position
    return Labelled(levels[used], [as_text(level) for level in levels[used]], index)
