"""Fitting the parts of a fleet's model, and fitting them to one more unit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from headstart.approximators.network import Singles
from headstart.arrays import Bools, Floats
from headstart.data.transitions import Transitions
from headstart.models.diagnostics import Diagnostics
from headstart.models.ensemble import N_MEMBERS, Ensemble, Size
from headstart.models.sample import Sample
from headstart.models.space import Space
from headstart.models.unit import AT_END, DURATION, GOING_ON, UnitModel, with_arrival
from headstart.significance import z_score

MOST_ROWS = 100_000
"""A model learns from at most about this many rows. The largest units give up theirs first."""
FEW_ROWS = 500
"""Each member holds out an eighth of the rows or, of fewer than these, a quarter."""
DYNAMICS, PAYOFF, ENDING = (
    Size(64, 1, N_MEMBERS),
    Size(48, 0.6, N_MEMBERS),
    Size(32, 0.7, N_MEMBERS),
)
LEGALITY, TRIAL = Size(48, 0.5, 1), Size(32, 0.2, 1)
PROOF, NATS = 2, 5
"""The ending reads more than the arrival only for a gain of so many standard errors and nats."""


class ModelledUnit(NamedTuple):
    """One unit's model, and the rows of its own that can test it."""

    model: UnitModel
    rows: Sample

    @property
    def n_logged(self) -> int:
        """The length of the unit's log, as far as the sample reaches."""
        return int(self.rows.row.max(initial=-1)) + 1

    def held_out(self) -> Floats:
        """Return each row's expected outcomes by the member that did not see it, or NaN."""
        rows, expected = self.rows, np.full(self.rows.outcomes().shape, np.nan)
        for member in range(self.model.n_members):
            unseen = rows.fold == member
            expected[unseen] = self.model.expect(member, rows.state[unseen], rows.action[unseen])
        return expected


@dataclass(frozen=True)
class _Trainer:
    """Fits regressions to one sample."""

    sample: Sample
    n_units: int
    effort: float
    rng: np.random.Generator
    n_threads: int

    def __call__(
        self,
        inputs: Singles,
        outcomes: Floats,
        is_binary: Bools | bool,
        size: Size,
        n_linear: int | None = None,
    ) -> Ensemble:
        kinds = np.broadcast_to(is_binary, outcomes.shape[1]).copy()
        examples = self.sample.examples(inputs, outcomes)
        size = size._replace(effort=size.effort * self.effort)
        return Ensemble.fit(examples, kinds, self.n_units, size, self.rng, self.n_threads, n_linear)

    def ending_reads(self, informed: Singles, n_arrival: int) -> Bools:
        """Return which inputs the ending needs: the arrival, unless that is clearly too little.

        Where a rule's action follows from the state, a network would read the action as a sign that
        the end is near, and a planner would then take that action to bring the end about.
        """
        everything, losses = np.ones(informed.shape[1], np.bool_), []
        arrival = np.arange(len(everything)) >= len(everything) - n_arrival
        arrival[0] = True
        for reads in (arrival, everything):
            inputs = informed.compress(reads, axis=1)
            trial = self(inputs, self.sample.ending, True, TRIAL)
            losses.append(trial.held_out_losses(self.sample.examples(inputs, self.sample.ending)))
        gains = losses[0] - losses[1]
        return everything if z_score(gains) > PROOF and gains.sum() > NATS else arrival


