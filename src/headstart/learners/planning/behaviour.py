"""Imitating the controller that wrote a unit's log, with the help of the other units' logs."""

import numpy as np

from headstart.approximators.base import Inputs
from headstart.approximators.network import LOGISTIC, Network, annealed
from headstart.approximators.network.values import Layers
from headstart.learners.planning.world import favouring
from headstart.models.space import Space

MOST_ROWS, N_STEPS, OWN_SHARE = 20_000, 1_000, 0.25
STEADY = 0.7
"""A log follows a rule if one action for each state matches this share of held-out rows."""


def imitate(space: Space, logged: Inputs, n_own: int, rng: np.random.Generator) -> Layers | None:
    """Return the log odds of each action under unit 0's rule, or None if it follows none.

    Units run the same kind of rule with other settings, so each gets a vector, as in the model.
    """
    features, action = logged.features, logged.action
    unit = np.zeros_like(action) if logged.task is None else logged.task
    weight = favouring(logged.weight, n_own, OWN_SHARE)
    rows = np.sort(rng.permutation(len(action))[:MOST_ROWS])
    inputs, n_actions = space.standardise(features[rows]), len(space.actions)
    action, unit, is_test = action[rows], unit[rows], np.arange(len(rows)) % 6 == 5
    network = Network.draw(
        inputs.shape[1], np.full(n_actions, LOGISTIC), rng, int(unit.max()) + 1, 3, width=48
    )
    network.vectors[:] = rng.normal(0, 0.1, network.vectors.shape)
    taken, rates = (
        action[:, None] == np.arange(n_actions),
        annealed(0.02, min(N_STEPS, 200 + len(rows) // 2)),
    )
    network.train(inputs, taken, rates, rng, weight=weight[rows] * ~is_test, group=unit, decay=0.02)
    guesses = network(np.column_stack([inputs, network.vectors[unit]])[is_test]).argmax(axis=1)
    if (
        not is_test.any()
        or np.average(guesses == action[is_test], weights=weight[rows][is_test]) < STEADY
    ):
        return None
    return Layers.of(network.for_group(0), inputs.shape[1])
