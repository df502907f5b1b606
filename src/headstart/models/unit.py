"""`UnitModel`: what follows a decision in one unit.

The dynamics predict the next state. The reward and the ending often turn on where the system
arrives, such as a goal or a wall, so their regressions also read the expected next state.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from headstart.approximators.network import Singles
from headstart.arrays import Bools, Floats, Ints
from headstart.models.ensemble import Ensemble
from headstart.models.space import Space

GOING_ON, AT_END, DURATION = range(3)
"""The payoff's outcomes: the reward if the task goes on, the reward if it ends, and the time."""


class Luck(NamedTuple):
    """The random part of one step for each of some states, which all actions then share."""

    residual: Floats
    uniform: Floats


class Step(NamedTuple):
    """For each state and action: a next state, and the mean reward, chance to go on and length."""

    state: Floats
    reward: Floats
    continues: Floats
    duration: Floats


@dataclass(frozen=True)
class UnitModel:
    """One unit's dynamics, reward and ending. Each has several members, which differ by chance.

    Attributes:
        payoff: Predicts `GOING_ON`, `AT_END` and `DURATION`.
        ending: Predicts whether the task ends, if it ever did.
        ending_reads: Which of the payoff's inputs the ending reads.
        legality: Predicts from the state which actions are allowed, if the logs say.
        limits: The least and greatest value of each of the payoff's outcomes.
        is_exogenous: Which features the action does not move directly.
        residuals: Held-out errors of the dynamics, each divided by its expected size.
    """

    space: Space
    dynamics: Ensemble
    payoff: Ensemble
    ending: Ensemble | None
    ending_reads: Bools
    legality: Ensemble | None
    limits: Floats
    is_exogenous: Bools
    residuals: Floats

    @property
    def n_members(self) -> int:
        """The number of members."""
        return len(self.dynamics.members)

    def paying(self, extra: float) -> Self:
        """Return the model with a constant added to every reward."""
        shift, trend = np.array([extra, extra, 0]), self.payoff.trend.copy()
        trend[0] += shift
        return replace(self, payoff=replace(self.payoff, trend=trend), limits=self.limits + shift)

    def draw_luck(self, count: int, rng: np.random.Generator) -> Luck:
        """Return the random part of a step for `count` states."""
        residual = self.residuals[rng.integers(len(self.residuals), size=count)]
        return Luck(residual, rng.random(residual.shape))

    def step(self, member: int, states: Floats, actions: Ints, luck: Luck) -> Step:
        """Follow up each state under each action in its row of `actions`.

        Exogenous features move as under the row's last action, so they favour none of them.
        """
        space, shape = self.space, (*actions.shape, -1)
        inputs, features = space.inputs(states, actions), states[:, None, : space.n_features]
        change, error = (part.reshape(shape) for part in self.dynamics(member, inputs))
        arrival = space.expect(features, change).reshape(actions.size, -1)
        payoffs = self._payoffs(member, with_arrival(space, inputs, arrival))
        for part in (change, error) if self.is_exogenous.any() else ():
            part[..., self.is_exogenous] = part[:, -1:, self.is_exogenous]
        after = space.expect(features, change + error * luck.residual[:, None])
        after = space.with_memory(features, actions, space.settle(after, luck.uniform[:, None]))
        return Step(after, *(part.reshape(actions.shape) for part in payoffs))

    def expect(self, member: int, states: Floats, action: Ints) -> Floats:
        """Return the mean of each feature's change, of the ending and of the reward."""
        space, inputs = self.space, self.space.inputs(states, action[:, None])
        change = self.dynamics(member, inputs)[0]
        arrival = space.expect(states[:, : space.n_features], change)
        reward, continues, _ = self._payoffs(member, with_arrival(space, inputs, arrival))
        return np.column_stack([change, 1 - continues, reward])

    def mean(self, states: Floats, action: Ints) -> Floats:
        """Return the members' average of `expect`."""
        each = [self.expect(member, states, action) for member in range(self.n_members)]
        return np.asarray(np.mean(each, axis=0))

    def allowed(self, states: Floats) -> Bools | None:
        """Return which actions are likely to be legal in each state, or None if all always are."""
        if self.legality is None:
            return None
        chances = self.legality(0, self.space.standardise(states))[0]
        return np.asarray(chances >= np.minimum(chances.max(axis=1, keepdims=True), 0.5))

    def _payoffs(self, member: int, inputs: Singles) -> tuple[Floats, Floats, Floats]:
        payoff = self.payoff(member, inputs)[0].clip(*self.limits)
        reward, ends = payoff[:, GOING_ON], np.zeros(len(inputs))
        if self.ending is not None:
            ends = self.ending(member, inputs.compress(self.ending_reads, axis=1))[0][:, 0]
            reward = reward + ends * (payoff[:, AT_END] - reward)
        return reward, 1 - ends, payoff[:, DURATION]


def with_arrival(space: Space, inputs: Singles, arrival: Floats) -> Singles:
    """Return the inputs of the dynamics, followed by the expected next features."""
    return np.column_stack([inputs, space.standardise(arrival)[:, 1:]])
