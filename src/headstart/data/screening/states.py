"""Finding wild state cells, and putting their neighbours' values in their place."""

from collections.abc import Iterator

import numpy as np

from headstart.arrays import Floats, Ints
from headstart.data.screening.findings import place
from headstart.data.screening.steps import leads_on
from headstart.data.screening.tails import find_wild, is_code
from headstart.data.transitions import Transitions

ROWS_PER_CELL, MOST_CELLS = 500, 3
ROWS_PER_CODE = 50
"""More far values than these allow are a mode of the system, and no slip of the logger."""


def mend_states(rows: Transitions) -> tuple[Transitions, list[str]]:
    """Return the rows without their wild cells, and a sentence for each column that had any."""
    every = np.arange(len(rows))
    # A next state is a cell of its own only where it is not the state in the row below.
    ends = every[rows.has_next & ~rows.terminal & ~leads_on(rows, every)]
    mended, said = rows, []
    for position, values, wild in _wild_cells(rows, ends):
        if mended is rows:
            mended = rows.replace(state=rows.state.copy(), next_state=rows.next_state.copy())
        for cells in (mended.state, mended.next_state):
            cells[np.isin(cells[:, position], values[wild]), position] = np.inf
        _interpolate(mended.state[:, position], mended.next_state[:, position])
        first, rest = int(wild.min()), np.delete(values, wild)
        where = place(rows, first if first < len(rows) else ends[first - len(rows)])
        said.append(
            f'{where}, column "{rows.columns[position].name}": {values[first]:,.10g}'
            + " in the next state" * (first >= len(rows))
            + f" and {len(wild) - 1:,} more like it" * (len(wild) > 1)
            + f" cannot be believed, since the rest lie from {np.nanmin(rest):,.4g} to "
            f"{np.nanmax(rest):,.4g}. A fit uses the neighbouring readings in its place"
        )
    return mended, said


def _wild_cells(rows: Transitions, ends: Ints) -> Iterator[tuple[int, Floats, Ints]]:
    """Yield each column that has wild cells: its position, its cells, and which they are."""
    most = int(np.clip(len(rows) // ROWS_PER_CELL, 1, MOST_CELLS))
    for position, column in enumerate(rows.columns):
        if column.categories is None:
            values = np.concatenate([rows.state[:, position], rows.next_state[ends, position]])
            wild = find_wild(values, most, len(rows) // ROWS_PER_CODE)
            if len(wild) and not _is_borne_out(rows, position, values[wild]):
                yield position, values, wild


def _is_borne_out(rows: Transitions, position: int, far: Floats) -> bool:
    """Return whether far values are real: the state stayed out there, or the reward felt it."""
    if all(map(is_code, far)):
        return False
    starts, arrives = (np.isin(cells[:, position], far) for cells in (rows.state, rows.reached))
    if (starts & arrives & ~rows.terminal).any():
        return True
    felt, usual = (
        rows.reward[rows.has_reward & part] for part in (starts | arrives, ~starts & ~arrives)
    )
    if not len(usual):
        return False
    return bool(((felt > usual.max() + np.ptp(usual)) | (felt < usual.min() - np.ptp(usual))).any())


def _interpolate(state: Floats, next_state: Floats) -> None:
    """Replace each infinite cell, in place, by the mean of the readings before and after it."""
    is_lost, is_lost_next = np.isinf(state), np.isinf(next_state)
    usual = np.median(state[np.isfinite(state)])
    before = np.where(np.isfinite(state), state, usual)
    after = np.where(np.isfinite(next_state), next_state, usual)
    state[is_lost], next_state[is_lost_next] = after[is_lost], before[is_lost_next]
    joins = np.flatnonzero(is_lost_next[:-1] & is_lost[1:])
    next_state[joins] = state[joins + 1] = (before[joins] + after[joins + 1]) / 2
