"""Matching a source's action labels to the target's."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from headstart.arrays import Floats, Ints
from headstart.data.transitions import Transitions
from headstart.models.fitting import ModelledUnit
from headstart.models.support import Support
from headstart.significance import mean_of, z_score
from headstart.transfer.samples.auto.evidence import Evidence

PROOF, NATS = 2.0, 3.0
"""Renaming must gain so many standard errors, and so many nats for each action that it moves."""
LEAST_GAIN = 0.2
"""It must gain so many nats a row, and ten times that where the source lacks those actions."""
NEGLIGIBLE = 0.02
"""An error below this share of an outcome's variance is no sign of anything."""
MOST_DECISIONS = 20_000


def find_counterparts(evidence: Evidence, source: ModelledUnit, rng: np.random.Generator) -> Ints:
    """Return the source's action for each of the target's: itself, unless clearly another.

    Each pairing costs the error of predicting the target's rows of one action by the source's
    model of the other, and the cheapest matching is an assignment problem.
    """
    same = np.arange(len(source.model.space.actions))
    evidence = evidence.within(np.arange(len(evidence.outcomes)) < MOST_DECISIONS // len(same))
    states, action = evidence.rows.state, evidence.rows.action
    expected = source.model.mean(states.repeat(len(same), 0), np.tile(same, len(action)))
    expected = expected.reshape(len(action), len(same), -1)
    squares = np.nan_to_num(evidence.outcomes[:, None] - expected) ** 2 / evidence.variance
    by_pair = np.tensordot(action == same[:, None], squares, 1)
    least = by_pair.min(axis=1).sum(axis=0) / len(action) + NEGLIGIBLE
    best: Ints = linear_sum_assignment(
        (by_pair / least).sum(axis=2) / 2 + NATS * (same != same[:, None])
    )[1]
    if (best == same).all():
        return same
    # A difference in degree can mimic a change of labels, so each side first gets its best gain.
    kept, renamed = (
        _losses(evidence.errors(expected[np.arange(len(action)), labels[action]]))
        for labels in (same, best)
    )
    gains = kept - renamed
    moved = np.count_nonzero(best != same)
    if z_score(gains) < PROOF or gains.sum() < NATS * moved or gains.mean() < LEAST_GAIN:
        return same
    # Where the source never took the target's action, its model's miss may be mere extrapolation.
    logged = source.rows
    support = Support(source.model, logged.state, logged.action, logged.weight, rng)
    distances = support.distances(states)[np.arange(len(action)), action]
    tried = float(np.mean(distances[best[action] != action] <= 2 * support.usual))
    return best if gains.mean() * max(tried, 0.1) > LEAST_GAIN else same


def relabel(source: Transitions, counterpart: Ints) -> Transitions:
    """Return the source's rows under the target's labels."""
    masks = {
        name: mask[:, counterpart]
        for name in ("allowed", "next_allowed")
        if (mask := getattr(source, name)) is not None
    }
    return source.replace(action_index=np.argsort(counterpart)[source.action_index], **masks)


def _losses(errors: Floats) -> Floats:
    """Return each row's negative log likelihood, for normal errors of the size that they have."""
    variance = mean_of(errors**2) + NEGLIGIBLE
    return np.asarray(np.nansum((errors**2 + NEGLIGIBLE) / variance + np.log(variance), axis=1) / 2)
