"""The forward and backward passes of a small network, and Adam's update.

The network has two hidden layers and a linear path beside them:

    h₁ = g(x W₁),   h₂ = g(h₁ W₂),   output = h₂ W₃ + x W₄,   g(u) = u (1 + u / √(1 + u²)) / 2.

Its biases are weights like the rest, because the first input and the first of h₁ are always 1.
"""

import numpy as np
from numpy.typing import NDArray

from headstart.arrays import Floats, Ints
from headstart.compiled import fast_kernel

Singles = NDArray[np.float32]

SQUARED, LOGISTIC, SCALED, RELATIVE = range(4)
"""The losses. Each has the target's conditional mean as its minimum, so a rare loss counts in
full. SCALED divides an error by its expected size, which the network learns as a further output,
and RELATIVE by the size of the prediction."""
LEAST_LOG_SCALE, MOST_LOG_SCALE = -5.0, 3.0

ONE, HALF = np.float32(1), np.float32(0.5)


@fast_kernel
def layers(weights: Singles, shape: tuple[int, int, int]) -> tuple[Singles, ...]:
    """Return views of W₁, W₂, W₃ and W₄, and of whatever follows them."""
    n_inputs, width, n_outputs = shape
    a = n_inputs * width
    b = a + width * width
    c = b + width * n_outputs
    d = c + n_inputs * n_outputs
    return (
        weights[:a].reshape(n_inputs, width),
        weights[a:b].reshape(width, width),
        weights[b:c].reshape(width, n_outputs),
        weights[c:d].reshape(n_inputs, n_outputs),
        weights[d:].reshape(1, -1),
    )


@fast_kernel
def _activate(values: Singles, slopes: Singles) -> None:
    """Apply g in place, and keep its derivative."""
    flat, slope = values.ravel(), slopes.ravel()
    for at in range(len(flat)):
        u = flat[at]
        root = ONE / np.sqrt(ONE + u * u)
        gate = HALF + HALF * u * root
        flat[at] = u * gate
        slope[at] = gate + HALF * u * root * root * root


@fast_kernel
def _hidden(x: Singles, first: Singles, second: Singles, work: Singles) -> None:
    """Fill `work` with h₁, its slopes, h₂ and its slopes."""
    np.dot(x, first, work[0])
    _activate(work[0], work[1])
    for row in range(len(x)):
        work[0, row, 0], work[1, row, 0] = 1, 0
    np.dot(work[0], second, work[2])
    _activate(work[2], work[3])


@fast_kernel
def forward(
    weights: Singles, shape: tuple[int, int, int], x: Singles, outputs: Singles, hidden: Singles
) -> None:
    """Fill `outputs`, and `hidden` with h₂ unless it is empty."""
    first, second, third, direct, _ = layers(weights, shape)
    block = min(256, len(x))
    work = np.empty((4, block, shape[1]), x.dtype)
    for start in range(0, len(x), 256):
        rows = x[start : start + 256]
        if len(rows) < block:
            work = np.empty((4, len(rows), shape[1]), x.dtype)
        _hidden(rows, first, second, work)
        np.dot(work[2], third, outputs[start : start + 256])
        _add(outputs[start : start + 256], np.dot(rows, direct))
        if len(hidden):
            hidden[start : start + 256] = work[2]


@fast_kernel
def forward_by_row(weights: Floats, shape: tuple[int, int, int], x: Floats) -> Floats:
    """Return the outputs without BLAS, whose last bits for one row depend on the other rows."""
    first, second, third, direct, _ = layers(weights, shape)  # type: ignore[arg-type]
    outputs, work = np.zeros((len(x), shape[2])), np.empty((3, shape[1]))
    lower, upper, slopes = work[0], work[1], work[2]
    for row in range(len(x)):
        work[:2] = 0
        _add_product(lower, x[row], first)
        _activate(lower, slopes)
        lower[0] = 1
        _add_product(upper, lower, second)
        _activate(upper, slopes)
        _add_product(outputs[row], upper, third)
        _add_product(outputs[row], x[row], direct)
    return outputs


@fast_kernel
def _add_product(total: np.ndarray, vector: np.ndarray, matrix: np.ndarray) -> None:
    whole = len(vector) - len(vector) % 4
    for k in range(0, whole, 4):
        a, b, c, d = vector[k], vector[k + 1], vector[k + 2], vector[k + 3]
        for at in range(len(total)):
            total[at] += (a * matrix[k, at] + b * matrix[k + 1, at]) + (
                c * matrix[k + 2, at] + d * matrix[k + 3, at]
            )
    for k in range(whole, len(vector)):
        for at in range(len(total)):
            total[at] += vector[k] * matrix[k, at]


