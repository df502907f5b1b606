"""Telling when a log tabulates a finite MDP."""

import numpy as np

from headstart.approximators.base import Inputs
from headstart.arrays import Bools, Floats, Ints
from headstart.learners.iteration import Backup
from headstart.significance import z_score

PROOF = 3
WELL_SAMPLED = 30
"""Rows of one state and action whose plain average needs no help from other states."""


def is_table(inputs: Inputs, backup: Backup) -> bool:
    """Return whether the rows tabulate a finite MDP, which is then best solved exactly.

    They do if next states are also logged as states, and each state and action either has many
    rows or leads to one outcome.
    """
    goes_on: Bools = backup.continues > 0
    states = _fingerprints(inputs.features)
    if np.count_nonzero(np.diff(np.sort(states))) + 1 > len(states) / 2 and inputs.n_actions > 1:
        return False
    distinct, state = np.unique(states, return_inverse=True)
    next_states = _fingerprints(inputs.next_features)
    if goes_on.any() and np.isin(next_states[goes_on], distinct).mean() < 0.99:
        return False
    _, first, pair = np.unique(
        state * inputs.n_actions + inputs.action, return_index=True, return_inverse=True
    )
    if len(states) >= WELL_SAMPLED * len(first):
        return True
    outcomes = (backup.reward, backup.discount, next_states * goes_on)
    is_certain = all((outcome == outcome[first][pair]).all() for outcome in outcomes)
    is_complete = len(first) == len(distinct) * inputs.n_actions
    return is_certain and (is_complete or len(states) >= 2 * len(first))


def find_idle_columns(states: Floats, action: Ints, targets: Floats) -> Bools:
    """Return the columns without which a table predicts held-out targets clearly better.

    Such a column only divides the rows, and a weak signal is then lost in the noise of each cell.
    """
    centred, states = targets - np.median(targets), np.nan_to_num(states, nan=np.inf)

    def squared_errors(kept: Bools) -> Floats:
        keys = _fingerprints(np.column_stack([states[:, kept], action]))
        cell = np.unique(keys, return_inverse=True)[1]
        total, others = np.bincount(cell, centred)[cell] - centred, np.bincount(cell)[cell] - 1
        return np.asarray((total / np.where(others, others, np.nan) - centred) ** 2)

    kept = np.ones(states.shape[1], np.bool_)
    least = squared_errors(kept)
    while kept.any() and np.nansum(least) > 1e-12 * np.square(centred).sum():
        fewer = [kept & (np.arange(len(kept)) != column) for column in np.flatnonzero(kept)]
        errors = [squared_errors(columns) for columns in fewer]
        gains = [np.nan_to_num(least - each) for each in errors]
        best = int(np.argmax([gain.sum() for gain in gains]))
        if z_score(gains[best]) <= PROOF:
            break
        kept, least = fewer[best], errors[best]
    return ~kept


def _fingerprints(features: Floats) -> np.ndarray:
    """Return a 64-bit hash of each row."""
    hashes = np.zeros(len(features), np.uint64)
    for bits in (features + 0.0).view(np.uint64).T:  # Adding zero turns -0.0 into 0.0.
        hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes
