"""Exact Tree SHAP for blocks of rows.

For a leaf and a feature j on its path, let z be the share of training rows that meet the path's
conditions on j, let o be 1 if the row meets them and 0 if not, and let f(t) = z (1 - t) + o t. The
leaf adds to j's Shapley value

    the integral over t from 0 to 1 of:  value * (product of every feature's f) * (o - z) / f of j.

That is a polynomial of degree less than the path's number of features, so Gauss-Legendre quadrature
on half as many points is exact. Products grow on the way down a tree and are summed on the way up,
so each point takes two passes over the splits. Where a feature recurs, an edge undoes the last edge
on that feature. A row can stand in three ways to an edge: it follows it and all earlier edges on
the feature (in), leaves it here (out), or left an earlier one (off). So each edge needs five terms
for each point, where a table of the patterns of a leaf's conditions would double with its depth.
"""

import numpy as np

from tabmill.learners.predictors.engine import kernels
from tabmill.learners.predictors.engine.forest import Forest
from tabmill.learners.predictors.engine.planes import Planes

ROWS_IN_A_BLOCK = 128


class TreeShapley:
    """The Shapley values of a forest whose trees take the outputs in turn."""

    def __init__(self, forest: Forest, planes: Planes) -> None:
        self._planes, self._shape = planes, (forest.width, forest.features)
        start, counts, children = forest.starts[forest.tree], forest.sizes - 1, forest.children
        # Within a tree, nodes are numbered with its splits first and its leaves after them.
        nodes = np.where(children < 0, counts[forest.tree, None] + ~children, children)
        earlier, before, reach, depth = _trace_paths(forest)
        # Every row follows the root, so node 0 stands for no earlier edge.
        self._links = np.column_stack([nodes, np.append(nodes, 0)[earlier], forest.feature])
        leaves = (start + forest.tree)[:, None] + np.maximum(~children, 0)
        values = np.where(children < 0, forest.values[leaves], 1)

        means = forest.values[forest.starts[:-1] + np.arange(len(counts))] * (counts == 0)
        np.add.at(means, forest.tree, (reach * values * (children < 0)).sum(axis=1))
        self.base = means.reshape(-1, forest.width).sum(axis=0)
        """Each output's mean in training."""

        points = np.zeros(len(counts), np.int64)
        np.maximum.at(points, forest.tree, (depth + 1) // 2)
        self._trees = np.column_stack([forest.starts[:-1], counts, points])
        split, t, weight = _quadrature(self._trees)
        self._terms = _terms(before[split], forest.cover[split], values[split], t, weight)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Of shape (rows, outputs, features)."""
        found = np.empty((len(features), *self._shape))
        for start in range(0, len(features), ROWS_IN_A_BLOCK):
            block = features[start : start + ROWS_IN_A_BLOCK]
            own = np.zeros((*self._shape, len(block)))
            tests = self._planes.tests
            kernels.add_shapley(
                self._planes(block), tests, self._links, self._terms, self._trees, own
            )
            found[start : start + ROWS_IN_A_BLOCK] = own.transpose(2, 0, 1)
        return found


def _trace_paths(forest: Forest) -> tuple[np.ndarray, ...]:
    """For each split: the last edge above it on its feature, or -1; the z of that edge; the share
    of the tree's rows that reach each child; and the number of features on the path down to it.

    Edges are numbered as the cells of `forest.children`.
    """
    children, feature, cover = forest.children, forest.feature, forest.cover.ravel()
    inner = np.flatnonzero(children >= 0)
    edge_into = np.full(len(children), -1)
    edge_into[(forest.starts[forest.tree, None] + children).ravel()[inner]] = inner
    steps, splits, edges = [], np.arange(len(children)), edge_into
    while (climbing := edges >= 0).any():
        splits, edges = splits[climbing], edges[climbing]
        steps.append((splits, edges))
        edges = edge_into[edges // 2]

    earlier, before, reach = np.full(len(children), -1), *np.ones((2, len(children)))
    for splits, edges in reversed(steps):
        same = feature[splits] == feature[edges // 2]
        earlier[splits[same]] = edges[same]
        before[splits[same]] *= cover[edges[same]]
        reach[splits] *= cover[edges]
    depth = (earlier < 0).astype(np.int64)
    for splits, edges in steps:
        depth[splits] += earlier[edges // 2] < 0
    return earlier, before, reach[:, None] * forest.cover, depth


def _quadrature(trees: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A split, a point and its weight: for each tree, for each of its points, for each split."""
    rules = {n: np.polynomial.legendre.leggauss(n) for n in set(trees[:, 2].tolist()) - {0}}
    t, weight = np.hstack([rules[n] for n in trees[:, 2].tolist() if n])
    starts, counts, _ = np.repeat(trees, trees[:, 2], axis=0).T
    splits = np.arange(counts.sum()) + np.repeat(starts + counts - counts.cumsum(), counts)
    return splits, np.repeat((t + 1) / 2, counts), np.repeat(weight / 2, counts)


def _terms(
    before: np.ndarray, cover: np.ndarray, values: np.ndarray, t: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """For the left edge and then the right: the factor of the product if the row is in, out and
    off, and the weighted change in (o - z) / f if it is in and out.
    """
    before, t, weight = before[:, None], t[:, None], weight[:, None]
    z, undone = before * cover, before * (1 - t) + t
    inside, slope = z * (1 - t) + t, (1 - before) / undone
    factors = [values * inside / undone, values * z * (1 - t) / undone, values * cover]
    changes = [weight * ((1 - z) / inside - slope), weight * (-1 / (1 - t) - slope)]
    return np.stack(np.broadcast_arrays(*factors, *changes), axis=2).reshape(len(t), -1)
