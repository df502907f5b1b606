"""d3rlpy's offline learners, on the pooled rows. `PEERS_PYTHON` names the Python that has them."""

import os
from functools import cache
from subprocess import PIPE, Popen

import numpy as np

from benchmarks.outside.client import SERVER, Peers
from benchmarks.yardstick.episodes import evaluate
from benchmarks.yardstick.families import load
from benchmarks.yardstick.logs import FIELDS, fleet_arrays

ALGORITHMS = {"d3rlpy-dqn": "DoubleDQN", "d3rlpy-cql": "DiscreteCQL", "d3rlpy-bcq": "DiscreteBCQ"}
UPDATES = 5_000


def run_algorithm(algorithm, name, kind, rows, seed):
    """Return the return of an algorithm's policy, and the processor seconds of its fit."""
    family, peers = load(name), _peers()
    log = _pooled(fleet_arrays(family, kind, seed, rows))
    _, start = peers.run("processor_seconds")
    peers.run(
        "d3rlpy_learn",
        log=log,
        gamma=family.gamma,
        algorithm=ALGORITHMS[algorithm],
        n_steps=UPDATES,
    )
    _, end = peers.run("processor_seconds")
    return evaluate(family, seed, peers.predict), end - start


def _pooled(logs):
    """Return the units' logs as one, with distinct episodes and rewards of about unit size."""
    for number, log in enumerate(logs):
        log["episode"] = log["episode"] * len(logs) + number
    pooled = {field: np.concatenate([log[field] for log in logs]) for field in FIELDS}
    return pooled | {"reward": pooled["reward"] / np.sqrt(np.mean(pooled["reward"] ** 2))}


@cache
def _peers():
    """Start the server. It stops when its input closes, as this process ends."""
    return Peers(Popen([os.environ["PEERS_PYTHON"], SERVER], stdin=PIPE, stdout=PIPE, text=True))
