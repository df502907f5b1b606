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
from headstart.learners.planning.search import Found, Search
from headstart.learners.planning.selection import MODEL_FREE, PLAN, Choice
from headstart.learners.solve import Solver
from headstart.models.fitting import ModelledUnit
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
        replay: Also learn a model of the task and plan in it, where that pays, and keep the better
            policy. A number above 1 plans so many times longer. A `regressor` or `n_iterations`
            turns it off.
        n_jobs: The number of threads; -1 is every core. It never changes the result.
        random_state: A seed or generator.

    Attributes:
        policy_: The fitted `Policy`.
        choice_: Which candidate became the policy, and why, as a `Choice`.
        replayed_: Whether that was the plan.
        converged_: False if it was model-free FQI, and its values had not stopped changing.
        n_iterations_: The number of model-free iterations run.
        changes_: The largest change of a value at each of them.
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

    def fit(self, transitions: Transitions, *, unit: ModelledUnit | None = None) -> Self:
        """Learn a policy from the transitions.

        Args:
            unit: A model of the task to plan in, as `TransferFQI` gives, in place of one learned
                from these rows. They then begin with the model's own.
        """
        rows = usable_rows(screen_log(transitions, self.gamma), self.gamma)
        check_counts(1, n_iterations=self.n_iterations)
        check_gamma(self.gamma, rows if self.n_iterations is None else None)
        rng, n_threads = np.random.default_rng(self.random_state), count_threads(self.n_jobs)
        encoder = Encoder.fit(rows.state, rows.columns)
        if unit is not None and self._may_plan:
            space = unit.model.space
            rows, encoder = space.holding(rows), space.encoder
        is_given = self.regressor is not None
        level = Level.of(rows, self.gamma, steps=self.n_iterations, if_far=is_given)
        rows, inputs = level.remove(rows), as_inputs(rows, encoder)
        settings = (self._approximator(), self.n_iterations, self.safe)
        solver = Solver(inputs, Backup.of(rows, self.gamma), *settings, rng, n_threads)

        with one_blas_thread():
            if self._may_plan:
                if unit is not None:
                    unit = unit._replace(model=unit.model.paying(-level.reward))
                found = Search(solver, rows, encoder, float(self.replay)).run(unit)
            else:
                found = Found(solver.solve(), Choice(MODEL_FREE, "The settings rule out planning."))
            experience = None
            if self.safe:
                unknown = np.take(np.isnan(rows.state).any(axis=0), encoder.source)
                experience = Experience.of(inputs.features, unknown, found.q_function, n_threads)
        self.policy_ = Policy(
            rows.columns,
            encoder,
            rows.actions,
            float(self.gamma),
            level.restore(found.q_function),
            found.caution,
            preparation=rows.preparation,
            experience=experience,
        )
        self.choice_, self.changes_ = found.choice, found.model_free.iterated.changes
        self.n_iterations_, self.replayed_ = len(self.changes_), found.choice.winner == PLAN
        self.converged_ = found.model_free.iterated.converged or found.choice.winner != MODEL_FREE
        if not self.converged_ and self.n_iterations is None:
            warnings.warn(
                f"FQI did not converge: after {self.n_iterations_:,} iterations its values still "
                f"change by up to {self.changes_[-1]:.3g} a step. Try a lower gamma.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    @property
    def _may_plan(self) -> bool:
        return self.replay > 0 and self.regressor is None and self.n_iterations is None

    def _approximator(self) -> Approximator | None:
        if self.regressor is None or isinstance(self.regressor, Approximator):
            return self.regressor
        return Regressor(self.regressor)
