"""State columns: their names and categories, and states as numbers.

A state is held as one double per column. A category is held as its position in the column's
`categories`, a boolean as 0 or 1, and an unknown value as NaN.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from headstart.arrays import Bools, Floats
from headstart.data.labels import (
    MEND_FORMULA,
    MISSING,
    SPREADSHEET_ERROR,
    Vocabulary,
    as_list,
    as_text,
    commonest_spellings,
    fold,
    is_missing,
    label_name,
    number_in,
)
from headstart.errors import HeadstartError, suggest


@dataclass(frozen=True)
class Column:
    """One part of the state. It is numeric unless it has `categories`.

    Attributes:
        by_value: Whether the categories came as numbers, so that "0.50" is the category "0.5".
    """

    name: str
    categories: tuple[str, ...] | None = None
    by_value: bool = field(default=False, compare=False, repr=False)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The categories, for looking labels up."""
        return Vocabulary(self.categories or (), self.by_value)

    def code(self, label: Any) -> float:
        """Return a label's position among the categories, or NaN if it is none of them."""
        if is_missing(label):
            return np.nan
        if (position := self.vocabulary.find(label)) >= 0:
            return position
        if isinstance(label, str) and SPREADSHEET_ERROR.fullmatch(fold(label)):
            raise HeadstartError(f'"{label}" {MEND_FORMULA}')
        return np.nan


Columns = tuple[Column, ...]

NO_STATE: Columns = (Column("(no state)"),)
"""Decisions that have no state get one column that is always 0, and that nobody has to give."""


def unnamed_columns(count: int) -> Columns:
    """Return the numeric columns `x0`, `x1`, ... of a plain array."""
    return tuple(Column(f"x{position}") for position in range(count))


def find_columns(*tables: Any) -> Columns:
    """Return the columns of arrays or data frames laid out alike; text makes a category."""
    parts = [_split(table) for table in tables]
    columns = []
    for name in parts[0]:
        values = [part[name] for part in parts if name in part]
        if any(_holds_text(piece) for piece in values):
            columns.append(Column(name, _categories(values)))
        else:
            columns.append(Column(name))
    return tuple(columns)


def as_states(states: Any, columns: Columns) -> Floats:
    """Return states as a matrix of doubles, one row each.

    Data frames and mappings are matched by column name, arrays by position. A flat array is
    one state, unless the state has a single column. An unseen category becomes unknown.
    """
    if columns == NO_STATE:
        return np.zeros((_count_states(states), 1))
    if _is_named(states):
        table = _split(states)
        if (
            columns[0].name == "x0"
            and "x0" not in table
            and columns == unnamed_columns(len(columns))
        ):
            table = {f"x{position}": values for position, values in enumerate(table.values())}
    else:
        array = _as_matrix(states, len(columns))
        if array.dtype.kind in "biuf" and all(column.categories is None for column in columns):
            return _finite(np.ascontiguousarray(array, dtype=np.float64), columns)
        table = {column.name: values for column, values in zip(columns, array.T, strict=True)}
    for column in columns:
        if column.name not in table:
            raise HeadstartError(
                f'The states have no column "{column.name}". {suggest(column.name, table)}'
            )
    return _finite(_side_by_side([_as_codes(table[c.name], c) for c in columns]), columns)


def merge_columns(layouts: Sequence[Columns]) -> Columns:
    """Return the first layout, with the categories of all of them."""
    merged = {column.name: column for column in layouts[0]}
    for layout in dict.fromkeys(layouts[1:]):
        if {column.name for column in layout} != set(merged):
            raise HeadstartError(
                f"The logs have different state columns: {', '.join(merged)} against "
                f"{', '.join(column.name for column in layout)}. Use the same columns in each."
            )
        for column in layout:
            known = merged[column.name].categories
            if (known is None) != (column.categories is None):
                raise HeadstartError(
                    f'Column "{column.name}" holds numbers in one log and text in another.'
                )
            if known is not None and column.categories != known:
                merged[column.name] = _extended(merged[column.name], column)
    return tuple(merged.values())


def recode(states: Floats, old: Columns, new: Columns) -> Floats:
    """Return states held under `old` as they are held under `new`, matching by name."""
    if old == new:
        return states
    position = {column.name: index for index, column in enumerate(old)}
    recoded = np.empty((len(states), len(new)))
    for index, column in enumerate(new):
        if column.name not in position:
            raise HeadstartError(
                f'The log has no state column "{column.name}". {suggest(column.name, position)}'
            )
        values, was = states[:, position[column.name]], old[position[column.name]]
        if was.categories is not None:
            values = _recoded(values, was, column)
        elif column.categories is not None:
            values = _as_codes(values, column)
        recoded[:, index] = values
    return recoded


def same_states(these: Floats, those: Floats) -> Bools:
    """Return which pairs of states are equal, counting unknown values as equal too."""
    return np.asarray(((these == those) | (np.isnan(these) & np.isnan(those))).all(axis=1))


