"""Judging a saved policy on a log, which is read as the policy's own log was."""

import hashlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from headstart.data.cells import JOIN
from headstart.data.labels import as_text, find_labels
from headstart.data.layout import Layout
from headstart.data.opening import open_table
from headstart.data.preparation import derived_names
from headstart.data.read import read
from headstart.data.table import Wanted
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.evaluation.off_policy.estimators import average, evaluate, evaluate_each
from headstart.evaluation.off_policy.score import Estimate
from headstart.policy.fleet import FleetPolicy
from headstart.policy.policy import Policy
from headstart.workflows.fit import split_tasks

_OPTIONAL = ("task", "weight", "probability")


@dataclass(frozen=True)
class Evaluation:
    """A policy's value and the logged behaviour's, overall and for each unit of a fleet.

    Attributes:
        is_rehearsed: Whether these are the very rows that the policy learned from.
        skipped: The log's units that a fleet's fit gave no policy.
    """

    value: Estimate
    logged: Estimate
    units: Mapping[str, tuple[Estimate, Estimate]]
    n_rows: int
    is_rehearsed: bool
    skipped: Sequence[str] = ()

    def summary(self) -> dict[str, Any]:
        """Return the estimates, ready for JSON."""
        return self.value.to_dict() | {
            "logged": self.logged.to_dict(),
            "transitions": self.n_rows,
            "skipped": list(self.skipped),
            "units": {
                name: value.to_dict() | {"logged": logged.to_dict()}
                for name, (value, logged) in self.units.items()
            },
        }


def remember(
    policy: Policy, keywords: Mapping[str, Any], name: str | None, rows: Transitions | None
) -> Policy:
    """Return the policy with a note of how its log was read, and for whom it is."""
    layout = vars(Layout.of(**keywords))
    del layout["baseline"]
    reading = {
        part: list(names) for part, names in layout.items() if isinstance(names, tuple | dict)
    }
    reading |= {part: [as_text(layout[part])] for part in ("max_gap", "dates") if layout[part]}
    if name is not None:
        reading["target"] = [name]
    if rows is not None:
        reading["digest"] = [_digest(rows)]
    reading = {part: names for part, names in reading.items() if names}
    return replace(policy, preparation={**policy.preparation, "reading": reading})


def evaluate_logs(
    policy: Policy | FleetPolicy,
    sources: Sequence[Any],
    keywords: Mapping[str, Any],
    *,
    target: str | None = None,
    **settings: Any,
) -> Evaluation:
    """Read the logs and estimate the policy's value. `settings` are those of `evaluate`."""
    one = next(iter(policy.policies.values())) if isinstance(policy, FleetPolicy) else policy
    sources = [io.BytesIO(s.read()) if isinstance(s, io.IOBase) else s for s in sources]
    rows = read(sources, **_keywords(one, sources[0], keywords))
    if isinstance(policy, FleetPolicy) and target is None:
        if rows.task is None:
            raise HeadstartError(
                f'This is a fleet\'s policy, but the log has no column "{policy.task_column}". '
                "Name its column of units with --task, or its one unit with --target."
            )
        skipped = [name for name in rows.by_task() if name in policy.failures]
        rows = rows[find_labels(rows.task, np.array(skipped), unknown=-1) < 0]
        if not len(rows):
            policy.policy(skipped[0])  # Raises, with the reason why it has no policy.
        tasks, values = rows.by_task(), evaluate_each(policy, rows, **settings)
        logged = {n: evaluate(None, own, gamma=one.gamma, **settings) for n, own in tasks.items()}
        seen = any(_learned_from(policy.policy(name), own) for name, own in tasks.items())
        units = {name: (values[name], logged[name]) for name in tasks}
        means = average(values, rows), average(logged, rows)
        return Evaluation(*means, units, len(rows), seen, skipped)

    if rows.task is not None:
        own_name = _reading(one).get("target", [None])[0]
        if target is None and own_name not in rows.by_task() and len(rows.by_task()) == 1:
            own_name = None
        if (name := own_name if target is None else target) is not None:
            target, own, _ = split_tasks(rows, name, hint="Choose another with --target.")
            rows = rows if own is None else own
    one = policy.policy(target) if isinstance(policy, FleetPolicy) else policy
    value, behaviour = (evaluate(each, rows, gamma=one.gamma, **settings) for each in (one, None))
    return Evaluation(value, behaviour, {}, len(rows), _learned_from(one, rows))


def _keywords(policy: Policy, source: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords of `read`: those given and, unless they name the action, the policy's."""
    reading = _reading(policy)
    if "action" in given:
        plain = policy.columns[: len(policy.columns) - len(derived_names(policy.preparation))]
        derived = {part: reading[part] for part in ("calendar", "lag") if part in reading}
        return {"state": [column.name for column in plain], **derived, **given}
    keywords: dict[str, Any] = {p: reading[p] for p in vars(Layout()) if p in reading}
    keywords |= {part: reading[part][0] for part in ("max_gap", "dates") if part in reading}
    if "bins" in reading:
        keywords["bins"] = _levels(policy, reading)
    if "reward" in given or "cost" in given:
        keywords = {
            part: names for part, names in keywords.items() if part not in ("reward", "cost")
        }
    optional = tuple(name for part in _OPTIONAL for name in keywords.get(part, ()))
    if optional and "action" in keywords:
        table = open_table(source, Wanted(tuple(keywords["action"]), optional))
        for part in _OPTIONAL:
            if any(name not in table for name in keywords.get(part, ())):
                del keywords[part]
        if isinstance(source, io.BytesIO):
            source.seek(0)
    return keywords | dict(given)


def _levels(policy: Policy, reading: Mapping[str, list[str]]) -> dict[str, list[Any]]:
    """Return the levels that the policy's log was rounded to, so that this one gets the same."""
    actions = [as_text(label).split(JOIN) for label in policy.actions_.tolist()]
    columns = zip(reading.get("action", ()), zip(*actions, strict=False), strict=False)
    return {name: list(levels) for name, levels in columns if name in reading["bins"]}


def _reading(policy: Policy) -> Mapping[str, list[str]]:
    return dict(policy.preparation.get("reading", {}))


def _learned_from(policy: Policy, rows: Transitions) -> bool:
    return _reading(policy).get("digest") == [_digest(rows)]


def _digest(rows: Transitions) -> str:
    return hashlib.sha256(rows.reward.tobytes() + rows.terminal.tobytes()).hexdigest()[:8]
