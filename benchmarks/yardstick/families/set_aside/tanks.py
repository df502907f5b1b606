"""The quadruple tank, from PC-Gym. Each pump mostly fills the tank above the other's."""

import numpy as np

from benchmarks.yardstick.families.physics import pcgym_models, runge_kutta
from benchmarks.yardstick.family import Family, Lookahead, Setting, nearest, never

SECONDS, PUMP_NOISE = 15, 0.05


class Tanks(Family):
    """Sites run two weak proportional loops, crossed, around a guess of the usual voltage."""

    name = "tanks"
    columns = ("level_1", "level_2", "level_3", "level_4", "set_point_1", "set_point_2")
    volts = np.array([3.0, 8.0, 13.0])
    n_actions, gamma, horizon, n_episodes, n_noises = len(volts) ** 2, 0.95, 60, 120, 2
    lookahead = Lookahead(20, holds=(1, 3))
    parameters = {
        "gamma_1": (0.15, 0.35),
        "gamma_2": (0.15, 0.35),
        "k1": (7e-4, 1e-3),
        "k2": (8e-4, 1.1e-3),
    }
    settings = {
        "bias_1": Setting((6.5, 9.5), (5, 12)),
        "bias_2": Setting((6.5, 9.5), (5, 12)),
        "gain": Setting((20, 60), (0, 150)),
        "direct": Setting((0, 0), (0, 100)),
        "damping": Setting((0, 0), (0, 30)),
    }

    def start(self, unit, n, rng):
        return rng.uniform([0.1] * 4 + [0.15, 0.2], [0.4, 0.4, 0.6, 0.5, 0.3, 0.35], (n, 6))

    def step(self, unit, states, actions, noise):
        model = pcgym_models().four_tank(int_method="casadi", **unit)
        volts = self.volts[np.array(divmod(actions, len(self.volts)))] * (1 + PUMP_NOISE * noise.T)
        levels = runge_kutta(lambda x: model(x, volts), states.T[:4], SECONDS).T
        rewards = -10 * np.abs(levels[:, :2] - states[:, 4:]).sum(axis=1)
        return np.column_stack([levels, states[:, 4:]]), rewards, never(states)

    def control(self, observations, bias_1, bias_2, gain, direct, damping):
        level_1, level_2, level_3, level_4, set_point_1, set_point_2 = observations.T
        error_1, error_2 = set_point_1 - level_1, set_point_2 - level_2
        pump_1 = bias_1 + gain * error_2 + direct * error_1 - damping * (level_4 - 0.25)
        pump_2 = bias_2 + gain * error_1 + direct * error_2 - damping * (level_3 - 0.4)
        return len(self.volts) * nearest(self.volts, pump_1) + nearest(self.volts, pump_2)
