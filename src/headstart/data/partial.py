"""Keeping partial rows beside whole transitions, so that any choice of the latter takes them along.

A partial row lacks its reward, its next state or its action. It has a *place*: just after a whole
row of its episode, or else just before one, or else beside the nearest of its task.
"""

import numpy as np

from headstart.arrays import Bools, Floats, Ints, Labels

BESIDE = 0.25
"""A partial row's place is its whole row's position, plus or minus this."""
ALONE = -1.0
"""The place of a row whose task has no whole row."""


def find_places(is_whole: Bools, episode: Labels, task: Labels) -> Floats:
    """Return the place of each row that is not whole."""
    whole, partial = np.flatnonzero(is_whole), np.flatnonzero(~is_whole)
    places = np.full(len(partial), ALONE)
    if not len(whole):
        return places
    after = np.searchsorted(whole, partial)
    neighbours = {-BESIDE: after.clip(max=len(whole) - 1), BESIDE: (after - 1).clip(0)}
    for group in (task, episode):  # The last match is the best.
        for side, neighbour in neighbours.items():
            host = whole[neighbour]
            matches = (task[host] == task[partial]) & (group[host] == group[partial])
            matches &= (host < partial) == (side > 0)
            places[matches] = neighbour[matches] + side
    return places


def hosts(places: Floats) -> Ints:
    """Return the whole row that each place lies beside, or −1."""
    return places.round().astype(np.int64)


def follow(places: Floats, chosen: Ints, n_whole: int) -> tuple[Ints, Floats]:
    """Return the partial rows that go with the chosen whole ones, and their new places."""
    position, host = np.full(n_whole + 1, -1), hosts(places)
    position[:-1][chosen] = np.arange(len(chosen))
    kept = np.flatnonzero(position[host] >= 0)
    return kept, (places - host + position[host])[kept]


def among(places: Floats, chosen: Ints) -> Floats:
    """Return the new places of partial rows whose whole ones are all `chosen`, in rising order."""
    if not len(chosen):
        return np.full(len(places), ALONE)
    host = hosts(places)
    return places - host + np.searchsorted(chosen, host)


def interleave(places: Floats, n_whole: int) -> Ints:
    """Return the order in which the whole rows, followed by the partial ones, were logged."""
    return np.argsort(np.concatenate([np.arange(n_whole), places]), kind="stable")


def fold_idle(acts: Bools, reward: Floats, duration: Floats, gamma: float) -> tuple[Floats, Floats]:
    """Return each decision's reward and duration, with those of the idle rows that follow it."""
    decision, began = np.cumsum(acts) - 1, np.cumsum(duration) - duration
    discounted = gamma ** (began - began[acts][decision]) * np.nan_to_num(reward)
    total = np.bincount(decision, discounted)
    is_paid = np.bincount(decision, ~np.isnan(reward)) > 0
    return np.where(is_paid, total, np.nan), np.bincount(decision, duration).astype(np.float64)
