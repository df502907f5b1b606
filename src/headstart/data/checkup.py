"""A check-up of transitions before fitting: counts, coverage and likely mistakes."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from headstart.arrays import Floats
from headstart.data.columns import Column
from headstart.data.labels import as_text
from headstart.data.transitions import Transitions

RANGES = 10
"""Each state column is cut into this many equally full ranges in order to measure coverage."""

FEW_ROWS = 5
IDENTIFIER = re.compile(r"(^|[\W_])(id|uuid|index|row|serial|timestamp)$", re.IGNORECASE)


def count_left_out(logs: Transitions) -> dict[str, int]:
    """Return how many rows gave no transition for each reason, over all tasks."""
    return dict(sum(map(Counter, logs.left_out.values()), Counter()))


def check_up(logs: Transitions) -> dict[str, Any]:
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
        "tasks": {name: describe(rows) for name, rows in tasks.items()},
        "columns": [
            _describe_column(*pair) for pair in zip(logs.columns, logs.state.T, strict=True)
        ],
    }
    return found | {"warnings": [*_column_warnings(logs, found), *_log_warnings(logs, found)]}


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


def _column_warnings(logs: Transitions, found: dict[str, Any]) -> Iterator[str]:
    for column, values in zip(found["columns"], logs.state.T, strict=True):
        name, distinct = column["name"], column["distinct"]
        unique = distinct > max(20, 0.9 * len(logs))
        whole = column["holds"] == "categories" or _counts_or_times(values)
        if distinct <= 1 and column["unknown"] in (0, len(logs)):
            yield f'"{name}" is {"constant" if distinct else "empty"}, so it tells nothing.'
        elif IDENTIFIER.search(name) or (unique and whole):
            yield f'"{name}" looks like an identifier or a time, which new states will not share.'
        elif np.array_equal(np.abs(values), np.abs(logs.reward)):
            yield f'"{name}" equals the reward, which is not known before acting.'
        elif 2 * column["unknown"] > len(logs):
            yield f'"{name}" is unknown in most rows.'


def _counts_or_times(values: Floats) -> bool:
    """Return whether whole numbers lie close together or only rise, as a measurement's do not."""
    known = values[~np.isnan(values)]
    if not len(known) or (known % 1).any():
        return False
    return bool(np.ptp(known) < 4 * len(known) or (np.diff(known) >= 0).all() or known.min() > 1e8)


def _log_warnings(logs: Transitions, found: dict[str, Any]) -> Iterator[str]:
    if len(logs.actions) == 1:
        yield "Only one action was ever taken, so there is nothing to choose between."
    if rare := [action for action, count in found["action_rows"].items() if count < FEW_ROWS]:
        yield f"These actions were taken fewer than {FEW_ROWS} times: {', '.join(rare[:10])}."
    if np.ptp(logs.reward) == 0 and not found["terminal"]:
        yield "The reward never changes and no row is terminal, so all policies are equally good."
    if found["left_out"].get("before a hole in time", 0) > 0.05 * len(logs):
        yield "Many steps count as holes in time. If they are real steps, raise `max_gap`."
    if idle := [task for task in logs.left_out if task and task not in found["tasks"]]:
        yield f"These tasks gave no transition: {', '.join(idle[:10])}."
