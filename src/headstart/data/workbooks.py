"""The wanted columns of an Excel workbook, from the sheet that has them."""

import io
import zipfile

import polars as pl

from headstart.data.clocks import with_clocks
from headstart.data.delimited import HEADER_ROWS, find_header, refuse_total
from headstart.data.limits import check_limit, most_unpacked
from headstart.data.sources import reading
from headstart.data.table import Table, Wanted
from headstart.errors import HeadstartError

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
"""The first bytes of the two kinds of workbook."""


def read_workbook(data: bytes, name: str, wanted: Wanted) -> Table:
    """Return the wanted columns of the one sheet that holds most of them."""
    import fastexcel

    if data.startswith(ZIP):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        check_limit(size, most_unpacked(len(data)), "bytes when unpacked", name)
    with reading(name, fastexcel.FastExcelError):
        book = fastexcel.read_excel(data)
        tops = []
        for sheet in book.sheet_names:
            top = book.load_sheet(
                sheet, header_row=None, skip_rows=0, n_rows=HEADER_ROWS, dtypes="string"
            )
            if rows := [[cell or "" for cell in row] for row in top.to_polars().rows()]:
                at = find_header(rows, wanted)
                tops.append((wanted.count_in(rows[at]), sheet, at, rows[at]))
        if not tops:
            raise HeadstartError(f"{name} is empty.")
        found, sheet, at, header = max(tops, key=lambda top: top[0])
        positions = wanted.locate(header, name)
        if found and len(alike := [top[1] for top in tops if top[0] == found]) > 1:
            raise HeadstartError(
                f'{name} has these columns on sheets "{alike[0]}" and "{alike[1]}". '
                "Save each sheet that you want as a file of its own."
            )
        whole = book.load_sheet(sheet, header_row=at, schema_sample_rows=None).to_polars()
    frame = pl.DataFrame({column: whole.to_series(at) for column, at in positions.items()})
    table = Table.of(frame, name, at + 2, typed=False)
    refuse_total(whole, table)
    return with_clocks(table, whole, header, wanted)
