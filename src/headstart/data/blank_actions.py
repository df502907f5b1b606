"""Refusing logs whose blank actions are neither closing rows nor the odd lost cell.

A reward with no action and no decision before it in its episode is part of no decision's return,
so it cannot make one action better than another. That holds only if the row stands where it
belongs and its blank hides no choice, which is what is checked here.
"""

import numpy as np

from headstart.arrays import Bools, Floats
from headstart.data.columns import same_states
from headstart.data.layout import Layout
from headstart.data.outcomes import Outcomes
from headstart.data.runs import Runs
from headstart.data.table import Table
from headstart.data.trust import ALIGNMENT

MOST_IDLE, MOST_OWNERLESS, FEWEST_BLANKS = 0.2, 0.05, 10
"""Beyond these shares of the rows, and this count, a blank action is a choice and no lost cell."""
FEWEST_OPENINGS, EXCESS = 5, 5
"""Blanks gather in first rows if there are this many, this many times as often as elsewhere."""


def refuse_blank_actions(
    table: Table, layout: Layout, runs: Runs, acted: Bools, outcomes: Outcomes, state: Floats
) -> None:
    """Refuse a log whose episodes run the wrong way, or in which a blank means doing nothing."""
    if acted.all():
        return
    unearned = outcomes.ownerless & (outcomes.reward != 0)
    if layout.one_step:
        unearned = outcomes.ownerless | outcomes.idle
    elif ALIGNMENT in layout.trust:
        unearned &= np.diff(runs.group, prepend=-1) == 0
    else:
        _refuse_openings(table, layout, runs, acted, unearned, state)
    for blank, share in ((outcomes.idle, MOST_IDLE), (unearned, MOST_OWNERLESS)):
        if (count := np.count_nonzero(blank)) >= FEWEST_BLANKS and count > share * len(table):
            table.refuse(
                runs.unsorted(blank),
                layout.action[0],
                f"this is one of {count:,} rows with a reward but no action. If a blank means "
                'doing nothing, write a label such as "wait", and if it means no change, repeat '
                "the action. Otherwise empty their rewards too.",
            )


def _refuse_openings(
    table: Table, layout: Layout, runs: Runs, acted: Bools, unearned: Bools, state: Floats
) -> None:
    """Refuse a log in which the row without an action comes first in an episode, and not last."""
    first = np.flatnonzero(np.diff(runs.group, prepend=-1))
    last = np.append(first[1:], len(acted)) - 1
    n_groups, flagged = len(first), runs.terminal | runs.truncated
    first = first[~acted[first] & acted[last]]
    is_ending = unearned[first] | flagged[first]
    own, following = state[runs.rows_at(first)], state[runs.rows_at(first + 1)]
    is_start = ~same_states(own, following) & ~np.isnan(own).all(axis=1) & (not layout.next_state)
    openings, n_blank = first[is_ending | is_start], np.count_nonzero(~acted)

    elsewhere = (n_blank - len(openings) + 1) / max(len(acted) - n_groups, 1)
    gather = len(openings) >= max(FEWEST_OPENINGS, EXCESS * min(elsewhere, 0.1) * n_groups)
    # A stream's first row may lack its action because the controller had yet to start.
    gather &= bool(layout.episode) or unearned[openings].sum() > MOST_OWNERLESS * len(acted)
    # Where only flags divide the episodes, just the two ends of the log show which way they run.
    is_habit = flagged.any() and n_blank >= max(FEWEST_OPENINGS, flagged.sum() / 2)
    if not (gather or (is_habit and 2 * len(openings) > n_groups)):
        return
    remedies = []
    if is_ending.any() and runs.times is None:
        remedies += ["If the newest row is first, name the `time` column (--time) or reverse them."]
    if is_ending.any() and layout.episode:
        remedies += ["If the row closes the episode before, give it that episode's label."]
    if not flagged[openings].any():
        remedies += ["If states were logged after the action, move actions and rewards up a row."]
    remedies += ['If it is meant, give --trust alignment (in Python, trust="alignment").']
    marks = np.zeros_like(acted)
    marks[openings] = True
    table.refuse(
        runs.unsorted(marks),
        layout.action[0],
        "episodes open with a row like this one, which has no action, and do not close with one. "
        f"So the rows seem out of order. {' '.join(remedies)}",
    )
