"""Grow classification trees, and let them vote. `python -m benchmarks.own_code` times them beside
scikit-learn's, whose import and checks cost more than the small trees that the table jobs need."""

import numpy as np
from numba import uint64

from crosshunt.kernels.compiled import kernel

BLOCK = 256  # rows that pass through all the trees while they are in the cache
LEVELS = 256

Tree = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""For each node: its feature, or -1 at a leaf; its cut; its two children; and each class's share."""


@kernel
def grow_tree(
    columns: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    class_count: int,
    tried: int,
    leaf: int,
    at_random: bool,
    seed: int,
) -> Tree:
    """A whole tree on (features, rows) float32, split by Gini impurity. A row of weight 0 is left out.

    Each split is the best of `tried` random features, and leaves `leaf` rows or more on both sides. A feature
    is cut `at_random`, or else where it is best: then its values must be whole numbers below LEVELS.
    """
    np.random.seed(seed)  # noqa: NPY002 (Numba's own state, of which each thread has one)
    order, features = np.flatnonzero(weights).astype(np.uint32), np.arange(len(columns))
    most = 2 * len(order) + 1
    feature, cut = np.full(most, -1, np.int32), np.zeros(most)
    children, spans = np.zeros((most, 2), np.int32), np.zeros((most, 2), np.int64)
    totals, left = np.empty((most, class_count)), np.empty(class_count)
    buffer, own_classes = np.empty(len(order), np.float32), np.empty(len(order), np.uint32)
    own_weights, after = np.empty(len(order)), np.empty(len(order), np.int32)
    first = np.full(LEVELS, -1, np.int32)
    spans[0, 1], node, count = len(order), 0, 1
    while node < count:
        start, end = spans[node]
        rows, total, size = order[start:end], totals[node], end - start
        total[:], values = 0, buffer[:size]
        for i in range(size):
            own_classes[i], own_weights[i] = classes[rows[i]], weights[rows[i]]
            total[own_classes[i]] += own_weights[i]
        best = 0.0
        for turn in range(len(features) if np.count_nonzero(total) > 1 and size >= 2 * leaf else 0):
            if turn >= tried and best > 0:
                break
            other = turn + int(np.random.random() * (len(features) - turn))  # noqa: NPY002
            features[turn], features[other] = features[other], features[turn]
            column, low, high = columns[features[turn]], np.float32(np.inf), np.float32(-np.inf)
            for i in range(size):
                value = values[i] = column[rows[i]]
                low, high = value if value < low else low, value if value > high else high
            if low == high:
                continue
            left[:] = 0
            if at_random:
                at = low + (np.float64(high) - low) * np.random.random()  # noqa: NPY002
                purity = _purity_at(at, values, own_classes, own_weights, total, left, leaf)
            else:
                purity, at = _best_cut(
                    int(low), int(high), values, own_classes, own_weights, total, left, leaf, first, after
                )
            if purity > best:
                best, feature[node], cut[node] = purity, features[turn], at
        if best > 0:
            middle = start + _partition(rows, columns[feature[node]], cut[node])
            children[node, 0], children[node, 1] = count, count + 1
            spans[count, 0], spans[count, 1] = start, middle
            spans[count + 1, 0], spans[count + 1, 1] = middle, end
            count += 2
        whole = total.sum()
        for kind in range(class_count):
            total[kind] /= whole
        node += 1
    return feature[:count].copy(), cut[:count].copy(), children[:count].copy(), totals[:count].copy()


@kernel
def _purity_at(
    at: float,
    values: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    total: np.ndarray,
    left: np.ndarray,
    leaf: int,
) -> float:
    """What is highest where Gini impurity is lowest, or 0 if a side has too few rows."""
    count = 0
    for i in range(len(values)):
        below = values[i] <= at
        left[classes[i]] += weights[i] * below
        count += below
    if min(count, len(values) - count) < leaf:
        return 0.0
    left_sum = left_squares = right_sum = right_squares = 0.0
    for kind in range(len(total)):
        right = total[kind] - left[kind]
        left_sum, left_squares = left_sum + left[kind], left_squares + left[kind] ** 2
        right_sum, right_squares = right_sum + right, right_squares + right**2
    return left_squares / left_sum + right_squares / right_sum


@kernel
def _best_cut(
    low: int,
    high: int,
    values: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    total: np.ndarray,
    left: np.ndarray,
    leaf: int,
    first: np.ndarray,
    after: np.ndarray,
) -> tuple[float, float]:
    """The highest purity, and its cut. Each level's rows are chained through `first` and `after`, which
    needs no sort. `first` is all -1, and is left so."""
    for i in range(len(values)):
        level = uint64(values[i])
        after[i], first[level] = first[level], i
    left_sum = left_squares = right_sum = right_squares = 0.0
    for own in total:
        right_sum, right_squares = right_sum + own, right_squares + own**2
    best, at, count, below = 0.0, 0.0, 0, low
    for level in range(low, high + 1):
        i = first[uint64(level)]
        if i < 0:
            continue
        if min(count, len(values) - count) >= leaf:
            purity = left_squares / left_sum + right_squares / right_sum
            if purity > best:
                best, at = purity, (below + level) / 2
        first[uint64(level)], below = -1, level
        while i >= 0:
            kind, weight = classes[uint64(i)], weights[uint64(i)]
            left_squares += weight * (2 * left[kind] + weight)
            right_squares -= weight * (2 * (total[kind] - left[kind]) - weight)
            left[kind] += weight
            left_sum, right_sum, count, i = left_sum + weight, right_sum - weight, count + 1, after[uint64(i)]
    return best, at


@kernel
def _partition(rows: np.ndarray, column: np.ndarray, at: float) -> int:
    """Move the rows at or below the cut to the front, and count them."""
    count = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[i], rows[count] = rows[count], row
        count += column[row] <= at
    return count


def joined(trees: list[Tree]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The roots, and then the four arrays of a `Tree` for the nodes of all."""
    feature, cut, children, shares = zip(*trees, strict=True)
    roots = np.cumsum([0, *map(len, feature[:-1])], dtype=np.int32)
    moved = [own + root for own, root in zip(children, roots, strict=True)]
    return roots, np.concatenate(feature), np.concatenate(cut), np.concatenate(moved), np.concatenate(shares)


@kernel
def mean_votes(
    rows: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    cut: np.ndarray,
    children: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """(rows, classes) the mean over trees of the `shares` of each row's leaf.

    A block's rows go down a tree side by side, which leaves the CPU no branch to guess.
    """
    total = np.zeros((len(rows), shares.shape[1]))
    walking, nodes = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.uint32)
    for start in range(0, len(rows), BLOCK):
        block, sums = rows[start : start + BLOCK], total[start : start + BLOCK]
        for root in roots:
            count = uint64(len(block) if feature[root] >= 0 else 0)
            for row in range(len(block)):
                walking[row], nodes[row] = row, root
            while count:
                left, count = count, uint64(0)
                for place in range(left):
                    row = walking[place]
                    node = nodes[row]
                    nodes[row] = children[node, uint64(block[row, uint64(feature[node])] > cut[node])]
                    walking[count] = row
                    count += uint64(feature[nodes[row]] >= 0)
            for kind in range(shares.shape[1]):
                for row in range(len(block)):
                    sums[row, kind] += shares[nodes[row], kind]
    total /= len(roots)
    return total
