"""Values from elsewhere, put into a learner's own weights so that compiled loops can read them."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.sparse.linalg import lsqr

from headstart.approximators.features import TileCoding, expand
from headstart.arrays import Floats
from headstart.errors import HeadstartError
from headstart.learners.online.task import Table, Task
from headstart.mdp.solvers import Solution

Values = Any
"""Values of states, or of states and actions: a number, an array with a row for each state of a
finite task, a `Solution`, a fitted learner or policy, or a function of states."""


def read(values: Values, states: Floats, n_actions: int | None = None) -> Floats:
    """Return the values at some states, with a column for each action if their number is given."""
    values = values.q if isinstance(values, Solution) else getattr(values, "q_values", values)
    table = np.array(values(states) if callable(values) else values, dtype=np.float64)
    table = np.full((len(states), 1), table) if table.ndim == 0 else table.reshape(len(table), -1)
    n_actions = n_actions or table.shape[1]
    if table.shape not in ((len(states), 1), (len(states), n_actions)):
        raise HeadstartError(
            f"The values have shape {table.shape}, but there are {len(states):,} states and "
            f"{n_actions} actions. Give a function of states, or map the other task onto this one."
        )
    return np.broadcast_to(tidy(table), (len(states), n_actions)).copy()


def tidy(table: Floats) -> Floats:
    """Return finite values, in which a barred action (-∞) is just below the worst allowed one."""
    if (barred := table == -np.inf).any():
        worst = np.where(barred, np.inf, table).min(axis=1, keepdims=True)
        table = np.where(barred, np.where(worst == np.inf, 0.0, worst - 1e-9), table)
    if not np.isfinite(table).all():
        raise HeadstartError("The values must be finite numbers.")
    return table


def probes(task: Task) -> Floats:
    """Return the states at which values are read: with tile coding, the centre of each tile."""
    tiles = task.features
    if task.is_finite or not isinstance(tiles, TileCoding):
        return task.states
    n_columns = task.states.shape[1]
    tiling, *index = np.indices((tiles.n_tilings, *[tiles.n_tiles + 1] * n_columns))
    shift = tiles.shifts(n_columns)[tiling.ravel()]
    share = np.clip((np.reshape(index, (n_columns, -1)).T + 0.5 - shift) / tiles.n_tiles, 0, 1)
    low, high = np.asarray(tiles.low), np.asarray(tiles.high)
    return np.asarray(low + share * (high - low))


def as_weights(table: Floats, task: Task) -> Floats:
    """Return the weights that best give a table of values read at the task's `probes`."""
    if isinstance(task.features, Table):
        return np.ascontiguousarray(table)
    if isinstance(task.features, TileCoding) and not task.is_finite:
        return np.ascontiguousarray(table / task.features.n_tilings)
    phi = expand(task.features, task.states)
    if issparse(phi):
        return np.column_stack([lsqr(phi, column, atol=1e-10, btol=1e-10)[0] for column in table.T])
    return np.ascontiguousarray(np.linalg.lstsq(phi, table, rcond=1e-6)[0])
