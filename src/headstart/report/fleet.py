"""The report on a whole fleet."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from headstart.arrays import Floats
from headstart.data.labels import as_text
from headstart.data.screening import examine
from headstart.data.transitions import Transitions
from headstart.evaluation.verdict import LOGGED, Verdict
from headstart.learners.summary import ORIGINS, tell_untried
from headstart.report import figures
from headstart.report.findings import Sample
from headstart.report.page import Page
from headstart.transfer.multi_task_fqi import MultiTaskFQI

N_LENDERS = 3


class FleetReport(Page):
    """One page with a row for each unit, and a map of which are alike.

    Args:
        model: A fitted `MultiTaskFQI`.
        tasks: The rows that it was fitted on.
        verdicts: What `judge` found for each unit, if it was asked.
        command: The command that repeats the run.
        left_out: The rows that gave no transition, by reason.
        warnings: What the checks found in the logs; by default, the cells that they mend.
    """

    template = "fleet.html"

    def __init__(
        self,
        model: MultiTaskFQI,
        tasks: Mapping[str, Transitions],
        verdicts: Mapping[str, Verdict] | None = None,
        *,
        command: str = "",
        left_out: Mapping[str, int] | None = None,
        warnings: Sequence[str] | None = None,
    ) -> None:
        self.names, self.model, self.command = model.tasks_, model, command
        self.tasks = {as_text(name): rows for name, rows in tasks.items()}
        self.verdicts, self.left_out = verdicts or {}, left_out or {}
        if warnings is None:
            findings = examine(self.tasks, model.gamma)[1]
            warnings = [str(finding) for finding in findings if not finding.stops]
        self.warnings = warnings

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The map, where there are several units."""
        if len(self.names) < 2:
            return {}
        return {"likeness": figures.likeness_figure(self._similarity, self.names)}

    def facts(self) -> dict[str, Any]:
        """Return what the template needs."""
        return {
            **vars(self),
            "units": [self._unit(at, name) for at, name in enumerate(self.names)],
            "origins": ORIGINS,
            "n_rows": sum(map(len, self.tasks.values())),
            "calls": [verdict.against() for verdict in self.verdicts.values()],
        }

    @cached_property
    def _similarity(self) -> Floats:
        return self.model.similarity_

    def _unit(self, at: int, name: str) -> dict[str, Any]:
        unit, rows = self.model.units_[name], self.tasks[name]
        some = rows[:: 1 + len(rows) // 1_000] if len(rows) else rows.decisions()
        sample = Sample.of(unit.policy, some)
        lent = {source: use.effective_rows for source, use in unit.sources.items()}
        lenders = sorted(filter(lent.__getitem__, lent), key=lent.__getitem__, reverse=True)
        likeness = np.where(np.arange(len(self.names)) == at, -np.inf, self._similarity[at])
        verdict = self.verdicts.get(name)
        return {
            "name": name,
            "rows": len(rows),
            "borrowed": sum(lent.values()),
            "lenders": lenders[:N_LENDERS],
            "more": len(lenders[N_LENDERS:]),
            "nearest": self.names[likeness.argmax()] if len(self.names) > 1 else "",
            "departure": float(np.mean(sample.chosen != sample.logged)),
            "choice": unit.choice,
            "untried": tell_untried(unit.untried_actions, unit.policy),
            "converged": unit.converged,
            "verdict": verdict and verdict.against(),
            "gain": verdict and verdict.gains.get(LOGGED),
        }
