"""Proto-value functions (Mahadevan and Maggioni 2007; Ferguson and Mahadevan 2006).

They are the smoothest functions on the graph of a task's states: the lowest eigenvectors of its
Laplacian. They depend on how states connect and not on rewards, so they carry over to other goals,
to slightly different layouts and, stretched, to larger ones. Between the graph's nodes they follow
the Nyström extension,

    f(x) = Σ_y w(x, y) f(y) / ((1 − λ) Σ_y w(x, y)),

without the factor 1 − λ, which only rescales each function and can be zero.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.cluster import kmeans_plusplus

from headstart.arrays import Floats, Seed
from headstart.checks import check_counts
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.mdp.finite import FiniteMDP
from headstart.mdp.graph import StateGraph, lowest_eigenvectors, visited

MOST_ANCHORS = 1000
_N_NEIGHBOURS = 12
_FAINT_EDGE = 0.01


@dataclass(frozen=True, eq=False)
class ProtoValues:
    """A feature map for `LSPI`, `Linear`, the online learners and multi-task learning.

    Attributes:
        nodes: The states of the graph.
        vectors: The functions' values there, one column each, of length 1.
        eigenvalues: How rough each function is.
        unit: Each column's unit of distance.
        exact: Whether a state that is a node takes that node's values, not a local mean.
    """

    nodes: Floats
    vectors: Floats
    eigenvalues: Floats
    unit: Floats
    exact: bool

    @classmethod
    def fit(
        cls,
        source: Transitions | FiniteMDP,
        n_features: int = 20,
        *,
        normalised: bool = False,
        n_anchors: int | None = None,
        seed: Seed = 0,
    ) -> Self:
        """Build the functions of a model, or of logged rows from one task or several.

        Args:
            source: Rows with numeric states. Their actions and rewards do not matter.
            n_features: How many functions to keep, at most.
            normalised: Use the normalised Laplacian, which suits uneven degrees.
            n_anchors: Gather the states around so many anchors, and join those. By default
                that happens if the states are fractions that seldom recur.
            seed: Seeds the choice of anchors.
        """
        check_counts(1, n_features=n_features, n_anchors=n_anchors)
        graph = StateGraph.of(source)
        spread = graph.states.std(axis=0)
        unit, edges, exact = np.where(spread > 0, spread, 1.0), graph.edges, True
        if isinstance(source, Transitions):
            if any(column.categories is not None for column in source.columns):
                raise HeadstartError("Proto-value functions need numeric states. Number the text.")
            seldom_recur = len(graph.states) > len(source) / 2
            if n_anchors or (seldom_recur and (graph.states % 1).any()):
                count = n_anchors or min(MOST_ANCHORS, max(2 * n_features, len(source) // 20))
                graph, edges = _around_anchors(source, graph.states, unit, count, seed)
                exact = False
        eigenvalues, vectors = lowest_eigenvectors(edges, n_features, normalised=normalised)
        return cls(
            graph.states, vectors / np.linalg.norm(vectors, axis=0), eigenvalues, unit, exact
        )

    def __call__(self, states: ArrayLike) -> Floats:
        """Return the features of each state."""
        points = np.array(states, dtype=np.float64, ndmin=2)
        if points.shape[1] != len(self.unit):
            raise HeadstartError(f"Expected states of {len(self.unit)} numbers each.")
        tree, width = self._index
        distance, nearest = tree.query(points / self.unit, [1])
        features: Floats = self.vectors[nearest[:, 0]]
        if (between := (distance[:, 0] > 0) | (not self.exact)).any():
            ranks = range(1, min(_N_NEIGHBOURS, len(self.nodes)) + 1)
            distance, nearest = tree.query(points[between] / self.unit, ranks)
            weight = np.exp(-0.5 * (distance**2 - distance[:, :1] ** 2) / width**2)
            first = np.arange(len(weight) + 1) * len(ranks)
            shape = (len(weight), len(self.nodes))
            features[between] = self.extend(
                sparse.csr_array((weight.ravel(), nearest.ravel(), first), shape)
            )
        return features

    def extend(self, weights: Any) -> Floats:
        """Return the features of new states, given a row of weights w(x, ·) over nodes for each."""
        return np.asarray(weights @ self.vectors / weights.sum(axis=1)[:, None])

    def stretched(self, states: ArrayLike) -> Self:
        """Return the functions scaled, column by column, to span the same range as some states."""
        points = np.array(states, dtype=np.float64, ndmin=2)
        old, new = np.ptp(self.nodes, axis=0), np.ptp(points, axis=0)
        factor = np.divide(new, old, out=np.ones(len(old)), where=(old > 0) & (new > 0))
        nodes = points.min(axis=0) + factor * (self.nodes - self.nodes.min(axis=0))
        return replace(self, nodes=nodes, unit=factor * self.unit, exact=False)

    @cached_property
    def _index(self) -> tuple[Any, float]:
        """A search tree over the nodes, and half the usual distance between neighbours."""
        tree = KDTree(self.nodes / self.unit)
        return tree, float(np.median(tree.query(tree.data, [2])[0])) / 2


def evenly_weighted(rows: Transitions) -> Transitions:
    """Weight rows so that every state-action pair counts 1, however often it was tried.

    LSPI on a few smooth features otherwise fits the well-trodden states at the others' expense.
    """
    pairs = np.column_stack([rows.state, rows.action_index])
    pair = np.unique(pairs, axis=0, return_inverse=True)[1]
    total = np.bincount(pair, rows.weight)
    return rows.replace(weight=rows.weight / np.where(total > 0, total, 1)[pair])


def _around_anchors(
    rows: Transitions, states: Floats, unit: Floats, count: int, seed: Seed
) -> tuple[StateGraph, Any]:
    """Return the graph of moves between the anchors' cells, and its edges with faint ones added."""
    rng = np.random.default_rng(seed)
    sample = rng.permutation(states)[: 20 * count] / unit
    anchors = kmeans_plusplus(sample, min(count, len(sample)), random_state=rng.integers(2**31))[0]
    tree, each = KDTree(anchors), np.arange(len(anchors))
    cell = tree.query(visited(rows) / unit)[1]
    graph = StateGraph.joining(anchors * unit, cell[: len(rows)][~rows.terminal], cell[len(rows) :])
    # Moves respect walls. Faint edges between neighbours tie in the cells that no move has left.
    near = tree.query(anchors, range(1, min(4, len(anchors)) + 1))[1]
    faint = StateGraph.joining(anchors, np.repeat(each, near.shape[1]), near.ravel())
    return graph, graph.edges + _FAINT_EDGE * faint.edges
