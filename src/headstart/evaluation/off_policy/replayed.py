"""Running a policy through the logged weather.

Where some columns move whatever the agent does, most of a return's noise is theirs. So each
logged episode is run again under the policy: those columns move as they did, and a model of one
step supplies the rest. Policies then face the same weather, and its luck drops out of their
differences. The model's held-out errors, weighted as the policy would meet them, are added back.

The model is fitted here, afresh, since the one that a policy was planned in would flatter it. Its
rewards come from a forest: a second network would guess as the first did where no row lies, and
those are the guesses that a plan seeks out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from headstart.approximators.forest import Forest, ForestRegression
from headstart.arrays import Bools, Floats, Ints
from headstart.evaluation.off_policy.fitted import FittedValues
from headstart.evaluation.off_policy.influence import find_controlled
from headstart.evaluation.off_policy.log import Log, Visits
from headstart.evaluation.off_policy.score import Score
from headstart.models.fitting import Fit, ModelledUnit
from headstart.models.space import Space

FEWEST_EPISODES, FEWEST_ROWS, RUNS, MOST_STARTS = 5, 30, 240, 1_000
MOST_ROWS, MOST_STEPS, N_DRAWS = 20_000, 400, 4


@dataclass(frozen=True)
class Weather:
    """A log with uncontrolled features, and a model of the `controlled` ones."""

    log: Log
    unit: ModelledUnit
    controlled: Bools

    @classmethod
    def find(cls, log: Log) -> Self | None:
        """Return the model, or None if the log has no weather to replay."""
        rows, (modelling, testing) = log.rows, log.rng.spawn(2)
        # The weather's steps are as long as they were, and a replayed state's mask is unknown.
        is_plain = log.backup.duration is None and rows.allowed is None and not log.is_table
        has_runs = len(log.episodes.first) >= FEWEST_EPISODES and log.gamma > 0
        is_sized = np.count_nonzero(~rows.terminal) >= FEWEST_ROWS and len(log) <= MOST_ROWS
        if not (is_plain and has_runs and is_sized):
            return None
        space = Space.of(rows, log.encoder)
        unit = Fit.of(space, [rows], modelling, log.n_threads, for_last=True).modelled(0)
        controlled = find_controlled(unit, testing, log.n_threads)
        if controlled.all() or _ends_by_choice(log, controlled):
            return None
        return cls(log, unit, controlled)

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
        log, model = self.log, self.unit.model
        returns, run, states = np.zeros(len(at)), np.arange(len(at)), self.unit.rows.state[at]
        features, action = log.inputs.features[at], fitted.rule(log.rows.state[at], None)
        taken, left = [], []
        for step in range(MOST_STEPS):
            taken.append(Visits(features, action, shares[run] * log.gamma**step))
            action = fitted.known(taken[-1]).action
            reward, features = self._step(step % model.n_members, states, action, at)
            returns[run] += log.gamma**step * reward
            states = model.space.with_memory(states, action, features)
            action = fitted.rule(self._as_states(features, log.next_state[at]), None)
            reach = log.gamma**step * log.carry[at]
            at = log.episodes.successor[at]
            stops = (at < 0) | (step == MOST_STEPS - 1) | (reach < 1e-3)
            left.append(Visits(features[stops], action[stops], (shares[run] * reach)[stops]))
            returns[run[stops]] += reach[stops] * fitted.value(features[stops], action[stops])
            run, at, action = run[~stops], at[~stops], action[~stops]
            states, features = states[~stops], features[~stops]
            if not len(run):
                break
        return returns, Visits.join(taken), Visits.join(left)

    def _step(self, member: int, states: Floats, action: Ints, at: Ints) -> tuple[Floats, Floats]:
        """Return rewards and next features, in the weather that followed the rows `at`."""
        after = self._move(member, states, action, at)
        return self._payers[member](self._moves(states, action, after))[:, 0], after

    def _move(self, member: int, states: Floats, action: Ints, at: Ints) -> Floats:
        model, logged = self.unit.model, self.log.inputs.next_features[at]
        step = model.step(member, states, action[:, None], model.draw_luck(len(at), self.log.rng))
        return np.where(self.controlled, step.state[:, 0, : model.space.n_features], logged)

    def _moves(self, states: Floats, action: Ints, after: Floats) -> Floats:
        """Return what a reward may turn on: the state, the action and what that changed."""
        changes = after - states[:, : after.shape[1]]
        return np.column_stack([states, action, changes[:, self.controlled]])

    @cached_property
    def _payers(self) -> list[Forest]:
        """For each member, a forest of the reward that is blind to the same rows as it is."""
        log, rows, payers = self.log, self.unit.rows, []
        guessed = self._move(0, rows.state, rows.action, rows.row)
        after = np.where(log.rows.terminal[:, None], guessed, log.inputs.next_features)
        moves = self._moves(rows.state, rows.action, after)
        for member in range(self.unit.model.n_members):
            seen = rows.fold != member
            regression = ForestRegression(moves[seen], log.rng, weight=rows.weight[seen])
            payers.append(regression.regress(log.rows.reward[seen]))
        return payers

    @cached_property
    def _held_out(self) -> tuple[Floats, Floats]:
        """Each row's mean reward and some draws of its next features, by a member blind to it."""
        rows, features = self.unit.rows, self.log.inputs.features
        rewards, arrivals = np.empty((N_DRAWS, len(features))), np.empty((N_DRAWS, *features.shape))
        for member in range(self.unit.model.n_members):
            at = np.flatnonzero(rows.fold == member)
            for reward, arrival in zip(rewards, arrivals, strict=True):
                reward[at], arrival[at] = self._step(member, rows.state[at], rows.action[at], at)
        return rewards.mean(axis=0), arrivals

    def _errors(self, fitted: FittedValues) -> Floats:
        """Return how much better each row turned out than the model, without it, expected."""
        log, (reward, arrivals) = self.log, self._held_out
        expected: Floats = np.mean(
            [
                fitted.value(arrived, fitted.rule(self._as_states(arrived, log.next_state), None))
                for arrived in arrivals
            ],
            axis=0,
        )
        return log.rows.reward - reward + log.carry * (fitted.next_value - expected)

    def _as_states(self, features: Floats, logged: Floats) -> Floats:
        space = self.unit.model.space
        moved = np.isin(range(logged.shape[1]), np.compress(self.controlled, space.encoder.source))
        return np.where(moved, space.decode(features), logged)


def _ends_by_choice(log: Log, controlled: Bools) -> bool:
    """Return whether episodes end in ways that the uncontrolled columns do not foretell."""
    ends = log.rows.terminal.astype(np.float64)
    if not ends.any():
        return False
    regression = ForestRegression(log.inputs.features[:, ~controlled], log.rng)
    regression.grow(ends, 8, 1)
    return bool(np.square(ends - regression.held_out(ends)).mean() > 0.25 * ends.var())
