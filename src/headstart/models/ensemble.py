"""A regression that a fleet shares. For a row of unit u with inputs x, member k predicts

    y = x B + scale · (μₖ(x, z_u) + σₖ(x, z_u) · noise),

where B is a linear trend, μₖ and σₖ are a network's outputs, and z_u is a short vector learned for
the unit (a hidden-parameter MDP: Doshi-Velez and Konidaris 2016). A yes-or-no outcome has the
chance expit(μₖ). Member k never sees the rows of fold k, so it can be tested on them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from headstart.approximators.network import LOGISTIC, SCALED, Network, Singles, annealed
from headstart.approximators.network.passes import LEAST_LOG_SCALE, MOST_LOG_SCALE
from headstart.arrays import Bools, Floats, Ints
from headstart.compiled import in_threads
from headstart.models.ridge import linear_trend, shrunk_regression
from headstart.significance import is_telling, mean_of, z_score

N_MEMBERS, N_UNIT_NUMBERS = 4, 3
RATE, TUNING_RATE = 0.01, 0.003
JITTER = 0.1
"""Noise on the units' vectors in training, so that a vector between two others makes sense."""
LEAST_DECAY, DECAY_PER_NOISE, SPARSITY_PER_NOISE = 0.03, 0.1, 1.0
"""As in ridge and lasso, the noisier the outcomes, the more the weights are shrunk."""
MANY_ROWS = 10_000
"""More rows can show weaker signals, which need shorter steps and less shrinking to be learned."""
BORNE_OUT = 0.9
"""A network keeps its full size if held-out rows bear out this much of it."""
TUNING_PROOF = 1.5
"""Tuning to a new unit is kept if its held-out rows gain so many standard errors."""
N_BLENDS, MOST_JUDGED_ROWS, MOST_MEASURED_ROWS = 24, 300, 20_000


class Size(NamedTuple):
    """A hidden layer's width, the share of the usual steps of training, and the members."""

    width: int
    effort: float
    n_members: int

    def n_steps(self, n_rows: int) -> int:
        """Return the steps of training: about forty passes over a few rows, and fewer over many."""
        usual = min(200 + 0.3 * n_rows, 2_000 + 0.05 * n_rows)
        return max(int(self.effort * usual), 200)


