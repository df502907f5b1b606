"""`Table`: the columns that a user named, with the place that each row came from."""

import fnmatch
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from headstart.arrays import Bools, Ints
from headstart.data.labels import fold
from headstart.data.origin import Clocks, Origin
from headstart.errors import HeadstartError, suggest


@dataclass(frozen=True)
class Wanted:
    """The columns to take from a table.

    Attributes:
        required: Names that must be there; `*` in one stands for any text.
        optional: Names to take if they are there.
        labels: Those of the names whose cells are labels, so that "007" is not the number 7.
        others: Whether to take the remaining columns too, as they are written.
        every_row: Whether a data frame's empty rows count, as states of which nothing is known.
        quantities: Those of the `labels` that may also be amounts, as a set-point is.
        clocks: Whether to keep the first cells of any columns that look like times.
        amounts: Those of the names whose cells add up, so that none may stand for several rows.
    """

    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    others: bool = False
    every_row: bool = False
    quantities: tuple[str, ...] = ()
    clocks: bool = False
    amounts: tuple[str, ...] = ()

    def names(self, column: str) -> bool:
        """Return whether a column was asked for, and is not one of the `others`."""
        return not self.others or column in self.required or column in self.optional

    def is_label(self, column: str) -> bool:
        """Return whether a column's cells are labels."""
        return _is_among(column, self.labels)

    def is_quantity(self, column: str) -> bool:
        """Return whether a column's cells may be amounts, in which "1,000" is the same as 1000."""
        return not self.is_label(column) or _is_among(column, self.quantities)

    def count_in(self, header: Sequence[str]) -> int:
        """Return how many of the required names a candidate header holds."""
        folded = {fold(cell) for cell in header}
        return sum(
            fold(name) in folded or ("*" in name and bool(matching(name, header)))
            for name in self.required
        )

    def locate(self, header: Sequence[str], where: str) -> dict[str, int]:
        """Return the position of each wanted column, under the name that the user gave it."""
        positions: dict[str, list[int]] = {}
        for position, cell in enumerate(header):
            positions.setdefault(fold(cell), []).append(position)
        named = [cell.strip() for cell in header if cell.strip()]
        found = {}
        for pattern in (*self.required, *self.optional):
            for name in matching(pattern, named) or [pattern]:
                same = positions.get(fold(name), [])
                if len(same) > 1:
                    same = [at for at in same if header[at].strip() == name] or same
                if len(same) > 1:
                    raise HeadstartError(f'{where} has two columns "{name}". Rename one of them.')
                if same:
                    found[name] = same[0]
                elif pattern in self.required:
                    raise HeadstartError(f'{where} has no column "{name}". {suggest(name, named)}')
        if self.others:
            taken = {fold(name) for name in found} | {""}
            found |= {header[at[0]].strip(): at[0] for k, at in positions.items() if k not in taken}
            return dict(sorted(found.items(), key=lambda item: item[1]))
        return found


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """Return the names that a pattern with `*` stands for; none if it has no `*`."""
    if "*" not in pattern:
        return []
    literal = fold(pattern).replace("[", "[[]").replace("?", "[?]")
    return [name for name in names if fnmatch.fnmatchcase(fold(name), literal)]


def _is_among(name: str, patterns: Sequence[str]) -> bool:
    return name in patterns or any(matching(pattern, [name]) for pattern in patterns)


@dataclass(frozen=True)
class Table:
    """Cells whose types are still to be settled.

    Attributes:
        files: What to call each file or data frame in a message.
        file: Each row's position in `files`.
        row: Each row's number in its file, as a spreadsheet would show it.
        typed: Whether the source tells text from numbers, as Parquet does and CSV does not.
        clocks: Each file's `Clocks`, if they were wanted.
    """

    frame: pl.DataFrame
    files: tuple[str, ...]
    file: Ints
    row: Ints
    typed: bool
    clocks: tuple[Clocks, ...] = ({},)

    @classmethod
    def of(cls, frame: pl.DataFrame, name: str, first_row: int = 1, *, typed: bool) -> Self:
        """Return the table of one file."""
        rows = np.arange(first_row, first_row + frame.height)
        return cls(frame, (name,), np.zeros(frame.height, np.int64), rows, typed)

    def __len__(self) -> int:
        return self.frame.height

    def __contains__(self, name: object) -> bool:
        return name in self.frame.columns

    @property
    def name(self) -> str:
        """What to call the whole table in a message."""
        others = len(self.files) - 1
        return self.files[0] + (f" (with {others:,} more)" if others else "")

    @property
    def origin(self) -> Origin:
        """Where the rows came from, without their cells."""
        return Origin(self.files, self.file, self.row, self.clocks)

    def keep(self, rows: Bools) -> Self:
        """Return some of the rows."""
        frame = self.frame.filter(pl.Series(rows))
        return replace(self, frame=frame, file=self.file[rows], row=self.row[rows])

    def place(self, index: int) -> str:
        """Return where a row is, as in `fleet.csv, row 1,204`."""
        return self.origin.place(index)

    def refuse(self, bad: Bools, column: str, problem: str) -> None:
        """Raise an error about the first bad cell, if any; `{}` in `problem` shows the cell."""
        if bad.any():
            index = int(bad.argmax())
            cell = self.frame[column].slice(index, 1).cast(pl.String).item() or ""
            shown = cell if len(cell) <= 60 else cell[:57] + "..."
            problem = problem.replace("{}", f'"{shown}"', 1)
            raise HeadstartError(f'{self.place(index)}, column "{column}": {problem}')


def stack(tables: Sequence[Table]) -> Table:
    """Return the rows of several files' tables, in order."""
    if len(tables) == 1:
        return tables[0]
    names = tables[0].frame.columns
    for table in tables[1:]:
        if odd := sorted(set(names) ^ set(table.frame.columns)):
            raise HeadstartError(
                f'Only one of {tables[0].name} and {table.name} has a column "{odd[0]}".'
            )
    mixed = []
    for name in names:
        types = {table.frame[name].dtype for table in tables}
        if len(types) > 1 and not all(kind.is_numeric() for kind in types):
            mixed.append(name)
    frames = [
        table.frame[names].with_columns(table.frame[name].cast(pl.String) for name in mixed)
        for table in tables
    ]
    return Table(
        pl.concat(frames, how="vertical_relaxed"),
        tuple(table.name for table in tables),
        np.repeat(np.arange(len(tables)), [len(table) for table in tables]),
        np.concatenate([table.row for table in tables]),
        all(table.typed for table in tables),
        tuple(table.clocks[0] for table in tables),
    )
