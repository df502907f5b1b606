"""Running a policy in any Gymnasium environment with discrete actions, and logging what happens."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple, Protocol

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker
from numpy.typing import ArrayLike

from headstart.arrays import Bools, Floats, Ints, Labels, Seed
from headstart.checks import check_counts, check_shares
from headstart.data.columns import Column, as_states
from headstart.data.labels import find_labels
from headstart.data.transitions import Transitions, concatenate
from headstart.envs.labelled import LabelledStates
from headstart.envs.simulator import Simulator
from headstart.errors import HeadstartError

Env = gymnasium.Env[Any, Any]
LONGEST_EPISODE = 1000
"""Where episodes are cut off if neither the environment nor the caller sets a limit."""


class Predicts(Protocol):
    """A fitted learner or policy. It is also given `allowed=` where the environment has masks."""

    @property
    def predict(self) -> Callable[..., Any]: ...


Actor = Predicts | Callable[..., Any] | None
"""A policy, a function like its `predict`, or None to act uniformly at random."""


class _Steps(NamedTuple):
    """Decisions, one row each, under the names of `Transitions`' arguments."""

    episode: Ints
    time: Floats
    state: Floats
    action: Ints
    reward: Floats
    next_state: Floats
    terminal: Bools
    duration: Floats
    probability: Floats
    allowed: Bools | None
    next_allowed: Bools | None


def collect(
    env: Env,
    n_rows: int,
    policy: Actor = None,
    *,
    epsilon: float = 0.0,
    horizon: int | None = None,
    seed: Seed = None,
) -> Transitions:
    """Log `n_rows` decisions, episode after episode. Any first part of them is such a log too.

    Args:
        env: Its `info["action_mask"]`, if any, is obeyed and logged.
        n_rows: How many decisions to log. The last episode is cut off there.
        policy: What chooses the actions; by default, chance.
        epsilon: The chance of a random action in place of the policy's.
        horizon: The decisions after which an episode is cut off.
        seed: Seeds both the environment and the random actions.
    """
    check_counts(1, n_rows=n_rows)
    player = _Player(env, policy, epsilon, horizon, seed)
    if player.simulator is None:
        return player.log(list(islice(player.in_turn(n_rows), n_rows)))
    parts: list[Transitions] = []
    length = float(min(player.horizon, 50))
    while (missing := n_rows - sum(map(len, parts))) > 0:
        count = int(1.2 * missing / length) + 1
        parts.append(player.log(list(player.together(count))))
        length = len(parts[-1]) / count
    return concatenate(parts)[:n_rows]


def play(
    env: Env,
    policy: Actor,
    n_episodes: int,
    *,
    starts: ArrayLike | None = None,
    epsilon: float = 0.0,
    horizon: int | None = None,
    seed: Seed = None,
) -> Transitions:
    """Log whole episodes, numbered from 0. A `Simulator` can take its `starts` in rotation."""
    check_counts(1, n_episodes=n_episodes)
    player = _Player(env, policy, epsilon, horizon, seed)
    if player.simulator is not None:
        return player.log(list(player.together(n_episodes, starts)))
    if starts is not None:
        raise HeadstartError("Only a `Simulator` can start from chosen states.")
    return player.log(list(player.in_turn(n_episodes)))


def as_simulator(env: Env) -> Simulator | None:
    """Return the `Simulator` that `env` is, unless a wrapper may change how it behaves."""
    while isinstance(env, OrderEnforcing | PassiveEnvChecker):
        env = env.env
    return env if isinstance(env, Simulator) else None


