"""The wanted columns of a polars, pandas or Arrow data frame, or of a dict."""

from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from headstart.data.clocks import CLOCK_ROWS, may_be_clock, with_clocks
from headstart.data.limits import MOST_COLUMNS, MOST_ROWS, check_limit
from headstart.data.series import as_series, plain
from headstart.data.sources import reading
from headstart.data.table import Table, Wanted
from headstart.errors import HeadstartError


def read_frame(frame: Any, name: str, wanted: Wanted, categorical: Collection[str] = ()) -> Table:
    """Return the wanted columns, with the types that they have.

    `categorical` names the columns that pandas held as categories before they were saved.
    """
    if isinstance(frame, Mapping):
        categorical = [str(key) for key, cells in frame.items() if _is_categorical(cells)]
        with reading(name, TypeError, ValueError, OverflowError):
            frame = pl.DataFrame({str(key): as_series(cells) for key, cells in frame.items()})
    if hasattr(frame, "iloc"):
        return _read_pandas(frame, name, wanted)
    lazy = _flatten(_as_lazy(frame))
    header = lazy.collect_schema().names()
    check_limit(len(header), MOST_COLUMNS, "columns", name)
    check_limit(lazy.select(pl.len()).collect().item(), MOST_ROWS, "rows", name)
    positions = wanted.locate(header, name)
    taken = lazy.select(pl.nth(at).alias(column) for column, at in positions.items()).collect()
    columns = {
        column: _settled(taken[column], header[at] in categorical and column not in wanted.labels)
        for column, at in positions.items()
    }
    return with_clocks(Table.of(pl.DataFrame(columns), name, typed=True), lazy, header, wanted)


def _read_pandas(frame: Any, name: str, wanted: Wanted) -> Table:
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    header = [_pandas_name(column) for column in frame.columns]
    taken = {column: frame.iloc[:, at] for column, at in wanted.locate(header, name).items()}
    columns = {
        column: _settled(as_series(cells), _is_categorical(cells) and column not in wanted.labels)
        for column, cells in taken.items()
    }
    table = Table.of(pl.DataFrame(columns), name, typed=True)
    firsts = zip(header, frame.iloc[0], strict=True) if wanted.clocks and len(frame) else ()
    timed = {c: at for at, (c, cell) in enumerate(firsts) if may_be_clock(c, cell)}
    top = {column: as_series(frame.iloc[:CLOCK_ROWS, at]) for column, at in timed.items()}
    return with_clocks(table, pl.DataFrame(top), list(top), wanted)


def _settled(cells: pl.Series, is_category: bool) -> pl.Series:
    """Return a column in a plain type, with whole numbers that name categories marked as such."""
    cells = plain(cells)
    is_coded = is_category and cells.dtype.is_integer()
    return cells.cast(pl.String).cast(pl.Categorical) if is_coded else cells


def _as_lazy(frame: Any) -> pl.LazyFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy()
    if hasattr(frame, "__arrow_c_stream__"):
        return pl.DataFrame(frame).lazy()
    raise HeadstartError(
        f"Cannot read a {type(frame).__name__}. Give a path, or a pandas or polars data "
        "frame. Arrays go straight into `Transitions`."
    )


def _flatten(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Give each field of a nested record a column, such as `state.load`."""
    while nested := [name for name, kind in frame.collect_schema().items() if kind == pl.Struct]:
        frame = frame.unnest(nested, separator=".")
    return frame


def _pandas_name(column: Any) -> str:
    """Return a column's name, with the levels of a stacked one joined by spaces."""
    return " ".join(map(str, column)).strip() if isinstance(column, tuple) else str(column)


def _is_categorical(cells: Any) -> bool:
    return getattr(getattr(cells, "dtype", None), "name", None) == "category"
