"""The forest as an approximator for FQI."""

from dataclasses import dataclass

import numpy as np

from headstart.approximators.base import Inputs
from headstart.approximators.forest.regression import N_TREES, ForestRegression
from headstart.approximators.forest.trees import Forest
from headstart.arrays import Floats
from headstart.errors import HeadstartError

DRAFT_TREES = (2, 4, 6)
"""The small forests that bring the values near their limit before the final one is grown."""


@dataclass(frozen=True)
class ExtraTrees:
    """Headstart's forest, the default approximator.

    Args:
        n_trees: The number of trees.
        leaf_size: How many rows of one action a node needs to be split. By default the size
            with the least held-out error.
        regrow: Grow new trees at every iteration, as published (Ernst, Geurts and Wehenkel
            2005). By default they are grown a few times, and between those only the averages in
            their leaves change, which is far quicker and converges.
    """

    n_trees: int = N_TREES
    leaf_size: float | None = None
    regrow: bool = False

    def bind(self, inputs: Inputs, rng: np.random.Generator, n_threads: int) -> "ForestFitter":
        """Prepare for repeated fits on these inputs."""
        if self.n_trees < 1 or (self.leaf_size is not None and self.leaf_size < 1):
            raise HeadstartError("`n_trees` and `leaf_size` must be at least 1.")
        return ForestFitter(self, inputs, rng, n_threads)


class ForestFitter:
    """A forest bound to its inputs, with the next states already routed to their leaves."""

    def __init__(
        self, settings: ExtraTrees, inputs: Inputs, rng: np.random.Generator, n_threads: int
    ) -> None:
        self.settings, self.inputs = settings, inputs
        self.n_adaptations = len(DRAFT_TREES) + 1
        self.steady = not settings.regrow
        self.largest_leaf_size = np.inf
        self._leaf_size = settings.leaf_size or 4.0
        self.regression = ForestRegression(
            inputs.features,
            rng,
            group=inputs.action,
            n_groups=inputs.n_actions,
            weight=inputs.weight,
            n_threads=n_threads,
        )
        self._drafts = iter(DRAFT_TREES)

    @property
    def leaf_size(self) -> float:
        """The leaf size that was given or chosen, but no more than `largest_leaf_size`."""
        return min(self._leaf_size, self.largest_leaf_size)

    def adapt(self, targets: Floats, *, last: bool) -> None:
        """Grow the next draft, or the final forest."""
        n_trees = self.settings.n_trees if last else next(self._drafts)
        if self.settings.leaf_size is None and n_trees == DRAFT_TREES[-1] and not last:
            self.regression.grow(targets, n_trees, 1)
            self._leaf_size = self.regression.best_leaf_size(targets)
            n_trees = DRAFT_TREES[1]
        if self.steady:
            self._grow(targets, min(n_trees, self.settings.n_trees))

    def fit(self, targets: Floats) -> Floats:
        """Average the targets in the leaves, and return the values at the next states."""
        if not self.steady:
            self._grow(targets, self.settings.n_trees)
        self._forest = self.regression.fit(targets)
        return self._forest.at(self._next_leaves, self.regression.n_threads)

    def q_function(self) -> Forest:
        """Return the latest fit."""
        return self._forest

    def _grow(self, targets: Floats, n_trees: int) -> None:
        regression = self.regression
        on_all_rows = self.settings.leaf_size is not None
        regression.grow(targets, n_trees, self.leaf_size, on_all_rows=on_all_rows)
        self._next_leaves = regression.trees.route(self.inputs.next_features, regression.n_threads)
