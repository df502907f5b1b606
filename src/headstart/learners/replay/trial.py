"""Deciding whether replay pays."""

from headstart.approximators.base import Inputs
from headstart.learners.iteration import Backup

MOST_FEATURES, MOST_ACTIONS, FEWEST_ROWS, MOST_ROWS = 24, 12, 30, 200_000


def may_pay(inputs: Inputs, backup: Backup) -> bool:
    """Return whether rows of this shape are worth trying to replay."""
    n_rows, width = inputs.features.shape
    fits = width <= MOST_FEATURES and 2 <= inputs.n_actions <= MOST_ACTIONS and n_rows <= MOST_ROWS
    # Which actions a replayed state would allow is not known, nor how long its step would last.
    is_plain = backup.handicap is None and backup.duration is None
    return fits and is_plain and int(backup.continues.sum()) >= FEWEST_ROWS
