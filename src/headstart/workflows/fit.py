"""The main job: from a fleet's transitions to a policy for one of its units."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from headstart.arrays import Seed
from headstart.data.checkup import count_left_out, list_warnings
from headstart.data.labels import Vocabulary, as_text, label_key
from headstart.data.screening import examine, refuse
from headstart.data.transitions import Transitions, concatenate
from headstart.errors import HeadstartError, suggest
from headstart.evaluation.verdict import Verdict, judge
from headstart.files import PathLike
from headstart.learners.fqi import FQI
from headstart.policy.policy import Policy
from headstart.transfer.from_model import Sources
from headstart.transfer.mappings.mapping import TaskMapping
from headstart.transfer.mappings.sources import differing
from headstart.transfer.samples.base import SourceUse
from headstart.transfer.samples.methods import find_method
from headstart.transfer.transfer_fqi import TransferFQI
from headstart.workflows.remembering import remember

if TYPE_CHECKING:
    from headstart.report.unit import Report


@dataclass(frozen=True)
class Fit:
    """A fitted model, with what it was fitted on.

    Attributes:
        logs: Everything that was read.
        target_name: The task that the policy is for, if one was named.
        target: Its rows: all of them when learning alone, and None for a new unit.
        warnings: What was mended in the logs, and their likely mistakes.
    """

    model: FQI | TransferFQI
    logs: Sequence[Transitions]
    target_name: str | None
    target: Transitions | None
    verdict: Verdict | None = None
    warnings: Sequence[str] = ()

    @property
    def policy(self) -> Policy:
        """The policy that was learned."""
        return self.model.policy_

    @property
    def sources(self) -> Mapping[str, SourceUse]:
        """What became of each source."""
        return self.model.sources_ if isinstance(self.model, TransferFQI) else {}

    @property
    def untried_actions(self) -> list[Any]:
        """The recommended actions that only sources logged."""
        return self.model.untried_actions_ if isinstance(self.model, TransferFQI) else []

    @property
    def left_out(self) -> dict[str, int]:
        """How many rows gave no transition, for each reason."""
        return dict(sum((Counter(count_left_out(part)) for part in self.logs), Counter()))

    def save(self, path: PathLike, keywords: Mapping[str, Any]) -> None:
        """Write the policy, with the keywords of `read` that its log was read by."""
        remember(self.policy, keywords, self.target_name, self.target).save(path)

    def report(self, command: str = "", kind: str = "unit") -> "Report":
        """Return the page on this fit, whose target is a `kind` of thing, such as a home."""
        from headstart.report.unit import Report

        name = f"{kind} {self.target_name}" if self.target_name else ""
        fitted = (self.model, self.target, self.verdict)
        return Report(
            *fitted, name=name, command=command, left_out=self.left_out, warnings=self.warnings
        )

    def summary(self) -> dict[str, Any]:
        """Return what was read and borrowed, ready for JSON."""
        mappings = getattr(self.model, "mappings_", {})
        return {
            "transitions": sum(map(len, self.logs)),
            "left_out": self.left_out,
            "warnings": list(self.warnings),
            "target": self.target_name,
            "target_rows": 0 if self.target is None else len(self.target),
            "actions": self.policy.actions_.tolist(),
            "untried_actions": self.untried_actions,
            "choice": for_json(asdict(self.model.choice_)),
            "converged": bool(self.model.converged_),
            "verdict": self.verdict and self.verdict.to_dict(),
            "mappings": for_json({name: mapping.to_dict() for name, mapping in mappings.items()}),
            "sources": {
                name: {
                    "verdict": use.verdict,
                    "evidence": use.evidence,
                    "rows": use.rows,
                    "effective_rows": use.effective_rows,
                    "corrections": {key: float(shift) for key, shift in use.corrections.items()},
                    "relabelled": dict(use.relabelled),
                }
                for name, use in self.sources.items()
            },
        }


def for_json(value: Any) -> Any:
    """Return plain data with None for each number that JSON lacks, such as NaN."""
    return json.loads(json.dumps(value), parse_constant=lambda _: None)


def fit_logs(
    logs: Transitions | Sequence[Transitions],
    gamma: float,
    *,
    target: str | None = None,
    new: bool = False,
    method: str = "auto",
    mappings: Mapping[str, TaskMapping] | None = None,
    learn_mappings: bool = False,
    verdict: bool = False,
    seed: Seed = 0,
    n_jobs: int | None = -1,
) -> Fit:
    """Learn for the `target` task or for a `new` unit, or else from all the rows as one task.

    Args:
        logs: Everything that was read; in several parts if their columns differ.
        mappings: As for `TransferFQI`. With `learn_mappings`, others get one where needed.
        verdict: Whether to judge the policy on held-out rows.
    """
    find_method(method)
    parts = [logs] if isinstance(logs, Transitions) else list(logs)
    settings: dict[str, Any] = {"n_jobs": n_jobs, "random_state": seed}
    if target is None and not new:
        if method not in ("auto", "alone", "pool"):
            raise HeadstartError(f'The method "{method}" borrows for a task. Name it as --target.')
        tasks, said = screen_aloud({"": parts[0]}, gamma, parts)
        rows = tasks[""]
        alone = FQI(gamma, **settings).fit(rows)
        found = try_judging(alone, rows, {}) if verdict else None
        return Fit(alone, parts, None, rows, found, said)
    name, own, sources = split_tasks(parts, target, new=new)
    sources, said = screen_aloud(({} if own is None else {str(name): own}) | sources, gamma, parts)
    own = None if own is None else sources.pop(str(name))
    given: dict[str, Any] = {
        source: mapping for source, mapping in (mappings or {}).items() if source != name
    }
    if learn_mappings:
        others = {source: rows for source, rows in sources.items() if source not in given}
        given |= dict.fromkeys(differing(own, others), "learn")
    model = TransferFQI(gamma, method=method, mappings=given or None, **settings).fit(own, sources)
    found = try_judging(model, own, sources) if verdict else None
    return Fit(model, parts, name, own, found, said)


def screen_aloud(
    tasks: Mapping[str, Transitions], gamma: float, logs: Sequence[Transitions]
) -> tuple[dict[str, Transitions], list[str]]:
    """Return the tasks ready to be fitted, and all that `inspect` would say of their logs."""
    passed, findings = examine(tasks, gamma)
    refuse(findings)
    return passed, list_warnings(findings, logs)


def try_judging(learner: FQI | TransferFQI, own: Transitions | None, sources: Sources) -> Verdict:
    """Return the verdict. If part of the rows cannot be fitted, the policy is not lost for it."""
    try:
        return judge(learner, own, sources, random_state=learner.random_state)
    except HeadstartError as error:
        return Verdict(f"The policy could not be checked on held-out rows. {error}")


def split_tasks(
    logs: Transitions | Sequence[Transitions],
    target: str | None,
    *,
    new: bool = False,
    hint: str = "For a unit with no rows yet, give --new.",
) -> tuple[str | None, Transitions | None, dict[str, Transitions]]:
    """Return the target's name as the log spells it, its rows, and the other tasks' rows."""
    tasks: dict[str, Transitions] = {}
    spellings: dict[str, str] = {}
    left_out: list[str] = []
    for part in [logs] if isinstance(logs, Transitions) else logs:
        if part.task is None:
            raise HeadstartError("Name the column that tells the units apart with --task.")
        left_out += part.left_out
        for name, rows in part.by_task().items():
            name = spellings.setdefault(label_key(name), name)
            tasks[name] = concatenate([tasks[name], rows]) if name in tasks else rows
    if target is None:
        return None, None, tasks
    known = Vocabulary([*tasks, *(name for name in left_out if name not in tasks)])
    position = known.find(target)
    name = as_text(target if position < 0 else known.labels[position])
    if new and len(tasks.get(name, ())):
        raise HeadstartError(f'The task "{name}" has rows in the log. Drop --new to use them.')
    if not new and name not in tasks:
        problem = f'The log has no task "{name}". {suggest(name, tasks)}'
        if name in left_out:
            problem = f'No row of the task "{name}" gives a transition.'
        raise HeadstartError(f"{problem} {hint}")
    return name, tasks.pop(name, None), tasks
