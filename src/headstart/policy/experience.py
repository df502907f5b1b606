"""What a policy remembers of its logs: which states were familiar, and how close its calls were.

No row is kept. A small forest learns to tell logged states from made-up ones, whose columns are
shuffled or spread over their ranges, and a state that it takes for made up is unfamiliar.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from headstart.approximators.base import QFunction
from headstart.approximators.forest import Forest, ForestRegression
from headstart.arrays import Bools, Floats

MOST_ROWS, N_TREES, LEAF_SIZE = 2_000, 8, 8
SLACK = 0.1
"""How far beyond a column's logged range, as a share of it, a value is still familiar."""
DOUBTED, LEAST_ODDS = 0.005, 0.15
"""A state is unfamiliar if it looks less real than all but this share of logged ones, and this."""


@dataclass(frozen=True)
class Experience:
    """A summary of the logged states.

    Attributes:
        realism: Near 1 for features like the logged ones, and near 0 for made-up ones.
        limits: Each feature's least and greatest familiar value, and 1 if it was ever unknown.
        threshold: The realism below which a state is unfamiliar.
        margin: The typical lead of the best action over the runner-up.
    """

    kind: ClassVar[str] = "experience"

    realism: Forest
    limits: Floats
    threshold: float
    margin: float

    @classmethod
    def of(cls, features: Floats, unknown: Bools, q_function: QFunction, n_threads: int) -> Self:
        """Summarise logged states, given which of the features were ever unknown."""
        rng, low, high = np.random.default_rng(0), features.min(axis=0), features.max(axis=0)
        real = features[rng.choice(len(features), min(len(features), MOST_ROWS), replace=False)]
        made_up = rng.permuted(real, axis=0)
        is_graded = np.count_nonzero(np.diff(np.sort(real, axis=0), axis=0), axis=0) > 50
        spread = is_graded & (rng.random(real.shape) < 0.25)
        made_up[spread] = (low + (high - low) * rng.random(real.shape))[spread]
        is_real = np.repeat([1.0, 0.0], len(real))
        regression = ForestRegression(np.concatenate([real, made_up]), rng, n_threads=n_threads)
        regression.grow(is_real, N_TREES, LEAF_SIZE)
        threshold = np.quantile(regression.held_out(is_real)[: len(real)], DOUBTED)
        slack = (SLACK + 2 / len(features)) * (high - low) + 1e-9 * np.abs(high)
        limits = np.array([low - slack, high + slack, unknown])
        margin = typical_margin(q_function(real[:256]))
        return cls(regression.fit(is_real), limits, float(min(threshold, LEAST_ODDS)), margin)

    def unfamiliar(self, features: Floats, unknown: Bools) -> Bools:
        """Return which states are unlike any logged one, given which features are unknown."""
        low, high, was_unknown = self.limits
        beyond = (features < low) | (features > high) | (unknown > was_unknown)
        return np.asarray(beyond.any(axis=1) | (self(features)[:, 0] < self.threshold))

    def __call__(self, features: Floats) -> Floats:
        """Return how real each state looks."""
        return self.realism(features)

    def to_arrays(self) -> Mapping[str, np.ndarray]:
        """Return the forest's arrays, the limits and the two numbers."""
        numbers = np.array([self.threshold, self.margin])
        return {**self.realism.to_arrays(), "limits": self.limits, "numbers": numbers}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], n_features: int, n_actions: int) -> Self:
        """Rebuild the summary from untrusted arrays."""
        limits, numbers = arrays["limits"], arrays["numbers"]
        if limits.shape != (3, n_features) or numbers.shape != (2,) or np.isnan(numbers).any():
            raise ValueError("its summary of the logged states is malformed")
        threshold, margin = map(float, numbers)
        realism = Forest.from_arrays(arrays, n_features, 1)
        return cls(realism, limits.astype(np.float64), threshold, margin)


def typical_margin(values: Floats) -> float:
    """Return the median lead of each row's highest value over its second."""
    if values.shape[1] < 2 or not len(values):
        return 0.0
    return float(np.median(np.diff(np.sort(values, axis=1)[:, -2:])))
