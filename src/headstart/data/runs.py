"""Putting rows in the order they happened, and finding where one follows from another."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from headstart.arrays import Bools, Floats, Ints
from headstart.data.cells import Labelled, flags, join_labels, labels
from headstart.data.layout import Layout
from headstart.data.rhythm import Rhythm, find_rhythm
from headstart.data.table import Table
from headstart.data.timekeeping import settle_times
from headstart.data.times import Times, parse_gap, read_times
from headstart.errors import HeadstartError


@dataclass(frozen=True)
class Runs:
    """A table's rows by task, episode and time. Arrays marked * are in that order.

    Attributes:
        order: The table's rows, sorted; a slice of them all where they already are.
        unit: * Numbers the tasks.
        group: * Numbers the user's episodes, across tasks.
        terminal: * Whether the task ended at the row.
        truncated: * Whether the episode was cut off after it.
        continues: * Whether the row below is the very next step.
        rhythm: * The holes in time, and the lengths of the other steps.
    """

    task: Labelled | None
    episode: Labelled | None
    times: Times | None
    order: Ints | slice
    unit: Ints
    group: Ints
    terminal: Bools
    truncated: Bools
    continues: Bools
    rhythm: Rhythm

    def rows_at(self, places: Ints) -> Ints:
        """Return the table's rows at some places in the order."""
        return places if isinstance(self.order, slice) else self.order[places]

    def unsorted(self, marks: Bools) -> Bools:
        """Return marks on the sorted rows in the table's own order."""
        restored = np.empty_like(marks)
        restored[self.order] = marks
        return restored

    def earlier(self, values: Floats, steps: int) -> Floats:
        """Return each row's value from some steps before, or NaN where its run is younger."""
        run = number_runs(self.continues)
        now = np.arange(min(steps, len(run)), len(run))
        now = now[run[now] == run[now - steps]]
        shifted = np.full(len(run), np.nan)
        shifted[self.rows_at(now)] = values[self.rows_at(now - steps)]
        return shifted


def number_runs(continues: Bools) -> Ints:
    """Number the stretches of rows that each continue into the next."""
    lengths = np.diff(np.flatnonzero(~continues[:-1]) + 1, prepend=0, append=len(continues))
    return np.repeat(np.arange(len(lengths)), lengths)


def find_runs(
    table: Table,
    layout: Layout,
    task: Labelled | None = None,
    actions: Callable[[], Ints] | None = None,
) -> Runs:
    """Sort a table's rows, and break their runs at flags and at holes in time.

    `actions` gives each row's action, or −1, and is called only where times are uneven.
    """
    task = task or _groups(table, layout.task, "task")
    episode = _groups(table, layout.episode, "episode")
    times = read_times(table, layout.time, layout.dates) if layout.time else None
    unit = np.zeros(len(table), np.int64) if task is None else task.index
    group = unit
    if times is None and len(table.files) > 1:  # Nothing says that one file continues another.
        group = group * len(table.files) + table.file
    if episode is not None:
        group = group * len(episode.labels) + episode.index
    order = np.argsort(group, kind="stable") if (group[1:] < group[:-1]).any() else slice(None)
    if times is not None:
        times = settle_times(table, layout, times, task, group, order)
        order = _by_time(group, times.instant, order)
    unit, group = unit[order], group[order]
    same = np.append(group[1:] == group[:-1], False)
    terminal, truncated = (
        flags(table, name[0])[order] if name else np.zeros(len(table), np.bool_)
        for name in (layout.terminal, layout.truncated)
    )
    continues = same & ~terminal & ~truncated
    rhythm = Rhythm(np.zeros(len(table), np.bool_))

    def taken() -> Ints:
        """Return each sorted row's action from 1, or 0 for none."""
        return np.ones(len(table), np.int64) if actions is None else actions()[order] + 1

    if times is not None:
        step = np.append(np.diff(times.instant[order]), np.nan)
        stand_alone = (layout.next_state or layout.one_step) and not layout.lag
        if not stand_alone and (repeated := same & (step == 0)).any():
            # A closing row may bear the time of the last decision.
            _refuse_repeats(table, layout, order, repeated & np.append(taken()[1:] > 0, False))
        max_gap = None if layout.max_gap is None else parse_gap(layout.max_gap, times)
        rhythm = find_rhythm(step, continues & (step > 0), unit, max_gap, taken)
    marks = (terminal, truncated, continues & ~rhythm.hole)
    return Runs(task, episode, times, order, unit, number_runs(same), *marks, rhythm)


def _groups(table: Table, names: tuple[str, ...], what: str) -> Labelled | None:
    parts = [labels(table, name, missing=frozenset(), text=what == "task") for name in names]
    for name, part in zip(names, parts, strict=True):
        table.refuse(part.index < 0, name, f"the {what} is missing. Give it on every row.")
    return join_labels(parts) if parts else None


def _by_time(group: Ints, time: Floats, order: Ints | slice) -> Ints | slice:
    if ((np.diff(time[order]) < 0) & (np.diff(group[order]) == 0)).any():
        return np.lexsort((time, group))
    return order


def _refuse_repeats(table: Table, layout: Layout, order: Ints | slice, repeated: Bools) -> None:
    if repeated.any():
        first, second = np.arange(len(table))[order][repeated.argmax() :][:2]
        unnamed = [f"`{part}`" for part in ("task", "episode") if not getattr(layout, part)]
        advice = f", name the {' or '.join(unnamed)} column that tells them apart" * bool(unnamed)
        raise HeadstartError(
            f'{table.place(second)}, column "{layout.time[0]}": the time '
            f'"{table.frame[layout.time[0]][int(second)]}" is repeated from {table.place(first)}. '
            f"Delete one row{advice}, or add zones if the clocks went back. "
            "If every row is a decision of its own, as in a trial, set `one_step`."
        )
