"""The contract of a sample-transfer method."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np

from headstart.approximators.base import Approximator
from headstart.arrays import Floats
from headstart.data.transitions import Transitions, concatenate
from headstart.models.fitting import ModelledUnit

TARGET = ""
"""The task label of the target's own rows among the transferred ones."""


@dataclass(frozen=True)
class SourceUse:
    """What became of one source.

    Attributes:
        verdict: A few words, such as "used as is" or "dropped".
        weight: How much each of its rows counts, where a target row counts 1.
        evidence: A sentence on why.
        compliance: Its share of the sources' compliance with the target, where measured.
        relevance: Each of its rows' relevance, where measured.
        corrections: For each outcome that was corrected, by column name, the typical shift.
        relabelled: The target's action for each of its actions that was renamed, as text.
    """

    verdict: str
    weight: Floats = field(repr=False)
    evidence: str = ""
    compliance: float | None = None
    relevance: Floats | None = field(default=None, repr=False)
    corrections: Mapping[str, float] = field(default_factory=dict)
    relabelled: Mapping[str, str] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        """The number of rows that the source offered."""
        return len(self.weight)

    @property
    def effective_rows(self) -> float:
        """How many target rows its borrowed rows count for."""
        return float(self.weight.sum())


@dataclass(frozen=True)
class Borrowed:
    """What a method hands to the learner.

    Attributes:
        transitions: The rows to learn from, as `combine` makes them.
        sources: What became of each source.
        regressor: An approximator to fit them with, if the method needs its own. In its
            `Inputs.task` the target is task 0.
        unit: A model of the target for the learner to plan in, if the method made one.
    """

    transitions: Transitions
    sources: Mapping[str, SourceUse]
    regressor: Approximator | None = None
    unit: ModelledUnit | None = None


@runtime_checkable
class SampleMethod(Protocol):
    """A way to choose, weight or correct source rows."""

    def transfer(
        self,
        target: Transitions,
        sources: Mapping[str, Transitions],
        rng: np.random.Generator,
        n_threads: int,
    ) -> Borrowed:
        """Return the rows to learn from.

        The target and the sources share their columns and actions. Every source has rows, and
        there is at least one source. The target may have no rows.
        """


def combine(target: Transitions, borrowed: Mapping[str, Transitions]) -> Transitions:
    """Return the target's rows, then the borrowed ones, with each row's origin as its task."""
    parts = {TARGET: target, **borrowed}
    joined = concatenate(part.replace(task=None) for part in parts.values())
    return joined.replace(task=np.repeat(list(parts), [len(part) for part in parts.values()]))
