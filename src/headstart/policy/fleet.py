"""A fleet's policies: each state is answered by the policy of its task."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from headstart.arrays import Floats, Ints, Labels
from headstart.data.columns import Columns, merge_columns, recode
from headstart.data.labels import Vocabulary, as_list, as_text, find_labels, groups
from headstart.errors import HeadstartError, suggest
from headstart.files import PathLike
from headstart.policy.policy import Policy, best_actions


@dataclass(frozen=True, eq=False)
class FleetPolicy:
    """A policy for each task, all on the same state columns but each with its own categories.

    Attributes:
        policies: Each task's policy, by its label as text.
        task_column: The column that names each row's task in a table of states.
        failures: Why each task that has no policy has none.
        by_value: Whether the labels were numbers, so that "1.50" is the task "1.5".
    """

    policies: Mapping[str, Policy] = field(repr=False)
    task_column: str = "task"
    failures: Mapping[str, str] = field(default_factory=dict)
    by_value: bool = field(default=False, repr=False)

    @property
    def tasks_(self) -> list[str]:
        """The tasks that have a policy."""
        return list(self.policies)

    @cached_property
    def columns(self) -> Columns:
        """The state columns, with every category that some task's policy knows."""
        return merge_columns([policy.columns for policy in self.policies.values()])

    @cached_property
    def actions_(self) -> Labels:
        """Every action that some task's policy chooses from."""
        lists = [policy.actions_ for policy in self.policies.values()]
        longest, every = max(lists, key=len), np.unique(np.concatenate(lists))
        return longest if len(longest) == len(every) else every

    @cached_property
    def preparation(self) -> Mapping[str, Any]:
        """How the policies read states, with each task's clock where those differ."""
        first = next(iter(self.policies.values())).preparation
        zones = {name: one.preparation.get("zone") for name, one in self.policies.items()}
        if all(zone == first.get("zone") for zone in zones.values()):
            return first
        layout = {"task": [self.task_column], **first.get("layout", {})}
        zones = {name: zone for name, zone in zones.items() if isinstance(zone, str)}
        return {**first, "layout": layout, "zone": zones}

    def task_name(self, label: Any) -> str:
        """Return a task's label as the fleet spells it; a stranger's as it is."""
        position = self._tasks.find(label)
        return as_text(label if position < 0 else self._tasks.labels[position])

    def policy(self, name: Any) -> Policy:
        """Return one task's policy."""
        text = self.task_name(name)
        if text in self.policies:
            return self.policies[text]
        if text in self.failures:
            raise HeadstartError(f'The task "{text}" could not be fitted. {self.failures[text]}')
        raise HeadstartError(f'There is no task "{text}". {suggest(text, self.policies)}')

    def q_values(self, states: Any, task: Any = None) -> Floats:
        """Return each action's value in each state for its task, one column per `actions_`.

        An action that a task's policy does not know is worth −∞ to it.
        """
        task = self._task_of(states, task)
        return self.values_at(self._reader.read_states(states, masks=False, task=task)[0], task)

    def predict(self, states: Any, task: Any = None, *, allowed: ArrayLike | None = None) -> Labels:
        """Return the best action in each state for its task.

        Args:
            states: An array or data frame, one row per state.
            task: One task's label, or a label for each row; by default the `task_column`.
            allowed: Which actions are legal, one column per entry of `actions_`.
        """
        task = self._task_of(states, task)
        numbers, legal = self._reader.read_states(states, masks=allowed is None, task=task)
        values, allowed = self.values_at(numbers, task), legal if allowed is None else allowed
        best = best_actions(values, allowed)
        chosen = values if allowed is None else np.where(allowed, values, -np.inf)
        if (stuck := np.isneginf(chosen[np.arange(len(best)), best])).any():
            raise HeadstartError(
                f"Row {stuck.argmax() + 1:,} allows no action that its task knows."
            )
        return self.actions_[best]

    def values_at(self, states: Floats, task: Any) -> Floats:
        """Return `q_values` of states already held as numbers under `columns`."""
        values = np.full((len(states), len(self.actions_)), -np.inf)
        for policy, rows in self.split(task, len(states)):
            known = find_labels(policy.actions_, self.actions_)
            own = recode(states[rows], self.columns, policy.columns)
            values[rows[:, None], known] = policy.values_at(own)
        return values

    def split(self, task: Any, n_rows: int) -> Iterator[tuple[Policy, Ints]]:
        """Yield each policy with its rows, given one task's label or a label for each row."""
        labels = np.asarray(task)
        if labels.ndim == 0:
            yield self.policy(as_list(labels[None])[0]), np.arange(n_rows)
            return
        if labels.shape != (n_rows,):
            raise HeadstartError(
                f"`task` has shape {labels.shape}, but there are {n_rows:,} states. "
                "Give one label, or one for each."
            )
        if labels.dtype.kind == "O":  # Numbers and text may be mixed, and cannot be sorted.
            seen: dict[Any, int] = {}
            index = np.array([seen.setdefault(label, len(seen)) for label in labels], np.int64)
            names = list(seen)
        else:
            distinct, index = np.unique(labels, return_inverse=True)
            names = as_list(distinct)
        for name, rows in zip(names, groups(index), strict=False):
            try:
                policy = self.policy(name)
            except HeadstartError as error:
                raise HeadstartError(f"Row {rows[0] + 1:,}: {error}") from None
            yield policy, rows

    def save(self, path: PathLike) -> None:
        """Write every policy to one file that `headstart.load` reads."""
        from headstart.policy.file import write_policy

        write_policy(self, path)

    @cached_property
    def _tasks(self) -> Vocabulary:
        return Vocabulary([*self.policies, *self.failures], self.by_value)

    @cached_property
    def _reader(self) -> Policy:
        """Reads states as every policy does, with a mask's column for each of `actions_`."""
        first = next(iter(self.policies.values()))
        return replace(
            first, columns=self.columns, actions_=self.actions_, preparation=self.preparation
        )

    def _task_of(self, states: Any, task: Any) -> Any:
        if task is not None:
            return task
        if self.task_column not in _column_names(states):
            raise HeadstartError(
                f'The states have no column "{self.task_column}" to say which task each is from. '
                "Give the labels as `task`, or name their column as `task_column` when fitting."
            )
        return states[self.task_column]


def _column_names(states: Any) -> list[Any]:
    return list(states if isinstance(states, Mapping) else getattr(states, "columns", ()))
