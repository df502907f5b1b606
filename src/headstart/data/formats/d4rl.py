"""D4RL's HDF5 layout: one array for each of the states, actions, rewards and flags."""

from typing import Any

import numpy as np

from headstart.data.columns import same_states
from headstart.data.formats.steps import Steps

ARRAYS = ("observations", "actions", "rewards", "terminals")


def read_d4rl(file: Any) -> Steps:
    """Return the steps of a file in which each reward stands beside its action."""
    states, actions, rewards, terminals = (file[name][()] for name in ARRAYS)
    terminal = terminals.reshape(-1) != 0
    last = terminal.copy()
    for name in ("timeouts", "episode_terminals"):
        if name in file:
            last |= file[name][()].reshape(-1) != 0
    if "next_observations" not in file:
        return Steps.in_a_row({"": states}, {"": actions}, rewards, terminal, last)
    following = file["next_observations"][()]
    flat = (side.reshape(len(side), -1) for side in (following[:-1], states[1:]))
    last |= np.append(~same_states(*flat), True)
    return Steps({"": states}, {"": actions}, rewards, {"": following}, terminal, last)
