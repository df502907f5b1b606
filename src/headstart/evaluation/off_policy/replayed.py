"""Running a policy through the logged weather.

Where some columns move whatever the agent does, most of a return's noise is theirs. So each
logged episode is run again under the policy: those columns move as they did, and a model of one
step supplies the rest. Policies then face the same weather, and its luck drops out of their
differences. The model's held-out errors, weighted as the policy would meet them, are added back.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from headstart.approximators.forest import ForestRegression
from headstart.arrays import Bools, Floats, Ints
from headstart.evaluation.off_policy.fitted import FittedValues
from headstart.evaluation.off_policy.log import Log, Visits
from headstart.evaluation.off_policy.score import Score
from headstart.learners.replay.influence import find_controlled, find_jolted
from headstart.learners.replay.outcomes import OutcomeModel
from headstart.learners.replay.trial import may_pay

FEWEST_EPISODES, RUNS, MOST_STARTS = 5, 240, 1_000
MOST_ROWS, MOST_STEPS = 20_000, 400


@dataclass(frozen=True)
class Weather:
    """A log with uncontrolled columns, and a model of the others."""

    log: Log
    model: OutcomeModel

    @classmethod
    def find(cls, log: Log) -> Self | None:
        """Return the model, or None if the log has no weather to replay."""
        rows, inputs = log.rows, log.inputs
        suits = may_pay(inputs, log.backup) and rows.allowed is None and not log.is_table
        if not suits or len(log) > MOST_ROWS or len(log.episodes.first) < FEWEST_EPISODES:
            return None
        going_on = inputs[~rows.terminal]
        controlled = find_controlled(going_on, log.rng)
        controlled |= find_jolted(going_on, controlled, log.rng)
        source = np.array(log.encoder.source)
        is_plain = np.isnan(log.encoder.match) & (np.bincount(source)[source] == 1)
        if controlled.all() or not is_plain[controlled].all() or _ends_by_choice(log, controlled):
            return None
        settings = (controlled, log.rng, log.n_threads)
        return cls(log, OutcomeModel.fit(inputs, rows.reward, rows.terminal, *settings))

    def score(self, fitted: FittedValues) -> Score | None:
        """Return the value of the starts, or None unless the model clearly lessens the noise."""
        log, errors = self.log, self._errors(fitted)
        if np.square(errors).sum() > 0.8 * np.square(fitted.errors).sum():
            return None
        first, starts = fitted.starts
        tried = np.arange(len(first))
        if log.is_stream and len(first) > MOST_STARTS:  # A sample corrects the fitted values.
            marks = np.arange(MOST_STARTS) + log.rng.random(MOST_STARTS)
            tried = (marks * len(first) / MOST_STARTS).astype(np.int64)
        copies, shares = -(-RUNS // len(tried)), starts.mass[tried] / starts.mass[tried].sum()
        returns, taken, left = self._run(
            fitted, first[tried].repeat(copies), shares.repeat(copies) / copies
        )
        known = fitted.known(taken)
        missed = fitted.weigh_balanced(
            fitted.occupancy.nearest(known), known, 0 * log.carry, errors
        )
        expected = fitted.value(starts.features[tried], starts.action[tried])
        surprise = returns.reshape(-1, copies).mean(axis=1) - expected
        replayed = fitted.direct() + Score.mean(surprise, shares, first[tried], len(log))
        return replayed + missed + fitted.doubt(taken, errors) + fitted.correction(left)

    def _run(self, fitted: FittedValues, at: Ints, shares: Floats) -> tuple[Floats, Visits, Visits]:
        """Return each run's return, its decisions, and those that fitted values stood in for."""
        log, model = self.log, self.model
        returns, run = np.zeros(len(at)), np.arange(len(at))
        features, action = log.inputs.features[at], fitted.rule(log.rows.state[at], None)
        taken, left = [], []
        for step in range(MOST_STEPS):
            taken.append(Visits(features, action, shares[run] * log.gamma**step))
            action = fitted.known(taken[-1]).action
            outcome = model.predict(features, action)
            returns[run] += log.gamma**step * outcome.reward
            luck = log.rng.random(outcome.controlled.shape)
            features = model.arrive(log.inputs.next_features[at], outcome.controlled, action, luck)
            action = fitted.rule(self._as_states(features, log.next_state[at]), None)
            reach = log.gamma**step * log.carry[at]
            at = log.episodes.successor[at]
            stops = (at < 0) | (step == MOST_STEPS - 1) | (reach < 1e-3)
            left.append(Visits(features[stops], action[stops], (shares[run] * reach)[stops]))
            returns[run[stops]] += reach[stops] * fitted.value(features[stops], action[stops])
            run, at, features, action = run[~stops], at[~stops], features[~stops], action[~stops]
            if not len(run):
                break
        return returns, Visits.join(taken), Visits.join(left)

    def _errors(self, fitted: FittedValues) -> Floats:
        """Return how much better each row turned out than the model, without it, expected."""
        log, guess = self.log, self.model.held_out
        expected: Floats = np.mean(
            [
                fitted.value(arrived, fitted.rule(self._as_states(arrived, log.next_state), None))
                for arrived in self.model.held_out_arrivals(log.inputs, log.rng)
            ],
            axis=0,
        )
        return log.rows.reward - guess.reward + log.carry * (fitted.next_value - expected)

    def _as_states(self, features: Floats, logged: Floats) -> Floats:
        controlled, states = self.model.controlled, logged.copy()
        states[:, np.array(self.log.encoder.source)[controlled]] = features[:, controlled]
        return states


def _ends_by_choice(log: Log, controlled: Bools) -> bool:
    """Return whether episodes end in ways that the uncontrolled columns do not foretell."""
    ends = log.rows.terminal.astype(np.float64)
    if not ends.any():
        return False
    regression = ForestRegression(log.inputs.features[:, ~controlled], log.rng)
    regression.grow(ends, 8, 1)
    return bool(np.square(ends - regression.held_out(ends)).mean() > 0.25 * ends.var())
