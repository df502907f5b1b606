"""Q-learning (Watkins 1989) and Sarsa(λ) (Rummery and Niranjan 1994), tabular or linear."""

from typing import ClassVar, Self

import numpy as np

from headstart.approximators.features import FeatureMap, expand
from headstart.approximators.linear import linear_q
from headstart.arrays import Floats, Ints, Seed
from headstart.checks import check_counts, check_shares
from headstart.data.encoder import Encoder
from headstart.envs.collect import Env
from headstart.errors import HeadstartError
from headstart.learners.base import Learner
from headstart.learners.online import guides
from headstart.learners.online.episodes import Agent, Decay, Settings, run_compiled, run_episodes
from headstart.learners.online.exploration import Exploration, as_numbers
from headstart.learners.online.guides import Values
from headstart.learners.online.memory import OUTCOMES_PER_PAIR, Memory
from headstart.learners.online.rules import Traces, scaled_step
from headstart.learners.online.task import Table, Task
from headstart.mdp.finite import FiniteMDP
from headstart.policy.policy import Policy

_EPISODES_AT_ONCE = 10_000


class QLearning(Learner):
    """Learns the optimal action values while it explores.

    Args:
        gamma: The discount; by default the task's own.
        features: A feature map. By default a table for a finite task, and else `TileCoding()`.
        step_size: α, as the share of an error that one update removes, whatever the features.
        step_decay: What α is multiplied by after each episode.
        exploration: `EpsilonGreedy` (by default, with ε = 0.1) or `Boltzmann`.
        trace_decay: λ. Traces replace on tables and tiles, and accumulate on other features.
        residual: From 0, the direct gradient, to 1, the residual gradient.
        replay: Q-learning updates after each step, on transitions among the last `memory`.
        planning: Dyna's updates after each step, from a learned model of a finite task.
        advice_decay: What the chance of following `advice` at an episode's start, at first 1, is
            multiplied by after each episode.
        advice_fade: What that chance is multiplied by after each step within an episode.
        horizon: The steps after which an episode is cut off; by default the task's own, or 1,000.

    Attributes:
        policy_: The greedy `Policy`.
        weights_: A row for each feature, or state of a table, and a column for each action.
        returns_: The undiscounted reward of each episode so far.
        lengths_: The steps of each episode so far.
    """

    _on_policy: ClassVar[bool] = False

    def __init__(
        self,
        gamma: float | None = None,
        *,
        features: FeatureMap | None = None,
        step_size: float = 0.1,
        step_decay: float = 1.0,
        exploration: Exploration | None = None,
        trace_decay: float = 0.0,
        residual: float = 0.0,
        replay: int = 0,
        memory: int = 10_000,
        planning: int = 0,
        advice_decay: float = 0.95,
        advice_fade: float = 0.95,
        horizon: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.gamma = gamma
        self.features = features
        self.step_size = step_size
        self.step_decay = step_decay
        self.exploration = exploration
        self.trace_decay = trace_decay
        self.residual = residual
        self.replay = replay
        self.memory = memory
        self.planning = planning
        self.advice_decay = advice_decay
        self.advice_fade = advice_fade
        self.horizon = horizon
        self.random_state = random_state

    def fit(
        self,
        env: Env | FiniteMDP,
        n_episodes: int | None = None,
        *,
        n_steps: int | None = None,
        initial: Values = 0.0,
        potential: Values = None,
        advice: Values = None,
    ) -> Self:
        """Learn afresh, until either the episodes or the steps are used up.

        Each guide is a number, an array with a row per state, a `Solution`, a fitted learner or
        a function of states. It is read once, into this learner's own features.

        Args:
            env: A `FiniteMDP`, or a Gymnasium environment with discrete actions.
            n_episodes: The most episodes to play.
            n_steps: The most steps to take.
            initial: The values to start from.
            potential: Values whose maximum Φ shapes rewards by γΦ(s′) − Φ(s).
            advice: Values whose greedy policy is followed, less and less often.
        """
        self._check_settings()
        self._rng = np.random.default_rng(self.random_state)
        self._task = task = self._prepare(env)
        self._agent = self._new_agent(task, initial, potential, advice)
        epsilon, temperature, cooling = as_numbers(self.exploration)
        self._settings = Settings(
            task.discount(self.gamma),
            float(self.trace_decay),
            float(self.residual),
            self._on_policy,
            int(self.replay + self.planning),
            scaled_step(self.step_size, expand(task.features, task.states)),
            epsilon,
            temperature,
            0.0 if advice is None else 1.0,
        )
        factors = self.step_decay, cooling, self.advice_decay, self.advice_fade
        self._decay = Decay(*map(float, factors))
        self._row = 0
        self.returns_: Floats = np.zeros(0)
        self.lengths_: Ints = np.zeros(0, np.int64)
        return self._play(n_episodes, n_steps)

    def resume(self, n_episodes: int | None = None, *, n_steps: int | None = None) -> Self:
        """Learn some more, from the start of a new episode."""
        self._policy()
        return self._play(n_episodes, n_steps)

    def _play(self, n_episodes: int | None, n_steps: int | None) -> Self:
        episodes_left, steps_left = _budget(n_episodes, n_steps)
        world, horizon = self._task.world, int(self.horizon or self._task.horizon)
        run = run_compiled if world.compiles else run_episodes
        records = [(self.returns_, self.lengths_)]
        while episodes_left > 0 and steps_left > 0:
            returns = np.empty(min(episodes_left, _EPISODES_AT_ONCE))
            lengths = np.empty(len(returns), np.int64)
            learner = (self._agent, self._settings, self._decay)
            count, self._row, self._settings = run(
                world, *learner, (horizon, steps_left), self._row, returns, lengths, self._rng
            )
            if count < 0:
                raise HeadstartError(
                    "The values grew without limit. Lower `step_size`, raise `residual`, or "
                    "check that the rewards are finite."
                )
            records.append((returns[:count], lengths[:count]))
            episodes_left -= count
            steps_left -= int(lengths[:count].sum())
        self.returns_, self.lengths_ = map(np.concatenate, zip(*records, strict=True))
        self._publish()
        return self

    def _prepare(self, env: Env | FiniteMDP) -> Task:
        return Task.of(env, self.features, self._rng, self.memory if self.replay else 0)

    def _new_agent(self, task: Task, initial: Values, potential: Values, advice: Values) -> Agent:
        sights, states = task.world.sights, guides.probes(task)
        n_rows, n_choices = sights.allowed.shape
        weights = guides.as_weights(self._read(initial, states), task)
        shaping = advised = np.zeros((0, 1))
        if potential is not None:
            best = self._read(potential, states).max(axis=1, keepdims=True)
            shaping = guides.as_weights(best, task)
        if advice is not None:
            advised = guides.as_weights(self._read(advice, states), task)
        if self.planning and not task.is_finite:
            raise HeadstartError("`planning` needs a finite task. Use `replay` instead.")
        memory = Memory.empty(1, self.memory if self.replay else 1)
        if self.planning:
            memory = Memory.empty(n_rows * n_choices, OUTCOMES_PER_PAIR)
        traces = Traces.none(weights, expand(task.features, task.states))
        trail = getattr(task.world, "trail", np.zeros((0, 2)))
        return Agent(weights, shaping, advised, traces, memory, trail, np.empty(n_choices))

    def _read(self, values: Values, states: Floats) -> Floats:
        return guides.read(values, states, len(self._task.actions))

    def _publish(self) -> None:
        """Set the fitted attributes from the agent's weights."""
        task, agent = self._task, self._agent
        # Shaping lowers every value by Φ.
        self.weights_: Floats = agent.weights + (agent.potential if len(agent.potential) else 0)
        if isinstance(task.features, Table):
            allowed = task.world.sights.allowed
            self.weights_[~allowed] = -np.inf
            self.weights_[~allowed.any(axis=1)] = 0.0
        self.policy_ = as_policy(task, self._settings.gamma, self._action_weights())

    def _action_weights(self) -> Floats:
        return self.weights_

    def _check_settings(self) -> None:
        settings = vars(self)
        shares = (
            "step_size",
            "step_decay",
            "trace_decay",
            "residual",
            "advice_decay",
            "advice_fade",
        )
        check_shares(**{name: settings[name] for name in shares})
        check_counts(0, replay=self.replay, planning=self.planning)
        check_counts(1, memory=self.memory, horizon=self.horizon)
        for pair in (("replay", "planning"), ("trace_decay", "residual")):
            if all(settings[name] for name in pair):
                raise HeadstartError("Use `{}` or `{}`, not both.".format(*pair))


class Sarsa(QLearning):
    """Learns the values of the policy that it follows, exploration included.

    It takes the arguments of `QLearning`; `trace_decay` makes it Sarsa(λ).
    """

    _on_policy = True


def as_policy(task: Task, gamma: float, weights: Floats) -> Policy:
    """Return the policy that is greedy in some weights of the task's features."""
    encoder = Encoder.fit(task.states[:1], task.columns)
    return Policy(task.columns, encoder, task.actions, gamma, linear_q(task.features, weights))


def _budget(n_episodes: int | None, n_steps: int | None) -> tuple[int, int]:
    """Return the most episodes and steps, where either may be left open."""
    if n_episodes is None and n_steps is None:
        raise HeadstartError("Say how long to learn, with `n_episodes` or `n_steps`.")
    check_counts(0, n_episodes=n_episodes, n_steps=n_steps)
    episodes, steps = (2**62 if count is None else int(count) for count in (n_episodes, n_steps))
    return episodes, steps
