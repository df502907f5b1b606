"""`FQI`: learning a policy from one task's transitions."""

import warnings
from typing import Any, Self

import numpy as np

from headstart.approximators.base import Approximator
from headstart.approximators.regressor import Regressor
from headstart.arrays import Seed
from headstart.checks import check_counts
from headstart.compiled import count_threads, one_blas_thread
from headstart.data.encoder import Encoder
from headstart.data.screening import screen_log
from headstart.data.transitions import Transitions
from headstart.errors import ConvergenceWarning
from headstart.learners.base import Learner, as_inputs, check_gamma, usable_rows
from headstart.learners.iteration import Backup
from headstart.learners.level import Level
from headstart.learners.solve import Solver
from headstart.policy.experience import Experience
from headstart.policy.policy import Policy


class FQI(Learner):
    """Fitted Q-iteration on one task's transitions.

    Args:
        gamma: The discount for one usual step, from 0 to 1. At 0, every row is a decision of its
            own. At 1, episodes must end in terminal rows.
        regressor: One of Headstart's approximators or any scikit-learn regressor. By default
            `ExtraTrees()`.
        n_iterations: Run exactly this many iterations, instead of until convergence.
        safe: Discount actions where the logs give them little support.
        replay: Replay logged rows under the actions not taken, where held-out rows show that
            this helps. Only the default regressor does so. Logs free of noise gain only from
            replaying more states than they hold: a number above 1 says how many times more.
        n_jobs: The number of threads; -1 is every core. It never changes the result.
        random_state: A seed or generator.

    Attributes:
        policy_: The fitted `Policy`.
        converged_: Whether the values stopped changing.
        n_iterations_: The number of iterations run.
        changes_: The largest change of a value at each iteration.
        replayed_: Whether what-if replay was used.
    """

    def __init__(
        self,
        gamma: float,
        *,
        regressor: Any = None,
        n_iterations: int | None = None,
        safe: bool = True,
        replay: bool | int = True,
        n_jobs: int | None = -1,
        random_state: Seed = None,
    ) -> None:
        self.gamma = gamma
        self.regressor = regressor
        self.n_iterations = n_iterations
        self.safe = safe
        self.replay = replay
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, transitions: Transitions) -> Self:
        """Learn a policy from the transitions."""
        rows = usable_rows(screen_log(transitions, self.gamma), self.gamma)
        check_counts(1, n_iterations=self.n_iterations)
        check_gamma(self.gamma, rows if self.n_iterations is None else None)
        rng = np.random.default_rng(self.random_state)
        encoder = Encoder.fit(rows.state, rows.columns)
        inputs = as_inputs(rows, encoder)
        is_given = self.regressor is not None
        level = Level.of(rows, self.gamma, steps=self.n_iterations, if_far=is_given)
        backup = Backup.of(level.remove(rows), self.gamma)

        settings = (self._approximator(), self.n_iterations, self.safe, float(self.replay))
        n_threads, experience = count_threads(self.n_jobs), None
        with one_blas_thread():
            solution = Solver(inputs, backup, *settings, rng, n_threads).solve()
            if self.safe:
                unknown = np.take(np.isnan(rows.state).any(axis=0), encoder.source)
                experience = Experience.of(inputs.features, unknown, solution.q_function, n_threads)
        self.policy_ = Policy(
            rows.columns,
            encoder,
            rows.actions,
            float(self.gamma),
            level.restore(solution.q_function),
            solution.caution,
            preparation=rows.preparation,
            experience=experience,
        )
        self.converged_, self.changes_ = solution.iterated.converged, solution.iterated.changes
        self.n_iterations_, self.replayed_ = len(self.changes_), solution.replayed
        if not self.converged_ and self.n_iterations is None:
            warnings.warn(
                f"FQI did not converge: after {self.n_iterations_:,} iterations its values still "
                f"change by up to {self.changes_[-1]:.3g} a step. Try a lower gamma.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _approximator(self) -> Approximator | None:
        if self.regressor is None or isinstance(self.regressor, Approximator):
            return self.regressor
        return Regressor(self.regressor)
