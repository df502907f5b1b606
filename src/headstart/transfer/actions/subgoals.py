"""Finding subgoals: the bottlenecks, such as doorways, that many tasks must pass through.

Every method takes logged rows with discrete states, and all but diverse density take a model
instead. Each returns states, one per row, which `options_to` turns into options.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra, maximum_flow

from headstart.arrays import Bools, Floats, Ints
from headstart.checks import check_counts
from headstart.compiled import kernel
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.mdp.finite import FiniteMDP, find_states
from headstart.mdp.graph import StateGraph, lowest_eigenvectors
from headstart.mdp.options import Option

Source = Transitions | FiniteMDP


def options_to(mdp: FiniteMDP, subgoals: ArrayLike, *, radius: int | None = None) -> list[Option]:
    """Return an option that reaches each subgoal, from anywhere or from within `radius` steps."""
    goals = find_states(subgoals, mdp.states)
    steps = dijkstra(StateGraph.of(mdp).edges, indices=goals)
    near = steps <= (mdp.n_states if radius is None else radius)
    return [Option.to_reach(mdp, goal, within) for goal, within in zip(goals, near, strict=True)]


def by_betweenness(source: Source, count: int, *, apart: int = 3) -> Floats:
    """Return the states on most shortest paths, `apart` steps apart (Şimşek and Barto 2008)."""
    graph = StateGraph.of(source)
    return _peaks(graph, betweenness(graph.edges), count, apart)


def by_diverse_density(
    log: Transitions, count: int, *, succeeded: ArrayLike | None = None, apart: int = 3
) -> Floats:
    """Return the states found in successful episodes and not in others (McGovern and Barto 2001).

    Args:
        log: Episodes.
        count: How many states to return, at most.
        succeeded: A flag for each episode, as `log.episode_index()` numbers them. By default an
            episode succeeded if it ended in a terminal row.
        apart: The fewest steps from a subgoal to another, or to where an episode began or ended.
    """
    graph, episode = StateGraph.of(log), log.episode_index()
    node = find_states(log.state, graph.states)
    first = np.unique(episode, return_index=True)[1]
    last = len(log) - 1 - np.unique(episode[::-1], return_index=True)[1]
    good = log.terminal[last] if succeeded is None else np.asarray(succeeded, dtype=np.bool_)
    if good.shape != first.shape or not good.any():
        raise HeadstartError(f"Flag each of the {len(first):,} episodes, and some as successful.")
    around = _within(graph.edges, apart - 1)
    holds = (
        sparse.csr_array((np.ones(len(log)), (episode, node)), (len(good), len(graph.states))) > 0
    )
    obvious = around[node[first]] + around[node[last]] * good[:, None] > 0
    # If an episode bears a subgoal out with a fixed chance, the log density counts those that do.
    votes = good @ (holds > obvious).astype(np.float64)
    score = votes / good.sum() - ~good @ holds.astype(np.float64) / max(1, (~good).sum())
    return _peaks(graph, np.where(votes > 0, score, -np.inf), count, apart)


def by_minimum_cut(source: Source, start: ArrayLike, goal: ArrayLike) -> Floats:
    """Return the states just past the fewest edges that part two states (Menache et al.'s Q-cut).

    The quarter of the way around each is kept whole, or the cut would merely encircle one.
    """
    graph = StateGraph.of(source)
    ends = find_states(np.array([start, goal]), graph.states)
    steps, n = dijkstra(graph.edges, indices=ends), len(graph.states)
    if not 0 < (length := steps[0, ends[1]]) < np.inf:
        raise HeadstartError("The start and the goal must be different states, joined by a path.")
    ties = sparse.csr_array((steps <= length // 4) * float(graph.edges.nnz))
    capacity = sparse.block_array([[graph.edges, ties.T], [ties, None]]).tocsr().astype(np.int32)
    spare = capacity - maximum_flow(capacity, n, n + 1).flow > 0
    before = np.isfinite(dijkstra(spare, indices=n))[:n]
    return graph.states[_beyond(graph.edges, before)]


def by_normalised_cut(source: Source, n_parts: int) -> Floats:
    """Split the graph into weakly joined parts, and return the borders (Şimşek et al.'s L-cut)."""
    check_counts(2, n_parts=n_parts)
    graph = StateGraph.of(source)
    whole = np.arange(len(graph.states))
    parts, borders = [(whole, *_best_cut(graph.edges))], []
    while len(parts) < min(n_parts, len(whole)):
        nodes, _, side = parts.pop(int(np.argmin([cost for _, cost, _ in parts])))
        borders += nodes[_beyond(graph.edges[nodes][:, nodes], side)].tolist()
        parts += [
            (half, *_best_cut(graph.edges[half][:, half])) for half in (nodes[side], nodes[~side])
        ]
    return graph.states[list(dict.fromkeys(borders))]


def betweenness(edges: Any) -> Floats:
    """Return, for each node, its share of the shortest paths between every pair of others."""
    return _brandes(edges.indptr.astype(np.int64), edges.indices.astype(np.int64)) / 2


def _best_cut(edges: Any) -> tuple[float, Bools]:
    """Return the least normalised cut along the second eigenvector, and one side of it."""
    n_pieces, piece = connected_components(edges)
    if n_pieces > 1 or len(piece) == 1:
        return 0.0 if n_pieces > 1 else np.inf, piece == 0
    rank = lowest_eigenvectors(edges, 2, normalised=True)[1][:, 1].argsort().argsort()
    origin, destination = (rank[end] for end in edges.nonzero())
    cut = np.cumsum(np.bincount(origin, np.sign(destination - origin)))[:-1]
    volume = np.cumsum(np.bincount(origin))[:-1]
    cost = cut / volume + cut / (edges.nnz - volume)
    return float(cost.min()), rank <= cost.argmin()


def _beyond(edges: Any, side: Bools) -> Bools:
    return np.asarray((edges @ side > 0) & ~side)


def _within(edges: Any, n_steps: int) -> Any:
    """Return a sparse matrix that is positive between nodes at most so many steps apart."""
    reach = sparse.eye_array(edges.shape[0], format="csr")
    for _ in range(n_steps):
        reach = reach + reach @ edges
    return reach


def _peaks(graph: StateGraph, score: Floats, count: int, apart: int) -> Floats:
    """Return the best states in turn, ruling out those near each one."""
    check_counts(1, count=count, apart=apart)
    score, peaks = score.copy(), list[int]()
    while len(peaks) < count and score.max() > -np.inf:
        peaks.append(int(score.argmax()))
        score[dijkstra(graph.edges, indices=peaks[-1], limit=apart) < apart] = -np.inf
    return graph.states[peaks]


@kernel
def _brandes(first: Ints, neighbour: Ints) -> Floats:
    """Count shortest paths outwards from each node, then share them out on the way back."""
    n = len(first) - 1
    total, n_paths, share = np.zeros(n), np.zeros(n), np.zeros(n)
    depth, queue = np.zeros(n, np.int64), np.zeros(n, np.int64)
    for origin in range(n):
        for node in range(n):
            depth[node], n_paths[node], share[node] = -1, 0.0, 0.0
        depth[origin], n_paths[origin], queue[0], head, tail = 0, 1.0, origin, 0, 1
        while head < tail:
            node, head = queue[head], head + 1
            for edge in range(first[node], first[node + 1]):
                other = neighbour[edge]
                if depth[other] < 0:
                    depth[other], queue[tail], tail = depth[node] + 1, other, tail + 1
                if depth[other] == depth[node] + 1:
                    n_paths[other] += n_paths[node]
        for place in range(tail - 1, 0, -1):
            node = queue[place]
            for edge in range(first[node], first[node + 1]):
                other = neighbour[edge]
                if depth[other] == depth[node] - 1:
                    share[other] += n_paths[other] / n_paths[node] * (1 + share[node])
            total[node] += share[node]
    return total
