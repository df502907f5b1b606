"""Estimates that remember where their uncertainty comes from, so that they can be compared."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import stdtrit

from headstart.arrays import Floats, Ints


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval.

    Attributes:
        method: The estimator that gave it.
        unsupported: The share of the policy's decisions that have next to no logged rows.
        per_step: For a stream, the steady reward for each usual step that is worth as much.
    """

    value: float
    low: float
    high: float
    method: str = ""
    unsupported: float = 0.0
    per_step: float | None = None

    def __str__(self) -> str:
        text = f"{self.number(self.value)} (95% interval {self.span})"
        if self.per_step is None or not self.value:
            return text
        return f"{text}, or {self.number(self.per_step, self.per_step / self.value)} a step"

    def to_dict(self) -> dict[str, Any]:
        """Return the fields for JSON, where a bound that is infinite becomes None."""
        return {name: None if x in (np.inf, -np.inf) else x for name, x in vars(self).items()}

    @property
    def span(self) -> str:
        """The interval as text."""
        if self.high == np.inf:
            return "unbounded"
        return f"{self.number(self.low)} to {self.number(self.high)}"

    def number(self, value: float, unit: float = 1.0) -> str:
        """Return a number with as many decimals as the interval's width, times `unit`, warrants."""
        width, size = self.high - self.low, abs(self.value)
        scale = unit * max(width if np.isfinite(width) else size, min(1e-4 * size, 0.1))
        return f"{value:z,.{max(0, 2 - int(np.ceil(np.log10(scale / 3 or 1))))}f}"


@dataclass(frozen=True)
class Score:
    """A sum over a log's rows. Scores on one log add and subtract, and shared luck cancels.

    Attributes:
        value: The estimate.
        luck: How far each row's own luck moved it.
        exposure: How far each row's luck could have: its weight times the error usual there.
        bias: The likely size of the models' error.
        unknown: How much is at stake in decisions that the log says nothing about.
        steps: The discounted number of decisions.
        unsupported: How many of those the log says nothing about.
    """

    value: float
    luck: Floats
    exposure: Floats
    bias: float = 0.0
    unknown: float = 0.0
    steps: float = 0.0
    unsupported: float = 0.0

    @classmethod
    def mean(cls, values: Floats, shares: Floats, rows: Ints, n_rows: int) -> Self:
        """Return the weighted mean of values that each belong to a row."""
        value = float(shares @ values)
        luck = np.bincount(rows, shares * (values - value), n_rows).astype(np.float64)
        return cls(value, luck, np.zeros(n_rows))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(mine + vars(other)[name] for name, mine in vars(self).items()))

    def __sub__(self, other: Self) -> Self:
        return replace(self + other * -1, bias=float(np.hypot(self.bias, other.bias)))

    def __mul__(self, factor: float) -> Self:
        signed = (self.value, self.luck, self.exposure)
        sizes = (self.bias, self.unknown, self.steps, self.unsupported)
        return type(self)(*(part * factor for part in signed), *(s * abs(factor) for s in sizes))  # type: ignore[arg-type]

    def estimate(self, piece: Ints, method: str = "") -> Estimate:
        """Return the interval, taking the luck of different pieces of the log as independent."""
        seen = np.square(np.bincount(piece, self.luck))
        expected = np.bincount(piece, np.square(self.exposure))
        count = int(np.count_nonzero(seen + expected))
        # A few heavy rows may all have been unremarkable, so what they could have done counts too.
        variance = max(seen.sum() * count / max(count - 1, 1), expected.sum())
        parts = (seen + expected) / ((seen + expected).sum() or 1)
        freedom = np.clip(2 / (np.square(parts).sum() or 1), 2, max(count - 1, 2))
        noise = stdtrit(freedom, 0.975) * np.sqrt(variance)
        reach = float(np.hypot(noise, 1.96 * self.bias) + self.unknown)
        share = min(self.unsupported / (self.steps or 1), 1)
        value = float(self.value)
        return Estimate(value, value - reach, value + reach, method, float(share))
