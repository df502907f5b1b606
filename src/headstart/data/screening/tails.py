"""Telling a wild value from the far end of a heavy tail.

Sort the distances from the median, d₁ ≥ d₂ ≥ ... In a power-law tail of any weight, the spacings
Eⱼ = j log(dⱼ / dⱼ₊₁) are independent and exponential, with one mean (Rényi's representation). So
the chance that one is c times the sum of the next k is (1 + c)⁻ᵏ. A lighter tail makes it smaller.
"""

import re

import numpy as np

from headstart.arrays import Floats, Ints
from headstart.data.screening.steps import spread_over

LEAST_CHANCE = 1e-3
"""A gap among n values is wild if its chance is below 1/2n: the fewer, the more one can harm."""
FEWEST_VALUES, SAMPLE = 20, 2_000
FEWEST_SPACINGS, MOST_SPACINGS = 10, 30
LEAST_RATIO, LEAST_RATIO_OF_CODE = 5, 3
"""How many times farther out than the rest a wild value lies, at least."""
_CODE = re.compile(
    r"-?9{3,}(\.9*|\.0)|(255|-12[78]|-?3276[78]|65535|-?214748364[78]|4294967295)\.0"
)


def is_code(value: float) -> bool:
    """Return whether a number is one that loggers write for "no reading", such as 255 or −9999."""
    return _CODE.fullmatch(repr(float(value))) is not None


def find_wild(values: Floats, most: int = 1, most_codes: int = 1) -> Ints:
    """Return the positions of the few values, if any, that a gap parts from all the others."""
    nothing = np.empty(0, np.int64)
    sample = np.sort(values[spread_over(len(values), SAMPLE)])
    if len(sample := sample[~np.isnan(sample)]) < FEWEST_VALUES:
        return nothing
    median, spare = sample[len(sample) // 2], max(most, most_codes)
    # Most columns are cleared by their two extremes, without sorting all of their values.
    usual = np.sort(np.abs(sample - median))[-1 - min(spare, len(sample) // 4)]
    if max(np.nanmax(values) - median, median - np.nanmin(values)) < LEAST_RATIO_OF_CODE * usual:
        return nothing

    distance = np.nan_to_num(np.abs(values - median))
    k = int(np.clip(len(values) // 10, FEWEST_SPACINGS, MOST_SPACINGS))
    count = min(spare + k + 1, int(np.count_nonzero(distance)))
    far = np.argpartition(-distance, max(count - 1, 0))[:count]
    far = far[np.argsort(-distance[far], kind="stable")]
    gaps = -np.diff(np.log(distance[far]))
    spacings = gaps * np.arange(1, count)
    for j in reversed(range(min(spare, len(gaps)))):
        if gaps[j] < np.log(LEAST_RATIO_OF_CODE):
            continue
        if all(map(is_code, np.unique(values[far[: j + 1]]))):
            return far[: j + 1]
        # One imagined spacing of a very heavy tail keeps a few tied values from proving anything.
        rest = np.append(spacings[j + 1 : j + 1 + k], 1.0)
        is_apart = (1 + spacings[j] / rest.sum()) ** -len(rest) < max(
            LEAST_CHANCE, 0.5 / len(values)
        )
        if j < most and is_apart and gaps[j] >= np.log(LEAST_RATIO):
            return far[: j + 1]
    # A code may also be all that ever differs from a constant.
    return far if 0 < count <= most and all(map(is_code, values[far])) else nothing
