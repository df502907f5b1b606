"""Putting rows in the order they happened, and finding where one follows from another."""

from dataclasses import dataclass

import numpy as np

from headstart.arrays import Bools, Floats, Ints
from headstart.data.cells import Labelled, flags, join_labels, labels
from headstart.data.layout import Layout
from headstart.data.table import Table
from headstart.data.times import Times, parse_gap, read_times
from headstart.errors import HeadstartError


@dataclass(frozen=True)
class Runs:
    """A table's rows by task, episode and time. Arrays marked * are in that order.

    Attributes:
        order: The table's rows, sorted; a slice of them all where they already are.
        group: * Numbers the user's episodes, across tasks.
        terminal: * Whether the task ended at the row.
        hole: * Whether too long a time passed before the episode's next row.
        continues: * Whether the row below is the very next step.
        max_gap: The longest step that is no hole, where there are times.
    """

    task: Labelled | None
    episode: Labelled | None
    times: Times | None
    order: Ints | slice
    group: Ints
    terminal: Bools
    hole: Bools
    continues: Bools
    max_gap: float | None

    def rows_at(self, places: Ints) -> Ints:
        """Return the table's rows at some places in the order."""
        return places if isinstance(self.order, slice) else self.order[places]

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


def find_runs(table: Table, layout: Layout, task: Labelled | None = None) -> Runs:
    """Sort a table's rows, and break their runs at flags and at holes in time."""
    task = task or _groups(table, layout.task, "task")
    episode = _groups(table, layout.episode, "episode")
    times = read_times(table, layout.time, layout.dates) if layout.time else None
    unit = np.zeros(len(table), np.int64) if task is None else task.index
    group = unit
    if times is None and len(table.files) > 1:  # Nothing says that one file continues another.
        group = group * len(table.files) + table.file
    if episode is not None:
        group = group * len(episode.labels) + episode.index
    order = _sort(group, None if times is None else times.instant)
    group = group[order]
    same = np.append(group[1:] == group[:-1], False)
    terminal, truncated = (
        flags(table, name[0])[order] if name else np.zeros(len(table), np.bool_)
        for name in (layout.terminal, layout.truncated)
    )
    continues = same & ~terminal & ~truncated
    hole, max_gap = np.zeros(len(table), np.bool_), None
    if times is not None:
        step = np.append(np.diff(times.instant[order]), np.nan)
        if not layout.next_state or layout.lag:
            _refuse_repeats(table, layout, order, same & (step == 0))
        if layout.max_gap is None:
            longest = _longest_steps(step, continues & (step > 0), unit[order])
        else:
            longest = np.array(parse_gap(layout.max_gap, times))
        hole, max_gap = continues & (step > longest * (1 + 1e-9)), float(longest.max())
    group = number_runs(same)
    return Runs(task, episode, times, order, group, terminal, hole, continues & ~hole, max_gap)


def _groups(table: Table, names: tuple[str, ...], what: str) -> Labelled | None:
    parts = [labels(table, name, missing=frozenset(), text=what == "task") for name in names]
    for name, part in zip(names, parts, strict=True):
        table.refuse(part.index < 0, name, f"the {what} is missing. Give it on every row.")
    return join_labels(parts) if parts else None


def _sort(group: Ints, time: Floats | None) -> Ints | slice:
    order = np.argsort(group, kind="stable") if (group[1:] < group[:-1]).any() else slice(None)
    if time is not None and ((np.diff(time[order]) < 0) & (np.diff(group[order]) == 0)).any():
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
            f"Delete one row{advice}, or add zones if the clocks went back."
        )


def _longest_steps(step: Floats, counted: Bools, unit: Ints) -> Floats:
    """Return the longest step that is no hole, by each task's own rhythm where it shows one."""
    longest = np.full(len(step), _longest_step(step[counted]))
    edges = [0, *(np.flatnonzero(np.diff(unit)) + 1), len(unit)]
    for rows in map(slice, edges, edges[1:]):
        if len(edges) > 2 and len(steps := step[rows][counted[rows]]) >= 5:
            longest[rows] = _longest_step(steps)
    return longest


def _longest_step(steps: Floats) -> float:
    """On a regular clock one missed tick is a hole; between irregular events, only a long lull."""
    if len(steps) == 0:
        return np.inf
    usual = float(np.quantile(steps, 0.5, method="lower"))
    regular = np.mean(np.abs(steps - usual) <= 0.15 * usual) >= 0.5
    return usual * (1.5 if regular else 10)
