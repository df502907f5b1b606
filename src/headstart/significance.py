"""The tests behind every choice between two predictors or policies."""

import numpy as np

from headstart.arrays import Bools, Floats

TELLING = 6


def z_score(gains: Floats) -> float:
    """Return the sum of paired gains in standard errors, taken under the hypothesis of no gain.

    One lucky row thus scores at most 1, however large it is.
    """
    return float(gains.sum() / (np.sqrt(np.square(gains).sum()) or 1))


def is_telling(errors: Floats, variance: Floats) -> Bools:
    """Return the columns whose errors could be evidence of anything, given the known noise.

    A unit that has not yet met a rare, large loss looks steadily better than predicted. Yet its
    errors are all small beside the deviation that the loss causes, so they say nothing against it.
    """
    return np.asarray(np.nansum(np.square(errors), axis=0) > TELLING * variance)


def mean_of(values: Floats) -> Floats:
    """Return the mean of each column's known values, or 0 if it has none."""
    return np.asarray(np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1))
