"""The states and actions of a fleet, as the model holds them.

A model's state is the `Encoder`'s features. Where those do not tell what happens next, it is
followed by a *memory*: their change over the last step, and that step's action.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from headstart.approximators.network import Singles
from headstart.arrays import Bools, Floats, Ints, Labels
from headstart.data.columns import Columns, same_states
from headstart.data.encoder import Encoder
from headstart.data.labels import find_labels
from headstart.data.privacy import without_strangers
from headstart.data.transitions import Transitions, concatenate

MOST_LEVELS, ROWS_PER_LEVEL = 200, 10
"""A feature with no more values than these allow is kept on its logged grid."""
REGULAR = 0.98
"""A feature is a clock if its own value gives its next one in this share of the rows."""
PILE = 3
"""So many rows at exactly a feature's extreme show that it is a limit, such as an empty shelf."""
MOST_INDICATED_ACTIONS = 64


@dataclass(frozen=True)
class Space:
    """What the features are like.

    Attributes:
        centre: With `spread`, standardises the features.
        codes: Each action as numbers, one row each.
        low: With `high`, each feature's logged range.
        floor: With `ceiling`, the range that a simulated feature may take.
        is_binary: Which features switch between two values, and are drawn by their chance.
        is_known: Which features need no model, since they never change or are clocks.
        grids: The values of each feature that has few.
        clocks: For features that follow themselves, such as the hour, the successor of each value.
        remembers: Whether a state includes the memory.
    """

    columns: Columns
    actions: Labels
    encoder: Encoder
    centre: Floats
    spread: Floats
    codes: Floats
    low: Floats
    high: Floats
    floor: Floats
    ceiling: Floats
    is_binary: Bools
    is_known: Bools
    grids: dict[int, Floats]
    clocks: dict[int, Floats]
    remembers: bool = False

    @classmethod
    def of(cls, rows: Transitions, encoder: Encoder | None = None) -> Self:
        """Survey all the units' rows."""
        goes_on = rows.has_next & ~rows.terminal
        encoder = encoder or Encoder.fit(rows.state, rows.columns)
        now, after = encoder(rows.state), encoder(rows.next_state[goes_on])
        before, seen = now[goes_on], np.concatenate([now, after])
        low, high, spread = seen.min(axis=0), seen.max(axis=0), seen.std(axis=0)
        is_known: Bools = np.asarray((before == after).all(axis=0))
        is_binary: Bools = np.zeros(len(low), np.bool_)
        grids, clocks = {}, {}
        for feature in np.flatnonzero(~is_known).tolist():
            values = np.unique(seen[:, feature])
            if len(values) <= max(min(MOST_LEVELS, len(after) // ROWS_PER_LEVEL), 2):
                grids[feature] = values
                successors = _successors(values, before[:, feature], after[:, feature])
                if successors is not None and len(values) > 2:
                    clocks[feature], is_known[feature] = successors, True
                is_binary[feature] = len(values) == 2
        floor, ceiling = (
            np.where(_is_limit(edge, before, after, grids), edge, 2 * edge - other)
            for edge, other in ((low, high), (high, low))
        )
        return cls(
            rows.columns,
            rows.actions,
            encoder,
            centre=seen.mean(axis=0),
            spread=np.where(high > low, spread, 1),
            codes=_codes(rows.actions),
            low=low,
            high=high,
            floor=floor,
            ceiling=ceiling,
            is_binary=is_binary,
            is_known=is_known,
            grids=grids,
            clocks=clocks,
        )

    @classmethod
    def of_units(cls, units: Sequence[Transitions]) -> Self:
        """Survey aligned units, leaving out the actions and categories that no row holds."""
        rows = concatenate(part[part.weight > 0] for part in units)
        rows = without_strangers(
            rows.conform(rows.columns, rows.actions[np.unique(rows.action_index)])
        )
        return cls.of(rows)

    def widened(self, other: Self) -> Self | None:
        """Return this space with the ranges of another, or None if their features differ."""
        alike = (
            (self.columns, self.encoder.source) == (other.columns, other.encoder.source)
            and self.actions.tolist() == other.actions.tolist()
            and (self.is_binary == other.is_binary).all()
            and (self.is_known == other.is_known).all()
            and (set(zip(*self._flags, strict=True)) == set(zip(*other._flags, strict=True)))
        )
        if not alike:
            return None
        names = ("low", "high", "floor", "ceiling", "grids", "clocks")
        return replace(self, **{name: getattr(other, name) for name in names})

    @property
    def n_features(self) -> int:
        """The number of features, which come first in a state."""
        return len(self.centre)

    def holding(self, rows: Transitions) -> Transitions:
        """Return the rows under these columns and actions. One of another action gets no weight."""
        if rows.columns == self.columns and rows.actions.tolist() == self.actions.tolist():
            return rows
        position = find_labels(rows.actions, self.actions, unknown=-1)
        if not (is_known := position[rows.action_index] >= 0).all():
            stand_in = np.where(is_known, rows.action_index, position.argmax())
            rows = rows.replace(action_index=stand_in, weight=rows.weight * is_known)
        return rows.conform(self.columns, self.actions)

    def states(self, rows: Transitions) -> Floats:
        """Return the model's state before each of some rows, which are in their logged order."""
        features = self.encoder(rows.state)
        if not self.remembers:
            return features
        follows = np.append(False, same_states(rows.next_state[:-1], rows.state[1:]))
        follows[1:] &= ~rows.terminal[:-1]
        states = self.with_memory(np.roll(features, 1, 0), np.roll(rows.action_index, 1), features)
        states[~follows[: len(rows)], self.n_features :] = 0
        return states

    def with_memory(self, before: Floats, action: Ints, features: Floats) -> Floats:
        """Return the states made of these features, reached by these actions."""
        if not self.remembers:
            return features
        change = (features - before[..., : self.n_features]) / self.spread
        return np.concatenate([features, change, self.codes[action]], axis=-1)

    def changes(self, rows: Transitions) -> Floats:
        """Return each feature's change, or for a binary one whether it is high; NaN if unknown."""
        after = self.encoder(rows.next_state)
        changes = np.where(self.is_binary, after == self.high, after - self.encoder(rows.state))
        is_gap = np.isnan(rows.next_state[:, self.encoder.source]) & np.isnan(self.encoder.match)
        changes[is_gap | self.is_known | (rows.terminal | ~rows.has_next)[:, None]] = np.nan
        return changes

    def standardise(self, states: Floats) -> Singles:
        """Return a network's inputs: a 1, the standardised features, and the memory if any."""
        inputs, width = np.ones((len(states), 1 + states.shape[1]), np.float32), self.n_features
        inputs[:, 1 : 1 + width] = (states[:, :width] - self.centre) / self.spread
        inputs[:, 1 + width :] = states[:, width:]
        return inputs

    def inputs(self, states: Floats, actions: Ints) -> Singles:
        """Return the inputs for each state under each action in its row, one after another."""
        standard = self.standardise(states)
        width = standard.shape[1]
        inputs = np.empty((*actions.shape, width + self.codes.shape[1]), np.float32)
        inputs[..., :width], inputs[..., width:] = standard[:, None], self.codes[actions]
        return inputs.reshape(actions.size, inputs.shape[-1])

    def expect(self, features: Floats, changes: Floats) -> Floats:
        """Return the mean of the next features, given the mean of the `changes`."""
        after = features + changes
        if self.is_binary.any():
            np.copyto(after, self.low + changes * (self.high - self.low), where=self.is_binary)
        for feature, successors in self.clocks.items():
            after[..., feature] = successors[self._level(feature, features[..., feature])]
        return after.clip(self.floor, self.ceiling, out=after)

    def settle(self, after: Floats, luck: Floats) -> Floats:
        """Move next features, in place, to values that can occur. `luck` is uniform on 0 to 1."""
        for members, is_exhaustive in self._categories:
            chances = after[..., members].clip(1e-9).cumsum(axis=-1)
            total = chances[..., -1:] if is_exhaustive else np.maximum(chances[..., -1:], 1)
            drawn = (chances <= luck[..., members[:1]] * total).sum(axis=-1, keepdims=True)
            after[..., members] = drawn == np.arange(len(members))
        for feature, grid in self.grids.items():
            values = after[..., feature]
            if self.is_binary[feature]:
                is_high = values - grid[0] > luck[..., feature] * (grid[1] - grid[0])
                after[..., feature] = grid[is_high.astype(np.int64)]
            else:
                inside = (values > grid[0]) & (values < grid[-1])
                np.copyto(values, grid[self._level(feature, values)], where=inside)
        for flag in np.flatnonzero(np.isinf(self.encoder.match)):
            np.copyto(after[..., flag - 1], self.encoder.fill[flag - 1], where=after[..., flag] > 0)
        return after

    def decode(self, states: Floats) -> Floats:
        """Return states under `columns`, as `Transitions` holds them."""
        values = np.full((len(states), len(self.columns)), np.nan)
        recipe = enumerate(zip(self.encoder.source, self.encoder.match, strict=True))
        for feature, (column, match) in recipe:
            found = states[:, feature]
            if not np.isnan(match):
                values[found > 0.5, column] = np.nan if np.isinf(match) else match
            elif self.columns[column].categories is None:
                values[:, column] = found
            else:
                values[:, column] = np.where(found < -0.5, np.nan, found.round())
        return values

    def _level(self, feature: int, values: Floats) -> Ints:
        grid = self.grids[feature]
        return np.searchsorted((grid[1:] + grid[:-1]) / 2, values)

    @property
    def _flags(self) -> tuple[list[int], list[float]]:
        flags = np.flatnonzero(~np.isnan(self.encoder.match))
        return np.take(self.encoder.source, flags).tolist(), np.take(
            self.encoder.match, flags
        ).tolist()

    @cached_property
    def _categories(self) -> list[tuple[Ints, bool]]:
        """The indicators of each category that changes, and whether one is always on."""
        source, is_indicator = np.array(self.encoder.source), np.isfinite(self.encoder.match)
        groups = [
            np.flatnonzero(is_indicator & (source == column))
            for column in np.unique(source[is_indicator & ~self.is_known])
        ]
        return [(members, bool(self.centre[members].sum() > 1 - 1e-9)) for members in groups]


def _is_limit(edge: Floats, before: Floats, after: Floats, grids: dict[int, Floats]) -> Bools:
    """Return which features pile up at their `edge`. Off a grid, resting there is no sign of it."""
    arrivals = (came[there] for came, there in zip(before.T, (after == edge).T, strict=True))
    counts = [len(came if at in grids else np.unique(came)) for at, came in enumerate(arrivals)]
    return np.array(counts) >= PILE


def _successors(values: Floats, before: Floats, after: Floats) -> Floats | None:
    """Return the value that follows each one, if nearly every row bears that out."""
    counts = np.eye(len(values)) / 2
    np.add.at(counts, (np.searchsorted(values, before), np.searchsorted(values, after)), 1)
    commonest = counts.argmax(axis=1)
    # A column that only seldom moves is no clock: its few moves may be all that matters.
    moves = before != after
    follows = values[commonest][np.searchsorted(values, before)] == after
    return values[commonest] if min(follows.mean(), follows[moves].mean()) >= REGULAR else None


def _codes(actions: Labels) -> Floats:
    """Return an indicator for each action and, for numbers, the number itself."""
    count = len(actions)
    codes = 2 * np.eye(count)
    if count > MOST_INDICATED_ACTIONS:
        codes = np.random.default_rng(0).normal(0, 0.25, (count, MOST_INDICATED_ACTIONS))
    if actions.dtype.kind in "iuf" and count > 2:
        codes = np.column_stack([codes / 2, 2 * actions / actions.std()])
    return np.asarray(codes - codes.mean(axis=0))
