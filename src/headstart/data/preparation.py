"""State columns derived from a raw log, and deriving them again when a policy acts.

`read` records what it did in `Transitions.preparation`, a JSON object that the policy carries:

| Key | Holds |
|---|---|
| `layout` | the keywords of `read` that the derived columns depend on |
| `allowed` | for each action, the column that says whether it is legal |
| `action` | the columns of an action that is spread over several |
| `spelling` | how the log wrote an action, where that is not its plain spelling |
| `step` | the usual step in the log's units of time, where steps were unequal |
| `zone` | the clock that calendar columns are taken on, as `timekeeping` describes |
| `reading` | from `fit`, for `evaluate`: the column flags, the target, a digest of its rows |
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from headstart.arrays import Bools, Floats, Labels
from headstart.data.actions import read_masks
from headstart.data.cells import Labelled
from headstart.data.columns import NO_STATE, Column, Columns
from headstart.data.labels import as_text, as_written
from headstart.data.layout import Layout
from headstart.data.opening import open_table
from headstart.data.runs import Runs, find_runs
from headstart.data.states import find_column, state_values
from headstart.data.table import Table, Wanted
from headstart.data.timekeeping import (
    NO_ZONE_KNOWN,
    UNZONED,
    calendar_values,
    is_clock,
    on_clock,
    task_zones,
)
from headstart.errors import HeadstartError

_ORDERING = ("task", "episode", "time", "terminal", "truncated")


@dataclass(frozen=True)
class States:
    """States to act on, in the order of their table, with the actions that each allows."""

    table: Table
    values: Floats
    allowed: Bools | None


def derived_columns(table: Table, layout: Layout) -> Columns:
    """Return the calendar columns and then the lagged ones."""
    columns = [Column(part) for part in layout.calendar]
    for name, steps in layout.lags:
        source = find_column(table, [name], name in layout.categorical)
        columns.append(replace(source, name=_lag_name(name, steps)))
    names = [*layout.state, *(column.name for column in columns)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise HeadstartError(f'The state would have two columns "{repeated[0]}". Drop one.')
    return tuple(columns)


def derive(
    table: Table, layout: Layout, runs: Runs, columns: Columns, *, ahead: bool = False
) -> list[Floats]:
    """Return the derived columns of each row's state or, `ahead`, of its next state."""
    values = []
    if layout.calendar:
        if runs.times is None or runs.times.clock is None:
            raise HeadstartError(
                f'`calendar` needs dates or clock times, but "{layout.time[0]}" holds numbers.'
            )
        clock = runs.times.clock + (_steps_ahead(runs, runs.times.clock) if ahead else 0)
        values += [calendar_values(clock, part) for part in layout.calendar]
    for (name, steps), column in zip(layout.lags, columns[len(values) :], strict=True):
        values.append(runs.earlier(state_values(table, name, column), steps - ahead))
    return values


def record(layout: Layout, runs: Runs, actions: Labelled, masks: dict[str, str]) -> dict[str, Any]:
    """Return what a policy must remember in order to read states, and write actions, like this."""
    recipe: dict[str, Any] = {}
    zone = runs.times.zone if runs.times and layout.calendar else layout.lag and layout.zone
    if layout.calendar or layout.lag:
        parts = ("calendar", "lag", *(_ORDERING if layout.lag else ["time"]))
        parts += ("task",) * isinstance(zone, dict)
        recipe = {part: list(getattr(layout, part)) for part in parts if getattr(layout, part)}
        if layout.lag and runs.rhythm.max_gap is not None:
            recipe["max_gap"] = min(runs.rhythm.max_gap, 1e300)
        if runs.times is not None and runs.times.dates:
            recipe["dates"] = runs.times.dates
    written = zip(map(as_text, actions.labels.tolist()), actions.spellings, strict=True)
    preparation = {
        "layout": recipe,
        "zone": zone,
        "allowed": masks,
        "step": runs.rhythm.duration is not None and not layout.one_step and runs.rhythm.usual,
        "action": list(layout.action) if len(layout.action) > 1 else [],
        "spelling": {label: spelling for label, spelling in written if label != spelling},
    }
    return {key: value for key, value in preparation.items() if value}


def check_preparation(preparation: Any, columns: Columns) -> None:
    """Raise `ValueError` unless a preparation from a file is one that `record` could have made."""

    def texts(values: Any, kind: type) -> bool:
        cells = values.values() if isinstance(values, dict) else values
        return isinstance(values, kind) and all(isinstance(cell, str) for cell in cells)

    recipe = dict(preparation.get("layout", {}))
    gap, dates = recipe.pop("max_gap", 1.0), recipe.pop("dates", "")
    if not (
        all(texts(preparation.get(key, {}), dict) for key in ("allowed", "spelling"))
        and texts(preparation.get("action", []), list)
        and isinstance(reading := preparation.get("reading", {}), dict)
        and all(names and texts(names, list) for names in reading.values())
        and set(recipe) <= {"calendar", "lag", *_ORDERING}
        and all(texts(names, list) for names in recipe.values())
        and isinstance(gap, float)
        and isinstance(step := preparation.get("step", 1.0), float)
        and 0 < step < np.inf
        and isinstance(dates, str)
        and is_clock(preparation.get("zone", {}))
    ):
        raise ValueError("its preparation is malformed")
    layout = Layout.of(**preparation.get("layout", {}))
    replace(layout, state=("",), action=("",), reward=("",)).check()
    derived = derived_names(preparation)
    if derived and [column.name for column in columns[-len(derived) :]] != derived:
        raise ValueError("its preparation does not match its columns")


