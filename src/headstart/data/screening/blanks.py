"""Finding blank rewards that may stand for zeros, as where revenue is written only after a sale.

Taken as unknown, such blanks leave only the mean size of a sale, and hide how often there is one.
"""

import numpy as np
from scipy.special import chdtrc

from headstart.data.screening.findings import place
from headstart.data.transitions import Transitions

FEWEST_BLANKS, COINCIDENCE = 10, 1e-4


def find_blank_zeros(rows: Transitions) -> str | None:
    """Return the evidence that blank rewards are zeros, if that would change the result."""
    is_blank = ~rows.has_reward
    if np.count_nonzero(is_blank) < FEWEST_BLANKS:
        return None
    # Where only endings are blank, the zeros before them say nothing of how an ending is written.
    only_endings = rows.terminal[is_blank].all()
    due = rows.terminal if only_endings else np.ones_like(is_blank)
    if (rows.reward[due & ~is_blank] == 0).any():
        return None
    action = np.unique(rows.action_index[due], return_inverse=True)[1]
    taken, blanks = np.bincount(action), np.bincount(action, is_blank[due])
    share = blanks.sum() / taken.sum()
    if not (only_endings and share > 0.5):
        # Blanks that strike all actions alike leave them in the same order under either reading.
        if share == 1 or not (2 * blanks > taken).any():
            return None
        chi_square = (np.square(blanks - share * taken) / (taken * share * (1 - share))).sum()
        if not chdtrc(len(taken) - 1, chi_square) < COINCIDENCE:
            return None
    return (
        f"{place(rows, int(is_blank.argmax()))}: this is one of {blanks.sum():,.0f} blank rewards, "
        "and 0 is never written. If a blank means that nothing was earned, write 0"
    )
