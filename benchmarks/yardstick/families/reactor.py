"""An exothermic stirred-tank reactor, from PC-Gym."""

import numpy as np

from benchmarks.yardstick.families.physics import pcgym_models, runge_kutta, wander
from benchmarks.yardstick.family import Family, Lookahead, Setting, nearest

FEED, FEED_SPREAD, TRIP = 350, 2.0, 342
"""In kelvin. Above `TRIP` the reaction is running away, and the plant shuts down."""
MINUTES, TRIP_COST = 0.25, 40


class Reactor(Family):
    """Sites steer the concentration by a weak proportional rule, with the jacket kept cool."""

    name = "reactor"
    columns = ("concentration", "temperature", "feed_temperature", "set_point")
    jacket = np.linspace(290, 310, 5)
    n_actions, gamma, horizon, n_episodes, n_noises = len(jacket), 0.95, 60, 120, 1
    lookahead = Lookahead(12, holds=(1, 2))
    parameters = {"UA": (4.5e4, 6e4), "k0": (6e10, 8.5e10), "q": (90, 110)}
    settings = {
        "bias": Setting((296, 300), (296, 308)),
        "gain": Setting((20, 70), (0, 400)),
        "cooling": Setting((0.3, 0.8), (0, 3)),
        "feedforward": Setting((0, 0), (0, 250)),
    }

    def start(self, unit, n, rng):
        return rng.uniform([0.85, 318, FEED - 2, 0.8], [0.95, 326, FEED + 2, 0.9], (n, 4))

    def step(self, unit, states, actions, noise):
        model = pcgym_models().cstr(int_method="casadi", **unit)
        _, _, feed, set_point = states.T
        inputs = np.array([self.jacket[actions], feed, np.ones(len(states))])
        # The cap keeps a runaway finite. By then the plant has tripped.
        cap = [[np.inf], [TRIP + 20]]
        concentration, temperature = runge_kutta(
            lambda x: model(np.minimum(x, cap), inputs), states.T[:2], MINUTES, 2
        )
        feed = FEED + wander(feed - FEED, noise[:, 0], FEED_SPREAD, 0.9)
        tripped = temperature > TRIP
        rewards = np.where(tripped, -TRIP_COST, -20 * np.abs(concentration - set_point))
        return np.column_stack([concentration, temperature, feed, set_point]), rewards, tripped

    def control(self, observations, bias, gain, cooling, feedforward):
        concentration, temperature, _, set_point = observations.T
        wanted = bias + gain * (concentration - set_point) + feedforward * (0.85 - set_point)
        return nearest(self.jacket, wanted - cooling * (temperature - 327))
