"""Transitions as points that can be compared between tasks, and forests that model them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from headstart.approximators.forest import ForestRegression
from headstart.arrays import Floats, Ints
from headstart.data.encoder import Encoder
from headstart.data.transitions import Transitions

FEWEST_ROWS_TO_SCALE = 10


@dataclass(frozen=True)
class Points:
    """Rows whose columns are measured in standard deviations.

    Attributes:
        state: The encoded state s.
        action: The position of the action.
        next_state: The encoded s′, or s on terminal rows.
        change: s′ − s, which is 0 on terminal rows, then a last column for being terminal.
        reward: The reward, as one column.
        weight: How much each row counts.
        n_actions: How many actions there are.
    """

    state: Floats
    action: Ints
    next_state: Floats
    change: Floats
    reward: Floats
    weight: Floats
    n_actions: int

    def __len__(self) -> int:
        return len(self.action)

    @property
    def state_action(self) -> Floats:
        """The state, then an indicator for each action."""
        return np.column_stack([self.state, self.action[:, None] == np.arange(self.n_actions)])


def as_points(
    target: Transitions, sources: Mapping[str, Transitions]
) -> tuple[Points, dict[str, Points]]:
    """Return every task's points on one scale.

    The scale is the target's where it can be, so that a wild source cannot blur the others.
    """
    tasks = [target, *sources.values()]
    encoder = Encoder.fit(np.concatenate([task.state for task in tasks]), target.columns)
    states = [encoder(task.state) for task in tasks]
    ends = [encoder(task.reached) for task in tasks]
    changes = [
        np.column_stack([end - state, task.terminal])
        for task, state, end in zip(tasks, states, ends, strict=True)
    ]
    rewards = [task.reward[:, None] for task in tasks]
    state_unit, change_unit, reward_unit = _unit(states), _unit(changes), _unit(rewards)
    first, *others = (
        Points(
            states[i] / state_unit,
            task.action_index,
            ends[i] / state_unit,
            changes[i] / change_unit,
            rewards[i] / reward_unit,
            task.weight,
            len(target.actions),
        )
        for i, task in enumerate(tasks)
    )
    return first, dict(zip(sources, others, strict=True))


def regress(
    features: Floats,
    targets: Floats,
    weight: Floats,
    queries: Floats,
    rng: np.random.Generator,
    n_threads: int,
) -> Floats:
    """Return a forest's predictions at the queries, with one column per column of targets."""
    used = weight > 0
    regression = ForestRegression(features[used], rng, weight=weight[used], n_threads=n_threads)
    return regression.regress(targets[used])(queries, n_threads)


def with_rewards(sources: Mapping[str, Transitions], rewards: Floats) -> dict[str, Transitions]:
    """Return the sources with new rewards, which are given source after source."""
    parts = np.split(rewards.reshape(-1), np.cumsum([len(rows) for rows in sources.values()]))
    pairs = zip(sources.items(), parts, strict=False)
    return {name: rows.replace(reward=reward) for (name, rows), reward in pairs}


def _unit(parts: list[Floats]) -> Floats:
    """Return each column's deviation in the first part or, failing that, in all of them."""
    pooled = np.concatenate(parts)
    scale = np.ones(pooled.shape[1])
    for rows in (pooled, parts[0]) if len(parts[0]) >= FEWEST_ROWS_TO_SCALE else (pooled,):
        deviation = rows.std(axis=0)
        # A column that varies by rounding error alone, such as a clock's tick, is constant.
        scale = np.where(deviation > 1e-9 * np.abs(rows).max(axis=0), deviation, scale)
    return scale
