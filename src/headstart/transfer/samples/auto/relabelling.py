"""Matching a source's action labels to the target's."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from headstart.arrays import Floats, Ints
from headstart.data.transitions import Transitions
from headstart.knobs import P
from headstart.models.unit import UnitModel
from headstart.significance import z_score
from headstart.transfer.samples.auto.evidence import Evidence, mean_of

PROOF, NATS = 2.0, 3.0
"""Renaming must gain so many standard errors, and so many nats for each action that it moves."""
NEGLIGIBLE = 0.02
"""An error below this share of an outcome's variance is no sign of anything."""
MOST_DECISIONS = 20_000


def find_counterparts(evidence: Evidence, source: UnitModel) -> Ints:
    """Return the source's action for each of the target's: itself, unless clearly another.

    Each pairing costs the error of predicting the target's rows of one action by the source's
    model of the other, and the cheapest matching is an assignment problem.
    """
    same = np.arange(len(source.space.actions))
    evidence = evidence.within(np.arange(len(evidence.outcomes)) < MOST_DECISIONS // len(same))
    states, action = evidence.rows.state, evidence.rows.action
    expected = source.mean(states.repeat(len(same), 0), np.tile(same, len(action)))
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
    if P.get("v"):
        print("   relabel", best, round(z_score(gains), 1), gains.mean().round(2))
    is_large = gains.mean() > P.get("rl", 0.2) and gains.sum() > NATS * np.count_nonzero(
        best != same
    )
    return best if is_large and z_score(gains) > PROOF else same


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
