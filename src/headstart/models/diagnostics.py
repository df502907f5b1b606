"""What held-out rows say about the fitted dynamics: their noise, and what they need not read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from headstart.arrays import Bools, Floats, Ints
from headstart.data.transitions import Transitions
from headstart.models.ensemble import N_MEMBERS, Ensemble
from headstart.models.sample import Sample
from headstart.models.space import Space
from headstart.significance import z_score

MOST_ROWS, MOST_ACTIONS = 4_000, 8
WILDEST_RESIDUAL = 15
HIDDEN_STATE, FEWEST_ROWS = 0.2, 500
"""The state is incomplete if the memory explains this share of an error, on so many rows."""
MATERIAL = 0.05
"""An error matters if it is this share of the deviation of what is predicted."""


class Diagnostics:
    """The dynamics on rows that have a next state, each predicted by a member blind to it."""

    def __init__(
        self, space: Space, dynamics: Ensemble, sample: Sample, rng: np.random.Generator
    ) -> None:
        self._space, self._dynamics, self._rng = space, dynamics, rng
        usable = np.flatnonzero((sample.fold < N_MEMBERS) & (sample.ending[:, 0] == 0))
        self._rows = sample[np.sort(rng.permutation(usable)[:MOST_ROWS])]
        self._mean, self._error = self._predict(self._rows.action)

    def residuals(self) -> Floats:
        """Return the errors, each divided by its expected size."""
        if not len(self._mean):
            return np.zeros((1, self._space.n_features))
        standard = (self._rows.change - self._mean) / np.where(self._error > 0, self._error, np.nan)
        standard = np.nan_to_num(standard).clip(-WILDEST_RESIDUAL, WILDEST_RESIDUAL)
        return np.asarray(standard - standard.mean(axis=0))

    def is_exogenous(self) -> Bools:
        """Return the features whose changes show no sign of the action's modelled effect."""
        rows, n_actions = self._rows, len(self._space.actions)
        shifts = self._rng.permutation(n_actions)[:MOST_ACTIONS]
        blind = np.mean([self._predict((rows.action + by) % n_actions)[0] for by in shifts], axis=0)
        agreement = np.nan_to_num((self._mean - blind) * (rows.change - blind))
        # Missing an effect costs far more than imagining one, so few rows need less proof.
        proof = min(3.0, len(rows.row) ** 0.5 / 6)
        return np.array([z_score(gains) < proof for gains in agreement.T])

    def has_hidden_state(self, units: Sequence[Transitions]) -> bool:
        """Return whether the step before a row tells much of the error on it."""
        rows, space = self._rows, replace(self._space, remembers=True)
        if len(rows.row) < max(FEWEST_ROWS, 40 * space.n_features):
            return False
        states = [space.states(units[at])[rows.row[rows.unit == at]] for at in np.unique(rows.unit)]
        inputs = space.inputs(np.concatenate(states), rows.action[:, None]).astype(np.float64)
        errors = np.nan_to_num(rows.change - self._mean)
        left = errors - inputs @ np.linalg.lstsq(inputs, errors, rcond=1e-6)[0]
        matters = errors.std(axis=0) > MATERIAL * np.nan_to_num(rows.change).std(axis=0)
        return bool((matters & (left.var(axis=0) < (1 - HIDDEN_STATE) * errors.var(axis=0))).any())

    def _predict(self, action: Ints) -> tuple[Floats, Floats]:
        rows = self._rows
        inputs = self._space.inputs(rows.state, action[:, None])
        return self._dynamics.held_out(inputs, rows.fold, rows.unit)
