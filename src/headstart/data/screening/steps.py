"""Which rows follow one another."""

import numpy as np

from headstart.arrays import Bools, Ints
from headstart.data.columns import same_states
from headstart.data.transitions import Transitions


def spread_over(count: int, most: int) -> Ints:
    """Return the positions below `count` or, if they are too many, a fixed sample of them."""
    if count <= most:
        return np.arange(max(count, 0))
    # An even stride could fall in step with the log's own cycle, such as the hours of a day.
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def leads_on(rows: Transitions, at: Ints) -> Bools:
    """Return whether each of these rows leads to the row below it. Rows that do not exist don't."""
    here, below = at.clip(0, len(rows) - 1), (at + 1).clip(0, len(rows) - 1)
    leads = (below > here) & ~rows.terminal[here]
    leads &= same_states(rows.next_state[here], rows.state[below])
    for labels in (rows.episode, rows.task):
        if labels is not None:
            leads &= labels[here] == labels[below]
    return np.asarray(leads)
