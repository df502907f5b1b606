"""The wanted columns of a polars or pandas data frame, or of a dict."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from headstart.data.clocks import CLOCK_ROWS, may_be_clock, with_clocks
from headstart.data.limits import MOST_COLUMNS, MOST_ROWS, check_limit
from headstart.data.sources import reading
from headstart.data.table import Table, Wanted
from headstart.errors import HeadstartError


def read_frame(frame: Any, name: str, wanted: Wanted) -> Table:
    """Return the wanted columns, with the types that they have."""
    if isinstance(frame, Mapping):
        with reading(name, TypeError, ValueError):
            cells = {str(k): [v] if np.ndim(v) == 0 else v for k, v in frame.items()}
            frame = pl.DataFrame(cells, strict=False)
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        lazy = _flatten(frame.lazy())
        header = lazy.collect_schema().names()
        check_limit(len(header), MOST_COLUMNS, "columns", name)
        check_limit(lazy.select(pl.len()).collect().item(), MOST_ROWS, "rows", name)
        positions = wanted.locate(header, name)
        taken = lazy.select(pl.nth(at).alias(column) for column, at in positions.items())
        return with_clocks(Table.of(taken.collect(), name, typed=True), lazy, header, wanted)
    if not hasattr(frame, "iloc"):
        raise HeadstartError(
            f"Cannot read a {type(frame).__name__}. Give a path, or a pandas or polars data "
            "frame. Arrays go straight into `Transitions`."
        )
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    positions = wanted.locate([str(column) for column in frame.columns], name)
    columns = {column: _from_pandas(frame.iloc[:, at]) for column, at in positions.items()}
    table = Table.of(pl.DataFrame(columns), name, typed=True)
    firsts = zip(frame.columns, frame.iloc[0], strict=True) if wanted.clocks and len(frame) else ()
    timed = {str(c): at for at, (c, cell) in enumerate(firsts) if may_be_clock(str(c), cell)}
    top = {column: _from_pandas(frame.iloc[:CLOCK_ROWS, at]) for column, at in timed.items()}
    return with_clocks(table, pl.DataFrame(top), list(top), wanted)


def _flatten(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Give each field of a nested record a column, such as `state.load`."""
    while nested := [name for name, kind in frame.collect_schema().items() if kind == pl.Struct]:
        frame = frame.unnest(nested, separator=".")
    return frame


def _from_pandas(column: Any) -> pl.Series:
    """Convert one column without pyarrow, which `pl.from_pandas` would need."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufMm":
        return pl.Series(column.to_numpy())
    if column.dtype.kind == "M":
        column = column.astype("string")  # Keeps both the zone's offset and the local clock.
    cells = column.astype(object).where(column.notna(), None).tolist()
    series = pl.Series(cells, strict=False)
    if series.dtype == pl.Object or series.null_count() > column.isna().sum():
        series = pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    if column.dtype.name == "category" and series.dtype == pl.String:
        return series.cast(pl.Categorical)
    return series
