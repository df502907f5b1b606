"""Opening sources as one table. A file's first bytes, not its name, tell its kind."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from headstart.data.columnar import ARROW, ARROW_STREAM, PARQUET, any_zone, read_columnar
from headstart.data.content import Content, open_content
from headstart.data.decoding import UNREADABLE, decode
from headstart.data.delimited import read_delimited
from headstart.data.frames import read_frame
from headstart.data.json_tables import is_json, read_json
from headstart.data.labels import fold
from headstart.data.limits import MOST_ROWS, check_limit
from headstart.data.sources import files_of, list_sources, partition_values, reading
from headstart.data.states import mistaken_for_numbers
from headstart.data.table import Table, Wanted, stack
from headstart.data.tidy import tidy
from headstart.data.workbooks import OLD_EXCEL, ZIP, read_workbook
from headstart.errors import HeadstartError

_NO_TABLES = {
    b"\x89HDF": "is an HDF5 log. Give its path, ending in .h5, and name no columns",
    b"BZh91AY": "is packed with bzip2. Unpack it, or pack it with gzip",
    b"\xfd7zXZ": "is packed with xz. Unpack it, or pack it with gzip",
    b"\x28\xb5\x2f\xfd": "is packed with Zstandard. Unpack it, or pack it with gzip",
    b"SQLite format": "is a database. Export the table as CSV",
    b"\x80\x04\x95": "is a pickle, which could run code. Save the table as Parquet",
    b"\x80\x05\x95": "is a pickle, which could run code. Save the table as Parquet",
}


def open_table(source: Any, wanted: Wanted) -> Table:
    """Return the wanted columns of everything that `source` stands for, as one table."""
    parts = [part for found in list_sources(source) for part in files_of(found)]
    tables = _open_each(parts, wanted)
    # A file whose categories all look like numbers is read again, for their spellings.
    labels = mistaken_for_numbers(tables)
    if labels and not any(isinstance(part, io.IOBase) for part in parts):
        tables = _open_each(parts, replace(wanted, labels=wanted.labels + labels))
    return stack([table for table in tables if len(table)] or tables)


def _open_each(parts: list[Any], wanted: Wanted) -> list[Table]:
    tables, rows = [], 0
    for number, part in enumerate(parts, start=1):
        if isinstance(part, Path):
            table = _from_path(part, wanted)
        elif isinstance(part, io.IOBase):
            name = str(getattr(part, "name", "The input"))
            table = _from_file(part, "Standard input" if name == "<stdin>" else name, wanted)
        else:
            name = f"Data frame {number}" if len(parts) > 1 else "The data frame"
            with reading(name), any_zone():
                table = tidy(read_frame(part, name, wanted), wanted)
        tables.append(table)
        check_limit(rows := rows + len(table), MOST_ROWS, "rows", "The log")
    return tables


def _from_path(path: Path, wanted: Wanted) -> Table:
    """Return a file's table, with the columns that folders such as `site=7` stand for."""
    if not (values := partition_values(path)):
        return _from_file(path, str(path), wanted)
    keys = set(map(fold, values))
    outside = tuple(name for name in wanted.required if fold(name) in keys)
    inside = tuple(name for name in wanted.required if name not in outside)
    asked = replace(wanted, required=inside, optional=wanted.optional + outside)
    table = _from_file(path, str(path), asked)
    taken, cells = set(map(fold, table.frame.columns)), list(values.values())
    positions = replace(asked, required=()).locate(list(values), str(path))
    added = [pl.lit(cells[at]).alias(c) for c, at in positions.items() if fold(c) not in taken]
    return replace(table, frame=table.frame.with_columns(added))


def _from_file(file: Any, name: str, wanted: Wanted) -> Table:
    with reading(name), open_content(file, name) as data:
        start = data[:64]
        for mark, problem in _NO_TABLES.items():
            if start.startswith(mark):
                raise HeadstartError(f"{name} {problem}.")
        if start.startswith((PARQUET, ARROW, ARROW_STREAM)):
            table = read_columnar(data, name, wanted)
        elif start.startswith((ZIP, OLD_EXCEL)):
            table = read_workbook(data[:], name, wanted)
        else:
            table = _from_text(data, name, wanted)
        return tidy(table, wanted)


def _from_text(data: Content, name: str, wanted: Wanted) -> Table:
    """Return a table of text. Bytes that cannot be read matter only in the wanted columns."""
    text = decode(data, name)
    cause = f"The file {text.fault}. Save it as UTF-8."
    try:
        if is_json(text.utf8[:4096]):
            table = read_json(text.utf8[:], name, wanted)
        else:
            table = read_delimited(text.utf8, name, wanted)
    except HeadstartError as error:
        if not text.fault:
            raise
        raise HeadstartError(f"{error} {cause}") from None
    for cells in table.frame if text.fault else ():
        if UNREADABLE in cells.name:
            raise HeadstartError(f'{name}: the name "{cells.name}" cannot be read. {cause}')
        if cells.dtype == pl.String:
            bad = cells.str.contains(UNREADABLE, literal=True).fill_null(False).to_numpy()
            table.refuse(bad, cells.name, "{} cannot be read. " + cause)
    return table
