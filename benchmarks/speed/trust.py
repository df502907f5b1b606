"""Judging policies: `evaluate`, and the whole of `fit` with its verdict and report."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import headstart as hs
from benchmarks.speed.timing import Row, command, timed
from benchmarks.suite.trades import Store
from headstart.cli.columns import as_flags
from headstart.envs.collect import collect
from headstart.workflows import demo


def measure() -> Iterator[Row]:
    """Time `evaluate` on logs of two sizes, and the command from start to finish."""
    policy = hs.FQI(0.9, random_state=0).fit(collect(Store(), 2_000, seed=0))
    hs.evaluate(policy, collect(Store(), 500, seed=1))
    for count in (4_000, 200_000):
        rows = collect(Store(), count, seed=1)
        seconds, _ = timed(lambda rows=rows: hs.evaluate(policy, rows))
        yield Row(f"evaluate, {count:,} rows", seconds)

    with tempfile.TemporaryDirectory() as name:
        log, out, page = (Path(name, file) for file in ("fleet.csv", "policy", "page.html"))
        (fleet := demo.simulate_fleet()).write_csv(log)
        flags = [*as_flags(demo.COLUMNS), "--target", demo.TARGET, "--gamma", demo.GAMMA]
        seconds, _ = timed(lambda: command("fit", log, *flags, "--out", out, "--report", page))
        demo_seconds, _ = timed(lambda: command("demo", "--out", Path(name, "demo")), 3)
    yield Row("headstart demo", demo_seconds)
    yield Row(f"headstart fit with verdict and report, {len(fleet):,} rows", seconds)