def spell_actions(actions: Labels, preparation: Mapping[str, Any]) -> list[str]:
    """Return the actions as the log wrote them."""
    return [as_text(label) for label in as_written(actions, preparation).tolist()]


def derived_names(preparation: Mapping[str, Any]) -> list[str]:
    """Return the names of the last state columns, which are derived and not read."""
    layout = Layout.of(**preparation.get("layout", {}))
    return [*layout.calendar, *(_lag_name(name, steps) for name, steps in layout.lags)]


def logged_names(columns: Columns, preparation: Mapping[str, Any]) -> list[str]:
    """Return the log's name for each state column: for a lagged one, the column that it lags."""
    lags = Layout.of(**preparation.get("layout", {})).lags
    lagged = {_lag_name(name, steps): name for name, steps in lags}
    return [lagged.get(column.name, column.name) for column in columns]


def read_states(
    source: Any,
    columns: Columns,
    actions: Labels,
    preparation: Mapping[str, Any],
    also: Sequence[str] = (),
    *,
    others: bool = False,
    task: Any = None,
) -> States:
    """Read states from a file or data frame in the way that the policy's log was read.

    Derived columns that the table already has are taken as they are. The table must `also` have
    some further columns, and keeps all the `others` if asked. Where tasks keep different clocks,
    `task` may say whose each row is.
    """
    layout = Layout.of(**preparation.get("layout", {}))
    masks = dict(preparation.get("allowed", {}))
    derived = derived_names(preparation)
    plain = () if columns == NO_STATE else columns[: len(columns) - len(derived)]
    ordering = [name for part in _ORDERING for name in getattr(layout, part)]
    optional = (*derived, *ordering, *(name for name, _ in layout.lags))
    read_from = dict(zip(logged_names(columns, preparation), columns, strict=True))
    labels = [name for name, column in read_from.items() if column.categories is not None]
    labels += [column.name for column in columns if column.categories is not None]
    amounts = tuple(n for n, c in read_from.items() if c.categories is None or c.by_value)
    required = (*(column.name for column in plain), *masks.values(), *also)
    labels += [*layout.task, *layout.episode, *also]
    others |= columns == NO_STATE  # Any column will do to count the rows.
    wanted = Wanted(required, optional, tuple(labels), others, every_row=True, quantities=amounts)
    table = open_table(source, wanted)
    mask = read_masks(table, masks, actions.tolist()) if masks else None
    if columns == NO_STATE:
        return States(table, np.zeros((len(table), 1)), mask)
    if all(name in table for name in derived) or not len(table):
        plain = columns if len(table) else ()
    values = [state_values(table, column.name, column) for column in plain]
    if len(table) and len(plain) < len(columns):
        needed = [*(layout.time if layout.calendar else ()), *(name for name, _ in layout.lags)]
        if absent := [name for name in needed if name not in table]:
            raise HeadstartError(
                f'{table.name} has no column "{absent[0]}", which the policy needs in order to '
                f"derive {', '.join(derived)}."
            )
        unused: dict[str, Any] = {
            part: () for part in _ORDERING if any(n not in table for n in getattr(layout, part))
        }
        # Without lags each row stands alone, and several may share a time.
        layout = replace(layout, **unused, next_state=() if layout.lag else layout.time)
        runs = _runs_on_clock(table, layout, preparation.get("zone"), task)
        values += derive(table, layout, runs, columns[len(plain) :])
    states = np.column_stack(values) if values else np.empty((0, len(columns)))
    return States(table, states, mask)


def _runs_on_clock(table: Table, layout: Layout, zone: Any, task: Any) -> Runs:
    """Return a table's runs, with its times on the clock of the policy's log."""
    named = zone if isinstance(zone, str) and zone != UNZONED and layout.lag else None
    runs = find_runs(table, replace(layout, calendar=(), zone=named))
    times = runs.times
    if not (zone and layout.calendar and times and times.is_zoned and times.clock is not None):
        return runs
    if task is None and runs.task is not None:
        task = runs.task.labels[runs.task.index]
    if zone == UNZONED or (
        isinstance(zone, dict) and UNZONED in dict(task_zones(zone, task, len(table)))
    ):
        problem = "{} is a time in a zone, but " + NO_ZONE_KNOWN
        table.refuse(np.ones(len(table), np.bool_), layout.time[-1], problem)
    clock = on_clock(times.instant, times.clock, zone, task)
    return replace(runs, times=replace(times, clock=clock))


def _lag_name(name: str, steps: int) -> str:
    return f"{name}_lag{steps}"


def _steps_ahead(runs: Runs, clock: Floats) -> Floats:
    """Return the time to each row's next state: to its next row, or else the usual step."""
    step = np.append(np.diff(clock[runs.order]), 0)
    usual = np.median(step[runs.continues]) if runs.continues.any() else np.nan
    ahead = np.empty(len(clock))
    ahead[runs.order] = np.where(runs.continues, step, usual)
    return ahead
