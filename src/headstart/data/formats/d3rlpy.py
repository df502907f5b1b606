"""d3rlpy's three HDF5 layouts, told apart by their `version` entry, and from D4RL's."""

from pathlib import Path
from typing import Any

import numpy as np

from headstart.data.formats.d4rl import ARRAYS, read_d4rl
from headstart.data.formats.hdf5 import open_hdf5
from headstart.data.formats.steps import Parts, Steps, as_transitions, join_parts, last_steps, take
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError


def read_hdf5(path: Path) -> Transitions:
    """Return the transitions in a file that d3rlpy dumped, or one in D4RL's layout."""
    with open_hdf5(path) as file:
        version = file["version"][()] if "version" in file else None
        version = version.decode() if isinstance(version, bytes) else version
        if version == "2.1":
            return as_transitions(_by_episode(file), path)
        if version not in (None, "1.0") or not all(name in file for name in ARRAYS):
            raise HeadstartError(
                f"{path} is in no layout that Headstart reads: D4RL's ({', '.join(ARRAYS)}), or "
                "d3rlpy's with no version, 1.0 or 2.1. Save the log as CSV or Parquet."
            )
        steps = read_d4rl(file)
        # d3rlpy has D4RL's names and, since its release 1.1, their meaning. It always adds this.
        if version is None and "discrete_action" in file:
            finals = {"": {"last of its run": int(steps.last.sum())}}
            return as_transitions(_rewards_a_row_late(steps), path).replace(left_out=finals)
        return as_transitions(steps, path)


def _rewards_a_row_late(stored: Steps) -> Steps:
    """Return the steps of episodes that end in a row for the final state, as up to release 1.0."""
    rows = np.flatnonzero(~stored.last)
    return Steps(
        take(stored.state, rows),
        take(stored.action, rows),
        stored.reward[rows + 1],
        take(stored.state, rows + 1),
        stored.terminal[rows + 1],
        stored.last[rows + 1],
    )


def _by_episode(file: Any) -> Steps:
    numbers = range(int(file["num_episodes"][()]))
    states = join_parts([_states(file, f"observations_{number}") for number in numbers])
    actions = np.concatenate([file[f"actions_{number}"][()] for number in numbers])
    rewards = [file[f"rewards_{number}"][()] for number in numbers]
    lengths = [len(episode) for episode in rewards]
    ended = np.repeat([bool(file[f"terminated_{number}"][()]) for number in numbers], lengths)
    last = last_steps(lengths)
    return Steps.in_a_row(states, {"": actions}, np.concatenate(rewards), ended & last, last)


def _states(file: Any, name: str) -> Parts:
    states = {"": file[name][()]} if name in file else {}
    while (part := f"{name}_{len(states)}") in file:
        states[f"x{len(states)}"] = file[part][()]
    return states
