"""Which state columns the agent influences."""

import numpy as np

from headstart.approximators.base import Inputs
from headstart.approximators.forest import ForestRegression
from headstart.approximators.trend_forest import TrendForestRegression
from headstart.arrays import Bools, Floats

INDIRECT_GAIN = 0.05
"""A controlled column also carries traces of the past, so it must remove this share of error."""
JOLT = 6.0
"""Standard errors by which an action must move a column."""


def find_controlled(inputs: Inputs, rng: np.random.Generator, proof: float | None = None) -> Bools:
    """Return which columns are controlled, given rows that all have a next state.

    A column is controlled if knowing the action helps predict it, or knowing another controlled
    column does, as velocity moves position. The gain must be `proof` standard errors.
    """
    if proof is None:
        # Missing an influence costs far more than imagining one, so few rows need less proof.
        proof = min(3.0, len(inputs.action) ** 0.5 / 6)
    inputs = inputs[
        rng.permutation(len(inputs.action))[: min(4_000, 750 + len(inputs.action) // 8)]
    ]
    features, action, weight = inputs.features, inputs.action, inputs.weight
    changes = inputs.next_features - features
    moving = np.ptp(changes, axis=0) > 1e-9 * np.ptp(features, axis=0)

    def errors(regression: TrendForestRegression, column: int) -> Floats:
        return regression.sketch(changes[:, column], rng).errors

    knowing_all = TrendForestRegression(features, action, inputs.n_actions, weight)
    least = {column: errors(knowing_all, column) for column in np.flatnonzero(moving).tolist()}
    controlled, needed = np.zeros(features.shape[1], np.bool_), 0.0
    while least:
        blind = TrendForestRegression(features[:, ~controlled], 0 * action, 1, weight)
        found = []
        for column, error in least.items():
            floor = 1e-3 * weight.mean() * changes[:, column].var()
            gains = (1 - needed) * errors(blind, column) - error - floor
            if gains.mean() * np.sqrt(len(gains)) > proof * gains.std():
                found.append(column)
        if not found:
            break
        controlled[found], needed = True, INDIRECT_GAIN
        least = {column: error for column, error in least.items() if not controlled[column]}
    return controlled


def find_jolted(inputs: Inputs, controlled: Bools, rng: np.random.Generator) -> Bools:
    """Return the columns that some action clearly moves, even one too rare for a model to learn."""
    changes, jolted = (inputs.next_features - inputs.features).T, np.zeros_like(controlled)
    for column in np.flatnonzero(~controlled & (np.ptp(changes, axis=1) > 0)):
        regression = ForestRegression(inputs.features[:, ~controlled], rng)
        regression.grow(changes[column], 4, 32)
        errors = changes[column] - regression.held_out(changes[column])
        totals, counts = np.bincount(inputs.action, errors), np.bincount(inputs.action)
        jolted[column] = (np.abs(totals) > JOLT * errors.std() * np.sqrt(counts)).any()
    return jolted
