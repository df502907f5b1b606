"""How far a decision lies from the logged ones.

The *novelty* of action a in state s is (d − d₀)², and 0 where d ≤ d₀. Here d is the distance from
s to the tenth nearest logged row of that action, and d₀ is what d usually is for a logged row. The
square is there because a smooth model's error grows so with distance. Each feature is measured in
deviations, and counts as much as the model's outcomes depend on it.

A planner asks about far more states than can be searched for, so a network learns the answers.
"""

import numpy as np

from headstart.approximators.network import SQUARED, Network, Singles, annealed
from headstart.arrays import Floats, Ints
from headstart.compiled import fast_kernel
from headstart.data.labels import groups
from headstart.models.unit import UnitModel

NEIGHBOUR, MOST_ROWS, MOST_FEATURES = 10, 8_000, 32
NEAR, FAR = 0.02, 4.0
"""Distances below the first are all alike, as are those above the second."""
N_PROBES = 512


class Support:
    """The novelty of each action, learned near the logged states and wherever `visit` says."""

    def __init__(
        self,
        model: UnitModel,
        states: Floats,
        action: Ints,
        weight: Floats,
        rng: np.random.Generator,
    ) -> None:
        self.space = space = model.space
        probes = rng.choice(len(states), N_PROBES, p=weight / weight.sum())
        relevance = _relevance(model, states[probes], action[probes], rng)
        self._features = np.argsort(-relevance, kind="stable")[:MOST_FEATURES]
        self._scale = (relevance / space.spread)[self._features]
        self._index(self._place(states), action, rng)
        own = self.distances(states[probes])[np.arange(N_PROBES), action[probes]]
        self.usual = float(np.quantile(own, 0.75))

        losses = np.full(len(space.actions), SQUARED)
        self._network = Network.draw(1 + space.n_features, losses, rng, width=48)
        self._seen: list[tuple[Singles, Singles]] = []
        around = states[rng.integers(len(states), size=3_000), : space.n_features]
        reach = rng.exponential(0.4, (len(around), 1)) * (rng.random((len(around), 1)) < 0.6)
        around += reach * space.spread * ~space.is_binary * rng.standard_normal(around.shape)
        self.visit(around.clip(space.floor, space.ceiling), rng, 600)

    def __call__(self, states: Floats) -> Floats:
        """Return the novelty of each action in each state."""
        outputs = self._network(self.space.standardise(states[:, : self.space.n_features]))
        return self.novelty(np.exp(outputs.clip(max=3), dtype=np.float64) - NEAR)

    def novelty(self, distances: Floats) -> Floats:
        """Return the novelty at these distances."""
        return np.asarray((distances - self.usual).clip(0, FAR) ** 2)

    def distances(self, states: Floats) -> Floats:
        """Return the exact distance from each state to each action's tenth nearest row."""
        return _distances(self._place(states), self._points, self._bounds, self._ranks)

    def visit(self, states: Floats, rng: np.random.Generator, n_steps: int = 200) -> None:
        """Learn the distances at these states too."""
        logs = np.log(self.distances(states).clip(self.usual / 2, 2 * FAR + self.usual) + NEAR)
        inputs = self.space.standardise(states[:, : self.space.n_features])
        self._seen.append((inputs, logs.astype(np.float32)))
        inputs, targets = map(np.concatenate, zip(*self._seen, strict=True))
        self._network.train(inputs, targets, annealed(0.01, n_steps), rng)

    def _place(self, states: Floats) -> Singles:
        centred = states[:, self._features] - self.space.centre[self._features]
        return np.ascontiguousarray(centred * self._scale, np.float32)

    def _index(self, points: Singles, action: Ints, rng: np.random.Generator) -> None:
        """Keep a sample of each action's rows, in which a nearer neighbour stands for the tenth."""
        n_actions, kept, ranks = len(self.space.actions), [], []
        for rows in groups(np.append(action, n_actions))[:n_actions]:
            share = min(1, max(MOST_ROWS / n_actions, 100) / max(len(rows), 1))
            kept.append(rng.permutation(rows)[: round(share * len(rows))])
            ranks.append(min(max(round(share * NEIGHBOUR), 2), len(rows)))
        self._points = np.ascontiguousarray(points[np.concatenate(kept)].T)
        self._bounds, self._ranks = np.cumsum([0, *map(len, kept)]), np.array(ranks)


def _relevance(model: UnitModel, states: Floats, action: Ints, rng: np.random.Generator) -> Floats:
    """Return, from 0 to 1, how much shuffling each feature moves an outcome that is controlled."""
    width = model.space.n_features
    rows = slice(max(64, 16 * len(states) // max(width, 16)))
    states, action, matters = (
        states[rows],
        action[rows],
        np.append(~model.is_exogenous, [True, True]),
    )
    usual = model.expect(0, states, action)[:, matters]
    spread, relevance = (
        usual.std(axis=0) + 1e-9 * np.abs(usual).max(axis=0) + 1e-300,
        np.zeros(width),
    )
    for feature in range(width):
        shuffled = states.copy()
        shuffled[:, feature] = rng.permutation(states[:, feature])
        moved = model.expect(0, shuffled, action)[:, matters] - usual
        relevance[feature] = min((moved.std(axis=0) / spread).max(), 1)
    return relevance / relevance.max() if relevance.any() else np.ones(width)


@fast_kernel
def _distances(queries: Singles, points: Singles, bounds: Ints, ranks: Ints) -> Floats:
    """Return each query's distance to the `ranks[g]`-th nearest point of each group g.

    The points are columns, and group g's run from `bounds[g]` up to `bounds[g + 1]`.
    """
    found = np.full((len(queries), len(ranks)), np.inf)
    squares, nearest = np.empty(points.shape[1], np.float32), np.empty(ranks.max(), np.float32)
    for query in range(len(queries)):
        squares[:] = 0
        for feature in range(len(points)):
            values, value = points[feature], queries[query, feature]
            for point in range(len(values)):
                squares[point] += (values[point] - value) ** 2
        for group, rank in enumerate(ranks):
            if rank == 0:
                continue
            nearest[:] = np.inf
            limit = nearest[0]
            for square in squares[bounds[group] : bounds[group + 1]]:
                if square < limit:
                    at = rank - 1
                    while at > 0 and nearest[at - 1] > square:
                        nearest[at] = nearest[at - 1]
                        at -= 1
                    nearest[at] = square
                    limit = nearest[rank - 1]
            found[query, group] = np.sqrt(limit)
    return found
