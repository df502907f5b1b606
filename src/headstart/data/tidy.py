"""Undoing one file's habits: stray spaces, empty rows, decimal commas and thousands marks."""

from dataclasses import replace
from typing import Any

import polars as pl

from headstart.arrays import Floats
from headstart.data.cells import BLANKS, numbers, parse_numbers
from headstart.data.table import Table, Wanted
from headstart.errors import HeadstartError

_GROUPS = " \u00a0\u202f'’"
_MARKED = f"[0-9][,.{_GROUPS}][0-9]|−"
_UNTIDY = f"^$|^[{BLANKS}]|[{BLANKS}]$|{_MARKED}"


def _pattern(point: str, thousands: str) -> str:
    whole = rf"([0-9]*|[1-9][0-9]{{0,2}}([{thousands}{_GROUPS}][0-9]{{3}})+)"
    return rf"^[-+−]?{whole}([{point}][0-9]*)?([eE][-+]?[0-9]+)?$"


_POINT_STYLE, _COMMA_STYLE = _pattern(".", ","), _pattern(",", ".")


def tidy(table: Table, wanted: Wanted) -> Table:
    """Return the table with empty cells as nulls, no empty rows, and numbers in plain spelling.

    Labels keep their spelling, unless they are also quantities.
    """
    text, plain, votes = {}, {}, set[bool]()
    has_empty_rows = not any(c.dtype.is_numeric() and not c.has_nulls() for c in table.frame)
    for cells in table.frame:
        if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
            if wanted.names(cells.name):
                raise HeadstartError(
                    f'{table.name}, column "{cells.name}" holds several values in each cell. '
                    "Give each value a column of its own."
                )
            table = replace(table, frame=table.frame.drop(pl.selectors.by_name(cells.name)))
        elif cells.dtype == pl.String:
            is_label = wanted.is_label(cells.name)
            # `labels` strips its distinct cells itself, which costs far less.
            if is_label and not (has_empty_rows or wanted.others or _is_amount(cells, wanted)):
                continue
            if is_label and not cells.unique().str.contains(_UNTIDY).any():
                continue
            if not wanted.others and not is_label and (found := _plain(cells)):
                plain[cells.name], marks = found
                votes |= marks
                continue
            stripped = cells.str.strip_chars(BLANKS)
            empty = stripped == ""
            text[cells.name] = stripped.set(empty, None) if empty.any() else stripped
    table = replace(table, frame=table.frame.with_columns(text.values()))
    table = _respell_numbers(table, list(filter(wanted.is_quantity, text)), wanted, votes)
    table = replace(table, frame=table.frame.with_columns(plain.values()))
    if (table.typed and wanted.every_row) or not all(cells.has_nulls() for cells in table.frame):
        return table
    if table.frame.width == 0:
        raise HeadstartError(f"{table.name} has no columns of single values.")
    filled = table.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if table.frame.width == 1:  # Above the last value, an empty row is a value unknown.
        filled = filled.cum_sum(reverse=True) > 0
    return table.keep(filled.to_numpy())


def read_numbers(cells: Any, name: str) -> Floats:
    """Return the numbers in a list of Python values, which are read as a file's cells are."""
    if isinstance(cells, list):
        cells = pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    table = Table.of(pl.DataFrame({name: cells}), "The states", typed=True)
    return numbers(tidy(table, Wanted((name,), every_row=True)), name)


def _is_amount(cells: pl.Series, wanted: Wanted) -> bool:
    """Return whether a column of labels may hold numbers that need respelling."""
    head = cells.drop_nulls().head(1000)
    return wanted.is_quantity(cells.name) and head.str.contains("[0-9]").any()


def _plain(cells: pl.Series) -> tuple[pl.Series, set[bool]] | None:
    """Return text as numbers, and whether its decimal mark is a comma, if that is beyond doubt.

    One cast settles most columns, for a small part of what matching every cell would cost.
    """
    head = cells.head(1000).drop_nulls()
    comma, point = (head.str.contains(style) for style in (_COMMA_STYLE, _POINT_STYLE))
    marks = {True} if (comma & ~point).any() else {False} if (point & ~comma).any() else set()
    if not (comma | point).any() or (
        marks != {False} and cells.str.contains(".", literal=True).any()
    ):
        return None
    text = cells.str.replace(",", ".", literal=True) if marks == {True} else cells
    values, bad = parse_numbers(text, words={})
    if bad.any():
        return None
    parsed = pl.Series(cells.name, values)
    unknown = parsed.is_nan().arg_true()
    empty = cells.gather(unknown).str.strip_chars(BLANKS).fill_null("") == ""
    return parsed.scatter(unknown.filter(empty), None), marks


def _respell_numbers(table: Table, names: list[str], wanted: Wanted, votes: set[bool]) -> Table:
    """Settle each column's decimal mark by its own cells or, where both fit, by the others'."""
    lead: dict[str, int] = {}  # How many more cells fit the comma style than the point style.
    for cells in map(table.frame.get_column, names):
        known = cells.drop_nulls()
        head = known.head(1000)
        has_numbers = (head.str.contains(_POINT_STYLE) | head.str.contains(_COMMA_STYLE)).any()
        if has_numbers and cells.str.contains(_MARKED).any():
            comma, point = (known.str.contains(s).sum() for s in (_COMMA_STYLE, _POINT_STYLE))
            lead[cells.name] = int(comma) - int(point)
    votes = votes | {
        count > 0 for name, count in lead.items() if count and not wanted.is_label(name)
    }
    if lead and any((c % 1 > 0).any() for c in table.frame if c.dtype.is_float()):
        votes.add(False)
    votes = votes or {count > 0 for count in lead.values() if count}
    respelled = []
    for name, count in lead.items():
        cells = table.frame[name]
        if not wanted.names(name) and (wanted.required or count == 0):
            continue
        if wanted.is_label(name) and (table.typed or (count > 0 and True not in votes)):
            continue
        if count == 0 and len(votes) != 1:
            table.refuse(
                cells.str.contains(r"^[-+−]?[1-9][0-9]{0,2},[0-9]{3}$").fill_null(False).to_numpy(),
                name,
                "the comma in {} could mark decimals or thousands. "
                "Save the numbers with a decimal point and no thousands separator.",
            )
        commas = count > 0 if count else votes == {True}
        plain = cells.str.replace_many(
            dict.fromkeys(_GROUPS + ("." if commas else ","), "")
            | {"−": "-"}
            | ({",": "."} if commas else {})
        )
        fits = cells.str.contains(_COMMA_STYLE if commas else _POINT_STYLE)
        fits = (fits & (plain != "")).fill_null(False)
        # Among words, "1,000" is a label too.
        if fits.sum() >= parse_numbers(cells.filter(~fits))[1].sum():
            respelled.append(plain.zip_with(fits, cells))
    return replace(table, frame=table.frame.with_columns(respelled))
