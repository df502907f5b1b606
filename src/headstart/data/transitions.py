"""`Transitions`: the samples (s, a, r, s′) that every batch method works on."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from headstart.arrays import Bools, Floats, Ints, Labels
from headstart.data.columns import (
    NO_STATE,
    Column,
    Columns,
    as_states,
    find_columns,
    merge_columns,
    recode,
)
from headstart.data.labels import (
    as_written,
    find_labels,
    index_labels,
    merge_labels,
)
from headstart.data.origin import Origin
from headstart.data.rows import PER_ROW, Rows
from headstart.data.trust import EVERYTHING, as_trust
from headstart.errors import HeadstartError
from headstart.files import PathLike

if TYPE_CHECKING:
    import polars as pl


class Transitions(Rows):
    """Logged decisions: the state seen, the action taken, the reward and state that followed.

    Args:
        state: One row per decision, as an array or data frame. Text makes a column
            categorical, and NaN or None is an unknown value. None, with no `next_state` either,
            stands for decisions that have no state.
        action: The action taken, under any labels.
        reward: The reward that followed.
        next_state: Laid out like `state`. It is ignored on terminal rows.
        terminal: Whether the task ended there, so that nothing after the row counts.
        episode: The episode of each row. An episode's rows are in the order they happened.
        task: The system that each row came from.
        weight: How much each row counts in a fit; 1 by default.
        time: When each decision was taken, as numbers.
        duration: How many usual steps each row lasted; 1 by default.
        probability: The chance that the logging policy gave to the action taken.
        baseline: The action that a rule of the user's own would take in each state.
        allowed: Which actions were legal in `state`: one column per entry of `actions`.
        next_allowed: The same for `next_state`.
        actions: Every action, where some were never taken; by default those taken, sorted.
        columns: The state's columns. The states are then numbers as `data.columns` holds them.
        trust: Which of "alignment", "states" and "rewards" a fit should take as they stand.

    Attributes:
        action_index: Each row's position in `actions`.
        preparation: How `read` derived the columns from a raw log; a policy repeats it.
        left_out: For each task ("" without tasks), the rows that gave no transition, by reason.
        partial: The logged rows that teach something but are no whole transition, if any.
            `len` and the arrays leave them out, and `decisions` puts them back.
        has_reward: Whether each row's reward was logged.
        has_next: Whether it is known how each row ended: in which state, or as terminal.
        usual_step: The length of one step in the units of `time`, where `read` found one.
        is_stream: Whether the rows were logged with no episodes, so that none is a first state.
        origin: The table that `read` took the rows from; `origin_row` is each one's place in it.
    """

    def __init__(
        self,
        state: Any,
        action: ArrayLike,
        reward: ArrayLike,
        next_state: Any,
        terminal: ArrayLike,
        *,
        episode: ArrayLike | None = None,
        task: ArrayLike | None = None,
        weight: ArrayLike | None = None,
        time: ArrayLike | None = None,
        duration: ArrayLike | None = None,
        probability: ArrayLike | None = None,
        baseline: ArrayLike | None = None,
        allowed: ArrayLike | None = None,
        next_allowed: ArrayLike | None = None,
        actions: ArrayLike | None = None,
        columns: Columns | None = None,
        trust: str | Iterable[str] | None = None,
    ) -> None:
        if state is None and next_state is None:
            state = next_state = np.zeros((np.size(reward), 1))
            columns = NO_STATE
        self.columns: Columns = columns or find_columns(state, next_state)
        if not self.columns:
            raise HeadstartError("The state needs at least one column.")
        as_given = tuple(Column(c.name) for c in columns) if columns else self.columns
        self.state = as_states(state, as_given)
        self.next_state = as_states(next_state, as_given)
        if actions is None:
            self.actions, self.action_index = index_labels(action, "action")
        else:
            self.actions = np.asarray(actions)
            self.action_index = find_labels(action, self.actions)
        self.reward = _numbers(reward, "reward")
        self.terminal = _flags(terminal, "terminal").reshape(-1)
        self.weight: Floats = (
            np.ones(len(self.reward)) if weight is None else _numbers(weight, "weight", least=0)
        )
        self.episode = None if episode is None else np.asarray(episode)
        self.task = None if task is None else np.asarray(task)
        self.time: Floats | None = None if time is None else _numbers(time, "time")
        self.duration = (
            np.ones(len(self)) if duration is None else _numbers(duration, "duration", least=1e-9)
        )
        self.has_reward = np.ones(len(self), np.bool_)
        self.has_next = np.ones(len(self), np.bool_)
        self.usual_step: float | None = None
        self.is_stream = False
        self.probability: Floats | None = (
            None if probability is None else _numbers(probability, "probability", 0, 1)
        )
        self.baseline: Labels | None = None if baseline is None else np.asarray(baseline)
        self.allowed: Bools | None = self._mask(allowed, "allowed")
        self.next_allowed: Bools | None = self._mask(next_allowed, "next_allowed")
        self.trust = as_trust(trust)
        self.origin: Origin | None = None
        self.origin_row: Ints | None = None
        self.preparation: Mapping[str, Any] = {}
        self.left_out = {}
        for name, values in self._per_row().items():
            if values.shape[:1] != (len(self),):
                raise HeadstartError(
                    f"`{name.removesuffix('_index')}` has shape {values.shape}, "
                    f"but there are {len(self):,} rewards. Give one entry per transition."
                )

    def __repr__(self) -> str:
        names = [column.name for column in self.columns]
        return f"Transitions({len(self):,} rows, state={names}, actions={self.actions.tolist()})"

    @property
    def action(self) -> Labels:
        """The label of the action taken in each row."""
        return self.actions[self.action_index]

    @property
    def reached(self) -> Floats:
        """The next states. A terminal row, whose next state means nothing, stays in its own."""
        return np.where(self.terminal[:, None], self.state, self.next_state)

    def discount(self, gamma: float) -> Floats:
        """Return what the future counts for after each row: γ to its duration, or 0 at an end."""
        return np.where(self.terminal, 0.0, float(gamma) ** self.duration)

    def as_one_step(self) -> Self:
        """Return the rows as decisions of their own, after which nothing counts."""
        rows = self.decisions(0.0)
        ended = np.ones(len(rows), np.bool_)
        rows = rows._with(terminal=ended, next_state=rows.state, next_allowed=rows.allowed)
        return rows._put_back(self)

    def in_steps_of(self, usual_step: float | None) -> Self:
        """Return the rows with their durations counted in another log's usual step."""
        if usual_step is None or self.usual_step is None or self.usual_step == usual_step:
            return self
        return self._with(
            duration=self.duration * self.usual_step / usual_step,
            usual_step=usual_step,
            partial=None if self.partial is None else self.partial.in_steps_of(usual_step),
        )

    def trusting(self, *names: str) -> Self:
        """Return the same rows with more added to `trust`; by default, all that a fit checks."""
        return self.replace(trust=self.trust | as_trust(names or EVERYTHING))

    def actions_like(self, others: Labels) -> Labels:
        """Return `actions` for matching with others: beside text, numbers as the log wrote them."""
        is_text = others.dtype.kind == "U"
        return as_written(self.actions, self.preparation) if is_text else self.actions

    def conform(self, columns: Columns, actions: Labels) -> Self:
        """Return the same rows, held under other columns and a list of actions that covers them."""
        taken = np.flatnonzero(np.bincount(self.action_index + 1)[1:])
        own = self.actions_like(actions)
        position = find_labels(own, actions, unknown=-1)
        find_labels(own[taken], actions)
        masks = {}
        for name in ("allowed", "next_allowed"):
            if (mask := getattr(self, name)) is not None:
                masks[name] = np.ones((len(self), len(actions)), dtype=np.bool_)
                masks[name][:, position[position >= 0]] = mask[:, position >= 0]
        return self.replace(
            columns=columns,
            state=recode(self.state, self.columns, columns),
            next_state=recode(self.next_state, self.columns, columns),
            actions=actions,
            action_index=np.append(position, -1)[self.action_index],
            partial=None if self.partial is None else self.partial.conform(columns, actions),
            **masks,
        )

    def to_frame(self) -> "pl.DataFrame":
        """Return a polars data frame with a row for each transition."""
        from headstart.data.write import to_frame

        return to_frame(self)

    def write(self, path: PathLike) -> None:
        """Write the rows to a `.parquet` or `.csv` file."""
        from headstart.data.write import write

        write(self, path)

    def write_minari(self, folder: PathLike) -> None:
        """Write the rows as a new Minari data set, whose name should end like `-v0`."""
        from headstart.data.formats.minari_writing import write_minari

        write_minari(self, Path(folder))

    def _mask(self, values: ArrayLike | None, name: str) -> Bools | None:
        if values is None:
            return None
        mask = _flags(values, name)
        if mask.shape[1:] != (len(self.actions),):
            raise HeadstartError(
                f"`{name}` needs one column for each of the actions {self.actions.tolist()}."
            )
        return mask


