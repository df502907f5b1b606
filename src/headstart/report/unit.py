"""The report on one unit's policy."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from headstart.data.checkup import check_up, count_left_out
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.evaluation.verdict import ALONE, LOGGED, POLICY, Verdict
from headstart.learners.fqi import FQI
from headstart.learners.planning.selection import MODEL_FREE
from headstart.learners.summary import tell_choice, tell_untried
from headstart.report import figures
from headstart.report.findings import Findings
from headstart.report.page import Page
from headstart.report.regions import tally
from headstart.transfer.samples.base import TARGET
from headstart.transfer.transfer_fqi import TransferFQI

MOST_COLUMNS, MOST_SOURCES = 8, 20


class Report(Page):
    """One page on a fitted policy, for the person who decides whether to use it.

    Args:
        model: A fitted `FQI` or `TransferFQI`.
        target: The unit's own rows, as given to `fit`; None for a unit with no rows.
        verdict: What `judge` found.
        name: What to call the unit.
        command: The command that repeats the run.
        left_out: The rows that gave no transition, by reason; by default the target's.
        warnings: What the checks found in the logs; by default, what they find in the target.
    """

    template = "unit.html"

    def __init__(
        self,
        model: FQI | TransferFQI,
        target: Transitions | None,
        verdict: Verdict | None = None,
        *,
        name: str = "",
        command: str = "",
        left_out: Mapping[str, int] | None = None,
        warnings: Sequence[str] | None = None,
    ) -> None:
        if not isinstance(model, FQI | TransferFQI) or not hasattr(model, "policy_"):
            raise HeadstartError("A report needs a fitted `FQI` or `TransferFQI`.")
        learned = model.transitions_ if isinstance(model, TransferFQI) else target
        if learned is None:
            raise HeadstartError("Give the rows that the model was fitted on as `target`.")
        self.model, self.name, self.command = model, name, command
        self.target = target if target is not None and len(target) else None
        self.verdict = verdict or Verdict("The policy was not checked on held-out rows.")
        self.learner = model.learner_ if isinstance(model, TransferFQI) else model
        uses = model.sources_ if isinstance(model, TransferFQI) else {}
        self.sources = dict(sorted(uses.items(), key=lambda item: -item[1].effective_rows))
        self.findings = Findings(model.policy_, learned, self.target)
        self.left_out = left_out or ({} if target is None else count_left_out(target))
        self.warnings = warnings

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The figures by name. Those that do not apply are absent."""
        found, drawn = self.findings, {}
        if self.verdict.values:
            drawn["verdict"] = figures.verdict_figure(self.verdict)
        leading = found.ranges(3, 24)
        if any(use.effective_rows for use in self.sources.values()):
            drawn |= self._origins()
        if len(leading) > 1:
            columns, shares = found.policy.columns, list(found.importance.items())[:MOST_COLUMNS]
            drawn["importance"] = figures.importance_figure({columns[c].name: s for c, s in shares})
        learned, own = found.learned, found.own
        views = {"policy": leading[:2]} | ({"policy 2": leading[::2]} if len(leading) > 2 else {})
        for name, axes in views.items():
            drawn[name] = figures.actions_figure(
                axes, learned.rows.state, learned.chosen, found.actions
            )
        coarser = found.ranges(2, 24 if len(own.logged) > 2_000 or len(leading) == 1 else 8)
        for name, action in (("logged", own.logged), ("instead", own.chosen)):
            drawn[name] = figures.actions_figure(coarser, own.rows.state, action, found.actions)
        if found.drift is not None:
            drawn["drift"] = figures.drift_figure(found.drift)
        if self.model.choice_.winner == MODEL_FREE:
            drawn["convergence"] = figures.convergence_figure(self.learner.changes_)
        return drawn

    def facts(self) -> dict[str, Any]:
        """Return what the template needs."""
        policy = self.findings.policy
        checkup = None if self.target is None else check_up(self.target, policy.gamma)
        own_warnings = checkup["warnings"] if checkup else ()
        return {
            **vars(self),
            "policy": policy,
            "choice": tell_choice(self.model.choice_),
            "untried": tell_untried(getattr(self.model, "untried_actions_", ()), policy),
            "leading": [policy.columns[at].name for at in self.findings.importance],
            "checkup": checkup,
            "warnings": own_warnings if self.warnings is None else self.warnings,
            "names": {"policy": POLICY, "logged": LOGGED, "alone": ALONE},
        }

    def _origins(self) -> dict[str, Figure]:
        rows = self.findings.learned.rows
        assert rows.task is not None
        lenders = [name for name, use in self.sources.items() if use.effective_rows][:MOST_SOURCES]
        names = [TARGET] * (self.target is not None) + lenders
        origin = np.select([rows.task == name for name in names], range(len(names)), -1)
        return {
            key: figures.origins_figure(
                axis,
                tally([origin, axis(rows.state)], [len(names), len(axis)], rows.weight),
                [name or "own rows" for name in names],
            )
            for key, axis in zip(
                ("sources", "sources 2"), self.findings.ranges(2, 24), strict=False
            )
        }
