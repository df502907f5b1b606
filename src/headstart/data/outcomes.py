"""Which decision each logged reward and each ending belongs to, and what a blank reward means."""

from dataclasses import dataclass

import numpy as np

from headstart.arrays import Bools, Floats, Ints
from headstart.data.layout import Layout
from headstart.data.runs import Runs, number_runs

FEWEST_PAID = 5
"""Paid endings that it takes to show a habit of one task's, or a prize that never varies."""


@dataclass(frozen=True)
class Outcomes:
    """What came of each sorted row.

    Attributes:
        reward: Its reward, with that of the closing row after it; NaN where unknown.
        terminal: Whether the task ended with it.
        idle: Whether it has a reward but no action, in the middle of an episode.
        ownerless: Whether it has a reward but no action, and no decision came before it.
    """

    reward: Floats
    terminal: Bools
    idle: Bools
    ownerless: Bools


def find_outcomes(
    runs: Runs, layout: Layout, acted: Bools, reward: Floats, related: Bools | None
) -> Outcomes:
    """Give closing rows' rewards and endings to the step before them, and read blank rewards.

    Args:
        related: Whether each row may lead to the next, where `next_state` columns can deny it.
    """
    nowhere = np.zeros_like(acted)
    if acted.all() and not np.isnan(reward).any():
        return Outcomes(reward, runs.terminal, nowhere, nowhere)
    is_marked = bool(layout.episode or layout.terminal or layout.truncated)
    flagged = runs.terminal | runs.truncated
    together = np.append(np.diff(runs.group) == 0, False) & (is_marked or not layout.one_step)
    if related is not None:
        together &= related | np.append(acted[1:], True)
    goes_on = together & ~flagged
    # Some logs flag the last decision, and still add a closing row.
    trailed = together & flagged & np.append(~acted[1:], False)
    is_habit = 2 * (trailed & acted).sum() > (flagged & acted).sum() and not flagged.all()
    trailed &= bool(layout.episode or is_habit)
    episode = number_runs(goes_on | trailed)
    decision = np.maximum.accumulate(np.where(acted, np.arange(len(acted)), -1))
    follows = ~acted & (decision >= 0) & (episode[decision] == episode)
    closing = follows & (~goes_on | np.append(False, trailed[:-1]))

    is_paid, reward, terminal = ~np.isnan(reward), reward.copy(), runs.terminal.copy()
    owners = decision[closing & is_paid]
    reward[owners] = np.nan_to_num(reward[owners])
    np.add.at(reward, owners, reward[closing & is_paid])
    terminal[:-1] |= (closing & runs.terminal)[1:]
    idle = follows & ~closing & is_paid

    deciding = np.flatnonzero(acted | idle)
    is_last = nowhere.copy()
    is_last[deciding] = np.append(np.diff(episode[deciding]) != 0, True)[: len(deciding)]
    is_last &= acted
    if is_marked or layout.one_step or runs.group[-1] > 0:
        was_cut = np.bincount(episode, runs.truncated)[episode] > 0
        is_over = terminal if layout.terminal else ~was_cut
        terminal |= _read_blanks(reward, (acted | idle) & ~is_last, is_last, is_over, runs.unit)
    return Outcomes(reward, terminal, idle, ~acted & ~follows & is_paid)


def _read_blanks(
    reward: Floats, midway: Bools, is_last: Bools, is_over: Bools, task: Ints
) -> Bools:
    """Write zeros for the blanks of episodes that are paid only at their end; return those ends.

    A finished episode with no pay at all has an unknown outcome, unless the prize never varies.
    """
    is_blank = np.isnan(reward)
    prizes = is_last & ~is_blank
    early, n_paid = (np.bincount(task, x) for x in (midway & ~is_blank & (reward != 0), prizes))
    pays_late = ((early == 0) & (n_paid >= FEWEST_PAID)) | (n_paid.any() and not early.any())
    if (fixed := reward[prizes & pays_late[task]]).size >= FEWEST_PAID and not np.ptp(fixed):
        reward[is_last & is_blank & pays_late[task]] = 0 if fixed[0] else np.nan
    waits = (pays_late & (np.bincount(task, midway & is_blank) > 0))[task]
    reward[waits & is_blank & (midway | (is_last & ~is_over))] = 0
    return np.asarray(waits & is_last & is_over & ~np.isnan(reward))
