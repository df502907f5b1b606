"""Feature maps for linear methods: tile coding, radial bases and polynomials.

A feature map is any function from states to a matrix with one row per state. The built-in ones
leave their range open until they are `place`d over some states.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from math import comb
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse
from scipy.spatial.distance import cdist

from headstart.arrays import Floats, Ints
from headstart.compiled import kernel
from headstart.errors import HeadstartError

Matrix = Any
"""A NumPy array or a SciPy sparse array."""

FeatureMap = Callable[[Floats], Matrix]

MOST_FEATURES = 2**22


@kernel
def active_tiles(state: Floats, low: Floats, high: Floats, n_tiles: int, out: Ints) -> None:
    """Write into `out` the tile that holds the state in each of `len(out)` tilings.

    Tiling t is shifted by t(2j + 1)/len(out) of a tile along column j, which spreads the
    tilings more evenly than a diagonal shift. A state out of range counts as on the edge.
    """
    n_tilings = len(out)
    for tiling in range(n_tilings):
        out[tiling] = tiling
    for column in range(len(state)):
        share = (state[column] - low[column]) / (high[column] - low[column])
        position = min(max(share, 0.0), 1.0) * n_tiles
        for tiling in range(n_tilings):
            shift = tiling * (2 * column + 1) % n_tilings / n_tilings
            out[tiling] = out[tiling] * (n_tiles + 1) + int(position + shift)


@kernel
def _all_active_tiles(states: Floats, low: Floats, high: Floats, n_tiles: int, out: Ints) -> None:
    for row in range(len(states)):
        active_tiles(states[row], low, high, n_tiles, out[row])


@dataclass(frozen=True, eq=False)
class TileCoding:
    """Overlapping grids, with one indicator for each cell of each.

    Args:
        n_tilings: How many grids there are.
        n_tiles: The cells that span each column's range. A grid has one more, for its shift.
        low: Each column's lower end; by default the least value seen.
        high: Each column's upper end; by default the greatest.
    """

    n_tilings: int = 8
    n_tiles: int = 8
    low: ArrayLike | None = None
    high: ArrayLike | None = None

    def size(self, n_columns: int) -> int:
        """Return the number of features."""
        return int(self.n_tilings) * int((int(self.n_tiles) + 1) ** n_columns)

    def shifts(self, n_columns: int) -> Floats:
        """Return each tiling's shift along each column, in tiles, as `active_tiles` applies it."""
        steps = np.outer(np.arange(self.n_tilings), 2 * np.arange(n_columns) + 1)
        return steps % self.n_tilings / self.n_tilings

    def over(self, states: Floats) -> Self:
        """Return the map with its range settled."""
        _check_counts(self, states, n_tilings=self.n_tilings, n_tiles=self.n_tiles)
        low, high = _range(states, self.low, self.high)
        return replace(self, low=low, high=high)

    def __call__(self, states: Floats) -> Matrix:
        """Return a sparse matrix with `n_tilings` ones in each row."""
        states = np.array(states, dtype=np.float64, order="C")
        tiles = np.empty((len(states), self.n_tilings), dtype=np.int64)
        _all_active_tiles(states, *_ends(states, self.low, self.high), self.n_tiles, tiles)
        starts = np.arange(len(states) + 1) * self.n_tilings
        shape = len(states), self.size(states.shape[1])
        return csr_array((np.ones(tiles.size), tiles.ravel(), starts), shape=shape)


@dataclass(frozen=True, eq=False)
class RadialBasis:
    """A constant, then a Gaussian bump exp(−½‖(s − centre)/widths‖²) for each centre.

    Args:
        per_column: The centres along each column of an even grid over the states seen.
        centres: One row per centre, in place of the grid.
        widths: One per column, or one for all; by default the grid's spacing.
    """

    per_column: int = 5
    centres: ArrayLike | None = None
    widths: ArrayLike | None = None

    def size(self, n_columns: int) -> int:
        """Return the number of features."""
        if self.centres is not None:
            return 1 + len(np.asarray(self.centres))
        return 1 + int(int(self.per_column) ** n_columns)

    def over(self, states: Floats) -> Self:
        """Return the map with its centres and widths settled."""
        _check_counts(self, states, per_column=self.per_column)
        low, high = _range(states, None, None)
        if self.centres is None:
            axes = np.meshgrid(*np.linspace(low, high, self.per_column).T, indexing="ij")
            centres = np.column_stack([axis.ravel() for axis in axes])
        else:
            centres = np.array(self.centres, dtype=np.float64).reshape(self.size(0) - 1, -1)
        if centres.shape[1] != len(low) or not np.isfinite(centres).all():
            raise HeadstartError(f"Each of the `centres` needs {len(low)} finite numbers.")
        spacing = (high - low) / max(self.per_column - 1, 1)
        widths = spacing if self.widths is None else per_column(self.widths, states, "widths")
        if not (widths > 0).all():
            raise HeadstartError("The `widths` must be above 0.")
        return replace(self, centres=centres, widths=widths)

    def __call__(self, states: Floats) -> Floats:
        """Return the features of each state."""
        if self.centres is None or self.widths is None:
            raise HeadstartError("Give `centres` and `widths`, or call `over(states)` first.")
        bumps = gaussian(states, np.asarray(self.centres), np.asarray(self.widths))
        return np.column_stack([np.ones(len(bumps)), bumps])


