"""MAXQ-Q learning (Dietterich 2000).

The value of calling child a within subtask i is split into doing a and completing i afterwards:

    Q(i, s, a) = V(a, s) + C(i, s, a)        V(i, s) = max_a Q(i, s, a),

and a primitive's V is its expected reward. When a returns in s′, N steps after state s, C(i, s, a)
moves towards γ^N V(i, s′). A second table, which also counts i's pseudo-reward, makes i's choices.
The result is recursively optimal: the best for each subtask, given what its children do.
"""

from typing import Self

import numpy as np

from headstart.arrays import Floats, Ints, Seed
from headstart.checks import check_counts, check_shares
from headstart.envs.collect import Env
from headstart.errors import HeadstartError
from headstart.learners.base import Learner
from headstart.learners.hierarchy.call_stack import Tables, run_compiled, run_episode, write_policy
from headstart.learners.hierarchy.subtasks import Graph, Subtask
from headstart.learners.online.control import as_policy
from headstart.learners.online.exploration import Exploration, as_numbers
from headstart.learners.online.task import Task
from headstart.mdp.finite import FiniteMDP


class MaxQ(Learner):
    """Learns all the subtasks of a hierarchy at once, in a finite task.

    Args:
        root: The whole task, as a `Subtask`. The other arguments are those of `QLearning`.

    Attributes:
        policy_: Descends the hierarchy greedily in every state. Its `q_values` hold the root's
            value for the action reached, and -∞ for the others.
        returns_: The undiscounted reward of each episode so far.
        lengths_: The steps of each episode so far.
    """

    def __init__(
        self,
        root: Subtask,
        gamma: float | None = None,
        *,
        step_size: float = 0.25,
        exploration: Exploration | None = None,
        horizon: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.root = root
        self.gamma = gamma
        self.step_size = step_size
        self.exploration = exploration
        self.horizon = horizon
        self.random_state = random_state

    def fit(self, env: Env | FiniteMDP, n_episodes: int) -> Self:
        """Learn afresh, in a `FiniteMDP` or a Gymnasium environment with discrete states."""
        check_shares(step_size=self.step_size)
        check_counts(1, horizon=self.horizon)
        self._rng = np.random.default_rng(self.random_state)
        self._task = task = Task.tabular(env, self._rng)
        self._graph = graph = Graph.of(self.root, len(task.states), task.actions)
        self._tables = Tables(
            np.zeros(graph.n_entries),
            np.zeros(graph.n_entries),
            np.zeros(len(graph.action)),
            np.zeros(len(graph.children)),
            np.zeros((len(graph.action), 3), np.int64),
            np.zeros((self.horizon or task.horizon) + 1, np.int64),
        )
        self.returns_: Floats = np.zeros(0)
        self.lengths_: Ints = np.zeros(0, np.int64)
        return self._play(n_episodes)

    def resume(self, n_episodes: int) -> Self:
        """Learn for some more episodes."""
        self._policy()
        return self._play(n_episodes)

    def _play(self, n_episodes: int) -> Self:
        check_counts(0, n_episodes=n_episodes)
        task, graph, tables = self._task, self._graph, self._tables
        gamma = task.discount(self.gamma)
        epsilon, temperature, decay = as_numbers(self.exploration)
        run = run_compiled if task.world.compiles else run_episode
        records = np.zeros((n_episodes, 2))
        for episode in range(n_episodes):
            cooled = decay ** (len(self.returns_) + episode)
            settings = (gamma, float(self.step_size), epsilon * cooled, temperature * cooled)
            *records[episode], stuck = run(task.world, graph, tables, settings, self._rng)
            if stuck >= 0:
                raise HeadstartError(
                    f"In state {stuck} the root is not done, but no child can run."
                )
        self.returns_ = np.append(self.returns_, records[:, 0])
        self.lengths_ = np.append(self.lengths_, records[:, 1].astype(np.int64))
        q = np.full(task.world.sights.allowed.shape, -np.inf)
        write_policy(graph, tables, task.world.sights.allowed, q)
        self.policy_ = as_policy(task, gamma, q)
        return self
