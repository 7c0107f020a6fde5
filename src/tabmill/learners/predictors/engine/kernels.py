"""The compiled loops. The innermost run over rows without a branch, so that they are vectorised.

Nothing here checks an index: `Forest.verify` has. Indexes that come from data are unsigned, which
spares Numba's test for negative ones.
"""

import numpy as np

from tabmill.core.jit import compiled


@compiled
def fill_planes(
    columns: np.ndarray,
    edges: np.ndarray,
    tables: np.ndarray,
    layout: np.ndarray,
    planes: np.ndarray,
) -> None:
    """`layout` gives each column's numbers of edges, planes and codes."""
    rows = columns.shape[1]
    codes = np.empty(rows, np.uint32)
    first_edge = first_entry = plane = 0
    for column in range(len(columns)):
        values, count = columns[column], layout[column, 2]
        for row in range(rows):
            codes[row] = 0
        step = (layout[column, 0] + 1) // 2
        while step:
            middles = edges[first_edge + step - 1 :]
            for row in range(rows):
                codes[row] += np.uint32(step) * (values[row] > middles[codes[row]])
            step //= 2
        first_edge += layout[column, 0]
        for row in range(rows):
            codes[row] = codes[row] if values[row] == values[row] else np.uint32(count - 1)
        for _ in range(layout[column, 1]):
            table, made = tables[first_entry:], planes[plane]
            for row in range(rows):
                made[row] = table[codes[row]]
            first_entry, plane = first_entry + count, plane + 1


