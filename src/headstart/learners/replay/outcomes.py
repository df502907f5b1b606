"""Models of what follows a decision."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from headstart.approximators.base import Inputs
from headstart.approximators.trend_forest import TrendForest, TrendForestRegression, fit_best
from headstart.arrays import Bools, Floats, Ints

DONORS = 64
"""The logged rows, alike in action and prediction, whose errors make one noise distribution."""
N_DRAWS = 4


class Scatter:
    """How one outcome's logged values lie around their predictions."""

    def __init__(self, predicted: Floats, actual: Floats, action: Ints) -> None:
        self._values = np.unique(actual)
        self._is_discrete = len(self._values) <= len(actual) / 4
        self._donors = {}
        for taken in np.unique(action).tolist():
            rows = np.flatnonzero(action == taken)
            rows = rows[np.argsort(predicted[rows], kind="stable")]
            n_blocks = max(1, len(rows) // DONORS)
            evenly = np.linspace(0, len(rows) - 1, len(rows) // n_blocks * n_blocks)
            blocks = rows[evenly.round().astype(np.int64)].reshape(n_blocks, -1)
            errors = np.sort((actual - predicted)[blocks], axis=1)
            centred = errors - errors.mean(axis=1, keepdims=True)
            self._donors[taken] = predicted[blocks[1:, 0]], centred

    def errors(self, predicted: Floats, action: Ints, luck: Floats) -> Floats:
        """Return for each prediction the logged error at the quantile `luck`, from 0 up to 1."""
        drawn = np.zeros(len(predicted))
        for taken, (edges, errors) in self._donors.items():
            rows = np.flatnonzero(action == taken)
            rank = (luck[rows] * errors.shape[1]).astype(np.int64)
            drawn[rows] = errors[np.searchsorted(edges, predicted[rows]), rank]
        return drawn

    def snap(self, values: Floats) -> Floats:
        """Keep values within the logged range, and on the logged grid if there is one."""
        known = self._values
        if self._is_discrete:
            return known[np.searchsorted((known[1:] + known[:-1]) / 2, values)]
        return values.clip(known[0], known[-1])


@dataclass(frozen=True)
class Prediction:
    """The controlled columns' expected next values, the reward and the chance to go on."""

    controlled: Floats
    reward: Floats
    continues: Floats


@dataclass(frozen=True)
class OutcomeModel:
    """Predicts the controlled columns, and from those the reward and the end of the episode.

    Attributes:
        reward_ranges: The least and greatest logged reward: before an ending, then with one.
        held_out: The predictions for the training rows, each made without that row.
        reward_error: The deviation of their rewards' errors, on the rows that go on.
    """

    controlled: Bools
    changes: list[TrendForest]
    scatters: list[Scatter]
    reward: TrendForest
    reward_ranges: Floats
    ending: TrendForest
    held_out: Prediction
    reward_error: float

    @classmethod
    def fit(
        cls,
        inputs: Inputs,
        reward: Floats,
        terminal: Bools,
        controlled: Bools,
        rng: np.random.Generator,
        n_threads: int,
    ) -> Self:
        """Learn from logged rows, of which some are not terminal."""
        features, action, goes_on = inputs.features, inputs.action, inputs[~terminal]
        before, after = goes_on.features[:, controlled], goes_on.next_features[:, controlled]
        regression = TrendForestRegression(
            goes_on.features, goes_on.action, inputs.n_actions, goes_on.weight
        )
        changes = [regression.fit(change, rng, n_threads) for change in (after - before).T]
        expected = _expect(changes, features, action, controlled)
        held_out, scatters = expected.copy(), []
        for position, model in enumerate(changes):
            held_out[~terminal, position] = unseen = before[:, position] + model.held_out
            scatters.append(Scatter(unseen, after[:, position], goes_on.action))

        # Rewards and endings often turn on where the system arrives, such as a goal or a wall.
        regressions = [
            TrendForestRegression(known, action, inputs.n_actions, inputs.weight)
            for known in (features, _inform(features, expected, controlled, scatters))
        ]
        gain, ending = (
            fit_best(regressions, y, rng, n_threads) for y in (reward, terminal.astype(float))
        )
        kinds = reward[~terminal], reward[terminal] if terminal.any() else reward
        limits = np.array([(rewards.min(), rewards.max()) for rewards in kinds])
        checks = _consistent(held_out, gain.held_out, ending.held_out, limits)
        error = float((reward - checks.reward.clip(*limits[0]))[~terminal].std())
        return cls(controlled, changes, scatters, gain, limits, ending, checks, error)

    def predict(self, features: Floats, action: Ints) -> Prediction:
        """Return the expected outcomes of taking the actions in the states."""
        expected = _expect(self.changes, features, action, self.controlled)
        informed = _inform(features, expected, self.controlled, self.scatters)
        reward, ending = self.reward(informed, action), self.ending(informed, action)
        return _consistent(expected, reward, ending, self.reward_ranges)

    def arrive(self, logged: Floats, expected: Floats, action: Ints, luck: Floats) -> Floats:
        """Return the `logged` next states with the controlled columns drawn around `expected`."""
        arrived = logged.copy()
        for position, column in enumerate(np.flatnonzero(self.controlled)):
            scatter, mean = self.scatters[position], expected[:, position]
            arrived[:, column] = scatter.snap(
                mean + scatter.errors(mean, action, luck[:, position])
            )
        return arrived

    def held_out_arrivals(self, first_rows: Inputs, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield `N_DRAWS` evenly spread draws of where the first rows lead, each held out."""
        expected = self.held_out.controlled[: len(first_rows.action)]
        quantiles = np.tile((np.arange(N_DRAWS) + 0.5) / N_DRAWS, (*expected.shape, 1))
        for luck in np.moveaxis(rng.permuted(quantiles, axis=2), 2, 0):
            yield self.arrive(first_rows.next_features, expected, first_rows.action, luck)


def _consistent(controlled: Floats, reward: Floats, ending: Floats, ranges: Floats) -> Prediction:
    """Return the prediction, with a reward that endings alone pay only as likely as an ending."""
    ends = ending.clip(0, 1)
    low, high = (going_on + ends * (at_end - going_on) for going_on, at_end in ranges.T)
    return Prediction(controlled, reward.clip(low, high), 1 - ends)


def _expect(
    changes: list[TrendForest], features: Floats, action: Ints, controlled: Bools
) -> Floats:
    expected = features[:, controlled]
    for position, model in enumerate(changes):
        expected[:, position] += model(features, action)
    return expected


def _inform(
    features: Floats, expected: Floats, controlled: Bools, scatters: list[Scatter]
) -> Floats:
    """Return the features, then the controlled columns' expected next values and changes."""
    arrival = expected.copy()
    for position, scatter in enumerate(scatters):
        arrival[:, position] = scatter.snap(expected[:, position])
    return np.column_stack([features, arrival, arrival - features[:, controlled]])
