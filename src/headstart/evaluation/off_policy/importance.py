"""Estimators that follow the logged episodes: the behaviour's own return, and importance sampling.

Weighted per-decision importance sampling (Precup, Sutton and Singh 2000) reweights each reward by
how much likelier the policy was than the behaviour to take the actions so far. The weighted
doubly robust estimator (Thomas and Brunskill 2016) reweights the errors δ of fitted values.

Either stops where an episode is cut off, or where too few episodes still agree with the policy.
From there on, the corrected fitted values take over. In a stream, every row starts an episode.
"""

from dataclasses import replace

import numpy as np

from headstart.arrays import Bools, Floats
from headstart.evaluation.off_policy.fitted import FittedValues
from headstart.evaluation.off_policy.log import Log
from headstart.evaluation.off_policy.score import Score

FEWEST_EPISODES = 10
"""The effective number of episodes that must still agree with the policy."""
NEGLIGIBLE = 1e-6
"""The discount beyond which a long run is not worth following."""


def logged_return(log: Log, judged: Bools | None = None) -> Score:
    """Return the value of the logged behaviour: its rewards, and what follows a cut-off."""
    episodes, starts, gains = log.episodes, log.starts, log.rows.reward.copy()
    shares = log.rows.weight[starts] * (1 if judged is None else judged[starts])
    shares = shares / shares.sum()
    weights = episodes.flow(np.bincount(starts, shares, len(log)).astype(np.float64), log.carry)

    def mean_return() -> Score:
        return Score.mean(episodes.returns(gains, log.carry)[starts], shares, starts, len(log))

    if not len(cut := np.flatnonzero((episodes.successor < 0) * weights * log.carry)):
        return mean_return()
    fitted = FittedValues(log.without_actions, lambda states, _: np.zeros(len(states), np.int64))
    gains[cut] += (log.carry * fitted.next_value)[cut]
    rest = fitted.correction(fitted.after(cut, (weights * log.carry)[cut]))
    score = mean_return()
    if log.is_stream or len(starts) < FEWEST_EPISODES:  # Few returns are independent.
        spread = fitted.weigh(weights, fitted.errors)
        score = replace(score, exposure=spread.exposure)
        if log.is_stream:  # Its returns overlap, so the luck goes to the rows where it struck.
            values = fitted.value(log.inputs.features, np.zeros(len(log), np.int64))
            luck = spread.luck + Score.mean(values, shares, starts, len(log)).luck
            score = replace(score, luck=luck)
    return score + rest


def one_step_doubly_robust(fitted: FittedValues) -> Score | None:
    """Return the value of single decisions, from the probabilities that were logged with them.

    The fitted values' errors are weighted by inverse probability (Dudík, Langford and Li 2011),
    which leaves no bias. Those weights average 1 if the probabilities are true and every choice of
    the policy had a chance. If they clearly do not, or are too few to tell, the result is None.
    """
    log, rows = fitted.log, fitted.log.rows
    if rows.probability is None or log.carry.any():
        return None
    first, starts = fitted.starts
    ratios = (fitted.agreement / log.chances())[first]
    total, noise = starts.mass @ ratios, np.linalg.norm(starts.mass * (ratios - 1))
    if np.count_nonzero(ratios) < FEWEST_EPISODES or abs(total - 1) > 3 * noise + 1e-9:
        return None
    weights = np.bincount(first, starts.mass * ratios / total, len(log)).astype(np.float64)
    correction = replace(fitted.weigh(weights, fitted.errors), bias=0.0)
    return fitted.direct() + correction + fitted.doubt(starts, fitted.errors)


def importance_sampling(fitted: FittedValues, *, doubly_robust: bool) -> Score:
    """Return the value of the starts, by weighted per-decision importance sampling."""
    log, rows = fitted.log, fitted.log.rows
    ratios = fitted.agreement / log.chances()
    gains = fitted.errors if doubly_robust else rows.reward
    first, starts = fitted.starts
    nothing = np.zeros(len(log))
    score = fitted.direct() if doubly_robust else Score(0.0, nothing, nothing)
    # An episode that is over keeps its weight and earns nothing more, so the weights sum to 1.
    weight, at = starts.mass, first.copy()
    left, counted, discount = np.zeros(len(log)), np.zeros(len(log)), np.ones(len(first))
    before = np.full(len(first), -1)
    while (live := at >= 0).any() and discount[live].max() > NEGLIGIBLE:
        updated = weight * np.where(live, ratios[at], 1)
        going = updated[live]
        if going.sum() ** 2 < FEWEST_EPISODES * np.square(going).sum() or not going.any():
            break
        weight = updated / updated.sum()
        step = Score.mean(live * discount * gains[at], weight, first, len(log))
        score += Score(step.value, step.luck, nothing, steps=float((discount * weight)[live].sum()))
        np.add.at(counted, at[live], (discount * weight)[live])
        discount = discount * log.carry[at]
        before, at = np.where(live, at, before), np.where(live, log.episodes.successor[at], -1)
        cut = live & (at < 0)
        np.add.at(left, before[cut], (discount * weight)[cut])
    if (before < 0).all():
        return fitted.corrected()
    np.add.at(left, before[at >= 0], (discount * weight)[at >= 0])
    # Where rewards are rare, the rows that agree with the policy may all have had none.
    score = replace(score, exposure=fitted.weigh(counted, fitted.errors).exposure)
    return score + _remainder(fitted, left, counted=doubly_robust)


def _remainder(fitted: FittedValues, left: Floats, *, counted: bool) -> Score:
    """Return the value of what follows the rows, each weighted by `left`."""
    log, rows = fitted.log, np.flatnonzero(left)
    rest = fitted.correction(fitted.after(rows, left[rows]))
    if counted or not len(rows):
        return rest
    total = float(left.sum())
    owners = rows if log.is_stream else log.episodes.first[log.episodes.episode[rows]]
    return rest + Score.mean(fitted.next_value[rows], left[rows] / total, owners, len(log)) * total
