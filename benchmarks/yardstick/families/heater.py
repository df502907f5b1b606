"""The Temperature Control Lab's model: a heater, a neighbour, and slow sensors."""

import io
from contextlib import redirect_stdout

import numpy as np
from scipy.special import ndtr
from tclab import TCLabModel

from benchmarks.yardstick.family import Family, Lookahead, Setting, nearest, never

SECONDS, SENSOR_NOISE, SET_POINTS, CHANGE_CHANCE = 20, 0.1, (35, 55), 1 / 30


class Heater(Family):
    """Sites use a proportional rule. The state is incomplete: the heaters' own heat is hidden."""

    name = "heater"
    columns = ("temperature", "set_point")
    powers = np.linspace(0, 100, 5)
    n_actions, gamma, horizon, n_episodes, n_noises = len(powers), 0.95, 60, 120, 3
    lookahead = Lookahead(12, holds=(1, 2))
    parameters = {"_P1": (150, 255), "Ta": (15, 27), "_Q2": (0, 80)}
    settings = {
        "bias": Setting((20, 50), (10, 70)),
        "gain": Setting((1, 3), (0, 40)),
        "feedforward": Setting((0, 0), (0, 3)),
    }

    def __init__(self):
        with redirect_stdout(io.StringIO()):  # It announces itself.
            self.lab = TCLabModel(synced=False)
        self.lab.maxstep = 2

    def start(self, unit, n, rng):
        warmth = rng.uniform(unit["Ta"], 55, n)
        set_point = rng.uniform(*SET_POINTS, n)
        return np.column_stack([warmth, set_point, warmth, warmth, np.full(n, unit["Ta"])])

    def step(self, unit, states, actions, noise):
        lab = self.lab
        vars(lab).update(unit, _Q1=self.powers[actions], _T2=0, tlast=0)
        _, set_point, lab._T1, lab._H1, lab._H2 = states.T.copy()
        lab.update(SECONDS)
        reading = lab._T1 + SENSOR_NOISE * noise[:, 0]
        rewards = -np.abs(reading - set_point)
        changes, drawn = ndtr(noise[:, 1:]).T
        set_point = np.where(
            changes < CHANGE_CHANCE, np.interp(drawn, (0, 1), SET_POINTS), set_point
        )
        reached = np.column_stack([reading, set_point, lab._T1, lab._H1, lab._H2])
        return reached, rewards, never(states)

    def observe(self, states):
        return states[:, :2]

    def control(self, observations, bias, gain, feedforward):
        temperature, set_point = observations.T
        wanted = bias + gain * (set_point - temperature) + feedforward * (set_point - 45)
        return nearest(self.powers, wanted)
