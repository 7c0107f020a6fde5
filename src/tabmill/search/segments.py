"""A model of its own for each large enough population."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.plan.levels import factorize
from tabmill.plan.ops.lookup import Lookup
from tabmill.plan.plan import Plan
from tabmill.scoring.tree import Node, Route
from tabmill.search.fold_runner import FoldRunner
from tabmill.validation.folds import Fold
from tabmill.validation.out_of_fold import OutOfFold

FEWEST_ROWS, FEWEST_OUTSIDE_THE_COMMONEST_CLASS = 100, 10
MOST_SEGMENTS = 30


class Segment(NamedTuple):
    level: str
    inside: np.ndarray
    """A mask of the training rows."""

    runner: FoldRunner | str
    """Or why it cannot have a model of its own."""


def segments_of(runner: FoldRunner, column: str) -> Iterator[Segment]:
    """Largest first."""
    codes, levels = factorize(runner.training.table[column])
    sizes = np.bincount(codes, minlength=len(levels))[: len(levels)]
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    for place, code in enumerate(order[: 2 * MOST_SEGMENTS].tolist()):
        inside = codes == code
        own = (
            _restricted(runner, inside)
            if place < MOST_SEGMENTS
            else f"not among the {MOST_SEGMENTS} largest"
        )
        yield Segment(levels[code], inside, own)


def _restricted(runner: FoldRunner, inside: np.ndarray) -> FoldRunner | str:
    rows, position = np.flatnonzero(inside), np.cumsum(inside) - 1
    folds = [Fold(*(position[side[inside[side]]] for side in fold)) for fold in runner.splits.folds]
    if len(rows) < FEWEST_ROWS or min(len(side) for fold in folds for side in fold) < 5:
        return "too few rows"
    if runner.task.has_classes:
        others = len(rows) - np.bincount(runner.target[rows]).max()
        if others < FEWEST_OUTSIDE_THE_COMMONEST_CLASS:
            return "almost one class only"
    splits = replace(runner.splits, folds=folds, parts=runner.splits.parts[rows])
    return FoldRunner(runner.training.take(rows), splits, runner.setup)


def where_it_helps(
    out_of_fold: OutOfFold, own: np.ndarray, shared: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Each part's predictions by the model that the other parts favour, and whether `own` wins."""
    loss, target = out_of_fold.loss, out_of_fold.target
    gains = loss.of_rows(target, shared) - loss.of_rows(target, own)
    predicted = shared.copy()
    for inside, others in out_of_fold.each_part():
        if gains @ others > 0:
            predicted[inside] = own[inside]
    return predicted, bool(gains @ out_of_fold.weights > 0)


def route_segments(column: str, shared: Node, own: dict[str, Node]) -> Node:
    """Any level without a model of its own, and null, goes to the shared one."""
    if not own:
        return shared
    positions = np.array([*range(1, len(own) + 1), 0, 0], np.float64)[:, None]
    choice = Lookup((column,), (column,), pl.Series(list(own)), positions)
    return Route(Plan((column,), (choice,), (column,)), (shared, *own.values()))