@compiled
def sweep(
    planes: np.ndarray,
    tests: np.ndarray,
    moves: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add up leaves, sending all rows past each split in turn. A tree has at most 256 leaves.

    A row's state is the leftmost leaf that it can still reach. `moves` gives that leaf for each
    split, and for its right child. `values` has a row for each output that one tree adds to.
    """
    rows, span = planes.shape[1], len(values)
    state = np.empty(rows, np.uint8)
    for tree in range(len(starts) - 1):
        start, last = starts[tree], starts[tree + 1] - 1
        first = moves[start, 0] if last >= start else np.uint8(0)
        for row in range(rows):
            state[row] = first
        # Three splits share each pass over the rows. Repeating the last one changes nothing.
        for a in range(start, last + 1, 3):
            b, c = min(a + 1, last), min(a + 2, last)
            plane_a, plane_b, plane_c = tests[a, 0], tests[b, 0], tests[c, 0]
            at_a = (np.int8(tests[a, 1]), np.int8(tests[a, 2]), moves[a, 0], moves[a, 1])
            at_b = (np.int8(tests[b, 1]), np.int8(tests[b, 2]), moves[b, 0], moves[b, 1])
            at_c = (np.int8(tests[c, 1]), np.int8(tests[c, 2]), moves[c, 0], moves[c, 1])
            for row in range(rows):
                leaf = _moved(state[row], planes[plane_a, row], at_a)
                leaf = _moved(leaf, planes[plane_b, row], at_b)
                state[row] = _moved(leaf, planes[plane_c, row], at_c)
        for output in range(span):
            own, total = values[output, start + tree :], sums[(tree * span + output) % len(sums)]
            for row in range(rows):
                total[row] += own[state[row]]


@compiled
def _moved(leaf: int, byte: int, split: tuple) -> int:
    mask, limit, here, there = split
    return there if (leaf == here) & (np.int8(byte & mask) > limit) else leaf


@compiled
def descend(
    block: np.ndarray,
    splits: np.ndarray,
    limits: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    sums: np.ndarray,
) -> None:
    """As `sweep`, for large numeric trees: all rows that are not at a leaf go down one level.

    `splits` gives each one's left and right child, its feature, and whether gaps go right.
    """
    rows, span = len(block), len(values)
    nodes, moving = np.empty(rows, np.int32), np.empty(rows, np.uint32)
    for tree in range(len(starts) - 1):
        start = starts[tree]
        count = rows if starts[tree + 1] > start else 0
        for row in range(rows):
            nodes[row], moving[row] = 0 if count else ~0, row
        own_splits, own_limits = splits[start:], limits[start:]
        while count:
            for place in range(count):
                one = moving[place]
                at = np.uint32(nodes[one])
                value = block[one, np.uint32(own_splits[at, 2])]
                right = (value > own_limits[at]) | ((value != value) & (own_splits[at, 3] > 0))
                nodes[one] = own_splits[at, np.uint32(right)]
            kept = np.uint32(0)
            for place in range(count):
                moving[kept] = one = moving[place]
                kept = np.uint32(kept + (nodes[one] >= 0))
            count = int(kept)
        for output in range(span):
            own, total = values[output, start + tree :], sums[(tree * span + output) % len(sums)]
            for row in range(rows):
                total[row] += own[np.uint32(~nodes[row])]


@compiled
def add_shapley(
    planes: np.ndarray,
    tests: np.ndarray,
    links: np.ndarray,
    terms: np.ndarray,
    trees: np.ndarray,
    found: np.ndarray,
) -> None:
    """Add each tree's Shapley values to `found`, of shape (outputs, features, rows).

    `shapley.py` explains the method and the arrays. A row's way is chosen by multiplying by 0 and
    1, which is quicker than selecting.
    """
    rows, nodes = planes.shape[1], 2 * trees[:, 1].max() + 1
    follows, products = np.ones((nodes, rows)), np.empty((nodes, rows))
    term = 0
    for tree in range(len(trees)):
        start, count, points = trees[tree, 0], trees[tree, 1], trees[tree, 2]
        own_links, output = links[start : start + count], found[tree % len(found)]
        _follow(planes, tests[start : start + count], own_links, follows)
        for _ in range(points):
            _multiply_down(own_links, terms[term:], follows, products)
            _add_up(own_links, terms[term:], follows, products, output)
            term += count


@compiled
def _follow(planes: np.ndarray, tests: np.ndarray, links: np.ndarray, follows: np.ndarray) -> None:
    """For each edge, 1 where a row follows it and every earlier edge on its feature."""
    for node in range(len(links)):
        left, right = follows[links[node, 0]], follows[links[node, 1]]
        before, plane = follows[links[node, 2]], planes[tests[node, 0]]
        mask, limit = np.int8(tests[node, 1]), np.int8(tests[node, 2])
        for row in range(len(plane)):
            followed = before[row]
            went_right = followed * (np.int8(plane[row] & mask) > limit)
            left[row], right[row] = followed - went_right, went_right


@compiled
def _multiply_down(
    links: np.ndarray, terms: np.ndarray, follows: np.ndarray, products: np.ndarray
) -> None:
    for row in range(products.shape[1]):
        products[0, row] = 1
    for node in range(len(links)):
        went_left, went_right = follows[links[node, 0]], follows[links[node, 1]]
        above, left, right = products[node], products[links[node, 0]], products[links[node, 1]]
        left_off, right_off = terms[node, 2], terms[node, 7]
        left_in, left_out = terms[node, 0] - left_off, terms[node, 1] - left_off
        right_in, right_out = terms[node, 5] - right_off, terms[node, 6] - right_off
        for row in range(len(above)):
            a, b, product = went_left[row], went_right[row], above[row]
            left[row] = product * (left_off + left_in * a + left_out * b)
            right[row] = product * (right_off + right_out * a + right_in * b)


@compiled
def _add_up(
    links: np.ndarray, terms: np.ndarray, follows: np.ndarray, sums: np.ndarray, found: np.ndarray
) -> None:
    for node in range(len(links) - 1, -1, -1):
        went_left, went_right = follows[links[node, 0]], follows[links[node, 1]]
        above, left, right = sums[node], sums[links[node, 0]], sums[links[node, 1]]
        left_in, left_out = terms[node, 3], terms[node, 4]
        right_in, right_out = terms[node, 8], terms[node, 9]
        total = found[links[node, 3]]
        for row in range(len(above)):
            a, b, x, y = went_left[row], went_right[row], left[row], right[row]
            above[row] = x + y
            total[row] += a * (left_in * x + right_out * y) + b * (left_out * x + right_in * y)
