"""The chain walk (Lagoudakis and Parr 2003)."""

from collections.abc import Sequence

import numpy as np

from headstart.arrays import Floats, Ints
from headstart.checks import check_shares
from headstart.envs.simulator import Outcome, Simulator
from headstart.errors import HeadstartError
from headstart.mdp.finite import FiniteMDP

PUBLISHED = {4: ((2, 3), 0.9), 20: ((1, 20), 0.9), 50: ((10, 41), 0.8)}
"""The rewarded states and γ of each published chain, by its length."""


class ChainWalk(Simulator):
    """Walk along a chain of states, with slippery steps.

    State: the position, from 1 to `n_states`. Episodes start anywhere and never end.

    Actions: 0 steps left and 1 right. A step that fails goes the other way, and one past
    either end stays in place.

    Reward: 1 for each decision taken in a rewarded state.

    Args:
        n_states: The chain's length.
        rewarded: By default the published states, or else both ends.
        success: The chance that a step goes as intended.
        gamma: By default the published discount, or else 0.9.
    """

    def __init__(
        self,
        n_states: int = 20,
        rewarded: Sequence[int] | None = None,
        *,
        success: float = 0.9,
        gamma: float | None = None,
        horizon: int = 50,
        render_mode: str | None = None,
    ) -> None:
        usual_states, usual_gamma = PUBLISHED.get(n_states, ((1, n_states), 0.9))
        self.rewarded = tuple(usual_states if rewarded is None else rewarded)
        if n_states < 2 or not all(1 <= state <= n_states for state in self.rewarded):
            raise HeadstartError("A chain needs two states or more, and its rewards on them.")
        check_shares(success=success)
        super().__init__(
            {"position": (1, n_states)},
            2,
            gamma=usual_gamma if gamma is None else gamma,
            horizon=horizon,
            render_mode=render_mode,
        )
        self.n_states, self.success = n_states, success

    def starts(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.integers(1, self.n_states + 1, (count, 1)).astype(np.float64)

    def test_starts(self) -> Floats:
        return np.arange(1.0, self.n_states + 1)[:, None]

    def advance(self, states: Floats, actions: Ints, rng: np.random.Generator) -> Outcome:
        step = (2 * actions - 1) * np.where(rng.random(len(actions)) < self.success, 1, -1)
        reached = np.clip(states + step[:, None], 1, self.n_states)
        reward = np.isin(states[:, 0], self.rewarded).astype(np.float64)
        return reached, reward, np.zeros(len(step), np.bool_)

    def mdp(self) -> FiniteMDP:
        """Return the exact model, whose state i is position i + 1."""
        index, states = np.arange(self.n_states), self.test_starts()
        left, right = (np.eye(self.n_states)[np.clip(index + i, 0, index[-1])] for i in (-1, 1))
        transition = [p * left + (1 - p) * right for p in (self.success, 1 - self.success)]
        reward = np.repeat(1.0 * np.isin(states, self.rewarded), 2, axis=1)
        return FiniteMDP.from_arrays(np.stack(transition, 1), reward, self.gamma, states=states)
