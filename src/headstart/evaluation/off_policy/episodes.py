"""How a log's rows follow each other."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from headstart.arrays import Floats, Ints
from headstart.data.columns import same_states
from headstart.data.transitions import Transitions

FEWEST_PIECES = 24
"""Long episodes are cut until a log has about this many pieces, whose luck can be compared."""


@dataclass(frozen=True)
class Episodes:
    """The episodes of a log.

    Attributes:
        episode: Each row's episode, numbered from 0.
        step: Each row's position in its episode.
        successor: The row that starts where each row ended, or −1.
    """

    episode: Ints
    step: Ints
    successor: Ints

    @classmethod
    def of(cls, rows: Transitions) -> Self:
        """Find the episodes. A terminal row ends one, even if its label goes on."""
        label = rows.episode_index()
        order = np.argsort(label, kind="stable")
        before, after = order[:-1], order[1:]
        goes_on = (label[before] == label[after]) & ~rows.terminal[before]
        joins = goes_on & same_states(rows.next_state[before], rows.state[after])
        episode, step, successor = np.full((3, len(rows)), -1)
        is_first = np.append(True, ~goes_on)
        episode[order] = np.cumsum(is_first) - 1
        step[order] = np.arange(len(rows)) - np.flatnonzero(is_first)[episode[order]]
        successor[before[joins]] = after[joins]
        return cls(episode, step, successor)

    @cached_property
    def first(self) -> Ints:
        """The row that starts each episode."""
        rows = np.flatnonzero(self.step == 0)
        return rows[np.argsort(self.episode[rows])]

    @cached_property
    def piece(self) -> Ints:
        """Each row's stretch of consecutive rows: its episode, unless there are too few."""
        return self.cut(int(np.ceil(len(self.step) / FEWEST_PIECES))).episode

    def returns(self, reward: Floats, carry: Floats) -> Floats:
        """Return the discounted sum of the rewards from each row to the end of its run."""
        for ahead, discount in self._leaps(carry):
            reward = reward + discount * reward[ahead]
        return reward

    def flow(self, mass: Floats, carry: Floats) -> Floats:
        """Return how much of the mass that starts at each row passes through each, discounted."""
        for ahead, discount in self._leaps(carry):
            mass = mass + np.bincount(ahead, discount * mass, len(mass))
        return mass

    def cut(self, length: int) -> Self:
        """Return the episodes, with any that is twice this long cut into even parts."""
        lengths = np.bincount(self.episode)
        parts = np.maximum(lengths // length, 1)
        part = self.step * parts[self.episode] // lengths[self.episode]
        episode = (np.cumsum(parts) - parts)[self.episode] + part
        start = np.full(parts.sum(), len(episode))
        np.minimum.at(start, episode, self.step)
        successor = np.where(episode[self.successor] == episode, self.successor, -1)
        return type(self)(episode, self.step - start[episode], successor)

    def _leaps(self, carry: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Yield the row 1, 2, 4, ... steps on from each, and its discount, or 0 for none."""
        ahead, discount = self.successor.clip(0), carry * (self.successor >= 0)
        while discount.any():
            yield ahead, discount
            ahead, discount = ahead[ahead], discount * discount[ahead]


def is_stream(rows: Transitions) -> bool:
    """Return whether the rows are of a system that just runs on, and so has no first state."""
    return not rows.terminal.any() and (rows.is_stream or not rows.episode_index().any())


def find_starts(rows: Transitions, episodes: Episodes) -> Ints:
    """Return the rows over whose states a value is averaged: the first ones, or a stream's all."""
    return np.arange(len(rows)) if is_stream(rows) else episodes.first
