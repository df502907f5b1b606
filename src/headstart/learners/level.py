"""Taking a constant off the rewards, where it cannot change what is best.

If every step lasts as long and nothing ends, adding c to each reward adds c / (1 − γ) to each
value. Learning without it keeps tolerances, penalties and rounding on the scale of the differences
between actions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from headstart.approximators.base import QFunction
from headstart.approximators.forest import Forest
from headstart.approximators.linear import LinearQ
from headstart.approximators.multi_task.shared import SharedFeatures
from headstart.approximators.network.values import NetworkValues
from headstart.arrays import Floats
from headstart.data.transitions import Transitions

FAR = 10
"""Rewards lie far from zero if their median is this many times their range."""


@dataclass(frozen=True)
class Level:
    """A reward for each usual step, and the value of earning it for as long as the task lasts."""

    reward: float = 0.0
    value: float = 0.0

    @classmethod
    def of(
        cls, rows: Transitions, gamma: float, *, steps: int | None = None, if_far: bool = False
    ) -> Self:
        """Return the median reward, or zero where a constant would change the policy.

        Args:
            steps: How many steps count, if not all.
            if_far: Return zero unless the rewards are far from it. A published method that
                shrinks values towards zero then runs as printed.
        """
        discount = rows.discount(gamma)
        if not len(rows) or np.ptp(discount) > 0 or (discount[0] == 1 and steps is None):
            return cls()
        reward, carry = float(np.quantile(rows.reward, 0.5, method="lower")), float(discount[0])
        if if_far and abs(reward) <= FAR * np.ptp(rows.reward):
            return cls()
        worth = 1 / (1 - carry) if steps is None else float(np.sum(carry ** np.arange(steps)))
        return cls(reward, reward * worth)

    @classmethod
    def shared(cls, tasks: Sequence[Transitions], gamma: float, steps: int | None) -> Self:
        """Return the level of the first task that has rows, if no task's policy depends on it."""
        logs = [rows for rows in tasks if len(rows)]
        is_even = logs and np.ptp(np.concatenate([rows.discount(gamma) for rows in logs])) == 0
        return cls.of(logs[0], gamma, steps=steps) if is_even else cls()

    def remove(self, rows: Transitions) -> Transitions:
        """Return the rows with the level taken off their rewards."""
        return rows.replace(reward=rows.reward - self.reward) if self.reward else rows

    def restore(self, q_function: QFunction) -> QFunction:
        """Return values that were learned without the level, with it, in the same form."""
        if not self.value:
            return q_function
        if isinstance(q_function, Forest):
            return replace(q_function, values=q_function.values + self.value)
        if isinstance(q_function, NetworkValues):
            return replace(q_function, value=q_function.value.affine(1, self.value))
        if isinstance(q_function, LinearQ):
            return replace(q_function, offset=q_function.offset + self.value)
        if isinstance(q_function, SharedFeatures):
            tasks = (replace(task, offset=task.offset + self.value) for task in q_function.tasks)
            return replace(q_function, tasks=tuple(tasks))
        return _Raised(q_function, self.value)


@dataclass(frozen=True)
class _Raised:
    q_function: QFunction
    value: float

    def __call__(self, features: Floats) -> Floats:
        return self.q_function(features) + self.value
