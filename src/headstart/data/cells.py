"""The one parser of cells: as numbers, as flags or as labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from headstart.arrays import Bools, Floats, Ints, Labels
from headstart.data.labels import (
    JOIN,
    MEND_FORMULA,
    MISSING,
    SPREADSHEET_ERROR,
    as_list,
    as_text,
    commonest_spellings,
    fold,
    index_labels,
    label_key,
    label_name,
    number_in,
)
from headstart.data.table import Table

MISSING_NUMBER = MISSING | {"none", "nil", "missing", "n.a.", "-", "--", "–", "—", "?", "."}
"""Spellings of an unknown number. Among words, "none" may well be meant."""

BLANKS = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"

TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_FLAGS = TRUTHS | {"t": 1.0, "y": 1.0, "on": 1.0, "f": 0.0, "n": 0.0, "off": 0.0}


@dataclass(frozen=True)
class Labelled:
    """A column of labels.

    Attributes:
        labels: The distinct labels, sorted.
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
    _refuse(table, bad, name, "is not a number. " + remedy)
    table.refuse(
        (values > 1e150) | (values < -1e150), name, "{} is infinite, or nearly so. " + remedy
    )
    return values


def flags(table: Table, name: str, empty: bool = False) -> Bools:
    """Return a column of yes and no, however they are spelled."""
    values, bad = parse_numbers(table.frame[name], _FLAGS)
    unknown = np.isnan(values)
    bad |= ~unknown & (values != 0) & (values != 1)
    _refuse(table, bad, name, "is neither yes nor no. Write true or false, or 1 or 0.")
    return np.where(unknown, empty, values == 1)


