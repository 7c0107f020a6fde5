"""Boosted trees and forests, as one primitive."""

import numpy as np

from tabmill.export.expression import Expr, P, as_expr, traced
from tabmill.export.lowering.features import Features
from tabmill.export.program import TreeArrays
from tabmill.export.refusal import Unportable
from tabmill.learners.predictors.engine.forest import GAPS_ARE_NAN, GAPS_ARE_ZERO, GAPS_GO_LEFT
from tabmill.learners.predictors.tree_base import TreePredictor
from tabmill.plan.table import LARGEST_FEATURE


def lower_trees(predictor: TreePredictor, features: Features) -> Expr:
    forest, leaf_values = predictor.forest, predictor.leaf_values()
    if (forest.decision & GAPS_ARE_ZERO).any():
        raise Unportable("trees that take zero for missing", cure="Leave out zero_as_missing")
    count, splits, leaves = len(forest.sizes), len(forest.feature), leaf_values.shape[1]
    first_leaves = forest.starts[:-1] + np.arange(count)
    children = np.where(
        forest.children < 0,
        forest.children - first_leaves[forest.tree, None],
        forest.children + forest.starts[forest.tree, None],
    )
    roots = np.where(forest.sizes > 1, forest.starts[:-1], ~first_leaves)
    gaps_left = np.where(
        forest.decision & GAPS_ARE_NAN, forest.decision & GAPS_GO_LEFT > 0, forest.threshold >= 0
    )
    gaps_left[list(forest.categories)] = False
    levels = {
        split: np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
        for split, words in forest.categories.items()
    }
    used, feature = np.unique(forest.feature, return_inverse=True)

    # A forest's leaves hold every class, and here each class gets its own copy of the trees.
    copies = range(len(leaf_values))

    def copied(nodes: np.ndarray) -> np.ndarray:
        return np.concatenate([nodes + np.where(nodes < 0, -leaves, splits) * at for at in copies])

    outputs = np.concatenate([np.arange(count) % forest.width + at for at in copies])
    arrays = TreeArrays(
        copied(roots),
        outputs,
        np.tile(feature, len(copies)),
        np.tile(_short(forest.threshold), len(copies)),
        np.tile(gaps_left, len(copies)),
        copied(children),
        levels,
        leaf_values.ravel().astype(np.float64),
        np.repeat(outputs, np.tile(forest.sizes, len(copies))),
    )
    width = int(arrays.outputs.max()) + 1
    if not splits:
        return as_expr(predictor.raw_from(np.bincount(arrays.outputs, arrays.values)))
    sums = Expr(P.TREES, [features.matrix(used)], arrays, width=width, complete=True)
    return traced(predictor.raw_from, sums)


def singles_around(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The greatest float32 that is at most each value, and the next one."""
    nearest = values.astype(np.float32)
    below = np.where(nearest > values, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    return below.astype(np.float64), np.nextafter(below, np.float32(np.inf)).astype(np.float64)


def _short(thresholds: np.ndarray) -> np.ndarray:
    """Thresholds of nine digits that part the same float32s."""
    distinct, places = np.unique(thresholds, return_inverse=True)
    distinct = distinct.clip(-2 * LARGEST_FEATURE, 2 * LARGEST_FEATURE)
    below, above = singles_around(distinct)
    own, middle = (
        np.array([float(f"{value:.9g}") for value in values.tolist()])
        for values in (distinct, (below + above) / 2)
    )
    return np.where((below <= own) & (own < above), own, middle)[places]
