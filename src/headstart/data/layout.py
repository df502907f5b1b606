"""`Layout`: which columns of a log play which part, and what to derive from them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import timedelta
from typing import Any, Self

from headstart.data.labels import as_text, fold, natural_order
from headstart.data.limits import MOST_STATE_COLUMNS, check_limit
from headstart.data.table import Wanted, matching
from headstart.data.times import DATE_ORDERS
from headstart.data.zones import is_zone
from headstart.errors import HeadstartError, suggest

Names = tuple[str, ...]
Bins = int | Sequence[float]

CALENDAR = ("hour", "weekday", "month")
FILE_NAME = "file"
"""As the task column, this stands for the file's name unless the log has such a column."""

_SINGLE = ("reward", "cost", "terminal", "truncated", "weight", "probability", "duration")
_SETTINGS = ("bins", "max_gap", "dates", "zone", "one_step")


@dataclass(frozen=True)
class Layout:
    """The keywords of `read`, checked, with every name of a column in a tuple."""

    state: Names = ()
    action: Names = ()
    reward: Names = ()
    cost: Names = ()
    next_state: Names = ()
    terminal: Names = ()
    truncated: Names = ()
    episode: Names = ()
    time: Names = ()
    task: Names = ()
    weight: Names = ()
    probability: Names = ()
    duration: Names = ()
    baseline: Names = ()
    allowed: Names = ()
    next_allowed: Names = ()
    categorical: Names = ()
    calendar: Names = ()
    lag: Names = ()
    trust: Names = ()
    bins: Mapping[str, Bins] = field(default_factory=dict)
    max_gap: float | str | timedelta | None = None
    dates: str | None = None
    one_step: bool = False
    zone: str | None = None

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Return the layout that `read`'s keywords describe."""
        given = {key: value for key, value in keywords.items() if value is not None}
        given = {key: value if key in _SETTINGS else _names(value) for key, value in given.items()}
        if not isinstance(bins := given.get("bins", {}), Mapping):
            given["bins"] = dict.fromkeys(given.get("action", ()), bins)
        return cls(**given)

    @property
    def lags(self) -> list[tuple[str, int]]:
        """Each lagged column, and how many steps back it looks."""
        lags = []
        for entry in self.lag:
            name, _, steps = entry.rpartition(":")
            given = name and steps.isdecimal() and len(steps) < 10
            lags.append((name, int(steps)) if given else (entry, 1))
        return lags

    def check(self) -> None:
        """Refuse keywords that contradict each other, or that leave a table's parts unnamed."""
        needed = ("action",) if self.one_step else ("state", "action")
        missing = [part for part in needed if not getattr(self, part)]
        if missing := missing + ["reward"] * (not self.reward + self.cost):
            raise HeadstartError(
                f"Name the log's columns for {' and '.join(f'`{part}`' for part in missing)}. "
                "`headstart inspect` lists the columns and suggests which is which."
                + " For a trial that has no state, set `one_step`."
                * (missing == ["state"])
            )
        for part in _SINGLE:
            if len(getattr(self, part)) > 1:
                raise HeadstartError(f"`{part}` takes one column.")
        for part in self.calendar:
            if part not in CALENDAR:
                raise HeadstartError(f'`calendar` has no "{part}". {suggest(part, CALENDAR)}')
        for name in self.bins:
            if name not in self.action:
                raise HeadstartError(f'`bins` names "{name}". {suggest(name, self.action)}')
        faults = {
            "Give `reward` or `cost`, not both.": self.reward and self.cost,
            "`calendar` needs a `time` column.": self.calendar and not self.time,
            "`max_gap` needs a `time` column.": self.max_gap is not None and not self.time,
            "`dates` is day-first or month-first.": self.dates not in (None, *DATE_ORDERS),
            "`one_step` is true or false.": self.one_step not in (True, False),
            "`zone` needs a `time` column.": self.zone is not None and not self.time,
            "`zone` is a name such as Europe/Berlin, or an offset such as +05:30.": (
                self.zone is not None and not is_zone(self.zone)
            ),
            "A `lag` looks at least one step back.": any(steps < 1 for _, steps in self.lags),
            "`baseline` needs one column for each `action` column.": (
                self.baseline and len(self.baseline) != len(self.action)
            ),
            "With `next_state`, give both `allowed` and `next_allowed`; without, only `allowed`.": (
                bool(self.next_allowed) != bool(self.allowed and self.next_state)
            ),
        }
        for message, at_fault in faults.items():
            if at_fault:
                raise HeadstartError(message)

    def wanted(self) -> Wanted:
        """Return the columns to take from the table."""
        labels = (*self.action, *self.baseline, *self.task, *self.episode, *self.categorical)
        pairs = zip(self.state, self.next_state, strict=False)
        labels += tuple(after for before, after in pairs if before in self.categorical)
        names = [*self.state, *self.action, *self.next_state, *self.time, *self.episode]
        names += [name for part in _SINGLE for name in getattr(self, part)]
        names += [split_mask(entry)[1] for entry in self.allowed + self.next_allowed]
        names += [*self.baseline, *self.categorical, *(name for name, _ in self.lags)]
        by_file = self.task == (FILE_NAME,)
        required = tuple(dict.fromkeys(names + list(() if by_file else self.task)))
        unordered = not (self.time or self.next_state or self.one_step)
        optional, amounts = self.task if by_file else (), self.reward + self.cost
        sizes = set(self.state) & {*self.task, *self.episode} - set(self.categorical)
        quantities = (*self.action, *self.baseline, *sizes)
        return Wanted(
            required, optional, labels, clocks=unordered, amounts=amounts, quantities=quantities
        )

    def expand(self, header: Sequence[str]) -> Self:
        """Return the layout with each pattern replaced by the columns that it stands for."""

        def spell_out(part: str, taken: Iterable[str] = ()) -> Names:
            free = sorted(set(header) - set(taken), key=natural_order)
            names = [n for entry in getattr(self, part) for n in matching(entry, free) or [entry]]
            return tuple(dict.fromkeys(names))

        parts = ("next_state", "action", "allowed", "next_allowed", "categorical")
        expanded: dict[str, Any] = {part: spell_out(part) for part in parts}
        others = [f.name for f in fields(self) if f.name not in ("state", "categorical", "lag")]
        taken = [n for part in others if part not in _SETTINGS for n in spell_out(part)]
        layout = replace(self, state=spell_out("state", taken), **expanded)
        for name in layout.state:
            if name not in header:
                raise HeadstartError(f'No column is left for the state "{name}" to stand for.')
            for part in ("action", "reward", "cost"):
                if fold(name) in map(fold, getattr(layout, part)):
                    raise HeadstartError(
                        f'"{name}" is named as both state and {part}, but the state is what was '
                        f"known before acting. For the previous row's {part}, use `lag`."
                    )
        check_limit(len(layout.state + layout.lag), MOST_STATE_COLUMNS, "columns", "The state")
        if layout.next_state and len(layout.next_state) != len(layout.state):
            raise HeadstartError(
                f"`state` has {len(layout.state)} columns and `next_state` "
                f"{len(layout.next_state)}. Name the same parts in the same order."
            )
        return layout


def split_mask(entry: str) -> tuple[str | None, str]:
    """Return the action, if it is given, and the column of an entry like `sell=can_sell`."""
    action, equals, column = entry.partition("=")
    return (action.strip(), column.strip()) if equals else (None, entry)


def _names(value: Any) -> Names:
    if isinstance(value, Mapping):
        return tuple(f"{as_text(action)}={column}" for action, column in value.items())
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(str(name).strip() for name in (value if several else [value]))
