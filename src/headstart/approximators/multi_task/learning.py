"""`MultiTaskFeatures`: the approximator that makes FQI multi-task (Lazaric 2008, Algorithm 9)."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from headstart.approximators.base import Inputs
from headstart.approximators.design import Design, task_means, tasks_of
from headstart.approximators.features import FeatureMap, dense, expand, place
from headstart.approximators.gaussian_kernel import KernelFeatures, affordable_rank
from headstart.approximators.kernel_choice import KernelChoice
from headstart.approximators.kernel_ridge import check_rank, within
from headstart.approximators.linear import LinearQ, check_penalty, count_features, linear_q
from headstart.approximators.multi_task.shared import SharedFeatures
from headstart.approximators.multi_task.solvers import CoupledRidge, TraceNorm, task_covariance
from headstart.approximators.multi_task.validation import TOLERANCE, Validation
from headstart.arrays import Bools, Floats
from headstart.data.labels import groups
from headstart.errors import ConvergenceWarning, HeadstartError


@dataclass(frozen=True)
class MultiTaskFeatures:
    """Multi-task feature learning over the rows' tasks. What is None is chosen from the data.

    Args:
        features: A feature map, for linear feature learning (Algorithm 10). Without one the
            features come from a Gaussian kernel (Algorithm 11).
        lengths: As for `KernelRidge`, like `action_similarity`, `centre` and `max_rank`.
        penalty: The weight λ of the squared trace norm.
        refit: Use feature learning only to find how the tasks covary, and fit them by ridge
            regression under that covariance. This undoes the trace norm's shrinkage.
        tolerance: How far above its least value the objective may stay, as a share.
    """

    features: FeatureMap | None = None
    lengths: ArrayLike | None = None
    penalty: float | None = None
    action_similarity: ArrayLike | None = None
    centre: bool = True
    refit: bool = True
    max_rank: int = 500
    tolerance: float = 1e-4

    def __post_init__(self) -> None:
        check_rank(self.max_rank)
        if self.penalty is not None:
            check_penalty(self.penalty)
        if self.penalty == 0 or not self.tolerance > 0:
            raise HeadstartError("Feature learning needs a `penalty` and a `tolerance` above 0.")
        if self.features is not None and self.lengths is not None:
            raise HeadstartError("Give `features` or a kernel's `lengths`, but not both.")

    def bind(self, inputs: Inputs, rng: np.random.Generator, n_threads: int) -> "MultiTaskFitter":
        """Prepare for repeated fits on these inputs."""
        return MultiTaskFitter(self, inputs, rng)


class MultiTaskFitter:
    """Multi-task feature learning bound to its inputs.

    Only the rows marked `own` guide the choice of kernel and penalties. A row borrowed from
    another task is a copy: it would predict its held-out original, and pass noise off as signal.
    """

    steady = True

    def __init__(
        self,
        settings: MultiTaskFeatures,
        inputs: Inputs,
        rng: np.random.Generator,
        own: Bools | None = None,
    ) -> None:
        self._settings, self._inputs, self._rng = settings, inputs, rng
        self._own = inputs if own is None else replace(inputs, weight=inputs.weight * own)
        self._task = tasks_of(inputs)
        self._rows = groups(self._task)
        # A feature map needs only the kernel's part for actions, so any lengths will do.
        lengths = settings.lengths if settings.features is None else 1.0
        self._choose = KernelChoice(self._own, lengths, settings.action_similarity, rng)
        self._tunes = settings.penalty is None or settings.refit
        self.n_adaptations = 3 if self._tunes or not self._choose.is_fixed else 1
        self.penalty, self.ridge, self.blend = settings.penalty or 0.0, 0.0, 0.5

    def adapt(self, targets: Floats, *, last: bool) -> None:
        """Choose the kernel, the penalties and the tasks' covariance for these targets."""
        settings, inputs, centred = self._settings, self._inputs, self._centre(targets)
        self.kernel = kernel = self._choose(centred)
        self._basis = self._make_basis(kernel.lengths)
        phi = self._basis(inputs.features)
        if self._tunes:
            validation = Validation(phi, kernel.action_root, self._own, centred, self._rng)
            if settings.penalty is None:
                start = self.penalty or kernel.noise / np.sqrt(len(self._rows))
                self.penalty = validation.choose_penalty(start)
            if settings.refit:
                self.ridge, self.blend = validation.choose_refit(
                    self.penalty, kernel.task_similarity, self.ridge or kernel.noise, self.blend
                )
            del validation  # It is as large as the design that comes next.
        self._design = Design(phi, kernel.action_root, inputs)
        self._next = [self._basis(inputs.next_features[rows]) for rows in self._rows]
        self._learner, self._refitter = TraceNorm(self._design), CoupledRidge(self._design)
        self._targets = self._design.targets(centred)
        if settings.refit:
            learned = self._learner.solve(self._targets, self.penalty, TOLERANCE).weights
            self._omega = task_covariance(learned, kernel.task_similarity, self.blend)

    def fit(self, targets: Floats) -> Floats:
        """Fit the targets, and return each action's value at each row's next state."""
        before, self._targets = self._targets, self._design.targets(self._centre(targets))
        # Precision is wasted while the targets still move, and needed for them to come to rest.
        moved = np.linalg.norm(self._targets - before) / (np.linalg.norm(before) + 1e-300) or 1e-2
        if self._settings.refit:
            tolerance = float(np.clip(0.2 * moved, 1e-7, 5e-3))
            self._solution = self._refitter.solve(self._targets, self._omega, self.ridge, tolerance)
        else:
            tolerance = min(self._settings.tolerance, float(max(moved**2, 1e-9)))
            self._solution = self._learner.solve(self._targets, self.penalty, tolerance)
        values = np.empty((len(targets), self._inputs.n_actions))
        for task, weights in enumerate(self._design.per_action(self._solution.weights)):
            values[self._rows[task]] = self._next[task] @ weights.T + self._offsets[task]
        return within(values, targets) if self._settings.centre else values

    def q_function(self) -> SharedFeatures:
        """Return the latest fit of every task."""
        if not self._solution.converged:
            warnings.warn(
                "Multi-task feature learning stopped short of its tolerance. "
                "Try a larger penalty, or features of more even scale.",
                ConvergenceWarning,
                stacklevel=2,
            )
        own = zip(self._design.per_action(self._solution.weights), self._offsets, strict=True)
        tasks = [self._basis.q_function(weights.T, float(offset)) for weights, offset in own]
        return SharedFeatures.of(tasks, self._solution.weights)

    def _centre(self, targets: Floats) -> Floats:
        self._offsets = task_means(targets, self._task, self._inputs.weight) * self._settings.centre
        return targets - self._offsets[self._task]

    def _make_basis(self, lengths: Floats) -> "KernelFeatures | _GivenFeatures":
        inputs, features = self._inputs, self._settings.features
        if features is None:
            rank = affordable_rank(inputs, self._settings.max_rank)
            return KernelFeatures(inputs.features, lengths, rank, self._rng)
        features = place(features, inputs.features)
        size = count_features(features, inputs.features)
        if (most := affordable_rank(inputs, size)) < size:
            raise HeadstartError(
                f"On this many rows, multi-task learning has room for {most:,} features, and the "
                f"map gives {size:,}. Use a coarser one."
            )
        return _GivenFeatures(features)


@dataclass(frozen=True)
class _GivenFeatures:
    features: FeatureMap

    def __call__(self, states: Floats) -> Floats:
        return dense(expand(self.features, states))

    def q_function(self, weights: Floats, offset: float) -> LinearQ:
        return linear_q(self.features, np.ascontiguousarray(weights), offset)
