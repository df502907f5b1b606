"""Finding one reward that is unlike all the others, and that would decide the policy.

Whether it decides is asked of a coarse model, which stands for any learner: the states are grouped
into a few cells, and the MDP between the cells is solved twice. Once the reward is an ordinary one.
Once its excess is spread over its action's rows, as a learner that generalises would spread it.
"""

from collections.abc import Iterable

import numpy as np

from headstart.arrays import Floats, Ints
from headstart.data.encoder import Encoder
from headstart.data.screening.findings import place
from headstart.data.screening.steps import spread_over
from headstart.data.screening.tails import LEAST_RATIO, are_codes, find_wild, may_be_wild
from headstart.data.transitions import Transitions

MOST_ROWS, MOST_CELLS, ROWS_PER_PAIR, MOST_ACTIONS, SWEEPS = 5_000, 32, 10, 16, 100
FEW = 5
MODEL_ERROR, DECIDING = 0.5, 0.01
"""In standard deviations of the other rewards: the model's error, and a regret that matters."""


def find_deciding_reward(
    rows: Transitions, gamma: float, others: Iterable[Transitions] = ()
) -> str | None:
    """Return the evidence that one reward decides the policy, if no other task has met its like."""
    reward = _counted(rows)
    if not may_be_wild(reward) or not len(wild := find_wild(reward)):
        return None
    row, rest = int(wild[0]), np.delete(reward, wild)
    if not are_codes(reward[wild]) and (
        _is_outcome(rows, row, rest) or any(_has_met(other, reward, row) for other in others)
    ):
        return None
    changed, regret = _sway(rows, row, gamma)
    if regret < DECIDING:
        return None
    return (
        f"{place(rows, row)}: the reward is {reward[row]:,.10g}, while all others lie from "
        f"{np.nanmin(rest):,.4g} to {np.nanmax(rest):,.4g}. That one row could change the best "
        f"action in about {changed:.0%} of states. If it is a slip, correct or empty the cell"
    )


def _counted(rows: Transitions) -> Floats:
    return np.where(rows.has_reward & (rows.weight > 0), rows.reward, np.nan)


def _is_outcome(rows: Transitions, row: int, rest: Floats) -> bool:
    """Return whether the reward is that of a rare ending or action, or a sparse task's success."""
    if rows.terminal[row] and rows.terminal.sum() < FEW:
        return True
    if rows.reward[row] < np.nanmin(rest):
        return bool(np.sum(rows.action_index == rows.action_index[row]) < FEW)
    return bool(np.nanmax(rest) <= 0 and len(np.unique(rest)) <= FEW + len(rows.actions))


def _has_met(other: Transitions, reward: Floats, row: int) -> bool:
    """Return whether another task has a reward about as far out, for its own size."""
    theirs = _counted(other)
    if np.isnan(theirs).all():
        return False
    ours = _in_spreads(reward)[row]
    return bool(np.nanmax(np.sign(ours) * _in_spreads(theirs)) > abs(ours) / LEAST_RATIO)


def _in_spreads(reward: Floats) -> Floats:
    offset = reward - np.nanmedian(reward)
    distance = np.abs(offset[np.abs(offset) > 0])
    return np.asarray(offset / np.median(distance)) if len(distance) else offset


def _sway(rows: Transitions, row: int, gamma: float) -> tuple[float, float]:
    """Return the share of states whose best action turns on a reward, and the mean regret if so."""
    counted = np.flatnonzero(~np.isnan(_counted(rows)))
    action, at = _coarse_actions(rows), counted[spread_over(len(counted), MOST_ROWS)]
    ordinary = rows[at[at != row]]
    model = _CoarseModel(ordinary, action[at[at != row]], action.max() + 1, gamma)
    alike, spread = counted[action[counted] == action[row]], ordinary.reward.std() + 1e-12
    excess = rows.reward[row] - np.median(ordinary.reward)
    excess *= rows.weight[row] / rows.weight[alike].sum()
    # The model may underrate the action, or overrate it, so that is allowed for.
    error = np.sign(excess) * min(abs(excess), MODEL_ERROR * spread)
    taken = np.arange(action.max() + 1) == action[row]
    values, swayed = model.solve(-error * taken), model.solve(excess * taken).argmax(axis=1)
    regret = (values.max(axis=1) - values[np.arange(len(values)), swayed])[model.cell]
    return float(np.mean(regret > 0)), float(regret.mean() / spread)


class _CoarseModel:
    """The MDP that the rows make between a few cells of states."""

    def __init__(self, rows: Transitions, action: Ints, n_actions: int, gamma: float) -> None:
        count = int(np.clip(len(rows) // (ROWS_PER_PAIR * n_actions), 1, MOST_CELLS))
        self.cell, next_cell = _cells(rows, count)
        self.next_cell = np.where(rows.has_next, next_cell, self.cell)
        self.pair, self.shape = self.cell * n_actions + action, (count, n_actions)
        self.reward = rows.reward - np.median(rows.reward) * (not rows.terminal.any())
        self.discount, self.weight = rows.discount(gamma), rows.weight / rows.weight.mean()

    def solve(self, bonus: Floats) -> Floats:
        """Return each action's value in each cell, when it also earns its `bonus`."""
        mass, q = self._sum(self.weight), np.zeros(self.shape)
        for _ in range(SWEEPS):
            future = self.discount * q.max(axis=1)[self.next_cell]
            total = self._sum(self.weight * (self.reward + future))
            # One imagined row at its cell's mean gives a value to an action not tried there.
            prior = total.sum(axis=1, keepdims=True) / mass.sum(axis=1, keepdims=True).clip(1e-12)
            q = (total + prior) / (mass + 1) + bonus
        return q

    def _sum(self, values: Floats) -> Floats:
        sums = np.bincount(self.pair, values, self.shape[0] * self.shape[1])
        return np.asarray(sums, np.float64).reshape(self.shape)


def _coarse_actions(rows: Transitions) -> Ints:
    """Number the actions taken, joining neighbours where they are many levels of one number."""
    taken, action = np.unique(rows.action_index, return_inverse=True)
    if len(taken) > MOST_ACTIONS and rows.actions.dtype.kind == "f":
        return np.asarray(action * MOST_ACTIONS // len(taken))
    return np.asarray(action)


def _cells(rows: Transitions, count: int) -> tuple[Ints, Ints]:
    """Return the nearest of some logged states to each state, and to each next state."""
    encode = Encoder.fit(rows.state, rows.columns)
    state = encode(rows.state)
    middle, spread = state.mean(axis=0), state.std(axis=0) + 1e-12
    points = (np.stack([state, encode(rows.reached)]) - middle) / spread
    centres = np.unique(points[0, spread_over(len(rows), count)], axis=0)
    cell, next_cell = (np.square(centres).sum(axis=1) - 2 * points @ centres.T).argmin(axis=2)
    return cell, next_cell
