"""Parquet and Arrow files, and Arrow streams."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from headstart.data.content import LARGE, Content, as_stream
from headstart.data.frames import read_frame
from headstart.data.table import Table, Wanted

PARQUET, ARROW, ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
"""The first bytes of each kind."""

_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


def read_columnar(data: Content, name: str, wanted: Wanted) -> Table:
    """Return the wanted columns, without reading the others where the kind of file allows."""
    with as_stream(data) as stream, any_zone():
        frame: pl.LazyFrame | pl.DataFrame
        if data[:4] == ARROW_STREAM:
            frame = pl.read_ipc_stream(stream)
        else:
            frame = pl.scan_parquet(stream) if data[:4] == PARQUET else pl.scan_ipc(stream)
        return read_frame(frame, name, wanted, _pandas_categoricals(data))


@contextmanager
def any_zone() -> Iterator[None]:
    """Let polars load a zone such as +05:30, on which it otherwise panics."""
    is_ours = _ANY_ZONE not in os.environ
    os.environ.setdefault(_ANY_ZONE, "1")
    try:
        yield
    finally:
        if is_ours:
            os.environ.pop(_ANY_ZONE, None)


def _pandas_categoricals(data: Content) -> list[str]:
    """Return the categorical columns in the note that pandas leaves at one end of its files."""
    end = data[:LARGE] if data[:4] == ARROW_STREAM else data[-LARGE:]
    if (at := end.rfind(b'{"index_columns"')) < 0:
        return []
    try:
        note, _ = json.JSONDecoder().raw_decode(end[at:].decode(errors="replace"))
        return [c["field_name"] for c in note["columns"] if c["pandas_type"] == "categorical"]
    except (ValueError, LookupError, TypeError):
        return []
