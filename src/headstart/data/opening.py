"""Opening sources as one table. A file's first bytes, not its name, tell its kind."""

import io
from pathlib import Path
from typing import Any

import polars as pl

from headstart.data.content import Content, as_stream, as_utf8, open_content
from headstart.data.delimited import read_delimited
from headstart.data.frames import read_frame
from headstart.data.limits import MOST_ROWS, check_limit
from headstart.data.sources import list_sources, reading
from headstart.data.table import Table, Wanted, stack
from headstart.data.tidy import tidy
from headstart.data.workbooks import OLD_EXCEL, ZIP, read_workbook
from headstart.errors import HeadstartError

_PARQUET, _ARROW, _HDF5 = b"PAR1", b"ARROW1", b"\x89HDF"


def open_table(source: Any, wanted: Wanted) -> Table:
    """Return the wanted columns of everything that `source` stands for, as one table."""
    tables, rows = [], 0
    for number, part in enumerate(sources := list_sources(source), start=1):
        if isinstance(part, Path | io.IOBase):
            name = str(getattr(part, "name", "The input")) if isinstance(part, io.IOBase) else part
            name = "Standard input" if name == "<stdin>" else str(name)
            with reading(name), open_content(part, name) as data:
                table = tidy(_from_content(data, name, wanted), wanted)
        else:
            name = f"Data frame {number}" if len(sources) > 1 else "The data frame"
            with reading(name):
                table = tidy(read_frame(part, name, wanted), wanted)
        tables.append(table)
        check_limit(rows := rows + len(table), MOST_ROWS, "rows", "The log")
    return stack(tables)


def _from_content(data: Content, name: str, wanted: Wanted) -> Table:
    start = data[:64]
    if start.startswith((_PARQUET, _ARROW)):
        scan = pl.scan_parquet if start.startswith(_PARQUET) else pl.scan_ipc
        with as_stream(data) as stream:
            return read_frame(scan(stream), name, wanted)
    if start.startswith((ZIP, OLD_EXCEL)):
        return read_workbook(data[:], name, wanted)
    if start.startswith(_HDF5):
        raise HeadstartError(f"{name} is an HDF5 log, which is read without naming any columns.")
    start = b"".join(start.lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\0", b"").split())
    if start.startswith((b"{", b"[{")):
        parse = pl.read_ndjson if start.startswith(b"{") else pl.read_json
        return read_frame(parse(as_utf8(data, name)[:], infer_schema_length=None), name, wanted)
    return read_delimited(data, name, wanted)
