"""What screening can find, and how it speaks of rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError


@dataclass(frozen=True)
class Finding:
    """Something in a log that its owner should know.

    Attributes:
        check: What to `trust` in order to waive it: "alignment", "states" or "rewards".
        task: The task in whose rows it was found, or "".
        text: The evidence, and the remedy or what was done.
        stops: Whether a fit is refused for it.
        is_shared: Whether its cause is likely to be in the other tasks too.
    """

    check: str
    task: str
    text: str
    stops: bool
    is_shared: bool = False

    def __str__(self) -> str:
        whose = f'Task "{self.task}": ' * bool(self.task)
        return f'{whose}{self.text}, give --trust {self.check} (in Python, trust="{self.check}").'


class SuspectLogError(HeadstartError):
    """A log gives reason not to fit it as it stands. `findings` holds all the reasons."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings)  # Pickling calls this constructor with the same argument.
        self.findings = list(findings)

    def __str__(self) -> str:
        more = len(self.findings) - 1
        return str(self.findings[0]) + f"\n`headstart inspect` lists {more:,} more." * bool(more)


def place(rows: Transitions, index: int) -> str:
    """Return where a row was read from or, for arrays, its number."""
    if rows.origin is None or rows.origin_row is None:
        return f"Row {index + 1:,}"
    return rows.origin.place(rows.origin_row[index])
