"""Telling a wild value from the far end of a heavy tail.

Sort the distances from the median, d₁ ≥ d₂ ≥ ... In a power-law tail of any weight, the spacings
Eⱼ = j log(dⱼ / dⱼ₊₁) are independent and exponential, with one mean (Rényi's representation). So
the chance that one is c times the sum of the next k is (1 + c)⁻ᵏ. A lighter tail makes it smaller.
"""

import re

import numpy as np

from headstart.arrays import Floats, Ints
from headstart.data.screening.steps import spread_over

CHANCES = 0.001, 0.01
"""A gap among n values is wild if its chance is below 1/2n, kept within these limits."""
FEWEST_VALUES, SAMPLE, ROWS_PER_CODE = 8, 2_000, 50
FEWEST_SPACINGS, MOST_SPACINGS = 10, 30
LEAST_RATIO, LEAST_RATIO_OF_CODE, LEAST_RATIO_IF_SPARSE = 5, 3, 20
"""How many times farther out than the rest a wild value lies, at least."""
_CODE = re.compile(
    r"-?9{3,}(\.9*|\.0)|(255|-12[78]|-?3276[78]|65535|-?214748364[78]|4294967295)\.0"
)


def are_codes(values: Floats) -> bool:
    """Return whether all are numbers that loggers write for "no reading", such as 255 or −9999."""
    return all(_CODE.fullmatch(repr(value)) for value in np.unique(values).tolist())


def may_be_wild(values: Floats, *more: Floats) -> bool:
    """Return whether anything lies far beyond the bulk of the values. One pass clears most."""
    sample = np.sort(values[spread_over(len(values), SAMPLE)])
    if len(sample := sample[~np.isnan(sample)]) < FEWEST_VALUES:
        return False
    median = sample[len(sample) // 2]
    usual = np.sort(np.abs(sample - median))[-2 - 2 * len(sample) // ROWS_PER_CODE]
    ends = [end.reduce(part) for part in (values, *more) for end in (np.fmin, np.fmax)]
    return bool((np.abs(np.subtract(ends, median)) > LEAST_RATIO_OF_CODE * usual).any())


def find_wild(values: Floats, most: int = 1, most_codes: int = 1) -> Ints:
    """Return the positions of the few values, if any, that a gap parts from all the others."""
    distance = np.nan_to_num(np.abs(values - np.nanmedian(values)))
    k = int(np.clip(len(values) // 10, FEWEST_SPACINGS, MOST_SPACINGS))
    spare = max(most, most_codes)
    count = min(spare + k + 1, int(np.count_nonzero(distance)))
    far = np.argpartition(-distance, max(count - 1, 0))[:count]
    far = far[np.argsort(-distance[far], kind="stable")]
    gaps = -np.diff(np.log(distance[far]))
    # Where most values are one and the same, as in rare counts, the tail has barely been seen.
    least = LEAST_RATIO if 2 * np.count_nonzero(distance) > len(values) else LEAST_RATIO_IF_SPARSE
    spacings = gaps * np.arange(1, count)
    for j in np.flatnonzero(gaps[:spare] >= np.log(LEAST_RATIO_OF_CODE))[::-1]:
        # One imagined spacing of a very heavy tail keeps a few tied values from proving anything.
        rest = np.append(spacings[j + 1 : j + 1 + k], 1.0)
        chance = (1 + spacings[j] / rest.sum()) ** -len(rest)
        is_apart = gaps[j] >= np.log(least) and chance < np.clip(0.5 / len(values), *CHANCES)
        if (j < most and is_apart) or are_codes(values[far[: j + 1]]):
            return far[: j + 1]
    # A code may also be all that ever differs from a constant.
    return far if count <= most and are_codes(values[far]) else far[:0]
