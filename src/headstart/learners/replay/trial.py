"""Deciding whether replay pays, and whether held-out rows bear its model out."""

from dataclasses import dataclass

import numpy as np

from headstart.approximators.base import Inputs, QFunction
from headstart.arrays import Floats
from headstart.learners.draft import Draft
from headstart.learners.iteration import Backup
from headstart.learners.replay.influence import find_controlled
from headstart.learners.replay.outcomes import OutcomeModel
from headstart.learners.replay.what_if import Replayed, replay

MOST_FEATURES, MOST_ACTIONS, FEWEST_ROWS, MOST_ROWS = 24, 12, 30, 200_000
"""Outside these limits replay costs more time than it repays."""
MOST_MODEL_ROWS, CHECKED_ROWS, FEWEST_STATES = 20_000, 2_000, 2_000
GLANCE = 400


@dataclass(frozen=True)
class Trial:
    """Replayed rows, and the held-out error of the model that made them."""

    rows: Replayed
    error: float


def may_pay(inputs: Inputs, backup: Backup) -> bool:
    """Return whether rows of this shape are worth trying to replay."""
    n_rows, width = inputs.features.shape
    fits = width <= MOST_FEATURES and 2 <= inputs.n_actions <= MOST_ACTIONS and n_rows <= MOST_ROWS
    # Which actions a replayed state would allow is not known, nor how long its step would last.
    is_plain = backup.handicap is None and backup.duration is None
    return fits and is_plain and int(backup.continues.sum()) >= FEWEST_ROWS


def try_replay(
    inputs: Inputs,
    backup: Backup,
    draft: Draft,
    effort: float,
    rng: np.random.Generator,
    n_threads: int,
) -> Trial | None:
    """Return replayed rows, unless plain FQI would do as well."""
    usual = 8 * len(inputs.action) / (inputs.n_actions + 2)
    rows = rng.permutation(len(inputs.action))[:MOST_MODEL_ROWS]
    sample, reward, terminal = inputs[rows], backup.reward[rows], backup.continues[rows] == 0
    goes_on = sample[~terminal]
    # With neither weather nor noise to remove, replay gains only by multiplying the states.
    is_fine = draft.fitter.leaf_size <= max(4, len(inputs.action) ** 0.5 / 20)
    is_clean = is_fine and find_controlled(goes_on[:GLANCE], rng, 2.5).all()
    if is_clean and effort <= 1 and usual > FEWEST_STATES:
        return None
    everything = np.ones(inputs.features.shape[1], np.bool_)
    controlled = everything if is_clean else find_controlled(goes_on, rng)
    model = OutcomeModel.fit(sample, reward, terminal, controlled, rng, n_threads)

    checked, values = rows[:CHECKED_ROWS], draft.fitter.q_function()
    actual = backup.reward + backup.gamma * backup.continues * values(inputs.next_features).max(1)
    errors = actual[checked] - _expected_targets(model, inputs[checked], values, backup.gamma, rng)
    weight = inputs.weight[checked]
    excess = weight * (np.square(errors) - np.square(draft.errors[checked]))
    if excess.mean() * np.sqrt(len(excess)) > excess.std():
        return None
    replayed = replay(
        inputs, model, int(max(usual * (effort if is_clean else 1), FEWEST_STATES)), rng
    )
    return Trial(replayed, float(np.sqrt(np.average(np.square(errors), weights=weight))))


def _expected_targets(
    model: OutcomeModel,
    first_rows: Inputs,
    values: QFunction,
    gamma: float,
    rng: np.random.Generator,
) -> Floats:
    """Return the targets that the model expects of its first rows, had it not seen them."""
    count, guess = len(first_rows.action), model.held_out
    arrivals = model.held_out_arrivals(first_rows, rng)
    future: Floats = np.mean([values(arrived).max(axis=1) for arrived in arrivals], axis=0)
    return guess.reward[:count] + gamma * guess.continues[:count] * future
