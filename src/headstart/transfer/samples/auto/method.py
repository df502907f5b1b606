"""`Auto`: the steps in order."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from headstart.arrays import Ints
from headstart.compiled import in_threads, one_blas_thread
from headstart.data.transitions import Transitions
from headstart.transfer.samples.auto import explain
from headstart.transfer.samples.auto.align import align
from headstart.transfer.samples.auto.bundles import SMALL, bundle, join, unbundle
from headstart.transfer.samples.auto.candidate import COST_OF_REPAIR, Candidate, repair
from headstart.transfer.samples.auto.consensus import OUTLYING, relative_errors
from headstart.transfer.samples.auto.gate import Ruling, rule, worth_keeping
from headstart.transfer.samples.auto.hearing import Hearing, Witnesses, hear
from headstart.transfer.samples.auto.profile import FEWEST_ROWS, Profile, order
from headstart.transfer.samples.auto.rebuild import rebuild
from headstart.transfer.samples.auto.regions import find_region
from headstart.transfer.samples.base import TARGET, Borrowed, SourceUse, combine

CORRECTED, REDRAWN = 0.5, 0.3
"""What a source's weight is multiplied by for each outcome that is corrected, or not trusted."""


@dataclass(frozen=True)
class Auto:
    """The default method. The four switches exist to measure what each step is worth.

    Args:
        profiles: Tasks' models that are already fitted, by name, as when a fleet shares them.
    """

    aligns: bool = True
    corrects: bool = True
    finds_regions: bool = True
    gates: bool = True
    profiles: Mapping[str, Profile] = field(default_factory=dict, repr=False)

    def transfer(
        self,
        target: Transitions,
        sources: Mapping[str, Transitions],
        rng: np.random.Generator,
        n_threads: int,
    ) -> Borrowed:
        """Return the target's rows, and the sources' as far as those bear them out."""
        if any(profile.columns != target.columns for profile in self.profiles.values()):
            return replace(self, profiles={}).transfer(target, sources, rng, n_threads)
        with one_blas_thread():
            if np.count_nonzero(target.weight) < FEWEST_ROWS:
                return self._by_consensus(target, sources, rng)
            own = self.profiles.get(TARGET) or Profile.fit(target, rng)
            witnesses, bundles = Witnesses(target[own.sample], own), bundle(own, sources)
            seeds = dict(zip(bundles, rng.spawn(len(bundles)), strict=True))
            joined = {key: join(sources, members) for key, members in bundles.items()}

            def examine(key: str) -> Candidate:
                ready = self.profiles.get(key) if len(bundles[key]) == 1 else None
                profile = ready or Profile.fit(joined[key], seeds[key])
                return self._examine(witnesses, profile, seeds[key])

            examined = in_threads(examine, bundles, n_threads, "Examining sources")
            candidates = dict(zip(bundles, examined, strict=True))
            rows, uses = self._borrow(target, joined, witnesses, candidates, rng)
        rows, uses = unbundle(sources, bundles, rows, uses)
        return Borrowed(
            combine(target, {n: part[part.weight > 0] for n, part in rows.items()}), uses
        )

    def knowing(
        self, sources: Mapping[str, Transitions], rng: np.random.Generator, n_threads: int
    ) -> Self:
        """Return the method with these sources modelled already, to use on several targets."""
        names = [name for name in sources if len(sources[name]) >= SMALL]
        seeds = dict(zip(names, rng.spawn(len(names)), strict=True))
        fitted = in_threads(lambda name: Profile.fit(sources[name], seeds[name]), names, n_threads)
        return replace(self, profiles=dict(zip(names, fitted, strict=True)))

    def _examine(self, target: Witnesses, source: Profile, rng: np.random.Generator) -> Candidate:
        """Repair one source, under its own action labels or clearly better ones."""
        hearing = hear(target, source, np.arange(len(source.has_action)))
        best = self._repair(hearing, rng)
        if self.aligns and ((counterpart := align(hearing)) != hearing.counterpart).any():
            relabelled = self._repair(hear(target, source, counterpart), rng)
            extra_repairs = 1 + len(relabelled.corrections) - len(best.corrections)
            if relabelled.lead(best) > COST_OF_REPAIR * extra_repairs:
                return relabelled
        return best

    def _repair(self, hearing: Hearing, rng: np.random.Generator) -> Candidate:
        """Correct a source everywhere, unless it clearly does better confined to a region."""
        everywhere = repair(hearing, None, self.corrects)
        if self.finds_regions and (region := find_region(hearing, rng)):
            confined = repair(hearing, region, self.corrects)
            if confined.lead(everywhere) > COST_OF_REPAIR:
                return confined
        return everywhere

    def _borrow(
        self,
        target: Transitions,
        sources: Mapping[str, Transitions],
        witnesses: Witnesses,
        candidates: Mapping[str, Candidate],
        rng: np.random.Generator,
    ) -> tuple[dict[str, Transitions], dict[str, SourceUse]]:
        """Return the kept sources' rewritten rows, and what became of every source."""
        outcomes = order(target.columns)
        rulings = dict.fromkeys(outcomes, Ruling(frozenset(sources), frozenset(sources)))
        if self.gates:
            rulings = {outcome: rule(witnesses, candidates, outcome) for outcome in outcomes}
        kept = {name: candidates[name] for name in worth_keeping(candidates, rulings)}
        weights = _weights(kept, rulings)
        rows = {}
        for name, candidate in kept.items():
            source = _relabelled(sources[name], candidate.hearing.counterpart)
            if candidate.region is not None:
                belief = candidate.region.weight(source.state, source.action_index)
                source = source.replace(weight=source.weight * belief)
            rows[name] = source
        rows = rebuild(target, witnesses.profile, rows, kept, rulings, rng)
        rows = {n: part.replace(weight=part.weight * weights[n]) for n, part in rows.items()}
        uses = {
            name: explain.use_of(name, sources[name], rows.get(name), candidate, rulings)
            for name, candidate in candidates.items()
        }
        return rows, uses

    def _by_consensus(
        self, target: Transitions, sources: Mapping[str, Transitions], rng: np.random.Generator
    ) -> Borrowed:
        profiles = {
            name: self.profiles.get(name) or Profile.fit(rows, rng)
            for name, rows in sources.items()
        }
        errors = relative_errors(sources, profiles, rng)
        kept = {name: rows for name, rows in sources.items() if errors[name] < OUTLYING}
        uses = {n: explain.vote_of(rows, errors[n], n in kept) for n, rows in sources.items()}
        return Borrowed(combine(target, kept), uses)


def _weights(kept: Mapping[str, Candidate], rulings: Mapping[int, Ruling]) -> dict[str, float]:
    """Return each source's weight: 1 for the one that needs the least repair."""
    weights = dict.fromkeys(kept, 1.0)
    for name, candidate in kept.items():
        for outcome, ruling in rulings.items():
            if name not in ruling.trusted:
                weights[name] *= REDRAWN
            elif outcome in candidate.corrections:
                weights[name] *= CORRECTED
    largest = max(weights.values(), default=1.0)
    return {name: weight / largest for name, weight in weights.items()}


def _relabelled(source: Transitions, counterpart: Ints) -> Transitions:
    masks = {
        name: mask[:, counterpart]
        for name in ("allowed", "next_allowed")
        if (mask := getattr(source, name)) is not None
    }
    return source.replace(action_index=np.argsort(counterpart)[source.action_index], **masks)
