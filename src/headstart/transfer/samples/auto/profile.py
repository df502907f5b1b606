"""A task's outcomes, and a model of each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from headstart.approximators.trend_forest import TrendForest, TrendForestRegression, fit_best
from headstart.arrays import Bools, Floats, Ints
from headstart.data.columns import Columns
from headstart.data.encoder import Encoder
from headstart.data.transitions import Transitions

MOST_ROWS = 6_000
"""The rows of a task that its models are fitted on."""
FEWEST_ROWS = 4
MOST_CATEGORIES = 4
ENDING, REWARD = -2, -1
"""The last two outcomes. Before them come the state columns'."""


@dataclass(frozen=True)
class Outcome:
    """One number that follows a decision.

    Attributes:
        column: The state column whose change it is, if any.
        category: For a categorical column, the code whose arrival it marks.
    """

    name: str
    column: int | None = None
    category: int | None = None


def list_outcomes(columns: Columns) -> list[Outcome]:
    """Return the outcomes of a decision: the state's, the ending and the reward."""
    outcomes = []
    for position, column in enumerate(columns):
        if column.categories is None:
            outcomes.append(Outcome(column.name, position))
        else:
            codes = range(min(max(len(column.categories) - 1, 1), MOST_CATEGORIES))
            outcomes += [Outcome(column.name, position, code) for code in codes]
    return [*outcomes, Outcome("terminal"), Outcome("reward")]


def measure(rows: Transitions) -> Floats:
    """Return each row's outcomes, with NaN where one is unknown."""
    after = np.where(rows.terminal[:, None], np.nan, rows.next_state)
    values = []
    for outcome in list_outcomes(rows.columns)[:ENDING]:
        arrived = after[:, outcome.column]
        if outcome.category is None:
            values.append(arrived - rows.state[:, outcome.column])
        else:
            values.append(np.where(np.isnan(arrived), np.nan, arrived == outcome.category))
    return np.column_stack([*values, rows.terminal, rows.reward])


def causes(rows: Transitions, encoder: Encoder, outcome: int, heading: Floats) -> Floats:
    """Return what an outcome is predicted from, besides the action.

    That is the state. The ending and the reward may also depend on where the system goes, so
    that they carry over to a task with other dynamics.

    Args:
        heading: The expected next states, which stand in where none is logged or known yet.
    """
    state = encoder(rows.state)
    if outcome == ENDING:
        arrived = encoder(heading)
        return np.column_stack([state, arrived, arrived - state])
    if outcome == REWARD:
        arrived = encoder(np.where(rows.terminal[:, None], heading, rows.next_state))
        return np.column_stack([state, rows.terminal, arrived, arrived - state])
    return state


def regressions_on(rows: Transitions, features: Floats, width: int) -> list[TrendForestRegression]:
    """Return regressions on all of an outcome's causes and on the first `width`, safest first.

    Where both do as well, the state is the safer cause to carry to another task, unless the task
    has endings: those turn on where the system arrives.
    """
    sizes = list(dict.fromkeys([width, features.shape[1]]))
    return [
        TrendForestRegression(features[:, :size], rows.action_index, len(rows.actions), rows.weight)
        for size in (sizes[::-1] if rows.terminal.any() else sizes)
    ]