@dataclass(frozen=True)
class Fit:
    """A model whose regressions still hold every unit's vector, and the rows that it learned."""

    shared: UnitModel
    sample: Sample

    @classmethod
    def of(
        cls,
        space: Space,
        units: Sequence[Transitions],
        rng: np.random.Generator,
        n_threads: int,
        *,
        for_last: bool = False,
        most_rows: int = MOST_ROWS,
        effort: float = 1,
    ) -> Self:
        """Fit every part to the units' decisions, with the last as the target if `for_last`.

        Each of a target's rows is held out from one member. `effort` scales the training.
        """
        units = [space.holding(rows) for rows in units]
        most = _fair_share([len(rows) for rows in units], most_rows)
        for remembers in (space.remembers, True):
            space = replace(space, remembers=remembers)
            parts = [Sample.of(space, rows, at, most, rng) for at, rows in enumerate(units)]
            sample = Sample.join([*parts[:-1], parts[-1].all_held_out() if for_last else parts[-1]])
            sample = sample.all_held_out() if len(sample.row) < FEW_ROWS else sample
            train, inputs = (
                _Trainer(sample, len(units), effort, rng, n_threads),
                sample.inputs(space),
            )
            dynamics = train(inputs, sample.change, space.is_binary, DYNAMICS)
            tests = Diagnostics(space, dynamics, sample, rng)
            if remembers or not tests.has_hidden_state(units):
                break

        informed = _informed(space, dynamics, sample)
        # A trend on both the state and the nearly collinear arrival would magnify its errors.
        payoff = train(informed, sample.payoff, False, PAYOFF, inputs.shape[1])
        ending, legality, reads = None, None, np.ones(informed.shape[1], np.bool_)
        if np.nansum(sample.ending):
            reads = train.ending_reads(informed, space.n_features)
            ending = train(informed.compress(reads, axis=1), sample.ending, True, ENDING)
        if not sample.allowed.all():
            legality = train(space.standardise(sample.state), sample.allowed, True, LEGALITY)
        found = _limits(sample.payoff), tests.is_exogenous(), tests.residuals()
        return cls(UnitModel(space, dynamics, payoff, ending, reads, legality, *found), sample)

    def with_new_unit(
        self, space: Space, rows: Transitions, rng: np.random.Generator, n_threads: int
    ) -> Self | None:
        """Return the model with a target as its last unit, given the space of all their rows.

        Return None if the target shows a kind of outcome that the model has no place for.
        """
        shared, widened = self.shared, self.shared.space.widened(space)
        if widened is None:
            return None
        own = Sample.of(widened, widened.holding(rows), self.n_units, MOST_ROWS // 4, rng)
        if not self._has_place_for(own):
            return None
        sample = self.sample.with_target(own)

        def tune(part: Ensemble, inputs: Singles, outcomes: Floats) -> Ensemble:
            return part.with_new_unit(sample.examples(inputs, outcomes), rng, n_threads)

        dynamics = tune(shared.dynamics, sample.inputs(widened), sample.change)
        informed = _informed(widened, dynamics, sample)
        payoff, ending, legality = tune(shared.payoff, informed, sample.payoff), None, None
        if shared.ending:
            ending = tune(shared.ending, informed.compress(shared.ending_reads, 1), sample.ending)
        if shared.legality:
            legality = tune(shared.legality, widened.standardise(sample.state), sample.allowed)
        tuned = replace(shared, dynamics=dynamics, payoff=payoff, ending=ending, legality=legality)
        return type(self)(replace(tuned, space=widened, limits=_limits(sample.payoff)), sample)

    def _has_place_for(self, own: Sample) -> bool:
        """Return whether what never varied or happened in the other units is so in these rows."""
        shared, is_fixed = self.shared, self.shared.payoff.scale == 0
        departs = np.abs(own.payoff - shared.payoff.trend[0])[:, is_fixed] > 0
        moves = np.abs(own.change - shared.dynamics.trend[0])[:, shared.dynamics.scale == 0] > 0
        ends = shared.ending is None and np.nansum(own.ending) > 0
        return not (
            departs.any()
            or moves.any()
            or ends
            or (shared.legality is None and not own.allowed.all())
        )

    @property
    def n_units(self) -> int:
        """The number of units."""
        return len(self.shared.dynamics.members[0].vectors)

    def rows_of(self, unit: int) -> Sample:
        """Return one unit's rows."""
        return self.sample[np.arange(*np.searchsorted(self.sample.unit, [unit, unit + 1]))]

    def modelled(self, unit: int, *, corrected: bool = True) -> ModelledUnit:
        """Return one unit's model, with its rows."""
        return ModelledUnit(self.unit(unit, corrected=corrected), self.rows_of(unit))

    def unit(self, unit: int, *, corrected: bool = True) -> UnitModel:
        """Return one unit's model, by default with its last layers corrected on its own rows."""
        shared, changes, payoffs = self.shared, None, None
        if corrected:
            own = self.rows_of(unit)
            changes = own.examples(own.inputs(shared.space), own.change)
            payoffs = own.examples(_informed(shared.space, shared.dynamics, own), own.payoff)
        return replace(
            shared,
            dynamics=shared.dynamics.for_unit(unit, changes),
            payoff=shared.payoff.for_unit(unit, payoffs),
            ending=shared.ending and shared.ending.for_unit(unit),
            legality=shared.legality and shared.legality.for_unit(unit),
        )


def _fair_share(sizes: Sequence[int], total: int) -> int:
    """Return the most rows that each unit may give, for all of them to give about `total`."""
    ordered = np.sort(sizes)
    shares = (total - np.cumsum(ordered) + ordered) // np.arange(len(ordered), 0, -1)
    return int(max(shares.max(), 1))


def _informed(space: Space, dynamics: Ensemble, sample: Sample) -> Singles:
    """Return the payoff's inputs. The members take turns, so that none's quirks are learned."""
    inputs, features = sample.inputs(space), sample.state[:, : space.n_features]
    change = dynamics.held_out(inputs, sample.fold % N_MEMBERS, sample.unit)[0]
    return with_arrival(space, inputs, space.expect(features, change))


def _limits(payoff: Floats) -> Floats:
    """Return each payoff's range. A reward may fall below the logged ones, but not exceed them."""
    low, high = (np.nan_to_num(extreme.reduce(payoff)) for extreme in (np.fmin, np.fmax))
    if np.isnan(payoff[:, GOING_ON]).all():
        low[GOING_ON], high[GOING_ON] = low[AT_END], high[AT_END]
    low[GOING_ON] -= 10 * (high - low)[GOING_ON]
    low[DURATION], high[DURATION] = low[DURATION] or 1, high[DURATION] or 1
    return np.array([low, high])
