"""What a family of units must offer."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np


@dataclass(frozen=True)
class Setting:
    """One knob of a controller: the range that sites set it in, and the range worth tuning over."""

    sites: tuple[float, float]
    tuning: tuple[float, float]


@dataclass(frozen=True)
class Lookahead:
    """The planner holds each action for each of `holds` steps, in `draws` futures of `steps`."""

    steps: int
    holds: tuple[int, ...] = (1, 2, 4)
    draws: int = 1
    """With one draw, the future is the one without noise."""


class Family:
    """A simulator whose parameters differ between units, and the controller that runs them.

    Every method takes a batch, with one row per episode. A state is all that the simulator needs,
    and an observation is the part of it that is logged.
    """

    name: str
    columns: tuple[str, ...]
    n_actions: int
    gamma: float
    horizon: int
    """Episodes are cut here, where gamma ** horizon is about 0.05."""
    parameters: dict[str, tuple[float, float]]
    """Each unit draws these uniformly."""
    settings: dict[str, Setting]
    n_episodes = 200
    """How many episodes a score is the mean of."""
    n_sources = 6
    n_noises = 0
    """How many standard normal draws a step takes."""
    lookahead = None
    """How far the planner looks, if the simulator can be copied and gains from one."""

    def start(self, unit, n, rng):
        """Return `n` first states."""
        raise NotImplementedError

    def step(self, unit, states, actions, noise):
        """Return the next states, the rewards, and which episodes ended."""
        raise NotImplementedError

    def control(self, observations, **settings):
        """Return the controller's actions. A setting is one number, or one per row."""
        raise NotImplementedError

    def observe(self, states):
        return states

    def rng(self, seed, purpose):
        """Return a generator of its own for each seed and purpose."""
        return np.random.default_rng([seed, crc32(f"{self.name} {purpose}".encode())])

    def unit(self, seed, number=0):
        """Return a unit's parameters. Unit 0 is the target."""
        rng = self.rng(seed, f"unit {number}")
        return {name: rng.uniform(*bounds) for name, bounds in self.parameters.items()}

    def site_settings(self, seed, kind, number=0):
        """Return how a unit's controller is set. Under `same`, all are set like the target's."""
        rng = self.rng(seed, f"settings {0 if kind == 'same' else number}")
        return {name: rng.uniform(*setting.sites) for name, setting in self.settings.items()}


def nearest(levels, wanted):
    """Return the index of the level nearest to each wanted value."""
    return np.abs(np.asarray(wanted)[:, None] - levels).argmin(axis=1)


def never(states):
    return np.zeros(len(states), bool)
