"""What to do with each source before the target joins the model."""

from dataclasses import dataclass

import numpy as np

from headstart.arrays import Ints
from headstart.data.transitions import Transitions
from headstart.models.fitting import Fit, ModelledUnit
from headstart.models.space import Space
from headstart.transfer.samples.auto.evidence import (
    MOST_ROWS,
    RELATED,
    SUFFICIENT,
    Evidence,
    Trust,
    shares_of,
)
from headstart.transfer.samples.auto.regions import Region, find_region
from headstart.transfer.samples.auto.relabelling import find_counterparts, relabel


@dataclass(frozen=True)
class Finding:
    """One source's standing.

    Attributes:
        n_rows: How many of the target's rows it was tried on: none, if on the other sources'.
        shares: The share of the reference's skill that it has, on the dynamics and the reward.
        counterpart: Its action for each of the target's, if they differ.
        region: Where it is believed, if not everywhere.
    """

    n_rows: int
    shares: tuple[float, float]
    trust: Trust
    counterpart: Ints | None = None
    region: Region | None = None

    @property
    def is_plain(self) -> bool:
        """Whether the model can go on using the source's rows as they are."""
        return all(self.trust) and self.counterpart is None and self.region is None

    def mend(self, rows: Transitions, space: Space) -> Transitions:
        """Return the source's rows under the target's labels, with weight only in the region."""
        if self.counterpart is not None:
            rows = relabel(rows, self.counterpart)
        if self.region is not None:
            belief = self.region.weight(space.states(rows), rows.action_index)
            rows = rows.replace(weight=rows.weight * belief)
        return rows

    def teaching(self, rows: Transitions) -> Transitions:
        """Return the rows with what is not trusted marked as unknown."""
        dynamics, reward = self.trust
        return rows.replace(has_next=rows.has_next & dynamics, has_reward=rows.has_reward & reward)


def examine(
    evidence: Evidence,
    source: ModelledUnit,
    aligns: bool,
    finds_regions: bool,
    rng: np.random.Generator,
) -> Finding:
    """Try one source's model on the target's rows.

    A source gets one excuse at most: a region, other labels, or a part that is unrelated. Given
    two, junk can be made to fit a few rows.
    """
    evidence = evidence.against(source)
    states, action = evidence.rows.state, evidence.rows.action
    expected = source.model.mean(states, action)
    if finds_regions and (region := find_region(evidence, expected, rng)):
        shares, _ = evidence.within(region.inside).trust(expected[region.inside])
        if not any(share < SUFFICIENT for share in shares):
            return Finding(len(action), shares, Trust(True, True), region=region)
    if aligns:
        labels = find_counterparts(evidence, source, rng)
        if (labels != np.arange(len(labels))).any():
            shares, trust = evidence.trust(source.model.mean(states, labels[action]))
            if all(trust):
                return Finding(len(action), shares, trust, labels)
    return Finding(len(action), *evidence.trust(expected))


def vote(fit: Fit, units: list[int], rng: np.random.Generator) -> list[Finding]:
    """Try each source on rows from all of them, beside the typical source, for want of a target."""
    rows = fit.sample[np.isin(fit.sample.unit, units)]
    chances = 1 / np.bincount(rows.unit)[rows.unit]
    rows = rows[rng.choice(len(chances), MOST_ROWS, p=chances / chances.sum())]
    evidence = Evidence(rows, 0 * rows.outcomes())
    skills = [
        evidence.skill(fit.unit(at, corrected=False).mean(rows.state, rows.action)) for at in units
    ]
    shares = [shares_of(skill, np.median(skills, axis=0)) for skill in skills]
    is_odd = [any(share < RELATED for share in each) for each in shares]
    is_kept = [all(is_odd) or not odd for odd in is_odd]
    return [Finding(0, each, Trust(kept, kept)) for each, kept in zip(shares, is_kept, strict=True)]
