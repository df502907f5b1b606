"""The values of the policy that made a log, by Monte Carlo and by TD(λ)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse.linalg import lsqr

from headstart.approximators.features import FeatureMap, expand, place
from headstart.arrays import Floats, Ints
from headstart.checks import check_counts, check_shares
from headstart.compiled import kernel
from headstart.data.columns import Columns, as_states
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.learners.online.linking import link, shared
from headstart.learners.online.rules import (
    Sights,
    Traces,
    fade_traces,
    follow_traces,
    scaled_step,
    update,
)
from headstart.learners.online.task import Table

_UNSEEN_SHARE = 1e-3
"""A cut-off return counts as whole if discounting leaves no more than this share beyond the cut."""


@dataclass(frozen=True, eq=False)
class StateValues:
    """V(s) = φ(s)·w. Call it with states, or give it to a learner as a guide."""

    columns: Columns
    features: FeatureMap
    weights: Floats

    def __call__(self, states: Any) -> Floats:
        """Return the value of each state."""
        return np.asarray(expand(self.features, as_states(states, self.columns)) @ self.weights)


def monte_carlo_values(
    log: Transitions, gamma: float, *, features: FeatureMap | None = None, first_visit: bool = True
) -> StateValues:
    """Fit V to the returns that followed each state: their mean, in a table.

    Args:
        log: Episodes. Rows too near a cut-off to know their return are left out.
        gamma: The discount.
        features: A feature map; by default a table of the states with a known return.
        first_visit: Count only each episode's first visit to a state.
    """
    check_shares(gamma=gamma)
    rows, episode = _in_episodes(log)
    returns, unseen = _look_back(rows.reward, np.where(rows.terminal, 0.0, gamma), episode)
    used = np.flatnonzero((unseen <= _UNSEEN_SHARE) & (rows.weight > 0))
    if not len(used):
        raise HeadstartError(
            "Every episode was cut off before its return was known. Use `td_values` instead."
        )
    if first_visit:
        visits = np.column_stack([episode, rows.state])[used]
        used = used[np.unique(visits, axis=0, return_index=True)[1]]
    features = _placed(features, rows.state[used])
    phi, weight = expand(features, rows.state[used]), rows.weight[used]
    if isinstance(features, Table):
        weights = phi.T @ (weight * returns[used]) / (phi.T @ weight)
    else:
        root = np.sqrt(weight)
        weights = lsqr(phi * root[:, None], root * returns[used], atol=1e-12, btol=1e-12)[0]
    return StateValues(rows.columns, features, weights)


def td_values(
    log: Transitions,
    gamma: float,
    *,
    features: FeatureMap | None = None,
    trace_decay: float = 0.0,
    step_size: float = 0.05,
    residual: float = 0.0,
    n_passes: int = 1,
) -> StateValues:
    """Run TD(λ), by default TD(0), through the rows in order, `n_passes` times.

    The other arguments are those of `QLearning`. A row's weight scales its step.
    """
    check_shares(gamma=gamma, trace_decay=trace_decay, step_size=step_size, residual=residual)
    check_counts(1, n_passes=n_passes)
    rows, episode = _in_episodes(log)
    states, row = np.unique(np.vstack([rows.state, rows.reached]), axis=0, return_inverse=True)
    features = _placed(features, states)
    phi = expand(features, states)
    weights = np.zeros((phi.shape[1], 1))
    sights, traces = Sights.of(phi, np.ones((len(states), 1), np.bool_)), Traces.none(weights, phi)
    step = scaled_step(step_size, phi) * rows.weight / rows.weight.max()
    discount = float(gamma) * ~rows.terminal
    fading = discount * trace_decay * (np.diff(episode, append=-1) == 0)
    stream = np.column_stack([rows.reward, discount, step, fading])
    for _ in range(n_passes):
        _td_pass(weights, traces, sights, row.reshape(2, -1), stream, float(residual))
    if not np.isfinite(weights).all():
        raise HeadstartError(
            "The values grew without limit. Lower `step_size` or raise `residual`."
        )
    return StateValues(rows.columns, features, weights[:, 0])


def _in_episodes(log: Transitions) -> tuple[Transitions, Ints]:
    if not log.weight.any():
        raise HeadstartError("There are no transitions to learn from.")
    episode = log.episode_index()
    order = np.argsort(episode, kind="stable")
    return log[order], episode[order]


def _placed(features: FeatureMap | None, states: Floats) -> FeatureMap:
    if np.isnan(states).any():
        raise HeadstartError("These methods need states without unknown values.")
    return Table(np.unique(states, axis=0)) if features is None else place(features, states)


@kernel
def _look_back(reward: Floats, discount: Floats, episode: Ints) -> tuple[Floats, Floats]:
    """Return each row's return so far as it was seen, and the discount on what was not."""
    returns, unseen = reward.copy(), discount.copy()
    for row in range(len(reward) - 2, -1, -1):
        if episode[row] == episode[row + 1]:
            returns[row] += discount[row] * returns[row + 1]
            unseen[row] *= unseen[row + 1]
    return returns, unseen


@shared
def _learn_from_stream(
    weights: Floats, traces: Traces, sights: Sights, rows: Ints, stream: Floats, residual: float
) -> None:
    for time in range(len(stream)):
        reward, discount, step_size, fading = stream[time]
        transition = (rows[0, time], 0, reward, discount, rows[1, time], 0)
        change = update(weights, sights, transition, step_size, residual)
        follow_traces(weights, traces, sights, rows[0, time], 0, change)
        fade_traces(traces, fading)


_td_pass = link(_learn_from_stream)
