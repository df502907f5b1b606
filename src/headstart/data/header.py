"""Finding a table's header among titles, a row of devices above it and a row of units below."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, zip_longest

import polars as pl

from headstart.data.cells import MISSING_NUMBER
from headstart.data.labels import fold
from headstart.data.table import Table, Wanted
from headstart.errors import HeadstartError

HEADER_ROWS = 100
"""How far down a table its header may be."""
MOST_STACKED = 3
"""How many more rows a header may have on either side of its names."""

Row = Sequence[str]

_VALUE = re.compile(r"[-+−(]?[.,]?\d[\W\d]*([eE][-+]?\d+)?|.*\d:\d\d.*")
_UNIT = re.compile(r"[\[(].*[\])]")
_DASH = re.compile(r"\s*[-–—]+\s*")
_TOTAL = re.compile(r"\W*(grand )?(totals?|sum)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """The columns' names, the row that they stand in, and the first row of data, from 0."""

    names: list[str]
    row: int
    end: int


def find_header(rows: Sequence[Row], wanted: Wanted) -> Header:
    """Return the header with the most wanted names or, failing that, the one above the data."""
    if len(rows) > 1 and wanted.count_in(rows[0]) == len(wanted.required) > 1:
        if _has_value(rows[1]) and all(rows[0]):
            return Header(list(rows[0]), 0, 1)
        return _stacked(rows, 0, wanted)
    found = [wanted.count_in(row) for row in rows]
    filled = [len(_filled(row)) for row in rows]
    anchors = [_above_the_data(rows, filled)]
    if max(found):
        named = max(range(len(rows)), key=lambda row: (found[row], 2 * filled[row] > max(filled)))
        anchors.insert(0, named)
    headers = [_stacked(rows, anchor, wanted) for anchor in dict.fromkeys(anchors)]
    return max(headers, key=lambda header: wanted.count_in(header.names))


def refuse_total(whole: pl.DataFrame, table: Table) -> None:
    """Refuse a last row of totals, which would otherwise pass for a decision."""
    if whole.height > 1 and whole.dtypes[0] == pl.String:
        first = whole.to_series(0)
        tail = [(row, cell) for row, cell in enumerate(first.tail(5)) if cell]
        if tail and _TOTAL.fullmatch(tail[-1][1]) and (first == tail[-1][1]).sum() == 1:
            place = table.place(max(0, whole.height - 5) + tail[-1][0])
            raise HeadstartError(f"{place} is a row of totals. Delete it.")


def _above_the_data(rows: Sequence[Row], filled: list[int]) -> int:
    """Return the first full row, or a later one of words if a blank row parts the two."""
    full = [at for at, count in enumerate(filled) if count >= 0.7 * max(filled)]
    first = full[0]
    for at in full[1:]:
        if not filled[at - 1] and _describes(rows[at], rows[at + 1 :]):
            return at
        if at - first > 10 * MOST_STACKED:
            break
    return first


def _stacked(rows: Sequence[Row], anchor: int, wanted: Wanted) -> Header:
    """Return the best header among the rows of words that adjoin `anchor`."""
    start, end = anchor, anchor + 1
    while start > max(0, anchor - MOST_STACKED) and _is_heading(rows[start - 1]):
        start -= 1
    while end < min(len(rows), anchor + 1 + MOST_STACKED) and (
        _describes(rows[end], rows[end + 1 :], dashes=not wanted.every_row)
        or _names_the_index(rows[end], rows[start:end])
    ):
        end += 1

    def merit(header: Header) -> tuple[int, int, int]:
        own = {fold(cell) for cell in _filled(rows[header.row]) if not _UNIT.fullmatch(cell)}
        count = wanted.count_in(header.names)
        return count, wanted.count_in(rows[header.row]) or len(own) * (not count), -header.row

    stack = range(start, end)
    headers = [Header(_names(rows[start:end], at - start), at, end) for at in stack]
    return max(headers, key=merit)


def _names(stack: Sequence[Row], at: int) -> list[str]:
    """Return one row's names, with blank ones and repeated ones completed from the other rows."""
    if len(stack) == 1:
        return list(stack[0])
    rows = list(zip(*zip_longest(*stack, fillvalue=""), strict=True))
    rows = [tuple(cell.strip() for cell in row) for row in rows]
    above, below = rows[:at][::-1], rows[at + 1 :]
    names = [next(filter(None, cells), "") for cells in zip(rows[at], *above, *below, strict=True)]
    counts = Counter(map(fold, names))
    # A group's name is often written once, over the first of its columns.
    groups: list[Row] = [list(accumulate(row, lambda last, cell: cell or last)) for row in above]
    for other in (*groups, *below):
        joined = [
            (f"{name} {part}" if other in below else f"{part} {name}").strip()
            if name and counts[fold(name)] > 1
            else name
            for name, part in zip(names, other, strict=True)
        ]
        if len(set(_filled(joined))) == len(_filled(joined)):
            return joined
    return names


def _describes(row: Row, below: Sequence[Row], dashes: bool = True) -> bool:
    """Return whether a row has words, such as units, over columns of numbers or times.

    A row of data has a number or a time of its own, or a word that recurs further down.
    With `dashes`, a dash stands for no unit, where otherwise it is an unknown value.
    """
    if _has_value(row):
        return False
    body, over_values = [cells for cells in below if _has_value(cells)], 0
    words = {
        at: cell.strip()
        for at, cell in enumerate(row)
        if _is_known(cell) or (dashes and _DASH.fullmatch(cell))
    }
    for at, word in words.items():
        column = [cells[at].strip() for cells in body if at < len(cells) and _is_known(cells[at])]
        if word in column:
            return False
        over_values += 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in column) > len(column)
    return over_values > (0 if all(map(_UNIT.fullmatch, words.values())) else 1)


def _names_the_index(row: Row, stack: Sequence[Row]) -> bool:
    """Return whether a row only names columns that are blank in a stack, as pandas writes one."""
    named = {at for cells in stack for at, cell in enumerate(cells) if cell.strip()}
    own = {at for at, cell in enumerate(row) if cell.strip()}
    return len(stack) > 1 and _is_heading(row, least=1) and not own & named


def _is_heading(row: Row, least: int = 2) -> bool:
    return len(_filled(row)) >= least and not _has_value(row)


def _has_value(row: Row) -> bool:
    return any(_VALUE.fullmatch(cell.strip()) for cell in row)


def _is_known(cell: str) -> bool:
    return bool(cell.strip()) and cell[0] != "#" and fold(cell) not in MISSING_NUMBER


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]
