"""Plain and default `FQI` beside the scikit-learn and LightGBM loops, with their scores."""

from functools import partial

import numpy as np

import headstart as hs
from benchmarks.speed import peers
from benchmarks.speed.timing import Row, timed
from benchmarks.suite.cases import families

PEERS = {"scikit-learn loop": peers.extra_trees, "LightGBM loop": peers.lightgbm}


def fit(gamma, log, seed=0, n_jobs=1, replay=False):
    return hs.FQI(gamma, replay=replay, n_jobs=n_jobs, random_state=seed).fit(log)


def race(family, n_rows, n_seeds, rivals):
    """Yield a row per rival for plain and default FQI, with mean times and scores."""
    gamma = family.make().gamma
    logs = [family.log(n_rows, np.random.default_rng([seed, 7])) for seed in range(n_seeds)]
    fit(gamma, logs[0][:500], replay=True)

    def run(learn, repeats):
        runs = [timed(partial(learn, gamma, log, i), repeats) for i, log in enumerate(logs)]
        return np.mean([(seconds, family.score(policy)) for seconds, policy in runs], axis=0)

    ours = {"Plain FQI": run(fit, 3), "Default FQI": run(partial(fit, replay=True), 2)}
    for name, learn in rivals.items():
        peer_seconds, peer_score = run(learn, 1)
        for job, (seconds, score) in ours.items():
            note = f"score {score:.2f} against {peer_score:.2f}"
            yield Row(f"{job}, {family.name}, {n_rows:,} rows", seconds, name, peer_seconds, note)


def measure():
    suite = families(None)
    for name in ("car", "store", "call centre"):
        yield from race(suite[name], 10_000, 1, PEERS)
    for name in ("car", "call centre"):
        family = suite[name]
        log = family.log(300_000, np.random.default_rng(0))
        two, one = (timed(partial(fit, family.make().gamma, log, 0, n), 3)[0] for n in (2, 1))
        yield Row(f"Plain FQI on two cores, {name}, 300,000 rows", two, "one core", one)
