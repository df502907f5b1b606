"""Transferring action values through a mapping (Taylor, Stone and Liu 2007)."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from headstart.arrays import Floats
from headstart.data.transitions import Transitions
from headstart.envs.collect import Env, collect
from headstart.errors import HeadstartError
from headstart.learners.base import Learner
from headstart.learners.online.guides import tidy
from headstart.policy.policy import Policy
from headstart.transfer.mappings.mapping import Reading, TaskMapping


def map_values(
    source: Learner | Policy,
    mapping: TaskMapping | Mapping[str, Any],
    target: Env | Transitions,
) -> Callable[[Floats], Floats]:
    """Return Q(s, a) = Q_source(χ_X(s), χ_A(a)), as a guide for an online learner of the target.

    Where several target columns stand for each source column, the first of each make one view of
    the state, the second of each another, and so on. The views' values are averaged.

    Args:
        source: A fitted learner or policy.
        mapping: A `TaskMapping`, or a dict of its arguments. It must reach every source column.
        target: The target's environment or rows, for the names of its columns and actions.
    """
    policy, mapping = getattr(source, "policy_", source), TaskMapping.of(mapping)
    if not isinstance(policy, Policy):
        raise HeadstartError(f"Expected a fitted learner or a policy, not {source!r}.")
    rows = target if isinstance(target, Transitions) else collect(target, 1, seed=0)
    columns, actions = rows.columns, rows.actions
    if any(column.categories is not None for column in (*columns, *policy.columns)):
        raise HeadstartError("Values can be mapped only between numeric states.")
    shares = mapping.action_shares(policy.actions_, actions)[1][: len(actions)]
    shares[~shares.any(axis=1)] = 1 / shares.shape[1]
    readers: dict[str, list[tuple[int, Reading]]] = defaultdict(list)
    for position, reading in enumerate(mapping.readings(policy.columns, columns)):
        if isinstance(reading, Reading):
            readers[reading.column].append((position, reading))
    for column in policy.columns:
        if column.name not in readers:
            raise HeadstartError(f'No target column stands for the source\'s "{column.name}".')
    n_views = max(map(len, readers.values()))

    def values(states: Floats) -> Floats:
        states, total = np.array(states, dtype=np.float64, ndmin=2), np.zeros((1, 1))
        for view in range(n_views):
            chosen = [readers[c.name][view % len(readers[c.name])] for c in policy.columns]
            seen = np.column_stack([(states[:, j] - r.shift) / r.scale for j, r in chosen])
            total = total + tidy(policy.values_at(seen))
        return np.asarray(mapping.reward_scale * total @ shares.T / n_views)

    return values
