"""`TaskMapping`: which source column and action stands for each of the target's.

These are the maps χ_X and χ_A of Taylor, Stone and Liu (2007). Several target columns or actions
may stand for the same source one. As a TOML table:

    state.charge = "soc"
    state.load = { column = "load_w", scale = 0.001 }
    state.tariff = { column = "band", categories = { peak = "P", night = "N" } }
    state.wind = nan
    action = { charge = 1, idle = 0, discharge = -1 }
    reward_scale = 0.01
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from headstart.arrays import Floats, Labels
from headstart.data.columns import Column, Columns
from headstart.data.labels import as_text
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError, suggest

Record = TypeVar("Record", "TaskMapping", "Reading")


@dataclass(frozen=True)
class Reading:
    """A target column as `scale` × a source `column` + `shift`, or with `categories` renamed."""

    column: str = ""
    scale: float = 1.0
    shift: float = 0.0
    categories: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class TaskMapping:
    """How to see a source's rows or values as the target's.

    Args:
        state: For a target column, the name of a source column; or a dict of its `column` with
            a `scale` and `shift`, or with `categories` from the target's labels to the source's;
            or a constant, which is NaN for unknown. Columns left out are matched by name.
        action: For a target action, a source action, or a dict of weights over several. Actions
            left out are matched by label, and source actions without a match are dropped.
        reward_scale: What the source's rewards are multiplied by.
    """

    state: Mapping[str, Any] = field(default_factory=dict)
    action: Mapping[Any, Any] = field(default_factory=dict)
    reward_scale: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.state, Mapping) and isinstance(self.action, Mapping)):
            raise HeadstartError(
                "`state` and `action` must be tables, keyed by the target's names."
            )
        if not _is_finite(self.reward_scale) or self.reward_scale == 0:
            raise HeadstartError("`reward_scale` must be a number other than 0.")

    @classmethod
    def of(cls, given: "TaskMapping | Mapping[str, Any]") -> "TaskMapping":
        """Return a mapping as it is, or made from a dict of its arguments."""
        return given if isinstance(given, TaskMapping) else _from_table(TaskMapping, given)

    def to_dict(self) -> dict[str, Any]:
        """Return the arguments, as a TOML file would hold them."""
        return asdict(self)

    def translate(self, source: Transitions, target: Transitions) -> Transitions:
        """Return the source's rows under the target's columns and actions.

        A row appears once for each target action that its own action stands for.
        """
        both = np.vstack([source.state, source.next_state])
        columns, both = self.translate_states(both, source.columns, target.columns)
        state, next_state = np.split(both, 2)
        actions, shares = self.action_shares(source.actions, target.actions)
        action, row = np.nonzero(shares[:, source.action_index])
        # Each further copy of a row goes into episodes of its own, so that they stay in order.
        copy = (np.cumsum(shares > 0, axis=0) - 1)[action, source.action_index[row]]
        order = np.lexsort((row, copy))
        action, row, copy = action[order], row[order], copy[order]
        rows = source.replace(columns=columns, state=state, next_state=next_state)[row]
        masks = {
            name: (mask @ shares.T > 0) | ~shares.any(axis=1)
            for name in ("allowed", "next_allowed")
            if (mask := getattr(rows, name)) is not None
        }
        return rows.replace(
            actions=actions,
            action_index=action,
            reward=self.reward_scale * rows.reward,
            weight=rows.weight * shares[action, rows.action_index],
            episode=source.episode_index()[row] + len(source) * copy,
            probability=None if copy.any() else rows.probability,
            baseline=None,
            preparation=target.preparation,
            **masks,
        )

    def readings(self, source: Columns, target: Columns) -> list[Reading | float]:
        """Return where each target column comes from."""
        source_names, target_names = ([column.name for column in side] for side in (source, target))
        for name in self.state:
            if name not in target_names:
                hint = suggest(str(name), target_names)
                raise HeadstartError(f'The target has no state column "{name}". {hint}')
        found: list[Reading | float] = []
        for name in target_names:
            entry = self.state.get(name, name)
            if isinstance(entry, Real) and not np.isinf(float(entry)):
                found.append(float(entry))
                continue
            reading = Reading(entry) if isinstance(entry, str) else _from_table(Reading, entry)
            if reading.column not in source_names:
                raise HeadstartError(
                    f'The source has no column "{reading.column}" for the target\'s "{name}". '
                    f"{suggest(str(reading.column), source_names)} Or map it to nan, for unknown."
                )
            if not (_is_finite(reading.scale) and reading.scale and _is_finite(reading.shift)):
                raise HeadstartError(f'"{name}" needs a `scale` other than 0 and a finite `shift`.')
            found.append(reading)
        return found

    def translate_states(
        self, states: Floats, source: Columns, target: Columns
    ) -> tuple[Columns, Floats]:
        """Return the target's columns, with the source's categories, and the states under them."""
        position = {column.name: index for index, column in enumerate(source)}
        columns, translated = list(target), np.empty((len(states), len(target)))
        for index, reading in enumerate(self.readings(source, target)):
            name, is_text = target[index].name, target[index].categories is not None
            if isinstance(reading, float):
                if is_text and not np.isnan(reading):
                    raise HeadstartError(f'"{name}" holds text, so its only constant is nan.')
                translated[:, index] = reading
                continue
            values = states[:, position[reading.column]]
            categories = source[position[reading.column]].categories
            if is_text:
                columns[index], values = _rename(name, values, categories, reading.categories)
            elif categories is not None:
                raise HeadstartError(f'"{name}" holds numbers, but "{reading.column}" holds text.')
            translated[:, index] = values if is_text else reading.scale * values + reading.shift
        return tuple(columns), translated

    def action_shares(self, source: Labels, target: Labels) -> tuple[Labels, Floats]:
        """Return the target's actions, and for each its weights over the source's.

        The mapping may name actions that the target has yet to try. They come last.
        """
        position = {as_text(label): index for index, label in enumerate(source.tolist())}
        given = {as_text(label): entry for label, entry in self.action.items()}
        known = [as_text(label) for label in target.tolist()]
        untried = [label for label in given if label not in known]
        shares = np.zeros((len(known) + len(untried), len(source)))
        for index, label in enumerate(known + untried):
            entry = given.get(label, {})
            for other, weight in (
                entry if isinstance(entry, Mapping) else {as_text(entry): 1}
            ).items():
                if as_text(other) not in position:
                    hint = suggest(as_text(other), position)
                    raise HeadstartError(f'The source has no action "{other}". {hint}')
                if not _is_finite(weight) or weight < 0:
                    raise HeadstartError(f'The weights of action "{label}" must be from 0 up.')
                shares[index, position[as_text(other)]] = weight
        is_free = shares.sum(axis=0) == 0
        for index, label in enumerate(known):
            if label not in given and label in position and is_free[position[label]]:
                shares[index, position[label]] = 1
        unmatched = [label for label, row in zip(known, shares, strict=False) if not row.any()]
        if untried and unmatched:
            hint = suggest(untried[0], unmatched)
            raise HeadstartError(f'The target has no action "{untried[0]}". {hint}')
        if not shares.any():
            raise HeadstartError(
                f"None of the source's actions {source.tolist()} is among the target's "
                f"{target.tolist()}. Pair them under `action`."
            )
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
        return _extended(target, untried), shares


def _from_table(kind: type[Record], table: Any) -> Record:
    names = [each.name for each in fields(kind)]
    if not isinstance(table, Mapping):
        raise HeadstartError(f"Expected a table of {', '.join(names)}, not {table!r}.")
    for key in table:
        if key not in names:
            raise HeadstartError(f'A mapping has no setting "{key}". {suggest(str(key), names)}')
    return kind(**table)


def _is_finite(number: Any) -> bool:
    return isinstance(number, Real) and bool(np.isfinite(float(number)))


def _rename(
    name: str, values: Floats, categories: tuple[str, ...] | None, renamed: Mapping[str, Any]
) -> tuple[Column, Floats]:
    """Return a source column's values as categories under the target's labels."""
    known = ~np.isnan(values)
    distinct, code = np.unique(values[known], return_inverse=True)
    texts = [categories[int(v)] if categories else as_text(v) for v in distinct.tolist()]
    ours = {as_text(theirs): as_text(label) for label, theirs in renamed.items()}
    labels, new_code = np.unique([ours.get(text, text) for text in texts], return_inverse=True)
    codes = values.copy()
    codes[known] = new_code[code]
    return Column(name, tuple(labels.tolist())), codes


def _extended(actions: Labels, more: list[str]) -> Labels:
    """Return the actions and some more, as numbers if the others are: TOML's keys are text."""
    if not more:
        return actions
    try:
        kind = {"i": int, "f": float}.get(actions.dtype.kind, str)
        return np.array([*actions.tolist(), *map(kind, more)])
    except ValueError:
        raise HeadstartError(f"The target's actions are numbers, unlike {more}.") from None