def _categories(pieces: Sequence[Any]) -> tuple[str, ...]:
    cells = (cell for piece in pieces for cell in as_list(piece) if not is_missing(cell))
    spellings = commonest_spellings(Counter(map(as_text, cells)).items())
    return tuple(sorted(label_name(text) for key, text in spellings.items() if key not in MISSING))


def _label(column: Column, text: str) -> Any:
    """Return one of a column's categories as it came: as text, or as a number."""
    return number_in(text) if column.by_value else text


def _recoded(codes: Floats, old: Column, new: Column) -> Floats:
    if old == new:
        return codes
    categories, index = old.categories or (), np.nan_to_num(codes, nan=-1).astype(np.int64)
    held = np.flatnonzero(np.bincount(index + 1)[1:])
    values = np.full(len(categories) + 1, np.nan)
    values[held] = _as_codes(np.array([_label(old, categories[at]) for at in held], object), new)
    return values[index]


def _extended(column: Column, other: Column) -> Column:
    """Return a column with those of another's categories that it lacks."""
    labels = filter(None, other.categories or ())
    new = [text for text in labels if column.vocabulary.find(_label(other, text)) < 0]
    by_value = column.by_value and (other.by_value or not new)
    return replace(column, categories=(*(column.categories or ()), *new), by_value=by_value)


def _side_by_side(columns: list[Floats]) -> Floats:
    count = len(columns[0])
    matrix = np.empty((count, len(columns)))
    for at, values in enumerate(columns):
        if not len(values) == values.size == count:
            raise HeadstartError("Every column of the states needs one value for each state.")
        matrix[:, at] = values.ravel()
    return matrix


def _is_named(states: Any) -> bool:
    return isinstance(states, Mapping) or hasattr(states, "columns")


def _count_states(states: Any) -> int:
    if isinstance(states, Mapping):
        return max(map(np.size, states.values()), default=1)
    return len(states) if np.ndim(states) > 1 else max(np.size(states), 1)


def _as_matrix(states: Any, width: int | None = None) -> Any:
    try:
        array = np.asarray(states)
    except ValueError as error:
        raise HeadstartError("Every state must have the same number of values.") from error
    if array.dtype.kind == "U" and not isinstance(states, np.ndarray):
        array = np.array(states, dtype=object)  # Keeps the numbers beside the text as numbers.
    if array.ndim < 2:
        array = array.reshape(-1, 1) if width in (None, 1) else array.reshape(1, -1)
    if array.ndim != 2 or width not in (None, array.shape[1]):
        raise HeadstartError(
            f"Expected one state per row{f', of {width} values each' if width else ''}, "
            f"but got an array of shape {np.shape(states)}."
        )
    return array


def _split(table: Any) -> dict[str, Any]:
    if not _is_named(table):
        return {f"x{position}": values for position, values in enumerate(_as_matrix(table).T)}
    names = table if isinstance(table, Mapping) else table.columns
    return {str(name): np.atleast_1d(np.asarray(table[name])) for name in names}


def _holds_text(values: Any) -> bool:
    kind = values.dtype.kind
    return kind in "UST" or (kind == "O" and any(isinstance(value, str) for value in values))


def _as_codes(values: Any, column: Column) -> Floats:
    if column.categories is None:
        return _as_numbers(values, column.name)
    cells = as_list(values)
    if len(cells) == 1 and type(cells[0]) is str and (at := column.vocabulary.find(cells[0])) >= 0:
        return np.array([at], np.float64)
    # The type is part of the key, since True equals 1.
    keys = list(zip(map(type, cells), cells, strict=True))
    codes = dict.fromkeys(keys, np.nan)
    for key in codes:
        try:
            codes[key] = column.code(key[1])
        except HeadstartError as error:
            row = keys.index(key) + 1
            raise HeadstartError(f'Row {row:,}, column "{column.name}": {error}') from None
    return np.array([codes[key] for key in keys], np.float64)


def _as_numbers(values: Any, name: str) -> Floats:
    if values.dtype.kind in "biuf":
        return np.asarray(values, dtype=np.float64)
    cells = [None if is_missing(cell) else cell for cell in values.tolist()]
    if all(cell is None or isinstance(cell, int | float | np.number) for cell in cells):
        return np.array(cells, np.float64)
    from headstart.data.tidy import read_numbers  # Plain numbers need not wait for polars.

    return read_numbers(values if values.dtype.kind == "m" else cells, name)


def _finite(states: Floats, columns: Columns) -> Floats:
    if np.isinf(states).any():
        row, position = np.argwhere(np.isinf(states))[0]
        raise HeadstartError(
            f'Row {row + 1:,}, column "{columns[position].name}" is infinite. '
            "Use NaN if the value is unknown."
        )
    return states
