"""The default learner's search: find each candidate policy, and choose one."""

from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from operator import call
from typing import Any

import numpy as np

from headstart.approximators.base import QFunction
from headstart.approximators.network.values import Layers, NetworkValues
from headstart.compiled import in_threads
from headstart.data.encoder import Encoder
from headstart.data.transitions import Transitions
from headstart.learners.planning import selection
from headstart.learners.planning.behaviour import imitate
from headstart.learners.planning.planner import Planner
from headstart.learners.planning.selection import BEHAVIOUR, MODEL_FREE, PLAN, Choice
from headstart.learners.planning.world import World
from headstart.learners.solve import Solution, Solver
from headstart.learners.tabular import find_idle_columns
from headstart.models.fitting import Fit, ModelledUnit
from headstart.models.space import Space
from headstart.policy.caution import Caution

FEWEST_ROWS, MANY_ROWS = 20, 2_500
AMPLE_EFFORT = 0.45
"""On an ample log the model need not extrapolate, so a rougher one and a shorter search do."""


@dataclass(frozen=True)
class Found:
    """Model-free FQI's solution, the choice, and the winner's values if it is another."""

    model_free: Solution
    choice: Choice
    network: NetworkValues | None = None

    @property
    def q_function(self) -> QFunction:
        """The winner's values."""
        return self.network or self.model_free.q_function

    @property
    def caution(self) -> Caution | None:
        """The winner's safety rule. A plan's values already hold their penalties."""
        return None if self.network else self.model_free.caution


@dataclass(frozen=True)
class Search:
    """One search, on the rows that `solver` holds encoded."""

    solver: Solver
    rows: Transitions
    encoder: Encoder
    effort: float

    def run(self, unit: ModelledUnit | None) -> Found:
        """Return the policy, planning in the unit's model or else in one of the rows."""
        solver, solution, effort, is_alone = self.solver, None, self.effort, unit is None
        modelling, planning, testing = solver.rng.spawn(3)
        if solver.is_table:
            return self._solve_table()
        if unit is None:
            solution = solver.solve()
            if reason := self._needless(solution):
                return Found(solution, Choice(MODEL_FREE, reason))
            effort *= AMPLE_EFFORT if self._is_ample(solution) else 1
            space = Space.of(self.rows, self.encoder)
            fit = Fit.of(space, [self.rows], modelling, solver.n_threads, effort=min(effort, 1))
            unit = fit.modelled(0)

        def plan() -> tuple[World, NetworkValues]:
            settings = solver.backup.gamma, solver.safe
            world = World.of(unit.model, self.rows, unit.n_logged, *settings, planning)
            return world, Planner(world, planning).solve(effort)

        def learn_from_rows() -> tuple[Solution, Layers | None]:
            solved = solution or solver.solve()
            if solved.caution is None:  # The log follows no rule, or the user wants no restraint.
                return solved, None
            return solved, imitate(unit.model.space, solver.inputs, unit.n_logged, testing)

        # Each job takes along the context, which holds the progress bars.
        jobs: list[Any] = [partial(copy_context().run, job) for job in (plan, learn_from_rows)]
        planned, learned = in_threads(call, jobs, solver.n_threads)
        world, values = planned
        return self._choose(unit, world, values, learned[0], learned[1], is_alone, testing)

    def _choose(
        self,
        unit: ModelledUnit,
        world: World,
        plan: NetworkValues,
        solution: Solution,
        rule: Layers | None,
        is_alone: bool,
        rng: np.random.Generator,
    ) -> Found:
        """Test the model on held-out rows, then run the candidates in it."""
        candidates: dict[str, QFunction] = {PLAN: plan, MODEL_FREE: solution.values}
        if rule is not None:
            candidates[BEHAVIOUR] = replace(plan, advantage=rule.affine(world.stake))
        rows, gamma = self.rows, self.solver.backup.gamma
        tested, errors = selection.held_out_errors(unit, rows, solution.q_function, gamma, rng)
        plain_errors, runs = solution.errors(), selection.run_all(world, candidates, rng)
        doubt = ""
        if selection.is_refuted(errors, plain_errors[tested]):
            doubt = "No plan is used: the model predicts held-out rows worse than plain FQI does."
        elif (
            is_alone and solution.caution and not selection.is_precise(errors, plain_errors[tested])
        ):
            # Other units' rules would test the model where this one never went. Without them, a
            # model of a noisy log imagines gains even over an expert.
            doubt = "No plan is used: the log is one rule's alone, and too noisy to improve on."
        elif unit.model.ending is not None and selection.gives_up(runs):
            doubt = "No plan is used: it avoids the unfamiliar by ending the task, at a loss."
        if doubt:
            del runs[PLAN]
            if rule is None:
                return Found(solution, Choice(MODEL_FREE, doubt))
        error = float(np.std(errors if len(errors) >= FEWEST_ROWS else plain_errors))
        n_logged = np.bincount(rows.action_index, minlength=world.n_actions).astype(np.float64)
        choice = selection.choose(runs, error, n_logged)
        choice = replace(choice, reason=f"{doubt} {choice.reason}".strip())
        winner = candidates[choice.winner]
        return Found(solution, choice, winner if isinstance(winner, NetworkValues) else None)

    def _solve_table(self) -> Found:
        """Solve a finite task exactly, without the columns that only add noise."""
        solver, reason = self.solver, "The rows tabulate a finite task, which is solved exactly."
        solution, inputs = solver.solve(), solver.inputs
        is_idle = find_idle_columns(self.rows.state, inputs.action, solution.iterated.targets)
        if is_idle.any():
            is_read = ~is_idle[list(self.encoder.source)]
            features, after = inputs.features * is_read, inputs.next_features * is_read
            solution = replace(
                solver, inputs=replace(inputs, features=features, next_features=after)
            ).solve()
            names = ", ".join(column.name for column in compress(self.rows.columns, is_idle))
            reason += f" It leaves out what only adds noise: {names}."
        return Found(solution, Choice(MODEL_FREE, reason))

    def _is_ample(self, solution: Solution) -> bool:
        """Return whether the log is large, and tries every action everywhere."""
        return len(self.rows) >= MANY_ROWS and solution.caution is None

    def _needless(self, solution: Solution) -> str | None:
        """Return why a model would not repay its time, if it would not."""
        count = len(self.rows)
        if count < FEWEST_ROWS or self.solver.inputs.n_actions == 1:
            return "There are too few rows, or actions, for a model to tell anything."
        is_clean = solution.forest.leaf_size <= max(4, count**0.5 / 20)
        if is_clean and self._is_ample(solution) and self.effort <= 1:
            return "The log is large, tries every action everywhere and has little noise."
        return None
