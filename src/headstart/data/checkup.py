"""A check-up of transitions before fitting: counts, coverage and likely mistakes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from headstart.arrays import Floats
from headstart.data.columns import NO_STATE, Column
from headstart.data.labels import as_text, index_labels
from headstart.data.screening import examine
from headstart.data.screening.findings import Finding
from headstart.data.screening.steps import spread_over
from headstart.data.transitions import Transitions

RANGES = 10
"""Each state column is cut into this many equally full ranges in order to measure coverage."""

USUAL_GAMMA = 0.95
"""The discount under which a wild reward is weighed, when no fit has been asked for."""

FEW_ROWS, SAMPLE = 5, 5_000
IDENTIFIER = re.compile(r"(^|[\W_])(id|uuid|index|row|serial|timestamp)$", re.IGNORECASE)


def count_left_out(logs: Transitions) -> dict[str, int]:
    """Return how many rows gave no transition for each reason, over all tasks."""
    return dict(sum(map(Counter, logs.left_out.values()), Counter()))


def check_up(logs: Transitions, gamma: float = USUAL_GAMMA) -> dict[str, Any]:
    """Return what the transitions hold, ready for JSON."""
    edges = [_edges(values) for values in logs.state.T]
    ranges = np.column_stack(
        [np.searchsorted(*pair) for pair in zip(edges, logs.state.T, strict=True)]
    )
    n_pairs = len(logs.actions) * sum(np.count_nonzero(np.bincount(one)) for one in ranges.T)
    names = [as_text(label) for label in logs.actions.tolist()]

    def describe(rows: Transitions) -> dict[str, Any]:
        tried = sum(
            np.count_nonzero(
                np.bincount(np.searchsorted(cuts, values) * len(names) + rows.action_index)
            )
            for cuts, values in zip(edges, rows.state.T, strict=True)
        )
        counts = np.bincount(rows.action_index, minlength=len(names))
        return {
            "transitions": len(rows),
            "episodes": int(rows.episode_index().max()) + 1,
            "terminal": int(rows.terminal.sum()),
            "reward_sum": float(rows.reward.sum()),
            "mean_reward": float(rows.reward.mean()),
            "action_rows": dict(zip(names, counts.tolist(), strict=True)),
            "coverage": float(tried / n_pairs),
            "left_out": count_left_out(rows),
        }

    tasks = {} if logs.task is None else logs.by_task()
    found = describe(logs) | {
        "actions": logs.actions.tolist(),
        "tasks": {name: describe(rows) for name, rows in tasks.items() if len(rows)},
        "columns": [
            _describe_column(*pair) for pair in zip(logs.columns, logs.state.T, strict=True)
        ],
    }
    findings = examine({"": logs}, gamma)[1]
    stops = any(finding.stops for finding in findings)
    return found | {"warnings": list_warnings(findings, [logs]), "stops_fit": stops}


def list_warnings(findings: Iterable[Finding], logs: Iterable[Transitions]) -> list[str]:
    """Return what screening found, and the logs' other likely mistakes."""
    mistakes = [text for part in logs for text in _likely_mistakes(part)]
    return list(dict.fromkeys([*map(str, findings), *mistakes]))


def _likely_mistakes(logs: Transitions) -> Iterator[str]:
    if len(logs) and logs.columns != NO_STATE:
        yield from _column_warnings(logs.decisions())
    yield from _log_warnings(logs)


def _edges(values: Floats) -> Floats:
    known = values[~np.isnan(values)]
    shares = np.arange(1, RANGES) / RANGES
    return np.unique(np.quantile(known, shares, method="lower")) if len(known) else known


def _describe_column(column: Column, values: Floats) -> dict[str, Any]:
    known = values[~np.isnan(values)]
    ranged = column.categories is None and len(known) > 0
    return {
        "name": column.name,
        "holds": "numbers" if column.categories is None else "categories",
        "distinct": len(np.unique(known)),
        "unknown": len(values) - len(known),
        "least": float(known.min()) if ranged else None,
        "most": float(known.max()) if ranged else None,
    }


def _column_warnings(logs: Transitions) -> Iterator[str]:
    sample = spread_over(len(logs), SAMPLE)
    for column, every in zip(logs.columns, logs.state.T, strict=True):
        name, values = column.name, every[sample]
        known = values[~np.isnan(values)]
        distinct = len(np.unique(known))
        unique = distinct > max(20, 0.9 * len(values))
        whole = column.categories is not None or _counts_or_times(known, len(logs))
        if distinct <= 1 and np.array_equal(every[1:], every[:-1], equal_nan=True):
            yield f'"{name}" is {"constant" if distinct else "empty"}, so it tells nothing.'
        elif IDENTIFIER.search(name) or (unique and whole):
            yield f'"{name}" looks like an identifier or a time, which new states will not share.'
        elif distinct > 1 and np.array_equal(np.abs(values), np.abs(logs.reward[sample])):
            yield f'"{name}" equals the reward, which is not known before acting.'
        elif 2 * len(known) < len(values):
            yield f'"{name}" is unknown in most rows.'


def _counts_or_times(known: Floats, n_rows: int) -> bool:
    """Return whether whole numbers lie close together or only rise, as a measurement's do not."""
    if not len(known) or (known % 1).any():
        return False
    return bool(np.ptp(known) < 4 * n_rows or (np.diff(known) >= 0).all() or known.min() > 1e8)


def _log_warnings(logs: Transitions) -> Iterator[str]:
    counts = np.bincount(logs.decisions().action_index, minlength=len(logs.actions))
    if len(logs.actions) == 1:
        yield "Only one action was ever taken, so there is nothing to choose between."
    if rare := [as_text(action) for action in logs.actions[counts < FEW_ROWS][:10].tolist()]:
        yield f"These actions were taken fewer than {FEW_ROWS} times: {', '.join(rare)}."
    if len(logs) and np.ptp(logs.reward) == 0 and _pays_alike(logs.decisions()):
        yield "The reward never changes, so all policies are equally good."
    if count_left_out(logs).get("before a hole in time", 0) > 0.05 * len(logs):
        yield "Many steps count as holes in time. If they are real steps, raise `max_gap`."
    if logs.task is not None and logs.left_out:
        present = set(map(as_text, index_labels(logs.task, "task")[0].tolist()))
        if idle := [task for task in logs.left_out if task and task not in present]:
            yield f"These tasks gave no whole transition: {', '.join(idle[:10])}."


def _pays_alike(rows: Transitions) -> bool:
    """Return whether the reward is zero throughout, or a constant that no policy gets more of."""
    reward = rows.reward[rows.has_reward]
    is_steady = not rows.terminal.any() and np.ptp(rows.duration) == 0
    return bool(not reward.any() or (is_steady and np.ptp(reward) == 0))
