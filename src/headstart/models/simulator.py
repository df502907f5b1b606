"""`UnitSimulator`: one unit's model as a Gymnasium environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from headstart.arrays import Bools, Floats, Ints
from headstart.checks import check_counts, check_shares
from headstart.compiled import one_blas_thread
from headstart.data.columns import as_states
from headstart.data.transitions import Transitions, concatenate
from headstart.envs.labelled import LabelledStates
from headstart.envs.simulator import Outcome, Simulator
from headstart.models.unit import DURATION, UnitModel

HORIZON = 200
"""Where episodes are cut off if the logs have none."""
MEMBER, ELAPSED = -2, -1
"""After the model's state come the member that runs the episode, and the last step's length."""
UNDRAWN = -1


class UnitSimulator(Simulator):
    """Episodes that start where logged ones did, each run by one member of the model.

    Args:
        logs: The rows whose states it starts from.
        horizon: By default their longest episode.

    Attributes:
        action_labels: The label of each of the actions 0, 1, ...
    """

    def __init__(
        self,
        model: UnitModel,
        logs: Sequence[Transitions],
        *,
        gamma: float,
        horizon: int | None,
        render_mode: str | None,
    ) -> None:
        check_shares(gamma=gamma)
        check_counts(1, horizon=horizon)
        self.model, space = model, model.space
        rows = space.holding(concatenate(log.decisions() for log in logs))
        has_episodes = all(log.episode is not None and not log.is_stream for log in logs)
        starts, lengths = np.flatnonzero(rows.weight > 0), np.ones(1, np.int64)
        if has_episodes or rows.terminal.any():
            episode = rows.episode_index()[starts]
            _, firsts, lengths = np.unique(episode, return_index=True, return_counts=True)
            starts = starts[firsts]
        self._starts = self._unstarted(space.states(rows)[starts])
        super().__init__(
            self._bounds(),
            len(space.actions),
            gamma=gamma,
            horizon=horizon or (int(lengths.max()) if has_episodes else HORIZON),
            render_mode=render_mode,
        )
        self.columns, self.action_labels = space.columns, space.actions
        has_labels = any(column.categories is not None for column in space.columns)
        if has_labels or np.isinf(space.encoder.match).any():
            numbers: Any = self.observation_space
            self.observation_space = LabelledStates(space.columns, numbers, space.encoder)  # type: ignore[assignment]

    def starts(self, count: int, rng: np.random.Generator) -> Floats:
        return self._starts[rng.integers(len(self._starts), size=count)]

    def as_starts(self, states: Any) -> Floats:
        """Return first states that are given as `predict` takes them. They have no past."""
        width, space = self._starts.shape[1], self.model.space
        if isinstance(states, np.ndarray) and states.shape[1:] == (width,):
            return states
        features = space.encoder(as_states(states, self.columns))
        return self._unstarted(np.pad(features, [(0, 0), (0, width + MEMBER - space.n_features)]))

    def advance(self, states: Floats, actions: Ints, rng: np.random.Generator) -> Outcome:
        model, count = self.model, len(states)
        after, (reward, continues) = states.copy(), np.empty((2, count))
        is_new = states[:, MEMBER] == UNDRAWN
        after[is_new, MEMBER] = rng.integers(model.n_members, size=is_new.sum())
        # Exogenous features follow the second action, so that they favour no policy.
        pairs = np.column_stack([actions, rng.integers(self.n_actions, size=count)])
        with one_blas_thread():
            for member in np.unique(after[:, MEMBER]):
                own = np.flatnonzero(after[:, MEMBER] == member)
                luck = model.draw_luck(len(own), rng)
                step = model.step(int(member), states[own, :MEMBER], pairs[own], luck)
                after[own, :MEMBER], after[own, ELAPSED] = step.state[:, 0], step.duration[:, 0]
                reward[own], continues[own] = step.reward[:, 0], step.continues[:, 0]
        return after, reward, rng.random(count) >= continues

    def observe(self, states: Floats) -> Floats:
        seen = self.model.space.decode(states)
        for at, column in enumerate(self.columns):
            if column.categories is not None:
                seen[seen[:, at] >= len(column.categories), at] = np.nan
        return seen

    def allowed(self, states: Floats) -> Bools | None:
        return self.model.allowed(states[:, :MEMBER])

    def time_taken(self, states: Floats) -> Floats | None:
        shortest, longest = self.model.limits[:, DURATION]
        return None if shortest == longest == 1 else states[:, ELAPSED]

    def _unstarted(self, states: Floats) -> Floats:
        return np.column_stack([states, np.tile([UNDRAWN, 1], (len(states), 1))])

    def _bounds(self) -> dict[str, tuple[float, float]]:
        """Return the range of each column, which for categories is that of their positions."""
        space = self.model.space
        bounds = {c.name: (-1.0, float(len(c.categories or ()))) for c in space.columns}
        for feature in np.flatnonzero(np.isnan(space.encoder.match)):
            low, high = space.floor[feature], space.ceiling[feature]
            slack = float(low == high)  # Gymnasium warns of a range that is one point.
            bounds[space.columns[space.encoder.source[feature]].name] = low - slack, high + slack
        return bounds
