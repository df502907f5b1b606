"""The learners that can be scored."""

import time
import warnings

from benchmarks.yardstick.episodes import evaluate
from benchmarks.yardstick.families import load
from benchmarks.yardstick.logs import case
from headstart import TransferFQI


def transfer(**settings):
    return lambda gamma, seed: TransferFQI(gamma, n_jobs=1, random_state=seed, **settings)


VARIANTS = {
    "default": transfer(),
    "auto": transfer(method="auto"),
    "alone": transfer(method="alone"),
    "pool": transfer(method="pool"),
    "no-plan": transfer(replay=False),
    "no-penalty": transfer(safe=False),
}
"""Each takes (gamma, seed) and makes an estimator with `fit(target, sources)` and `predict`."""


def run_variant(variant, name, kind, rows, seed):
    """Return the return of a variant's policy, and the processor seconds of its fit."""
    family = load(name)
    target, sources = case(family, kind, seed, rows)
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        model = VARIANTS[variant](family.gamma, seed).fit(target, sources)
        seconds = time.process_time() - start
        return evaluate(family, seed, model.predict), seconds
