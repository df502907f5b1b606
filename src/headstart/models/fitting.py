"""Fitting the parts of a fleet's model, and fitting them to one more unit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from headstart.approximators.network import Singles
from headstart.arrays import Bools, Floats, Ints
from headstart.data.transitions import Transitions
from headstart.knobs import P
from headstart.models.ensemble import N_MEMBERS, Ensemble, Examples
from headstart.models.space import Space
from headstart.models.unit import AT_END, DURATION, GOING_ON, UnitModel, with_arrival
from headstart.significance import z_score

MOST_ROWS = 100_000
"""A model learns from at most about this many rows. The largest units give up theirs first."""
ENDING_SHARE = 0.3
FEW_ROWS = 500
"""Each member holds out an eighth of the rows or, of fewer than these, a quarter."""
TARGET_SHARE = 0.12
"""The least share of each batch that 200 rows of a target get."""
MOST_RESIDUALS, WILDEST_RESIDUAL = 4_000, 15
HIDDEN_STATE = 0.2
"""The memory joins the state if it explains this share of some feature's held-out error."""
MATERIAL = 0.05
"""An error matters if it is this share of the deviation of what is predicted."""


@dataclass(frozen=True)
class Sample:
    """Some units' rows as the model holds them, one entry for each.

    Attributes:
        row: Its position in its unit's log.
        fold: The member that does not learn from it, if that is below the number of members.
        payoff: Its `GOING_ON`, `AT_END` and `DURATION`, or NaN, as for its other outcomes.
    """

    row: Ints
    unit: Ints
    fold: Ints
    weight: Floats
    state: Floats
    action: Ints
    change: Floats
    payoff: Floats
    ending: Floats
    allowed: Floats

    @classmethod
    def of(
        cls,
        space: Space,
        rows: Transitions,
        unit: int,
        most: int,
        n_folds: int,
        rng: np.random.Generator,
    ) -> Self:
        """Return at most `most` of one unit's decisions."""
        row = np.sort(rng.permutation(np.flatnonzero(rows.weight > 0))[:most])
        state, rows = space.states(rows)[row], rows[row]
        reward, goes_on = np.where(rows.has_reward, rows.reward, np.nan), ~rows.terminal
        payoff = np.full((len(rows), 3), np.nan)
        payoff[goes_on, GOING_ON], payoff[~goes_on, AT_END] = reward[goes_on], reward[~goes_on]
        payoff[goes_on & rows.has_next, DURATION] = rows.duration[goes_on & rows.has_next]
        ending = np.where(rows.has_next, rows.terminal, np.nan)[:, None]
        allowed = np.zeros((len(rows), 0)) if rows.allowed is None else 1.0 * rows.allowed
        fold, units = rng.permutation(len(rows)) % n_folds, np.full(len(rows), unit)
        decisions = rows.weight, state, rows.action_index
        return cls(row, units, fold, *decisions, space.changes(rows), payoff, ending, allowed)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of all the parts. Where only some have masks, the rest allow all."""
        width = max(part.allowed.shape[1] for part in parts)
        parts = [
            p if p.allowed.shape[1] == width else replace(p, allowed=np.ones((len(p.row), width)))
            for p in parts
        ]
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def with_target(self, own: Self) -> Self:
        """Return these rows and a target's. Each of those can test a member, and weighs more."""
        count, weight = len(own.row), own.weight
        if count:
            share = P.get("share", TARGET_SHARE) * min(count / 200, 1) ** 0.5
            weight = weight * max(1, share * self.weight.sum() / weight.sum())
        return self.join([self, replace(own, weight=weight, fold=own.fold % N_MEMBERS)])

    def __getitem__(self, rows: Ints | Bools) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    def examples(self, inputs: Singles, outcomes: Floats) -> Examples:
        """Return the rows as examples for one regression."""
        weight = self.weight
        if outcomes is self.payoff and (ends := self.ending[:, 0] == 1).any():
            # The reward at an ending has an output of its own, which rare rows must teach.
            weight = weight * np.where(
                ends, max(1, P.get("endw", ENDING_SHARE) / ends.mean()) ** 1, 1
            )
        return Examples(inputs, outcomes, self.unit, weight, self.fold)

    def inputs(self, space: Space) -> Singles:
        """Return the inputs of the dynamics."""
        return space.inputs(self.state, self.action[:, None])

    def outcomes(self) -> Floats:
        """Return what happened, laid out as `UnitModel.expect` predicts it."""
        going_on, at_end = self.payoff[:, GOING_ON], self.payoff[:, AT_END]
        return np.column_stack([self.change, self.ending, np.fmax(going_on, at_end)])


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
    ) -> Self:
        """Fit every part to the units' decisions, with the last as the target if `for_last`.

        Each of a target's rows is held out from one member.
        """
        units = [space.holding(rows) for rows in units]
        most = _fair_share([len(rows) for rows in units], most_rows)
        parts = [
            Sample.of(space, rows, at, most, 2 * N_MEMBERS, rng) for at, rows in enumerate(units)
        ]
        if for_last:
            parts[-1] = replace(parts[-1], fold=parts[-1].fold % N_MEMBERS)
        sample = Sample.join(parts)
        if len(sample.row) < FEW_ROWS:
            sample = replace(sample, fold=sample.fold % N_MEMBERS)
        n_rows = len(sample.row)
        n_steps = int(min(200 + P.get("ep", 0.3) * n_rows, P.get("steps", 2_300) + 0.02 * n_rows))

        def regress(
            inputs: Singles,
            outcomes: Floats,
            is_binary: Bools | bool,
            width: int,
            share: float,
            n_members: int = N_MEMBERS,
        ) -> Ensemble:
            kinds = np.broadcast_to(is_binary, outcomes.shape[1]).copy()
            size = len(units), width, max(int(share * n_steps), 200)
            examples = sample.examples(inputs, outcomes)
            return Ensemble.fit(examples, kinds, *size, rng.spawn(n_members), n_threads)

        inputs = sample.inputs(space)
        dynamics = regress(inputs, sample.change, space.is_binary, P.get("width", 64), 1)
        if (
            not space.remembers
            and P.get("mem", 1)
            and _has_hidden_state(space, dynamics, sample, units)
        ):
            return cls.of(
                replace(space, remembers=True),
                units,
                rng,
                n_threads,
                for_last=for_last,
                most_rows=most_rows,
            )

        informed = _informed(space, dynamics, sample)
        payoff = regress(informed, sample.payoff, False, P.get("width2", 48), P.get("share2", 0.6))
        ending, reads = None, np.ones(informed.shape[1], np.bool_)
        if np.nansum(sample.ending):
            # Where the rule's action follows from the state, a network would use it as a sign
            # that the end is near, and a planner would then take it to bring the end about.
            arrival = np.arange(len(reads)) >= inputs.shape[1]
            arrival[0] = True
            narrow, wide = (
                regress(
                    informed.compress(some, 1), sample.ending, True, 32, 0.2, 1
                ).held_out_losses(sample.examples(informed.compress(some, 1), sample.ending))
                for some in (arrival, reads)
            )
            if z_score(narrow - wide) < 2 or (narrow - wide).sum() < 5:
                reads = arrival
            ending = regress(informed.compress(reads, 1), sample.ending, True, 32, 0.4)
        legality = None
        if not sample.allowed.all():
            legality = regress(space.standardise(sample.state), sample.allowed, True, 48, 0.5, 1)
        noise = (
            _is_exogenous(space, dynamics, sample, rng),
            _residuals(space, dynamics, sample, rng),
        )
        parts = dynamics, payoff, ending, reads, legality
        return cls(UnitModel(space, *parts, _limits(sample.payoff), *noise), sample)

    def with_new_unit(
        self, space: Space, rows: Transitions, rng: np.random.Generator, n_threads: int
    ) -> Self | None:
        """Return the model with a target as its last unit, given the space of all their rows.

        Return None if the target shows a kind of outcome that the model has no place for.
        """
        if (space := self.shared.space.widened(space)) is None:
            return None
        unit, shared = self.n_units, self.shared
        own = Sample.of(space, space.holding(rows), unit, MOST_ROWS // 4, N_MEMBERS, rng)
        if not self._has_place_for(own):
            return None
        sample = self.sample.with_target(own)

        def tune(part: Ensemble, inputs: Singles, outcomes: Floats) -> Ensemble:
            return part.with_new_unit(sample.examples(inputs, outcomes), rng, n_threads)

        dynamics = tune(shared.dynamics, sample.inputs(space), sample.change)
        informed = _informed(space, dynamics, sample)
        tuned = replace(
            shared,
            space=space,
            dynamics=dynamics,
            payoff=tune(shared.payoff, informed, sample.payoff),
            ending=shared.ending
            and tune(shared.ending, informed.compress(shared.ending_reads, 1), sample.ending),
            legality=shared.legality
            and tune(shared.legality, space.standardise(sample.state), sample.allowed),
            limits=_limits(sample.payoff),
        )
        return type(self)(tuned, sample)

    def _has_place_for(self, own: Sample) -> bool:
        """Return whether what never varied, or never happened, among the units is so in these rows."""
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

    def modelled(self, unit: int) -> ModelledUnit:
        """Return one unit's model, with its rows."""
        return ModelledUnit(self.unit(unit), self.rows_of(unit))

    def unit(self, unit: int, *, corrected: bool = True) -> UnitModel:
        """Return one unit's model, by default with its last layers corrected on its own rows."""
        shared, changes, payoffs = self.shared, None, None
        if corrected and self.n_units > 1:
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
    inputs, features = sample.inputs(space), sample.state[:, : space.n_features]
    return with_arrival(space, inputs, space.expect(features, dynamics.mean(inputs, sample.unit)))


def _limits(payoff: Floats) -> Floats:
    """Return the range of each payoff. A reward may fall below the logged ones, but not rise above."""
    low, high = (np.nan_to_num(extreme.reduce(payoff)) for extreme in (np.fmin, np.fmax))
    if np.isnan(payoff[:, GOING_ON]).all():
        low[GOING_ON], high[GOING_ON] = low[AT_END], high[AT_END]
    low[GOING_ON] -= 10 * (high - low)[GOING_ON]
    low[DURATION], high[DURATION] = low[DURATION] or 1, high[DURATION] or 1
    return np.array([low, high])


def _tested(sample: Sample, rng: np.random.Generator) -> Sample:
    """Return some rows that have a next state, and a member that did not see them."""
    rows = np.flatnonzero((sample.fold < N_MEMBERS) & (sample.ending[:, 0] == 0))
    return sample[rng.permutation(rows)[:MOST_RESIDUALS]]


def _residuals(
    space: Space, dynamics: Ensemble, sample: Sample, rng: np.random.Generator
) -> Floats:
    rows = _tested(sample, rng)
    if not len(rows.row):
        return np.zeros((1, space.n_features))
    mean, error = dynamics.held_out(rows.inputs(space), rows.fold, rows.unit)
    standard = np.nan_to_num((rows.change - mean) / np.where(error > 0, error, np.nan))
    standard = standard.clip(-WILDEST_RESIDUAL, WILDEST_RESIDUAL)
    return np.asarray(standard - standard.mean(axis=0))


def _is_exogenous(
    space: Space, dynamics: Ensemble, sample: Sample, rng: np.random.Generator
) -> Bools:
    """Return the features whose held-out changes show no sign of the action's modelled effect."""
    rows, n_actions = _tested(sample, rng), len(space.actions)

    def predict(action: Ints) -> Floats:
        return dynamics.held_out(space.inputs(rows.state, action[:, None]), rows.fold, rows.unit)[0]

    shifts = rng.permutation(n_actions)[:8]
    blind = np.mean([predict((rows.action + shift) % n_actions) for shift in shifts], axis=0)
    agreement = np.nan_to_num((predict(rows.action) - blind) * (rows.change - blind))
    # Missing an effect costs far more than imagining one, so few rows need less proof.
    proof = min(3.0, len(rows.row) ** 0.5 / 6)
    return np.array([z_score(gains) < proof for gains in agreement.T])


def _has_hidden_state(
    space: Space, dynamics: Ensemble, sample: Sample, units: Sequence[Transitions]
) -> bool:
    """Return whether the step before a row tells much of the model's held-out error on it."""
    remembering = replace(space, remembers=True)
    states = [
        remembering.states(rows)[sample.row[sample.unit == at]] for at, rows in enumerate(units)
    ]
    tested = np.flatnonzero((sample.fold < N_MEMBERS) & (sample.ending[:, 0] == 0))
    rows, states = sample[tested], np.concatenate(states)[tested]
    if len(tested) < max(20 * states.shape[1], FEW_ROWS):
        return False
    errors = np.nan_to_num(
        rows.change - dynamics.held_out(rows.inputs(space), rows.fold, rows.unit)[0]
    )
    inputs = remembering.inputs(states, rows.action[:, None]).astype(np.float64)
    left = errors - inputs @ np.linalg.lstsq(inputs, errors, rcond=1e-6)[0]
    matters = errors.std(axis=0) > MATERIAL * np.nan_to_num(rows.change).std(axis=0)
    share = 1 - left.var(axis=0) / (errors.var(axis=0) + 1e-300)
    if P.get("v"):
        print(
            "   memory",
            share.round(2),
            (errors.std(axis=0) / (1e-12 + np.nan_to_num(rows.change).std(axis=0))).round(2),
        )
    return bool((matters & (share > P.get("hid", HIDDEN_STATE))).any())
