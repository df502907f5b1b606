"""A log's own clock: finding it, and putting later times on it.

A preparation's `zone` names that clock. It is a zone, `UNZONED`, or a zone for each task where
they differ. Without one, each time is taken as it is written.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from headstart.arrays import Floats, Ints
from headstart.data.cells import Labelled
from headstart.data.columns import same_states
from headstart.data.labels import Vocabulary, groups, index_labels
from headstart.data.layout import Layout
from headstart.data.table import Table
from headstart.data.times import DAY, Times
from headstart.data.transitions import Transitions
from headstart.data.zones import (
    HOUR,
    clock_at,
    find_zone,
    instant_at,
    is_zone,
    without_repeated_hour,
)
from headstart.errors import HeadstartError

UNZONED = "unzoned"
"""The clock of a log whose times had no zone."""

NO_ZONE_KNOWN = (
    "the policy's log had no zones, so its clock is not known in any. Write times on that clock "
    "and without a zone, or fit again and name the log's `zone`, such as Europe/Berlin."
)


def settle_times(
    table: Table,
    layout: Layout,
    times: Times,
    task: Labelled | None,
    group: Ints,
    order: Ints | slice,
) -> Times:
    """Return the times with the true time between rows, and on the log's own clock.

    Args:
        group: Numbers each row's episode, those of one task together.
        order: The rows by `group`, and within it as the file has them.
    """
    if times.clock is None:
        if layout.zone is not None:
            raise HeadstartError(f'`zone` needs dates, but "{layout.time[0]}" holds numbers.')
        return times
    if not times.is_zoned:
        instant = _instants(times.clock, layout.zone, task, group, order)
        if layout.zone is not None:
            skipped = f"{{}} is in an hour that {layout.zone} skipped. Check the log's `zone`."
            table.refuse(np.isnan(instant), layout.time[0], skipped)
        return replace(times, instant=instant, zone=layout.zone or UNZONED)
    if layout.zone is None and not layout.calendar:
        return times
    zone = layout.zone or _find_zones(times, task)
    names = None if isinstance(zone, str) or task is None else task.labels[task.index]
    return replace(times, clock=on_clock(times.instant, times.clock, zone, names), zone=zone)


def on_clock(instant: Floats, written: Floats, zone: str | Mapping[str, str], task: Any) -> Floats:
    """Return instants on a zone's clock, or on each task's. Where it has none, as `written`."""
    if isinstance(zone, str):
        return clock_at(instant, zone)
    clock = written.copy()
    for own, rows in task_zones(zone, task, len(clock)):
        clock[rows] = clock_at(instant[rows], own)
    return clock


def on_clock_of(preparation: Mapping[str, Any], rows: Transitions) -> Transitions:
    """Return a later log's decisions with their calendar columns on the clock of a policy's log."""
    zone, own = preparation.get("zone"), rows.preparation.get("zone")
    calendar = rows.preparation.get("layout", {}).get("calendar", ())
    if not zone or rows.time is None or not calendar or own in (None, zone, UNZONED):
        return rows
    if zone == UNZONED:
        raise HeadstartError(f"The log's times are in a zone, but {NO_ZONE_KNOWN}")
    time, joined = rows.time, np.append(same_states(rows.next_state[:-1], rows.state[1:]), False)
    step = np.append(np.diff(time), 0)
    usual = rows.usual_step or (np.median(step[joined]) if joined.any() else 0)
    sides = []
    for states, instant in (
        (rows.state, time),
        (rows.next_state, time + np.where(joined, step, rows.duration * usual)),
    ):
        clock = on_clock(instant, np.full(len(rows), np.nan), zone, rows.task)
        sides.append(states := states.copy())
        for at, column in enumerate(rows.columns):
            if column.name in calendar:
                known = ~np.isnan(clock + states[:, at])
                states[known, at] = calendar_values(clock[known], column.name)
    return rows.replace(state=sides[0], next_state=sides[1])


def task_zones(zones: Mapping[str, str], task: Any, n_rows: int) -> list[tuple[str, Ints]]:
    """Return each zone with its rows, given one task's label or a label for each row."""
    if task is None or np.shape(task) not in ((), (n_rows,)):
        return []
    names, index = index_labels(np.broadcast_to(task, n_rows), "task")
    known, listed = Vocabulary(zones), list(zones.values())
    found = zip(map(known.find, names.tolist()), groups(index), strict=False)
    return [(listed[at], rows) for at, rows in found if at >= 0]


def is_clock(zone: Any) -> bool:
    """Return whether something from a file is what a preparation's `zone` may be."""
    zones = zone.values() if isinstance(zone, dict) else [zone]
    return all(isinstance(one, str) and (one == UNZONED or is_zone(one)) for one in zones)


def calendar_values(clock: Floats, part: str) -> Floats:
    """Return the hour, the weekday or the month that a clock shows."""
    days: Floats = np.floor(clock / DAY)
    if part == "hour":
        return np.asarray((clock - days * DAY) / HOUR)
    if part == "weekday":
        return (days + 3) % 7  # 1 January 1970 was a Thursday, and Monday is 0.
    return np.asarray(days.astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12 + 1.0)


def _instants(
    clock: Floats, zone: str | None, task: Labelled | None, group: Ints, order: Ints | slice
) -> Floats:
    """Return the instants of times without a zone. The rows' order tells a repeated hour."""
    ordered, group = clock[order], group[order]
    follows, rises = group[1:] == group[:-1], ordered[1:] > ordered[:-1]
    if zone is None and (rises | ~follows).all():
        return clock
    rows = np.arange(len(clock))[order]
    if (follows & (ordered[1:] < ordered[:-1])).sum() > (follows & rises).sum():
        rows = rows[np.lexsort((-rows, group))]  # The newest row comes first.
    instant = np.empty(len(clock))
    if zone is None:
        unit = np.zeros(len(clock), np.int64) if task is None else task.index[rows]
        instant[rows] = without_repeated_hour(clock[rows], follows, unit)
    else:
        instant[rows] = instant_at(clock[rows], zone, follows)
    return instant


def _find_zones(times: Times, task: Labelled | None) -> str | dict[str, str]:
    """Return the zone that the log keeps or, where its tasks keep different ones, each task's."""
    assert times.clock is not None
    instant, clock = times.instant, times.clock
    overall = find_zone(instant, clock, times.named_zones)
    if task is None or (np.abs(clock_at(instant, overall) - clock) < 1).all():
        return overall
    zones: dict[str, str] = {}
    tasks = zip(task.labels.tolist(), groups(task.index), strict=False)
    # A task that shows a change of clocks tells the zone of those that have only its winter.
    for name, rows in sorted(tasks, key=lambda one: np.ptp((clock - instant)[one[1]]) < 1):
        likely = dict.fromkeys([*times.named_zones, *zones.values()])
        zones[name] = find_zone(instant[rows], clock[rows], list(likely))
    return zones if len(set(zones.values())) > 1 else next(iter(zones.values()))
