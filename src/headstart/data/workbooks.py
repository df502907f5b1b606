"""The wanted columns of an Excel workbook, from the sheet that has them."""

import io
import logging
import zipfile
from dataclasses import dataclass, replace
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from headstart.data.clocks import with_clocks
from headstart.data.header import HEADER_ROWS, Header, find_header, refuse_total
from headstart.data.limits import check_limit, most_unpacked
from headstart.data.sheet_marks import Marks, read_marks
from headstart.data.sources import reading
from headstart.data.table import Table, Wanted
from headstart.errors import HeadstartError

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
"""The first bytes of the two kinds of workbook."""


@dataclass(frozen=True)
class _Sheet:
    """A sheet's header, how many wanted names that has, its first column, and its size."""

    name: str
    visible: bool
    header: Header
    found: int
    left: int
    cells: int


def read_workbook(data: bytes, name: str, wanted: Wanted) -> Table:
    """Return the wanted columns of the one sheet that holds most of them."""
    import fastexcel

    logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)  # It warns of empty columns.
    if data.startswith(ZIP):
        _check_archive(data, name)
    with reading(name, fastexcel.FastExcelError, ParseError, KeyError):
        book = fastexcel.read_excel(data)
        sheet = _choose_sheet(book, name, wanted)
        positions = wanted.locate(sheet.header.names, name)
        marks = read_marks(data, sheet.name) if data.startswith(ZIP) else Marks()
        marks = marks.within(sheet.header.end, sheet.left)
        # fastexcel cannot tell the type of a column that holds an error such as #NAME?.
        as_text = {sheet.left + at: "string" for at in marks.errors}
        whole = _load(book, sheet, as_text or None)
        columns = {column: whole.to_series(at) for column, at in positions.items()}
        if rounded := [column for column, cells in columns.items() if _may_be_rounded(cells)]:
            numbers = _load(book, sheet, "float")
            for column in rounded:
                columns[column] = _unrounded(columns[column], numbers.to_series(positions[column]))
    table = Table.of(pl.DataFrame(columns), name, sheet.header.end + 1, typed=False)
    refuse_total(whole, table)
    marked = {c: _with_marks(table, c, marks, at, wanted) for c, at in positions.items()}
    table = replace(table, frame=pl.DataFrame(marked))
    return with_clocks(table, whole, sheet.header.names, wanted)


def _check_archive(data: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = archive.infolist()
    if not any(entry.filename.lower().endswith((".xml", ".bin")) for entry in entries):
        raise HeadstartError(f"{name} is a zip archive. Unpack it, and give the files in it.")
    size = sum(entry.file_size for entry in entries)
    check_limit(size, most_unpacked(len(data)), "bytes when unpacked", name)


def _choose_sheet(book: Any, name: str, wanted: Wanted) -> _Sheet:
    """Return the sheet with most wanted names; a hidden one only if no other has any."""
    sheets = []
    for title in book.sheet_names:
        top = book.load_sheet(
            title, header_row=None, skip_rows=0, n_rows=HEADER_ROWS, dtypes="string"
        )
        if rows := [[cell or "" for cell in row] for row in top.to_polars().rows()]:
            header, left = find_header(rows, wanted), top.selected_columns[0].absolute_index
            found = wanted.count_in(header.names)
            size = top.total_height * top.width
            sheets.append(_Sheet(title, top.visible == "visible", header, found, left, size))
    if not sheets:
        raise HeadstartError(f"{name} is empty.")

    def merit(sheet: _Sheet) -> tuple[bool, bool, int]:
        return sheet.found > 0, sheet.visible, sheet.found

    best = max(sheets, key=lambda sheet: (merit(sheet), sheet.cells))
    alike = [sheet.name for sheet in sheets if merit(sheet) == merit(best)]
    if best.found == len(wanted.required) > 0 and len(alike) > 1:
        raise HeadstartError(
            f'{name} has these columns on sheets "{alike[0]}" and "{alike[1]}". '
            "Save each sheet that you want as a file of its own."
        )
    if (fullest := max(sheets, key=lambda sheet: sheet.found)).found > best.found:
        raise HeadstartError(
            f'{name} has more of these columns on the hidden sheet "{fullest.name}" than on '
            f'"{best.name}". Unhide it if it is the log, or else check the names.'
        )
    return best


def _load(book: Any, sheet: _Sheet, dtypes: Any) -> pl.DataFrame:
    cells = book.load_sheet(
        sheet.name, header_row=sheet.header.end - 1, schema_sample_rows=None, dtypes=dtypes
    )
    frame: pl.DataFrame = cells.to_polars()
    # A title may start further left than the table, which is then loaded without those columns.
    first = cells.selected_columns[0].absolute_index - sheet.left
    blanks = [pl.lit(None).alias(f"\0{at}") for at in range(first)]
    return frame.select(*blanks, pl.all())


def _may_be_rounded(cells: pl.Series) -> bool:
    """Return whether numbers stand among text, where fastexcel rounds them to nine decimals."""
    return cells.dtype == pl.String and cells.cast(pl.Float64, strict=False).count() > 0


def _unrounded(text: pl.Series, numbers: pl.Series) -> pl.Series:
    differ = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(differ, text)


def _with_marks(table: Table, column: str, marks: Marks, at: int, wanted: Wanted) -> pl.Series:
    """Return a column as the sheet shows it: with its errors, and merged cells in every row."""
    cells, rows = table.frame[column], np.arange(len(table))
    table.refuse(
        np.isin(rows, marks.unsolved.get(at, [])),
        column,
        "this formula was never calculated. Open the workbook in a spreadsheet, and save it.",
    )
    if errors := {row: text for row, text in marks.errors.get(at, {}).items() if row < len(rows)}:
        cells = cells.clone().scatter(list(errors), list(errors.values()))
    source = rows.copy()
    for first, last in marks.merged.get(at, []):
        source[first : last + 1] = first
    if column in wanted.amounts:
        table.refuse(
            (source != rows) & cells.gather(source).is_not_null().to_numpy(),
            column,
            "this cell is merged with the one above, so its amount could count once or in "
            "every row. Unmerge them, and give each row its own.",
        )
    return cells.gather(source) if at in marks.merged else cells
