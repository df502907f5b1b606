"""A fitted policy: states in, the user's own action labels out."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from headstart.approximators.base import QFunction
from headstart.arrays import Bools, Floats, Ints, Labels, Seed
from headstart.data.columns import Columns, as_states
from headstart.data.encoder import Encoder
from headstart.data.labels import as_written, find_labels
from headstart.errors import HeadstartError
from headstart.files import PathLike

if TYPE_CHECKING:
    from headstart.data.transitions import Transitions
    from headstart.policy.advice import Advice
    from headstart.policy.experience import Experience
    from headstart.policy.fleet import FleetPolicy
    from headstart.policy.tree import ReadableTree


@dataclass(frozen=True, eq=False)
class Policy:
    """Chooses the action with the highest value.

    Attributes:
        columns: The state columns that it reads.
        encoder: Makes features of them.
        actions_: The labels of the actions.
        gamma: The discount that it was learned for.
        q_function: Each action's estimated value, from the features.
        caution: What the safety rule subtracts from each value for lack of support in the logs.
        preparation: How the columns were derived from a raw log.
        experience: A summary of the logged states, which tells familiar ones from others.
    """

    columns: Columns
    encoder: Encoder
    actions_: Labels
    gamma: float
    q_function: QFunction = field(repr=False)
    caution: QFunction | None = field(default=None, repr=False)
    preparation: Mapping[str, Any] = field(default_factory=dict)
    experience: "Experience | None" = field(default=None, repr=False)

    def q_values(self, states: Any) -> Floats:
        """Return each action's value in each state, one column per entry of `actions_`."""
        return self.values_at(self.read_states(states, masks=False)[0])

    def predict(self, states: Any, allowed: ArrayLike | None = None) -> Labels:
        """Return the best action in each state.

        Args:
            states: An array or data frame, one row per state.
            allowed: Which actions are legal, one column per entry of `actions_`.
        """
        values, legal = self.read_states(states, masks=allowed is None)
        allowed = legal if allowed is None else allowed
        return self.actions_[best_actions(self.values_at(values), allowed)]

    def advise(
        self,
        states: Any,
        allowed: ArrayLike | None = None,
        *,
        explore: float = 0.0,
        seed: Seed = None,
    ) -> "Advice":
        """Return each state's action with its values, its margin and whether it is unfamiliar.

        With the chance `explore`, the action is a plausible alternative to the best.
        """
        from headstart.policy.advice import advise

        values, legal = self.read_states(states, masks=allowed is None)
        legal = legal if allowed is None else np.asarray(allowed, dtype=np.bool_)
        return advise(self, values, legal, explore=explore, seed=seed)

    def read_states(
        self, states: Any, *, masks: bool = True, task: Any = None
    ) -> tuple[Floats, Bools | None]:
        """Return states as numbers under `columns`, and the actions that their table allows.

        Files, and data frames for a policy with a `preparation`, are read as its log was.
        """
        preparation = {k: v for k, v in self.preparation.items() if masks or k != "allowed"}
        prepared = "layout" in preparation or "allowed" in preparation
        named = isinstance(states, Mapping) or hasattr(states, "columns")
        if not (isinstance(states, os.PathLike) or (prepared and named)):
            return as_states(states, self.columns), None
        from headstart.data.preparation import read_states

        found = read_states(states, self.columns, self.actions_, preparation, task=task)
        return found.values, found.allowed

    def values_at(self, states: Floats) -> Floats:
        """Return `q_values` of states already held as numbers under `columns`."""
        features = self.encoder(states)
        values = self.q_function(features)
        return values if self.caution is None else values - self.caution(features)

    def find_actions(self, rows: "Transitions") -> Ints:
        """Return the position of each of `actions_` among a log's actions, or −1."""
        is_text = rows.actions.dtype.kind == "U"
        own = as_written(self.actions_, self.preparation) if is_text else self.actions_
        return find_labels(own, rows.actions_like(self.actions_), unknown=-1)

    def knowing_only(self, columns: Columns) -> "Policy":
        """Return the policy with only those of its categories that `columns` have too."""
        source, match = np.array(self.encoder.source), np.array(self.encoder.match)
        kept = list(self.columns)
        for at, (own, other) in enumerate(zip(self.columns, columns, strict=True)):
            known = set(other.categories or ())
            if not own.categories or all(stays := [text in known for text in own.categories]):
                continue
            features = source == at
            if np.isnan(match[features]).any():
                # A feature is the category's very position, so the forgotten leave blanks.
                labels = [t if stay else "" for t, stay in zip(own.categories, stays, strict=True)]
            else:
                labels = list(compress(own.categories, stays))
                moved = {old: new for new, old in enumerate(np.flatnonzero(stays))}
                match[features] = [moved.get(old, len(labels)) for old in match[features]]
            kept[at] = replace(own, categories=tuple(labels))
        if tuple(kept) == self.columns:
            return self
        encoder = replace(self.encoder, match=tuple(match.tolist()))
        return replace(self, columns=tuple(kept), encoder=encoder)

    def save(self, path: PathLike) -> None:
        """Write the policy to a file that `headstart.load` reads."""
        from headstart.policy.file import write_policy

        write_policy(self, path)

    def export_onnx(self, path: PathLike, *, masked: bool = False) -> None:
        """Write an ONNX model with which onnxruntime alone makes the same decisions.

        It takes a mask of allowed actions if `masked`, or if the log had such columns.
        """
        from headstart.policy.onnx.model import write_onnx

        write_onnx(self, path, masked or "allowed" in self.preparation)

    def as_tree(self, states: Any, n_leaves: int = 12) -> "ReadableTree":
        """Return a small tree that imitates the policy on some states, with its agreement."""
        from headstart.policy.tree import imitate

        return imitate(self, self.read_states(states, masks=False)[0], n_leaves)


def load(path: PathLike) -> "Policy | FleetPolicy":
    """Return the policy in a file. Loading runs no code, so any file is safe to try."""
    from headstart.policy.file import read_policy

    return read_policy(path)


def best_actions(values: Floats, allowed: ArrayLike | None = None) -> Ints:
    """Return the position of the highest value in each row, among the allowed ones."""
    if allowed is None:
        return np.asarray(values.argmax(axis=1))
    try:
        mask = np.broadcast_to(np.asarray(allowed, dtype=np.bool_), values.shape)
    except ValueError:
        raise HeadstartError(
            f"`allowed` has shape {np.shape(allowed)}, but needs a row for each state and a "
            f"column for each action: {values.shape}."
        ) from None
    if not mask.any(axis=1).all():
        raise HeadstartError(f"Row {mask.any(axis=1).argmin() + 1:,} allows no action.")
    return np.asarray(np.where(mask, values, -np.inf).argmax(axis=1))
