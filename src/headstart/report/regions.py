"""Dividing the state columns into ranges that can be drawn and put into words."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from headstart.arrays import Floats, Ints
from headstart.data.columns import Column


@dataclass(frozen=True)
class Ranges:
    """One column's values in a few groups: its categories, its few values, or spans of them.

    Attributes:
        labels: What each group holds. An unknown value, or a rare category, is in none.
        edges: Where each group begins, and the last one ends; None for categories.
        codes: The categories, one for each group.
    """

    name: str
    position: int
    labels: list[str]
    edges: Floats | None = None
    codes: Ints | None = None

    @classmethod
    def of(cls, column: Column, position: int, states: Floats, most: int, *, even: bool) -> Self:
        """Return at most `most` groups: evenly wide if `even`, and else evenly full."""
        values = states[:, position]
        values = values[~np.isnan(values)]
        distinct, counts = np.unique(values if len(values) else [0.0], return_counts=True)
        if column.categories is not None:
            codes = np.sort(distinct[np.argsort(-counts, kind="stable")[:most]]).astype(np.int64)
            return cls(
                column.name,
                position,
                [(column.categories or ["unknown"])[c] for c in codes],
                codes=codes,
            )
        if len(distinct) <= most:
            middles = (distinct[1:] + distinct[:-1]) / 2
            ends = 2 * distinct[[0, -1]] - (
                middles[[0, -1]] if len(middles) else distinct + np.array([1, -1])
            )
            edges = np.concatenate([ends[:1], middles, ends[1:]])
            return cls(column.name, position, [number(value) for value in distinct], edges)
        if even:
            low, high = np.quantile(values, [0.002, 0.998])
            low, high = (low, high) if low < high else distinct[[0, -1]]
            edges = np.linspace(low, high, most + 1)
        else:
            cuts = np.quantile(values, np.arange(most) / most, method="lower")
            edges = np.append(np.unique(cuts), np.nextafter(distinct[-1], np.inf))
        starts = np.searchsorted(distinct, edges).clip(0, len(distinct))
        spans = zip(
            distinct[starts[:-1].clip(0, len(distinct) - 1)], distinct[starts[1:] - 1], strict=True
        )
        labels = [" to ".join(dict.fromkeys(map(number, span))) for span in spans]
        return cls(column.name, position, labels, edges)

    def __len__(self) -> int:
        return len(self.labels)

    def __call__(self, states: Floats) -> Ints:
        """Return each state's group, or −1."""
        values = states[:, self.position]
        if self.edges is None:
            matches = values[:, None] == self.codes
            return np.where(matches.any(axis=1), matches.argmax(axis=1), -1)
        return np.where(np.isnan(values), -1, np.searchsorted(self.edges[1:-1], values, "right"))


def tally(groups: list[Ints], shape: list[int], weight: Floats | None = None) -> Floats:
    """Return the weight in each combination of groups. Rows that are in no group are left out."""
    known = np.all([group >= 0 for group in groups], axis=0)
    cell = np.ravel_multi_index([group[known] for group in groups], shape)
    totals = np.bincount(cell, None if weight is None else weight[known], int(np.prod(shape)))
    return totals.reshape(shape).astype(np.float64)


def number(value: float) -> str:
    """Return a number in three or so digits, without an exponent unless it is tiny."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}"
