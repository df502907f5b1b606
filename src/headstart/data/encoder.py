"""States as the finite, purely numeric features that approximators need."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from headstart.arrays import Floats
from headstart.data.columns import Columns

MOST_INDICATORS = 32
"""Categories of one column that get a feature each; rarer ones are told apart by their code."""


@dataclass(frozen=True)
class Encoder:
    """A recipe that makes each feature from one state column.

    Feature j reads column `source[j]`, with an unknown value replaced by `fill[j]`. Where
    `match[j]` is NaN, that number is the feature. Otherwise the feature is 1 if the number
    equals `match[j]`, and 0 if not.
    """

    source: tuple[int, ...]
    fill: tuple[float, ...]
    match: tuple[float, ...]

    @classmethod
    def fit(cls, states: Floats, columns: Columns) -> Self:
        """Give categories indicators, and gaps the column's median and a flag of their own."""
        features = []
        for position, column in enumerate(columns):
            values = states[:, position]
            known = values[~np.isnan(values)]
            if column.categories is None:
                middle = [(len(known) - 1) // 2, len(known) // 2]  # Sorting beats `np.median`.
                median = float(np.sort(known)[middle].mean()) if len(known) else 0.0
                features.append((position, median, np.nan))
                if 0 < len(known) < len(values):
                    features.append((position, np.inf, np.inf))
                continue
            counts = np.bincount(known.astype(np.int64), minlength=1)
            commonest = np.argsort(-counts, kind="stable")[: max(1, np.count_nonzero(counts))]
            features += [(position, -1.0, float(code)) for code in commonest[:MOST_INDICATORS]]
            if len(commonest) > MOST_INDICATORS:
                features.append((position, -1.0, np.nan))
        return cls(*zip(*features, strict=True))

    def __call__(self, states: Floats) -> Floats:
        """Return the features of each state."""
        source, fill, match, is_flag = self._arrays
        features = states.take(source, axis=1)
        np.copyto(features, fill, where=np.isnan(features))
        if is_flag.any():
            np.copyto(features, features == match, where=is_flag)
        return features

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        match = np.array(self.match)
        return np.array(self.source), np.array(self.fill), match, ~np.isnan(match)
