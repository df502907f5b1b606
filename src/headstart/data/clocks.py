"""Columns that look like times. Where none is named as `time`, they show if rows are in order."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from headstart.data.table import Table, Wanted

CLOCK_ROWS = 1_000
CLOCK_NAME = re.compile(r"time|time_?stamp|ts|date_?time|date|hour|month|step|t", re.IGNORECASE)
DATE = re.compile(r"\d{1,4}([-./])\w{1,3}\1\d{1,4}|\d{4}-\d\d$|(1\d{9}|1\d{12})(\.\d*)?$")
"""A date, or a Unix time in seconds or milliseconds, at the start of a cell."""


def may_be_clock(name: str, first_cell: object) -> bool:
    """Return whether a column has the name of a time, or starts with one."""
    return bool(CLOCK_NAME.fullmatch(name) or DATE.match(str(first_cell)))


def with_clocks(
    table: Table, whole: pl.DataFrame | pl.LazyFrame, header: Sequence[str], wanted: Wanted
) -> Table:
    """Return a file's table, with the top of each column whose name, type or cells are a time's."""
    if not wanted.clocks or not len(table):
        return table
    clocks, top = {}, whole.head(CLOCK_ROWS)
    top = top.collect() if isinstance(top, pl.LazyFrame) else top
    for name, cells in zip(map(str.strip, header), top, strict=False):
        if cells.dtype.is_nested() or cells.dtype == pl.Duration:
            continue
        if cells.dtype.is_temporal() or may_be_clock(name, cells[0]):
            plain = cells.to_physical() if cells.dtype.is_temporal() else cells
            clocks[name] = dict(enumerate(plain.to_list(), int(table.row[0])))
    return replace(table, clocks=(clocks,))
