"""Fitted Q evaluation (Le, Voloshin and Yue 2019), and the correction of its bias.

FQE is FQI with one action allowed in each next state: the policy's. Its values Q are biased, as
any smoother's are. But for any Q, with w the weights of `occupancy`,

    value  =  mean over starts of Q(s, π(s))  +  Σ rows w · δ,    δ = r + γᵏ Q(s′, π(s′)) − Q(s, a),

so only the product of the errors in Q and in w is left (Kallus and Uehara 2022). The terms of
the sum also show how much each row's luck moved the estimate. A row lasts k usual steps.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from headstart.approximators.forest import ExtraTrees, ForestRegression
from headstart.arrays import Bools, Floats, Ints
from headstart.evaluation.off_policy.log import Log, Rule, Visits
from headstart.evaluation.off_policy.occupancy import Occupancy
from headstart.evaluation.off_policy.score import Score
from headstart.learners.iteration import TOLERANCE, Backup, iterate
from headstart.learners.solve import EXACT

N_TREES = 16
N_DRAWS = 200
"""How often a rule that chooses at random is asked, to find its chances."""
LEFT_OVER = 0.35
"""The share of a correction that is allowed for as bias still uncorrected."""
BLUR_COST = 0.1
"""The bias allowed for each unit of the weights' imbalance, as a share of the values' spread."""


class FittedValues:
    """One policy's values on one log.

    Args:
        judged: The rows whose luck may count, if not all. The values are then fitted on the rest.

    Attributes:
        next_value: The value of each row's next state.
        errors: Each row's δ, from a Q that was fitted without that row.
    """

    def __init__(self, log: Log, rule: Rule, judged: Bools | None = None) -> None:
        self.log, self.rule, inputs = log, rule, log.inputs
        self.judged = np.ones(len(log), np.bool_) if judged is None else judged
        taught = self.judged if judged is None or judged.all() else ~judged
        self._judged_as, self._taught_as = (_stand_ins(log, rows) for rows in (self.judged, taught))
        self._chosen = rule(log.next_state, log.rows.next_allowed)
        next_action = self._judged_as[self._chosen]

        only = np.eye(inputs.n_actions, dtype=np.bool_)[self._taught_as[next_action[taught]]]
        backup = Backup.of(log.rows[taught].replace(next_allowed=only), log.gamma)
        trees = ExtraTrees(4, leaf_size=1) if log.is_table else ExtraTrees(N_TREES)
        fitter = trees.bind(inputs[taught], log.rng, log.n_threads)
        tolerance = EXACT if log.is_table else TOLERANCE
        iterated = iterate(fitter, backup, tolerance=tolerance, chooses=False)
        self._q = fitter.q_function()

        self.next_value = self.value(inputs.next_features, next_action)
        targets = log.rows.reward + log.carry * self.next_value
        self.errors = targets - self.value(inputs.features, inputs.action)
        if not log.is_table:
            self.errors[taught] = targets[taught] - fitter.regression.held_out(iterated.targets)
        self.occupancy = Occupancy(log, next_action, targets)
        self._stakes = float(max(targets.std(), log.rows.reward.std()))

    def known(self, visits: Visits) -> Visits:
        """Return the decisions, with the commonest action for any that no judged row takes."""
        return replace(visits, action=self._judged_as[visits.action])

    def value(self, features: Floats, action: Ints) -> Floats:
        """Return the fitted value of each decision."""
        return self._q(features)[np.arange(len(action)), self._taught_as[self._judged_as[action]]]

    @cached_property
    def starts(self) -> tuple[Ints, Visits]:
        """The judged rows that serve as starts, and the policy's decisions there."""
        rows, first = self.log.rows, self.log.starts
        first = first[self.judged[first]]
        action = self.rule(rows.state[first], None if rows.allowed is None else rows.allowed[first])
        shares = rows.weight[first] / rows.weight[first].sum()
        return first, Visits(self.log.inputs.features[first], action, shares)

    @cached_property
    def agreement(self) -> Floats:
        """The chance that the policy takes each row's logged action."""
        rows = self.log.rows
        draws = (self.rule(rows.state, rows.allowed) == rows.action_index for _ in range(N_DRAWS))
        first, second = next(draws), next(draws)
        if (first == second).all():
            return np.asarray(first, np.float64)
        return np.asarray(sum(draws, first + second.astype(np.float64)) / N_DRAWS)

    def after(self, rows: Ints, mass: Floats) -> Visits:
        """Return the policy's decisions in the next states of some rows."""
        return Visits(self.log.inputs.next_features[rows], self._chosen[rows], mass)

    def direct(self) -> Score:
        """Return the mean fitted value of the starts, uncorrected."""
        first, starts = self.starts
        values = self.value(starts.features, starts.action)
        return Score.mean(values, starts.mass, first, len(self.log))

    def corrected(self) -> Score:
        """Return the value of the starts."""
        return self.direct() + self.correction(self.starts[1])

    def correction(self, visits: Visits) -> Score:
        """Return what to add to the fitted value of these decisions and all that follow."""
        log, known = self.log, self.known(visits)
        if not visits.mass.any():
            return self.doubt(visits, self.errors)
        weights, settled = self.occupancy.following(known)
        later = self.after(np.arange(len(log)), weights * log.carry)
        score = self.weigh_balanced(weights, known, log.carry, self.errors)
        blur = BLUR_COST * self._stakes * self.occupancy.blur(weights, known)
        score = replace(score, bias=float(np.hypot(score.bias, blur)))
        score += self.doubt(Visits.join([visits, later]), self.errors)
        if not log.is_table:
            # A policy that leaves the logged states circles among the few rows at their edge.
            circling = float(np.maximum(weights - 1, 0).sum())
            score += self._allowance(circling, 0.0, self._stakes)
        return score if settled else replace(score, unknown=np.inf)

    def weigh_balanced(
        self, weights: Floats, visits: Visits, carry: Floats, errors: Floats
    ) -> Score:
        """Return the sum of the judged rows' errors, with the weights balanced on those rows."""
        action, kept = self.log.inputs.action, weights * self.judged
        totals, left = np.bincount(action, weights), np.bincount(action, kept)
        moved = kept * (totals / np.where(left > 0, left, 1))[action]
        return self.weigh(self.occupancy.balance(moved, visits, carry), errors)

    def weigh(self, weights: Floats, errors: Floats) -> Score:
        """Return the weighted sum of the rows' errors."""
        value, inputs, squares = float(weights @ errors), self.log.inputs, np.square(errors)
        nearby = ForestRegression(
            inputs.features, self.log.rng, group=inputs.action, n_groups=inputs.n_actions
        )
        nearby.grow(squares, 4, 1 if self.log.is_table else 32)
        usual = nearby.fit(squares).at(nearby.leaves)[np.arange(len(errors)), inputs.action]
        luck = weights * (errors - value / (weights.sum() or 1))
        return Score(value, luck, weights * np.sqrt(usual), LEFT_OVER * abs(value))

    def doubt(self, visits: Visits, errors: Floats) -> Score:
        """Return a score of zero that allows for those of the decisions that nothing supports.

        A few scattered ones lie between logged rows, and are off by the model's usual error. The
        more there are, the nearer each comes to how much values differ across the log.
        """
        action = np.where(self._judged_as[visits.action] == visits.action, visits.action, -1)
        lacking = float(visits.mass @ self.log.lack(visits.features, action))
        steps, usual = float(visits.mass.sum()), float(np.sqrt(np.square(errors).mean()))
        share = lacking / (steps or 1)
        return self._allowance(lacking, steps, (1 - share) * usual + share * self._stakes)

    def _allowance(self, lacking: float, steps: float, stakes: float) -> Score:
        nothing = np.zeros(len(self.log))
        return Score(0.0, nothing, nothing, 0.0, lacking * stakes, steps, lacking)


def _stand_ins(log: Log, rows: Bools) -> Ints:
    """Return each action itself if the rows take it, or else their commonest; last, for −1."""
    counts = np.bincount(log.inputs.action[rows], minlength=log.inputs.n_actions + 1)
    return np.where(counts > 0, np.arange(len(counts)), counts.argmax())