@dataclass(frozen=True, eq=False)
class Polynomial:
    """Every product of at most `degree` columns, each scaled from its range to [−1, 1].

    Args:
        degree: The highest total degree; 1 gives a constant and the columns themselves.
        low: Each column's lower end; by default the least value seen.
        high: Each column's upper end; by default the greatest.
    """

    degree: int = 2
    low: ArrayLike | None = None
    high: ArrayLike | None = None

    def size(self, n_columns: int) -> int:
        """Return the number of features."""
        return comb(n_columns + self.degree, n_columns)

    def terms(self, n_columns: int) -> list[tuple[int, ...]]:
        """Return the columns that each feature multiplies, lowest degree first."""
        return [
            term
            for degree in range(self.degree + 1)
            for term in combinations_with_replacement(range(n_columns), degree)
        ]

    def over(self, states: Floats) -> Self:
        """Return the map with its range settled."""
        _check_counts(self, states, degree=self.degree)
        low, high = _range(states, self.low, self.high)
        return replace(self, low=low, high=high)

    def __call__(self, states: Floats) -> Floats:
        """Return the features of each state."""
        low, high = _ends(states, self.low, self.high)
        scaled = (2 * (states - low) / (high - low) - 1).T
        known: dict[tuple[int, ...], Floats] = {(): np.ones(len(states))}
        for term in self.terms(len(low))[1:]:
            known[term] = known[term[:-1]] * scaled[term[-1]]
        return np.column_stack(list(known.values()))


BuiltInMap = TileCoding | RadialBasis | Polynomial


def place(features: FeatureMap, states: Floats) -> FeatureMap:
    """Return a built-in map settled over the states, and any other as it is."""
    if not callable(features):
        raise HeadstartError(
            f"`features` must be a function from states to a matrix, not {features!r}."
        )
    return features.over(states) if isinstance(features, BuiltInMap) else features


def expand(features: FeatureMap, states: Floats) -> Matrix:
    """Return `features(states)` as doubles, having checked that it is a usable matrix."""
    matrix = features(states)
    sparse = issparse(matrix)
    matrix = csr_array(matrix, dtype=np.float64) if sparse else np.asarray(matrix, np.float64)
    if matrix.ndim != 2 or matrix.shape[0] != len(states):
        raise HeadstartError(
            f"The feature map gave shape {matrix.shape} for {len(states):,} states. "
            "It must give one row per state."
        )
    if not np.isfinite(matrix.data if sparse else matrix).all():
        raise HeadstartError("The feature map gave a value that is not finite.")
    return matrix


def dense(matrix: Matrix) -> Floats:
    """Return a matrix as a NumPy array."""
    return np.asarray(matrix.toarray() if issparse(matrix) else matrix)


def gaussian(states: Floats, centres: Floats, widths: Floats) -> Floats:
    """Return exp(−½‖(s − c)/widths‖²), with a row per state s and a column per centre c."""
    scale = np.sqrt(2) * widths
    values: Floats = cdist(states / scale, centres / scale, "sqeuclidean")
    # Past this the result is zero for all purposes, and subnormal numbers are slow.
    np.minimum(values, 100, out=values)
    return np.exp(np.negative(values, out=values), out=values)


def per_column(values: ArrayLike, states: Floats, name: str) -> Floats:
    """Return a setting given once, or for each column of the states, as one number a column."""
    numbers = np.asarray(values, dtype=np.float64)
    if numbers.shape not in ((), (1,), states.shape[1:]) or not np.isfinite(numbers).all():
        raise HeadstartError(
            f"`{name}` needs one finite number, or one for each of {states.shape[1]} columns."
        )
    return np.broadcast_to(numbers, states.shape[1:]).copy()


def _range(states: Floats, low: ArrayLike | None, high: ArrayLike | None) -> tuple[Floats, Floats]:
    least = states.min(axis=0) if low is None else per_column(low, states, "low")
    if high is None:
        most = states.max(axis=0)
        high = np.where(most > least, most, least + np.maximum(1, np.abs(least)))
    return _ends(states, least, high)


def _ends(states: Floats, low: ArrayLike | None, high: ArrayLike | None) -> tuple[Floats, Floats]:
    if low is None or high is None:
        raise HeadstartError("Give `low` and `high`, or call `over(states)` first.")
    least, most = per_column(low, states, "low"), per_column(high, states, "high")
    if not (least < most).all():
        raise HeadstartError("`low` must be below `high` in every column.")
    return least, most


def _check_counts(features: BuiltInMap, states: Floats, **counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, int | np.integer) or not 1 <= count <= MOST_FEATURES:
            raise HeadstartError(f"`{name}` must be a whole number from 1 up, not {count!r}.")
    if features.size(states.shape[1]) > MOST_FEATURES:
        raise HeadstartError(
            f"{type(features).__name__} over {states.shape[1]} columns gives more than "
            f"{MOST_FEATURES:,} features. Lower `{name}`, or use fewer columns."
        )
