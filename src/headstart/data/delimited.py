"""Delimited text as people save it. The user's column names identify the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl

from headstart.data.clocks import with_clocks
from headstart.data.content import Content, as_stream, as_utf8, count_byte
from headstart.data.limits import MOST_COLUMNS, MOST_ROWS, check_limit
from headstart.data.table import Table, Wanted
from headstart.errors import HeadstartError

SEPARATORS = ",;\t|"
HEADER_ROWS = 100
"""How far down a table its header may be."""

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NUMBER = re.compile(r"-?[0-9]*\.?[0-9]*([eE][-+]?[0-9]+)?")
_TOTAL = re.compile(r"\W*(grand )?(totals?|sum)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class _Top:
    """The top of a file, split at one separator."""

    separator: str
    header: list[str]
    header_row: int
    header_lines: int
    sample: list[list[str]]


def read_delimited(data: Content, name: str, wanted: Wanted) -> Table:
    """Return the wanted columns of a file of comma-, semicolon-, tab- or bar-separated text."""
    data = as_utf8(data, name)
    if re.search(rb"\r[^\n]", data[: 2**16]):
        data = data[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if len(data) > 2 * MOST_ROWS:
        check_limit(count_byte(data, b"\n") - HEADER_ROWS, MOST_ROWS, "rows", name)
    top = _find_top(data, name, wanted)
    check_limit(len(top.header), MOST_COLUMNS, "columns", name)
    positions = wanted.locate(top.header, name)
    frame = _split_regular(data, top, _guess_types(top, positions, wanted))
    if frame is None:
        frame = _split_regular(data, top, {})
    if frame is None:
        frame = _split_irregular(data, top, name)
    table = Table.of(
        pl.DataFrame({column: frame.to_series(at) for column, at in positions.items()}),
        name,
        top.header_row + 2,
        typed=False,
    )
    refuse_total(frame, table)
    return with_clocks(table, frame, top.header, wanted)


def find_header(rows: Sequence[Sequence[str]], wanted: Wanted) -> int:
    """Return the first row with the most wanted names or, failing that, the first full one."""
    if len(wanted.required) > 1 and wanted.count_in(rows[0]) == len(wanted.required):
        return 0
    found = [wanted.count_in(row) for row in rows]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if max(found):
        return max(range(len(rows)), key=lambda row: (found[row], 2 * filled[row] > max(filled)))
    return next(row for row, count in enumerate(filled) if count >= 0.7 * max(filled))


def refuse_total(whole: pl.DataFrame, table: Table) -> None:
    """Refuse a last row of totals, which would otherwise pass for a decision."""
    if whole.height > 1 and whole.dtypes[0] == pl.String:
        first = whole.to_series(0)
        tail = [(row, cell) for row, cell in enumerate(first.tail(5)) if cell]
        if tail and _TOTAL.fullmatch(tail[-1][1]) and (first == tail[-1][1]).sum() == 1:
            place = table.place(max(0, whole.height - 5) + tail[-1][0])
            raise HeadstartError(f"{place} is a row of totals. Delete it.")


def _records(data: Content, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's cells, with the number of the line on which it ends."""
    with io.TextIOWrapper(as_stream(data), encoding="utf-8", newline="") as text:
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
        for cells in reader:
            yield reader.line_num, cells


def _find_top(data: Content, name: str, wanted: Wanted) -> _Top:
    candidates = []
    for separator in SEPARATORS:
        try:
            records = list(islice(_records(data, separator), HEADER_ROWS))
        except csv.Error:
            continue
        rows = [cells[: MOST_COLUMNS + 1] for _, cells in records]
        if not any(cell.strip() for row in rows for cell in row):
            raise HeadstartError(f"{name} is empty.")
        at = find_header(rows, wanted)
        widths = Counter(len(row) for row in rows[at:] if len(row) > 1)
        fit = (wanted.count_in(rows[at]), widths[len(rows[at])], len(rows[at]))
        candidates.append((fit, _Top(separator, rows[at], at, records[at][0], rows[at + 1 :])))
        if fit[0] == len(wanted.required) > 1:
            break
    if not candidates:
        raise HeadstartError(f"{name} is not a table: a line is too long, or a quote never closes.")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _guess_types(top: _Top, positions: dict[str, int], wanted: Wanted) -> dict[int, pl.DataType]:
    """Return the columns that start as plain numbers, which polars can parse as it splits."""
    labels = {positions.get(name) for name in wanted.labels}
    types: dict[int, pl.DataType] = {}
    for at in positions.values():
        cells = [row[at] for row in top.sample if len(row) > at and row[at]]
        if cells and all(map((_WHOLE if at in labels else _NUMBER).fullmatch, cells)):
            types[at] = pl.Int64() if at in labels else pl.Float64()
    # Beside decimal commas, "1.234" is a thousand and more: leave that to be read from the text.
    commas = any(re.search(r"[0-9],[0-9]", cell) for row in top.sample for cell in row)
    return {} if wanted.others or (commas and top.separator != ",") else types


def _split_regular(data: Content, top: _Top, types: dict[int, pl.DataType]) -> pl.DataFrame | None:
    """Return every column, or None unless polars can vouch that each row is whole."""
    width, separator = len(top.header), top.separator.encode()
    if data.find(b'"') >= 0 and data.find(separator + b' "') >= 0:
        return None
    try:
        with as_stream(data) as stream:
            frame = pl.read_csv(
                stream,
                has_header=False,
                separator=top.separator,
                skip_lines=top.header_lines,
                schema={f"column_{at}": types.get(at, pl.String()) for at in range(width)},
            )
    except pl.exceptions.PolarsError:
        return None
    if frame.to_series(-1).has_nulls():  # polars pads a short row, whose cells may have shifted.
        with as_stream(data) as stream:
            above = sum(line.count(separator) for line in islice(stream, top.header_lines))
        if count_byte(data, separator) - above != frame.height * (width - 1):
            padded = frame.filter(frame.to_series(-1).is_null())
            if sum(padded.count().row(0)):
                return None
    return frame


def _split_irregular(data: Content, top: _Top, name: str) -> pl.DataFrame:
    """Split text with stray quotes or uneven rows, and name the first row that cannot be right."""
    width = len(top.header)
    named = max(at for at, cell in enumerate(top.header) if cell.strip()) + 1
    schema = {f"column_{at}": pl.String() for at in range(width)}
    rows: list[list[str]] = []
    parts = []
    number = top.header_row + 1
    try:
        for _, cells in islice(_records(data, top.separator), number, None):
            number += 1
            short = len(cells) < named and any(cell.strip() for cell in cells)
            if short or any(cell.strip() for cell in cells[width:]):
                raise HeadstartError(
                    f"{name}, row {number:,} has {len(cells):,} cells for the header's {width:,}. "
                    f"Look for a missing or extra {top.separator!r} or quote there."
                )
            rows.append((cells + [""] * width)[:width])
            if len(rows) * width > 1_000_000:
                parts.append(pl.DataFrame(rows, schema=schema, orient="row"))
                rows = []
    except csv.Error as error:
        raise HeadstartError(f"{name}, row {number + 1:,}: a quote never closes.") from error
    return pl.concat([*parts, pl.DataFrame(rows, schema=schema, orient="row")])
