"""How well the logs support each action near each state, and the caution that this calls for."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from headstart.approximators.base import Inputs
from headstart.approximators.forest import Forest, ForestRegression
from headstart.arrays import Floats
from headstart.learners.tabular import WELL_SAMPLED
from headstart.policy.caution import Caution

STANDARD_ERRORS = 2.0
NEIGHBOURHOOD = 4
"""A forest averages over about this many times its leaf size."""
NARROW = 0.7
SURVEY_ROWS = 1_000


@dataclass(frozen=True)
class Support:
    """The rows of each action near a state.

    Attributes:
        counts: The counts, from a forest grown to tell where each action is taken.
        commonest: The typical count of the commonest action.
        enough: The count above which an action needs no caution.
        is_narrow: Whether the logs rarely depart from the commonest action.
    """

    counts: Forest
    commonest: float
    enough: float = 1e15
    is_narrow: bool = True

    @property
    def leaf_size(self) -> float:
        """The leaf size at which the behaviour is resolved."""
        return self.commonest / NEIGHBOURHOOD

    def caution(self, error: float, leaf_size: float, stakes: float) -> Caution:
        """Return the safety rule for values with this held-out error, leaf size and range."""
        # Values that average over fewer rows than the counts do are that much less certain.
        shortfall = max(1.0, self.leaf_size / leaf_size)
        doubt = STANDARD_ERRORS * error * np.sqrt(shortfall)
        return Caution(self.counts, float(doubt), stakes, self.enough)


def find_support(inputs: Inputs, rng: np.random.Generator, n_threads: int) -> Support | None:
    """Return the support, or None if every action is about as common as any other, everywhere."""
    if inputs.n_actions == 1:
        return None
    taken = np.eye(inputs.n_actions)[inputs.action]
    regression = ForestRegression(inputs.features, rng, weight=inputs.weight, n_threads=n_threads)
    totals = regression.weight @ taken
    imbalance = np.square(totals - totals.mean()).sum() / totals.mean()
    is_even = chdtrc(len(totals) - 1, imbalance) > 1e-4
    if is_even and not _depends_on_state(inputs, taken, rng, n_threads):
        return None
    shares = regression.regress(taken, 16)
    size = min(NEIGHBOURHOOD * max(regression.leaf_size, 2), totals.sum())
    counts = Forest(shares.trees, size * shares.values)
    sample = regression.leaves[:, :: 1 + len(taken) // SURVEY_ROWS].copy()
    commonest = float(counts.at(sample).max(axis=1).mean())
    return Support(counts, commonest, is_narrow=commonest > NARROW * size)


def count_support(inputs: Inputs, rng: np.random.Generator) -> Support:
    """Return the exact counts, for rows that tabulate a finite MDP."""
    regression = ForestRegression(inputs.features, rng, weight=inputs.weight)
    taken = np.eye(inputs.n_actions)[inputs.action]
    regression.grow(taken, 1, 1, on_all_rows=True)
    shares = regression.fit(taken)
    counts = Forest(shares.trees, (regression.counts[:, 0] * shares.values).round(9))
    return Support(counts, 0.0, WELL_SAMPLED / 3)


def _depends_on_state(
    inputs: Inputs, taken: Floats, rng: np.random.Generator, n_threads: int
) -> bool:
    """Return whether the state clearly helps to predict the action taken, on held-out rows."""
    rows = rng.permutation(len(taken))[: max(SURVEY_ROWS, len(taken) // 8)]
    taken = taken[rows]
    regression = ForestRegression(
        inputs.features[rows], rng, weight=inputs.weight[rows], n_threads=n_threads
    )
    regression.grow(taken, 4, 8)
    regression.leaf_size = regression.best_leaf_size(taken)
    usual = np.average(taken, axis=0, weights=regression.weight)
    # Each row's agreement between what the state suggests and what was done, beyond the usual.
    agreement = regression.weight * ((regression.held_out(taken) - usual) * (taken - usual)).sum(1)
    return bool(agreement.mean() * np.sqrt(len(rows)) > 4 * agreement.std())
