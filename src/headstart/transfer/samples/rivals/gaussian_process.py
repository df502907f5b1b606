"""Gaussian processes of one quantity in several tasks, at a cost linear in the rows.

The tasks share a squared-exponential kernel with a length for each column. It is expanded on a
common set of inducing rows, which makes each task's process a Bayesian linear regression.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from headstart.approximators.features import gaussian
from headstart.arrays import Floats

TUNING_TASKS, TUNING_ROWS, TUNING_STEPS = 3, 96, 15
NOISE_RATIOS = np.logspace(-4, 3, 15)
"""The candidates for a task's noise variance over its signal variance."""
LEAST_VARIANCE = 1e-6


def fit_lengths(tasks: Sequence[tuple[Floats, Floats]], rng: np.random.Generator) -> Floats:
    """Return the lengths of greatest marginal likelihood on some rows of the first few tasks."""
    samples = []
    for x, y in [task for task in tasks if len(task[1])][:TUNING_TASKS]:
        rows = rng.permutation(len(y))[:TUNING_ROWS]
        if y[rows].std() ** 2 > LEAST_VARIANCE:
            samples.append((x[rows] - x[rows].mean(axis=0), y[rows] - y[rows].mean()))
    width = tasks[0][0].shape[1]
    start = np.concatenate([np.full(width, np.log(width) / 2), np.full(len(samples), -2.0)])
    bounds = [(-2.5, 5.0)] * width + [(-8.0, 6.0)] * len(samples)
    options = {"maxfun": TUNING_STEPS, "ftol": 1e-3}
    best = minimize(evidence_loss, start, (samples,), jac=True, bounds=bounds, options=options)
    return np.asarray(np.exp(best.x[:width]))


def evidence_loss(logs: Floats, samples: Sequence[tuple[Floats, Floats]]) -> tuple[float, Floats]:
    """Return −2 log marginal likelihood per row and its gradient, at the best signal variances.

    `logs` holds the log of each length, then of each task's ratio of noise to signal.
    """
    width = len(logs) - len(samples)
    loss, slope = 0.0, np.zeros(len(logs))
    for task, (x, y) in enumerate(samples):
        z, noise = x / np.exp(logs[:width]), np.exp(logs[width + task])
        similarity = gaussian(z, z, np.ones(width))
        root = np.linalg.cholesky(similarity + noise * np.eye(len(y)))
        whiten = lapack.dtrtri(root, lower=True)[0]
        precision = whiten.T @ whiten
        alpha = precision @ y
        loss += len(y) * np.log(y @ alpha) + 2 * np.log(root.diagonal()).sum()
        pull = precision - len(y) / (y @ alpha) * np.outer(alpha, alpha)
        slope[width + task] = noise * pull.trace()
        pull *= similarity
        slope[:width] += 2 * (pull.sum(axis=1) @ z**2 - (z * (pull @ z)).sum(axis=0))
    n_rows = sum(len(y) for _, y in samples) or 1
    return loss / n_rows, slope / n_rows


class Process:
    """One task's posterior, with the signal and noise variances of greatest marginal likelihood."""

    def __init__(self, features: Floats, y: Floats) -> None:
        self.offset = y.mean()
        centred = y - self.offset
        spectrum, axes = np.linalg.eigh(features.T @ features)
        projected = axes.T @ (features.T @ centred)
        damped = np.maximum(spectrum, 0) + NOISE_RATIOS[:, None]
        unexplained = centred @ centred - (projected**2 / damped).sum(axis=1)
        noise = np.maximum(unexplained / len(y), LEAST_VARIANCE)
        best = np.argmin(
            len(y) * np.log(noise) + np.log(damped / NOISE_RATIOS[:, None]).sum(axis=1)
        )
        self.noise = float(noise[best])
        self._coefficients = axes @ (projected / damped[best])
        self._spread = axes * np.sqrt(self.noise / damped[best])

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """Return the posterior mean and variance of the noise-free function."""
        spread = features @ self._spread
        return self.offset + features @ self._coefficients, np.einsum("ij,ij->i", spread, spread)