class _Player:
    def __init__(
        self, env: Env, policy: Actor, epsilon: float, horizon: int | None, seed: Seed
    ) -> None:
        if not isinstance(env.action_space, spaces.Discrete):
            raise HeadstartError(f"The actions must be `Discrete`, not {env.action_space}.")
        check_shares(epsilon=epsilon)
        check_counts(1, horizon=horizon)
        self.env, self.simulator = env, as_simulator(env)
        self.actions = int(env.action_space.start) + np.arange(int(env.action_space.n))
        self.labels, self.space, inner = self.actions, env.observation_space, env.unwrapped
        self.own = inner if isinstance(inner, Simulator) else None
        if self.own is not None and env.action_space == self.own.action_space:
            self.labels = self.own.action_labels
        self.predict: Any = getattr(policy, "predict", policy)
        self.known = getattr(policy, "actions_", self.labels)
        self.epsilon = 1.0 if policy is None else epsilon
        if horizon is None:
            limit = env.spec and env.spec.max_episode_steps
            horizon = limit or getattr(env.unwrapped, "horizon", LONGEST_EPISODE)
        self.horizon = int(horizon)
        self.rng = np.random.default_rng(seed)

    def together(self, count: int, starts: ArrayLike | None = None) -> Iterator[_Steps]:
        """Advance all the episodes at once."""
        env = self.simulator
        assert env is not None
        episode = np.arange(count)
        if starts is None:
            states = env.starts(count, self.rng)
        else:
            states = env.as_starts(starts).take(episode, axis=0, mode="wrap")
        time = np.zeros(count)
        for _ in range(self.horizon):
            seen, mask = env.observe(states), env.allowed(states)
            action, chance = self.choose(seen, mask)
            states, reward, ended = env.advance(states, action, self.rng)
            if (duration := env.time_taken(states)) is None:
                duration = np.ones(len(episode))
            after = reward, env.observe(states), ended, duration
            yield _Steps(episode, time, seen, action, *after, chance, mask, env.allowed(states))
            if ended.all():
                return
            states, episode, time = states[~ended], episode[~ended], (time + duration)[~ended]

    def in_turn(self, count: int) -> Iterator[_Steps]:
        """Run the episodes one after another, through `reset` and `step`."""
        for episode in range(count):
            seed = int(self.rng.integers(2**31)) if episode == 0 else None
            seen, mask = self.read(*self.env.reset(seed=seed))
            time = np.zeros(1)
            for _ in range(self.horizon):
                action, chance = self.choose(seen, mask)
                observation, reward, ended, cut_off, info = self.env.step(int(action[0]))
                next_seen, next_mask = self.read(observation, info)
                # Another maker's "duration" could be in any units.
                duration = np.array([info.get("duration", 1.0) if self.own else 1.0])
                after = np.array([float(reward)]), next_seen, np.array([ended]), duration
                number = np.array([episode])
                yield _Steps(number, time, seen, action, *after, chance, mask, next_mask)
                if ended or cut_off:
                    break
                seen, mask, time = next_seen, next_mask, time + duration

    def read(self, observation: Any, info: dict[str, Any]) -> tuple[Floats, Bools | None]:
        mask = info.get("action_mask")
        seen = flatten(self.space, observation)[None]
        return seen, None if mask is None else np.array([mask], dtype=np.bool_)

    def choose(self, seen: Floats, mask: Bools | None) -> tuple[Ints, Floats]:
        """Return an action for each state, and the chance that it had."""
        count, first = len(seen), self.actions[0]
        best = np.full(count, first)
        if self.predict is not None:
            labelled = self.space.labelled(seen) if isinstance(self.space, LabelledStates) else seen
            matches = self.ask(labelled, mask)[:, None] == self.labels
            if len(matches) != count or not matches.any(axis=1).all():
                raise HeadstartError(
                    f"The policy must return one of the actions {self.labels.tolist()} per state."
                )
            best = first + matches.argmax(axis=1)
        if self.epsilon == 0:
            return best.astype(np.int64), np.ones(count)
        legal = np.ones((count, len(self.actions)), np.bool_) if mask is None else mask
        if not legal.any(axis=1).all():
            raise HeadstartError("The action mask allows nothing, but the episode has not ended.")
        random = first + np.argmax(self.rng.random(legal.shape) + legal, axis=1)
        action = np.where(self.rng.random(count) < self.epsilon, random, best).astype(np.int64)
        return action, self.epsilon / legal.sum(axis=1) + (1 - self.epsilon) * (action == best)

    def ask(self, seen: np.ndarray, mask: Bools | None) -> Labels:
        """Return the policy's actions, or the first legal one where it knows none that is legal."""
        if mask is None:
            return np.asarray(self.predict(seen)).reshape(-1)
        # A policy learned from few rows may not have met every action.
        usable = mask[:, find_labels(self.known, self.labels)]
        lost = np.asarray(~usable.any(axis=1))
        chosen = np.asarray(self.predict(seen, allowed=usable | lost[:, None])).reshape(-1)
        return np.where(lost, self.labels[mask.argmax(axis=1)], chosen)

    def log(self, steps: list[_Steps]) -> Transitions:
        """Return the steps as transitions, episode by episode."""
        order = np.argsort(np.concatenate([step.episode for step in steps]), kind="stable")
        fields: dict[str, Any] = {}
        for name, pieces in zip(_Steps._fields, zip(*steps, strict=True), strict=True):
            if any(piece is not None for piece in pieces):
                # Some environments give no mask with some states, such as the last.
                anything = np.ones((1, len(self.actions)), np.bool_)
                fields[name] = np.concatenate([anything if p is None else p for p in pieces])[order]
        fields["action"] = self.labels[fields["action"] - self.actions[0]]
        columns = tuple(map(Column, getattr(self.simulator, "state_names", ()))) or None
        if isinstance(self.space, LabelledStates):
            columns = self.space.columns
        return Transitions(**fields, actions=self.labels, columns=columns)


def flatten(space: spaces.Space[Any], observation: Any) -> Floats:
    """Return an observation as numbers, keeping a discrete one as a single column."""
    if isinstance(space, spaces.Dict):
        return np.concatenate([flatten(part, observation[key]) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return np.concatenate([flatten(*pair) for pair in zip(space, observation, strict=True)])
    if isinstance(space, LabelledStates):
        return np.asarray(as_states(observation[None], space.columns)[0])
    if space.shape is None:
        raise HeadstartError(f"Observations must be a fixed set of numbers, not {space}.")
    return np.array(observation, dtype=np.float64).reshape(-1)