@dataclass(frozen=True)
class Profile:
    """What one task's rows say about its outcomes. It does not depend on any other task.

    Attributes:
        models: A model of each outcome that enough rows show.
        sample: The positions of the rows that the models were fitted on.
        errors: Those rows' held-out errors, a column per outcome, with NaN where unknown.
        spreads: The typical error near each of them.
        deviations: Each outcome's standard deviation.
        has_action: Which actions the task has rows of.
    """

    columns: Columns
    encoder: Encoder
    models: dict[int, TrendForest]
    sample: Ints
    errors: Floats
    spreads: Floats
    deviations: Floats
    has_action: Bools

    @classmethod
    def fit(cls, rows: Transitions, rng: np.random.Generator) -> Self:
        """Model each outcome of the rows, of which some have weight."""
        sample = np.sort(rng.permutation(np.flatnonzero(rows.weight))[:MOST_ROWS])
        rows = rows[sample]
        encoder, outcomes = Encoder.fit(rows.state, rows.columns), measure(rows)
        errors, spreads = np.full((2, *outcomes.shape), np.nan)
        has_action = np.bincount(rows.action_index, minlength=len(rows.actions)) > 0
        deviations = np.zeros(outcomes.shape[1])
        profile = cls(rows.columns, encoder, {}, sample, errors, spreads, deviations, has_action)
        heading, prepared_for = rows.state, np.zeros(len(rows), np.bool_)
        for outcome in order(rows.columns):
            if outcome == ENDING:
                heading = profile.heading(rows, rows.action_index)
            known = ~np.isnan(outcomes[:, outcome])
            if known.sum() >= FEWEST_ROWS:
                # The state's outcomes share their causes, and mostly their rows as well.
                if outcome in (ENDING, REWARD) or (known != prepared_for).any():
                    features, prepared_for = causes(rows, encoder, outcome, heading)[known], known
                    regressions = regressions_on(rows[known], features, len(encoder.source))
                values = outcomes[known, outcome]
                model = fit_best(regressions, values, rng)
                profile.models[outcome], deviations[outcome] = model, values.std()
                errors[known, outcome] = values - model.held_out
                spreads[known, outcome] = model.held_out_spread
        return profile

    def predict(self, rows: Transitions, action: Ints) -> tuple[Floats, Floats]:
        """Return every outcome's mean and typical error, had the rows taken these actions."""
        means, spreads = np.empty((2, len(rows), len(self.deviations)))
        heading = rows.state
        for outcome in order(rows.columns):
            if outcome == ENDING:
                heading = moved(rows, means)
            means[:, outcome], spreads[:, outcome] = self.expect(rows, action, outcome, heading)
        return means, spreads

    def expect(
        self, rows: Transitions, action: Ints, outcome: int, heading: Floats
    ) -> tuple[Floats, Floats]:
        """Return one outcome's mean and typical error, with NaN where the task has no idea."""
        if outcome not in self.models:
            return np.full(len(rows), np.nan), np.full(len(rows), np.nan)
        features = causes(rows, self.encoder, outcome, heading)
        mean, spread = self.models[outcome].with_spread(features, action)
        return np.where(self.has_action[action], mean, np.nan), spread

    def heading(self, rows: Transitions, action: Ints) -> Floats:
        """Return the expected next states."""
        means = np.empty((len(rows), len(self.deviations)))
        for outcome in order(rows.columns)[:ENDING]:
            means[:, outcome] = self.expect(rows, action, outcome, rows.state)[0]
        return moved(rows, means)

    def rare_error(self, outcome: int) -> float:
        """Return the mean of the largest hundredth of the squared errors."""
        errors = np.sort(np.square(self.errors[~np.isnan(self.errors[:, outcome]), outcome]))
        return float(errors[-1 - len(errors) // 100 :].mean()) if len(errors) else 0.0

    def heeds_heading(self, outcome: int) -> bool:
        """Return whether an outcome's model reads more than the state and action."""
        model = self.models.get(outcome)
        return model is not None and len(model.terms.centre) > len(self.encoder.source)


def moved(rows: Transitions, changes: Floats) -> Floats:
    """Return the states with their numeric columns moved by these outcomes."""
    states = rows.state.copy()
    for index, outcome in enumerate(list_outcomes(rows.columns)[:ENDING]):
        if outcome.category is None:
            states[:, outcome.column] += np.nan_to_num(changes[:, index])
    return states


def order(columns: Columns) -> list[int]:
    """Return the outcomes' indices: each may depend on those before it."""
    return [*range(len(list_outcomes(columns)) - 2), ENDING, REWARD]
