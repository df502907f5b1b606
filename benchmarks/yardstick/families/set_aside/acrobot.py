"""Gymnasium's Acrobot."""

import numpy as np
from gymnasium.envs.classic_control.acrobot import AcrobotEnv

from benchmarks.yardstick.families.physics import runge_kutta
from benchmarks.yardstick.family import Family, Lookahead, Setting


class Acrobot(Family):
    """Sites push with the elbow's swing, but rest when it is very slow or fast."""

    name = "acrobot"
    columns = ("cosine_1", "cosine_2", "sine_1", "sine_2", "spin_1", "spin_2")
    n_actions, gamma, horizon, n_episodes = 3, 0.99, 300, 64
    lookahead = Lookahead(100, holds=(1,))
    parameters = {"LINK_MASS_1": (0.7, 1.3), "LINK_MASS_2": (0.7, 1.3), "LINK_MOI": (0.7, 1.3)}
    settings = {
        "shoulder": Setting((-0.6, 0), (-4, 1)),
        "lead": Setting((-1, 0.5), (-2, 2)),
        "slack": Setting((0, 0.02), (0, 0.02)),
        "limit": Setting((4, 8), (10, 40)),
    }

    def __init__(self):
        self.env = AcrobotEnv()

    def start(self, unit, n, rng):
        return rng.uniform(-0.1, 0.1, (n, 4))

    def step(self, unit, states, actions, noise):
        env, torques = self.env, actions - 1.0
        vars(env).update(unit)
        reached = runge_kutta(lambda x: env._dsdt([*x, torques])[:4], states.T, env.dt).T
        fastest = np.array([env.MAX_VEL_1, env.MAX_VEL_2])
        reached[:, 2:] = np.clip(reached[:, 2:], -fastest, fastest)
        ended = -np.cos(reached[:, 0]) - np.cos(reached[:, 0] + reached[:, 1]) > 1
        return reached, ended - 1.0, ended

    def observe(self, states):
        return np.column_stack([np.cos(states[:, :2]), np.sin(states[:, :2]), states[:, 2:]])

    def control(self, observations, shoulder, lead, slack, limit):
        _, _, _, sine_2, spin_1, spin_2 = observations.T
        swing = spin_2 + shoulder * spin_1 + lead * sine_2
        return 1 + np.sign(swing).astype(int) * ((np.abs(swing) > slack) & (np.abs(swing) < limit))
