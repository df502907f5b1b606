import numpy as np
import pytest
from scipy.special import expit

from headstart.approximators.network import (
    LOGISTIC,
    RELATIVE,
    SCALED,
    SQUARED,
    Network,
    annealed,
)
from headstart.approximators.network.network import BATCH
from headstart.approximators.network.values import Layers


def formula(weights, shape, x):
    """The network as the docstring of `passes` writes it, in double precision."""
    n, width, m = shape
    w1, w2, w3, w4, _ = np.split(weights, np.cumsum([n * width, width**2, width * m, n * m]))

    def g(u):
        return u * (1 + u / np.sqrt(1 + u**2)) / 2

    h1 = g(x @ w1.reshape(n, width))
    h1[:, 0] = 1
    return g(h1 @ w2.reshape(width, width)) @ w3.reshape(width, m) + x @ w4.reshape(n, m)


def random_network(losses, n_inputs=4, width=7, **groups):
    rng = np.random.default_rng(0)
    network = Network.draw(n_inputs, np.array(losses), rng, width=width, **groups)
    network.weights[:] = rng.normal(0, 0.3, network.weights.shape)
    return network


def random_inputs(count, n_inputs=4):
    inputs = np.random.default_rng(1).normal(size=(count, n_inputs)).astype(np.float32)
    inputs[:, 0] = 1
    return inputs


@pytest.mark.parametrize("count", [0, 1, 256, 300])
def test_both_forward_passes_follow_the_formula(count):
    network, inputs = random_network([SQUARED] * 3), random_inputs(count)
    doubles = inputs.astype(np.float64)
    expected = formula(network.weights.astype(np.float64), network.shape, doubles)
    np.testing.assert_allclose(network(inputs), expected, atol=1e-5)
    np.testing.assert_allclose(Layers.of(network, 4)(doubles), expected, atol=1e-12)


def test_a_groups_vector_folds_into_the_biases():
    network, inputs = random_network([SQUARED], n_groups=3, n_learned=2), random_inputs(20)
    whole = np.column_stack([inputs, np.tile(network.vectors[1], (20, 1))])
    np.testing.assert_allclose(network.for_group(1)(inputs), network(whole), atol=1e-5)


@pytest.mark.parametrize("loss", [SQUARED, LOGISTIC, RELATIVE, SCALED])
def test_the_gradient_is_that_of_finite_differences(loss):
    network, inputs = random_network([loss] * 2, n_groups=3, n_learned=2), random_inputs(16)
    rng, group, weights = np.random.default_rng(2), np.arange(16) % 3, network.weights.astype(float)
    targets = rng.random((16, 2)).astype(np.float32)
    targets[3, 0] = np.nan

    def outputs(weights):
        vectors = weights[-6:].reshape(3, 2)[group]
        return formula(weights, network.shape, np.column_stack([inputs, vectors]))

    fixed = outputs(weights)  # What an error is divided by is held still.

    def total(weights):
        mean, log_scale = np.split(outputs(weights), [2], axis=1)
        squares = (mean - targets) ** 2 / 2
        if loss == LOGISTIC:
            return np.nansum(4 * (np.logaddexp(0, mean) - targets * mean))
        if loss == RELATIVE:
            return np.nansum(squares / (1 + np.abs(fixed)))
        if loss == SCALED:
            laplace = np.abs(fixed[:, :2] - targets) * np.exp(-log_scale) + log_scale
            return np.nansum(squares * np.exp(-fixed[:, 2:]) + 0.3 * laplace)
        return np.nansum(squares)

    nudges = 1e-6 * np.eye(len(weights))
    expected = [(total(weights + nudge) - total(weights - nudge)) / 2e-6 for nudge in nudges]
    # After one step from rest, Adam's first running mean is a tenth of the gradient.
    network.train(inputs, targets, np.zeros(1), rng, group=group)
    gradient = 10 * network.moments[0] / (BATCH / 16)  # A batch holds each row equally often.
    np.testing.assert_allclose(gradient, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("loss", [SQUARED, LOGISTIC, RELATIVE, SCALED])
def test_each_loss_finds_the_mean_of_a_rare_outcome_and_not_its_median(loss):
    rng, side = np.random.default_rng(0), np.arange(2_000) % 2
    happens = np.arange(2_000) // 2 % 20 < np.where(side, 6, 1)
    size = 1 if loss == LOGISTIC else 4
    inputs = np.column_stack([np.ones(2_000), 2 * side - 1])
    network = Network.draw(2, np.array([loss]), rng, width=8)
    network.train(inputs, size * happens[:, None], annealed(0.01, 1_500), rng)
    outputs, chances = network(inputs[:2]), np.array([0.05, 0.3])
    means = expit(outputs[:, 0]) if loss == LOGISTIC else outputs[:, 0]
    np.testing.assert_allclose(means, size * chances, rtol=0.08)
    if loss == SCALED:
        absolute_errors = 2 * size * chances * (1 - chances)
        np.testing.assert_allclose(np.exp(outputs[:, 1]), absolute_errors, rtol=0.1)


def test_rows_count_by_their_weight():
    rng, targets = np.random.default_rng(0), np.array([[0.0], [1.0], [50.0]])
    network = Network.draw(1, np.array([SQUARED]), rng, width=4)
    network.train(np.ones((3, 1)), targets, annealed(0.01, 600), rng, weight=np.array([3, 1, 0]))
    assert network(np.ones((1, 1)))[0, 0] == pytest.approx(0.25, abs=0.01)
