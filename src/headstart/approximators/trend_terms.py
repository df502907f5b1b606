"""The terms of a smooth trend: columns and actions, their products, and slopes by action."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from headstart.arrays import Floats, Ints

MOST_TERMS = 120
"""Products of columns, and slopes for each action, are left out of a trend past this size."""


@dataclass(frozen=True)
class Terms:
    """The terms of a trend. `sizes` says where each of its ever richer designs ends."""

    centre: Floats
    scale: Floats
    n_actions: int
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, features: Floats, n_actions: int) -> Self:
        """Return the terms that these states can bear, on their scale."""
        n_rows, width = features.shape
        linear, products = width + 1 + n_actions, (width + 1) * (width + 2) // 2
        richer = linear + products, linear + products + width * n_actions
        sizes = linear, *(size for size in richer if size <= min(MOST_TERMS, n_rows))
        spread = features.std(axis=0)
        return cls(features.mean(axis=0), np.where(spread > 0, spread, 1), n_actions, sizes)

    def __call__(self, features: Floats, action: Ints, size: int) -> Floats:
        """Return the first `size` terms."""
        x = np.empty((len(action), len(self.centre) + 1), order="F")
        x[:, :-1] = (features - self.centre) / self.scale
        x[:, -1] = 1.7 * ((2 * action + 1) / self.n_actions - 1)  # Of unit variance, like the rest.
        taken = (np.arange(self.n_actions)[:, None] == action).T
        blocks = [x, 2 * taken]
        if size > self.sizes[0]:
            blocks += [0.5 * x[:, first, None] * x[:, first:] for first in range(x.shape[1])]
        if size > sum(block.shape[1] for block in blocks):
            blocks.append((taken[:, :, None] * x[:, None, :-1]).reshape(len(x), -1))
        return np.concatenate(blocks, axis=1)
