"""Linking a table's rows into transitions, and counting the rows that give none."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from headstart.arrays import Bools, Floats, Ints, Labels
from headstart.data.actions import match_masks, read_actions, read_masks
from headstart.data.blank_actions import refuse_blank_actions
from headstart.data.cells import Labelled, numbers
from headstart.data.columns import NO_STATE, Columns
from headstart.data.labels import as_text
from headstart.data.layout import Layout
from headstart.data.outcomes import find_outcomes
from headstart.data.partial import find_places
from headstart.data.preparation import derive, derived_columns, record
from headstart.data.runs import Runs, find_runs
from headstart.data.states import find_column, state_values
from headstart.data.succession import find_succession, label_episodes
from headstart.data.table import Table
from headstart.data.transitions import Transitions
from headstart.data.trust import as_trust
from headstart.errors import HeadstartError

_NUMBERS: dict[str, tuple[Callable[[Floats], Bools], str]] = {
    "weight": (lambda values: values >= 0, "a weight of 0 or more."),
    "probability": (lambda p: (p > 0) & (p <= 1), "a probability above 0 and at most 1."),
    "duration": (lambda values: values > 0, "a number of steps above 0."),
}


def link_rows(table: Table, layout: Layout, task: Labelled | None = None) -> Transitions:
    """Return the transitions in a table. `task` stands in for a task column."""
    if not len(table):
        raise HeadstartError(f"{table.name} has a header but no rows.")
    layout = replace(layout, task=()) if task else layout
    with ThreadPoolExecutor(1) as aside:  # Actions are often text, which takes as long as the rest.
        reading_actions = aside.submit(read_actions, table, layout)
        runs = find_runs(table, layout, task, lambda: reading_actions.result()[0].index)
        reward = numbers(table, (layout.reward + layout.cost)[0])[runs.order]
        columns, state, next_state = _read_states(table, layout, runs)
        actions, baseline = reading_actions.result()
    acted = actions.index[runs.order] >= 0
    succession = find_succession(layout, runs, state, next_state)
    outcomes = find_outcomes(runs, layout, acted, reward, succession.related)
    refuse_blank_actions(table, layout, runs, acted, outcomes, state)
    terminal = np.ones_like(acted) if layout.one_step else outcomes.terminal
    has_reward, has_next = ~np.isnan(outcomes.reward), succession.leads_on | terminal
    reasons = {"no next state": ~has_next}
    if next_state is None:
        reasons = {
            "before a hole in time": runs.rhythm.hole & ~has_next,
            "last of its run": ~has_next,
        }
    reasons |= {"no action": ~acted, "no reward": ~has_reward}
    is_whole, left_out = _leave_out(table, runs, reasons)

    masks = match_masks(layout.allowed, actions)
    by_place = {"terminal": terminal, "duration": succession.duration, "has_next": has_next}
    by_place["reward"] = 0.0 - outcomes.reward if layout.cost else outcomes.reward
    by_row = _read_optional(table, layout, runs, is_whole, baseline)
    by_row |= {"state": state, "action_index": actions.index}
    by_next_row: dict[str, Any] = {"next_state": state if next_state is None else next_state}
    if masks:
        by_row["allowed"], by_next_row["next_allowed"] = _read_allowed(
            table, layout, actions, masks
        )
    # Every cell has been checked, so the rows need not pass through the constructor's checks.
    empty = Transitions(state[:0], [], [], state[:0], [], columns=columns).replace(
        actions=actions.labels,
        preparation=record(layout, runs, actions, masks),
        usual_step=None if layout.duration else runs.rhythm.usual,
        is_stream=succession.is_stream,
        trust=as_trust(layout.trust),
        origin=table.origin,
    )

    starts = np.searchsorted(runs.unit, np.arange(len(runs.task.labels) + 1 if runs.task else 0))

    def gather(places: Ints, episode: Labels) -> Transitions:
        rows, is_linked = runs.rows_at(places), next_state is None and not layout.one_step
        parts = _take(by_next_row, runs.rows_at(places + (runs.continues[places] & is_linked)))
        parts |= _take(by_place, places) | _take(by_row, rows) | {"episode": episode}
        parts.setdefault("weight", np.ones(len(rows)))
        parts["next_state"][np.flatnonzero(~parts["has_next"])] = np.nan
        if runs.task is not None:
            parts["task"] = np.repeat(runs.task.labels, np.diff(np.searchsorted(places, starts)))
        return empty.replace(**parts, has_reward=has_reward[places], origin_row=rows)

    idle = outcomes.idle & (not layout.one_step)
    kept = np.flatnonzero((acted & (has_reward | has_next)) | idle)
    episode, is_whole = label_episodes(layout, runs, succession, idle, kept), is_whole[kept]
    places = find_places(is_whole, episode, runs.unit[kept])
    partial = gather(kept[~is_whole], episode[~is_whole])
    kept, episode = kept[is_whole], episode[is_whole]  # Frees the longer arrays before the peak.
    return gather(kept, episode).replace(left_out=left_out).with_partial(partial, places)


def file_names(table: Table) -> Labelled:
    """Return each row's file name as its task."""
    names = name_files([Path(file) for file in table.files])
    distinct, index = np.unique(names, return_inverse=True)
    return Labelled(distinct, distinct.tolist(), index[table.file])


