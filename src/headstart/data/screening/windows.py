"""A bounded sample of a log's rows, each with the steps around it, as features to regress on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from headstart.arrays import Floats, Ints
from headstart.data.encoder import Encoder
from headstart.data.screening.regression import Ridge, products, splines, standardise
from headstart.data.screening.steps import leads_on, spread_over
from headstart.data.transitions import Transitions

FEWEST_ROWS, MOST_ROWS, MOST_ENDINGS = 20, 1_000, 100
MOST_FEATURES, MOST_MODELLED, MOST_ACTIONS = 200, 8, 6
STEPS_AHEAD = 4
"""How many steps are searched for a delayed effect."""


@dataclass(frozen=True)
class Windows:
    """Standardised features of some rows t. A move that is not part of t's episode is zero.

    Attributes:
        state: Every feature of xₜ.
        modelled: The few that vary most with the actions and rewards.
        names: The columns that those come from.
        move_in: Their change from xₜ₋₁ to xₜ.
        moves_out: Their change in each step from xₜ on.
        linked: Whether the move in, and each move out, is part of the episode.
        ending: Where row t starts an episode, the state above, and whether it was terminal.
        actions: aₜ₋₁, aₜ and aₜ₊₁.
    """

    state: Floats
    modelled: Floats
    names: list[str]
    move_in: Floats
    moves_out: list[Floats]
    linked: Floats
    ending: Floats
    actions: list[Floats]
    reward: Floats
    last_reward: Floats

    @classmethod
    def of(cls, rows: Transitions) -> Self | None:
        """Return the windows, or None if the rows are too few for their columns."""
        # A rare ending may be all that is ever paid for, so the sample must not miss them.
        endings = np.flatnonzero(rows.terminal[:-1])
        endings = endings[spread_over(len(endings), MOST_ENDINGS)]
        at = 1 + np.union1d(spread_over(len(rows) - 1, MOST_ROWS), endings)
        at = at[rows.has_reward[at] & (rows.weight[at] > 0)]
        if len(at) < FEWEST_ROWS:
            return None
        encode = Encoder.fit(rows.state[at], rows.columns)
        if len(encode.source) > min(MOST_FEATURES, len(at) / 3):
            return None
        state, above = encode(rows.state[at]), encode(rows.state[at - 1])
        linked, moves = [leads_on(rows, at - 1)], [state - above]
        reached = np.ones(len(at), np.bool_)
        for ahead in range(STEPS_AHEAD):
            step = np.minimum(at + ahead, len(rows) - 1)
            linked.append(reached & rows.has_next[step] & ~rows.terminal[step])
            moves.append(encode(rows.next_state[step]) - encode(rows.state[step]))
            reached &= leads_on(rows, step)
        moves = [
            standardise(move * kept[:, None]) for move, kept in zip(moves, linked, strict=True)
        ]
        actions = _action_features(rows, np.stack([at - 1, at, at + leads_on(rows, at)]))
        actions[2] *= leads_on(rows, at)[:, None]
        state, reward = standardise(state), standardise(rows.reward[at, None])

        outcomes = np.hstack([actions[1], reward])
        ties = [np.abs(part.T @ outcomes).max(axis=1) for part in (state, *moves[:2])]
        few = np.argsort(-np.max(ties, axis=0), kind="stable")[:MOST_MODELLED]
        return cls(
            state,
            state[:, few],
            [rows.columns[encode.source[feature]].name for feature in few],
            moves[0][:, few],
            [move[:, few] for move in moves[1:]],
            standardise(np.array(linked, np.float64).T),
            standardise(np.column_stack([above[:, few], rows.terminal[at - 1]]))
            * ~linked[0][:, None],
            actions,
            reward,
            standardise(
                np.where(rows.has_reward[at - 1], rows.reward[at - 1], rows.reward[at].mean())[
                    :, None
                ]
            ),
        )

    def given_state(self, targets: Floats) -> Ridge:
        """Return the regression of some targets on xₜ, and on whether it starts an episode."""
        curved = splines(self.modelled), products(self.modelled)
        return Ridge.of(targets).given(self.state, *curved, self.linked[:, :1])


def _action_features(rows: Transitions, at: Ints) -> list[Floats]:
    """Return an indicator of each common action and, where actions are numbers, their rank."""
    index = rows.action_index[at]
    counts = np.bincount(index[1])
    common = np.argsort(-counts, kind="stable")[: min(MOST_ACTIONS, np.count_nonzero(counts))]
    features = index[..., None] == common
    if rows.actions.dtype.kind in "iuf" and len(common) > 2:
        features = np.dstack([features, np.argsort(np.argsort(rows.actions))[index]])
    return [standardise(each.astype(np.float64)) for each in features]
