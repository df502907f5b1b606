"""A Dirichlet-process mixture of task classes (Wilson, Fern, Ray and Tadepalli 2007).

    class ~ Chinese restaurant(α)      μ_class ~ N(m, s²I)      w_task ~ N(μ_class, τ²I)

Both μ and w integrate out, so Gibbs sampling moves only the tasks' classes. With G = XᵀX/σ² and
b = Xᵀ(y − Xm)/σ², a task tells its class the precision (I + τ²G)⁻¹G and the pull (I + τ²G)⁻¹b. For
a class whose tasks' precisions sum to Λ and pulls to h, the log evidence is, but for a constant,

    ½ hᵀ(Λ + I/s²)⁻¹h − ½ log det(I + s²Λ).
"""

from collections import Counter
from collections.abc import Sequence
from math import lgamma, log
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator

from headstart.arrays import Floats, Ints, Seed
from headstart.checks import check_counts
from headstart.errors import HeadstartError
from headstart.transfer.models.belief import Belief, Evidence, log_determinant, solve, times

Members = frozenset[int]

_FIRST_SPREADS = (0.03, 0.15, 0.7)
"""Where searches for τ begin, as shares of s."""
_MOST_COMPONENTS = 50


class TaskClasses(BaseEstimator):  # type: ignore[misc]
    """Groups tasks by their linear models, and predicts the next task's.

    Settings left as None are estimated, for each outcome apart.

    Args:
        concentration: α, the readiness to open a new class.
        mean: m, the centre of all classes.
        scale: s, how far classes lie from it.
        spread: τ, how far tasks lie from their class.
        noise: σ, the noise of an outcome.
        n_sweeps: How many partitions to sample.

    Attributes:
        prior_: The `Belief` about a new task.
        members_: The tasks behind each of its components. The first, a new class, has none.
        classes_: Each task's class, in the likeliest partition that was sampled.
        partitions_: The sampled partitions, with a column for each task.
    """

    def __init__(
        self,
        concentration: float = 1.0,
        *,
        mean: ArrayLike | None = None,
        scale: float | None = None,
        spread: float | None = None,
        noise: float | None = None,
        n_sweeps: int = 20,
        random_state: Seed = None,
    ) -> None:
        self.concentration = concentration
        self.mean = mean
        self.scale = scale
        self.spread = spread
        self.noise = noise
        self.n_sweeps = n_sweeps
        self.random_state = random_state

    def fit(self, tasks: Sequence[Evidence]) -> Self:
        """Sample the classes of some past tasks."""
        check_counts(1, n_sweeps=self.n_sweeps)
        if len({task.gram.shape for task in tasks}) != 1:
            raise HeadstartError("Give at least one task, and all with the same features.")
        for name in ("concentration", "scale", "spread", "noise"):
            if (value := getattr(self, name)) is not None and not 0 < value < np.inf:
                raise HeadstartError(f"`{name}` is {value}, but must be above 0.")
        rng = np.random.default_rng(self.random_state)
        mean, scale, noise = (
            found if given is None else np.broadcast_to(given, found.shape).astype(np.float64)
            for found, given in zip(
                _estimate(tasks), (self.mean, self.scale, self.noise), strict=True
            )
        )
        terms = _Terms(tasks, mean, scale, noise)
        if self.spread is None:
            tries = [
                _with_fitted_spread(terms, s * scale, self.concentration, rng)
                for s in _FIRST_SPREADS
            ]
            chain = max(tries, key=_Chain.log_joint)
        else:
            chain = _Chain(terms, np.full(len(scale), self.spread), self.concentration)
            chain.sweep(rng)
        partitions, scores, sizes = [], [], Counter[Members]()
        for _ in range(self.n_sweeps):
            chain.sweep(rng)
            partitions.append(chain.labels())
            scores.append(chain.log_joint())
            sizes.update({members: len(members) for members in chain.classes})
        self.partitions_, self.classes_ = np.array(partitions), partitions[np.argmax(scores)]
        weights = {frozenset[int](): self.concentration * self.n_sweeps}
        weights.update(sizes.most_common(_MOST_COMPONENTS))
        shifts, precisions = zip(*map(chain.predict, weights), strict=True)
        chances = np.array(list(weights.values())) / sum(weights.values())
        self.members_ = [sorted(members) for members in weights]
        self.prior_ = Belief(chances, mean + np.array(shifts), np.array(precisions), noise)
        return self


class _Terms:
    """Every task's G and b, in the eigenvectors of G, where any τ is quick to apply."""

    def __init__(
        self, tasks: Sequence[Evidence], mean: Floats, scale: Floats, noise: Floats
    ) -> None:
        gram = np.array([task.gram for task in tasks])
        pull = np.array([task.moment for task in tasks]) - times(gram, mean)
        strengths, self.axes = np.linalg.eigh(gram)
        self.strengths = np.maximum(strengths, 0) / noise[:, None] ** 2
        self.pull = times(self.axes.swapaxes(-1, -2), pull) / noise[:, None] ** 2
        self.scale = scale


