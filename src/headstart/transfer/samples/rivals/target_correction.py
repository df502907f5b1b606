"""Transfer fitted Q-iteration (Chen, Chen and Jing 2024), on forests.

Each iteration fits one function to all tasks' targets, then a penalised correction to each task's
residuals:

    Q_k = pooled + c_k · correction_k

Every task backs up its own Q_k. The paper penalises the coefficients of a fixed basis. Here the
penalty is the correction's leaf size and its factor c_k in [0, 1], both set by held-out error.
"""

from dataclasses import replace

import numpy as np

from headstart.approximators.base import Inputs
from headstart.approximators.forest import ExtraTrees, Forest, ForestRegression
from headstart.approximators.forest.trees import Trees
from headstart.arrays import Floats, Ints
from headstart.transfer.samples.rivals.task_aware import TaskAware

FEW_TREES = 6
"""The size of the corrections that do not end up in the policy."""
LEAST_LEAF_SIZE = 4


class TargetCorrection(TaskAware):
    """Pooled FQI with a correction for each task."""

    def bind(self, inputs: Inputs, rng: np.random.Generator, n_threads: int) -> "_Fitter":
        """Prepare for repeated fits on these inputs."""
        return _Fitter(self.forest, inputs, rng, n_threads)


class _Correction:
    """One task's forest on its residuals from the pooled fit."""

    def __init__(self, inputs: Inputs, rows: Ints, rng: np.random.Generator) -> None:
        self.rows, self.next_features = rows, inputs.next_features[rows]
        self.regression = ForestRegression(
            inputs.features[rows],
            rng,
            group=inputs.action[rows],
            n_groups=inputs.n_actions,
            weight=inputs.weight[rows],
        )
        self.has_rows = np.bincount(inputs.action[rows], minlength=inputs.n_actions) > 0

    def adapt(self, residuals: Floats, n_trees: int) -> None:
        regression, own = self.regression, residuals[self.rows]
        regression.grow(own, FEW_TREES, LEAST_LEAF_SIZE)
        regression.grow(own, n_trees, regression.best_leaf_size(own))
        guess = regression.held_out(own)
        weighted = regression.weight * guess
        self.factor = np.clip(weighted @ own / (weighted @ guess or 1), 0, 1) * self.has_rows
        self.next_leaves = regression.trees.route(self.next_features)

    def fit(self, residuals: Floats) -> Floats:
        self.forest = self.regression.fit(residuals[self.rows])
        return np.asarray(self.factor * self.forest.at(self.next_leaves))


class _Fitter:
    def __init__(
        self, forest: ExtraTrees, inputs: Inputs, rng: np.random.Generator, n_threads: int
    ) -> None:
        assert inputs.task is not None
        self.inputs, self.n_trees, self.n_threads = inputs, forest.n_trees, n_threads
        self.pooled = forest.bind(inputs, rng, n_threads)
        self.n_adaptations, self.steady = self.pooled.n_adaptations, self.pooled.steady
        self.corrections = [
            _Correction(inputs, np.flatnonzero(inputs.task == task), rng)
            for task in range(inputs.task.max() + 1)
        ]
        self._routed: Trees | None = None

    def adapt(self, targets: Floats, *, last: bool) -> None:
        self.pooled.adapt(targets, last=last)
        self.pooled.fit(targets)
        residuals = self._residuals(targets)
        for task, correction in enumerate(self.corrections):
            correction.adapt(residuals, self.n_trees if last and task == 0 else FEW_TREES)

    def fit(self, targets: Floats) -> Floats:
        next_values = self.pooled.fit(targets)
        residuals = self._residuals(targets)
        for correction in self.corrections:
            next_values[correction.rows] += correction.fit(residuals)
        return next_values

    def q_function(self) -> Forest:
        """Return the target's Q as one forest, which can be saved."""
        own = self.corrections[0]
        correction = replace(own.forest, values=own.factor * own.forest.values)
        return Forest.add([self.pooled.q_function(), correction])

    def _residuals(self, targets: Floats) -> Floats:
        forest = self.pooled.q_function()
        if forest.trees is not self._routed:
            self._routed = forest.trees
            self._leaves = forest.trees.route(self.inputs.features, self.n_threads)
        fitted = forest.at(self._leaves, self.n_threads)
        return np.asarray(targets - fitted[np.arange(len(targets)), self.inputs.action])
