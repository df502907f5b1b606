"""Imitating the controller that wrote a unit's log, with the help of the other units' logs."""

import numpy as np

from headstart.approximators.base import Inputs
from headstart.approximators.network import LOGISTIC, Network, annealed
from headstart.approximators.network.values import Layers
from headstart.learners.planning.world import favouring
from headstart.models.space import Space

MOST_ROWS, N_STEPS, OWN_SHARE = 20_000, 1_000, 0.25
STEADY = 0.7
"""A log follows a rule if one action for each state matches this share of its rows."""


def imitate(space: Space, logged: Inputs, n_own: int, rng: np.random.Generator) -> Layers | None:
    """Return the log odds of each action under unit 0's rule, or None if it follows none.

    Units run the same kind of rule with other settings, so each gets a vector, as in the model.
    """
    features, action = logged.features, logged.action
    unit = np.zeros_like(action) if logged.task is None else logged.task
    weight = favouring(logged.weight, n_own, OWN_SHARE)
    rows = rng.choice(len(action), MOST_ROWS, p=weight / weight.sum())
    inputs, n_actions = space.standardise(features[rows]), len(space.actions)
    losses, n_steps = np.full(n_actions, LOGISTIC), min(N_STEPS, 200 + len(action) // 2)
    network = Network.draw(inputs.shape[1], losses, rng, int(unit.max()) + 1, 3, width=48)
    network.vectors[:] = rng.normal(0, 0.1, network.vectors.shape)
    taken = action[rows, None] == np.arange(n_actions)
    network.train(inputs, taken, annealed(0.02, n_steps), rng, group=unit[rows], decay=0.02)
    own, rule = unit[rows] == 0, network.for_group(0)
    agrees = rule(inputs[own]).argmax(axis=1) == action[rows][own]
    return Layers.of(rule, inputs.shape[1]) if agrees.mean() > STEADY else None
