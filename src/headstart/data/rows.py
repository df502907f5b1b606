"""`Rows`: arrays with an entry for each logged row, and the ways of choosing among them."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from headstart.arrays import Bools, Floats, Ints, Labels
from headstart.data.columns import same_states
from headstart.data.labels import as_text, groups, index_labels
from headstart.data.partial import among, find_places, fold_idle, follow, hosts, interleave
from headstart.errors import HeadstartError

PER_ROW = (
    "state",
    "action_index",
    "reward",
    "next_state",
    "terminal",
    "weight",
    "episode",
    "task",
    "time",
    "probability",
    "baseline",
    "allowed",
    "next_allowed",
    "duration",
    "has_reward",
    "has_next",
    "origin_row",
)
_NOT_SHARED = frozenset({"columns", "actions", "action_index", "reward"})
"""Once one of these is replaced, the partial rows no longer speak of the same thing."""


class Rows:
    """Whole rows, with the partial ones beside them. `Transitions` says what the arrays mean."""

    state: Floats
    action_index: Ints
    reward: Floats
    next_state: Floats
    terminal: Bools
    episode: Labels | None
    task: Labels | None
    duration: Floats
    has_reward: Bools
    has_next: Bools
    left_out: Mapping[str, Mapping[str, int]]
    partial: Self | None = None
    _places: Floats = np.empty(0)

    def __len__(self) -> int:
        return len(self.reward)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        """Return some of the rows, and the partial rows that were logged beside them."""
        some = self._with(**{name: values[rows] for name, values in self._per_row().items()})
        if self.partial is None:
            return some
        kept, places = follow(self._places, np.arange(len(self))[rows], len(self))
        return some._with(partial=self.partial[kept] if len(kept) else None, _places=places)

    @property
    def is_whole(self) -> Bools:
        """Which rows were logged with their action, their reward and how they ended."""
        return self.has_reward & self.has_next & (self.action_index >= 0)

    @property
    def places(self) -> Floats:
        """Where each partial row was logged among the whole ones."""
        return self._places

    def replace(self, **attributes: Any) -> Self:
        """Return a copy with some attributes replaced, unchecked; the arrays are shared.

        Partial rows take the task of the row beside them, and are dropped if the columns, the
        actions or the rewards change. To change those in every row, start from `decisions`.
        """
        partial = self.partial
        if partial is None or _NOT_SHARED & attributes.keys():
            return self._with(**{"partial": None, **attributes})
        changes = {name: None for name in PER_ROW if attributes.get(name, ()) is None}
        for name in ("task", "episode"):
            if attributes.get(name) is not None and len(self):
                changes[name] = attributes[name][hosts(self._places)]
        return self._with(**{"partial": partial._with(**changes), **attributes})

    def decisions(self, gamma: float = 1.0) -> Self:
        """Return every decision that teaches something, whole or partial, in the logged order.

        Where `has_reward` or `has_next` is false, the reward or the next state is NaN. Rows with
        a reward but no action lengthen the decision before them, and pay it, discounted by `gamma`.
        """
        rows = self._interleaved()
        if (acts := rows.action_index >= 0).all():
            return rows
        reward, duration = fold_idle(acts, rows.reward, rows.duration, gamma)
        last = rows[np.append(acts[1:], True)]
        endings = ("next_state", "next_allowed", "terminal", "has_next")
        return rows[acts]._with(
            reward=reward,
            has_reward=~np.isnan(reward),
            duration=duration,
            **{name: getattr(last, name) for name in endings},
        )

    def set_partial_aside(self) -> Self:
        """Return the whole rows, with the others as their `partial`: the reverse of `decisions`."""
        if (is_whole := self.is_whole).all():
            return self
        rows = self if self.episode is not None else self._with(episode=self.episode_index())
        task = np.zeros(len(self)) if self.task is None else self.task
        return rows[is_whole].with_partial(
            rows[~is_whole], find_places(is_whole, rows.episode_index(), task)
        )

    def with_partial(self, partial: Self, places: Floats) -> Self:
        """Return these whole rows with partial ones, at the places that `find_places` gave."""
        return self._with(partial=partial if len(partial) else None, _places=places)

    def by_task(self) -> dict[str, Self]:
        """Return each task's rows, keyed by its label as text, in order of first appearance.

        A task that has rewards but no whole transition comes last, with a length of 0.
        """
        if self.task is None:
            raise HeadstartError("These transitions have no tasks. Name the column with `task`.")
        partial = self[:0] if self.partial is None else self.partial
        labels, index = index_labels(np.append(self.task, np.asarray(partial.task)), "task")
        tasks = {}
        for rows in sorted((rows for rows in groups(index) if len(rows)), key=lambda rows: rows[0]):
            name = as_text(labels[index[rows[0]]])
            whole, rest = np.split(rows, [np.searchsorted(rows, len(self))])
            aside = partial._take(rest := rest - len(self))
            if len(whole) or aside.has_reward.any():
                left_out = {name: self.left_out[name]} if name in self.left_out else {}
                own = self._take(whole)._with(left_out=left_out)
                tasks[name] = own.with_partial(aside, among(self._places[rest], whole))
        return tasks

    def episode_index(self) -> Ints:
        """Number the episodes from 0.

        Without episode labels, a row continues the episode of the row above if it starts in
        the state where that one ended.
        """
        task = np.zeros(len(self), np.int64)
        if self.task is not None:
            task = index_labels(self.task, "task")[1]
        if self.episode is not None:
            labels, episode = index_labels(self.episode, "episode")
            return np.unique(task * len(labels) + episode, return_inverse=True)[1]
        joined = same_states(self.next_state[:-1], self.state[1:])
        breaks = ~joined | self.terminal[:-1] | (task[1:] != task[:-1])
        return np.concatenate([[0], np.cumsum(breaks)])[: len(self)]

    def _with(self, **attributes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed

    def _take(self, rows: Ints) -> Self:
        return self._with(**{name: each.take(rows, 0) for name, each in self._per_row().items()})

    def _interleaved(self) -> Self:
        """Return the whole rows and the partial ones, of which an idle one has the action −1."""
        if self.partial is None:
            return self
        order, rest = interleave(self._places, len(self)), vars(self.partial)
        rows = {
            name: np.concatenate([own, rest[name]])[order] if rest[name] is not None else None
            for name, own in self._per_row().items()
        }
        return self._with(**rows, partial=None)

    def _put_back(self, *originals: "Rows") -> Self:
        """Undo `_interleaved`, unless the rows came with their partial ones among them."""
        is_aside = any(rows.partial is not None for rows in originals)
        return self.set_partial_aside() if is_aside else self

    def _per_row(self) -> dict[str, Any]:
        return {name: values for name in PER_ROW if (values := getattr(self, name)) is not None}
