"""The kernels that grow one tree."""

import numpy as np
from numpy.typing import NDArray

from headstart.arrays import Floats
from headstart.compiled import kernel

Indices = NDArray[np.uint32]
"""Unsigned, which spares compiled code the check for negative indices."""

SCORED_ROWS = 256
"""A larger node chooses its cut on this many of its rows."""


@kernel
def grow_tree(
    features: Floats,
    targets: Floats,
    group: Indices,
    weight: Floats,
    n_groups: int,
    rows: Indices,
    split_weight: float,
    rng: np.random.Generator,
) -> tuple[Indices, Floats, Indices]:
    """Grow a tree on shuffled `rows`; return each node's column, threshold and first child.

    A node is split while some group has two rows there, weighing `split_weight` in all. Equal
    targets do not stop growth, because later targets will differ. A leaf is its own child and
    has an infinite threshold.
    """
    capacity, width = 2 * len(rows), features.shape[1]
    column, child = np.zeros(capacity, np.uint32), np.empty(capacity, np.uint32)
    threshold = np.empty(capacity)
    first, last = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    order, spare = rows.copy(), np.empty_like(rows)
    cuts, gain = np.empty(width), np.empty(width)
    sums = np.empty((n_groups, targets.shape[1] + 1))
    left_sums = np.empty((n_groups, targets.shape[1] + 1, width))
    counts = np.empty(n_groups, np.int64)

    first[0], last[0], n_nodes, node = 0, len(rows), 1, -1
    while node + 1 < n_nodes:
        node += 1
        child[node], threshold[node] = node, np.inf
        start, stop = first[node], last[node]
        if not _is_crowded(order, start, stop, group, weight, split_weight, counts, sums):
            continue
        scored = min(stop, start + SCORED_ROWS)
        if not _draw_cuts(features, order, start, scored, cuts, rng):
            scored = stop  # The sample may have missed a rare value.
            if not _draw_cuts(features, order, start, stop, cuts, rng):
                continue
        _add_up(features, targets, group, weight, order, start, scored, cuts, sums, left_sums)
        best = _best_cut(sums, left_sums, cuts, gain, rng)
        middle = _partition(features, order, start, stop, best, cuts[best], spare)
        column[node], threshold[node], child[node] = best, cuts[best], n_nodes
        first[n_nodes], last[n_nodes] = start, middle
        first[n_nodes + 1], last[n_nodes + 1] = middle, stop
        n_nodes += 2
    return column[:n_nodes].copy(), threshold[:n_nodes].copy(), child[:n_nodes].copy()


@kernel
def _is_crowded(
    order: Indices,
    start: int,
    stop: int,
    group: Indices,
    weight: Floats,
    split_weight: float,
    counts: NDArray[np.int64],
    sums: Floats,
) -> bool:
    for g in range(len(counts)):
        counts[g], sums[g, 0] = 0, 0.0
    for position in range(np.uint64(start), np.uint64(stop)):
        row = order[position]
        g = group[row]
        counts[g] += 1
        sums[g, 0] += weight[row]
        if counts[g] > 1 and sums[g, 0] >= split_weight:
            return True
    return False


@kernel
def _draw_cuts(
    features: Floats,
    order: Indices,
    start: int,
    stop: int,
    cuts: Floats,
    rng: np.random.Generator,
) -> bool:
    """Draw a cut within each column's range, infinite if it is constant; say if any varies."""
    varies = False
    for j in range(len(cuts)):
        low, high = np.inf, -np.inf
        for position in range(np.uint64(start), np.uint64(stop)):
            value = features[order[position], j]
            low, high = value if value < low else low, value if value > high else high
        cut = low + rng.random() * (high - low)
        # Rounding can land on the maximum, which would split nothing off.
        cuts[j] = cut if cut < high else low if low < high else np.inf
        varies |= low < high
    return varies


@kernel
def _add_up(
    features: Floats,
    targets: Floats,
    group: Indices,
    weight: Floats,
    order: Indices,
    start: int,
    stop: int,
    cuts: Floats,
    sums: Floats,
    left_sums: Floats,
) -> None:
    """Total each group's weight (entry 0) and weighted outputs: in all, and left of each cut."""
    sums.fill(0.0)
    left_sums.fill(0.0)
    for position in range(np.uint64(start), np.uint64(stop)):
        row = order[position]
        g, own = group[row], weight[row]
        amount = own * targets[row, 0]
        sums[g, 0] += own
        sums[g, 1] += amount
        for j in range(len(cuts)):
            is_left = np.float64(features[row, j] <= cuts[j])
            left_sums[g, 0, j] += own * is_left
            left_sums[g, 1, j] += amount * is_left
        for k in range(2, sums.shape[1]):
            amount = own * targets[row, k - 1]
            sums[g, k] += amount
            for j in range(len(cuts)):
                left_sums[g, k, j] += amount * (features[row, j] <= cuts[j])


@kernel
def _best_cut(
    sums: Floats, left_sums: Floats, cuts: Floats, gain: Floats, rng: np.random.Generator
) -> int:
    """Return the column whose cut removes the most squared error, over groups and outputs."""
    gain.fill(0.0)
    rounding = 0.0
    for g in range(len(sums)):
        total = sums[g, 0]
        if total == 0:
            continue
        for k in range(1, sums.shape[1]):
            mean = sums[g, k] / total
            rounding += 1e-18 * total * mean * mean
            for j in range(len(cuts)):
                left = left_sums[g, 0, j]
                excess = left_sums[g, k, j] - left * mean
                gain[j] += excess * excess * total / (left * (total - left) + 1e-9 * total * total)
    best, best_gain = 0, -np.inf
    offset = int(rng.random() * len(cuts))  # Ties must not all go to the first column.
    for step in range(offset, offset + len(cuts)):
        j = step if step < len(cuts) else step - len(cuts)
        # Nor may rounding decide them, or the last bits of the rewards would change the whole tree.
        if cuts[j] < np.inf and not gain[j] <= best_gain * (1 + 1e-6) + rounding:
            best, best_gain = j, gain[j]
    return best


@kernel
def _partition(
    features: Floats, order: Indices, start: int, stop: int, column: int, cut: float, spare: Indices
) -> int:
    """Move the rows left of the cut to the front, keeping their order; return where they end."""
    middle, n_right = start, 0
    for position in range(np.uint64(start), np.uint64(stop)):
        # Each row is written to both sides, since a branch here could not be predicted.
        row = order[position]
        order[middle], spare[n_right] = row, row
        goes_right = features[row, column] > cut
        middle += 1 - goes_right
        n_right += goes_right
    for position in range(n_right):
        order[middle + position] = spare[position]
    return middle
