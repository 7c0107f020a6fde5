"""A step that describes each row by the targets of the training rows most like it."""

from functools import partial
from typing import Annotated

import numpy as np

from tabmill.kinds import NUMERIC
from tabmill.learners.prototypes import Neighbourhoods, group_means, group_precisions, whitening
from tabmill.plan.ops.neighbours import Neighbours, Prototypes, lay_out, summarise_neighbours
from tabmill.plan.program import as_columns
from tabmill.ranges import Between
from tabmill.steps.encode import output_names
from tabmill.steps.machinery.base import Learned, Step, TaskName
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.matrices import standardise
from tabmill.validation.folds import folds_of

WHITENING_ROUNDS = 2


class EncodeNeighbours(Step):
    """Add the mean target of nearby rows, and the distance to the nearest. Scale columns first.

    The model keeps the rows that it compares with, and their targets, unless they are
    `prototypes`. Training values are cross-fitted.

    Examples
    --------
    >>> data = pl.DataFrame({"x": [0.0, 0.1, 0.2, 5.0, 5.1, 5.2]})
    >>> step = steps.EncodeNeighbours().fit(data, [0, 0, 0, 1, 1, 1])
    >>> step.transform(pl.DataFrame({"x": [0.3, 4.9]}))["neighbours_near"].round(2).to_list()
    [0.0, 1.0]
    """

    max_rows: Annotated[int, Between(1)] = 5_000
    """The most training rows to compare with. Of more, a sample is drawn."""

    prototypes: bool = False
    """Whether to compare with means of five or more like rows, in place of the rows."""

    task: TaskName = None
    """The kind of target. By default, it is inferred from `y`."""

    accepts = NUMERIC
    needs_target = True

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if not names or not training.table.height:
            return Learned()
        rows = np.nan_to_num(training.table.select(names).matrix())
        rows, targets = rows.astype(np.float32), training.targets.astype(np.float32)
        kept = np.sort(np.random.default_rng(training.seed).permutation(len(rows))[: self.max_rows])
        several = training.predicts_each_class
        outputs = ["neighbours_distance"]
        for stem in ("neighbours_wide", "neighbours_near"):
            outputs += output_names(stem, training.classes) if several else [stem]
        axes, near = None, None
        if self.prototypes:
            axes, near = _whitened_neighbourhoods(rows[kept], training.take(kept, ()))
            rows = rows @ axes
        compared = partial(_points, rows[kept], targets[kept], near)
        everything = compared(np.arange(len(kept)))
        if everything is None:
            return Learned()
        points, known, precisions = everything
        op = (
            Prototypes(tuple(names), tuple(outputs), points, known, axes, precisions)
            if self.prototypes
            else Neighbours(tuple(names), tuple(outputs), points, known)
        )

        crossed = np.full((len(rows), len(outputs)), np.nan)
        for fit, held in folds_of(training.parts, forward=training.times is not None):
            if others := compared(np.flatnonzero(np.isin(kept, fit))):
                crossed[held] = summarise_neighbours(rows[held], *lay_out(*others))
        values = dict(zip(outputs, as_columns(crossed), strict=True))
        return Learned([op], facts=[{"column": names, "rows_kept": len(points)}], values=values)


def _whitened_neighbourhoods(
    rows: np.ndarray, training: Training
) -> tuple[np.ndarray, Neighbourhoods]:
    """Axes on which like rows lie close, and each row's nearest others on them."""

    def neighbourhoods(points: np.ndarray) -> Neighbourhoods:
        # Rows are grouped by their target too, so that a mean blurs it as little as can be.
        if training.has_numeric_target:
            return Neighbourhoods(np.hstack([points, standardise(training.targets) * points.std()]))
        return Neighbourhoods(points, training.target)

    axes, near = np.eye(rows.shape[1], dtype=np.float32), neighbourhoods(rows)
    for _ in range(WHITENING_ROUNDS):
        if (groups := near.groups()).max() > 0:
            axes = whitening(rows, groups)
            near = neighbourhoods(rows @ axes)
    return axes, near


def _points(
    rows: np.ndarray, targets: np.ndarray, near: Neighbourhoods | None, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None] | None:
    """What stands for the chosen rows, if anything does: points, targets and precisions."""
    if near is None:
        return (rows[chosen], targets[chosen], None) if len(chosen) else None
    if (groups := near.groups(chosen)).max() < 0:
        return None
    return group_means(rows, groups), group_means(targets, groups), group_precisions(rows, groups)