def parse_numbers(cells: pl.Series, words: Mapping[str, float] = TRUTHS) -> tuple[Floats, Bools]:
    """Return each cell's number or NaN, and which cells hold something else."""
    bad = np.zeros(len(cells), np.bool_)
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        chunks = [chunk.to_numpy() for chunk in cells.cast(pl.Float64).get_chunks()]
        return chunks[0] if len(chunks) == 1 else np.concatenate(chunks), bad
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds().to_numpy() / 1e6, bad
    cells = cells.cast(pl.String)
    parsed = cells.cast(pl.Float64, strict=False)
    values = parsed.to_numpy(writable=True)
    if parsed.null_count() > cells.null_count():
        rest = parsed.is_null() & cells.is_not_null()
        written, index = distinct_text(cells.filter(rest), sort=False)
        keys = [fold(text) for text in written]
        plain = pl.Series(keys, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
        meant = np.array([words.get(key, number) for key, number in zip(keys, plain, strict=True)])
        values[rest.to_numpy()] = meant[index]
        missing = np.array([key in MISSING_NUMBER for key in keys])
        bad[rest.to_numpy()] = (np.isnan(meant) & ~missing)[index]
    return values, bad


def labels(
    table: Table, name: str, missing: frozenset[str] = MISSING, *, text: bool = False
) -> Labelled:
    """Return a column of labels, told apart by `label_key`.

    Unless they are asked for as `text`, labels that are all different numbers are held as
    numbers. That never changes which rows have the same label.
    """
    cells = table.frame[name]
    is_text = table.typed and cells.dtype in (pl.String, pl.Categorical, pl.Enum)
    written, index = (None if is_text else _plain_integers(cells)) or distinct_labels(cells)
    spellings = [as_text(label).strip(BLANKS) for label in written]
    if written and not isinstance(written[0], str):
        return Labelled(np.array(spellings if text else written), spellings, index)

    keys = [label_key(spelling) for spelling in spellings]
    spelling = dict(zip(keys, spellings, strict=True))
    if len(spelling) < len(keys):
        counts = np.bincount(index + 1, minlength=len(keys) + 1)[1:]
        spelling = commonest_spellings(zip(spellings, counts, strict=True))
    for at, key in enumerate(keys):
        # Where no cell may be missing, NA is a name, but #N/A is still a look-up that failed.
        if SPREADSHEET_ERROR.fullmatch(key) or (key[:1] == "#" and key in MISSING - missing):
            table.refuse(index == at, name, "{} " + MEND_FORMULA)
        if key.endswith(".") and key[-2:-1].isalpha() and key[:-1] in spelling:
            problem = "{} differs from another label only by its full stop. Spell them alike."
            table.refuse(index == at, name, problem)
    ordered = sorted(key for key in spelling if key and key not in missing)
    values = None if is_text else _as_numbers(ordered)
    if values is not None:
        ordered = [ordered[at] for at in np.argsort(values)]
    position = {key: at for at, key in enumerate(ordered)}
    spellings = [spelling[key] for key in ordered]
    renumbered = [position.get(key, -1) for key in keys]
    if values is None or text:
        values = np.array([label_name(s) for s in spellings] if text else spellings, np.str_)
    else:
        values = np.sort(values)
    is_same = renumbered == [*range(len(keys))]
    return Labelled(values, spellings, index if is_same else np.array([*renumbered, -1])[index])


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


def distinct_labels(cells: pl.Series) -> tuple[list[str] | list[float], Ints]:
    """Return the distinct cells, as numbers if they are, and each row's position; -1 if empty."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    elif not (cells.dtype.is_integer() or cells.dtype == pl.Boolean):
        written, index = distinct_text(cells)
        return written.to_list(), index
    found, index = index_labels(cells.drop_nulls().to_numpy(), cells.name)
    if cells.has_nulls():
        known, index = index, np.full(len(cells), -1)
        index[cells.is_not_null().to_numpy()] = known
    if cells.dtype.is_float():
        found = np.array(as_list(found))
        if (np.abs(found) < 2**53).all() and not (found % 1).any():
            found = found.astype(np.int64)
    return found.tolist(), index


def distinct_text(cells: pl.Series, *, sort: bool = True) -> tuple[pl.Series, Ints]:
    """Return the distinct cells as text, and each row's position among them; -1 if empty."""
    cells, lengths = _in_runs(cells.cast(pl.String))
    # Where there are few labels, the top shows them all, and comparing beats hashing.
    distinct = cells.head(1000).drop_nulls().unique().sort()
    index = _compare(cells, distinct) if len(distinct) <= 6 and len(cells) > 1000 else None
    if index is None:
        distinct = cells.drop_nulls().unique()
        distinct = distinct.sort() if sort else distinct
        index = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return distinct, index if lengths is None else np.repeat(index, lengths)


def _compare(cells: pl.Series, few: pl.Series) -> Ints | None:
    """Return each cell's position among a few labels, unless some cell holds another."""
    number = np.zeros(len(cells), np.uint8)
    for at, label in enumerate(few, start=1):
        number += cells.eq_missing(label).to_numpy() * np.uint8(at)
    is_complete = np.count_nonzero(number) == len(cells) - cells.null_count()
    return np.subtract(number, 1, dtype=np.int64) if is_complete else None


def _in_runs(cells: pl.Series) -> tuple[pl.Series, Ints | None]:
    """Return a cell of each run and the runs' lengths, where they are long, as tasks' are."""
    if len(cells) <= 1000 or len(cells.head(1000).rle()) > 250:
        return cells, None
    lengths, firsts = cells.rle().struct.unnest()
    return firsts.alias(cells.name), lengths.to_numpy()


def _plain_integers(cells: pl.Series) -> tuple[list[str] | list[float], Ints] | None:
    """Return `distinct_labels` as numbers if text holds only the likes of 7, and no 007 or +7."""
    if cells.dtype != pl.String or cells.head(1).cast(pl.Int64, strict=False).has_nulls():
        return None
    cells, lengths = _in_runs(cells)
    whole = cells.cast(pl.Int64, strict=False)
    if whole.null_count() > cells.null_count():
        return None
    found, index = distinct_labels(whole)
    # Every other spelling of a whole number is longer than its plain one.
    widths = pl.Series(found, dtype=pl.Int64).cast(pl.String).str.len_bytes().to_numpy()
    if np.bincount(index + 1)[1:] @ widths != cells.str.len_bytes().sum():
        return None
    return found, index if lengths is None else np.repeat(index, lengths)


def _refuse(table: Table, bad: Bools, name: str, problem: str) -> None:
    if bad.any():
        is_error = SPREADSHEET_ERROR.fullmatch(fold(str(table.frame[name][int(bad.argmax())])))
        table.refuse(bad, name, "{} " + (MEND_FORMULA if is_error else problem))


def _as_numbers(keys: list[str]) -> Labels | None:
    """Return the number that each label spells, unless one spells none or two spell the same."""
    values = [value for key in keys if (value := number_in(key)) is not None]
    if not keys or len(set(values)) < len(keys):
        return None
    if all(value % 1 == 0 and abs(value) < 2**63 for value in values):
        return np.array(values, np.int64)
    return np.array(values, np.float64) if max(map(abs, values)) < 2**53 else None
