"""Screening a log before a fit: it stops the fit, or is mended, or passes. See docs/checks.md.

Rows that have passed trust everything, so no refit on them, or on a part, is screened again.
"""

import warnings
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import TypeVar

import numpy as np

from headstart.arrays import Ints
from headstart.checks import check_shares
from headstart.compiled import one_blas_thread
from headstart.data.labels import as_text, groups, index_labels
from headstart.data.screening.alignment import find_misalignment
from headstart.data.screening.blanks import find_blank_zeros
from headstart.data.screening.findings import Finding, SuspectLogError
from headstart.data.screening.order import find_endings_first, find_reversed_clock
from headstart.data.screening.rewards import find_deciding_reward
from headstart.data.screening.states import mend_states
from headstart.data.transitions import Transitions, concatenate
from headstart.data.trust import ALIGNMENT, EVERYTHING, REWARDS, STATES
from headstart.errors import LogWarning

Name = TypeVar("Name")
SHORT = 200
"""Tasks with fewer rows than this are also examined together, since one may not show a fault."""
MANY = 100
"""More short tasks than this in one log, such as patients, are examined only together."""
COMMON = 1 / 3
"""A misalignment that shows in more than this share of a fleet's tasks is the fleet's."""


def screen_log(log: Transitions, gamma: float) -> Transitions:
    """Return a log ready to be fitted, with a `LogWarning` for whatever was mended.

    Raises:
        SuspectLogError: If it seems misread, or one reward would decide its policy.
    """
    return _screen({None: log}, gamma)[None]


def screen_fleet(tasks: Mapping[str, Transitions], gamma: float) -> dict[str, Transitions]:
    """Do as `screen_log` does, for several tasks."""
    return _screen(tasks, gamma)


def screen_reading(log: Transitions, gamma: float) -> None:
    """Raise a `SuspectLogError` if a log seems misread. Its wild values are taken as they stand."""
    check_shares(gamma=gamma)
    if log.trust != EVERYTHING and len(every := log.decisions(gamma)):
        refuse(_misread([(task, rows) for task, _, rows in _split(every, "")], gamma))


def sift_fleet(
    tasks: Mapping[str, Transitions], gamma: float
) -> tuple[dict[str, Transitions], list[Finding]]:
    """Return what `examine` does, but with each task that cannot be fitted as it was given.

    Raises:
        SuspectLogError: If the fault looks like the whole fleet's. A task without a finding may
            then have it too, unseen.
    """
    passed, findings = examine(tasks, gamma)
    stopping = [finding for finding in findings if finding.stops]
    is_common = sum(finding.check == ALIGNMENT for finding in stopping) > COMMON * len(tasks)
    if is_common or any(finding.is_shared or finding.task not in tasks for finding in stopping):
        refuse(findings)
    return passed | {finding.task: tasks[finding.task] for finding in stopping}, findings


def screen_transfer(
    target: Transitions | None, sources: Mapping[str, Transitions], gamma: float
) -> tuple[Transitions | None, dict[str, Transitions]]:
    """Do as `screen_log` does, for a target and its sources."""
    logs: dict[str | None, Transitions] = {} if target is None else {None: target}
    logs.update(sources.items())
    passed = _screen(logs, gamma)
    return passed.get(None), {name: passed[name] for name in sources}


def refuse(findings: list[Finding]) -> None:
    """Raise a `SuspectLogError` if any of the findings stops a fit."""
    if stopping := [finding for finding in findings if finding.stops]:
        raise SuspectLogError(stopping)


def warn_of_mending(findings: list[Finding]) -> None:
    """Give a `LogWarning` for each finding that stops no fit."""
    for finding in findings:
        if not finding.stops:
            warnings.warn(str(finding), LogWarning, stacklevel=5)


