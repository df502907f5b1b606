"""Which category labels a unit's policy may name: its own, and those of two or more other units.

A label that only one other unit has, such as a customer's or an operator's name, is that unit's
secret, and a policy file travels. Labels count where rows hold them: `by_task` lists the whole
log's categories in every task's columns.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from headstart.arrays import Bools, Ints
from headstart.data.columns import Columns, recode
from headstart.data.labels import index_labels
from headstart.data.transitions import Transitions

FEWEST_HOLDERS = 2
"""How many other units must have a label before a unit that lacks it may learn of it."""


@dataclass(frozen=True)
class Holders:
    """How many units have each category.

    Attributes:
        counts: By the position of each categorical column, a count for each of its categories.
    """

    columns: Columns
    counts: Mapping[int, Ints]

    @classmethod
    def among(cls, units: Iterable[Transitions]) -> Self:
        """Count over one or more units."""
        first, *others = units
        held = [_held(rows, first.columns) for rows in (first, *others)]
        return cls(first.columns, {at: np.sum([h[at] for h in held], axis=0) for at in held[0]})

    def known_to(self, unit: Transitions) -> Columns:
        """Return the columns with only the categories that a unit, counted or not, may know."""
        own = _held(unit, self.columns)
        return _keep(
            self.columns, {at: own[at] | (self.counts[at] >= FEWEST_HOLDERS) for at in own}
        )


def hide_private(
    target: Transitions, sources: Mapping[str, Transitions]
) -> tuple[Transitions, dict[str, Transitions]]:
    """Return aligned tasks in which the categories that the target may not know are unknown."""
    columns = Holders.among([target, *sources.values()]).known_to(target)
    return with_own_zone(_under(target, columns)), {
        name: _under(rows, columns) for name, rows in sources.items()
    }


def without_strangers(rows: Transitions) -> Transitions:
    """Return the rows, listing only the categories that they hold and their own tasks' zones."""
    return with_own_zone(_under(rows, _keep(rows.columns, _held(rows, rows.columns))))


def with_own_zone(rows: Transitions) -> Transitions:
    """Return rows from a log whose tasks keep different clocks, with only their own tasks'."""
    preparation = dict(rows.preparation)
    if not isinstance(zones := preparation.pop("zone", None), dict):
        return rows
    tasks = [] if rows.task is None else index_labels(rows.task, "task")[0].tolist()
    if own := {name: zones[name] for name in tasks if name in zones}:
        preparation["zone"] = own if len(set(own.values())) > 1 else next(iter(own.values()))
    return rows.replace(preparation=preparation)


def _held(rows: Transitions, columns: Columns) -> dict[int, Bools]:
    """Return, for each categorical column, which of its categories occur in rows that count."""
    held = {
        at: np.zeros(len(c.categories), np.bool_) for at, c in enumerate(columns) if c.categories
    }
    for part in (rows, rows.partial) if held else ():
        if part is None:
            continue
        counts = part.weight > 0
        for states, used in ((part.state, counts), (part.next_state, counts & ~part.terminal)):
            states = recode(states, rows.columns, columns)
            for at, occurs in held.items():
                codes = states[used, at]
                occurs[codes[~np.isnan(codes)].astype(np.int64)] = True
    return held


def _keep(columns: Columns, kept: Mapping[int, Bools]) -> Columns:
    return tuple(
        replace(column, categories=tuple(compress(column.categories, kept[at])))
        if column.categories
        else column
        for at, column in enumerate(columns)
    )


def _under(rows: Transitions, columns: Columns) -> Transitions:
    return rows if columns == rows.columns else rows.conform(columns, rows.actions)
