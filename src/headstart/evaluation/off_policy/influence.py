"""Which features the agent influences, directly or through others."""

import numpy as np

from headstart.approximators.forest import ForestRegression
from headstart.arrays import Bools, Floats
from headstart.models.ensemble import N_MEMBERS, Ensemble, Size
from headstart.models.fitting import ModelledUnit
from headstart.models.sample import Sample
from headstart.models.space import Space
from headstart.significance import z_score

INDIRECT_GAIN = 0.05
"""A controlled feature also carries traces of the past, so it must remove this share of error."""
JOLT = 6.0
"""Standard errors by which an action must move a feature."""
BLIND = Size(48, 0.7, N_MEMBERS)


def find_controlled(unit: ModelledUnit, rng: np.random.Generator, n_threads: int) -> Bools:
    """Return the features that the action moves, and those that they move, as speed moves place.

    The features of one column are all controlled, or all free.
    """
    model, rows = unit.model, unit.rows[unit.rows.ending[:, 0] == 0]
    space, source = model.space, np.array(model.space.encoder.source)
    errors = np.nan_to_num(rows.change - model.dynamics.held_out(rows.inputs(space), rows.fold)[0])
    floor = 1e-3 * np.nan_to_num(rows.change).var(axis=0)
    # Missing an influence costs far more than imagining one, so few rows need less proof.
    proof = min(3.0, len(rows.row) ** 0.5 / 6)

    def worse_for_seeing_only(seen: Bools, asked: Bools, margin: float) -> Bools:
        found = np.zeros_like(asked)
        if asked.any():
            blind = _blind_errors(space, rows, seen, asked, rng, n_threads)
            gains = (1 - margin) * blind**2 - errors[:, asked] ** 2 - floor[asked]
            found[asked] = [z_score(each) > proof for each in gains.T]
        return found

    # Under a rule the action reflects the state, so a model may lean on it where it has no effect.
    controlled = np.zeros(space.n_features, np.bool_)
    found = worse_for_seeing_only(~controlled, ~model.is_exogenous, 0)
    found |= _jolted(rows, ~found, rng)
    while found.any():
        controlled |= np.isin(source, source[found])
        found = worse_for_seeing_only(~controlled, ~controlled & ~space.is_known, INDIRECT_GAIN)
    return controlled


def _blind_errors(
    space: Space,
    rows: Sample,
    seen: Bools,
    asked: Bools,
    rng: np.random.Generator,
    n_threads: int,
) -> Floats:
    """Return the held-out errors in some features' changes, blind to others and to the action."""
    inputs = space.standardise(rows.state)
    # A state's memory holds each feature's last change, and then the last action.
    reads = np.concatenate([[True], seen, seen, np.zeros(space.codes.shape[1], np.bool_)])
    inputs = inputs.compress(reads[: inputs.shape[1]], axis=1)
    examples = rows.examples(inputs, rows.change[:, asked])
    blind = Ensemble.fit(examples, space.is_binary[asked], 1, BLIND, rng, n_threads)
    return np.nan_to_num(examples.outcomes - blind.held_out(inputs, rows.fold, rows.unit)[0])


def _jolted(rows: Sample, is_free: Bools, rng: np.random.Generator) -> Bools:
    """Return the features that some action clearly moves, even one too rare to be modelled."""
    changes, jolted = np.nan_to_num(rows.change).T, np.zeros_like(is_free)
    for feature in np.flatnonzero(is_free & (np.ptp(changes, axis=1) > 0)):
        regression = ForestRegression(rows.state[:, np.flatnonzero(is_free)], rng)
        regression.grow(changes[feature], 4, 32)
        errors = changes[feature] - regression.held_out(changes[feature])
        totals, counts = np.bincount(rows.action, errors), np.bincount(rows.action)
        jolted[feature] = (np.abs(totals) > JOLT * errors.std() * np.sqrt(counts)).any()
    return jolted
