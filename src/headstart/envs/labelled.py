"""A Gymnasium space of states that hold categories or gaps, which no `Box` can."""

from numbers import Real
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from headstart.arrays import Floats
from headstart.data.columns import Columns, as_states
from headstart.data.encoder import Encoder


class LabelledStates(spaces.Space[NDArray[np.object_]]):
    """States as `predict` takes them: a number or a label for each column, and None if unknown.

    Flattening one, as `FlattenObservation` does, gives the encoder's features.

    Args:
        numbers: The range of each numeric column.
    """

    def __init__(self, columns: Columns, numbers: spaces.Box, encoder: Encoder) -> None:
        super().__init__((len(columns),), object)
        self.columns, self.numbers, self.encoder = columns, numbers, encoder

    @property
    def is_np_flattenable(self) -> bool:
        return True

    def labelled(self, states: Floats) -> NDArray[np.object_]:
        """Return states that are held as numbers under `columns` as members of this space."""
        cells = np.where(np.isnan(states), None, states)  # type: ignore[call-overload]
        for at, column in enumerate(self.columns):
            if column.categories is not None:
                labels = np.array([*column.categories, None], object)
                cells[:, at] = labels[np.nan_to_num(states[:, at], nan=-1).astype(np.int64)]
        return np.asarray(cells)

    def sample(self, mask: Any = None, probability: Any = None) -> NDArray[np.object_]:
        state = self.np_random.uniform(self.numbers.low, self.numbers.high)
        for at, column in enumerate(self.columns):
            if column.categories is not None:
                count = len(column.categories)
                state[at] = self.np_random.integers(count) if count else np.nan
        return np.asarray(self.labelled(state[None])[0])

    def contains(self, x: Any) -> bool:
        ranges = zip(self.columns, self.numbers.low, self.numbers.high, strict=True)
        return np.shape(x) == self.shape and all(
            cell is None
            or cell in (column.categories or ())
            or (column.categories is None and isinstance(cell, Real) and low <= cell <= high)
            for cell, (column, low, high) in zip(x, ranges, strict=True)
        )

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, LabelledStates)
        return is_alike and all(vars(self)[k] == vars(other)[k] for k in ("columns", "numbers"))

    def __repr__(self) -> str:
        return f"LabelledStates({', '.join(column.name for column in self.columns)})"


@spaces.flatten.register
def _features(space: LabelledStates, state: NDArray[np.object_]) -> Floats:  # type: ignore[misc]
    return np.asarray(space.encoder(as_states(state[None], space.columns))[0])


@spaces.flatten_space.register
def _feature_space(space: LabelledStates) -> spaces.Box:
    source, is_flag = list(space.encoder.source), ~np.isnan(space.encoder.match)
    low, high = space.numbers.low[source], space.numbers.high[source]
    return spaces.Box(np.where(is_flag, 0, low), np.where(is_flag, 1, high), dtype=np.float64)


@spaces.flatdim.register
def _count_features(space: LabelledStates) -> int:
    return len(space.encoder.source)
