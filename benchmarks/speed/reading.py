"""`read` on a million-row log, against polars parsing the same file and doing no more."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.timing import Row, timed
from headstart.data.read import read

ROWS = 1_000_000
STATE = ["hour", "load", "solar", "charge"]


def fleet_log(rows: int) -> pl.DataFrame:
    """Return an hourly log of 100 homes."""
    rng = np.random.default_rng(0)
    step = np.arange(rows) % (rows // 100)
    return pl.DataFrame(
        {
            "home": np.arange(rows) // (rows // 100),
            "day": step // 24,
            "hour": step % 24,
            **{name: rng.gamma(2, 1, rows) for name in STATE[1:]},
            "battery": pl.Series(["charge", "rest", "discharge"])[rng.integers(3, size=rows)],
            "saving": rng.normal(size=rows),
        }
    )


def ways_to_save(log: pl.DataFrame) -> dict[str, tuple[Callable, Callable, dict]]:
    """Return how each kind of file is written, how polars reads it, and what more `read` needs."""
    hours = pl.duration(hours=24 * pl.col("day") + pl.col("hour"))
    dated = log.with_columns(time=pl.datetime(2024, 1, 1) + hours)
    holed = log.with_columns(load=pl.when(pl.col("load") < 9).then("load"))
    european = {"separator": ";", "decimal_comma": True}
    return {
        "clean CSV": (log.write_csv, pl.read_csv, {}),
        "CSV with times": (
            dated.write_csv,
            partial(pl.read_csv, try_parse_dates=True),
            {"time": "time"},
        ),
        "CSV with NA": (
            partial(holed.write_csv, null_value="NA"),
            partial(pl.read_csv, null_values="NA"),
            {},
        ),
        "CSV with decimal commas": (
            partial(log.write_csv, **european),
            partial(pl.read_csv, **european),
            {},
        ),
        "Parquet": (log.write_parquet, pl.read_parquet, {}),
    }


def measure() -> Iterator[Row]:
    """Yield the times of `read` and of polars, which is told how the file was saved."""
    columns = {"task": "home", "episode": "day", "action": "battery", "reward": "saving"}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fleet"
        for kind, (write, parse, more) in ways_to_save(fleet_log(ROWS)).items():
            write(path)
            ours, _ = timed(partial(read, path, state=STATE, **columns, **more), repeats=7)
            peer, _ = timed(partial(parse, path), repeats=7)
            yield Row(f"read, {kind}, {ROWS:,} rows", ours, "polars alone", peer)
