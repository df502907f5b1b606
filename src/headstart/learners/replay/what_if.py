"""Replaying logged rows under every action."""

from dataclasses import dataclass

import numpy as np

from headstart.approximators.base import Inputs
from headstart.arrays import Bools, Floats, Ints
from headstart.learners.replay.outcomes import OutcomeModel

MOST_DECISIONS = 200_000
BLUR = 0.1
"""How far borrowed values of a controlled column are moved, in standard deviations."""
NEARBY = 0.25
"""How close a logged value of a controlled column must be to vouch for another, likewise."""
FRINGE_COST = 16.0
"""A state with n logged rows nearby loses this many of the reward's errors, divided by n + 2."""


@dataclass(frozen=True)
class Replayed:
    """States, each followed up under every action, and once more for its *weather*.

    The weather is the logged next state with the controlled columns set to typical values, so
    it is the same whatever the agent did, then or earlier.

    Attributes:
        features: The states. The first `n_distinct` come from different logged rows.
        reward: A row per state; a column per action, and a last one of zeros for the weather.
        continues: The chance of going on, laid out like `reward`.
        next_features: The state that follows each entry of `reward`, row by row.
        controlled: Which columns the agent influences.
    """

    features: Floats
    reward: Floats
    continues: Floats
    next_features: Floats
    controlled: Bools
    n_distinct: int


def replay(
    inputs: Inputs, model: OutcomeModel, n_states: int, rng: np.random.Generator
) -> Replayed:
    """Follow up logged states, and logged weather met in other states, under every action."""
    n_actions, controlled = inputs.n_actions, model.controlled
    rows = _resample(inputs.weight, min(n_states, MOST_DECISIONS // n_actions), rng)
    is_first = np.zeros(len(rows), np.bool_)
    is_first[np.unique(rows, return_index=True)[1]] = True
    rows, n_distinct = np.concatenate([rows[is_first], rows[~is_first]]), int(is_first.sum())

    # A row that is used again starts from other logged values of the controlled columns.
    features = inputs.features[rows]
    others = inputs.features[rng.choice(rows, len(rows) - n_distinct)]
    for scatter, column in zip(model.scatters, np.flatnonzero(controlled), strict=True):
        blur = BLUR * features[:, column].std() * rng.standard_normal(len(others))
        features[n_distinct:, column] = scatter.snap(others[:, column] + blur)

    typical = np.quantile(features, 0.5, axis=0, method="nearest")
    starts = features[:, None].repeat(n_actions + 1, axis=1)
    starts[:, -1, controlled] = typical[controlled]
    action = np.tile(np.arange(n_actions + 1) % n_actions, len(rows))
    outcome = model.predict(starts.reshape(len(action), -1), action)
    # One draw of luck serves all the actions of a state.
    luck = rng.random((len(rows), controlled.sum())).repeat(n_actions + 1, axis=0)
    logged = inputs.next_features[rows].repeat(n_actions + 1, axis=0)
    arrived = model.arrive(logged, outcome.controlled, action, luck)
    arrived[n_actions :: n_actions + 1, controlled] = typical[controlled]
    reward, continues = (
        part.reshape(len(rows), -1) for part in (outcome.reward, outcome.continues)
    )
    reward -= model.reward_error * _fringe_costs(features[:, controlled], n_distinct)[:, None]
    reward[:, -1] = 0
    return Replayed(features, reward, continues, arrived, controlled, n_distinct)


def _fringe_costs(controlled: Floats, n_logged: int) -> Floats:
    """Return what each state loses for having few logged ones, which come first, near it.

    A planner drifts to wherever its model is too hopeful, and that is mostly at the edge of the
    log: a stock that runs out looks harmless if it never did.
    """
    fewest = np.full(len(controlled), n_logged)
    for values in controlled.T:
        logged = np.sort(values[:n_logged])
        reach = NEARBY * logged.std()
        near = np.searchsorted(logged, values + reach, "right")
        fewest = np.minimum(fewest, near - np.searchsorted(logged, values - reach))
    costs = FRINGE_COST / (fewest + 2)
    # Centred, or ending the episode would pay.
    return np.asarray(costs - costs[:n_logged].mean())


def _resample(weight: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Return rows in proportion to their weight, as evenly as possible, in random order."""
    order = rng.permutation(len(weight))
    marks = (np.arange(count) + rng.random()) / count * weight.sum()
    return rng.permutation(order[np.searchsorted(weight[order].cumsum()[:-1], marks)])
