"""The one loop of fitted Q-iteration (Ernst et al. 2005; Lazaric 2008, Algorithm 7).

Starting from Q = 0, each iteration regresses Q on the targets

    y = r + γᵏ · max over a′ of Q(s′, a′),

where the row lasted k usual steps, and the second term is dropped on terminal rows. One iteration
maps targets to targets, and the answer is that map's fixed point.

At γ = 1, a step towards the goal can be worth exactly as much as a step in a circle, and a policy
that is greedy in the right values may never arrive. So each step pays a toll, too small to matter
except between such ties. A circle that costs nothing would also keep for ever any value that was
once too high, so the last stage then starts from below.
"""

from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np

from headstart.approximators.base import Fitter, QFunction
from headstart.arrays import Floats
from headstart.compiled import kernel
from headstart.data.transitions import Transitions
from headstart.learners.acceleration import Anderson
from headstart.progress import track

TOLERANCE = 5e-3
"""The distance from the fixed point to reach, as a share of the range of the values."""
DRAFT_TOLERANCE = 5e-2
LEAST_HORIZON = 50
"""At γ = 1 a good policy may last far longer than the logged episodes did."""
MOST_TOLLED = 200
"""Tolls add up by one step at each iteration, for a horizon but for no more steps than this."""


@dataclass(frozen=True)
class Backup:
    """The Bellman backup of a set of rows.

    Attributes:
        reward: Each row's reward.
        continues: The chance that the task went on after each row: 0 where it is terminal.
        gamma: The discount for one usual step.
        handicap: Subtracted from each action's value at each next state before the maximum;
            infinite for an action that is not allowed.
        duration: How many usual steps each row lasted, unless all lasted one.
    """

    reward: Floats
    continues: Floats
    gamma: float
    handicap: Floats | None = None
    duration: Floats | None = None

    @classmethod
    def of(cls, rows: Transitions, gamma: float) -> Self:
        """Return the backup of logged rows, which obeys their allowed actions."""
        handicap = None
        if rows.next_allowed is not None:
            stuck = ~rows.next_allowed.any(axis=1, keepdims=True)
            handicap = np.where(rows.next_allowed | stuck, 0, np.inf)
        is_even = ((rows.duration == 1) | rows.terminal).all()
        continues = np.where(rows.terminal, 0.0, 1.0)
        return cls(rows.reward, continues, gamma, handicap, None if is_even else rows.duration)

    def heeding(self, caution: QFunction | None, next_features: Floats) -> Self:
        """Return the backup with a safety rule applied at the next states."""
        if caution is None:
            return self
        losses = caution(next_features)
        return replace(self, handicap=losses if self.handicap is None else losses + self.handicap)

    def toll(self, tolerance: float) -> float:
        """Return the cost of a step that, over a horizon, comes to a share of a small reward."""
        sizes = np.unique(np.abs(self.reward[self.reward != 0]))
        return float(tolerance * sizes[len(sizes) // 4] / self.horizon) if len(sizes) else 0.0

    def __call__(self, next_q: Floats) -> Floats:
        """Return the targets, given each action's value at each row's next state."""
        if self.handicap is not None:
            next_q = next_q - self.handicap
        future = _row_maxima(np.ascontiguousarray(next_q, np.float64))
        future.clip(*self._possible_values, out=future)
        future *= self.discount
        future += self.reward
        return future

    @cached_property
    def horizon(self) -> float:
        """The number of rows over which rewards add up, for a policy that takes short steps."""
        if self.gamma == 1:
            return max(self.reach, LEAST_HORIZON)
        short = 1.0 if self.duration is None else float(np.quantile(self.duration, 0.1))
        return float(1 / max(1 - self.gamma**short, 1e-12))

    @cached_property
    def reach(self) -> float:
        """How many steps a typical row looks ahead, before discounting or an ending stops it."""
        return 1 / max(1 - float(self.discount.mean()), 1e-4)

    @cached_property
    def discount(self) -> Floats:
        """What the value of each row's next state counts for."""
        return self.continues * (self.gamma if self.duration is None else self.gamma**self.duration)

    @cached_property
    def _possible_values(self) -> tuple[float, float]:
        """Bounds on any return, which keep an approximator that extrapolates from diverging."""
        steps = 1 / max(1 - float(self.discount.max()), 1e-12)
        return min(self.reward.min(), 0) * steps, max(self.reward.max(), 0) * steps


@dataclass(frozen=True)
class Iterated:
    """How an iteration went.

    Attributes:
        targets: The last targets.
        changes: The largest change of a target at each iteration.
        converged: Whether the targets stopped changing.
    """

    targets: Floats
    changes: Floats
    converged: bool


def iterate(
    fitter: Fitter,
    backup: Backup,
    n_iterations: int | None = None,
    *,
    tolerance: float = TOLERANCE,
    drafts_only: bool = False,
    drafted: Iterated | None = None,
    chooses: bool = True,
) -> Iterated:
    """Run FQI to convergence, or for exactly `n_iterations`; the result is in the fitter.

    The run has a stage for each of the fitter's adaptations. `drafts_only` stops before the
    last, and passing that result as `drafted` resumes there. `chooses` is false where the backup
    follows a given policy, and so has no ties to break.
    """
    toll, fewest, has_free_steps = 0.0, 0, False
    if backup.gamma == 1 and n_iterations is None and chooses and backup.continues.any():
        toll, fewest = backup.toll(tolerance), min(ceil(backup.horizon), MOST_TOLLED)
        has_free_steps = bool(backup.continues[backup.reward == 0].any())
        backup = replace(backup, reward=backup.reward - toll * backup.continues)
    n_stages, converged = fitter.n_adaptations, False
    targets, changes = backup.reward, list[float]()
    if drafted is not None:
        targets, changes = drafted.targets, drafted.changes.tolist()
    stages = range(n_stages - 1 if drafted else 0, n_stages - drafts_only)
    for stage in track(stages, "Fitting", len(stages)):
        last = stage == n_stages - 1
        fitter.adapt(targets, last=last)
        if last and has_free_steps and fitter.steady:
            targets = _from_below(fitter, backup, fewest)
        if n_iterations is not None:
            limit = (stage + 1) * n_iterations // n_stages - stage * n_iterations // n_stages
        elif last:
            limit = ceil(backup.horizon * 20) + 20
        else:  # Drafts stop early: on trees that are still poor, values can run away.
            limit = min(ceil(backup.reach * (stage + 1) / 3) + 1, 100)
        watch = _Watch(backup.horizon, tolerance if last else DRAFT_TOLERANCE, fitter.steady)
        # Without discounting there can be many fixed points, and a leap may land on a wrong one.
        leaps = n_iterations is None and fitter.steady and backup.gamma < 1
        accelerate = Anderson(len(targets)) if leaps else None
        for done in range(limit) if fitter.steady else track(range(limit), "Iterating", limit):
            updated = backup(fitter.fit(targets))
            changes.append(float(np.abs(updated - targets).max()))
            # Where the task cannot end, the tolls never stop adding up.
            converged = watch.has_settled(updated, changes[-1] - toll)
            targets = accelerate(targets, updated) if accelerate and not converged else updated
            if converged and n_iterations is None and not (last and done < fewest and changes[-1]):
                break
    return Iterated(targets, np.array(changes), converged)


def _from_below(fitter: Fitter, backup: Backup, n_steps: int) -> Floats:
    """Return targets that count only the losses ahead. From there, values can only rise."""
    losses = replace(backup, reward=np.minimum(backup.reward, 0))
    targets = losses.reward
    for _ in range(n_steps):
        targets = losses(fitter.fit(targets))
    return targets


class _Watch:
    """Decides when the targets have stopped changing."""

    def __init__(self, horizon: float, tolerance: float, steady: bool) -> None:
        self.horizon, self.tolerance, self.steady = horizon, tolerance, steady
        self.recent: deque[Floats] = deque(maxlen=min(ceil(horizon), 50) + 2)

    def has_settled(self, targets: Floats, change: float) -> bool:
        low, high = targets.min(), targets.max()
        scale = max(high - low, 1e-3 * max(-low, high))
        if change * self.horizon <= self.tolerance * scale:
            return True
        if self.steady:
            return False
        # A fit that is redrawn each time never stops jittering. It has settled once many
        # iterations take it no further than two do.
        self.recent.append(targets)
        if len(self.recent) != self.recent.maxlen:
            return False
        drift, jitter = (np.abs(targets - self.recent[i]).mean() for i in (0, -2))
        return bool(drift <= 2 * jitter)


@kernel
def _row_maxima(values: Floats) -> Floats:
    """Return `values.max(axis=1)`, which NumPy is slow to find along so few columns."""
    best = np.empty(len(values))
    for row in range(len(values)):
        most = values[row, 0]
        for column in range(1, values.shape[1]):
            most = np.maximum(most, values[row, column])
        best[row] = most
    return best
