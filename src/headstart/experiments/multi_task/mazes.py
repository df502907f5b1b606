"""What the maze experiments share: fleets of mazes, the learners compared, and exact scores."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from headstart.approximators.kernel_ridge import KernelRidge
from headstart.approximators.multi_task.learning import MultiTaskFeatures
from headstart.arrays import Floats
from headstart.data.transitions import Transitions
from headstart.envs.collect import collect
from headstart.envs.colored_maze import ColoredMaze, OpenMaze, random_colors
from headstart.mdp.solvers import evaluate_policy, value_iteration
from headstart.transfer.fleets.base import FleetMethod
from headstart.transfer.multi_task_fqi import MultiTaskFQI

N_TASKS, N_ITERATIONS, GAMMA = 20, 10, 0.9
INDEPENDENT = KernelRidge(lengths=0.1, penalty=0.1, centre=False)
MTFL = MultiTaskFeatures(lengths=0.1, penalty=0.01, centre=False, refit=False)
"""With `INDEPENDENT`, the settings of the thesis' Table 5.1."""

Values = Callable[[Floats], Floats]


class Judge:
    """Scores action values against one maze's exact model."""

    def __init__(self, maze: OpenMaze, rng: np.random.Generator) -> None:
        self.mdp = maze.mdp()
        self._states = maze.starts(self.mdp.n_states, rng)
        self._states[:, :2] = self.mdp.states
        self._probes = rng.choice(self.mdp.n_states, 400, replace=False)

    def error(self, q_values: Values) -> float:
        """Return the mean squared error from what `N_ITERATIONS` exact backups give."""
        return float(np.mean((q_values(self._states[self._probes]) - self._exact) ** 2))

    def score(self, q_values: Values) -> float:
        """Return the greedy policy's mean value, where 0 is acting at random and 1 is optimal."""
        value = evaluate_policy(self.mdp, q_values(self._states).argmax(axis=1)).mean()
        worst, best = self._ends
        return float((value - worst) / (best - worst))

    @cached_property
    def _exact(self) -> Floats:
        q = np.zeros(self.mdp.reward.shape)
        for _ in range(N_ITERATIONS):
            q = self.mdp.q_values(q.max(axis=1))
        return q[self._probes]

    @cached_property
    def _ends(self) -> tuple[float, float]:
        at_random = evaluate_policy(self.mdp, np.full(self.mdp.reward.shape, 0.25))
        return at_random.mean(), value_iteration(self.mdp, tolerance=1e-4).values.mean()


def draw_mazes(
    rng: np.random.Generator, family: str = "positive", n_irrelevant: int = 0
) -> list[ColoredMaze]:
    """Return mazes with "positive" or "signed" weights, or positive ones on "separate" maps."""
    return [
        ColoredMaze(
            rng.normal(size=5) if family == "signed" else rng.random(5),
            random_colors(rng) if family == "separate" else None,
            n_irrelevant=n_irrelevant,
        )
        for _ in range(N_TASKS)
    ]


def sample(mazes: Sequence[OpenMaze], n_rows: int, rng: np.random.Generator) -> list[Transitions]:
    """Return single steps from uniformly drawn states of each maze."""
    return [collect(maze, n_rows, horizon=1, seed=rng) for maze in mazes]


def fit(
    logs: Sequence[Transitions],
    method: str | FleetMethod,
    regressor: Any = None,
    n_iterations: int | None = None,
    gamma: float = GAMMA,
) -> MultiTaskFQI:
    """Return a fleet fitted by plain FQI on one thread; its tasks are numbered from 0."""
    model = MultiTaskFQI(gamma, method=method, regressor=regressor, n_iterations=n_iterations)
    model.set_params(safe=False, replay=False, n_jobs=1, random_state=0)
    return model.fit({str(number): rows.trusting() for number, rows in enumerate(logs)})


def values_of(model: MultiTaskFQI) -> list[Values]:
    """Return each task's action values, with a column for every action."""
    return [partial(model.q_values, task=name) for name in model.tasks_]


def mean_error(judges: Sequence[Judge], values: Sequence[Values]) -> float:
    """Return the error over the tasks that have values."""
    return float(np.mean([judge.error(q) for judge, q in zip(judges, values, strict=False)]))


def mean_score(judges: Sequence[Judge], values: Sequence[Values]) -> float:
    """Return the policy score over the tasks that have values."""
    return float(np.mean([judge.score(q) for judge, q in zip(judges, values, strict=False)]))
