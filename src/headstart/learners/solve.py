"""From encoded rows to action values: the choices that `FQI` makes from the data.

A finite MDP is solved exactly. Otherwise a draft forest measures the noise, which sets how
cautious to be and whether to replay, and then the final fit runs to convergence.
"""

from dataclasses import dataclass

import numpy as np

from headstart.approximators.base import Approximator, Fitter, Inputs, QFunction
from headstart.approximators.forest import ExtraTrees
from headstart.arrays import Floats
from headstart.learners.draft import Draft
from headstart.learners.iteration import TOLERANCE, Backup, Iterated, iterate
from headstart.learners.replay.fitter import ReplayFitter
from headstart.learners.replay.trial import may_pay, try_replay
from headstart.learners.support import Support, count_support, find_support
from headstart.learners.tabular import is_table
from headstart.policy.caution import Caution

EXACT = 1e-10


@dataclass(frozen=True)
class Solution:
    """Fitted values, the safety rule that goes with them, and how the iteration went."""

    q_function: QFunction
    caution: Caution | None
    iterated: Iterated
    replayed: bool = False


@dataclass(frozen=True)
class Solver:
    """One run of FQI. The fields after the first two are `FQI`'s settings."""

    inputs: Inputs
    backup: Backup
    approximator: Approximator | None
    n_iterations: int | None
    safe: bool
    replay: float
    rng: np.random.Generator
    n_threads: int

    def solve(self) -> Solution:
        """Return the action values."""
        inputs, is_default = self.inputs, self.approximator is None
        if is_default and is_table(inputs, self.backup):
            return self._solve_table()
        support = find_support(inputs, self.rng, self.n_threads) if self.safe else None
        replays = is_default and self.replay > 0 and may_pay(inputs, self.backup)
        # A model of narrow logs cannot be checked where replay would take it.
        replays = replays and not (support and support.is_narrow)
        if support is None and not replays:
            return self._finish(self._bind(self.approximator), None)

        draft = self._draft(ExtraTrees(), support)
        if replays and (solution := self._solve_replayed(draft, support)):
            return solution
        if support and support.is_narrow:
            # Leaves wider than the behaviour's own would compare actions taken in unlike states.
            draft.fitter.largest_leaf_size = support.leaf_size
        caution = self._caution(support, draft)
        if not is_default:
            return self._finish(self._bind(self.approximator), caution)
        if self.n_iterations is None:
            return self._finish(draft.fitter, caution, drafted=draft.iterated)
        afresh = ExtraTrees().bind(inputs, self.rng, self.n_threads)
        afresh.largest_leaf_size = draft.fitter.largest_leaf_size
        return self._finish(afresh, caution)

    def _solve_table(self) -> Solution:
        table, caution = ExtraTrees(n_trees=8, leaf_size=1), None
        if self.safe:
            support = count_support(self.inputs, self.rng)
            if support.counts(self.inputs.features).min() < support.enough:
                draft = self._draft(table, support)
                regression, targets = draft.fitter.regression, draft.iterated.targets
                means = regression.fit(targets).at(regression.leaves)
                errors = targets - means[np.arange(len(targets)), self.inputs.action]
                caution = support.caution(self._spread(errors), 1, self._stakes(targets))
        return self._finish(self._bind(table), caution, tolerance=EXACT)

    def _solve_replayed(self, draft: Draft, support: Support | None) -> Solution | None:
        trial = try_replay(self.inputs, self.backup, draft, self.replay, self.rng, self.n_threads)
        if trial is None:
            return None
        rows, caution = trial.rows, self._caution(support, draft, trial.error)
        backup = Backup(rows.reward.ravel(), rows.continues.ravel(), self.backup.gamma)
        fitter = ReplayFitter(rows, self.rng, self.n_threads)
        iterated = iterate(fitter, backup.heeding(caution, rows.next_features), self.n_iterations)
        if not iterated.converged and self.n_iterations is None:
            return None
        return Solution(fitter.q_function(), caution, iterated, replayed=True)

    def _draft(self, forest: ExtraTrees, support: Support | None) -> Draft:
        """Run the draft stages, barring only the actions that have no support at all."""
        most = float(np.ptp(self.backup.reward)) * self.backup.reach
        barred = support.caution(0.0, 1, most) if support else None
        fitter = forest.bind(self.inputs, self.rng, self.n_threads)
        backup = self.backup.heeding(barred, self.inputs.next_features)
        return Draft(fitter, iterate(fitter, backup, drafts_only=True))

    def _finish(
        self,
        fitter: Fitter,
        caution: Caution | None,
        tolerance: float = TOLERANCE,
        drafted: Iterated | None = None,
    ) -> Solution:
        backup = self.backup.heeding(caution, self.inputs.next_features)
        iterated = iterate(fitter, backup, self.n_iterations, tolerance=tolerance, drafted=drafted)
        return Solution(fitter.q_function(), caution, iterated)

    def _bind(self, approximator: Approximator | None) -> Fitter:
        return (approximator or ExtraTrees()).bind(self.inputs, self.rng, self.n_threads)

    def _caution(
        self, support: Support | None, draft: Draft, error: float | None = None
    ) -> Caution | None:
        if support is None:
            return None
        error = self._spread(draft.errors) if error is None else error
        return support.caution(error, draft.fitter.leaf_size, self._stakes(draft.iterated.targets))

    def _spread(self, errors: Floats) -> float:
        return float(np.sqrt(np.average(np.square(errors), weights=self.inputs.weight)))

    def _stakes(self, targets: Floats) -> float:
        """Return a loss that outweighs any difference in value, even if all values are equal."""
        return 2 * float(max(np.ptp(targets), 1e-3 * np.abs(targets).max())) or 1.0
