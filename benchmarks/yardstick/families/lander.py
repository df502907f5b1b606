"""Gymnasium's LunarLander, on Box2D."""

import numpy as np
from gymnasium.envs.box2d.lunar_lander import LunarLander

from benchmarks.yardstick.family import Family, Setting, never

IDLE, LEFT, MAIN, RIGHT = range(4)


class Lander(Family):
    """Sites come down fast and steer loosely. A state is a running simulator and its reading."""

    name = "lander"
    columns = ("x", "y", "x_speed", "y_speed", "angle", "spin", "left_leg", "right_leg")
    n_actions, gamma, horizon, n_episodes = 4, 0.98, 150, 24
    frames = 3
    """An action is held for this many of the simulator's steps."""
    parameters = {"gravity": (-11.5, -7), "density": (4, 5.5)}
    settings = {
        "touchdown": Setting((0.25, 0.55), (0, 0.4)),
        "descent": Setting((0.3, 0.9), (0.2, 1.2)),
        "homing": Setting((0, 0.3), (0, 1)),
        "braking": Setting((0.1, 0.6), (0.3, 1.5)),
        "damping": Setting((0.5, 1.5), (0.5, 2.5)),
        "slack": Setting((0.1, 0.3), (0.02, 0.25)),
    }

    def start(self, unit, n, rng):
        states = np.empty((n, 2), object)
        for row, seed in enumerate(rng.integers(2**31, size=n).tolist()):
            env = LunarLander(gravity=unit["gravity"])
            states[row] = env, env.reset(seed=seed)[0]
            env.lander.fixtures[0].density = unit["density"]
            env.lander.ResetMassData()
        return states

    def step(self, unit, states, actions, noise):
        rewards, ended = np.zeros(len(states)), never(states)
        for row, action in enumerate(actions.tolist()):
            for _ in range(self.frames):
                states[row, 1], reward, ended[row], *_ = states[row, 0].step(action)
                rewards[row] += reward
                if ended[row]:
                    break
        return states, rewards, ended

    def observe(self, states):
        return np.array(list(states[:, 1]), float)

    def control(self, observations, touchdown, descent, homing, braking, damping, slack):
        x, y, x_speed, y_speed, angle, spin, left_leg, right_leg = observations.T
        turn = np.clip(homing * x + braking * x_speed, -0.4, 0.4) - angle - damping * spin
        excess_speed = -y_speed - touchdown - descent * np.maximum(y, 0)
        landed = left_leg + right_leg > 0
        return np.select(
            [landed, excess_speed > np.abs(turn) / 2, turn > slack, turn < -slack],
            [IDLE, MAIN, LEFT, RIGHT],
            IDLE,
        )
