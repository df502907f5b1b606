"""Approximate policy iteration in a model.

Each round runs the current policy π for a few steps from many states, and follows up every action
at each of them with the same noise:

    q(s, a) = r(s, a) − penalty(s, a) + γ · V(s′).

V is regressed on λ-returns of q(s, π(s)), and the advantages A on q(s, a) less its mean over the
actions. The next policy takes the action with the highest advantage. Successive steps use
different members of the model, so that the plan suits them all.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from headstart.approximators.network import RELATIVE, SQUARED, Network, Singles, annealed
from headstart.approximators.network.values import Layers, NetworkValues
from headstart.arrays import Bools, Floats, Ints
from headstart.learners.planning.world import World
from headstart.progress import track

N_ROUNDS, N_RUNS, N_STEPS = 30, 256, 16
TRACE_DECAY, EXPLORATION = 0.9, 0.1
FEW_STEPS = 4
"""A task that looks fewer steps ahead needs fewer rounds."""
SURVEY_INTERVAL, SURVEYED_STATES = 8, 700
"""Every so many rounds, the support is measured at so many of the states that the runs met."""
LEAP = 0.5
"""The share of the error common to all values that is taken out in each round."""
RATE, UPDATES = 0.005, 48
"""Each round takes so many steps of gradient descent on each network."""
LARGEST_ADVANTAGE = 50
"""In typical advantages. Beyond it, knowing how much worse an action is changes no choice."""


class _Visits(NamedTuple):
    """A round's states, step by step, each with what follows several actions.

    `chosen` is the position of the policy's action among those, and `followed` tells whether the
    run's next state came from it.
    """

    state: Floats
    actions: Ints
    after: Floats
    reward: Floats
    discount: Floats
    chosen: Ints
    followed: Bools


class Planner:
    """The networks of one search for a policy. A sees only the features, as the policy will."""

    def __init__(self, world: World, rng: np.random.Generator) -> None:
        self.world, self.rng, self.space = world, rng, world.model.space
        self._states = world.start(N_RUNS, rng)
        self._seen = 1 + self.space.n_features
        self._value = Network.draw(1 + self._states.shape[1], np.array([SQUARED]), rng)
        self._advantage = Network.draw(self._seen, np.full(world.n_actions, RELATIVE), rng)
        self._level, self._spread = world.mean_reward * world.reach, world.stake * world.reach**0.75
        self._gap = world.stake
        self._recent: deque[tuple[Singles, Singles]] = deque(maxlen=3)

    def solve(self, effort: float = 1) -> NetworkValues:
        """Return the values of the last policy."""
        world = self.world
        n_rounds = round(effort * N_ROUNDS * min(1, world.reach / FEW_STEPS))
        for number in track(range(n_rounds), "Planning", n_rounds):
            visits = self._run()
            if world.support is not None and number % SURVEY_INTERVAL == 3:
                world.support.visit(self.rng.choice(visits.state, SURVEYED_STATES), self.rng)
            # The steps shorten within each round, and over the second half of the rounds.
            fading = min(1, 2.1 * (1 - number / n_rounds))
            rates = RATE * fading * np.linspace(1.5, 0.3, UPDATES)
            q, is_thorough = self._evaluate(visits, rates), number in (0, n_rounds - 1)
            self._improve(visits, q, annealed(RATE, 6 * UPDATES) if is_thorough else rates)
        space = self.space
        margin = (space.high - space.low) / 4
        return NetworkValues(
            np.array([space.low - margin, space.high + margin, space.centre, space.spread]),
            Layers.of(self._value, self._seen).affine(self._spread, self._level),
            Layers.of(self._advantage, self._seen).affine(self._gap),
        )

    def _run(self) -> _Visits:
        """Take the runs a few steps further. One that ends, or now and then any, starts afresh."""
        world, model, rng = self.world, self.world.model, self.rng
        steps, run = [], np.arange(len(self._states))
        for number in range(N_STEPS):
            states, allowed = self._states, model.allowed(self._states)
            scores = self._advantage(self.space.standardise(states)[:, : self._seen])
            best = world.best(scores, allowed)
            actions = world.beside(best, rng)
            step = model.step(
                number % model.n_members, states, actions, model.draw_luck(len(run), rng)
            )
            chosen = (actions == best[:, None]).argmax(axis=1)
            explores, ends, restarts = rng.random((3, len(run)))
            restarts = restarts * np.clip(world.reach, 8, 100) < 1
            explores = explores < EXPLORATION
            if allowed is not None:
                explores &= allowed[run, actions[:, 0]]
            taken = np.where(explores, 0, chosen)
            stops = (ends > step.continues[run, taken]) | restarts
            followed = (taken == chosen) & ~stops
            steps.append(
                (states, actions, step.state, step.reward, world.discount(step), chosen, followed)
            )
            self._states = step.state[run, taken]
            self._states[stops] = world.start(int(stops.sum()), rng)
        return _Visits(*map(np.concatenate, zip(*steps, strict=True)))

    def _evaluate(self, visits: _Visits, rates: Floats) -> Floats:
        """Move V towards the policy's λ-returns, and return q."""
        after = self.space.standardise(visits.after.reshape(visits.actions.size, -1))
        later = self._value(after).reshape(visits.actions.shape).astype(np.float64)
        later = self._level + self._spread * later
        q = (
            visits.reward
            - self.world.penalty(visits.state, visits.actions)
            + visits.discount * later
        )

        own, by_step = (np.arange(len(q)), visits.chosen), (-1, len(self._states))
        returns, expected = q[own].reshape(by_step), later[own].reshape(by_step)
        carry = TRACE_DECAY * self.world.gamma * visits.followed.reshape(by_step)
        reliance = visits.discount[own].reshape(by_step)
        for step in reversed(range(len(returns) - 1)):
            returns[step] += carry[step] * (returns[step + 1] - expected[step])
            reliance[step] += carry[step] * (reliance[step + 1] - 1)
        # An error common to all values fades slowest, by the share `reliance` a round. Leap ahead.
        inputs = self.space.standardise(visits.state)
        lag = returns.mean() - self._level - self._spread * float(self._value(inputs).mean())
        leap = LEAP * lag / max(1 - reliance.mean(), 0.02)
        self._level += leap
        returns += leap * reliance
        self._rescale(float(returns.mean()), float(returns.std()) + 1e-6 * self.world.stake)
        targets = (returns.reshape(-1, 1) - self._level) / self._spread
        self._value.train(inputs, targets, rates, self.rng)
        return np.asarray(q)

    def _rescale(self, level: float, spread: float) -> None:
        """Keep V's targets standard without changing V (van Hasselt and others 2016)."""
        for layer in self._value.layers[2:]:
            layer *= self._spread / spread
        self._value.layers[3][0] += (self._level - level) / spread
        self._level, self._spread = level, spread

    def _improve(self, visits: _Visits, q: Floats, rates: Floats) -> None:
        """Regress the advantages on those of the last few rounds."""
        advantages = q - q.mean(axis=1, keepdims=True)
        sizes = np.abs(advantages).max(axis=1)
        self._gap = float(max(np.median(sizes), sizes.mean() / 10)) + 1e-9 * self.world.stake
        targets = np.full((len(q), self.world.n_actions), np.nan, np.float32)
        scaled = (advantages / self._gap).clip(-LARGEST_ADVANTAGE, LARGEST_ADVANTAGE)
        np.put_along_axis(targets, visits.actions, scaled, axis=1)
        self._recent.append((self.space.standardise(visits.state)[:, : self._seen], targets))
        inputs, targets = map(np.concatenate, zip(*self._recent, strict=True))
        self._advantage.train(inputs, targets, rates, self.rng)
