"""Every step of the main job, in Python and as a command, on shapes that it was not tuned on.

Each runs on a small fleet, and on one of ten times the rows, to which the first is the baseline.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import headstart as hs
from benchmarks.speed.shapes import SHAPES
from benchmarks.speed.timing import Row, command, timed
from benchmarks.suite.trades import Clinic
from headstart.cli.columns import as_flags
from headstart.envs.collect import collect

TARGET_ROWS, SOURCE_ROWS = 300, 4_000
FLEETS = {name: (make, 4) for name, make in SHAPES.items()} | {"100 sources": (Clinic, 100)}


def fleet_log(make, n_sources, scale):
    """Return a table with a row per decision. Indicator columns become one column of text."""
    rng, sizes = np.random.default_rng(0), [TARGET_ROWS, *[SOURCE_ROWS // n_sources] * n_sources]
    names, parts = make().state_names, []
    for unit, size in enumerate(sizes):
        rows = collect(make(), scale * size, seed=rng)
        facts = {key: getattr(rows, key) for key in ("episode", "action", "reward", "terminal")}
        parts.append(
            pl.DataFrame({"unit": unit, **facts, **dict(zip(names, rows.state.T, strict=True))})
        )
    log, state = pl.concat(parts), [name for name in names if not name.startswith("branch")]
    if len(state) < len(names):
        branch = pl.concat_list("^branch.$").list.arg_max()
        log, state = log.with_columns(branch=pl.format("branch {}", branch)), [*state, "branch"]
    return log.drop("^branch.$"), state


def in_python(path, columns, gamma):
    """Return each step's seconds."""
    seconds, file = {}, path.with_suffix(".headstart")
    seconds["read"], sources = timed(lambda: hs.read(path, **columns).by_task())
    target, learner = sources.pop("0"), hs.TransferFQI(gamma, random_state=0)
    seconds["fit"], model = timed(partial(learner.fit, target, sources))
    seconds["judge"], verdict = timed(partial(hs.judge, model, target, sources))
    seconds["report"], _ = timed(lambda: hs.Report(model, target, verdict).html())
    seconds["evaluate"], _ = timed(partial(hs.evaluate, model, target))
    seconds["save and load"], _ = timed(lambda: (model.save(file), hs.load(file)))
    return seconds


def as_commands(path, columns, gamma):
    """Return each command's seconds. `fit` includes its verdict and report."""
    policy, page, model = (path.with_suffix(ending) for ending in (".headstart", ".html", ".onnx"))
    flags = as_flags(columns)
    jobs = {
        "inspect": [path, *flags],
        "fit": [path, *flags, "--target", 0, "--gamma", gamma, "--out", policy, "--report", page],
        "act": [policy, path],
        "evaluate": [policy, path],
        "export": [policy, "--onnx", model],
    }
    return {name: timed(partial(command, name, *words))[0] for name, words in jobs.items()}


def measure():
    names = {"task": "unit", "episode": "episode", "action": "action", "reward": "reward"}
    with tempfile.TemporaryDirectory() as folder:
        path, is_compiled = Path(folder, "fleet.csv"), False
        for shape, (make, n_sources) in FLEETS.items():
            for interface, run in (("Python", in_python), ("Commands", as_commands)):
                for scale in (1, 10):
                    log, state = fleet_log(make, n_sources, scale)
                    log.write_csv(path)
                    columns = names | {"state": state, "terminal": "terminal"}
                    is_compiled = is_compiled or run(path, columns, make().gamma)
                    steps = run(path, columns, make().gamma)
                    note = ", ".join(f"{step} {seconds:.2g}" for step, seconds in steps.items())
                    job = f"{interface}, {shape}, {len(log):,} rows"
                    yield Row(job, sum(steps.values()), note=note)
