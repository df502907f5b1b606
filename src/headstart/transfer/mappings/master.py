"""Learning a mapping by MASTER (Taylor, Kuhlmann and Stone 2008).

Fit a one-step model of the target. Translate the source's rows by each candidate map of columns,
and keep the map under which the model explains them best. The errors add up by target action, so
each pair of actions is scored once instead of every map of actions.

For logs, a candidate may also change a column's unit or leave it unknown, and is marked down if
the columns' distributions differ. Columns of the same name, and text columns that share labels,
are paired beforehand.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations, product
from math import ceil
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from headstart.arrays import Floats, Ints, Seed
from headstart.data.columns import recode
from headstart.data.labels import as_text
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.transfer.mappings.columns import UNKNOWN, compare, obvious_pairs, rescaling
from headstart.transfer.mappings.mapping import TaskMapping
from headstart.transfer.mappings.one_step import OneStepModel, outcomes

FEWEST_ROWS = 10
MOST_TARGET_ROWS = 2000
MOST_SOURCE_ROWS = 600
MOST_TRIED_IN_FULL = 800
"""With more candidates than this, a local search takes the place of trying them all."""

_LEAST_ERROR = 1e-3

Choice = tuple[int, ...]
"""For each open target column, its source column's place among the open ones, or `UNKNOWN`."""


def learn_mapping(
    source: Transitions, target: Transitions, *, soft: bool = False, seed: Seed = None
) -> TaskMapping:
    """Return the mapping under which the source's rows look most like the target's.

    Args:
        source: Rows of the source.
        target: Rows of the target, in which its actions have been tried.
        soft: Weigh every source action by its inverse error, as suits transferring values.
        seed: Seeds the model, and the choice of rows from long logs.
    """
    rng = np.random.default_rng(seed)
    source, target = _sample(source, MOST_SOURCE_ROWS, rng), _sample(target, MOST_TARGET_ROWS, rng)
    judge = _Judge(source, target, rng)
    settled = obvious_pairs(source.columns, target.columns)
    ours = [j for j in range(len(target.columns)) if j not in settled]
    numeric = [k for k, column in enumerate(source.columns) if column.categories is None]
    theirs = [*(k for k in numeric if k not in settled.values()), UNKNOWN]
    pairs = {
        (j, k): compare(source, k, target, j) for j, k in (*settled.items(), *product(ours, theirs))
    }
    reward_scale = rescaling(target.reward.std(), source.reward.std())

    def build(choice: Choice) -> TaskMapping:
        chosen = settled | {j: theirs[place] for j, place in zip(ours, choice, strict=True)}
        state = {column.name: pairs[j, chosen[j]][0] for j, column in enumerate(target.columns)}
        return TaskMapping(state, {}, reward_scale)

    unlikeness = np.reshape([pairs[pair][1] for pair in product(ours, theirs)], (-1, len(theirs)))

    @cache
    def cost(choice: Choice) -> float:
        return float(sum(unlikeness[pair] for pair in enumerate(choice)) + judge(build(choice))[0])

    best = build(_search(cost, unlikeness[:, :-1]))
    return TaskMapping(best.state, judge.actions(judge(best)[1], soft), reward_scale)


