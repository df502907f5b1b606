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
from headstart.data.screening.tails import LEAST_RATIO, find_wild, is_code
from headstart.data.transitions import Transitions

MOST_ROWS, MOST_CELLS, ROWS_PER_PAIR, MOST_ACTIONS, SWEEPS = 5_000, 32, 10, 16, 100
FEW = 5
MODEL_ERROR = 0.5
"""In standard deviations of the other rewards."""
DECIDING = 0.2
"""The share of states in which the best action must change."""


def find_deciding_reward(
    rows: Transitions, gamma: float, others: Iterable[Transitions] = ()
) -> str | None:
    """Return the evidence that one reward decides the policy, if no other task has met its like."""
    reward = _counted(rows)
    if not len(wild := find_wild(reward)):
        return None
    row, rest = int(wild[0]), np.delete(reward, wild)
    if not is_code(reward[row]) and (
        _is_outcome(rows, row, rest) or any(_has_met(other, reward, row) for other in others)
    ):
        return None
    if (changed := _share_changed(rows, row, gamma)) < DECIDING:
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


def _share_changed(rows: Transitions, row: int, gamma: float) -> float:
    """Return the share of states in which the coarse model's policy turns on one row's reward."""
    counted = np.flatnonzero(~np.isnan(_counted(rows)))
    at = np.union1d(counted[spread_over(len(counted), MOST_ROWS)], [row])
    action = _coarse_actions(rows)
    n_actions, usual = action.max() + 1, np.median(rows.reward[at])
    cell, next_cell = _cells(
        rows[at], int(np.clip(len(at) // (ROWS_PER_PAIR * n_actions), 1, MOST_CELLS))
    )
    reward = np.where(at == row, 0, rows.reward[at] - usual * (not rows.terminal.any()))
    discount = np.where(rows.has_next, rows.discount(gamma), gamma)[at]
    next_cell = np.where(rows.has_next[at], next_cell, cell)
    pair, shape = cell * n_actions + action[at], (cell.max() + 1, n_actions)
    weight = rows.weight[at] / rows.weight[at].mean()
    mass = np.bincount(pair, weight, np.prod(shape)).reshape(shape)

    def solve(bonus: Floats) -> Ints:
        values = np.zeros(shape[0])
        for _ in range(SWEEPS):
            target = weight * (reward + discount * values[next_cell])
            total = np.bincount(pair, target, mass.size).reshape(shape)
            # One imagined row at its cell's mean gives a value to an action not tried there.
            prior = total.sum(axis=1, keepdims=True) / mass.sum(axis=1, keepdims=True).clip(1e-12)
            q = (total + prior) / (mass + 1) + bonus
            values = q.max(axis=1)
        return np.asarray(q.argmax(axis=1))

    alike = counted[action[counted] == action[row]]
    excess = (rows.reward[row] - usual) * rows.weight[row] / rows.weight[alike].sum()
    # The model may underrate the action, or overrate it, so that is allowed for.
    error = np.sign(excess) * min(abs(excess), MODEL_ERROR * reward.std())
    taken = np.arange(n_actions) == action[row]
    return float(np.mean((solve(excess * taken) != solve(-error * taken))[cell]))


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
