"""Finding the actions that a unit is advised to take on other units' word alone."""

from typing import Any

import numpy as np

from headstart.data.columns import recode
from headstart.data.transitions import Transitions
from headstart.policy.policy import Policy


def untried_actions(policy: Policy, own: Transitions, learned: Transitions) -> list[Any]:
    """Return the actions that `own` never takes, but that the policy chooses in `learned`."""
    is_untried = ~np.isin(policy.find_actions(own), own.action_index[own.weight > 0])
    if not is_untried.any():
        return []
    values = policy.values_at(recode(learned.state, learned.columns, policy.columns))
    if learned.allowed is not None:
        values = np.where(learned.allowed[:, policy.find_actions(learned)], values, -np.inf)
    chosen = np.unique(values.argmax(axis=1)[learned.weight > 0])
    return list(policy.actions_[chosen[is_untried[chosen]]].tolist())
