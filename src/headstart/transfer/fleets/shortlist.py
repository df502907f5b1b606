"""Each task's likeliest sources, from one pass over every task's rows.

A task's outcomes (r, s′ − s) are modelled by ridge regression on random features of the state,
for each action, as a deviation from the whole fleet's model. Sources are ranked by their models'
squared error on the target's rows. With that task's sums G = ΦᵀΦ and B = ΦᵀY, the error of
weights W is ⟨G, WWᵀ⟩ − 2⟨B, W⟩ plus a constant, so comparing two tasks reads no rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from headstart.arrays import Floats
from headstart.checks import check_counts
from headstart.data.encoder import Encoder
from headstart.data.transitions import Transitions
from headstart.learners.base import as_inputs
from headstart.transfer.fleets.base import stack

N_FEATURES = 32
MOST_ROWS = 2000
"""The rows of each task that are read."""
RIDGE = 1.0
WILDEST = 6.0
"""Standardised values are clipped here, so that one task's glitch cannot drown the rest."""


@dataclass(frozen=True)
class Shortlist:
    """Bounds on what one task may borrow from.

    Args:
        max_sources: The most other tasks.
        max_rows: No further task is added once those listed have this many rows.
    """

    max_sources: int = 16
    max_rows: int = 10_000

    def __post_init__(self) -> None:
        check_counts(0, **vars(self))

    def __call__(self, tasks: Mapping[str, Transitions], seed: int) -> dict[str, list[str]]:
        """Return each task's sources, likeliest first."""
        names, sizes = list(tasks), np.array([len(rows) for rows in tasks.values()])
        if not self.max_sources:
            return {name: [] for name in names}
        lists = {}
        for target, errors in enumerate(cross_errors(tasks, np.random.default_rng(seed))):
            order = np.argsort(errors, kind="stable")
            order = order[order != target][: self.max_sources]
            rows_before = np.cumsum(sizes[order]) - sizes[order]
            lists[names[target]] = [names[source] for source in order[rows_before < self.max_rows]]
        return lists


def cross_errors(tasks: Mapping[str, Transitions], rng: np.random.Generator) -> Floats:
    """Return the error of each task's model (column) on each task (row), less a row constant."""
    rows = stack(
        {name: part[rng.permutation(len(part))[:MOST_ROWS]] for name, part in tasks.items()}
    )
    inputs = as_inputs(rows, Encoder.fit(rows.state, rows.columns))
    states = _standardised(inputs.features)
    outcomes = _standardised(np.column_stack([rows.reward, inputs.next_features - inputs.features]))
    outcomes[:, 1:] /= np.sqrt(states.shape[1])  # The reward counts as much as all the movement.
    frequencies = rng.normal(0, 1.5 / np.sqrt(states.shape[1]), (states.shape[1], N_FEATURES))
    waves = np.cos(states @ frequencies + rng.uniform(0, 2 * np.pi, N_FEATURES))
    phi = np.column_stack([np.ones(len(rows)), waves * np.sqrt(2 / N_FEATURES)])

    errors, ridge = np.zeros((len(tasks), len(tasks))), RIDGE * np.eye(phi.shape[1])
    for action in np.unique(inputs.action):
        taken = np.flatnonzero(inputs.action == action)
        assert inputs.task is not None
        blocks = np.split(taken, np.searchsorted(inputs.task[taken], range(1, len(tasks))))
        grams = np.array([phi[own].T * rows.weight[own] @ phi[own] for own in blocks])
        moments = np.array([phi[own].T * rows.weight[own] @ outcomes[own] for own in blocks])
        moments -= grams @ np.linalg.solve(grams.sum(axis=0) + ridge, moments.sum(axis=0))
        weights = np.linalg.solve(grams + ridge, moments)
        errors += np.tensordot(grams, weights @ weights.mT, axes=((1, 2), (1, 2)))
        errors -= 2 * np.tensordot(moments, weights, axes=((1, 2), (1, 2)))
    return errors


def _standardised(values: Floats) -> Floats:
    low, high = np.quantile(values, [0.05, 0.95], axis=0)
    spread = np.where(high > low, (high - low) / 3.3, values.std(axis=0))
    scaled = (values - (low + high) / 2) / np.where(spread > 0, spread, 1)
    return np.asarray(scaled.clip(-WILDEST, WILDEST))
