"""The design matrices Z_t of regressions on states and actions, one for each task t.

A row of Z_t is √weight · L[a] ⊗ φ(s), where LLᵀ says how alike the actions are. Only φ(s) is
stored, in a block for each task and action. Weights W hold one task in each row.

A block with more rows than features is replaced by a square one with the same normal equations.
So a solver can always work with Z_t Z_tᵀ, and its steps cost no more on long logs than on short.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from headstart.approximators.base import Inputs
from headstart.approximators.linear import add_ridge
from headstart.arrays import Bools, Floats, Ints
from headstart.data.labels import groups


@dataclass(frozen=True)
class _Block:
    task: int
    action: int
    rows: Ints
    """Where the block's rows are among the inputs."""
    span: slice
    """Where they are among the design's rows."""
    matrix: Floats
    squeeze: Floats | None
    """For a replaced block, what turns Φᵀy into its targets."""


class Design:
    """Every task's design matrix.

    Args:
        phi: The state features of each row.
        action_root: The matrix L.
        inputs: The rows' actions, weights and tasks.
        keep: The rows to use; by default all.
    """

    def __init__(
        self, phi: Floats, action_root: Floats, inputs: Inputs, keep: Bools | None = None
    ) -> None:
        task = tasks_of(inputs)
        self._phi, self._root, self._weight = phi, action_root, inputs.weight
        self.n_tasks = int(task.max()) + 1
        self.shape = (self.n_tasks, action_root.shape[1] * phi.shape[1])
        used = np.flatnonzero((inputs.weight > 0) & (True if keep is None else keep))
        code = task[used] * inputs.n_actions + inputs.action[used]
        self._blocks: list[_Block] = []
        self.n_rows = 0
        sizes = np.zeros(self.n_tasks, dtype=np.int64)
        for number, members in enumerate(groups(code)):
            if len(members):
                block = self._block(*divmod(number, inputs.n_actions), used[members])
                self._blocks.append(block)
                self.n_rows = block.span.stop
                sizes[block.task] += len(block.matrix)
        self.spans = [slice(*ends) for ends in pairwise([0, *np.cumsum(sizes).tolist()])]
        self._inverses: tuple[float, list[Floats]] = (np.nan, [])

    def targets(self, values: Floats) -> Floats:
        """Return the design's targets, from one value for each row of the inputs."""
        targets = np.empty(self.n_rows)
        for block in self._blocks:
            weight, own = self._weight[block.rows], values[block.rows]
            if block.squeeze is None:
                targets[block.span] = np.sqrt(weight) * own
            else:
                targets[block.span] = block.squeeze @ ((weight * own) @ self._phi[block.rows])
        return targets

    def per_action(self, weights: Floats) -> Floats:
        """Return the weights of φ(s) itself, indexed by task, action and feature."""
        return self._root @ weights.reshape(len(weights), self._root.shape[1], -1)

    def times(self, weights: Floats) -> Floats:
        """Return Z_t w_t for every task, end to end."""
        own, product = self.per_action(weights), np.empty(self.n_rows)
        for block in self._blocks:
            np.dot(block.matrix, own[block.task, block.action], out=product[block.span])
        return product

    def transposed_times(self, values: Floats) -> Floats:
        """Return Z_tᵀ α_t for every task, one in each row."""
        own = np.zeros((self.n_tasks, len(self._root), self._phi.shape[1]))
        for block in self._blocks:
            np.dot(values[block.span], block.matrix, out=own[block.task, block.action])
        return (self._root.T @ own).reshape(self.shape)

    def solve(self, values: Floats, penalty: float) -> Floats:
        """Return (Z_t Z_tᵀ + penalty·I)⁻¹ y_t for every task, end to end."""
        if penalty != self._inverses[0]:
            self._inverses = penalty, [invert(add_ridge(gram, penalty)) for gram in self.grams]
        solved = np.empty(self.n_rows)
        for span, inverse in zip(self.spans, self._inverses[1], strict=True):
            np.dot(inverse, values[span], out=solved[span])
        return solved

    @cached_property
    def grams(self) -> list[Floats]:
        """Z_t Z_tᵀ for every task."""
        return [self._gram(task) for task in range(self.n_tasks)]

    def products(self, task: int, phi: Floats, action: Ints) -> Floats:
        """Return the inner products of other states and actions with one task's rows."""
        own_phi, own_action = self._rows(task)
        return np.asarray(phi @ own_phi.T * (self._root[action] @ self._root[own_action].T))

    def _gram(self, task: int) -> Floats:
        phi, action = self._rows(task)
        return np.asarray(phi @ phi.T * (self._root[action] @ self._root[action].T))

    def _rows(self, task: int) -> tuple[Floats, Ints]:
        blocks = [block for block in self._blocks if block.task == task]
        actions = np.array([block.action for block in blocks], dtype=np.int64)
        return (
            np.concatenate([self._phi[:0], *(block.matrix for block in blocks)]),
            np.repeat(actions, [len(block.matrix) for block in blocks]),
        )

    def _block(self, task: int, action: int, rows: Ints) -> _Block:
        matrix, squeeze = self._phi[rows] * np.sqrt(self._weight[rows, None]), None
        if len(matrix) > 1.2 * matrix.shape[1]:
            squares, axes = np.linalg.eigh(matrix.T @ matrix)
            real = squares > 1e-13 * squares[-1]
            lengths, axes = np.sqrt(squares[real, None]), np.ascontiguousarray(axes.T[real])
            matrix, squeeze = lengths * axes, axes / lengths
        span = slice(self.n_rows, self.n_rows + len(matrix))
        return _Block(task, action, rows, span, matrix, squeeze)


def tasks_of(inputs: Inputs) -> Ints:
    """Return each row's task; rows without one are all of task 0."""
    return np.zeros(len(inputs.action), dtype=np.int64) if inputs.task is None else inputs.task


def task_means(values: Floats, task: Ints, weight: Floats) -> Floats:
    """Return each task's weighted mean, or 0 where it has no weight."""
    return np.bincount(task, weight * values) / np.maximum(np.bincount(task, weight), 1e-300)


def invert(matrix: Floats) -> Floats:
    """Return the inverse of a positive definite matrix."""
    return invert_from(lapack.dpotrf(matrix, lower=True)[0]) if len(matrix) else matrix


def invert_from(root: Floats) -> Floats:
    """Return the inverse of the matrix whose lower Cholesky factor is `root`."""
    lower = lapack.dpotri(root, lower=True)[0]
    return np.asarray(lower + np.tril(lower, -1).T)
