"""Step 5: rewriting the kept sources' rows as the target would have logged them.

Outcomes are settled in turn: whether the episode ended, then the next state, then the reward. A
trusted outcome is kept, and shifted if it has a correction. One that is not trusted is drawn
from a model of the target's rows and the trusted sources'.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from headstart.approximators.trend_forest import TrendForest, fit_best
from headstart.arrays import Floats
from headstart.data.encoder import Encoder
from headstart.data.transitions import Transitions, concatenate
from headstart.learners.replay.outcomes import Scatter
from headstart.transfer.samples.auto.candidate import Candidate
from headstart.transfer.samples.auto.gate import Ruling
from headstart.transfer.samples.auto.profile import (
    ENDING,
    FEWEST_ROWS,
    MOST_ROWS,
    REWARD,
    Profile,
    causes,
    list_outcomes,
    measure,
    regressions_on,
)


def rebuild(
    target: Transitions,
    own: Profile,
    sources: Mapping[str, Transitions],
    candidates: Mapping[str, Candidate],
    rulings: Mapping[int, Ruling],
    rng: np.random.Generator,
) -> dict[str, Transitions]:
    """Return the sources, already under the target's action labels, with new outcomes."""
    rebuilt, outcomes = dict(sources), list_outcomes(target.columns)
    shifts = {name: _Shift(rows, candidates[name]) for name, rows in sources.items()}
    # Categories are never rewritten: a source that is wrong about one only loses weight.
    numeric = [index for index in list(rulings)[:ENDING] if outcomes[index].category is None]
    for outcome in (ENDING, *numeric, REWARD):
        trusted = [name for name in sources if name in rulings[outcome].trusted]
        for name in trusted:
            if (values := shifts[name](rebuilt[name], outcome, rng)) is not None:
                rebuilt[name] = _with_outcome(rebuilt[name], outcome, values, target, rng)
        if len(trusted) < len(sources):
            known = concatenate([target, *(rebuilt[name] for name in trusted)])
            imputer = _Imputer(known, own, outcome, rng)
            for name in (name for name in sources if name not in trusted):
                values = imputer.draw(rebuilt[name])
                rebuilt[name] = _with_outcome(rebuilt[name], outcome, values, target, rng)
    return rebuilt


class _Shift:
    """Moves one source's outcomes to where its corrections put them, keeping each row's luck."""

    def __init__(self, original: Transitions, candidate: Candidate) -> None:
        self.original, self.candidate = original, candidate
        self.source = candidate.hearing.source
        self.action = candidate.hearing.counterpart[original.action_index]

    def __call__(self, rows: Transitions, outcome: int, rng: np.random.Generator) -> Floats | None:
        """Return the outcome for the rows as rewritten so far, or None if it stays as it is."""
        corrections, original = self.candidate.corrections, self.original
        revived = original.terminal & ~rows.terminal
        follows = self.source.heeds_heading(outcome) and (corrections or rows is not original)
        if not (outcome in corrections or follows or (outcome >= 0 and revived.any())):
            return None
        before = expected = self._predicted[:, outcome]
        if follows:
            heading = self.candidate.heading(rows, self._predicted)
            expected = self.source.expect(rows, self.action, outcome, heading)[0]
        shift = self.candidate.shift(rows, outcome, expected)
        values = measure(original)[:, outcome]
        if outcome == ENDING:
            before, after = before.clip(0, 1), (expected + shift).clip(0, 1)
            flips = np.where(original.terminal, before - after, after - before)
            if _is_certain(self.source.models[ENDING], values[self.source.sample]):
                flipped = flips > 0.5
            else:
                flipped = (
                    rng.random(len(rows)) * np.where(original.terminal, before, 1 - before) < flips
                )
            shifted = (original.terminal ^ flipped) * 1.0
        else:
            noise = np.where(shift == 0, 1, corrections[outcome].noise) if shift.any() else 1.0
            shifted = expected + shift + noise * np.where(revived, 0, values - before)
        return np.where(np.isnan(before), values, shifted)

    @cached_property
    def _predicted(self) -> Floats:
        return self.source.predict(self.original, self.action)[0]


class _Imputer:
    """Draws one outcome from a model of the rows that are trusted on it."""

    def __init__(
        self, rows: Transitions, own: Profile, outcome: int, rng: np.random.Generator
    ) -> None:
        self.own, self.outcome, self.rng = own, outcome, rng
        usable = np.flatnonzero(~np.isnan(measure(rows)[:, outcome]) & (rows.weight > 0))
        self.rows = rows = rows[rng.permutation(usable)[: 2 * MOST_ROWS]]
        if len(rows) >= FEWEST_ROWS:
            self.values = measure(rows)[:, outcome]
            self.encoder = Encoder.fit(rows.state, rows.columns)
            regressions = regressions_on(rows, self._causes(rows), len(self.encoder.source))
            self.model = fit_best(regressions, self.values, rng)

    def draw(self, rows: Transitions) -> Floats:
        """Return the outcome, drawn anew for these rows."""
        logged, action = measure(rows)[:, self.outcome], rows.action_index
        if len(self.rows) < FEWEST_ROWS:
            return logged
        drawn, luck = self.model(self._causes(rows), action), self.rng.random(len(rows))
        if self.outcome == ENDING:
            drawn = np.where(
                drawn > (0.5 if _is_certain(self.model, self.values) else luck), 1.0, 0.0
            )
        elif self.outcome == REWARD:
            drawn = drawn.clip(self.values.min(), self.values.max())
        else:
            column = list_outcomes(rows.columns)[self.outcome].column
            start, known = rows.state[:, column], self.rows.state[:, column]
            scatter = Scatter(
                known + self.model.held_out, known + self.values, self.rows.action_index
            )
            drawn = drawn + scatter.errors(start + drawn, action, luck)
        # Of an action that no trusted row took, the source's word is all there is.
        return np.where(np.isin(action, self.rows.action_index), drawn, logged)

    def _causes(self, rows: Transitions) -> Floats:
        heading = rows.state if self.outcome >= 0 else self.own.heading(rows, rows.action_index)
        return causes(rows, self.encoder, self.outcome, heading)


def _is_certain(model: TrendForest, endings: Floats) -> bool:
    """Return whether endings follow from the state, so that a model's doubt is no real chance."""
    return bool(np.square(endings - model.held_out).mean() < endings.var() / 2)


def _with_outcome(
    rows: Transitions, outcome: int, values: Floats, target: Transitions, rng: np.random.Generator
) -> Transitions:
    """Return the rows with one outcome replaced, keeping states within what has been logged."""
    if outcome == REWARD:
        return rows.replace(reward=values)
    if outcome == ENDING:
        return rows.replace(terminal=values > 0, next_state=rows.reached)
    column = list_outcomes(rows.columns)[outcome].column
    seen = np.concatenate(
        [
            rows.state[:, column],
            target.state[:, column],
            target.next_state[~target.terminal, column],
        ]
    )
    logged = np.unique(seen[~np.isnan(seen)])
    changed = ~np.isnan(values + rows.state[:, column])
    if not changed.any():
        return rows
    arrived = (rows.state[changed, column] + values[changed]).clip(logged[0], logged[-1])
    if len(logged) <= len(seen) / 4:  # Round to the grid at random, which keeps the mean.
        position = np.interp(arrived, logged, np.arange(len(logged))).round(9)
        arrived = logged[np.floor(position + rng.random(len(arrived))).astype(np.int64)]
    next_state = rows.next_state.copy()
    next_state[changed, column] = arrived
    return rows.replace(next_state=next_state)
