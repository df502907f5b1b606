"""Transitions back out: as a data frame, Parquet, CSV or a Minari data set."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from headstart.arrays import Floats
from headstart.data.columns import Column
from headstart.data.labels import as_text
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.files import PathLike, write_atomically

_FORMULA = r"^\s*[-+=@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^([-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\|?)+$|^[-+]+$"


def to_frame(rows: Transitions) -> pl.DataFrame:
    """Return a row for each transition, with the next state in columns `next_...`."""
    parts: dict[str, Any] = {"task": rows.task, "episode": rows.episode_index(), "time": rows.time}
    parts |= {"action": rows.action, "reward": rows.reward, "terminal": rows.terminal}
    parts |= {"weight": rows.weight, "probability": rows.probability, "baseline": rows.baseline}
    parts["duration"] = None if (rows.duration == 1).all() else rows.duration
    for name in ("allowed", "next_allowed"):
        if (mask := getattr(rows, name)) is not None:
            labels = map(as_text, rows.actions.tolist())
            parts |= {f"{name}_{label}": mask[:, at] for at, label in enumerate(labels)}
    cells = [pl.Series(name, _plain(part)) for name, part in parts.items() if part is not None]
    names = [column.name for column in rows.columns]
    taken = [*(series.name for series in cells), *names, *(f"next_{name}" for name in names)]
    prefix = "state_" if len(set(taken)) < len(taken) else ""
    for side, states in ((prefix, rows.state), (f"next_{prefix}", rows.next_state)):
        for column, values in zip(rows.columns, states.T, strict=True):
            cells.append(_decoded(values, column).alias(side + column.name))
    return pl.DataFrame(cells)


def write(rows: Transitions, path: PathLike) -> None:
    """Write Parquet or CSV, as the path's ending says."""
    ending = Path(path).suffix.lower()
    if ending not in (".parquet", ".csv"):
        raise HeadstartError(f"Cannot tell what to write to {path}. End it in .parquet or .csv.")
    frame = to_frame(rows)
    with write_atomically(path) as file:
        if ending == ".csv":
            file.write(as_csv(frame).encode())
        else:
            frame.write_parquet(file)


def as_csv(frame: pl.DataFrame) -> str:
    """Return CSV in which text that a spreadsheet would run has an apostrophe before it."""

    def defused(cells: pl.Series) -> pl.Series:
        cells = cells.cast(pl.String)
        risky = cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)
        return ("'" + cells).zip_with(risky.fill_null(False), cells) if risky.any() else cells

    names = defused(pl.Series(frame.columns))
    safe = [
        (cells if cells.dtype.is_numeric() else defused(_spelled(cells))).alias(name)
        for cells, name in zip(frame, names, strict=True)
    ]
    return pl.DataFrame(safe).write_csv()


def _spelled(cells: pl.Series) -> pl.Series:
    return cells.dt.to_string("iso") if cells.dtype == pl.Duration else cells


def _plain(values: np.ndarray) -> Any:
    return [as_text(value) for value in values] if values.dtype.kind == "O" else values


def _decoded(values: Floats, column: Column) -> pl.Series:
    cells = pl.Series(values, nan_to_null=True)
    if column.categories is None:
        return cells
    return pl.Series(column.categories, dtype=pl.Categorical).gather(cells.cast(pl.Int64))