@fast_kernel
def _add(values: Singles, more: Singles) -> None:
    flat, extra = values.ravel(), more.ravel()
    for at in range(len(flat)):
        flat[at] += extra[at]


@fast_kernel
def _multiply(values: Singles, factors: Singles) -> None:
    flat, factor = values.ravel(), factors.ravel()
    for at in range(len(flat)):
        flat[at] *= factor[at]


@fast_kernel
def _differentiate(outputs: Singles, targets: Singles, rows: Ints, losses: Ints) -> None:
    """Replace the outputs by the loss's derivatives. An unknown target teaches nothing."""
    for at, row in enumerate(rows):
        spare = len(losses)
        for column, loss in enumerate(losses):
            target, output = targets[row, column], outputs[at, column]
            known = not np.isnan(target)
            slope = output - target
            if loss == LOGISTIC:
                slope = np.float32(4) * (ONE / (ONE + np.exp(-output)) - target)
            elif loss == RELATIVE:
                slope /= ONE + np.abs(output)
            elif loss == SCALED:
                log_scale = outputs[at, spare]
                slope *= np.exp(-max(log_scale, np.float32(LEAST_LOG_SCALE)))
                excess = min(np.abs(slope), np.float32(20)) - ONE
                stuck = log_scale < LEAST_LOG_SCALE and excess < 0
                outputs[at, spare] = np.float32(-0.3) * excess if known and not stuck else 0
                spare += 1
            outputs[at, column] = slope if known else 0


@fast_kernel
def descend(
    weights: Singles,
    moments: Singles,
    shape: tuple[int, int, int],
    inputs: Singles,
    group: Ints,
    targets: Singles,
    losses: Ints,
    batches: Ints,
    rates: Singles,
    decay: Singles,
    jitter: Singles,
    sparsity: float,
) -> None:
    """Take one step of AdamW on each batch of rows.

    The inputs beyond those in `inputs` are a learned vector for the row's `group`, plus a row of
    `jitter`. `moments` holds Adam's two running means.
    """
    size, given = batches.shape[1], inputs.shape[1]
    n_learned = shape[0] - given
    gradient = np.zeros_like(weights)
    first, second, third, direct, vectors = layers(weights, shape)
    d_first, d_second, d_third, d_direct, d_vectors = layers(gradient, shape)
    x, work = np.empty((size, shape[0]), np.float32), np.empty((4, size, shape[1]), np.float32)
    outputs = np.empty((size, shape[2]), np.float32)
    back = np.empty((2, size, shape[1]), np.float32)
    for step, rows in enumerate(batches):
        for at, row in enumerate(rows):
            for column in range(given):
                x[at, column] = inputs[row, column]
            for k in range(n_learned):
                noise = jitter[(step * size + at) % len(jitter), k]
                x[at, given + k] = vectors[0, group[row] * n_learned + k] + noise
        _hidden(x, first, second, work)
        np.dot(work[2], third, outputs)
        _add(outputs, np.dot(x, direct))
        _differentiate(outputs, targets, rows, losses)

        np.dot(work[2].T, outputs, d_third)
        np.dot(x.T, outputs, d_direct)
        np.dot(outputs, third.T, back[1])
        _multiply(back[1], work[3])
        np.dot(work[0].T, back[1], d_second)
        np.dot(back[1], second.T, back[0])
        _multiply(back[0], work[1])
        np.dot(x.T, back[0], d_first)
        if n_learned:
            d_x = np.dot(back[0], first[given:].T) + np.dot(outputs, direct[given:].T)
            d_vectors[:] = 0
            for at, row in enumerate(rows):
                for k in range(n_learned):
                    d_vectors[0, group[row] * n_learned + k] += d_x[at, k]
        _adam(weights, gradient, moments[0], moments[1], rates[step], decay)
        for column in range(1, given if sparsity else 0):
            _shrink(first[column], rates[step] * sparsity)


@fast_kernel
def _shrink(weights: Singles, amount: float) -> None:
    """Shorten one input's weights by a fixed amount, which silences an input of no use."""
    square = np.float32(1e-12)
    for weight in weights:
        square += weight * weight
    factor = np.float32(max(1 - amount / np.sqrt(square), 0))
    for at in range(len(weights)):
        weights[at] *= factor


@fast_kernel
def _adam(
    weights: Singles, gradient: Singles, mean: Singles, square: Singles, rate: float, decay: Singles
) -> None:
    for at in range(len(weights)):
        # The small constant keeps the means from sinking to denormal numbers, which are slow.
        slope = gradient[at] + np.float32(1e-12)
        mean[at] += np.float32(0.1) * (slope - mean[at])
        square[at] += np.float32(0.02) * (slope * slope - square[at])
        stride = mean[at] / (np.sqrt(square[at]) + np.float32(1e-6))
        weights[at] -= rate * (stride + decay[at] * weights[at])
