"""Linking a table's rows into transitions, and counting the rows that give none."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from headstart.arrays import Bools, Floats, Ints
from headstart.data.actions import match_masks, read_actions, read_masks
from headstart.data.cells import Labelled, numbers
from headstart.data.columns import Columns
from headstart.data.labels import as_text
from headstart.data.layout import Layout
from headstart.data.origin import Origin
from headstart.data.preparation import derive, derived_columns, record
from headstart.data.runs import Runs, find_runs, number_runs
from headstart.data.states import find_column, state_values
from headstart.data.table import Table
from headstart.data.transitions import Transitions
from headstart.data.trust import as_trust
from headstart.errors import HeadstartError


def link_rows(table: Table, layout: Layout, task: Labelled | None = None) -> Transitions:
    """Return the transitions in a table. `task` stands in for a task column."""
    if not len(table):
        raise HeadstartError(f"{table.name} has a header but no rows.")
    layout = replace(layout, task=()) if task else layout
    with ThreadPoolExecutor(1) as aside:  # Actions are often text, which takes as long as the rest.
        reading_actions = aside.submit(read_actions, table, layout)
        runs = find_runs(table, layout, task)
        reward = numbers(table, (layout.reward + layout.cost)[0])
        columns, state, next_state = _read_states(table, layout, runs)
        actions, baseline = reading_actions.result()
    acted = actions.index[runs.order] >= 0
    # A final state logged on a row of its own, with no action, ends the step that led to it.
    terminal = runs.terminal.copy()
    if next_state is None:
        terminal[:-1] |= runs.continues[:-1] & runs.terminal[1:] & ~acted[1:]
        stranded = ~runs.continues & ~terminal
        reasons = {"before a hole in time": runs.hole, "last of its run": stranded}
    else:
        unknown = np.isnan(next_state[:, : len(layout.state)])
        reasons = {"no next state": np.asarray(unknown.all(axis=1))[runs.order] & ~terminal}
    reasons |= {"no action": ~acted, "no reward": np.isnan(reward)[runs.order]}
    kept, left_out = _leave_out(table, runs, reasons)
    rows = runs.rows_at(kept)
    following = rows if next_state is not None else runs.rows_at(kept + runs.continues[kept])

    optional = _read_optional(table, layout, runs, rows, baseline)
    masks = match_masks(layout.allowed, actions)
    if masks:
        allowed = read_masks(table, masks, actions.labels.tolist())
        _refuse_forbidden(table, allowed, actions, masks)
        optional["allowed"] = allowed[rows]
        if layout.next_allowed:
            next_masks = match_masks(layout.next_allowed, actions)
            allowed = read_masks(table, next_masks, actions.labels.tolist())
        optional["next_allowed"] = allowed[following]
    # Every cell has been checked, so the rows need not pass through the constructor's checks.
    transitions = Transitions(state[:0], [], [], state[:0], [], columns=columns).replace(
        state=state.take(rows, axis=0),
        actions=actions.labels,
        action_index=actions.index[rows],
        reward=0.0 - reward[rows] if layout.cost else reward[rows],
        next_state=(state if next_state is None else next_state).take(following, axis=0),
        terminal=terminal[kept],
        duration=np.ones(len(kept)),
        has_reward=np.ones(len(kept), np.bool_),
        has_next=np.ones(len(kept), np.bool_),
        **optional,
    )
    return transitions.replace(
        episode=_episodes(transitions, layout, runs, kept),
        preparation=record(layout, runs, actions, masks),
        left_out=left_out,
        trust=as_trust(layout.trust),
        origin=Origin(table.files, table.file, table.row, table.clocks),
        origin_row=rows,
    )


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


def _read_states(table: Table, layout: Layout, runs: Runs) -> tuple[Columns, Floats, Floats | None]:
    """Return the state's columns, each row's state, and its next state if it has its own."""
    sides = [layout.state, layout.next_state] if layout.next_state else [layout.state]
    plain = tuple(
        find_column(table, names, names[0] in layout.categorical)
        for names in zip(*sides, strict=True)
    )
    derived = derived_columns(table, layout)
    states = []
    for ahead, names in enumerate(sides):
        values = [state_values(table, *pair) for pair in zip(names, plain, strict=True)]
        values += derive(table, layout, runs, derived, ahead=bool(ahead))
        states.append(np.column_stack(values))
    return plain + derived, states[0], states[1] if layout.next_state else None


def _leave_out(
    table: Table, runs: Runs, reasons: dict[str, Bools]
) -> tuple[Ints, dict[str, dict[str, int]]]:
    """Return the sorted rows that give a transition, and count the rest by their first reason."""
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
            "action, a reward, and either a next row in its episode or `next_state` columns."
        )
    return np.flatnonzero(keep), left_out


def _read_optional(
    table: Table, layout: Layout, runs: Runs, rows: Ints, baseline: Labelled | None
) -> dict[str, Any]:
    used = np.zeros(len(table), np.bool_)
    used[rows] = True
    optional: dict[str, Any] = {"weight": np.ones(len(rows))}
    for name in layout.weight:
        values = numbers(table, name)
        table.refuse(used & ~(values >= 0), name, "{} is not a weight of 0 or more.")
        optional["weight"] = values[rows]
    for name in layout.probability:
        values = numbers(table, name)
        bad = used & ~((values > 0) & (values <= 1))
        table.refuse(bad, name, "{} is not a probability above 0 and at most 1.")
        optional["probability"] = values[rows]
    if baseline is not None:
        table.refuse(used & (baseline.index < 0), layout.baseline[0], "the baseline is missing.")
        optional["baseline"] = baseline.labels[baseline.index[rows]]
    if runs.task is not None:
        optional["task"] = runs.task.labels[runs.task.index[rows]]
    if runs.times is not None:
        optional["time"] = runs.times.instant[rows]
    return optional


def _refuse_forbidden(table: Table, mask: Bools, actions: Labelled, masks: dict[str, str]) -> None:
    for at, action in enumerate(map(as_text, actions.labels.tolist())):
        if action in masks:
            problem = f'the action "{action}" was taken, although this column forbids it.'
            table.refuse((actions.index == at) & ~mask[:, at], masks[action], problem)


def _episodes(transitions: Transitions, layout: Layout, runs: Runs, kept: Ints) -> Any:
    """Return the user's episode labels or, if flags and holes divide them, number the pieces."""
    continues = runs.continues[kept] & np.append(np.diff(kept) == 1, False)
    if layout.next_state and runs.episode is not None:
        # An episode's rows may then be in any order.
        continues = np.append(np.diff(runs.group[kept]) == 0, False)
    elif layout.next_state:
        continues &= np.append(np.diff(transitions.episode_index()) == 0, False)
    if runs.episode is None:
        return number_runs(continues)
    starts = np.flatnonzero(np.append(True, ~continues[:-1]))
    firsts = runs.rows_at(kept[starts])
    task = 0 if runs.task is None else runs.task.index[firsts]
    labels = task * len(runs.episode.labels) + runs.episode.index[firsts]
    if not np.diff(np.sort(labels)).all():
        return number_runs(continues)
    named = runs.episode.labels[runs.episode.index[firsts]]
    return np.repeat(named, np.diff(starts, append=len(kept)))
