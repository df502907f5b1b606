"""Small ridge regressions, compared by their leave-one-out errors on the same rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from headstart.arrays import Floats

RIDGE = 0.3
ROWS_PER_KNOT, MOST_KNOTS = 12, 5
BENT = 0.15
"""The scale of non-linear features beside linear ones, so that a fit uses them only with cause."""


def standardise(values: Floats) -> Floats:
    """Return each column with mean 0 and, unless it is constant, variance 1."""
    centred = values - values[0]  # Leaves a constant column exactly zero.
    centred -= centred.mean(axis=0)
    spread = centred.std(axis=0)
    return np.asarray(centred / np.where(spread > 0, spread, 1))


def splines(values: Floats) -> Floats:
    """Return the features of a piecewise linear function of each standardised column."""
    n_knots = int(np.clip(len(values) // (ROWS_PER_KNOT * values.shape[1]), 1, MOST_KNOTS))
    knots = np.sort(values, axis=0)[np.arange(1, n_knots + 1) * len(values) // (n_knots + 1)]
    hinges = np.maximum(values[:, None] - knots, 0).reshape(len(values), -1)
    return np.hstack([values, BENT * standardise(hinges)])


def products(left: Floats, right: Floats | None = None) -> Floats:
    """Return the product of each pair of columns, from two matrices or within one."""
    if right is None:
        first, second = np.triu_indices(left.shape[1], 1)
        return BENT * left[:, first] * left[:, second]
    return BENT * (left[:, :, None] * right[:, None]).reshape(len(left), -1)


@dataclass(frozen=True)
class Gain:
    """What some features add to the prediction of a standardised target.

    Attributes:
        share: The fall in mean squared error.
        unexplained: That error without them.
        evidence: The fall in standard errors, paired by row.
    """

    share: float
    unexplained: float
    evidence: float
    n_rows: int

    def __str__(self) -> str:
        return (
            f"over {self.n_rows:,} rows, that explains {self.share / self.unexplained:.0%} of what "
            "the row's own state does not"
        )


@dataclass(frozen=True)
class Ridge:
    """A ridge regression of some targets, to which more features can be added cheaply.

    With the hat matrix H = UUᵀ, a row's error when it is left out is its residual over 1 − Hᵢᵢ.
    U is the `basis`, and Hᵢᵢ the `leverage`.
    """

    basis: Floats
    residuals: Floats
    leverage: Floats

    @classmethod
    def of(cls, targets: Floats) -> Self:
        """Return the regression on a constant."""
        n = len(targets)
        return cls(np.full((n, 1), n**-0.5), targets - targets.mean(axis=0), np.full(n, 1 / n))

    def given(self, *blocks: Floats) -> Self:
        """Return the regression on these features too."""
        features = np.hstack(blocks)
        # By the Schur complement, the new features act through what the old leave unexplained.
        rest = features - self.basis @ (self.basis.T @ features)
        gram = features.T @ rest + RIDGE * np.eye(features.shape[1])
        whiten = np.linalg.inv(np.linalg.cholesky(gram))
        added = rest @ whiten.T
        explained = added @ (whiten @ (features.T @ self.residuals))
        leverage = self.leverage + np.einsum("ij,ij->i", added, added)
        return type(self)(np.hstack([self.basis, added]), self.residuals - explained, leverage)

    @property
    def losses(self) -> Floats:
        """Each row's squared error for each target, when the fit leaves that row out."""
        return np.square(self.residuals / (1 - self.leverage[:, None]))

    def gain_over(self, other: Self) -> Gain:
        """Return how much better this predicts than another, for the target that shows it best."""
        gains = other.losses - self.losses
        share = gains.mean(axis=0)
        evidence = share / (gains.std(axis=0) / np.sqrt(len(gains)) + 1e-12)
        best = evidence.argmax()
        return Gain(share[best], other.losses[:, best].mean(), evidence[best], len(gains))
