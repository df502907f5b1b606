"""Model-free FQI, from encoded rows to action values, with the choices that it makes from the data.

A finite MDP is solved exactly. Otherwise a draft forest measures the noise, which sets how
cautious to be, and then the final fit runs to convergence.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from headstart.approximators.base import Approximator, Fitter, Inputs, QFunction
from headstart.approximators.forest import ExtraTrees
from headstart.approximators.forest.extra_trees import ForestFitter
from headstart.arrays import Floats
from headstart.learners.iteration import TOLERANCE, Backup, Iterated, iterate
from headstart.learners.support import Support, count_support, find_support
from headstart.learners.tabular import is_table
from headstart.policy.caution import Caution

EXACT = 1e-10


@dataclass(frozen=True)
class Solution:
    """A run of FQI, and the safety rule that goes with its values."""

    fitter: Fitter
    iterated: Iterated
    caution: Caution | None = None

    @cached_property
    def q_function(self) -> QFunction:
        """The fitted values."""
        return self.fitter.q_function()

    def values(self, features: Floats) -> Floats:
        """Return the fitted values, less what the safety rule takes."""
        values = self.q_function(features)
        return values if self.caution is None else values - self.caution(features)

    @property
    def forest(self) -> ForestFitter:
        """The fitter of a run on the default forest."""
        assert isinstance(self.fitter, ForestFitter)
        return self.fitter

    def errors(self) -> Floats:
        """Return the default forest's error in each row's target, when that row is held out."""
        return self.iterated.targets - self.forest.regression.held_out(self.iterated.targets)


@dataclass(frozen=True)
class Solver:
    """One run of FQI. The fields after the first two are `FQI`'s settings."""

    inputs: Inputs
    backup: Backup
    approximator: Approximator | None
    n_iterations: int | None
    safe: bool
    rng: np.random.Generator
    n_threads: int

    @cached_property
    def is_table(self) -> bool:
        """Whether the rows are solved exactly."""
        return self.approximator is None and is_table(self.inputs, self.backup)

    def solve(self) -> Solution:
        """Return the action values."""
        if self.is_table:
            return self._solve_table()
        support = find_support(self.inputs, self.rng, self.n_threads) if self.safe else None
        if support is None:
            return self._finish(self._bind(self.approximator), None)

        draft = self._draft(ExtraTrees(), support)
        errors, fitter = draft.errors(), draft.forest
        if support.is_narrow:
            # Leaves wider than the behaviour's own would compare actions taken in unlike states.
            fitter.largest_leaf_size = support.leaf_size
        stakes = self._stakes(draft.iterated.targets)
        caution = support.caution(self._spread(errors), fitter.leaf_size, stakes)
        if self.approximator is not None:
            return self._finish(self._bind(self.approximator), caution)
        if self.n_iterations is None:
            return self._finish(fitter, caution, drafted=draft.iterated)
        afresh = ExtraTrees().bind(self.inputs, self.rng, self.n_threads)
        afresh.largest_leaf_size = fitter.largest_leaf_size
        return self._finish(afresh, caution)

    def _solve_table(self) -> Solution:
        table, caution = ExtraTrees(n_trees=8, leaf_size=1), None
        if self.safe:
            support = count_support(self.inputs, self.rng)
            if support.counts(self.inputs.features).min() < support.enough:
                draft = self._draft(table, support)
                regression, targets = draft.forest.regression, draft.iterated.targets
                means = regression.fit(targets).at(regression.leaves)
                errors = targets - means[np.arange(len(targets)), self.inputs.action]
                caution = support.caution(self._spread(errors), 1, self._stakes(targets))
        return self._finish(self._bind(table), caution, tolerance=EXACT)

    def _draft(self, forest: ExtraTrees, support: Support) -> Solution:
        """Run the draft stages, barring only the actions that have no support at all."""
        barred = support.caution(0.0, 1, float(np.ptp(self.backup.reward)) * self.backup.reach)
        fitter = forest.bind(self.inputs, self.rng, self.n_threads)
        backup = self.backup.heeding(barred, self.inputs.next_features)
        return Solution(fitter, iterate(fitter, backup, drafts_only=True))

    def _finish(
        self,
        fitter: Fitter,
        caution: Caution | None,
        tolerance: float = TOLERANCE,
        drafted: Iterated | None = None,
    ) -> Solution:
        backup = self.backup.heeding(caution, self.inputs.next_features)
        iterated = iterate(fitter, backup, self.n_iterations, tolerance=tolerance, drafted=drafted)
        return Solution(fitter, iterated, caution)

    def _bind(self, approximator: Approximator | None) -> Fitter:
        return (approximator or ExtraTrees()).bind(self.inputs, self.rng, self.n_threads)

    def _spread(self, errors: Floats) -> float:
        return float(np.sqrt(np.average(np.square(errors), weights=self.inputs.weight)))

    def _stakes(self, targets: Floats) -> float:
        """Return a loss that outweighs any difference in value, even if all values are equal."""
        return 2 * float(max(np.ptp(targets), 1e-3 * np.abs(targets).max())) or 1.0
