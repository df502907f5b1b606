"""The linear regressions beside the networks: a shared trend, and one unit's correction."""

import numpy as np
from scipy.special import softmax

from headstart.approximators.network import Singles
from headstart.arrays import Bools, Floats

PENALTIES = 10 ** np.arange(-3, 2.1, 0.5)
"""As multiples of the mean square of a row of the basis."""
SURPRISE = 3.0
"""The prior, in nats, against each way in which a unit might differ."""


def linear_trend(
    inputs: Singles, outcomes: Floats, is_binary: Bools, n_inputs: int | None
) -> tuple[Floats, Floats]:
    """Return a ridge regression of each outcome on the first inputs, and its errors' size."""
    trend, scale = np.zeros((inputs.shape[1], outcomes.shape[1])), np.zeros(outcomes.shape[1])
    known = ~np.isnan(outcomes)
    scale[is_binary & known.any(axis=0)] = 1
    patterns: dict[bytes, list[int]] = {}
    for outcome in np.flatnonzero(~is_binary & known.any(axis=0)).tolist():
        patterns.setdefault(known[:, outcome].tobytes(), []).append(outcome)
    for alike in patterns.values():
        rows = known[:, alike[0]]
        x, y = inputs[rows, :n_inputs].astype(np.float64), outcomes[rows][:, alike]
        level = np.median(y, axis=0)
        slopes = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ (y - level))
        trend[:n_inputs, alike], scale[alike] = slopes, (y - level - x @ slopes).std(axis=0)
        trend[0, alike] += level
    return trend, scale


def shrunk_regression(
    basis: Floats, errors: Floats, weight: Floats, prediction: Floats, n_hidden: int
) -> Floats:
    """Return the coefficients of a network's errors, on its last hidden layer and then its inputs.

    Few rows can support only a simple correction. So a shift, a shift and a gain on the
    `prediction`, those with the inputs, and everything, are averaged by their marginal likelihood,
    along with no correction at all.
    """
    every, weighted = np.eye(basis.shape[1]), basis.T * weight
    gram, moments, total = weighted @ basis, weighted @ errors, float(weight @ errors**2)
    constant, inputs = every[:, n_hidden], every[:, n_hidden + 1 :]
    predicted = basis @ prediction
    gain = (prediction - predicted.mean() * constant) / (predicted.std() + 1e-9)
    ways = [np.column_stack([constant, gain, inputs][:count]) for count in (1, 2, 3)] + [every]

    evidence, fits = [SURPRISE - len(errors) / 2 * np.log(total + 1e-12)], [0 * constant]
    for directions in ways:
        eigenvalues, axes = np.linalg.eigh(directions.T @ gram @ directions)
        eigenvalues, axes = eigenvalues.clip(0), directions @ axes
        along, penalties = (
            moments @ axes,
            eigenvalues.sum() / len(errors) * PENALTIES[:, None] + 1e-12,
        )
        left = (total - (along**2 / (eigenvalues + penalties)).sum(axis=1)).clip(1e-12)
        each = -(len(errors) * np.log(left) + np.log1p(eigenvalues / penalties).sum(axis=1)) / 2
        evidence += list(each - np.log(len(PENALTIES)))
        fits += list(along / (eigenvalues + penalties) @ axes.T)
    return np.asarray(softmax(evidence) @ np.array(fits))
