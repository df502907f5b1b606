"""A table's state columns: which of them hold categories, and their cells as numbers."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from headstart.arrays import Floats
from headstart.data.cells import TRUTHS, distinct_labels, labels, numbers, parse_numbers
from headstart.data.columns import Column
from headstart.data.labels import SPREADSHEET_ERROR, are_numbers, label_key
from headstart.data.table import Table
from headstart.errors import HeadstartError

_NEARLY_A_NUMBER = r"^[-+(]?[$€£¥]? ?[-+]?\d[\d.,]* ?([%$€£)-]|°?[a-zA-Z/]{0,4})$"
_FRACTION_OR_SIGN = r"\d[.,]\d|[%$€£¥)-]$|^[$€£¥]"


def find_column(table: Table, names: Sequence[str], categorical: bool = False) -> Column:
    """Return the state column that `names` hold between them: numeric unless mostly words."""
    columns = [table.frame[name] for name in names]
    if not categorical and holds_numbers(columns):
        return Column(names[0])
    categories: dict[str, str] = {}
    for name in names:
        for label in labels(table, name, text=True).labels.tolist():
            categories.setdefault(label_key(label), label)
    by_value = all(cells.dtype.is_float() for cells in columns) and are_numbers(categories)
    return Column(names[0], tuple(categories[key] for key in sorted(categories)), by_value)


def state_values(table: Table, name: str, column: Column) -> Floats:
    """Return a column as `Transitions` holds it. An unseen category is unknown."""
    if column.categories is None:
        return numbers(table, name, ", or name the column as `categorical` if it holds labels")
    written, index = distinct_labels(table.frame[name])
    codes = np.full(len(written) + 1, np.nan)
    for at, label in enumerate(written):
        try:
            codes[at] = column.code(label)
        except HeadstartError as error:
            place = table.place(int((index == at).argmax()))
            raise HeadstartError(f'{place}, column "{name}": {error}') from None
    return codes[index]


def mistaken_for_numbers(tables: Sequence[Table]) -> tuple[str, ...]:
    """Return the columns that hold categories, but that some of the files gave as numbers."""
    mistaken = []
    for name in tables[0].frame.columns if len(tables) > 1 else ():
        columns = [table.frame[name] for table in tables if name in table]
        if {pl.String(), pl.Float64()} <= {c.dtype for c in columns} and not holds_numbers(columns):
            mistaken.append(name)
    return tuple(mistaken)


def holds_numbers(columns: Sequence[pl.Series]) -> bool:
    """Return whether columns that hold one thing between them are mostly numbers."""
    if any(cells.dtype in (pl.Categorical, pl.Enum) for cells in columns):
        return False
    numeric = words = 0
    for cells in columns:
        if cells.dtype.is_numeric() and len(columns) == 1:
            return True
        values, bad = parse_numbers(cells)
        if bad.any():
            text = cells.cast(pl.String).str.to_lowercase()
            others = text.filter(pl.Series(bad))
            others = others.filter(~others.str.contains(f"^({SPREADSHEET_ERROR.pattern})$"))
            # "3.5 kW" and "12%" are numbers to be mended, where "2b" may be a label.
            nearly = others.filter(others.str.contains(_NEARLY_A_NUMBER))
            mend = nearly.str.contains(_FRACTION_OR_SIGN).any() or nearly.n_unique() > 32
            words += len(others) - mend * len(nearly)
            numeric += mend * len(nearly) - int(text.is_in(list(TRUTHS)).sum()) * bool(len(others))
        numeric += int(np.count_nonzero(~np.isnan(values)))
    return numeric >= words
