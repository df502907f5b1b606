"""Finding wild state cells, and putting their neighbours' values in their place."""

import numpy as np

from headstart.arrays import Bools, Floats
from headstart.data.screening.findings import place
from headstart.data.screening.tails import ROWS_PER_CODE, are_codes, find_wild, may_be_wild
from headstart.data.transitions import Transitions

ROWS_PER_CELL, MOST_CELLS = 500, 3
"""More far values than these allow are a mode of the system, and no slip of the logger."""


def mend_states(rows: Transitions) -> tuple[Transitions, list[str]]:
    """Return the rows without their wild cells, and a sentence for each column that had any."""
    suspects = [
        position
        for position, column in enumerate(rows.columns)
        if column.categories is None
        and may_be_wild(rows.state[:, position], rows.next_state[:, position])
    ]
    if not suspects:
        return rows, []
    mended, said = rows, []
    most = int(np.clip(len(rows) // ROWS_PER_CELL, 1, MOST_CELLS))
    for position in suspects:
        now, then = rows.state[:, position], rows.next_state[:, position]
        # A next state is a cell of its own only where it is not the state in the row below.
        ends = np.flatnonzero(rows.has_next & ~rows.terminal & (then != np.append(now[1:], np.nan)))
        values = np.concatenate([now, then[ends]])
        wild = find_wild(values, most, len(rows) // ROWS_PER_CODE)
        if not len(wild) or _is_borne_out(rows, position, values[wild]):
            continue
        if mended is rows:
            mended = rows.replace(state=rows.state.copy(), next_state=rows.next_state.copy())
        for cells in (mended.state, mended.next_state):
            cells[np.isin(cells[:, position], values[wild]), position] = np.inf
        _interpolate(mended.state[:, position], mended.next_state[:, position], rows.terminal)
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


def _is_borne_out(rows: Transitions, position: int, far: Floats) -> bool:
    """Return whether far values are real: the state stayed out there, or the reward felt it."""
    if are_codes(far):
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


def _interpolate(state: Floats, next_state: Floats, terminal: Bools) -> None:
    """Replace each infinite cell, in place, by the mean of the readings before and after it."""
    is_lost, is_lost_next = np.isinf(state), np.isinf(next_state)
    before = np.where(is_lost, np.nan, state)
    after = np.where(is_lost_next | terminal, np.nan, next_state)
    usual = np.nanmedian(before)

    def mean(*readings: Floats) -> Floats:
        count = np.isfinite(readings).sum(axis=0)
        return np.asarray(np.where(count > 0, np.nansum(readings, axis=0) / count.clip(1), usual))

    state[is_lost], next_state[is_lost_next] = mean(after[is_lost]), mean(before[is_lost_next])
    joins = np.flatnonzero(is_lost_next[:-1] & is_lost[1:] & ~terminal[:-1])
    next_state[joins] = state[joins + 1] = mean(before[joins], after[joins + 1])
