"""`Auto`: the steps in order."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from headstart.compiled import one_blas_thread
from headstart.data.transitions import Transitions
from headstart.models.fitting import Fit, ModelledUnit
from headstart.models.fleet import FleetModel
from headstart.models.space import Space
from headstart.transfer.samples.auto import explain
from headstart.transfer.samples.auto.evidence import Evidence, Trust
from headstart.transfer.samples.auto.rebuild import Difference, rebuild
from headstart.transfer.samples.auto.screening import Finding, examine, vote
from headstart.transfer.samples.base import TARGET, Borrowed, combine

FEWEST_ROWS = 10
"""A target with fewer cannot judge its sources."""
PARTLY_TRUSTED = 0.5
"""What a source's rows count for if one of their outcomes is the model's own guess."""


class _Fleet(NamedTuple):
    """A fitted model, and the number of each unit in it."""

    fit: Fit
    place: Mapping[str, int]


@dataclass(frozen=True)
class Auto:
    """The default method. The four switches exist to measure what each step is worth.

    Args:
        model: A model that already holds the sources, under their names.
        unit: The target's name in that model, if it holds the target too. The policy may then list
            other units' private categories, which `MultiTaskFQI` takes out.
    """

    aligns: bool = True
    corrects: bool = True
    finds_regions: bool = True
    gates: bool = True
    model: FleetModel | None = field(default=None, repr=False)
    unit: str | None = None

    def __sklearn_clone__(self) -> Self:
        """Share the method, which is frozen, where scikit-learn would copy its whole model."""
        return self

    def transfer(
        self,
        target: Transitions,
        sources: Mapping[str, Transitions],
        rng: np.random.Generator,
        n_threads: int,
    ) -> Borrowed:
        """Return the target's model, its rows, and the sources' as it would have logged them."""
        space = Space.of_units([*sources.values(), target])
        if (fleet := self._known(space, target, sources)) and TARGET in fleet.place:
            space = fleet.fit.shared.space
        own = space.holding(target[target.weight > 0])
        logs = {name: space.holding(rows) for name, rows in sources.items()}
        with one_blas_thread():
            fleet = fleet or _fit(space, logs, rng, n_threads)
            findings = self._screen(fleet, own, list(logs), rng, n_threads)
            kept = {
                name: findings[name].mend(rows, fleet.fit.shared.space)
                for name, rows in logs.items()
                if any(findings[name].trust)
            }
            uses = {name: explain.dropped(rows, findings[name]) for name, rows in logs.items()}
            if not kept:
                return Borrowed(combine(target, {}), uses)
            taught = {name: findings[name].teaching(rows) for name, rows in kept.items()}
            if TARGET in fleet.place:  # A whole fleet's model holds unlike units in any case.
                serves = all(findings[name].counterpart is None for name in kept)
            else:
                serves = all(finding.is_plain for finding in findings.values())
            if not serves:
                space = Space.of_units([*taught.values(), own])
                fleet, own = _fit(space, taught, rng, n_threads), space.holding(own)
            if TARGET not in fleet.place:
                joined = fleet.fit.with_new_unit(space, own, rng, n_threads)
                if joined is None:
                    fleet = _fit(space, taught | {TARGET: own}, rng, n_threads)
                else:
                    fleet = _Fleet(joined, {**fleet.place, TARGET: fleet.fit.n_units})
            unit = fleet.fit.modelled(fleet.place[TARGET])
            borrowed = self._borrow(fleet, unit, kept, findings, rng)
        uses |= {
            name: explain.use_of(logs[name], *made, findings[name])
            for name, made in borrowed.items()
        }
        rows = {name: part[part.weight > 0] for name, (part, _) in borrowed.items()}
        return Borrowed(combine(unit.model.space.holding(own), rows), uses, unit=unit)

    def _known(
        self, space: Space, target: Transitions, sources: Mapping[str, Transitions]
    ) -> _Fleet | None:
        """Return the given model, if it reads states, actions and time as the target does."""
        if self.model is None:
            return None
        theirs, tasks = self.model.fit_.shared.space, self.model.tasks_
        # A model that holds the target knows its categories, and perhaps other units' as well.
        reads_alike = self.unit is not None or theirs.columns == space.columns
        is_alike = reads_alike and theirs.actions.tolist() == space.actions.tolist()
        steps = {rows.usual_step for rows in (target, *tasks.values())} - {None}
        if not is_alike or len(steps) > 1 or not sources.keys() <= tasks.keys():
            return None
        place = {TARGET if name == self.unit else name: at for at, name in enumerate(tasks)}
        return _Fleet(self.model.fit_, place)

    def _screen(
        self,
        fleet: _Fleet,
        target: Transitions,
        names: list[str],
        rng: np.random.Generator,
        n_threads: int,
    ) -> dict[str, Finding]:
        """Judge each source by the target's rows or, for want of those, by the other sources'."""
        units = [fleet.place[name] for name in names]
        if len(target) < FEWEST_ROWS:
            findings = vote(fleet.fit, units, rng)
        else:
            evidence = Evidence.of(fleet.fit.shared.space, target, rng, n_threads)
            models = (fleet.fit.modelled(at, corrected=False) for at in units)
            findings = [
                examine(evidence, model, self.aligns, self.finds_regions, rng) for model in models
            ]
        if not self.gates:
            findings = [replace(finding, trust=Trust(True, True)) for finding in findings]
        return dict(zip(names, findings, strict=True))

    def _borrow(
        self,
        fleet: _Fleet,
        target: ModelledUnit,
        sources: Mapping[str, Transitions],
        findings: Mapping[str, Finding],
        rng: np.random.Generator,
    ) -> dict[str, tuple[Transitions, Difference]]:
        """Return each source's rewritten rows, weighted so that the nearest's count in full."""
        ours, borrowed = target.held_out(), {}
        for name, rows in sources.items():
            source = fleet.fit.unit(fleet.place[name], corrected=False)
            difference = Difference.between(target, ours, source)
            if not self.corrects:
                difference = replace(difference, shifts=0 * difference.shifts)
            rows = target.model.space.holding(rows)
            rewritten = rebuild(
                rows, source, target.model, difference.shifts > 0, findings[name].trust, rng
            )
            borrowed[name] = rewritten, difference
        likeness = {
            name: np.exp(-difference.distance)
            * (1 if all(findings[name].trust) else PARTLY_TRUSTED)
            for name, (_, difference) in borrowed.items()
        }
        return {
            name: (
                rows.replace(weight=rows.weight * (likeness[name] / max(likeness.values()))),
                difference,
            )
            for name, (rows, difference) in borrowed.items()
        }


def _fit(
    space: Space, units: Mapping[str, Transitions], rng: np.random.Generator, n_threads: int
) -> _Fleet:
    """Fit a model afresh. If the target is among the units, it is the last."""
    fit = Fit.of(space, list(units.values()), rng, n_threads, for_last=TARGET in units)
    return _Fleet(fit, {name: at for at, name in enumerate(units)})
