"""Trying a source's model on the target's rows.

A prediction's *skill* on an outcome is the share of its variance that it explains, after the best
shift and a gain between ¼ and 4. A source that merely differs in degree keeps its skill. So the
question is whether a source is of the target's family, and never whether it predicts the target's
few rows better than they predict themselves: its worth lies where those rows are not.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from headstart.arrays import Bools, Floats
from headstart.data.transitions import Transitions
from headstart.models.fitting import Fit, ModelledUnit
from headstart.models.sample import Sample
from headstart.models.space import Space
from headstart.significance import is_telling, mean_of, z_score

MOST_ROWS, MOST_SOURCE_ROWS = 400, 5_000
FEWEST_CASES, GAIN = 4, 4
RELATED, SUFFICIENT = 0.65, 0.9
"""The shares of the target's own skill that make a source related, and good for one part."""
PROOF = 2.0
SOME_SKILL, AMPLE_SKILL = 0.15, 0.5
"""The target's own model needs this skill to speak against a source, and to vouch for one part."""
ENDING, REWARD = -2, -1
PARTS = slice(REWARD), slice(REWARD, None)
"""The outcomes that make up the dynamics, and the reward."""


class Trust(NamedTuple):
    """Which parts of a source are of the target's family."""

    dynamics: bool
    reward: bool


@dataclass(frozen=True)
class Evidence:
    """Rows to judge sources by, and the held-out errors of a model of those rows alone.

    `is_mute` marks the outcomes that are not to be judged.
    """

    rows: Sample
    own_errors: Floats
    is_mute: Bools | bool = False

    @classmethod
    def of(
        cls, space: Space, target: Transitions, rng: np.random.Generator, n_threads: int
    ) -> Self:
        """Model some of the target's rows."""
        alone = Fit.of(space, [target], rng, n_threads, most_rows=MOST_ROWS)
        expected = alone.modelled(0).held_out()
        return cls(alone.sample, alone.sample.outcomes() - expected)

    @cached_property
    def outcomes(self) -> Floats:
        """Each row's changes, ending and reward. One that hardly ever varies is left unknown."""
        outcomes = self.rows.outcomes()
        middle = _median_of(outcomes)
        is_unusual = np.abs(outcomes - middle) > 1e-9 * np.abs(middle)
        return np.where(
            (is_unusual.sum(axis=0) >= FEWEST_CASES) & ~np.array(self.is_mute), outcomes, np.nan
        )

    @cached_property
    def variance(self) -> Floats:
        """Each outcome's variance, or 1 for one that is unknown."""
        variance = mean_of((self.outcomes - mean_of(self.outcomes)) ** 2)
        return np.where(variance > 0, variance, 1)

    @cached_property
    def own_skill(self) -> Floats:
        """The skill of the target's own model."""
        return self.skill(self.outcomes - self.own_errors)

    def errors(self, expected: Floats) -> Floats:
        """Return each row's errors, in deviations, after the best shift and gain."""
        actual, expected = self.outcomes, np.where(np.isnan(self.outcomes), np.nan, expected)
        actual, expected = actual - mean_of(actual), expected - mean_of(expected)
        gain = mean_of(actual * expected) / (mean_of(expected**2) + 1e-12 * self.variance)
        return np.asarray((actual - gain.clip(1 / GAIN, GAIN) * expected) / np.sqrt(self.variance))

    def skill(self, expected: Floats) -> Floats:
        """Return the skill of predictions on each outcome, from 0 to 1."""
        is_known = ~np.isnan(self.outcomes).all(axis=0)
        return np.asarray(is_known * (1 - mean_of(self.errors(expected) ** 2)).clip(0))

    def trust(self, expected: Floats) -> tuple[tuple[float, float], Trust]:
        """Return a source's shares of the target's own skill, and what to take from it.

        A source that falls far short in one part is kept only if it excels in the other. That part
        alone is then taken, unless the shortfall could be chance.
        """
        shares = shares_of(self.skill(expected), self.own_skill)
        if not any(share < RELATED for share in shares):
            return shares, Trust(True, True)
        excels = [
            bool(share >= SUFFICIENT and self.own_skill[part].max() > AMPLE_SKILL)
            for share, part in zip(shares, PARTS, strict=True)
        ]
        if not any(excels):
            return shares, Trust(False, False)
        theirs, ours = self.errors(expected), self.errors(self.outcomes - self.own_errors)
        excess = (np.nan_to_num(theirs**2 - ours**2) * self.own_skill)[
            :, PARTS[excels.index(False)]
        ]
        return shares, Trust(*excels) if z_score(excess.sum(axis=1)) > PROOF else Trust(True, True)

    def against(self, source: ModelledUnit) -> Self:
        """Return the evidence without the outcomes in which a source's rare events drown it.

        There the source's mean is far from its usual rows. If those are like the target's, the
        target has shown nothing against the source: it may just not have met the event.
        """
        model, rows = source.model, source.rows[:: 1 + len(source.rows.row) // MOST_SOURCE_ROWS]
        noise = mean_of((rows.outcomes() - ModelledUnit(model, rows).held_out()) ** 2)
        spread = self.outcomes - mean_of(self.outcomes)
        is_drowned = ~is_telling(spread, noise) & ~np.isnan(spread).all(axis=0)
        if not is_drowned.any() or not len(rows.row):
            return self
        nearest = KDTree(rows.inputs(model.space)).query(self.rows.inputs(model.space))[1]
        misses = np.abs(self.outcomes - rows.outcomes()[nearest])
        return replace(self, is_mute=is_drowned & (_median_of(misses) < np.sqrt(self.variance) / 2))

    def within(self, inside: Bools) -> Self:
        """Return the evidence of some of the rows."""
        return type(self)(self.rows[inside], self.own_errors[inside], self.is_mute)


def _median_of(values: Floats) -> Floats:
    """Return the median of each column's known values, or 0 if it has none."""
    padded = np.vstack([values, np.where(np.isnan(values).all(axis=0), 0, np.nan)])
    return np.asarray(np.nanmedian(padded, axis=0))


def shares_of(skill: Floats, reference: Floats) -> tuple[float, float]:
    """Return the share of a reference's skill that is reached, on the dynamics and on the reward.

    It is NaN where the reference has too little skill to tell.
    """
    reached, squares = np.minimum(skill, reference) * reference, reference**2
    dynamics, reward = (
        float(reached[part].sum() / squares[part].sum())
        if reference[part].max() > SOME_SKILL
        else np.nan
        for part in PARTS
    )
    return dynamics, reward
