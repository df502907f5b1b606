"""Policies, functions and columns of actions, all as rules on one log's states."""

from dataclasses import replace
from typing import Any

import numpy as np

from headstart.approximators.forest import ForestRegression
from headstart.arrays import Bools, Floats, Ints
from headstart.data.columns import recode, unnamed_columns
from headstart.data.encoder import Encoder
from headstart.data.labels import find_labels
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.evaluation.off_policy.log import Rule
from headstart.policy.policy import Policy


def as_rule(actor: Any, rows: Transitions) -> Rule:
    """Return the rule of a policy, a fitted learner, or a function of an array of states."""
    actor = getattr(actor, "policy_", actor)
    if isinstance(actor, Policy):
        return _policy_rule(actor, rows)
    predict = getattr(actor, "predict", actor)
    if not callable(predict):
        raise HeadstartError(
            f"Expected a policy, a fitted learner or a function, not {type(actor).__name__}."
        )

    def rule(states: Floats, allowed: Bools | None) -> Ints:
        labels = np.asarray(predict(_as_logged(states, rows))).reshape(-1)
        if len(labels) != len(states):
            raise HeadstartError(
                f"The rule gave {len(labels):,} actions for {len(states):,} states. "
                "It is given one state per row, and must return an action for each."
            )
        return _if_allowed(find_labels(labels, rows.actions, unknown=-1), allowed)

    return rule


def imitate(rows: Transitions, rng: np.random.Generator) -> Rule:
    """Return the rule that gives the `baseline` action of the logged states most like a state."""
    assert rows.baseline is not None
    chosen = find_labels(rows.baseline, rows.actions, unknown=-1)
    encoder, flags = (
        Encoder.fit(rows.state, rows.columns),
        np.eye(len(rows.actions) + 1)[chosen + 1],
    )
    regression = ForestRegression(encoder(rows.state), rng)
    regression.grow(flags, 12, 1, on_all_rows=True)
    votes = regression.fit(flags)
    return lambda states, allowed: _if_allowed(votes(encoder(states)).argmax(axis=1) - 1, allowed)


def _policy_rule(policy: Policy, rows: Transitions) -> Rule:
    position, columns = policy.find_actions(rows), rows.columns
    if (position < 0).all():
        raise HeadstartError(
            f"The log's actions {rows.actions.tolist()} are none of the policy's "
            f"{policy.actions_.tolist()}. Use the same labels in both."
        )
    width = len(columns)
    if len(policy.columns) == width and unnamed_columns(width) in (columns, policy.columns):
        columns = tuple(
            replace(own, name=other.name)
            for own, other in zip(columns, policy.columns, strict=True)
        )

    def rule(states: Floats, allowed: Bools | None) -> Ints:
        values = policy.values_at(recode(states, columns, policy.columns))
        if allowed is not None:
            values = np.where(allowed[:, position] | (position < 0), values, -np.inf)
        return _if_allowed(position[values.argmax(axis=1)], allowed)

    return rule


def _if_allowed(action: Ints, allowed: Bools | None) -> Ints:
    if allowed is None:
        return action
    return np.where(allowed[np.arange(len(action)), action], action, -1)


def _as_logged(states: Floats, rows: Transitions) -> Any:
    """Return the states with each category's name in place of its code."""
    if all(column.categories is None for column in rows.columns):
        return states.copy()
    named = states.astype(object)
    for position, column in enumerate(rows.columns):
        if column.categories is not None:
            codes = np.nan_to_num(states[:, position], nan=-1).astype(np.int64)
            named[:, position] = np.array([*column.categories, None], dtype=object)[codes]
    return named
