"""What every learner offers once it is fitted."""

from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from headstart.approximators.base import Inputs
from headstart.arrays import Floats, Labels
from headstart.checks import check_shares
from headstart.data.encoder import Encoder
from headstart.data.labels import as_text
from headstart.data.privacy import without_strangers
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.files import PathLike
from headstart.fitted import check_fitted
from headstart.learners.completion import complete
from headstart.learners.summary import show_in_notebook
from headstart.policy.fleet import FleetPolicy
from headstart.policy.policy import Policy

Fitted = TypeVar("Fitted", Policy, FleetPolicy)


class Estimator(BaseEstimator, Generic[Fitted]):  # type: ignore[misc]
    """A scikit-learn estimator whose `fit` leaves a policy, or a fleet's, in `policy_`."""

    policy_: Fitted

    @property
    def actions_(self) -> Labels:
        """The actions that the policy chooses from, under the user's own labels."""
        return self._policy().actions_

    def save(self, path: PathLike) -> None:
        """Write the policy to a file that `headstart.load` reads."""
        self._policy().save(path)

    def _repr_html_(self) -> str | None:
        return show_in_notebook(self).get("text/html")

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return show_in_notebook(self)

    def _policy(self) -> Fitted:
        check_fitted(self, "policy_")
        return self.policy_


class Learner(Estimator[Policy]):
    """An estimator of one task's policy."""

    def predict(self, states: Any, allowed: ArrayLike | None = None) -> Labels:
        """Return the best action in each state, among those `allowed` if a mask is given."""
        return self._policy().predict(states, allowed)

    def q_values(self, states: Any) -> Floats:
        """Return each action's value in each state, one column per entry of `actions_`."""
        return self._policy().q_values(states)


def check_transitions(transitions: Any) -> Transitions:
    """Return the argument, or refuse it if it is something else, such as a data frame."""
    if not isinstance(transitions, Transitions):
        raise HeadstartError(
            f"Expected Transitions, not {type(transitions).__name__}. "
            "Make them with `headstart.read` or `headstart.Transitions`."
        )
    return transitions


def usable_rows(transitions: Transitions, gamma: float) -> Transitions:
    """Return the decisions that have weight, completed, under the actions and labels they hold."""
    check_shares(gamma=gamma)
    rows = check_transitions(transitions).decisions(gamma)
    rows = complete(rows if rows.weight.all() else rows[rows.weight > 0], gamma)
    if not len(rows):
        raise HeadstartError("There are no transitions to learn from.")
    rows = without_strangers(rows)
    taken = np.bincount(rows.action_index, minlength=len(rows.actions)) > 0
    return rows if taken.all() else rows.conform(rows.columns, rows.actions[taken])


def check_gamma(gamma: Any, rows: Transitions | None) -> None:
    """Refuse a discount that is out of range, or under which the rows' returns have no end."""
    check_shares(gamma=gamma)
    if gamma == 1 and rows is not None and not rows.terminal.any():
        raise HeadstartError(
            "With gamma = 1 and no terminal row, rewards add up without end. "
            "Mark the rows that end the task as terminal, or choose a gamma below 1."
        )


def as_inputs(rows: Transitions, encoder: Encoder) -> Inputs:
    """Return the encoded rows, with their tasks numbered in order of first appearance."""
    task = None
    if rows.task is not None:
        starts = np.flatnonzero(np.concatenate([[True], rows.task[1:] != rows.task[:-1]]))
        number: dict[str, int] = {}
        runs = [
            number.setdefault(as_text(name), len(number)) for name in rows.task[starts].tolist()
        ]
        task = np.repeat(runs, np.diff(starts, append=len(rows)))
    return Inputs(
        encoder(rows.state),
        rows.action_index,
        encoder(rows.reached),
        rows.weight,
        len(rows.actions),
        task,
    )