class _Chain:
    """The Gibbs sampler, at one value of τ."""

    def __init__(self, terms: _Terms, spread: Floats, concentration: float) -> None:
        self.classes: list[Members] = []
        self.spread, self._concentration = spread, concentration
        axes, variance = terms.axes, spread[:, None] ** 2
        kept = 1 / (1 + variance * terms.strengths)
        self._precision = (axes * (kept * terms.strengths)[..., None, :]) @ axes.swapaxes(-1, -2)
        self._pull = times(axes, kept * terms.pull)
        self._constant = (variance * kept * terms.pull**2 + np.log(kept)).sum(axis=(0, 2)) / 2
        self._base = np.eye(axes.shape[-1]) / terms.scale[:, None, None] ** 2
        self._base_volume = log_determinant(self._base)
        self._known: dict[Members, Floats] = {frozenset(): np.zeros(len(spread))}

    def sweep(self, rng: np.random.Generator) -> None:
        """Draw each task's class afresh, given the others'."""
        for task in rng.permutation(len(self._pull)).tolist():
            classes = [rest for members in self.classes if (rest := members - {task})]
            classes.append(frozenset())
            odds = [
                log(len(members) or self._concentration)
                + (self._evidence(members | {task}) - self._evidence(members)).sum()
                for members in classes
            ]
            classes[rng.choice(len(odds), p=softmax(odds))] |= {task}
            self.classes = [members for members in classes if members]

    def labels(self) -> Ints:
        """Return each task's class, numbered in order of first appearance."""
        labels = np.zeros(len(self._pull), np.int64)
        for label, members in enumerate(sorted(self.classes, key=min)):
            labels[list(members)] = label
        return labels

    def log_likelihood(self, classes: list[Members]) -> Floats:
        """Return the log evidence of a partition, for each outcome."""
        return np.asarray(self._constant + sum(map(self._evidence, classes)))

    def log_joint(self) -> float:
        """Return the log of the present partition's prior times its evidence."""
        prior = sum(log(self._concentration) + lgamma(len(members)) for members in self.classes)
        return float(prior + self.log_likelihood(self.classes).sum())

    def predict(self, members: Members) -> tuple[Floats, Any]:
        """Return the mean, less m, and the precision of the weights of one more task in a class."""
        precision, pull = self._sums(members)
        own = np.eye(precision.shape[-1]) * self.spread[:, None, None] ** 2
        return solve(precision, pull), np.linalg.inv(np.linalg.inv(precision) + own)

    def _sums(self, members: Members) -> tuple[Floats, Floats]:
        tasks = sorted(members)
        return self._base + self._precision[tasks].sum(axis=0), self._pull[tasks].sum(axis=0)

    def _evidence(self, members: Members) -> Floats:
        if members not in self._known:
            precision, pull = self._sums(members)
            volume = log_determinant(precision) - self._base_volume
            self._known[members] = ((pull * solve(precision, pull)).sum(axis=1) - volume) / 2
        return self._known[members]


def _with_fitted_spread(
    terms: _Terms, spread: Floats, concentration: float, rng: np.random.Generator
) -> _Chain:
    """Alternate sampling the classes and choosing the τ that explains them best."""
    chain = _Chain(terms, spread, concentration)
    for step in (3.0, 2.0, 1.4):
        chain.sweep(rng)
        classes = chain.classes
        # Never quite zero: a few past tasks cannot prove that the next will be just like them.
        tried = np.maximum(np.outer(step ** np.array([0, -1, 1]), chain.spread), 0.01 * terms.scale)
        fits = [_Chain(terms, each, concentration).log_likelihood(classes) for each in tried]
        chain = _Chain(terms, np.choose(np.argmax(fits, axis=0), tried), concentration)
        chain.classes = classes
    return chain


def _estimate(tasks: Sequence[Evidence]) -> tuple[Floats, Floats, Floats]:
    """Return m, s and σ, from a lightly penalised fit to each task."""
    gram, moment, square, count = (
        np.array([getattr(task, name) for task in tasks])
        for name in ("gram", "moment", "square", "count")
    )
    size = gram.shape[-1]
    usual = np.trace(gram, axis1=2, axis2=3).sum(axis=0) / np.maximum(count.sum(axis=0), 1) / size
    ridge = np.eye(size) * (1e-2 * usual[:, None, None] + 1e-12)
    mean = solve(gram.sum(axis=0) + ridge, moment.sum(axis=0))
    inverse = np.linalg.inv(gram + ridge)
    weights = mean + times(inverse, moment - times(gram, mean))
    residual = (square - (weights * (2 * moment - times(gram, weights))).sum(axis=2)).sum(axis=0)
    spare = (count - (inverse * gram).sum(axis=(2, 3))).sum(axis=0)
    total = square.sum(axis=0) / np.maximum(count.sum(axis=0), 1) + 1e-24
    # One imagined row of pure noise keeps σ above zero where the fit is exact.
    noise = np.sqrt((np.maximum(residual, 0) + 0.01 * total) / np.maximum(spare, 0.01))
    return mean, np.sqrt((weights**2).mean(axis=(0, 2))) + 1e-3 * noise, noise