@dataclass(frozen=True)
class Examples:
    """Rows to learn from. An outcome is NaN where it is unknown."""

    inputs: Singles
    outcomes: Floats
    unit: Ints
    weight: Floats
    fold: Ints

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True)
class Ensemble:
    """The fitted regression, for all the units or, after `for_unit`, for one.

    Attributes:
        trend: The linear part's coefficients, a column for each outcome.
        scale: The deviation of what the trend leaves over; 0 where that is nothing.
        variance: The mean square of what the networks then leave, in units of `scale`.
        is_binary: Which outcomes are 0 or 1.
    """

    trend: Floats
    scale: Floats
    variance: Floats
    is_binary: Bools
    members: tuple[Network, ...]

    @classmethod
    def fit(
        cls,
        examples: Examples,
        is_binary: Bools,
        n_units: int,
        size: Size,
        rng: np.random.Generator,
        n_threads: int,
        n_linear: int | None = None,
    ) -> Self:
        """Train the members. The trend reads the first `n_linear` inputs; by default, all."""
        trend, scale = linear_trend(examples.inputs, examples.outcomes, is_binary, n_linear)
        fitted, seeds = cls(trend, scale, 0 * scale, is_binary, ()), rng.spawn(size.n_members)
        targets, losses = fitted._targets(examples), np.where(is_binary, LOGISTIC, SCALED)
        rates = annealed(RATE, size.n_steps(len(targets)))

        def train(member: int) -> Network:
            shape = examples.inputs.shape[1], losses
            network = Network.draw(*shape, seeds[member], n_units, N_UNIT_NUMBERS, size.width)
            network.vectors[:] = seeds[member].normal(0, JITTER, network.vectors.shape)
            # The noise is measured anew for each part, as more of it turns out to be signal.
            for part in np.split(rates, [len(rates) // 6, len(rates) // 2]):
                fitted._train(network, examples, targets, member, part, seeds[member])
            return network

        members = tuple(in_threads(train, range(len(seeds)), n_threads))
        if size.n_members > 1:
            fitted._temper(members, examples, targets)
        some = slice(None, None, 1 + len(targets) // MOST_MEASURED_ROWS)
        errors = fitted._residuals(members[0], examples[some], targets[some])
        return replace(fitted, variance=mean_of(errors**2), members=members)

    def with_new_unit(self, examples: Examples, rng: np.random.Generator, n_threads: int) -> Self:
        """Return the regression with one more unit, whose rows are among the examples.

        Its vector is the blend of the others' that best predicts its rows. Then the whole network
        is tuned a little on all the rows, if the unit's held-out ones show that this helps.
        """
        n_units = len(self.members[0].vectors)
        is_new, targets = examples.unit == n_units, self._targets(examples)
        n_new, seeds = int(is_new.sum()), rng.spawn(len(self.members))
        rates = annealed(TUNING_RATE, 400 + min(n_new // 5, 1_000))

        def place(member: int) -> Network:
            network = self.members[member]
            own = np.flatnonzero(is_new & (examples.fold != member))
            some = own[:: 1 + len(own) // MOST_JUDGED_ROWS]
            vector = self._infer_vector(
                network, examples.inputs[some], targets[some], seeds[member]
            )
            return network.with_vectors(np.vstack([network.vectors, vector]))

        def tune(member: int) -> Network:
            network = placed.members[member].with_vectors(placed.members[member].vectors)
            self._train(network, examples, targets, member, rates, seeds[member])
            return network

        placed = replace(self, members=tuple(map(place, range(len(seeds)))))
        own = examples[is_new]
        errors = self._residuals(placed.members[0], own, targets[is_new])
        targets[np.ix_(is_new, ~is_telling(errors, self.variance) & ~self.is_binary)] = np.nan
        if np.isnan(targets[is_new]).all():
            return placed
        tuned = replace(self, members=tuple(in_threads(tune, range(len(seeds)), n_threads)))
        before, after = (
            each.for_unit(n_units, own).held_out_losses(own) for each in (placed, tuned)
        )
        return tuned if z_score(before - after) > TUNING_PROOF else placed

    def for_unit(self, unit: int, own: Examples | None = None) -> Self:
        """Return one unit's regression. Given its rows, the last layer is corrected on them."""
        members = tuple(network.for_group(unit) for network in self.members)
        if own is not None:
            for member, network in enumerate(members):
                self._correct(network, own[own.fold != member])
        return replace(self, members=members)

    def __call__(
        self, member: int, inputs: Singles, unit: Ints | None = None
    ) -> tuple[Floats, Floats]:
        """Return one member's mean of each outcome, and its mean absolute error."""
        network, count = self.members[member], len(self.scale)
        whole = inputs if unit is None else np.column_stack([inputs, network.vectors[unit]])
        outputs = network(whole)
        mean = inputs @ self.trend + outputs[:, :count] * self.scale
        error = np.zeros(mean.shape)
        if self.is_binary.any():
            mean[:, self.is_binary] = expit(mean[:, self.is_binary])
        error[:, self._graded] = self._errors(outputs) * self.scale[self._graded]
        return mean, error

    def mean(self, inputs: Singles, unit: Ints | None = None) -> Floats:
        """Return the members' average prediction."""
        each = [self(member, inputs, unit)[0] for member in range(len(self.members))]
        return np.asarray(np.mean(each, axis=0))

    def held_out(
        self, inputs: Singles, fold: Ints, unit: Ints | None = None
    ) -> tuple[Floats, Floats]:
        """Return each row's prediction by the member that did not see it, or NaN if all did."""
        mean, error = np.full((2, len(inputs), len(self.scale)), np.nan)
        for member in range(len(self.members)):
            rows = np.flatnonzero(fold == member)
            mean[rows], error[rows] = self(
                member, inputs[rows], None if unit is None else unit[rows]
            )
        return mean, error

    def held_out_losses(self, examples: Examples) -> Floats:
        """Return the loss on each row that some member did not see, member by member."""
        losses = []
        for member, network in enumerate(self.members):
            rows = examples[examples.fold == member]
            vectors = network.vectors[rows.unit] if network.n_learned else rows.inputs[:, :0]
            outputs = network(np.column_stack([rows.inputs, vectors]))
            losses.append(self._losses(outputs, self._targets(rows)))
        return np.concatenate(losses)

    @cached_property
    def _graded(self) -> Ints:
        return np.flatnonzero(~self.is_binary)

    def _errors(self, outputs: Singles) -> Singles:
        logs = outputs[:, len(self.scale) :].clip(LEAST_LOG_SCALE, MOST_LOG_SCALE)
        return np.asarray(np.exp(logs))

    def _targets(self, examples: Examples) -> Singles:
        left = examples.outcomes - examples.inputs @ self.trend
        return (left / np.where(self.scale > 0, self.scale, np.nan)).astype(np.float32)

    def _losses(self, outputs: Singles, targets: Singles) -> Floats:
        """Return each row's negative log likelihood, with Student's t for the errors."""
        means, errors = outputs[:, : len(self.scale)], self._errors(outputs)
        losses = np.logaddexp(0, means) - targets * means
        standard = (targets - means)[:, self._graded] / errors
        losses[:, self._graded] = 2.5 * np.log1p(standard**2 / 4) + np.log(errors)
        return np.asarray(np.nansum(losses, axis=1), np.float64)

    def _train(
        self,
        network: Network,
        examples: Examples,
        targets: Singles,
        member: int,
        rates: Floats,
        rng: np.random.Generator,
    ) -> None:
        weight = examples.weight * ((examples.fold != member) & ~np.isnan(targets).all(axis=1))
        if not weight.any():
            return
        some = np.flatnonzero(examples.fold == member)[:: 1 + len(targets) // 4_000]
        noise = self._noise(network, examples[some], targets[some])
        plenty = max(len(targets) / MANY_ROWS, 1)
        network.train(
            examples.inputs,
            targets,
            rates / plenty**0.5,
            rng,
            weight=weight,
            group=examples.unit,
            decay=LEAST_DECAY + DECAY_PER_NOISE * noise,
            sparsity=SPARSITY_PER_NOISE * noise / plenty,
            jitter=JITTER,
        )

    def _temper(self, members: tuple[Network, ...], examples: Examples, targets: Singles) -> None:
        """Scale down what the networks add to the trend, to what held-out rows bear out."""
        agreement, size = np.zeros((2, len(self.scale)))
        for member, network in enumerate(members):
            rows = np.flatnonzero(examples.fold == member)
            added = targets[rows] - self._residuals(network, examples[rows], targets[rows])
            agreement += np.nansum(added * targets[rows], axis=0)
            size += np.nansum(added**2, axis=0)
        share = np.where(self.is_binary, 1, (agreement / (size + 1e-12)).clip(0, 1))
        for network in members:
            for layer in network.layers[2:]:
                layer[:, : len(share)] *= np.where(share < BORNE_OUT, share, 1)

    def _residuals(self, network: Network, rows: Examples, targets: Singles) -> Floats:
        outputs = network(np.column_stack([rows.inputs, network.vectors[rows.unit]]))
        means = outputs[:, : len(self.scale)]
        return np.asarray(targets - np.where(self.is_binary, expit(means), means), np.float64)

    def _noise(self, network: Network, rows: Examples, targets: Singles) -> float:
        """Return the typical error as a share of the deviation, over the known outcomes."""
        if not (known := ~np.isnan(targets).all(axis=0)).any():
            return 1.0
        errors = self._residuals(network, rows, targets)[:, known]
        spread = np.where(self.is_binary[known], np.nanstd(targets[:, known], axis=0) + 0.05, 1)
        return float((1.48 * np.nanmedian(np.abs(errors), axis=0) / spread).clip(0, 1).mean())

    def _infer_vector(
        self, network: Network, inputs: Singles, targets: Singles, rng: np.random.Generator
    ) -> Singles:
        """Return the mean of blends of the units' vectors, weighted by a tempered likelihood."""
        known = network.vectors
        some = known[rng.permutation(len(known))[:N_BLENDS]]
        blends = rng.dirichlet(np.full(len(some), 0.3), N_BLENDS) @ some
        vectors = np.vstack([known.mean(axis=0), some, blends]).astype(np.float32)
        tried = np.column_stack(
            [np.tile(inputs, (len(vectors), 1)), vectors.repeat(len(inputs), 0)]
        )
        losses = self._losses(network(tried), np.tile(targets, (len(vectors), 1)))
        return np.asarray(
            softmax(-losses.reshape(len(vectors), -1).sum(axis=1) * 0.5) @ vectors,
            np.float32,
        )

    def _correct(self, network: Network, own: Examples) -> None:
        """Add to the last layer a Bayesian linear regression of one unit's errors."""
        outputs, hidden = network.with_hidden(own.inputs)
        basis = np.column_stack([hidden, own.inputs]).astype(np.float64)
        left = (self._targets(own) - outputs[:, : len(self.scale)]).astype(np.float64)
        errors = self._errors(outputs)
        tells = is_telling(left, self.variance)
        for outcome, error in zip(self._graded, errors.T, strict=True):
            known = ~np.isnan(left[:, outcome])
            if tells[outcome] and known.sum() >= 5:
                weight = own.weight[known] / (error[known] + np.median(error[known])) ** 2
                # The network's own prediction is a combination of the basis, so it can get a gain.
                third, direct = (layer[:, outcome] for layer in network.layers[2:])
                whole = np.concatenate(
                    [third, direct + self.trend[:, outcome] / self.scale[outcome]], dtype=np.float64
                )
                shift = shrunk_regression(
                    basis[known], left[known, outcome], weight, whole, len(third)
                )
                third += shift[: len(third)]
                direct += shift[len(third) :]