class _Judge:
    """Scores maps of columns by the target model's errors on the translated rows."""

    def __init__(self, source: Transitions, target: Transitions, rng: np.random.Generator) -> None:
        self._source, self._target, self._model = source, target, OneStepModel(target, rng)
        self._taken = np.eye(len(source.actions))[source.action_index].T
        self._ours, self._theirs = target.actions.tolist(), source.actions.tolist()
        self._same = np.array(
            [[as_text(a) == as_text(b) for b in self._theirs] for a in self._ours]
        )

    def __call__(self, mapping: TaskMapping) -> tuple[float, Floats]:
        """Return the cost of a map, and the error of each target action as each source action."""
        source, target = self._source, self._target
        both = np.vstack([source.state, source.next_state])
        columns, both = mapping.translate_states(both, source.columns, target.columns)
        state, next_state = np.split(recode(both, columns, target.columns), 2)
        reward = mapping.reward_scale * source.reward
        rows = source.replace(columns=columns, state=state, next_state=next_state, reward=reward)
        seen = outcomes(rows)
        known = self._taken @ ~np.isnan(seen)
        summed = self._taken @ np.nan_to_num(self._model.errors(state, seen))
        # An outcome that the source cannot supply is no better than a guess.
        errors = np.where(known > 0, summed / np.maximum(known, 1), 1.0)
        modelled = ~np.isnan(self._model.own_error)
        ratios = ((errors + _LEAST_ERROR) / (self._model.own_error + _LEAST_ERROR))[..., modelled]
        by_action = ratios.sum(axis=2)
        ours, theirs = self._pair(by_action)
        # Being far easier to predict than the target's own rows is a mismatch too.
        return float(np.abs(np.log(ratios[ours, theirs].mean(axis=0))).sum()), by_action

    def actions(self, errors: Floats, soft: bool) -> dict[Any, Any]:
        """Return the map of actions that goes with a table of errors."""
        if not soft:
            return {
                self._ours[a]: self._theirs[b] for a, b in zip(*self._pair(errors), strict=True)
            }
        shares = 1 / errors / (1 / errors).sum(axis=1, keepdims=True)
        return {
            label: dict(zip(self._theirs, row, strict=True))
            for label, row in zip(self._ours, shares.tolist(), strict=True)
        }

    def _pair(self, errors: Floats) -> tuple[Ints, Ints]:
        """Pair the actions, using no source action more often than it must be."""
        # A shared name is strong evidence. A shared number only breaks near ties.
        costs = np.log(errors) - self._same * (3.0 if isinstance(self._ours[0], str) else 0.02)
        ours, theirs = linear_sum_assignment(np.tile(costs, ceil(len(costs) / costs.shape[1])))
        return ours, theirs % costs.shape[1]


def _search(cost: Callable[[Choice], float], unlikeness: Floats) -> Choice:
    """Return the cheapest choice that uses no source column more often than it must."""
    n_ours, n_theirs = len(unlikeness), int(unlikeness.shape[1])
    if not unlikeness.size:
        return (UNKNOWN,) * n_ours
    most_uses, options = ceil(n_ours / n_theirs), range(UNKNOWN, n_theirs)

    def is_fair(choice: Choice) -> bool:
        return all(k == UNKNOWN or uses <= most_uses for k, uses in Counter(choice).items())

    def neighbours(choice: Choice) -> Iterator[Choice]:
        for j, k in product(range(n_ours), options):
            yield (*choice[:j], k, *choice[j + 1 :])
        for i, j in combinations(range(n_ours), 2):
            yield (*choice[:i], choice[j], *choice[i + 1 : j], choice[i], *choice[j + 1 :])

    if len(options) ** n_ours <= MOST_TRIED_IN_FULL:
        return min(filter(is_fair, product(options, repeat=n_ours)), key=cost)
    best: Choice = tuple(
        (linear_sum_assignment(np.tile(unlikeness, most_uses))[1] % n_theirs).tolist()
    )
    while cost(better := min(filter(is_fair, neighbours(best)), key=cost)) < cost(best):
        best = better
    return best


def _sample(rows: Transitions, most: int, rng: np.random.Generator) -> Transitions:
    """Return at most so many of the rows, listing only the actions that they take."""
    usable = np.flatnonzero(rows.weight > 0)
    if len(usable) < FEWEST_ROWS:
        raise HeadstartError(
            f"Learning a mapping needs {FEWEST_ROWS} rows of each task, but one has "
            f"{len(usable)}. Give the mapping instead."
        )
    rows = rows[rng.permutation(usable)[:most]]
    return rows.conform(rows.columns, rows.actions[np.unique(rows.action_index)])
