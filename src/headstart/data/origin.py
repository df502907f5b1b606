"""`Origin`: where rows were read from, so that a later finding can point into the user's file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from headstart.arrays import Ints

Clocks = Mapping[str, Mapping[int, Any]]
"""The first cells of a file's columns that look like times, by column and row number."""


@dataclass(frozen=True, eq=False)
class Origin:
    """The place of each row of a table, as `Table` holds it, and each file's `Clocks`."""

    files: tuple[str, ...]
    file: Ints
    row: Ints
    clocks: tuple[Clocks, ...]

    def place(self, index: int) -> str:
        """Return where a row is, as in `fleet.csv, row 1,204`."""
        return f"{self.files[self.file[index]]}, row {self.row[index]:,}"
