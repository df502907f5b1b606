"""The task that is planned for: a unit's model, its starts, and the price of novelty."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from headstart.approximators.forest import Forest, ForestRegression
from headstart.approximators.network import Singles
from headstart.arrays import Bools, Floats, Ints
from headstart.data.transitions import Transitions
from headstart.models.support import Support
from headstart.models.unit import Step, UnitModel

PESSIMISM = 0.3
"""The penalty for a novelty of 1, in typical rewards."""
PATIENCE = 0.997
"""The discount that stands in for 1, so that of two equally good ways the shorter one wins."""
N_STARTS, FEWEST_EPISODES, OWN_SHARE = 20_000, 10, 0.15
MOST_CHECKED_ROWS = 10_000
MOST_ACTIONS = 8
"""In each state only so many actions are followed up. The rest take their turn in others."""


@dataclass(frozen=True)
class World:
    """A pessimistic Markov decision process.

    Attributes:
        starts: Logged states: half of them any, and half the first of an episode.
        reach: How many steps a decision looks ahead, before discounting or an ending stops it.
        mean_reward: The mean of the logged rewards.
        stake: What one step can typically gain or lose.
        toll: What every step costs, so that at γ = 1 never ending is no way to avoid a loss.
        shortfall: How far each action's logged rewards fall below the model's, by state.
        support: The novelty of decisions, unless that is free.
    """

    model: UnitModel
    gamma: float
    starts: Floats
    reach: float
    mean_reward: float
    stake: float
    toll: float
    shortfall: Forest
    support: Support | None

    @classmethod
    def of(
        cls,
        model: UnitModel,
        rows: Transitions,
        n_own: int,
        gamma: float,
        safe: bool,
        rng: np.random.Generator,
    ) -> Self:
        """Return the task, given the rows that were logged or borrowed, the unit's own first."""
        states, weight = model.space.states(rows), favouring(rows.weight, n_own, OWN_SHARE)
        episode = rows.episode_index()
        firsts = np.flatnonzero(np.append(True, episode[1:] != episode[:-1]))
        starts = rng.choice(len(rows), N_STARTS, p=weight / weight.sum())
        if len(firsts) >= FEWEST_EPISODES and not rows.is_stream:
            starts[::2] = rng.choice(firsts, N_STARTS // 2, p=weight[firsts] / weight[firsts].sum())

        toll = (1 - PATIENCE) * float(np.ptp(rows.reward)) * (gamma == 1)
        gamma = PATIENCE if gamma == 1 else gamma
        discount = rows.discount(gamma)
        reach, mean = (
            1 / (1 - float(discount.mean())),
            float(np.average(rows.reward, weights=weight)),
        )
        # The rewards' level is at stake too, as far as a policy can change how long they flow.
        flowing = min(1.0, reach * float(np.abs(discount - np.median(discount)).mean()))
        spread = np.sqrt(np.average((rows.reward - mean) ** 2, weights=weight))
        stake = float(spread + abs(mean) * flowing * (reach > 1)) or 1.0
        shortfall = _shortfall(model, states, rows, rng)
        support = Support(model, states, rows.action_index, rows.weight, rng) if safe else None
        return cls(model, gamma, states[starts], reach, mean, stake, toll, shortfall, support)

    @property
    def n_actions(self) -> int:
        """The number of actions."""
        return len(self.model.space.actions)

    def start(self, count: int, rng: np.random.Generator) -> Floats:
        """Return states to start from."""
        return self.starts[rng.integers(len(self.starts), size=count)]

    def discount(self, step: Step) -> Floats:
        """Return what the future counts for after a step."""
        return np.asarray(step.continues * self.gamma**step.duration)

    def penalty(self, states: Floats, actions: Ints) -> Floats:
        """Return what each state's actions lose for their novelty, their shortfall and the toll."""
        losses = self.toll + self.shortfall(states[:, : self.model.space.n_features])
        if self.support is not None:
            losses += PESSIMISM * self.stake * self.support(states)
        return np.take_along_axis(losses, actions, 1)

    def best(self, scores: Floats | Singles, allowed: Bools | None) -> Ints:
        """Return each state's legal action with the highest score."""
        return np.asarray(
            (scores if allowed is None else np.where(allowed, scores, -np.inf)).argmax(1)
        )

    def beside(self, action: Ints, rng: np.random.Generator) -> Ints:
        """Return for each state some distinct actions in random order, among them its `action`."""
        keys = rng.random((len(action), self.n_actions))
        if self.n_actions > MOST_ACTIONS:
            keys[np.arange(len(action)), action] = -1
            return rng.permuted(keys.argpartition(MOST_ACTIONS, axis=1)[:, :MOST_ACTIONS], axis=1)
        return keys.argsort(axis=1)


def _shortfall(
    model: UnitModel, states: Floats, rows: Transitions, rng: np.random.Generator
) -> Forest:
    """Return a forest of the model's errors in the logged rewards.

    A smooth model blurs a sharp edge, such as that an empty shelf sells nothing, and a planner
    would settle just there. Where the errors show no pattern, the best leaves are the largest.
    """
    some = rng.permutation(len(rows))[:MOST_CHECKED_ROWS]
    states, action = states[some], rows.action_index[some]
    errors = model.mean(states, action)[:, -1] - rows.reward[some]
    features, n_actions = states[:, : model.space.n_features], len(model.space.actions)
    regression = ForestRegression(
        features, rng, group=action, n_groups=n_actions, weight=rows.weight[some]
    )
    return regression.regress(errors, 8)


def favouring(weight: Floats, n_own: int, share: float) -> Floats:
    """Return the weights, raised so that the first `n_own` rows have at least a share of them."""
    own = weight[:n_own].sum()
    boost = max(1.0, share * weight.sum() / own) if own else 1.0
    return np.concatenate([boost * weight[:n_own], weight[n_own:]])
