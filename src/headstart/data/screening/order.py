"""Finding that a log has its newest row first: clocks run backwards, or endings come first."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from headstart.arrays import Floats, Ints
from headstart.data.clocks import CLOCK_ROWS
from headstart.data.screening.steps import leads_on
from headstart.data.table import Table
from headstart.data.times import Times, read_times
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError

FEWEST_TICKS, MOSTLY = 3, 0.9
"""A clock runs one way if nearly all of its ticks do. The rest may be where an hour wraps round."""
FEWEST_ENDINGS = 10
REMEDY = "Name the log's `time` column (--time), or reverse the rows"
CALENDAR = ("hour", "month")
"""Any other number in the state may well count down."""


@dataclass(frozen=True)
class _Clock:
    name: str
    ticks: Floats
    remedy: str
    has_dates: bool = False

    @property
    def direction(self) -> int:
        up, down = int(np.sum(self.ticks > 0)), int(np.sum(self.ticks < 0))
        return int(np.sign(up - down) * (max(up, down) >= max(FEWEST_TICKS, MOSTLY * (up + down))))


def find_reversed_clock(rows: Transitions) -> str | None:
    """Return the evidence that time runs backwards through the rows, and the remedy, if it does."""
    at = np.arange(min(len(rows), CLOCK_ROWS))
    if len(at := at[leads_on(rows, at)]) < FEWEST_TICKS:
        return None
    clocks = [c for c in (*_unnamed_clocks(rows, at), *_own_clocks(rows, at)) if c.direction]
    clocks = [clock for clock in clocks if clock.has_dates] or clocks
    if not clocks or any(clock.direction > 0 for clock in clocks):  # Then the others count down.
        return None
    first = clocks[0]
    return (
        f"{first.name} falls from each row to the next, so the newest row is first. {first.remedy}"
    )


def find_endings_first(rows: Transitions) -> str | None:
    """Return the evidence that each episode's terminal row stands above its other rows."""
    at = np.arange(min(len(rows), CLOCK_ROWS))
    starts = at[~leads_on(rows, at - 1)]
    is_ending = rows.terminal[starts]
    if is_ending.sum() < max(FEWEST_ENDINGS, rows.terminal[at].sum()):
        return None
    is_run = ~is_ending & (leads_on(rows, starts) | ~rows.has_next[starts])
    by_turns = (is_ending[:-1] & is_run[1:]) | (is_run[:-1] & is_ending[1:])
    if by_turns.mean() < MOSTLY:
        return None
    return f"Each terminal row starts an episode, so the newest row is first. {REMEDY}"


def _own_clocks(rows: Transitions, at: Ints) -> Iterator[_Clock]:
    if rows.time is not None:
        yield _Clock("`time`", rows.time[at + 1] - rows.time[at], "Reverse the rows", True)
    for position, column in enumerate(rows.columns):
        if column.name.casefold() in CALENDAR and column.categories is None:
            ticks = rows.next_state[at, position] - rows.state[at, position]
            yield _Clock(f'"{column.name}"', ticks, REMEDY)


def _unnamed_clocks(rows: Transitions, at: Ints) -> Iterator[_Clock]:
    """Yield the clocks at the top of the first file, which `read` was not told about."""
    origin, index = rows.origin, rows.origin_row
    if origin is None or index is None:
        return
    file = origin.file[index[at[0]]]
    at = at[origin.file[index[at]] == file]
    pairs = origin.row[index[np.column_stack([at, at + 1])]].tolist()
    state = {column.name.casefold() for column in rows.columns}
    for name, cells in origin.clocks[file].items():
        if name.casefold() not in state and (times := _read_pairs(cells, pairs)) is not None:
            remedy = f'Give --time "{name}" (in Python, time="{name}"), or reverse the rows'
            ticks, has_dates = np.diff(times.instant)[::2], times.clock is not None
            yield _Clock(f'"{name}" ({origin.files[file]})', ticks, remedy, has_dates)


def _read_pairs(cells: Mapping[int, Any], pairs: list[list[int]]) -> Times | None:
    """Return the times of some pairs of row numbers, one after another, where both are known."""
    found = [(cells.get(now), cells.get(then)) for now, then in pairs]
    known = [cell for pair in found if None not in pair and "" not in pair for cell in pair]
    table = Table.of(pl.DataFrame({"time": known}, strict=False), "", typed=False)
    for dates in (None, "day-first") if known else ():  # Where both fit, both run the same way.
        try:
            return read_times(table, ["time"], dates)
        except HeadstartError:
            continue
    return None
