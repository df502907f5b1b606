"""Each kind of stored function as ONNX operators, in double precision throughout."""

from functools import partial, reduce
from typing import Any

import numpy as np

from headstart.approximators.features import Polynomial, RadialBasis, TileCoding
from headstart.approximators.forest.trees import Forest
from headstart.policy.caution import FEWEST_ROWS
from headstart.policy.onnx.graph import ML, Graph


def add_function(op: Graph, function: Any, features: str) -> str:
    """Add a stored function of the features, and return its values: a row for each state."""
    build: Any = {"forest": _forest, "caution": _caution, "linear": _linear, "network": _network}
    return str(build[function.kind](op, function, features))


def _forest(op: Graph, forest: Forest, features: str) -> str:
    """`TreeEnsemble` holds one number a leaf, so it finds the leaves, and `Gather` their values."""
    trees = forest.trees
    roots, is_leaf = trees.bounds[:-1].astype(np.int64), trees.is_leaf
    asks = ~is_leaf
    asks[roots] = True  # A tree that is one leaf needs a question, with that leaf as both answers.
    nodes, leaves = np.flatnonzero(asks), np.flatnonzero(is_leaf)
    number = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(asks)) - 1
    below = trees.child[nodes].astype(np.int64)
    above = below + ~is_leaf[nodes]
    found = op(
        "TreeEnsemble",
        features,
        domain=ML,
        n_targets=len(trees),
        tree_roots=(np.cumsum(asks) - 1)[roots].tolist(),
        nodes_featureids=trees.column[nodes].tolist(),
        nodes_splits=trees.threshold[nodes],
        nodes_modes=np.zeros(len(nodes), np.uint8),
        nodes_truenodeids=number[below].tolist(),
        nodes_trueleafs=is_leaf[below].astype(int).tolist(),
        nodes_falsenodeids=number[above].tolist(),
        nodes_falseleafs=is_leaf[above].astype(int).tolist(),
        leaf_targetids=(np.searchsorted(roots, leaves, side="right") - 1).tolist(),
        leaf_weights=np.arange(len(leaves), dtype=np.float64),
    )
    found, values = op.cast(found, np.int64), op("Identity", forest.values[leaves])
    terms = [op("Gather", values, op("Gather", found, tree, axis=1)) for tree in range(len(trees))]
    # Added in the order in which `Forest` adds them, so that near ties fall the same way.
    add, whole = partial(op, "Add"), len(terms) - len(terms) % 4
    fours = [
        add(add(*terms[at : at + 2]), add(*terms[at + 2 : at + 4])) for at in range(0, whole, 4)
    ]
    return op("Div", reduce(add, fours + terms[whole:]), float(len(trees)))


def _caution(op: Graph, rule: Any, features: str) -> str:
    counts = op("Clip", _forest(op, rule.support, features), FEWEST_ROWS, float(rule.enough))
    gap = op("Max", op("Sub", 1.0, counts), 0.0)
    doubt = op("Div", float(rule.doubt), op("Sqrt", counts))
    loss = op("Add", doubt, op("Mul", float(rule.stakes), op("Mul", gap, gap)))
    return op("Sub", loss, op("ReduceMin", loss, [1]))


def _network(op: Graph, function: Any, features: str) -> str:
    low, high, centre, spread = function.scaling
    standard = op("Div", op("Sub", op("Min", op("Max", features, low), high), centre), spread)
    inputs = op("Pad", standard, [0, 1, 0, 0], 1.0)
    value, advantage = (_layers(op, part, inputs) for part in (function.value, function.advantage))
    return op("Add", value, op("Sub", advantage, op("ReduceMax", advantage, [1])))


def _layers(op: Graph, layers: Any, inputs: str) -> str:
    def activated(u: str) -> str:
        gate = op("Add", 1.0, op("Div", u, op("Sqrt", op("Add", 1.0, op("Mul", u, u)))))
        return op("Mul", op("Mul", u, 0.5), gate)

    first, second, third, direct = layers.matrices
    hidden = op("Pad", activated(op("MatMul", inputs, first[:, 1:])), [0, 1, 0, 0], 1.0)
    hidden = activated(op("MatMul", hidden, second))
    return op("Add", op("MatMul", hidden, third), op("MatMul", inputs, direct))


def _linear(op: Graph, function: Any, features: str) -> str:
    build: Any = {TileCoding: _tiles, RadialBasis: _bumps, Polynomial: _polynomial}
    values = build[type(function.features)](op, function.features, function.weights, features)
    return op("Add", values, float(function.offset))


def _tiles(op: Graph, tiles: Any, weights: np.ndarray, features: str) -> str:
    count, width, side = tiles.n_tilings, len(tiles.low), tiles.n_tiles + 1
    share = op("Div", op("Sub", features, tiles.low), tiles.high - tiles.low)
    position = op("Mul", op("Clip", share, 0.0, 1.0), float(tiles.n_tiles))
    cell = op.cast(op("Add", op("Unsqueeze", position, [1]), tiles.shifts(width)), np.int64)
    within = op("ReduceSum", op("Mul", cell, side ** np.arange(width)[::-1]), [2], keepdims=0)
    active = op("Add", within, np.arange(count) * side**width)
    return op("ReduceSum", op("Gather", weights, active), [1], keepdims=0)


def _bumps(op: Graph, basis: Any, weights: np.ndarray, features: str) -> str:
    scale = np.sqrt(2) * basis.widths
    scaled, distance = op("Div", features, scale), ""
    for column, centres in enumerate((basis.centres / scale).T):
        apart = op("Sub", op("Gather", scaled, [column], axis=1), centres)
        square = op("Mul", apart, apart)
        distance = op("Add", distance, square) if distance else square
    bumps = op("Exp", op("Neg", op("Min", distance, 100.0)))
    return op("Add", op("MatMul", bumps, weights[1:]), weights[0])


def _polynomial(op: Graph, basis: Any, weights: np.ndarray, features: str) -> str:
    width = len(basis.low)
    doubled = op("Mul", op("Sub", features, basis.low), 2.0)
    scaled = op("Sub", op("Div", doubled, basis.high - basis.low), 1.0)
    # A last column of ones fills out the terms of lower degree.
    padded = op("Pad", scaled, [0, 0, 0, 1], 1.0)
    factors = np.array([(*t, *[width] * (basis.degree - len(t))) for t in basis.terms(width)])
    terms = op("ReduceProd", op("Gather", padded, factors, axis=1), [2], keepdims=0)
    return op("MatMul", terms, weights)
