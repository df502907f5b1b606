"""What other tools' logs share: steps held as arrays, with states and actions in named parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any, Self

import numpy as np

from headstart.arrays import Bools, Floats
from headstart.data.actions import refuse_continuous
from headstart.data.cells import Labelled, join_labels
from headstart.data.columns import Column, Columns
from headstart.data.labels import as_text
from headstart.data.limits import MOST_ACTIONS, MOST_ROWS, MOST_STATE_COLUMNS, check_limit
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError

Parts = Mapping[str, np.ndarray]
"""The arrays of a state or an action, by name, each with one entry for each step."""


@dataclass(frozen=True)
class Steps:
    """Decisions, episode by episode.

    Attributes:
        last: Whether each step is the last of its episode.
        has_next: Whether `next_state` was logged, or does not matter; by default, in every step.
    """

    state: Parts
    action: Parts
    reward: np.ndarray
    next_state: Parts
    terminal: Bools
    last: Bools
    has_next: Bools | None = None

    @classmethod
    def in_a_row(
        cls, state: Parts, action: Parts, reward: np.ndarray, terminal: Bools, last: Bools
    ) -> Self:
        """Return steps that each lead to the next one's state. No final state was stored."""
        rows = np.arange(len(last))
        last = last | (rows == len(rows) - 1)
        following = take(state, rows + ~last)
        return cls(state, action, reward, following, terminal, last, ~last | terminal)


def take(parts: Parts, rows: Any) -> Parts:
    """Return some of the steps of every part."""
    return {name: values[rows] for name, values in parts.items()}


def join_parts(pieces: Sequence[Parts]) -> Parts:
    """Return the parts of several episodes or batches, end to end."""
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def last_steps(lengths: Sequence[int]) -> Bools:
    """Return which steps end an episode, given the episodes' lengths."""
    return np.isin(np.arange(1, sum(lengths) + 1), np.cumsum(lengths))


def as_transitions(steps: Steps, where: Path, **optional: Any) -> Transitions:
    """Return the steps as transitions. One with no next state or no reward is a partial row."""
    check_limit(count := len(steps.last), MOST_ROWS, "rows", where)
    reward = np.asarray(steps.reward, np.float64).reshape(-1)
    arrays = [*steps.state.values(), *steps.action.values(), *steps.next_state.values(), reward]
    if any(len(values) != count for values in arrays):
        raise ValueError("its states, actions, rewards and flags differ in number")
    has_next = np.ones(count, np.bool_) if steps.has_next is None else steps.has_next
    has_reward = ~np.isnan(reward)
    if not (has_next & has_reward).any():
        raise HeadstartError(f"{where} holds no transitions.")
    columns, states = _as_states(join_parts([steps.state, steps.next_state]), where)
    states[count:][~has_next] = np.nan
    actions = _as_labels(steps.action, where)
    every = Transitions(
        states[:count],
        actions.labels[actions.index],
        np.where(has_reward, reward, 0),
        states[count:],
        steps.terminal,
        episode=np.cumsum(steps.last) - steps.last,
        columns=columns,
        **optional,
    ).replace(reward=reward, has_reward=has_reward, has_next=has_next)
    counts = {"last of its run": ~has_next, "no reward": has_next & ~has_reward}
    left_out = {reason: int(rows.sum()) for reason, rows in counts.items() if rows.any()}
    return every.set_partial_aside().replace(left_out={"": left_out} if left_out else {})


def _as_states(parts: Parts, where: Path) -> tuple[Columns, Floats]:
    """Return a column for each number in a state, and a categorical one for each text."""
    widths = {name: prod(values.shape[1:]) for name, values in parts.items()}
    remedy = "Reduce each image or grid to a few features first."
    check_limit(sum(widths.values()), MOST_STATE_COLUMNS, "state columns", where, remedy)
    columns, blocks = [], []
    for name, values in parts.items():
        width, categories = widths[name], None
        if values.dtype.kind in "OSU":
            texts, values = np.unique(values, return_inverse=True)
            categories = tuple(t.decode() if isinstance(t, bytes) else t for t in texts.tolist())
        stem = f"{name}_" if name else "x"
        names = [name] if name and width == 1 else [f"{stem}{at}" for at in range(width)]
        columns += [Column(column, categories) for column in names]
        blocks.append(values.reshape(len(values), width))
    return tuple(columns), np.hstack(blocks, dtype=np.float64)


def _as_labels(action: Parts, where: Path) -> Labelled:
    """Return a label for each action, such as `1|0` where it has several parts."""
    parts = []
    for values in (row for part in action.values() for row in part.reshape(len(part), -1).T):
        labels, index = np.unique(values, return_inverse=True)
        if labels.dtype.kind == "f" and not (labels % 1).any():
            labels = labels.astype(np.int64)
        elif labels.dtype.kind in "OS":
            labels = np.array([t.decode() if isinstance(t, bytes) else t for t in labels.tolist()])
        parts.append(Labelled(labels, [as_text(label) for label in labels.tolist()], index))
        refuse_continuous(parts[-1], f"{where} (save it as a table in order to bin it)")
    joined = join_labels(parts)
    check_limit(len(joined.labels), MOST_ACTIONS, "actions", where)
    return joined
