"""`Sample`: logged rows as the model holds them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from headstart.approximators.network import Singles
from headstart.arrays import Bools, Floats, Ints
from headstart.data.transitions import Transitions
from headstart.models.ensemble import N_MEMBERS, Examples
from headstart.models.space import Space
from headstart.models.unit import AT_END, DURATION, GOING_ON

N_FOLDS = 2 * N_MEMBERS
TARGET_SHARE = 0.12
"""The least share of each batch that 200 rows of a target get."""


@dataclass(frozen=True)
class Sample:
    """Some units' rows as the model holds them, one entry for each.

    Attributes:
        row: Its position in its unit's log.
        fold: The member that does not learn from it, if that is below the number of members.
        payoff: Its `GOING_ON`, `AT_END` and `DURATION`, or NaN, as for its other outcomes.
    """

    row: Ints
    unit: Ints
    fold: Ints
    weight: Floats
    state: Floats
    action: Ints
    change: Floats
    payoff: Floats
    ending: Floats
    allowed: Floats

    @classmethod
    def of(
        cls,
        space: Space,
        rows: Transitions,
        unit: int,
        most: int,
        rng: np.random.Generator,
    ) -> Self:
        """Return at most `most` of one unit's decisions."""
        row = np.sort(rng.permutation(np.flatnonzero(rows.weight > 0))[:most])
        state, rows = space.states(rows)[row], rows[row]
        reward, goes_on = np.where(rows.has_reward, rows.reward, np.nan), ~rows.terminal
        payoff = np.full((len(rows), 3), np.nan)
        payoff[goes_on, GOING_ON], payoff[~goes_on, AT_END] = reward[goes_on], reward[~goes_on]
        payoff[goes_on & rows.has_next, DURATION] = rows.duration[goes_on & rows.has_next]
        ending = np.where(rows.has_next, rows.terminal, np.nan)[:, None]
        allowed = (
            np.zeros((len(rows), 0)) if rows.allowed is None else rows.allowed.astype(np.float64)
        )
        fold, units = rng.permutation(len(rows)) % N_FOLDS, np.full(len(rows), unit)
        decisions = rows.weight, state, rows.action_index
        return cls(row, units, fold, *decisions, space.changes(rows), payoff, ending, allowed)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of all the parts. Where only some have masks, the rest allow all."""
        width = max(part.allowed.shape[1] for part in parts)
        parts = [
            p if p.allowed.shape[1] == width else replace(p, allowed=np.ones((len(p.row), width)))
            for p in parts
        ]
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def with_target(self, own: Self) -> Self:
        """Return these rows and a target's. Those are all held out, and may weigh more."""
        count, weight = len(own.row), own.weight
        if count:
            share = TARGET_SHARE * min(count / 200, 1) ** 0.5
            weight = weight * max(1, share * self.weight.sum() / weight.sum())
        return self.join([self, replace(own.all_held_out(), weight=weight)])

    def all_held_out(self) -> Self:
        """Return the rows in folds that each have a member to hold them out."""
        return replace(self, fold=self.fold % N_MEMBERS)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    def examples(self, inputs: Singles, outcomes: Floats) -> Examples:
        """Return the rows as examples for one regression.

        Rare actions are drawn more often than they were logged, and so are endings for the payoff,
        which has an output for them alone. Either would otherwise be learned last and worst.
        """
        kind = self.action
        if outcomes is self.payoff:
            kind = np.where(self.ending[:, 0] == 1, kind.max(initial=0) + 1, kind)
        weight = self.weight / np.bincount(kind)[kind] ** 0.5
        return Examples(inputs, outcomes, self.unit, weight, self.fold)

    def inputs(self, space: Space) -> Singles:
        """Return the inputs of the dynamics."""
        return space.inputs(self.state, self.action[:, None])

    def outcomes(self) -> Floats:
        """Return what happened, laid out as `UnitModel.expect` predicts it."""
        going_on, at_end = self.payoff[:, GOING_ON], self.payoff[:, AT_END]
        return np.column_stack([self.change, self.ending, np.fmax(going_on, at_end)])
