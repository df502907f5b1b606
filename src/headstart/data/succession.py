"""Which row's state follows from which, and the episodes that this makes."""

from dataclasses import dataclass

import numpy as np

from headstart.arrays import Bools, Floats, Ints, Labels
from headstart.data.columns import same_states
from headstart.data.layout import Layout
from headstart.data.runs import Runs, number_runs


@dataclass(frozen=True)
class Succession:
    """How each sorted row leads on.

    Attributes:
        leads_on: Whether its next state is known.
        continues: Whether the row below starts in that state.
        related: Whether the row below may follow from it, where `next_state` can deny that.
        duration: How many usual steps it lasted.
        is_stream: Whether nothing but holes in time divides a task's rows into episodes.
    """

    leads_on: Bools
    continues: Bools
    related: Bools | None
    duration: Floats
    is_stream: bool


def find_succession(
    layout: Layout, runs: Runs, state: Floats, next_state: Floats | None
) -> Succession:
    """Return how the rows lead on: to the row below, or to their own `next_state`."""
    duration = runs.rhythm.duration
    if duration is None or layout.one_step:
        duration = np.broadcast_to(1.0, len(state))
    has_episodes = bool(layout.episode and runs.group[-1]) or runs.truncated[:-1].any()
    is_stream = not (has_episodes or layout.one_step)
    if next_state is None:
        return Succession(runs.continues, runs.continues, None, duration, is_stream)
    state, next_state, named = state[runs.order], next_state[runs.order], len(layout.state)
    leads_on = ~np.asarray(np.isnan(next_state[:, :named]).all(axis=1))
    joins = np.append(same_states(next_state[:-1], state[1:]), False)
    if not runs.rhythm.is_by_action:  # The wait for an unrelated row is no step's length.
        duration = np.where(joins, duration, 1.0)
    is_vague = ~leads_on | np.append(np.isnan(state[1:, :named]).all(axis=1), False)
    related = None if layout.episode else joins | is_vague
    is_stream &= not (runs.continues & leads_on & ~joins).any()  # A jump is a fresh start.
    return Succession(leads_on, runs.continues & joins, related, duration, is_stream)


def label_episodes(
    layout: Layout, runs: Runs, succession: Succession, idle: Bools, kept: Ints
) -> Labels:
    """Return the user's episode labels or, if flags and holes divide them, number the pieces."""
    if layout.one_step:
        return np.arange(len(kept))
    continues = succession.continues[kept] & np.append(np.diff(kept) == 1, False)
    if layout.next_state and runs.episode is not None:
        # An episode's rows may then be in any order.
        continues = np.append(np.diff(runs.group[kept]) == 0, False)
    if idle.any():
        continues[:-1] |= idle[kept[1:]]
    if runs.episode is None:
        return number_runs(continues)
    starts = np.flatnonzero(np.append(True, ~continues[:-1]))
    firsts = runs.rows_at(kept[starts])
    task = 0 if runs.task is None else runs.task.index[firsts]
    labels = task * len(runs.episode.labels) + runs.episode.index[firsts]
    if not np.diff(np.sort(labels)).all():
        return number_runs(continues)
    named = runs.episode.labels[runs.episode.index[firsts]]
    return np.repeat(named, np.diff(starts, append=len(kept)))
