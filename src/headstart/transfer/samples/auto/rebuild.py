"""Rewriting a source's rows as the target would have logged them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from headstart.arrays import Bools, Floats
from headstart.data.transitions import Transitions
from headstart.models.fitting import ModelledUnit
from headstart.models.space import Space
from headstart.models.unit import UnitModel
from headstart.significance import mean_of, z_score
from headstart.transfer.samples.auto.evidence import ENDING, REWARD, Trust

PROOF, NEGLIGIBLE = 2.5, 0.03
"""A shift is made if it gains so many standard errors, and exceeds this share of a deviation."""


@dataclass(frozen=True)
class Difference:
    """How a source's model departs from the target's, on the target's held-out rows.

    Attributes:
        shifts: For each outcome, the typical difference, or 0 where none is shown.
        distance: The same in deviations, over all the outcomes.
    """

    space: Space
    shifts: Floats
    distance: float

    @classmethod
    def between(cls, target: ModelledUnit, ours: Floats, source: UnitModel) -> Self:
        """Compare the two, given the target's own held-out predictions."""
        outcomes, theirs = target.rows.outcomes(), target._replace(model=source).held_out()
        gains = np.nan_to_num((outcomes - theirs) ** 2 - (outcomes - ours) ** 2)
        shifts = np.sqrt(mean_of(np.where(np.isnan(outcomes), np.nan, ours - theirs) ** 2))
        spread = np.sqrt(mean_of((outcomes - mean_of(outcomes)) ** 2))
        is_shown = np.array([z_score(each) > PROOF for each in gains.T]) & (
            shifts > NEGLIGIBLE * spread
        )
        # Only amounts can be shifted. The model knows of the other differences all the same.
        space = source.space
        is_shown[:ENDING] &= ~space.is_binary & np.isnan(space.encoder.match)
        is_shown[ENDING] = False
        relative = shifts[is_shown] / np.maximum(spread, shifts / 3)[is_shown]
        return cls(space, shifts * is_shown, float(np.sqrt(np.sum(relative**2))))


def rebuild(
    rows: Transitions,
    source: UnitModel,
    target: UnitModel,
    shifted: Bools,
    trust: Trust,
    rng: np.random.Generator,
) -> Transitions:
    """Return the rows with some outcomes shifted, noise and all, and untrusted ones redrawn."""
    if all(trust) and not shifted.any():
        return rows
    space, action = target.space, rows.action_index
    states, luck = space.states(rows), target.draw_luck(len(rows), rng)
    ours = target.expect(0, states, action)
    shifts = (ours - source.expect(0, states, action)) * shifted
    reward = rows.reward + shifts[:, REWARD] if trust.reward else ours[:, REWARD]
    if trust.dynamics:
        after = space.encoder(rows.reached) + shifts[:, :ENDING]
        moved = space.decode(space.settle(after.clip(space.floor, space.ceiling), luck.uniform))
        columns = np.isin(
            range(len(rows.columns)), np.compress(shifted[:ENDING], space.encoder.source)
        )
        is_moved = columns & ~np.isnan(rows.next_state) & ~rows.terminal[:, None]
        return rows.replace(reward=reward, next_state=np.where(is_moved, moved, rows.next_state))
    step = target.step(0, states, action[:, None], luck)
    terminal = rng.random(len(rows)) > step.continues[:, 0]
    return rows.replace(reward=reward, next_state=space.decode(step.state[:, 0]), terminal=terminal)
