"""A log's rhythm: which steps in time are holes, and how long the others last."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from headstart.arrays import Bools, Floats, Ints
from headstart.data.labels import groups

JITTER = 0.15
"""A regular clock's ticks lie within this share of the usual step."""
FEWEST_STEPS = 5
"""With fewer, a task keeps the rhythm of the whole log."""
COINCIDENCE, EXCESS = 0.01, 4.0
"""To explain long steps, an action is followed by them too often for chance, and this many times
as often as the calmer actions are."""


@dataclass(frozen=True)
class Rhythm:
    """The step from each sorted row to the next.

    Attributes:
        hole: Whether too long a time passed for the next row to follow from this one.
        duration: Its length in usual steps, or None if they all last one.
        usual: The usual step in the log's units of time, if the tasks share one.
        max_gap: The longest step that is no hole, where there are times.
        is_by_action: Whether some actions take longer than others.
    """

    hole: Bools
    duration: Floats | None = None
    usual: float | None = None
    max_gap: float | None = None
    is_by_action: bool = False


def find_rhythm(
    step: Floats, counted: Bools, task: Ints, max_gap: float | None, taken: Callable[[], Ints]
) -> Rhythm:
    """Return the rhythm of the `counted` steps, given rows sorted by task.

    `taken` gives each row's action, from 0. A log that never misses a tick does not wait for it.
    """
    steps = step[counted]
    if not len(steps):
        return Rhythm(np.zeros_like(counted), max_gap=max_gap or np.inf)
    if steps.min() == steps.max() <= (max_gap or np.inf):
        return Rhythm(np.zeros_like(counted), None, float(steps[0]), max_gap or 1.5 * steps[0])
    action = taken()
    if max_gap is None:
        longest = _each_task(_longest, step, counted, task)
        _allow_explained(longest, step, counted, task, action)
        max_gap = float(longest.max())
    else:
        longest = np.array(max_gap)
    hole = counted & (step > longest * (1 + 1e-9))
    if not (linked := counted & ~hole).any():
        return Rhythm(hole, max_gap=max_gap)

    usual = _each_task(_median, step, linked, task)
    duration = np.where(linked, step / usual, 1.0)
    if _varies_by_action(np.log(duration[linked]), action[linked]):
        # One unit of time for all, or a job would last longer where quick ones are commoner.
        shared = _median(step[linked])
        lengths = step[linked] / shared
        typical = np.ones(action.max() + 1)
        for each, rows in enumerate(groups(action[linked])):
            typical[each] = _median(lengths[rows]) if len(rows) else 1
        return Rhythm(hole, np.where(linked, step / shared, typical[action]), shared, max_gap, True)
    is_regular = _each_task(_regularity, step, linked, task) >= 0.5
    duration[is_regular & (np.abs(duration - 1) <= JITTER)] = 1
    common = _median(step[linked]) if np.ptp(usual) <= JITTER * usual.min() else None
    return Rhythm(hole, None if (duration == 1).all() else duration, common, max_gap)


def _each_task(measure: Callable[[Floats], float], step: Floats, used: Bools, task: Ints) -> Floats:
    """Return for each row a measure of its task's steps, or of all if the task has few."""
    measured = np.full(len(step), measure(step[used]))
    edges = [0, *(np.flatnonzero(np.diff(task)) + 1), len(task)]
    for rows in map(slice, edges, edges[1:]):
        if len(edges) > 2 and len(steps := step[rows][used[rows]]) >= FEWEST_STEPS:
            measured[rows] = measure(steps)
    return measured


def _median(steps: Floats) -> float:
    middle = (len(steps) - 1) // 2
    return float(np.partition(steps, middle)[middle])


def _regularity(steps: Floats) -> float:
    usual = _median(steps)
    return float(np.mean(np.abs(steps - usual) <= JITTER * usual))


def _longest(steps: Floats) -> float:
    """On a regular clock one missed tick is a hole; between irregular events, only a long lull."""
    return _median(steps) * (1.5 if _regularity(steps) >= 0.5 else 10)


def _allow_explained(
    longest: Floats, step: Floats, counted: Bools, task: Ints, action: Ints
) -> None:
    """Raise the `longest` step of each action for as long as it explains the steps beyond that."""
    while (is_long := counted & (step > longest * (1 + 1e-9))).any():
        culprits = list(_explaining(is_long[counted], task[counted], action[counted]))
        if not culprits:
            return
        for culprit in culprits:
            its_own = action == culprit
            allowed = _each_task(_longest, step, is_long & its_own, task)
            np.maximum(longest, allowed, out=longest, where=its_own)


def _explaining(is_long: Bools, task: Ints, action: Ints) -> Iterator[int]:
    """Yield the actions that long steps follow far more often than they follow the rest."""
    rate = np.bincount(task, is_long) / np.maximum(np.bincount(task), 1)
    seen, expected = np.bincount(action, is_long), np.bincount(action, rate[task])
    is_calm, total = seen <= expected * (1 + 1e-9), seen.sum()
    background = seen[is_calm].sum() / (expected[is_calm].sum() or 1)
    for each in np.flatnonzero(~is_calm & (seen >= EXCESS * background * expected)).tolist():
        # Chernoff's bound on the chance that so many of the long steps fall to this action.
        here, elsewhere = seen[each], total - seen[each]
        surprise = here * np.log(here / expected[each])
        surprise += elsewhere and elsewhere * np.log(elsewhere / (total - expected[each]))
        if surprise > np.log(np.count_nonzero(expected) / COINCIDENCE):
            yield each


def _varies_by_action(log_length: Floats, action: Ints) -> bool:
    """Return whether the actions' mean lengths differ by over 2%, and by far more than chance."""
    counts = np.bincount(action)
    totals = np.bincount(action, log_length - log_length.mean())
    between, freedom = (np.square(totals) / np.maximum(counts, 1)).sum(), np.count_nonzero(counts)
    is_slight = np.ptp(totals[counts > 0] / counts[counts > 0]) < 0.02
    return not is_slight and bool(between > (freedom + 8 * freedom**0.5) * log_length.var())
