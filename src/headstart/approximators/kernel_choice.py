"""Choosing a kernel's lengths by marginal likelihood.

The targets are taken as a Gaussian process with covariance proportional to

    exp(−½‖(s − s′)/lengths‖²) · (c + (1 − c)[a = a′]) · (p + (1 − p)[t = t′]) + noise·I

for actions a and tasks t. The likelihood is summed over a few neighbourhoods of rows. That costs
the same at any size, and unlike a random sample it sees the data at their true density.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.special import expit

from headstart.approximators.base import Inputs
from headstart.approximators.design import invert_from, tasks_of
from headstart.approximators.features import gaussian, per_column
from headstart.approximators.gaussian_kernel import GaussianKernel
from headstart.arrays import Floats, Ints
from headstart.errors import HeadstartError

N_NEIGHBOURHOODS = 6
NEIGHBOURHOOD_ROWS = 160
NEIGHBOURHOOD_TASKS = 6
PRIOR_DEVIATION = 2.0
"""Of each parameter on its log or logit scale: it only matters when there are few rows."""


@dataclass(frozen=True)
class Neighbourhood:
    """Some rows: their standardised states and targets, and which pairs differ in what."""

    states: Floats
    targets: Floats
    weight: Floats
    other_action: Floats
    other_task: Floats


class KernelChoice:
    """Gives the kernel for each new set of targets: the user's, or else the likeliest."""

    def __init__(
        self,
        inputs: Inputs,
        lengths: ArrayLike | None,
        action_similarity: ArrayLike | None,
        rng: np.random.Generator,
    ) -> None:
        self._inputs, self._rng = inputs, rng
        self._lengths = None if lengths is None else per_column(lengths, inputs.features, "lengths")
        if self._lengths is not None and not (self._lengths > 0).all():
            raise HeadstartError("The `lengths` must be above 0.")
        self._similarity = _check_similarity(action_similarity, inputs.n_actions)
        self.is_fixed = lengths is not None
        low, self._middle, high = np.quantile(inputs.features, [0.05, 0.5, 0.95], axis=0)
        # A few wild values must not set a column's scale.
        spread = np.minimum(inputs.features.std(axis=0), np.where(high > low, high - low, np.inf))
        varies = np.ptp(inputs.features, axis=0) > 0
        self._spread = np.where(varies, spread, 1.0)
        # Log lengths in standard deviations, then logit c, logit p and log noise.
        typical = 0.5 * np.log(max(varies.sum(), 1))
        self._prior = np.array([*[typical] * len(spread), 0.0, 0.0, -2.0])
        self._parameters = self._prior

    def __call__(self, centred_targets: Floats) -> GaussianKernel:
        """Return the kernel for targets whose mean within each task is 0."""
        identity, given = np.eye(self._inputs.n_actions), self._similarity
        if self._lengths is not None:
            return GaussianKernel(self._lengths, identity if given is None else given)
        self._maximise_likelihood(centred_targets)
        c, p = expit(self._parameters[-3:-1])
        return GaussianKernel(
            np.exp(self._parameters[:-3]) * self._spread,
            c + (1 - c) * identity if given is None else given,
            float(np.exp(self._parameters[-1])),
            float(p),
        )

    def _maximise_likelihood(self, targets: Floats) -> None:
        inputs, task = self._inputs, tasks_of(self._inputs)
        states = (inputs.features - self._middle) / self._spread
        parts = [
            Neighbourhood(
                states[rows],
                targets[rows],
                inputs.weight[rows],
                1.0 * (inputs.action[rows, None] != inputs.action[rows]),
                1.0 * (task[rows, None] != task[rows]),
            )
            for rows in self._neighbourhoods(states / np.exp(self._parameters[:-3]), task)
        ]
        if not any(np.ptp(part.targets) > 0 for part in parts):
            return
        n_rows = sum(len(part.targets) for part in parts)

        def objective(parameters: Floats) -> tuple[float, Floats]:
            value, gradient = negative_log_likelihood(parameters, parts)
            excess = (parameters - self._prior) / PRIOR_DEVIATION
            value, gradient = value + excess @ excess / 2, gradient + excess / PRIOR_DEVIATION
            return value / n_rows, gradient / n_rows

        bounds = [(-5, 7)] * (len(self._prior) - 3) + [(-6, 9), (-6, 6), (-9, 5)]
        options = {"maxfun": 40, "ftol": 1e-4, "gtol": 1e-3}
        self._parameters = minimize(
            objective, self._parameters, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x

    def _neighbourhoods(self, states: Floats, task: Ints) -> list[Ints]:
        free = self._inputs.weight > 0
        found: list[Ints] = []
        while free.any() and len(found) < N_NEIGHBOURHOODS:
            tasks = self._rng.permutation(np.flatnonzero(np.bincount(task[free])))
            rows = np.flatnonzero(free & np.isin(task, tasks[:NEIGHBOURHOOD_TASKS]))
            # Thinned, or on a long log a neighbourhood would be too small to show any trend.
            rows = self._rng.permutation(rows)[: 10 * NEIGHBOURHOOD_ROWS]
            distance = ((states[rows] - states[rows[0]]) ** 2).sum(axis=1)
            found.append(rows[np.argsort(distance, kind="stable")[:NEIGHBOURHOOD_ROWS]])
            free[found[-1]] = False
        return found


def negative_log_likelihood(parameters: Floats, parts: list[Neighbourhood]) -> tuple[float, Floats]:
    """Return ½(n log yᵀK⁻¹y + log|K|) and its gradient; the signal's variance is profiled out."""
    lengths, noise = np.exp(parameters[:-3]), np.exp(parameters[-1])
    c, p = expit(parameters[-3:-1])
    solved, fit, log_determinant = [], 0.0, 0.0
    for part in parts:
        signal = gaussian(part.states, part.states, lengths)
        signal *= (1 - (1 - c) * part.other_action) * (1 - (1 - p) * part.other_task)
        root = lapack.dpotrf(signal + np.diag(noise / part.weight + 1e-9), lower=True)[0]
        log_determinant += 2 * np.log(np.diag(root)).sum()
        inverse = invert_from(root)
        alpha = inverse @ part.targets
        fit += float(alpha @ part.targets)
        solved.append((signal, inverse, alpha))
    n_rows = sum(len(part.targets) for part in parts)
    gradient = np.zeros(len(parameters))
    for part, (signal, inverse, alpha) in zip(parts, solved, strict=True):
        by_entry = (inverse - np.outer(alpha * (n_rows / fit), alpha)) / 2
        gradient[-1] += np.diag(by_entry) @ (noise / part.weight)
        by_entry *= signal
        scaled = part.states / lengths
        gradient[:-3] += 2 * (by_entry.sum(axis=0) @ scaled**2)
        gradient[:-3] -= 2 * (scaled * (by_entry @ scaled)).sum(axis=0)
        gradient[-3] += (1 - c) * np.vdot(by_entry, part.other_action)
        gradient[-2] += (1 - p) * np.vdot(by_entry, part.other_task)
    return float(n_rows * np.log(fit) + log_determinant) / 2, gradient


def _check_similarity(similarity: ArrayLike | None, n_actions: int) -> Floats | None:
    if similarity is None:
        return None
    matrix = np.asarray(similarity, dtype=np.float64)
    if matrix.ndim == 0:
        matrix = matrix + (1 - matrix) * np.eye(n_actions)
    if (
        matrix.shape != (n_actions, n_actions)
        or not np.allclose(matrix, matrix.T)
        or np.linalg.eigvalsh(matrix)[0] < -1e-9
    ):
        raise HeadstartError(
            "`action_similarity` must be a number from 0 to 1, or a positive semidefinite "
            f"matrix with a row and a column for each of the {n_actions} actions."
        )
    return matrix