def name_files(paths: list[Path]) -> list[str]:
    """Return the files' names without endings, with their folders where that tells them apart."""
    bare = [path.absolute() for path in paths]
    bare = [p if p.is_dir() else Path(str(p).removesuffix(".gz")).with_suffix("") for p in bare]
    if len({path.name for path in bare}) == len(bare):
        return [path.name for path in bare]
    shared = os.path.commonpath([path.parent for path in bare])
    return [path.relative_to(shared).as_posix() for path in bare]


def _take(arrays: dict[str, Any], rows: Ints) -> dict[str, Any]:
    # `take` is the quicker for several columns, but would first spell out a broadcast constant.
    return {name: a.take(rows, axis=0) if a.ndim > 1 else a[rows] for name, a in arrays.items()}


def _read_states(table: Table, layout: Layout, runs: Runs) -> tuple[Columns, Floats, Floats | None]:
    """Return the state's columns, each row's state, and its next state if it has its own."""
    sides = [layout.state, layout.next_state] if layout.next_state else [layout.state]
    plain = tuple(
        find_column(table, names, names[0] in layout.categorical)
        for names in zip(*sides, strict=True)
    )
    derived = derived_columns(table, layout)
    if not plain + derived:
        return NO_STATE, np.zeros((len(table), 1)), None
    states = []
    for ahead, names in enumerate(sides):
        values = [state_values(table, *pair) for pair in zip(names, plain, strict=True)]
        values += derive(table, layout, runs, derived, ahead=bool(ahead))
        states.append(np.column_stack(values))
    return plain + derived, states[0], states[1] if layout.next_state else None


def _leave_out(
    table: Table, runs: Runs, reasons: dict[str, Bools]
) -> tuple[Bools, dict[str, dict[str, int]]]:
    """Return which sorted rows give a transition, and count the rest by their first reason."""
    tasks = [""] if runs.task is None else [as_text(task) for task in runs.task.labels.tolist()]
    keep = np.ones(len(table), np.bool_)
    left_out: dict[str, dict[str, int]] = {}
    totals = []
    for reason, applies in reasons.items():
        rows = runs.rows_at(np.flatnonzero(keep & applies))
        counts = [len(rows)] if runs.task is None else np.bincount(runs.task.index[rows])
        for task in np.flatnonzero(counts):
            left_out.setdefault(tasks[task], {})[reason] = int(counts[task])
        totals += [f"{reason}: {len(rows):,}"] * bool(len(rows))
        keep &= ~applies
    if not keep.any():
        raise HeadstartError(
            f"No row of {table.name} gives a transition ({'; '.join(totals)}). Each needs an "
            "action, a reward, and either a next row in its episode or `next_state` columns. "
            "If every row is a decision of its own, as in a trial, set `one_step`."
        )
    return keep, left_out


def _read_optional(
    table: Table, layout: Layout, runs: Runs, is_whole: Bools, baseline: Labelled | None
) -> dict[str, Any]:
    """Return the optional columns. Only a whole transition has to fill them in."""
    used = runs.unsorted(is_whole)
    optional: dict[str, Any] = {}
    for part, (is_valid, meaning) in _NUMBERS.items():
        for name in getattr(layout, part):
            valid = is_valid(values := numbers(table, name))
            needed = used & ~runs.unsorted(runs.terminal) if part == "duration" else used
            table.refuse(needed & ~valid, name, "{} is not " + meaning)
            optional[part] = np.where(valid, values, values[valid].mean() if valid.any() else 1)
    if baseline is not None:
        index = baseline.index
        table.refuse(used & (index < 0), layout.baseline[0], "the baseline is missing.")
        commonest = np.bincount(index[used]).argmax()
        optional["baseline"] = baseline.labels[np.where(index < 0, commonest, index)]
    if runs.times is not None:
        optional["time"] = runs.times.instant
    return optional


def _read_allowed(
    table: Table, layout: Layout, actions: Labelled, masks: dict[str, str]
) -> tuple[Bools, Bools]:
    """Return the actions that each row allows, and those of its `next_state` if it has one."""
    labels = actions.labels.tolist()
    allowed = read_masks(table, masks, labels)
    for at, action in enumerate(map(as_text, labels)):
        if action in masks:
            problem = f'the action "{action}" was taken, although this column forbids it.'
            table.refuse((actions.index == at) & ~allowed[:, at], masks[action], problem)
    if not layout.next_allowed:
        return allowed, allowed
    return allowed, read_masks(table, match_masks(layout.next_allowed, actions), labels)
