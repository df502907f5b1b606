"""Filling in partial rows, so that a learner without a model can learn from them.

A row before a hole in the log has a reward r but no next state. Leaving it out would be biased:
the failure that costs most may be just what silences the logger. Ending the task there would be
biased too. So its target is r plus what follows *such* decisions, and it borrows the next state of
the most similar row of its action (hot-deck imputation). A row whose reward is unknown gets the
one that a forest expects of it.
"""

import numpy as np
from scipy.spatial import KDTree

from headstart.approximators.forest import ForestRegression
from headstart.arrays import Bools, Floats, Ints
from headstart.data.encoder import Encoder
from headstart.data.labels import as_text, groups, index_labels
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError

MOST_DONORS = 20_000
MOST_UNPAID = 4
"""An action with more rows, and never a reward, was left blank on purpose."""


def complete(rows: Transitions, gamma: float) -> Transitions:
    """Return every decision, with a reward and a next state. At γ = 0 each is terminal.

    `has_reward` and `has_next` go on telling what was logged from what was filled in.
    """
    rows = rows.decisions(gamma)
    if gamma == 0:
        rows = rows.as_one_step()
    if not len(rows) or rows.is_whole.all():
        return rows
    _refuse_unpaid(rows)
    if rows.terminal.all():  # There are no dynamics to teach.
        return rows[rows.has_reward]
    rng, task = np.random.default_rng(0), np.zeros(len(rows), np.int64)
    if rows.task is not None:
        # Numbered by their first rows, so that the result does not depend on their names.
        index = index_labels(rows.task, "task")[1]
        task = np.unique(index, return_index=True)[1].argsort().argsort()[index]
    encoder = Encoder.fit(rows.state, rows.columns)
    if (stranded := ~rows.has_next & ~rows.terminal).any():
        rows = _with_next_states(rows, stranded, encoder(rows.state), task, rng)
    if not rows.has_reward.all():
        known = [encoder(rows.state), encoder(rows.reached), rows.terminal, rows.duration, task]
        rows = rows.replace(reward=_expected_rewards(rows, np.column_stack(known), rng))
    return rows


def _with_next_states(
    rows: Transitions, stranded: Bools, features: Floats, task: Ints, rng: np.random.Generator
) -> Transitions:
    """Return the rows, with the stranded ones leading where their nearest neighbours led."""
    offers = rows.has_next & ~rows.terminal & (rows.weight > 0)
    spread = features[:: 1 + len(rows) // MOST_DONORS].std(axis=0)
    scale = np.where(spread > 0, spread, 1)

    def locate(some: Ints) -> Floats:
        """Return the rows' places, shaken so that each of several equal rows has its chance."""
        places = (features[some] - features[0]) / scale
        return np.asarray(places + 1e-7 * rng.random(places.shape))

    donor = np.where(stranded, -1, np.arange(len(rows)))
    action = rows.action_index
    for kind in (task * len(rows.actions) + action, action, task, 0 * task):
        if not (needs := donor < 0).any():
            break
        involved = np.flatnonzero((offers & (np.bincount(kind, needs) > 0)[kind]) | needs)
        for members in groups(np.unique(kind[involved], return_inverse=True)[1]):
            alike = involved[members]
            takers, givers = alike[needs[alike]], alike[offers[alike]]
            if len(givers) > MOST_DONORS:
                givers = rng.choice(givers, MOST_DONORS, replace=False)
            if len(givers):
                donor[takers] = givers[KDTree(locate(givers)).query(locate(takers), eps=1)[1]]
    next_state = rows.next_state[donor]
    next_state[donor < 0] = rows.state[donor < 0]
    if rows.next_allowed is None:
        return rows.replace(next_state=next_state)
    donor = np.where(donor < 0, np.arange(len(rows)), donor)
    return rows.replace(next_state=next_state, next_allowed=rows.next_allowed[donor])


def _expected_rewards(rows: Transitions, features: Floats, rng: np.random.Generator) -> Floats:
    """Return the logged rewards, and for the other rows a regression on all that they show.

    An action that was never paid gets the lowest reward.
    """
    action, n_actions = rows.action_index, len(rows.actions)
    paid = rows.has_reward & (rows.weight > 0)
    is_unpaid = np.bincount(action[paid], minlength=n_actions) == 0
    lowest, reward, blank = rows.reward[paid].min(), rows.reward.copy(), ~rows.has_reward
    regression = ForestRegression(
        features[paid], rng, group=action[paid], n_groups=n_actions, weight=rows.weight[paid]
    )
    expected = regression.regress(reward[paid] - lowest)(features[blank])
    taken = action[blank]
    reward[blank] = lowest + np.where(is_unpaid[taken], 0, expected[np.arange(len(taken)), taken])
    return reward


def _refuse_unpaid(rows: Transitions) -> None:
    paid = rows.has_reward & (rows.weight > 0)
    blanks = np.bincount(rows.action_index, ~rows.has_reward) * (
        np.bincount(rows.action_index, paid) == 0
    )
    if blanks.max() > MOST_UNPAID or not paid.any():
        raise HeadstartError(
            f"None of the {blanks.max():,.0f} rows of the action "
            f'"{as_text(rows.actions[blanks.argmax()])}" has a reward, so its worth is unknown. '
            "If a blank means that nothing was earned, write 0. Otherwise empty the action too."
        )
