"""A log, prepared once for every policy that is judged on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from headstart.arrays import Bools, Floats, Ints
from headstart.data.encoder import Encoder
from headstart.data.transitions import Transitions
from headstart.evaluation.off_policy.episodes import Episodes, find_starts, is_stream
from headstart.evaluation.off_policy.score import Estimate, Score
from headstart.learners.base import as_inputs
from headstart.learners.iteration import Backup
from headstart.learners.level import Level
from headstart.learners.support import Support, count_support, find_support
from headstart.learners.tabular import is_table

Rule = Callable[[Floats, Bools | None], Ints]
"""Given states and the actions allowed there, a position in the log's actions, or −1 if none."""


@dataclass(frozen=True)
class Visits:
    """Decisions that a policy takes, each with its discounted chance."""

    features: Floats
    action: Ints
    mass: Floats

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Return the decisions of all the parts."""
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(field) for field in fields))


class Log:
    """Completed rows, with what every estimator needs to know of them.

    Attributes:
        rows: The rows, with their `level` taken off the rewards. `estimate` adds it back.
        starts: The rows over whose states a value is averaged.
        carry: What the future counts for after each row.
    """

    def __init__(
        self,
        rows: Transitions,
        gamma: float,
        rng: np.random.Generator,
        n_threads: int = 1,
    ) -> None:
        self.level = Level.of(rows, gamma)
        rows = self.level.remove(rows)
        self.rows, self.gamma, self.rng, self.n_threads = rows, gamma, rng, n_threads
        self.episodes = Episodes.of(rows)
        self.is_stream, self.starts = is_stream(rows), find_starts(rows, self.episodes)
        self.encoder = Encoder.fit(rows.state, rows.columns)
        self.inputs = as_inputs(rows.replace(task=None), self.encoder)
        self.next_state: Floats = rows.reached
        self.backup = Backup.of(rows.replace(next_allowed=None), gamma)
        self.carry: Floats = self.backup.discount
        self.is_table = is_table(self.inputs, self.backup)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def without_actions(self) -> "Log":
        """The same rows as if there were one action: to do whatever was logged."""
        rows = self.rows.replace(
            actions=np.zeros(1),
            action_index=np.zeros(len(self), np.int64),
            allowed=None,
            next_allowed=None,
        )
        return Log(rows, self.gamma, self.rng, self.n_threads)

    @cached_property
    def support(self) -> Support | None:
        """The rows of each action near a state, or None if all are common everywhere."""
        if self.is_table:
            return count_support(self.inputs, self.rng)
        return find_support(self.inputs, self.rng, self.n_threads)

    def lack(self, features: Floats, action: Ints) -> Floats:
        """Return 1 for a decision with no logged rows like it, falling to 0 at one row."""
        if self.support is None:
            return np.asarray(action < 0, np.float64)
        counts = self.support.counts(features)[np.arange(len(action)), action]
        return np.where(action < 0, 1, np.square(np.maximum(1 - counts, 0)))

    def chances(self) -> Floats:
        """Return the chance that each logged action had: as logged, or else estimated."""
        rows, every = self.rows, np.arange(len(self))
        if rows.probability is not None:
            return np.maximum(rows.probability, 1e-9)
        counts = np.ones((len(self), len(rows.actions)))
        if self.support is not None:
            counts = self.support.counts(self.inputs.features)
        taken = np.maximum(counts[every, rows.action_index], 1e-9)
        if rows.allowed is not None:
            counts = counts * rows.allowed
        return np.asarray(taken / np.maximum(counts.sum(axis=1), taken))

    def estimate(self, score: Score, method: str = "") -> Estimate:
        """Return a score's value with its interval."""
        return self.gain(replace(score, value=score.value + self.level.value), method)

    def gain(self, difference: Score, method: str = "") -> Estimate:
        """Return the difference between two scores, with its interval."""
        more = self._unseen_luck
        difference = replace(
            difference, luck=more * difference.luck, exposure=more * difference.exposure
        )
        estimate = difference.estimate(self.episodes.piece, method)
        per_step = estimate.value * (1 - self.gamma) if self.is_stream else None
        return replace(estimate, per_step=per_step)

    @cached_property
    def _unseen_luck(self) -> float:
        """How many times larger the luck is than it looks, since filled-in rewards show none."""
        rows = self.rows
        kinds = [kind for kind in (rows.terminal, ~rows.terminal) if rows.has_reward[kind].any()]
        spread = [kind.sum() * rows.reward[kind & rows.has_reward].var() for kind in kinds]
        shortfall = [1 / rows.has_reward[kind].mean() for kind in kinds]
        return float(np.average(shortfall, weights=spread)) if any(spread) else 1.0