def align(parts: Sequence[Transitions]) -> list[Transitions]:
    """Return the parts under one list of columns and one list of actions.

    If any has steps of unequal length, all are counted in the usual step of the first that has.
    """
    usual_step = next((part.usual_step for part in parts if "step" in part.preparation), None)
    columns = merge_columns([part.columns for part in parts])
    text = next((part.actions for part in parts if part.actions.dtype.kind == "U"), np.empty(0))
    actions = merge_labels([part.actions_like(text) for part in parts])
    return [part.conform(columns, actions).in_steps_of(usual_step) for part in parts]


def concatenate(parts: Iterable[Transitions]) -> Transitions:
    """Return the rows of all the parts, with their episodes kept apart.

    Other optional attributes survive only if every part has them.
    """
    given = align(list(parts))
    aligned = [part._interleaved() for part in given]
    joined: dict[str, Any] = {}
    for name in PER_ROW:
        pieces = [getattr(part, name) for part in aligned]
        if name.endswith("allowed") and any(piece is not None for piece in pieces):
            pieces = [
                np.ones((len(part), len(part.actions)), np.bool_) if piece is None else piece
                for part, piece in zip(aligned, pieces, strict=True)
            ]
        if name == "episode":
            starts = np.cumsum([0, *map(len, aligned)])
            pieces = [part.episode_index() + starts[i] for i, part in enumerate(aligned)]
        joined[name] = None if any(piece is None for piece in pieces) else np.concatenate(pieces)
    joined["trust"] = EVERYTHING.intersection(*(part.trust for part in aligned))
    if any(part.origin is not aligned[0].origin for part in aligned):
        joined |= {"origin": None, "origin_row": None}
    left_out = {task: reasons for part in aligned for task, reasons in part.left_out.items()}
    is_stream = all(part.is_stream for part in aligned)
    return aligned[0].replace(**joined, left_out=left_out, is_stream=is_stream)._put_back(*given)


def _numbers(values: ArrayLike, name: str, least: float = -np.inf, most: float = np.inf) -> Floats:
    try:
        numbers = np.array(values, dtype=np.float64).reshape(-1)
    except (TypeError, ValueError) as error:
        raise HeadstartError(f"`{name}` must hold numbers: {error}.") from error
    bad = ~np.isfinite(numbers) | (numbers < least) | (numbers > most)
    if bad.any():
        row = int(bad.argmax())
        limits = "" if least == -np.inf else f" from {least} to {most}"
        raise HeadstartError(
            f"Row {row + 1:,}: the {name} is {numbers[row]}, but must be a finite number{limits}."
        )
    return numbers


def _flags(values: ArrayLike, name: str) -> Bools:
    if isinstance(values, np.ndarray) and values.dtype == np.bool_:
        return values.copy()
    numbers = _numbers(values, f"{name} flag")
    if not np.isin(numbers, (0, 1)).all():
        raise HeadstartError(f"`{name}` must hold only true and false, or 1 and 0.")
    return numbers.astype(np.bool_).reshape(np.shape(values))
