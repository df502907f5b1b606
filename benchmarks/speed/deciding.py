"""`predict` beside scikit-learn's forests, and the command line's start-up."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed import peers
from benchmarks.speed.fqi import fit
from benchmarks.speed.timing import Row, command, timed
from benchmarks.suite.cases import families


def measure():
    family, rng = families(None)["building"], np.random.default_rng(0)
    log, states = family.log(3_000, rng), family.log(100_000, rng).state
    model, peer = fit(0.95, log).policy_, peers.extra_trees(0.95, log)
    for job, rows, repeats in (("one state", states[:1], 201), ("100,000 states", states, 3)):
        ours, theirs = (timed(partial(each.predict, rows), repeats)[0] for each in (model, peer))
        yield Row(f"predict, {job}", ours, "scikit-learn forests", theirs)

    names = [column.name for column in log.columns]
    named = dict(zip(names, states[0].tolist(), strict=True))
    yield Row("predict, one state as a dict", timed(partial(model.predict, named), 201)[0])
    yield Row("headstart --help", timed(partial(command, "--help"), 5)[0])
    with tempfile.TemporaryDirectory() as folder:
        policy, table = Path(folder, "policy.headstart"), Path(folder, "states.csv")
        model.save(policy)
        for count in (20, 100_000):
            pl.DataFrame(states[:count], schema=names, orient="row").write_csv(table)
            yield Row(
                f"headstart act, {count:,} rows",
                timed(partial(command, "act", policy, table), 3)[0],
            )