def examine(
    logs: Mapping[Name, Transitions], gamma: float
) -> tuple[dict[Name, Transitions], list[Finding]]:
    """Return the logs, mended and trusted, and what was found in each of their tasks."""
    check_shares(gamma=gamma)
    passed, findings = dict(logs), list[Finding]()
    tasks: list[tuple[str, Transitions]] = []
    for name, log in logs.items():
        if not isinstance(log, Transitions) or log.trust == EVERYTHING:
            continue
        if not len(every := log.decisions(gamma)):
            continue
        mended = every
        for task, at, rows in _split(every, "" if name is None else as_text(name)):
            own, said = (rows, []) if STATES in log.trust else mend_states(rows)
            if said:
                if mended is every:
                    mended = every.replace(
                        state=every.state.copy(), next_state=every.next_state.copy()
                    )
                mended.state[at], mended.next_state[at] = own.state, own.next_state
            findings += [Finding(STATES, task, f"{text}. If it is real", False) for text in said]
            tasks.append((task, own))
        ready = log if mended is every else mended.set_partial_aside()
        passed[name] = ready.replace(trust=EVERYTHING, origin=None, origin_row=None)
    if tasks:
        given = [log for log in logs.values() if isinstance(log, Transitions)]
        trusted = [log for log in given if log.trust == EVERYTHING]
        with one_blas_thread():
            findings = [*_misread(tasks, gamma), *_decided(tasks, trusted, gamma), *findings]
    return passed, findings


def _screen(logs: Mapping[Name, Transitions], gamma: float) -> dict[Name, Transitions]:
    passed, findings = examine(logs, gamma)
    refuse(findings)
    warn_of_mending(findings)
    return passed


def _split(rows: Transitions, name: str) -> Iterator[tuple[str, slice | Ints, Transitions]]:
    """Yield each task's name, where its rows are, and those rows. Units differ in scale."""
    if rows.task is None or (rows.task == rows.task[0]).all():
        yield name or ("" if rows.task is None else as_text(rows.task[0])), slice(None), rows
        return
    labels, index = index_labels(rows.task, "task")
    is_short = np.bincount(index) < SHORT
    if is_crowd := is_short.sum() > MANY:
        at = np.flatnonzero(is_short[index])
        yield name, at, rows[at]
    for label, at in zip(labels.tolist(), groups(index), strict=True):
        if len(at) >= SHORT or not is_crowd:
            yield as_text(label), at, rows[at]


def _misread(tasks: list[tuple[str, Transitions]], gamma: float) -> list[Finding]:
    if gamma == 0:  # Nothing follows a decision, so the order of the rows does no harm.
        tasks = [(t, rows.replace(terminal=np.ones(len(rows), np.bool_))) for t, rows in tasks]
    with one_blas_thread():
        return [*_misaligned(tasks), *_blank(tasks)]


def _blank(tasks: list[tuple[str, Transitions]]) -> Iterator[Finding]:
    for task, rows in tasks:
        if REWARDS not in rows.trust and (text := find_blank_zeros(rows)):
            yield Finding(REWARDS, task, f"{text}. If they are unknown", True, is_shared=True)


def _misaligned(tasks: list[tuple[str, Transitions]]) -> list[Finding]:
    def look(task: str, rows: Transitions) -> list[Finding]:
        clock = find_reversed_clock(rows)  # Seen only at a file's top, it tells of the whole file.
        text = clock or find_endings_first(rows) or find_misalignment(rows)
        return [Finding(ALIGNMENT, task, f"{text}. If it is meant", True, bool(clock))] * bool(text)

    doubted = [(task, rows) for task, rows in tasks if ALIGNMENT not in rows.trust]
    found = [finding for task, rows in doubted for finding in look(task, rows)]
    accused = {finding.task for finding in found}
    short = [rows for task, rows in doubted if len(rows) < SHORT and task not in accused]
    alike = [rows for rows in short if rows.columns == short[0].columns][:MANY]
    return found + (look("", concatenate(alike)) if len(alike) > 1 else [])


def _decided(
    tasks: list[tuple[str, Transitions]], trusted: list[Transitions], gamma: float
) -> Iterator[Finding]:
    for task, rows in tasks:
        others = chain(trusted, (other for _, other in tasks if other is not rows))
        if REWARDS not in rows.trust and (text := find_deciding_reward(rows, gamma, others)):
            yield Finding(REWARDS, task, f"{text}. If it is real", True)
