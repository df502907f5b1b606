"""How a log's rows follow each other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from headstart.arrays import Bools, Ints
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

    @cached_property
    def unbroken(self) -> Bools:
        """Which rows are reached from their episode's first without a hole."""
        last = np.full(len(self.first), len(self.step))
        ends = self.successor < 0
        np.minimum.at(last, self.episode[ends], self.step[ends])
        return np.asarray(self.step <= last[self.episode])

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
