"""A regression for one-step outcomes: a smooth trend, and a forest for what the trend misses.

Much of a system's response is near linear, which trees learn slowly, and the rest has steps and
kinks, which only trees learn. Held-out error decides how much of each to use.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from headstart.approximators.forest import Forest, ForestRegression
from headstart.approximators.ridge import RidgePath
from headstart.approximators.trend_terms import Terms
from headstart.arrays import Floats, Ints

SKETCH_TREES, N_TREES = 4, 12
FEW_ROWS, BLOCK = 500, 2_048
NEARLY_EXACT = 0.01
"""The most variance that a trend may leave unexplained, and yet go without a real penalty."""


@dataclass(frozen=True)
class TrendForest:
    """A fitted regression.

    Attributes:
        held_out: The prediction for each training row, made without that row's target.
        forest: Its first output adds to the trend, and its second is the typical error nearby.
    """

    terms: Terms
    slopes: Floats
    forest: Forest
    held_out: Floats
    held_out_spread: Floats
    leaf_size: float

    def __call__(self, features: Floats, action: Ints) -> Floats:
        """Return the expected outcome. Columns after those that it was fitted on are ignored."""
        return self.with_spread(features, action)[0]

    def with_spread(self, features: Floats, action: Ints) -> tuple[Floats, Floats]:
        """Return the expected outcome, and the mean absolute error of similar training rows."""
        features = features[:, : len(self.terms.centre)]
        rest, spread = self.forest(np.column_stack([features, action])).T
        for start in range(0, len(action) * self.slopes.any(), BLOCK):
            rows = slice(start, start + BLOCK)
            rest[rows] += self.terms(features[rows], action[rows], len(self.slopes)) @ self.slopes
        return rest, spread


@dataclass(frozen=True)
class Sketch:
    """A rough fit, and each row's weighted squared error when it is held out."""

    targets: Floats
    slopes: Floats
    trend: Floats
    unseen_trend: Floats
    trees: ForestRegression
    errors: Floats


class TrendForestRegression:
    """Fits a `TrendForest` to each of several outcomes of the same states and actions."""

    def __init__(self, features: Floats, action: Ints, n_actions: int, weight: Floats) -> None:
        self.features, self.action, self.n_actions = features, action, n_actions
        self.weight = weight * (weight.sum() / np.square(weight).sum())
        self.terms = Terms.of(features, n_actions)

    def fit(self, targets: Floats, rng: np.random.Generator, n_threads: int = 1) -> TrendForest:
        """Return the regression of one outcome."""
        return self.finish(self.sketch(targets, rng, n_threads))

    def sketch(self, targets: Floats, rng: np.random.Generator, n_threads: int = 1) -> Sketch:
        """Fit the trend and a few trees: enough to choose the leaf size and to compare errors."""
        slopes, trend, unseen_trend = self._fit_trend(targets)
        inputs = np.column_stack([self.features, self.action])
        trees = ForestRegression(inputs, rng, weight=self.weight, n_threads=n_threads)
        rest = targets - trend
        if np.ptp(rest) <= 1e-9 * np.abs(targets).max():
            trees.grow(rest, 2, np.inf)
        else:
            trees.grow(rest, SKETCH_TREES, 4)
            trees.leaf_size = trees.best_leaf_size(rest)
        held_out = self._blend(trees, targets, trend, unseen_trend)[1]
        # So few trees jitter. Where that outweighs their use, the trend alone is a fairer measure.
        rivals = targets - held_out, self._centred(targets - unseen_trend)
        errors = min((self.weight * np.square(misses) for misses in rivals), key=np.sum)
        return Sketch(targets, slopes, trend, unseen_trend, trees, errors)

    def finish(self, sketch: Sketch) -> TrendForest:
        """Grow the full forest for a sketch."""
        targets, trend, trees = sketch.targets, sketch.trend, sketch.trees
        if trees.leaf_size < len(targets) / 4:
            # A planner seeks out the rare corners that large leaves blur, so err on the fine side.
            trees.grow(targets - trend, N_TREES, max(4, trees.leaf_size / 2))
        else:
            trees.grow(targets - trend, SKETCH_TREES, trees.leaf_size)
        share, held_out = self._blend(trees, targets, trend, sketch.unseen_trend)
        error = np.abs(targets - held_out)
        spread = trees.held_out(error)
        forest = trees.fit(np.column_stack([targets - share * trend, error]))
        return TrendForest(
            self.terms, share * sketch.slopes, forest, held_out, spread, trees.leaf_size
        )

    def _blend(
        self, trees: ForestRegression, targets: Floats, trend: Floats, unseen_trend: Floats
    ) -> tuple[float, Floats]:
        """Return the share of the trend to use, and the held-out predictions that result.

        All of it is not always best: a trend blurs a step that trees alone would catch.
        """
        alone, smoothed = trees.held_out(np.column_stack([targets, trend])).T
        missed = unseen_trend - smoothed
        gain, size = self.weight @ (missed * (targets - alone)), self.weight @ np.square(missed)
        share = float(np.clip(gain / size, 0, 1)) if size > 0 else 0.0
        return share, alone + share * missed

    def _fit_trend(self, targets: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the best slopes, their fit, and that fit as it would be without each row."""
        candidates, variation = [], self.weight @ np.square(self._centred(targets))
        for terms, path in [*self._paths, *self._sparse_paths(targets)]:
            slopes, intercepts, errors = path.solve(targets)
            losses = self.weight @ np.square(errors)
            if losses[0] > NEARLY_EXACT * variation:
                # Unchecked, near-collinear terms fit the noise, and explode where no row went.
                losses[0] = np.inf
            best = losses.argmin()
            candidates.append(
                (losses[best], terms, slopes[:, best], intercepts[best], errors[:, best])
            )
        _, terms, chosen, intercept, error = min(candidates, key=lambda candidate: candidate[0])
        slopes = np.zeros(max(terms.max() + 1, self.terms.sizes[0]))
        slopes[terms] = chosen
        return slopes, self._design[:, terms] @ chosen, targets - error - intercept

    def _sparse_paths(self, targets: Floats) -> list[tuple[Ints, RidgePath]]:
        """With few rows, also try just the strongest linear terms."""
        if len(targets) > FEW_ROWS:
            return []
        strongest = np.argsort(-np.abs(self._paths[0][1].solve(targets)[0][:, 1]), kind="stable")
        subsets = [strongest[:count] for count in (1, 3)]
        return [(terms, RidgePath(self._design[:, terms], self.weight)) for terms in subsets]

    def _centred(self, values: Floats) -> Floats:
        return values - float(self.weight @ values / self.weight.sum())

    @cached_property
    def _design(self) -> Floats:
        return self.terms(self.features, self.action, self.terms.sizes[-1])

    @cached_property
    def _paths(self) -> list[tuple[Ints, RidgePath]]:
        return [
            (np.arange(size), RidgePath(self._design[:, :size], self.weight))
            for size in self.terms.sizes
        ]


def fit_best(
    regressions: Sequence[TrendForestRegression],
    targets: Floats,
    rng: np.random.Generator,
    n_threads: int = 1,
) -> TrendForest:
    """Fit the first regression, unless a later one has at least a fifth less held-out error."""
    sketches = [regression.sketch(targets, rng, n_threads) for regression in regressions]
    best = min(range(len(sketches)), key=lambda i: sketches[i].errors.sum() / 0.8**i)
    return regressions[best].finish(sketches[best])
