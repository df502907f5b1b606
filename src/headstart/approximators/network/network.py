"""`Network`: the weights of a small network, with its training."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from headstart.approximators.network import passes
from headstart.approximators.network.passes import SCALED, Singles
from headstart.arrays import Floats, Ints

WIDTH, BATCH = 64, 128


@dataclass(frozen=True)
class Network:
    """A network whose first input is always 1. Training changes its arrays in place.

    Attributes:
        shape: The numbers of inputs, of units in a hidden layer, and of outputs.
        weights: The layers, end to end, then each group's learned inputs.
        losses: Each target's loss. After their outputs come the log scales of the SCALED ones.
        n_learned: How many of the last inputs are a vector learned for each group of rows.
    """

    shape: tuple[int, int, int]
    weights: Singles = field(repr=False)
    losses: Ints = field(repr=False)
    n_learned: int
    moments: Singles = field(repr=False)

    @classmethod
    def draw(
        cls,
        n_inputs: int,
        losses: Ints,
        rng: np.random.Generator,
        n_groups: int = 0,
        n_learned: int = 0,
        width: int = WIDTH,
    ) -> Self:
        """Return an untrained network, whose outputs are all zero."""
        n_inputs, n_outputs = n_inputs + n_learned, len(losses) + int((losses == SCALED).sum())
        size = (n_inputs + width) * (width + n_outputs) + n_groups * n_learned
        weights, moments = np.zeros(size, np.float32), np.zeros((2, size), np.float32)
        network = cls((n_inputs, width, n_outputs), weights, losses, n_learned, moments)
        for layer in network.layers[:2]:
            layer[:] = rng.normal(0, len(layer) ** -0.5, layer.shape)
        return network

    @property
    def layers(self) -> tuple[Singles, ...]:
        """Views of the two hidden layers, the output layer and the linear path."""
        return passes.layers(self.weights, self.shape)[:4]

    @property
    def vectors(self) -> Singles:
        """A view of each group's learned inputs."""
        return passes.layers(self.weights, self.shape)[4].reshape(-1, self.n_learned)

    def __call__(self, inputs: Singles) -> Singles:
        """Return the outputs, given all the inputs."""
        return self.with_hidden(inputs, 0)[0]

    def with_hidden(self, inputs: Singles, n_rows: int | None = None) -> tuple[Singles, Singles]:
        """Return the outputs and the last hidden layer."""
        inputs = np.ascontiguousarray(inputs, self.weights.dtype)
        outputs = np.empty((len(inputs), self.shape[2]), inputs.dtype)
        hidden = np.empty((len(inputs) if n_rows is None else n_rows, self.shape[1]), inputs.dtype)
        passes.forward(self.weights, self.shape, inputs, outputs, hidden)
        return outputs, hidden

    def train(
        self,
        inputs: Singles,
        targets: Singles,
        rates: Floats,
        rng: np.random.Generator,
        *,
        weight: Floats | None = None,
        group: Ints | None = None,
        decay: float = 0.0,
        jitter: float = 0.0,
        sparsity: float = 0.0,
    ) -> None:
        """Take one step for each learning rate, on rows drawn in proportion to their weight.

        Args:
            group: Each row's group, if the network learns a vector for each.
            decay: Shrinks every weight but the linear path's, in proportion to its size.
            jitter: The deviation of noise on the learned vectors.
            sparsity: Shrinks each input's weights together, by a fixed amount (the group lasso).
        """
        count = len(rates) * BATCH
        shares = np.cumsum(np.ones(len(inputs)) if weight is None else weight)
        marks = (np.arange(count) + rng.random()) * (shares[-1] / count)
        batches = rng.permutation(np.searchsorted(shares[:-1], marks, "right"))
        decays = np.zeros_like(self.weights)
        for layer in passes.layers(decays, self.shape)[:3]:
            layer[:] = decay
        passes.descend(
            self.weights,
            self.moments,
            self.shape,
            np.ascontiguousarray(inputs, np.float32),
            np.zeros(0, np.int64) if group is None else group,
            np.ascontiguousarray(targets, np.float32),
            self.losses,
            batches.reshape(-1, BATCH),
            rates.astype(np.float32),
            decays,
            jitter * rng.standard_normal((1021, self.n_learned), np.float32),
            float(sparsity),
        )

    def with_vectors(self, vectors: Singles) -> Self:
        """Return a copy with other groups."""
        weights = np.concatenate([*(part.ravel() for part in self.layers), vectors.ravel()])
        return replace(self, weights=weights, moments=np.zeros((2, len(weights)), np.float32))

    def for_group(self, group: int) -> Self:
        """Return a copy for one group alone, with its vector folded into the biases."""
        first, second, third, direct = (layer.copy() for layer in self.layers)
        given = self.shape[0] - self.n_learned
        for layer in (first, direct):
            layer[0] += self.vectors[group] @ layer[given:]
        parts = (first[:given], second, third, direct[:given])
        weights = np.concatenate([part.ravel() for part in parts])
        moments = np.zeros((2, len(weights)), np.float32)
        return type(self)((given, *self.shape[1:]), weights, self.losses, 0, moments)


def annealed(rate: float, n_steps: int) -> Floats:
    """Return learning rates that rise quickly to about `rate`, then fall steadily to zero."""
    steps = np.arange(1, n_steps + 1)
    return np.asarray(rate * np.minimum(steps / 50, 1) * (1 - (steps - 1) / n_steps))
