"""Delimited text as people save it. The user's column names identify the header."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import polars as pl

from headstart.data.clocks import with_clocks
from headstart.data.content import Content, as_stream, count_byte
from headstart.data.header import HEADER_ROWS, Header, find_header, refuse_total
from headstart.data.limits import MOST_COLUMNS, MOST_ROWS, check_limit
from headstart.data.table import Table, Wanted
from headstart.errors import HeadstartError

SEPARATORS = ",;\t|"

_NUMBER = re.compile(r"-?[0-9]*\.?[0-9]*([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class _Top:
    """The top of a file, split at one separator.

    Attributes:
        lines: How many lines stand above the data.
        sample: The first rows of data.
        is_closed: Whether the rows, unlike the header, end in a separator.
    """

    separator: str
    header: Header
    lines: int
    sample: list[list[str]]
    is_closed: bool


def read_delimited(data: Content, name: str, wanted: Wanted) -> Table:
    """Return the wanted columns of comma-, semicolon-, tab- or bar-separated UTF-8."""
    if re.search(rb"\r[^\n]", data[: 2**16]):
        data = data[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if len(data) > 2 * MOST_ROWS:
        check_limit(count_byte(data, b"\n") - HEADER_ROWS, MOST_ROWS, "rows", name)
    top = _find_top(data, name, wanted)
    check_limit(len(top.header.names), MOST_COLUMNS, "columns", name)
    positions = wanted.locate(top.header.names, name)
    frame = _split_regular(data, top, _guess_types(top, positions, wanted))
    if frame is None:
        frame = _split_regular(data, top, {})
    if frame is None:
        frame = _split_irregular(data, top, name)
    table = Table.of(
        pl.DataFrame({column: frame.to_series(at) for column, at in positions.items()}),
        name,
        top.header.end + 1,
        typed=False,
    )
    refuse_total(frame, table)
    return with_clocks(table, frame, top.header.names, wanted)


def _records(data: Content, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's cells, with the number of the line on which it ends."""
    with io.TextIOWrapper(as_stream(data), encoding="utf-8", newline="") as text:
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
        for cells in reader:
            yield reader.line_num, cells


def _find_top(data: Content, name: str, wanted: Wanted) -> _Top:
    candidates = []
    declared = re.match(rb'"?sep=([,;\t|])"?\r?\n', data[:16])
    for separator in declared[1].decode() if declared else SEPARATORS:
        try:
            records = list(islice(_records(data, separator), HEADER_ROWS))
        except csv.Error:
            continue
        rows = [cells[: MOST_COLUMNS + 1] for _, cells in records]
        if not any(cell.strip() for row in rows for cell in row):
            raise HeadstartError(f"{name} is empty.")
        header = find_header(rows, wanted)
        width, sample = len(header.names), rows[header.end :]
        fitting = [
            len(row) >= width > 1 and not "".join(row[width:]).strip() for row in rows[header.row :]
        ]
        closed = sum(len(row) == width + 1 and not row[-1].strip() for row in sample)
        is_closed = 2 * closed > sum(map(any, sample))
        fit = (wanted.count_in(header.names), sum(fitting), width)
        lines = records[header.end - 1][0]
        candidates.append((fit, _Top(separator, header, lines, sample, is_closed)))
        if fit[0] == len(wanted.required) > 1:
            break
    if not candidates:
        raise HeadstartError(f"{name} is not a table: a line is too long, or a quote never closes.")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _guess_types(top: _Top, positions: dict[str, int], wanted: Wanted) -> dict[int, pl.DataType]:
    """Return the columns that start as plain numbers, which polars can parse as it splits."""
    labels = {at for name, at in positions.items() if wanted.is_label(name)}
    types: dict[int, pl.DataType] = {}
    for at in positions.values():
        cells = [row[at] for row in top.sample if len(row) > at and row[at]]
        if cells and at not in labels and all(map(_NUMBER.fullmatch, cells)):
            types[at] = pl.Float64()
    # Beside decimal commas, "1.234" is a thousand and more: leave that to be read from the text.
    commas = re.search(r"[0-9],[0-9]", " ".join(map(" ".join, top.sample)))
    return {} if wanted.others or (commas and top.separator != ",") else types


def _split_regular(data: Content, top: _Top, types: dict[int, pl.DataType]) -> pl.DataFrame | None:
    """Return every column, or None unless polars can vouch that each row is whole."""
    width, separator = len(top.header.names) + top.is_closed, top.separator.encode()
    if data.find(b'"') >= 0 and data.find(separator + b' "') >= 0:
        return None
    try:
        with as_stream(data) as stream:
            frame = pl.read_csv(
                stream,
                has_header=False,
                separator=top.separator,
                skip_lines=top.lines,
                schema={f"column_{at}": types.get(at, pl.String()) for at in range(width)},
            )
    except pl.exceptions.PolarsError:
        return None
    if top.is_closed and frame.to_series(-1).count():
        return None
    if frame.to_series(-1).has_nulls():  # polars pads a short row, whose cells may have shifted.
        with as_stream(data) as stream:
            above = sum(line.count(separator) for line in islice(stream, top.lines))
        if count_byte(data, separator) - above != frame.height * (width - 1):
            padded = frame.filter(frame.to_series(-1).is_null())
            if sum(padded.count().row(0)):
                return None
    return frame


def _split_irregular(data: Content, top: _Top, name: str) -> pl.DataFrame:
    """Split text with stray quotes or uneven rows, and name the first row that cannot be right."""
    width = len(top.header.names)
    named = max(at for at, cell in enumerate(top.header.names) if cell.strip()) + 1
    schema = {f"column_{at}": pl.String() for at in range(width)}
    rows: list[list[str]] = []
    parts = []
    number = top.header.end
    try:
        for _, cells in islice(_records(data, top.separator), number, None):
            number += 1
            count = len(cells) - (top.is_closed and cells[-1:] == [""])
            short = count < named and any(cell.strip() for cell in cells)
            if short or any(cell.strip() for cell in cells[width:]):
                raise HeadstartError(
                    f"{name}, row {number:,} has {count:,} cells for the header's {width:,}. "
                    f"Look for a missing or extra {top.separator!r} or quote there."
                )
            rows.append((cells + [""] * width)[:width])
            if len(rows) * width > 1_000_000:
                parts.append(pl.DataFrame(rows, schema=schema, orient="row"))
                rows = []
    except csv.Error as error:
        raise HeadstartError(f"{name}, row {number + 1:,}: a quote never closes.") from error
    return pl.concat([*parts, pl.DataFrame(rows, schema=schema, orient="row")])
