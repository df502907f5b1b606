"""Typing a table's cells by the part they play: numbers, flags, labels or states."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from headstart.arrays import Bools, Floats, Ints, Labels
from headstart.data.columns import Column
from headstart.data.labels import as_text, fold, index_labels
from headstart.data.table import Table

MISSING = frozenset({"na", "n/a", "nan", "null", "#n/a", "<na>", "nat", "\\n"})
"""Spellings of an unknown value."""

MISSING_NUMBER = MISSING | {"none", "nil", "missing", "n.a.", "#nv", "-", "--", "–", "—", "?", "."}
"""The same among numbers. Among words, "none" may well be meant."""

_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_FLAGS = _TRUTHS | {"t": 1.0, "y": 1.0, "on": 1.0, "f": 0.0, "n": 0.0, "off": 0.0}
_NEARLY_A_NUMBER = r"^[-+(]?[$€£¥]? ?[-+]?\d[\d.,]* ?([%$€£)-]|°?[a-zA-Z/]{0,4})$"
_FRACTION_OR_SIGN = r"\d[.,]\d|[%$€£¥)-]$|^[$€£¥]"

JOIN = "|"
"""Stands between the parts of a label that is spread over several columns."""


@dataclass(frozen=True)
class Labelled:
    """A column of labels.

    Attributes:
        labels: The distinct labels, sorted: numbers if they all are, or else text.
        spellings: The commonest way in which each was written.
        index: Each row's position in `labels`, or -1 where it has none.
    """

    labels: Labels
    spellings: list[str]
    index: Ints


def numbers(table: Table, name: str, remedy: str = "") -> Floats:
    """Return a column as doubles, with NaN where the value is unknown."""
    values, bad = parse_numbers(table.frame[name])
    remedy = f"Empty the cell if the value is unknown{remedy}."
    table.refuse(bad, name, "{} is not a number. " + remedy)
    table.refuse(
        (values > 1e150) | (values < -1e150), name, "{} is infinite, or nearly so. " + remedy
    )
    return values


def flags(table: Table, name: str, empty: bool = False) -> Bools:
    """Return a column of yes and no, however they are spelled."""
    values, bad = parse_numbers(table.frame[name], _FLAGS)
    unknown = np.isnan(values)
    bad |= ~unknown & (values != 0) & (values != 1)
    table.refuse(bad, name, "{} is neither yes nor no. Write true or false, or 1 or 0.")
    return np.where(unknown, empty, values == 1)


def parse_numbers(cells: pl.Series, words: dict[str, float] = _TRUTHS) -> tuple[Floats, Bools]:
    """Return each cell's number or NaN, and which cells hold something else."""
    bad = np.zeros(len(cells), np.bool_)
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64).to_numpy(), bad
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds().to_numpy() / 1e6, bad
    cells = cells.cast(pl.String)
    parsed = cells.cast(pl.Float64, strict=False)
    values = parsed.to_numpy(writable=True)
    if parsed.null_count() > cells.null_count():
        rest = parsed.is_null() & cells.is_not_null()
        distinct, index = _distinct(cells.filter(rest))
        keys = [fold(text) for text in distinct]
        plain = pl.Series(keys, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
        meant = np.array([words.get(key, number) for key, number in zip(keys, plain, strict=True)])
        values[rest.to_numpy()] = meant[index]
        missing = np.array([key in MISSING_NUMBER for key in keys])
        bad[rest.to_numpy()] = (np.isnan(meant) & ~missing)[index]
    return values, bad


def labels(table: Table, name: str, missing: frozenset[str] = MISSING) -> Labelled:
    """Return a column of labels. Spellings that differ only in case or spacing are one label."""
    cells = table.frame[name]
    written, index = _distinct(cells)
    keys = [fold(text) for text in written]
    values: list[object] = [None if key in missing else key for key in keys]
    is_text = table.typed and cells.dtype in (pl.String, pl.Categorical, pl.Enum)
    if cells.dtype == pl.Boolean:
        values = [key == "true" for key in keys]
    elif not is_text and (found := _as_numbers(keys)) is not None:
        values = found
    spelling: dict[object, str] = {}
    counts: Ints = np.zeros(len(keys), np.int64)
    if len(set(values)) < len(values):
        counts = np.bincount(index + 1, minlength=len(keys) + 1)[1:]
    for at in np.argsort(-counts, kind="stable"):
        if values[at] is not None:
            spelling.setdefault(values[at], written[at])
    for at, key in enumerate(keys):
        if key.endswith(".") and key[-2:-1].isalpha() and key[:-1] in spelling:
            problem = "{} differs from another label only by its full stop. Spell them alike."
            table.refuse(index == at, name, problem)
    ordered = sorted(spelling)  # type: ignore[type-var]
    position = {value: at for at, value in enumerate(ordered)}
    spellings = [spelling[value] for value in ordered]
    renumbered = [position.get(value, -1) for value in values]
    return Labelled(
        np.array(spellings if ordered and isinstance(ordered[0], str) else ordered),
        spellings,
        index if renumbered == [*range(len(values))] else np.array([*renumbered, -1])[index],
    )


def join_labels(parts: Sequence[Labelled]) -> Labelled:
    """Return one label for each combination that occurs, such as `low|open`."""
    joined = parts[0]
    for part in parts[1:]:
        known = (joined.index >= 0) & (part.index >= 0)
        width = len(part.labels)
        pairs, found = np.unique((joined.index * width + part.index)[known], return_inverse=True)
        index = np.full(len(known), -1)
        index[known] = found
        names = [joined.spellings[p // width] + JOIN + part.spellings[p % width] for p in pairs]
        joined = Labelled(np.array(names), names, index)
    return joined


def find_column(table: Table, names: Sequence[str], categorical: bool = False) -> Column:
    """Return the state column that `names` hold between them: numeric unless mostly words."""
    if not categorical and _holds_numbers([table.frame[name] for name in names]):
        return Column(names[0])
    categories: dict[str, str] = {}
    for name in names:
        for label in labels(table, name).labels.tolist():
            categories.setdefault(fold(as_text(label)), as_text(label))
    return Column(names[0], tuple(categories[key] for key in sorted(categories)))


def state_values(table: Table, name: str, column: Column) -> Floats:
    """Return a column as `Transitions` holds it. An unseen category is unknown."""
    if column.categories is None:
        return numbers(table, name, ", or name the column as `categorical` if it holds labels")
    found = labels(table, name)
    code = column.positions
    codes = [
        code.get(fold(spelling), code.get(fold(as_text(label)), np.nan))
        for label, spelling in zip(found.labels.tolist(), found.spellings, strict=True)
    ]
    return np.array([*codes, np.nan])[found.index]


def _holds_numbers(columns: Sequence[pl.Series]) -> bool:
    if any(cells.dtype in (pl.Categorical, pl.Enum) for cells in columns):
        return False
    numeric = words = 0
    for cells in columns:
        if cells.dtype.is_numeric() and len(columns) == 1:
            return True
        values, bad = parse_numbers(cells)
        if bad.any():
            text = cells.cast(pl.String)
            # "3.5 kW" and "12%" are numbers to be mended, where "2b" may be a label.
            nearly = text.filter(pl.Series(bad) & text.str.contains(_NEARLY_A_NUMBER))
            mend = nearly.str.contains(_FRACTION_OR_SIGN).any() or nearly.n_unique() > 32
            words += int(bad.sum()) - mend * len(nearly)
            numeric += mend * len(nearly) - int(text.str.to_lowercase().is_in(list(_TRUTHS)).sum())
        numeric += int(np.count_nonzero(~np.isnan(values)))
    return numeric >= words


def _distinct(cells: pl.Series) -> tuple[list[str], Ints]:
    """Return the distinct cells as text, and each row's position among them; -1 if empty."""
    if cells.dtype.is_integer() and not cells.has_nulls():
        found, index = index_labels(cells.to_numpy(), cells.name)
        return list(map(str, found.tolist())), index
    cells = cells.cast(pl.String)
    distinct = cells.drop_nulls().unique().sort()
    codes = cells.cast(pl.Enum(distinct)).to_physical()
    return distinct.to_list(), codes.cast(pl.Int64).fill_null(-1).to_numpy()


def _as_numbers(keys: list[str]) -> list[object] | None:
    """Return the number that each label spells, or None if any is a word or a code like 007."""
    known = pl.Series([None if key in MISSING else key for key in keys], dtype=pl.String)
    whole = known.str.replace(r"\.0*$", "").cast(pl.Int64, strict=False)
    parsed = known.cast(pl.Float64, strict=False)
    if known.str.contains(r"^[-+]?0[0-9]|^[0-9]+e[0-9]|inf").any():
        return None
    if whole.null_count() == known.null_count() < len(known):
        return whole.to_list()
    if parsed.null_count() > known.null_count() or not (parsed.abs() < 2**53).all():
        return None
    if parsed.null_count() == len(parsed):
        return None
    return (parsed.cast(pl.Int64) if (parsed % 1 == 0).all() else parsed).to_list()
