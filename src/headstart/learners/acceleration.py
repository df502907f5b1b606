"""Anderson acceleration (Anderson 1965; Walker and Ni 2011) of a fixed-point iteration."""

import numpy as np

from headstart.arrays import Floats

MEMORY = 5
PATIENCE = 10
"""Leaps allowed without a new smallest residual, before going back to plain steps."""


class Anderson:
    """Leaps to the mixture of recent steps whose residuals cancel best.

    Plain iteration shrinks the error by only γ a step, which is slow for γ near 1. The maximum
    over actions can throw a leap off, so failed leaps are undone and followed by ever longer
    runs of plain steps, which always converge.
    """

    def __init__(self, size: int) -> None:
        self._steps, self._residual_steps = np.zeros((MEMORY, size)), np.zeros((MEMORY, size))
        self._gram = np.zeros((MEMORY, MEMORY))
        self._previous: tuple[Floats, Floats] | None = None
        self._best: tuple[float, Floats] = (np.inf, self._steps[0])
        self._count = self._since_best = self._plain_steps = self._failures = 0

    def __call__(self, point: Floats, image: Floats) -> Floats:
        """Return the next point to try, given the last one and its image under the map."""
        residual = image - point
        # `einsum` adds up in one order on any number of cores, which BLAS does not promise.
        size = float(np.einsum("i,i", residual, residual))
        self._since_best += 1
        if size < self._best[0] or self._plain_steps:
            self._best, self._since_best = (size, image), 0
        if self._since_best > PATIENCE:
            self._failures += 1
            self._plain_steps, self._count, self._previous = 2**self._failures, 0, None
            return self._best[1]

        previous, self._previous = self._previous, (image, residual)
        if previous is None:
            return image
        slot, self._count = self._count % MEMORY, self._count + 1
        used = min(self._count, MEMORY)
        np.subtract(image, previous[0], out=self._steps[slot])
        np.subtract(residual, previous[1], out=self._residual_steps[slot])
        history = self._residual_steps[:used]
        self._gram[slot, :used] = self._gram[:used, slot] = np.einsum(
            "ki,i", history, history[slot]
        )
        if self._plain_steps:
            self._plain_steps -= 1
            return image
        gram = self._gram[:used, :used]
        ridge = 1e-10 * (gram.trace() + size) + 1e-300
        mixture = np.linalg.solve(gram + ridge * np.eye(used), np.einsum("ki,i", history, residual))
        return np.asarray(image - np.einsum("k,ki", mixture, self._steps[:used]))
