"""Choosing the multi-task regression's penalties on held-out rows."""

from collections.abc import Callable, Sequence
from functools import cache
from math import ceil

import numpy as np

from headstart.approximators.base import Inputs
from headstart.approximators.design import Design, tasks_of
from headstart.approximators.multi_task.solvers import CoupledRidge, TraceNorm, task_covariance
from headstart.arrays import Bools, Floats
from headstart.data.labels import groups

PENALTIES = tuple(np.logspace(-4, 4, 17).tolist())
BLENDS = (0.03, 0.15, 0.5, 1.0)
N_FOLDS = 5
ENOUGH_HELD_OUT = 800
"""Further folds are left untried once this many rows have been held out."""
TOLERANCE = 1e-2
CLEAR_GAIN = 0.01


class Validation:
    """Errors on held-out rows, for one set of features and centred targets."""

    def __init__(
        self,
        phi: Floats,
        action_root: Floats,
        inputs: Inputs,
        targets: Floats,
        rng: np.random.Generator,
    ) -> None:
        # Dealt out task by task, so that every fold holds its share of each.
        order = np.lexsort((rng.random(len(targets)), tasks_of(inputs), inputs.weight == 0))
        fold = np.argsort(order) % N_FOLDS
        count = min(N_FOLDS, ceil(ENOUGH_HELD_OUT * N_FOLDS / np.count_nonzero(inputs.weight)))
        self._folds = [_Fold(phi, action_root, inputs, targets, fold == i) for i in range(count)]

    def choose_penalty(self, start: float) -> float:
        """Return the λ of feature learning."""
        return descend(
            lambda penalty: sum(fold.error(fold.learn(penalty)) for fold in self._folds),
            PENALTIES,
            start,
        )

    def choose_refit(
        self, penalty: float, task_similarity: float, ridge: float, blend: float
    ) -> tuple[float, float]:
        """Return the refit's ridge and blend, searching from those given."""

        @cache
        def error(ridge: float, blend: float) -> float:
            return sum(
                fold.error(
                    fold.refit(task_covariance(fold.learn(penalty), task_similarity, blend), ridge)
                )
                for fold in self._folds
            )

        first = descend(lambda ridge: error(ridge, blend), PENALTIES, ridge)
        best_blend = descend(lambda blend: error(first, blend), BLENDS, blend)
        return descend(lambda ridge: error(ridge, best_blend), PENALTIES, first), best_blend


def descend(error: Callable[[float], float], grid: Sequence[float], start: float) -> float:
    """Return the point of the grid reached by walking downhill from the one nearest `start`.

    A smaller value is slower to solve for and nearer to overfitting, so it must gain clearly.
    """
    position = int(np.abs(np.log(np.divide(grid, start))).argmin())
    least = error(grid[position])
    for direction, needed in ((1, 1.0), (-1, 1 - CLEAR_GAIN)):
        origin = position
        while 0 <= position + direction < len(grid):
            if not (trial := error(grid[position + direction])) < needed * least:
                break
            position, least = position + direction, trial
        if position != origin:
            break
    return grid[position]


class _Fold:
    def __init__(
        self, phi: Floats, action_root: Floats, inputs: Inputs, targets: Floats, held: Bools
    ) -> None:
        self._design = Design(phi, action_root, inputs, keep=~held)
        self._targets = self._design.targets(targets)
        self._learner, self._refitter = TraceNorm(self._design), CoupledRidge(self._design)
        self._learned: dict[float, Floats] = {}
        rows = np.flatnonzero(held)
        self._held = [
            (phi[own], inputs.action[own], targets[own], inputs.weight[own])
            for own in (rows[members] for members in groups(tasks_of(inputs)[rows]))
        ]

    def learn(self, penalty: float) -> Floats:
        if penalty not in self._learned:
            self._learned[penalty] = self._learner.solve(self._targets, penalty, TOLERANCE).weights
        return self._learned[penalty]

    def refit(self, omega: Floats, ridge: float) -> Floats:
        return self._refitter.solve(self._targets, omega, ridge, TOLERANCE).weights

    def error(self, weights: Floats) -> float:
        total = 0.0
        for own, held in zip(self._design.per_action(weights), self._held, strict=False):
            phi, action, targets, weight = held
            total += weight @ (targets - (phi @ own.T)[np.arange(len(phi)), action]) ** 2
        return total
