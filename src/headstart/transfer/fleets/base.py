"""The contract of a fleet method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from headstart.data.transitions import Transitions, concatenate
from headstart.errors import HeadstartError
from headstart.learners.fqi import FQI
from headstart.learners.planning.selection import MODEL_FREE, Choice
from headstart.policy.policy import Policy
from headstart.transfer.samples.base import SourceUse

UNPLANNED = Choice(MODEL_FREE, "This fleet method does not plan.")


@dataclass(frozen=True)
class UnitFit:
    """One task's result.

    Attributes:
        policy: Its policy.
        converged: Whether its values stopped changing.
        sources: What became of each task on its shortlist, where it had one.
        choice: Which candidate became its policy, and why.
        untried_actions: The actions that it is advised to take but only other tasks logged.
    """

    policy: Policy
    converged: bool
    sources: Mapping[str, SourceUse] = field(default_factory=dict)
    choice: Choice = UNPLANNED
    untried_actions: Sequence[Any] = ()


@dataclass(frozen=True)
class UnitFits:
    """What a method hands back.

    Attributes:
        units: Each task's result, or a sentence on why it has none.
        joint: Where the tasks were fitted at once, a policy whose values are `SharedFeatures`.
    """

    units: Mapping[str, UnitFit | str]
    joint: Policy | None = None


@runtime_checkable
class FleetMethod(Protocol):
    """A way to give every task a policy."""

    def fit_fleet(self, tasks: Mapping[str, Transitions], learner: FQI) -> UnitFits:
        """Fit the tasks, which all have rows and share their columns and actions.

        `learner` is unfitted and holds the user's settings. Its `random_state` is a number.
        """


def stack(tasks: Mapping[str, Transitions]) -> Transitions:
    """Return every task's rows, labelled with the task's position."""
    rows = concatenate(part.replace(task=None) for part in tasks.values())
    return rows.replace(task=np.repeat(range(len(tasks)), [len(part) for part in tasks.values()]))


def explain(error: Exception) -> str:
    """Return why a task failed."""
    return str(error) if isinstance(error, HeadstartError) else f"{type(error).__name__}: {error}"
