"""Gymnasium's classic control tasks."""

import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from gymnasium.envs.classic_control.mountain_car import MountainCarEnv
from gymnasium.envs.classic_control.pendulum import PendulumEnv

from benchmarks.yardstick.family import Family, Lookahead, Setting, nearest, never


class CartPole(Family):
    """Sites watch the pole alone, with little damping and a tilted sensor, so the cart drifts."""

    name = "cartpole"
    columns = ("position", "velocity", "angle", "spin")
    n_actions, gamma, horizon = 2, 0.99, 300
    parameters = {"length": (0.3, 0.9), "masscart": (0.7, 1.5), "force_mag": (7, 13)}
    settings = {
        "damping": Setting((0.005, 0.03), (0, 1)),
        "tilt": Setting((-0.06, 0.06), (-0.02, 0.02)),
        "centring": Setting((0, 0), (0, 0.1)),
        "braking": Setting((0, 0), (0, 0.2)),
    }

    def __init__(self):
        self.env = CartPoleVectorEnv()

    def start(self, unit, n, rng):
        return rng.uniform(-0.05, 0.05, (n, 4))

    def step(self, unit, states, actions, noise):
        env, n = self.env, len(states)
        vars(env).update(unit, state=states.T, steps=np.zeros(n, int), prev_done=never(states))
        env.total_mass, env.polemass_length = env.masscart + env.masspole, env.masspole * env.length
        env.action_space = _Anything()
        _, rewards, ended, _, _ = env.step(actions)
        return env.state.T, rewards.astype(float), ended

    def control(self, observations, damping, tilt, centring, braking):
        position, velocity, angle, spin = observations.T
        return angle + damping * spin + centring * position + braking * velocity > tilt


class Pendulum(Family):
    """Sites pump energy until the pole is near the top, then hold it with a PD rule."""

    name = "pendulum"
    columns = ("cosine", "sine", "spin")
    torques = np.linspace(-2, 2, 5)
    n_actions, gamma, horizon = len(torques), 0.97, 100
    lookahead = Lookahead(40, holds=(1, 4, 12))
    parameters = {"m": (0.7, 1.3), "l": (0.7, 1.3)}
    settings = {
        "pumping": Setting((0.2, 0.8), (0, 4)),
        "inertia": Setting((0.015, 0.05), (0.01, 0.06)),
        "catch": Setting((0.6, 0.95), (0, 1)),
        "stiffness": Setting((4, 10), (2, 25)),
        "damping": Setting((0.2, 1), (0, 6)),
    }

    def __init__(self):
        self.env = PendulumEnv()

    def start(self, unit, n, rng):
        return rng.uniform([-np.pi, -1], [np.pi, 1], (n, 2))

    def step(self, unit, states, actions, noise):
        vars(self.env).update(unit, state=states.T)
        _, rewards, *_ = self.env.step(self.torques[actions][None])
        return self.env.state.T, rewards, never(states)

    def observe(self, states):
        return np.column_stack([np.cos(states[:, 0]), np.sin(states[:, 0]), states[:, 1]])

    def control(self, observations, pumping, inertia, catch, stiffness, damping):
        cosine, sine, spin = observations.T
        lacking = 1 - cosine - inertia * spin**2
        holding = -stiffness * sine - damping * spin
        return nearest(self.torques, np.where(cosine > catch, holding, pumping * lacking * spin))


class MountainCar(Family):
    """Sites push the way the car rolls, but coast above a speed limit for each direction."""

    name = "mountain-car"
    columns = ("position", "velocity")
    n_actions, gamma, horizon, n_episodes = 3, 0.98, 150, 30
    frames = 4
    """An action is held for this many of the simulator's steps."""
    lookahead = Lookahead(45, holds=(1, 5))
    parameters = {"force": (0.0007, 0.0014), "gravity": (0.002, 0.003)}
    settings = {
        "forward_limit": Setting((0.025, 0.045), (0.04, 0.1)),
        "reverse_limit": Setting((0.008, 0.025), (0.02, 0.1)),
        "lead": Setting((0, 0), (-0.03, 0.03)),
        "bias": Setting((0, 0), (-0.005, 0.005)),
    }

    def __init__(self):
        self.env = MountainCarEnv()
        self.env.action_space = _Anything()

    def start(self, unit, n, rng):
        return np.column_stack([rng.uniform(-0.6, -0.4, n), np.zeros(n)])

    def step(self, unit, states, actions, noise):
        vars(self.env).update(unit)
        reached, ended = np.empty_like(states), never(states)
        for row, action in enumerate(actions.tolist()):
            self.env.state = states[row].tolist()
            ended[row] = any(self.env.step(action)[2] for _ in range(self.frames))
            reached[row] = self.env.state
        return reached, np.full(len(states), -1.0), ended

    def control(self, observations, forward_limit, reverse_limit, lead, bias):
        position, velocity = observations.T
        forward = velocity - lead * (position + 0.5) >= bias
        return np.where(forward, 1 + (velocity < forward_limit), velocity < -reverse_limit)


class _Anything:
    """An action space that admits batches of any size, and takes no time to check them."""

    def contains(self, _):
        return True
