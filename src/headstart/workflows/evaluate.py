"""Judging a saved policy on a log, which is read as the policy's own log was."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from headstart.data.labels import Vocabulary
from headstart.data.read import read
from headstart.errors import HeadstartError
from headstart.evaluation.off_policy.estimators import average, evaluate, evaluate_each
from headstart.evaluation.off_policy.score import Estimate
from headstart.policy.fleet import FleetPolicy
from headstart.policy.policy import Policy
from headstart.workflows.fit import split_tasks
from headstart.workflows.remembering import learned_from, recall_keywords, recall_target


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
    rows = read(sources, **recall_keywords(one, sources[0], keywords))
    if isinstance(policy, FleetPolicy) and target is None:
        if rows.task is None:
            raise HeadstartError(
                f'This is a fleet\'s policy, but the log has no column "{policy.task_column}". '
                "Name its column of units with --task, or its one unit with --target."
            )
        every = {policy.task_name(name): own for name, own in rows.by_task().items() if len(own)}
        skipped = [name for name in {**every, **rows.left_out} if name in policy.failures]
        step = one.preparation.get("step")
        tasks = {n: own.in_steps_of(step) for n, own in every.items() if n not in policy.failures}
        if not tasks:
            policy.policy(skipped[0])  # Raises, with the reason why it has no policy.
        values = evaluate_each(policy, tasks, **settings)
        logged = {n: evaluate(None, own, gamma=one.gamma, **settings) for n, own in tasks.items()}
        seen = any(learned_from(policy.policy(name), own) for name, own in tasks.items())
        units = {name: (values[name], logged[name]) for name in tasks}
        means = average(values, tasks), average(logged, tasks)
        return Evaluation(*means, units, sum(map(len, tasks.values())), seen, skipped)

    if rows.task is not None:
        own_name = recall_target(one)
        if (
            target is None
            and len(only := rows.by_task()) == 1
            and Vocabulary(only).find(own_name) < 0
        ):
            own_name = None
        if (name := own_name if target is None else target) is not None:
            target, own, _ = split_tasks(rows, name, hint="Choose another with --target.")
            rows = rows if own is None else own
            if not len(rows):
                raise HeadstartError(f'No row of the task "{target}" gives a whole transition.')
    one = policy.policy(target) if isinstance(policy, FleetPolicy) else policy
    rows = rows.in_steps_of(one.preparation.get("step"))
    value, behaviour = (evaluate(each, rows, gamma=one.gamma, **settings) for each in (one, None))
    return Evaluation(value, behaviour, {}, len(rows), learned_from(one, rows))
