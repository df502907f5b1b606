"""The paired test behind every choice between two predictors or policies."""

import numpy as np

from headstart.arrays import Floats


def z_score(gains: Floats) -> float:
    """Return the sum of paired gains in standard errors, taken under the hypothesis of no gain.

    One lucky row thus scores at most 1, however large it is.
    """
    return float(gains.sum() / (np.sqrt(np.square(gains).sum()) or 1))
