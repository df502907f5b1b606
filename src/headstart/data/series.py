"""One column of pandas, NumPy, Arrow or plain Python, in the few types that a table holds."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_NUMPY_UNITS = {"min": "m", "T": "m", "H": "h", "S": "s"}
_UUID = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"


def as_series(values: Any) -> pl.Series:
    """Return a column as polars holds it. pyarrow, which `pl.from_pandas` needs, is not used."""
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "isna") and hasattr(values, "array"):
        return _from_pandas(values)
    if isinstance(values, np.ndarray | np.generic):
        values = np.atleast_1d(values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "Mm":
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    if isinstance(values, np.ndarray) and values.dtype.kind != "O":
        return pl.Series(values)
    is_single = isinstance(values, str | bytes | Mapping) or not np.iterable(values)
    return _from_cells([values] if is_single else list(values))


def plain(cells: pl.Series) -> pl.Series:
    """Return periods as the times at which they start, and UUIDs and other objects as text."""
    kind = cells.dtype
    if isinstance(kind, pl.BaseExtension):
        stored = cells.ext.storage()
        if kind.ext_name() == "pandas.period":
            return _period_starts(stored, json.loads(kind.ext_metadata() or "")["freq"])
        return plain(stored)
    if isinstance(kind, pl.Datetime) and (kind.time_zone or "").startswith(("+", "-")):
        return _with_offset(cells, kind.time_zone or "", kind.time_unit)
    if kind == pl.Object:
        return _spelled(cells.to_list())
    return _from_bytes(cells) if kind == pl.Binary else cells


def _from_pandas(column: Any) -> pl.Series:
    kind = column.dtype
    if isinstance(kind, np.dtype) and kind.kind in "biufMm":
        return as_series(column.to_numpy())
    if kind.name.startswith("period"):
        numbers = pl.Series(column.array.asi8).set(pl.Series(np.asarray(column.isna())), None)
        return _period_starts(numbers, column.array.freqstr)
    if hasattr(kind, "tz") and (zone := getattr(kind.tz, "key", None)):
        instants = as_series(column.array.tz_convert(None).to_numpy())
        return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    series = _from_cells(column.astype(object).where(column.notna(), None).tolist())
    if kind.name == "category" and series.dtype == pl.String:
        return series.cast(pl.Categorical)
    return series


def _from_cells(cells: list[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and kinds <= {np.datetime64, np.timedelta64}:
        return as_series(np.array(cells, "M8[us]" if np.datetime64 in kinds else "m8[us]"))
    if any(issubclass(kind, np.number) for kind in kinds) and len(kinds) > 1:
        # polars would cut every number to the type of a NumPy integer that comes first.
        cells = [cell.item() if isinstance(cell, np.number) else cell for cell in cells]
    if any(issubclass(kind, datetime) for kind in kinds):
        zones = {getattr(cell, "tzinfo", None) for cell in cells if cell is not None}
        # polars keeps a zone only if it has a name, and would put the others' clocks on UTC.
        if zones != {None} and not (len(zones) == 1 and hasattr(zones.pop(), "key")):
            return _spelled(cells)
    if len(kinds) > 1 and kinds & {list, tuple}:
        return pl.Series([[0]] * len(cells))  # It counts as nested, whatever else it holds.
    if str in kinds and len(kinds) > 1:
        return _spelled(cells)
    series = pl.Series(cells, strict=False)
    if series.dtype == pl.Object or series.null_count() > sum(cell is None for cell in cells):
        return _spelled(cells)
    return series


def _spelled(cells: list[Any]) -> pl.Series:
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _from_bytes(cells: pl.Series) -> pl.Series:
    """Return UUIDs, which Parquet holds as 16 bytes, in their usual spelling, and text as text."""
    digits = cells.bin.encode("hex")
    if (cells.bin.size() == 16).all() and not digits.str.contains("^([2-7].)*$").all():
        return digits.str.replace(_UUID, "$1-$2-$3-$4-$5")
    try:
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError:
        return digits


def _with_offset(cells: pl.Series, offset: str, unit: Any) -> pl.Series:
    """Return times in a zone such as +05:30, which polars cannot work in, as ISO 8601 text."""
    ahead = datetime.strptime(offset, "%z").utcoffset()
    clock = cells.to_physical().cast(pl.Datetime(unit)) + ahead
    return clock.dt.to_string("%Y-%m-%dT%H:%M:%S%.f") + offset


def _period_starts(numbers: pl.Series, frequency: str) -> pl.Series:
    """Return when pandas periods start. It numbers them from the one that holds 1 January 1970."""
    unit, _, last = re.sub(r"^\d+", "", frequency).partition("-")
    counts = numbers.fill_null(0).to_numpy()
    if months := {"M": 1, "Q": 3, "Y": 12, "A": 12}.get(unit[0]):
        starts = (counts * months + _MONTHS.index(last or "DEC") - 11).astype("M8[M]")
    elif unit == "W":
        starts = (counts * 7 + _WEEKDAYS.index(last or "SUN") - 10).astype("M8[D]")
    elif unit == "B":
        starts = np.busday_offset(np.zeros(1, "M8[D]"), counts)
    else:
        starts = counts.astype(f"M8[{_NUMPY_UNITS.get(unit, unit)}]")
    times = pl.Series(starts) if starts.dtype == "M8[D]" else as_series(starts)
    times = times.dt.date() if starts.dtype == "M8[M]" else times
    return times.set(numbers.is_null(), None)
