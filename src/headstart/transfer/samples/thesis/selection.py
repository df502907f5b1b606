"""Choosing source rows by compliance and relevance (Lazaric 2008, Algorithm 8)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from headstart.arrays import Floats, Ints
from headstart.checks import check_counts
from headstart.data.labels import as_text
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError, suggest
from headstart.transfer.samples.base import Borrowed, SourceUse, combine
from headstart.transfer.samples.points import as_points, regress, with_rewards
from headstart.transfer.samples.thesis.models import Agreement, KernelModel

Rule = Literal["proportional", "best", "random"]
_Part = Literal["both", "dynamics", "reward"]


def relevance(compliance: Floats, distance: Floats) -> Floats:
    """Return how worthwhile each source row is to transfer (eq. 4.9).

    A row scores high when the target agrees with it, or when no target row is near enough to
    say otherwise.
    """
    # Scaled by the maximum: scaled by the sum, every row would look equally unlike the target.
    agreement = compliance / (compliance.max() or 1)
    # With discrete states the distance is often 0, where the formula would keep one row only.
    apart = distance > 0
    return np.where(
        apart, np.exp(-(((agreement - 1) / np.where(apart, distance, 1)) ** 2)), agreement
    )


@dataclass(frozen=True)
class SampleTransfer:
    """Fill a budget of rows from the sources that comply with the target.

    Args:
        rule: Share the budget in proportion to compliance, give it all to the "best" source,
            or share it at "random", which measures no compliance.
        by_relevance: Draw a source's rows in proportion to their relevance, instead of evenly.
        budget: m, the rows to learn from, the target's included. By default, all there are.
        prior: P(S), each source's weight before any evidence. Those left out have 1.
        model: How rows are compared: a `KernelModel` or a `ForestModel`.
        segment: Judge and draw stretches of this many consecutive rows, instead of single rows.
        separate: Draw rows by their dynamics alone. Their rewards come from a model of the
            target's rows and of source rows drawn by their rewards alone.
    """

    rule: Rule = "proportional"
    by_relevance: bool = True
    budget: int | None = None
    prior: Mapping[str, float] = field(default_factory=dict)
    model: KernelModel = field(default_factory=KernelModel)
    segment: int = 1
    separate: bool = False

    def __post_init__(self) -> None:
        if self.rule not in get_args(Rule):
            hint = suggest(str(self.rule), get_args(Rule))
            raise HeadstartError(f'There is no rule "{self.rule}". {hint}')
        check_counts(1, segment=self.segment, budget=self.budget)
        if not all(0 <= weight < np.inf for weight in self.prior.values()):
            raise HeadstartError("Each source's `prior` must be a number from 0 up.")

    def transfer(
        self,
        target: Transitions,
        sources: Mapping[str, Transitions],
        rng: np.random.Generator,
        n_threads: int,
    ) -> Borrowed:
        """Return the target's rows and the drawn ones, weighted by how often each was drawn."""
        own, points = as_points(target, sources)
        target_model, source_model = self.model.tuned(own), self.model.tuned(own, of_source=True)
        of_target, of_source = {}, {}
        for name, theirs in points.items():
            if self.rule != "random" and target.weight.any():
                of_target[name] = source_model.agreement(own, theirs, rng, n_threads)
            if self.by_relevance:
                of_source[name] = target_model.agreement(theirs, own, rng, n_threads)
        evidence = target, sources, of_target, of_source
        uses = self._draw(*evidence, "dynamics" if self.separate else "both", rng)
        if self.separate and any(use.effective_rows for use in uses.values()):
            drawn = self._draw(*evidence, "reward", rng).values()
            features = np.concatenate([task.state_action for task in (own, *points.values())])
            rewards = np.concatenate([task.reward for task in (target, *sources.values())])
            weight = np.concatenate([target.weight, *(use.weight for use in drawn)])
            modelled = regress(features, rewards, weight, features[len(target) :], rng, n_threads)
            sources = with_rewards(sources, modelled)
        borrowed = {
            name: sources[name].replace(weight=use.weight)[use.weight > 0]
            for name, use in uses.items()
        }
        return Borrowed(combine(target, borrowed), uses)

    def _draw(
        self,
        target: Transitions,
        sources: Mapping[str, Transitions],
        of_target: Mapping[str, Agreement],
        of_source: Mapping[str, Agreement],
        part: _Part,
        rng: np.random.Generator,
    ) -> dict[str, SourceUse]:
        """Run Algorithm 8, judging rows by one part of their outcome or by both."""
        compliance = self._priors(sources)
        segments = self._segments(target)
        for position, agreement in enumerate(of_target.values()):
            likelihood = _likelihood(agreement, part, segments)
            compliance[position] *= np.average(likelihood, weights=target.weight)  # Eq. 4.6.
        compliance /= compliance.sum() or 1
        shares = compliance
        if self.rule == "best" and compliance.any():
            shares = (compliance == compliance.max()) / np.sum(compliance == compliance.max())
        room = sum(map(len, sources.values())) if self.budget is None else self.budget - len(target)
        quotas = _round_at_random(shares * max(room, 0), rng)
        uses = {}
        for (name, rows), complies, quota in zip(sources.items(), compliance, quotas, strict=True):
            segments, scores, appeal = self._segments(rows), None, rows.weight
            if name in of_source:
                distance = _segment_mean(of_source[name].distance, segments)
                scores = relevance(_likelihood(of_source[name], part, segments), distance)
                appeal = appeal * scores
            expected = quota * (appeal / (appeal.sum() or 1))
            per_segment = np.bincount(segments, expected) / np.bincount(segments)
            counts = _round_at_random(per_segment, rng)[segments]
            measured = f"It has {complies:.0%} of the sources' compliance. " if of_target else ""
            uses[name] = SourceUse(
                "sampled" if counts.any() else "not used",
                counts,
                f"{measured}{np.count_nonzero(counts):,} of its {len(rows):,} rows were drawn.",
                compliance=None if self.rule == "random" else float(complies),
                relevance=scores,
            )
        return uses

    def _priors(self, sources: Mapping[str, Transitions]) -> Floats:
        prior = {as_text(name): weight for name, weight in self.prior.items()}
        for name in prior.keys() - sources.keys():
            raise HeadstartError(f'`prior` names no source "{name}". {suggest(name, sources)}')
        return np.array([prior.get(name, 1) for name in sources], dtype=np.float64)

    def _segments(self, rows: Transitions) -> Ints:
        """Number the stretches of up to `segment` rows into which the episodes are cut."""
        if self.segment == 1:
            return np.arange(len(rows))
        episode = rows.episode_index()
        order = np.argsort(episode, kind="stable")
        step = np.arange(len(rows)) - np.searchsorted(episode[order], episode[order])
        segments = np.empty(len(rows), np.int64)
        segments[order] = np.cumsum(step % self.segment == 0) - 1
        return segments


def _likelihood(agreement: Agreement, part: _Part, segments: Ints) -> Floats:
    """Return each row's compliance λ: that of its segment, per step."""
    dynamics, reward, _ = agreement
    chance = {"both": dynamics * reward, "dynamics": dynamics, "reward": reward}[part]
    with np.errstate(divide="ignore"):
        return np.exp(_segment_mean(np.log(chance), segments))


def _segment_mean(values: Floats, segments: Ints) -> Floats:
    return (np.bincount(segments, values) / np.bincount(segments))[segments]


def _round_at_random(expected: Floats, rng: np.random.Generator) -> Floats:
    """Round each count up or down, keeping its mean and the total (systematic sampling).

    As with independent draws, a row can be drawn many times; but none is lost to mere luck.
    """
    order = rng.permutation(len(expected))
    counts = np.empty(len(expected))
    counts[order] = np.diff(np.floor(np.cumsum(expected[order]) + rng.random()), prepend=0)
    return counts
