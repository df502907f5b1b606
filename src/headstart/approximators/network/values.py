"""A network's outputs as a policy holds them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from headstart.approximators.network import passes
from headstart.approximators.network.network import Network
from headstart.arrays import Floats

MOST_WIDTH = 1_024


@dataclass(frozen=True)
class Layers:
    """A trained network in double precision, as `passes` lays it out."""

    shape: tuple[int, int, int]
    weights: Floats

    @classmethod
    def of(cls, network: Network, n_inputs: int) -> Self:
        """Return a network of its first inputs, with any later ones held at zero."""
        first, second, third, direct = (layer.astype(np.float64) for layer in network.layers)
        parts = (first[:n_inputs], second, third, direct[:n_inputs])
        return cls((n_inputs, *network.shape[1:]), np.concatenate([p.ravel() for p in parts]))

    def affine(self, scale: float, offset: float = 0.0) -> Self:
        """Return `scale` times the outputs, plus `offset`."""
        changed = replace(self, weights=self.weights.copy())
        for matrix in changed.matrices[2:]:
            matrix *= scale
        changed.matrices[3][0] += offset
        return changed

    @property
    def matrices(self) -> tuple[Floats, ...]:
        """The two hidden layers, the output layer and the linear path."""
        return passes.layers(self.weights, self.shape)[:4]  # type: ignore[arg-type, return-value]

    def __call__(self, inputs: Floats) -> Floats:
        """Return the outputs."""
        return passes.forward_by_row(self.weights, self.shape, inputs)


@dataclass(frozen=True)
class NetworkValues:
    """Q(s, a) = V(s) + A(s, a) − max over b of A(s, b), with a network for V and one for A.

    The differences between actions are often a hundredth of the values, and one network for both
    would blur them.

    Attributes:
        scaling: The features' least and greatest values, centres and spreads. Beyond that range
            the values are flat, since a network's extrapolation is arbitrary.
    """

    kind: ClassVar[str] = "network"

    scaling: Floats
    value: Layers
    advantage: Layers

    def __call__(self, features: Floats) -> Floats:
        """Return one row per state and one column per action."""
        low, high, centre, spread = self.scaling
        inputs = np.ones((len(features), 1 + len(low)))
        inputs[:, 1:] = (np.minimum(np.maximum(features, low), high) - centre) / spread
        advantage = self.advantage(inputs)
        advantage -= advantage.max(axis=1, keepdims=True)
        return self.value(inputs) + advantage

    def to_arrays(self) -> Mapping[str, np.ndarray]:
        """Return the scaling, the two networks' weights, and their widths."""
        return {
            "scaling": self.scaling,
            "value": self.value.weights,
            "advantage": self.advantage.weights,
            "widths": np.array([self.value.shape[1], self.advantage.shape[1]]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], n_features: int, n_actions: int) -> Self:
        """Rebuild the function, checking every size, because the kernels check none."""

        def checked(name: str, *shape: int) -> Floats:
            values = arrays[name]
            if values.dtype != np.float64 or values.shape != shape:
                raise ValueError(f"the network's {name} has the wrong type or shape")
            if not np.isfinite(values).all():
                raise ValueError(f"the network's {name} is not finite")
            return np.array(values, order="C")

        scaling, widths = checked("scaling", 4, n_features), arrays["widths"].tolist()
        if not (scaling[3] > 0).all() or not all(w in range(1, MOST_WIDTH + 1) for w in widths):
            raise ValueError("the network's scaling or width is out of range")
        value, advantage = (
            Layers((1 + n_features, w, n), checked(name, (1 + n_features + w) * (w + n)))
            for name, w, n in zip(
                ("value", "advantage"), map(int, widths), (1, n_actions), strict=True
            )
        )
        return cls(scaling, value, advantage)
