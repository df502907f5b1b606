"""From a fleet's transitions to a policy for every unit."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from headstart.cluster import run_jobs
from headstart.data.checkup import count_left_out, list_warnings
from headstart.data.screening import sift_fleet
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.evaluation.verdict import Verdict
from headstart.files import PathLike
from headstart.policy.fleet import FleetPolicy
from headstart.transfer.multi_task_fqi import MultiTaskFQI, UnitWarning
from headstart.transfer.transfer_fqi import TransferFQI
from headstart.workflows.fit import for_json, try_judging
from headstart.workflows.remembering import remember

if TYPE_CHECKING:
    from headstart.report.fleet import FleetReport

JUDGED_AS = {"auto": "auto", "transfer": "auto", "alone": "alone"}
"""The fleet methods that fit each unit on its own, and the way of borrowing that they use."""


@dataclass(frozen=True)
class FleetFit:
    """A fitted fleet, with what it was fitted on and any verdicts."""

    model: MultiTaskFQI
    tasks: Mapping[str, Transitions]
    left_out: Mapping[str, int]
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    warnings: Sequence[str] = ()

    @property
    def policy(self) -> FleetPolicy:
        """Every unit's policy."""
        return self.model.policy_

    def save(self, path: PathLike, keywords: Mapping[str, Any]) -> None:
        """Write the policies, with the keywords of `read` that their log was read by."""
        units = self.policy.policies.items()
        policies = {name: remember(one, keywords, None, self.tasks[name]) for name, one in units}
        replace(self.policy, policies=policies).save(path)

    def report(self, command: str = "") -> "FleetReport":
        """Return the fleet's page."""
        from headstart.report.fleet import FleetReport

        fitted = (self.model, self.tasks, self.verdicts)
        return FleetReport(*fitted, command=command, left_out=self.left_out, warnings=self.warnings)

    def summary(self) -> dict[str, Any]:
        """Return what was read and what became of each unit, ready for JSON."""
        return {
            "transitions": sum(map(len, self.tasks.values())),
            "left_out": dict(self.left_out),
            "warnings": list(self.warnings),
            "actions": self.policy.actions_.tolist(),
            "converged": bool(self.model.converged_),
            "failures": dict(self.model.failures_),
            "units": {
                name: {
                    "rows": len(self.tasks[name]),
                    "untried_actions": list(unit.untried_actions),
                    "choice": for_json(asdict(unit.choice)),
                    "converged": bool(unit.converged),
                    "borrowed": {
                        source: use.effective_rows for source, use in unit.sources.items()
                    },
                    "verdict": self.verdicts[name].to_dict() if self.verdicts else None,
                }
                for name, unit in self.model.units_.items()
            },
        }


def fit_fleet(
    logs: Transitions,
    gamma: float,
    *,
    task_column: str = "task",
    method: str = "auto",
    verdict: bool = False,
    seed: int = 0,
    n_jobs: int | None = -1,
) -> FleetFit:
    """Learn a policy for each task and, if a `verdict` is asked for, judge each."""
    if logs.task is None:
        raise HeadstartError("Name the column that tells the units apart with --task.")
    if verdict and method not in JUDGED_AS:
        raise HeadstartError(f"A fleet's verdicts need one of the methods {', '.join(JUDGED_AS)}.")
    tasks, findings = sift_fleet(logs.by_task(), gamma)
    said = list_warnings((finding for finding in findings if not finding.stops), [logs])
    tasks |= {name: logs[:0] for name in logs.left_out if name and name not in tasks}
    settings: dict[str, Any] = {"method": method, "n_jobs": n_jobs, "random_state": seed}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnitWarning)  # The summary lists every failure.
        model = MultiTaskFQI(gamma, task_column=task_column, **settings).fit(tasks)
    verdicts = {}
    if verdict:
        learner = TransferFQI(gamma, method=JUDGED_AS[method], n_jobs=1, random_state=seed)
        jobs = [[name, *unit.sources] for name, unit in model.units_.items()]
        found = run_jobs(partial(_judge_unit, learner), jobs, tasks, n_jobs, "Judging units")
        verdicts = dict(zip(model.units_, found, strict=True))
    return FleetFit(model, tasks, count_left_out(logs), verdicts, said)


def _judge_unit(learner: TransferFQI, tasks: dict[str, Transitions]) -> Verdict:
    (_, target), *sources = tasks.items()
    return try_judging(learner, target, dict(sources))
