"""Weights under which the logged rows stand for the decisions that a policy would take.

The weights w are right when, for every function f of a state and an action, what flows in
equals what is there (Liu, Li, Tang and Zhou 2018):

    Σ starts f(s, π(s))  +  Σ rows w · γ f(s′, π(s′))  =  Σ rows w · f(s, a).

A forest hands each arrival to the logged rows of the same action that share its leaves. That
blurs the state a little at every step, so a linear tilt then restores the balance for smooth f.
No action probabilities are needed, and nothing is multiplied along an episode.
"""

from functools import partial
from math import ceil

import numpy as np

from headstart.approximators.forest import ForestRegression
from headstart.approximators.forest.growth import Indices
from headstart.approximators.trend_terms import Terms
from headstart.arrays import Floats, Ints
from headstart.compiled import kernel
from headstart.evaluation.off_policy.log import Log, Visits
from headstart.learners.acceleration import Anderson

N_TREES, LEAF_SIZE = 16, 4
TOLERANCE = 1e-3
ROWS_PER_TERM, MOST_BALANCED, BLOCK = 4, 500, 8_192


class Occupancy:
    """Finds the weights for one policy.

    Args:
        next_action: The policy's action at each row's next state.
        targets: Each row's value, so that the trees cut where the value changes.
    """

    def __init__(self, log: Log, next_action: Ints, targets: Floats) -> None:
        self.log, self.next_action, inputs = log, next_action, log.inputs
        self._forest = ForestRegression(
            inputs.features,
            log.rng,
            group=inputs.action,
            n_groups=inputs.n_actions,
            weight=inputs.weight,
            n_threads=log.n_threads,
        )
        if log.is_table:  # Unlike targets make every state a leaf of its own.
            self._forest.grow(log.rng.random(len(log)), 2, 1, on_all_rows=True)
        else:
            size = LEAF_SIZE * max(1.0, len(log) / 5_000) ** 0.5
            self._forest.grow(targets, N_TREES, size)
        self._quorum = 1e-6 if log.is_table else 1.0
        self._next_leaves = self._forest.trees.route(inputs.next_features)
        # Unclipped, so that a policy that leaves the logged range throws the balance off.
        self._terms = Terms.of(inputs.features, inputs.n_actions)

    def nearest(self, visits: Visits) -> Floats:
        """Return weights that stand for these decisions alone."""
        leaves = self._forest.trees.route(visits.features)
        return self._hand_over(leaves, visits.action, visits.mass)

    def following(self, starts: Visits) -> tuple[Floats, bool]:
        """Return weights for these decisions and all that follow, and whether they settled."""
        log, first = self.log, self.nearest(starts)
        accelerate = Anderson(len(log)) if log.gamma < 1 else None
        tolerance = (1e-9 if log.is_table else TOLERANCE) * first.sum()
        weights = first
        for _ in range(ceil(30 * log.backup.horizon)):
            arrivals = weights * log.carry
            updated = first + self._hand_over(self._next_leaves, self.next_action, arrivals)
            if np.abs(updated - weights).sum() <= tolerance:
                return updated.clip(0), True
            weights = accelerate(weights, updated) if accelerate else updated
        return updated.clip(0), False

    def balance(self, weights: Floats, visits: Visits, carry: Floats) -> Floats:
        """Return the weights, tilted until smooth functions balance.

        `carry` is how much of each row's weight flows on to its next state.
        """
        if self.log.is_table or not weights.any():
            return weights
        inputs, row = self.log.inputs, np.square(weights).sum() / weights.sum()
        # With too many terms for its rows, the best balance is to have no weight at all.
        most = min(weights.sum() / row / ROWS_PER_TERM, MOST_BALANCED)
        if not (size := max((size for size in self._terms.sizes if size <= most), default=0)):
            return weights
        terms, slopes = partial(self._terms, size=size), np.zeros((size, size))
        excess = sum(
            visits.mass[rows] @ terms(visits.features[rows], visits.action[rows])
            for rows in _blocks(len(visits.mass))
        )
        for rows in _blocks(len(weights)):
            here = terms(inputs.features[rows], inputs.action[rows])
            there = terms(inputs.next_features[rows], self.next_action[rows])
            drop = weights[rows, None] * (here - carry[rows, None] * there)
            excess, slopes = excess - drop.sum(axis=0), slopes + drop.T @ here
        # Tikhonov's solution: a tilt that the rows cannot bear is left undone.
        left, strength, right = np.linalg.svd(slopes)
        gains = strength / (np.square(strength) + np.square(row))
        tilt = right.T @ (gains * (left.T @ excess))
        tilts = [terms(inputs.features[r], inputs.action[r]) @ tilt for r in _blocks(len(weights))]
        return np.asarray(weights * (1 + np.concatenate(tilts)))

    def blur(self, weights: Floats, starts: Visits) -> float:
        """Return how far the forest moves the state over all the steps, in standard deviations."""
        inputs, arrivals = self.log.inputs, weights * self.log.carry
        centre, scale = self._terms.centre, self._terms.scale
        arrived = starts.mass @ (starts.features - centre) + arrivals @ (
            inputs.next_features - centre
        )
        return float(np.linalg.norm((arrived - weights @ (inputs.features - centre)) / scale))

    def _hand_over(self, leaves: Indices, action: Ints, mass: Floats) -> Floats:
        forest = self._forest
        counts, weights = forest.counts[:, :, 0], np.zeros(len(self.log))
        _share_out(
            leaves, np.ascontiguousarray(action), np.ascontiguousarray(mass),
            forest.trees.parent, counts, self._quorum, forest.leaves, forest.group, weights,
        )  # fmt: skip
        return weights * forest.weight / len(leaves)


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + BLOCK) for start in range(0, count, BLOCK)]


@kernel
def _share_out(
    leaves: Indices,
    action: Ints,
    mass: Floats,
    parent: Indices,
    counts: Floats,
    quorum: float,
    row_leaves: Indices,
    row_action: Indices,
    weights: Floats,
) -> None:
    """Give each mass to the rows that a forest would average for it: the forest's transpose."""
    held = np.zeros(counts.shape)
    for tree in range(len(leaves)):
        for i in range(len(mass)):
            held[leaves[tree, i], action[i]] += mass[i]
    for node in range(len(parent) - 1, -1, -1):
        for a in range(counts.shape[1]):
            total = max(counts[node, a], quorum if parent[node] != node else 1e-300)
            held[node, a] /= total
            if parent[node] != node:
                held[parent[node], a] += held[node, a] * (total - counts[node, a])
    for node in range(len(parent)):
        if parent[node] != node:
            for a in range(counts.shape[1]):
                held[node, a] += held[parent[node], a]
    for tree in range(len(row_leaves)):
        for row in range(len(weights)):
            weights[row] += held[row_leaves[tree, row], row_action[row]]
