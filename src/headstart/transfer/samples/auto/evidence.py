"""Trying a source's model on the target's rows.

A prediction's *skill* on an outcome is the share of its variance that it explains, after the best
shift and a gain between ¼ and 4. A source that merely differs in degree keeps its skill. So the
question is whether a source is of the target's family, and never whether it predicts the target's
few rows better than they predict themselves: its worth lies where those rows are not.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from headstart.arrays import Bools, Floats
from headstart.data.transitions import Transitions
from headstart.knobs import P
from headstart.models.fitting import Fit
from headstart.models.sample import Sample
from headstart.models.space import Space

MOST_ROWS, FEWEST_CASES, GAIN = 400, 4, 4
RELATED, SUFFICIENT = 0.5, 0.9
"""The shares of the target's own skill that make a source related, and useful for one part alone."""
TELLING = 0.15
"""Where the target's own model has less skill than this, its rows cannot judge a source."""
ENDING, REWARD = -2, -1


class Trust(NamedTuple):
    """Which parts of a source are of the target's family."""

    dynamics: bool
    reward: bool


@dataclass(frozen=True)
class Evidence:
    """Rows to judge sources by, and the held-out errors of a model of those rows alone."""

    rows: Sample
    own_errors: Floats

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
        middle = np.ma.median(np.ma.masked_invalid(outcomes), axis=0).filled(0)
        is_unusual = np.abs(outcomes - middle) > 1e-9 * np.abs(middle)
        return np.where(is_unusual.sum(axis=0) >= FEWEST_CASES, outcomes, np.nan)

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

    def within(self, inside: Bools) -> Self:
        """Return the evidence of some of the rows."""
        return type(self)(self.rows[inside], self.own_errors[inside])


def shares_of(skill: Floats, reference: Floats) -> tuple[float, float]:
    """Return the share of a reference's skill that is reached, on the dynamics and on the reward.

    It is NaN where the reference has too little skill to tell.
    """
    reached = np.minimum(skill, reference) * reference
    dynamics, reward = (
        float(reached[part].sum() / (reference[part] ** 2).sum())
        if reference[part].max() > TELLING
        else np.nan
        for part in (slice(REWARD), slice(REWARD, None))
    )
    return dynamics, reward


def trust_of(shares: tuple[float, float]) -> Trust:
    """Return what to take from a source. One that is wrong in part must excel in the rest."""
    if not any(share < P.get("rel", RELATED) for share in shares):
        return Trust(True, True)
    return Trust(*(share >= P.get("suf", SUFFICIENT) for share in shares))


def mean_of(values: Floats) -> Floats:
    """Return the mean of each column's known values, or 0 if it has none."""
    return np.asarray(np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1))
