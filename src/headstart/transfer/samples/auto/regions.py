"""Finding where a source agrees with the target, when it does so only in places."""

from dataclasses import dataclass

import numpy as np

from headstart.approximators.forest import Forest, ForestRegression
from headstart.arrays import Bools, Floats, Ints
from headstart.significance import mean_of, z_score
from headstart.transfer.samples.auto.evidence import Evidence

FAILING = 0.75
"""A region is sought only where the target's own skill is above this, and a source's under this
share of it."""
SMALLEST_REGION, PROOF = 0.25, 2.5


@dataclass(frozen=True)
class Region:
    """Where a source is to be believed.

    Attributes:
        misses: The share of the target's rows that the source gets wrong, by state and action.
        inside: Which of the target's rows lie in the region, each judged without itself.
    """

    misses: Forest
    inside: Bools

    def weight(self, states: Floats, action: Ints) -> Floats:
        """Return how far to believe rows at these states and actions, from 0 to 1."""
        return _belief(self.misses(np.column_stack([states, action]))[:, 0])


def find_region(evidence: Evidence, expected: Floats, rng: np.random.Generator) -> Region | None:
    """Return where a source's predictions hold as they are, if no gain mends them elsewhere."""
    fails = (evidence.skill(expected) < FAILING * evidence.own_skill) & (
        evidence.own_skill > FAILING
    )
    squares = np.nan_to_num(evidence.outcomes - expected) ** 2
    limits = np.maximum(evidence.variance / 4, 4 * mean_of(evidence.own_errors**2))
    missed: Floats = np.max(squares > limits, axis=1).astype(np.float64)
    if not fails.any() or not 4 <= missed.sum() <= (1 - SMALLEST_REGION) * len(missed):
        return None
    rows = evidence.rows
    regression = ForestRegression(np.column_stack([rows.state, rows.action]), rng)
    misses, predicted = regression.regress(missed), regression.held_out(missed)
    inside = _belief(predicted) > 0.5
    gains = (missed - missed.mean()) ** 2 - (missed - predicted) ** 2
    # Agreeing only on some actions, such as doing nothing, is no agreement on what they do.
    has_each = set(rows.action[inside]) == set(rows.action)
    is_clear = z_score(gains) > PROOF and inside.mean() > SMALLEST_REGION and has_each
    return Region(misses, inside) if is_clear else None


def _belief(misses: Floats) -> Floats:
    """Believe fully where under a tenth of the rows are missed, and not where a third are."""
    return np.asarray(((0.35 - misses) / 0.25).clip(0, 1) ** 2)
