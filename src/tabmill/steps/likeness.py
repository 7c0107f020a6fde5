"""A step that describes each row by the targets of the training rows most like it."""

from collections.abc import Callable
from typing import Annotated

import numpy as np

from tabmill.kinds import NUMERIC, Task
from tabmill.learners.prototypes import Neighbourhoods, group_means
from tabmill.plan.ops.neighbours import Neighbours, Prototypes, laid_out, summarised
from tabmill.plan.program import as_columns
from tabmill.ranges import Between
from tabmill.steps.base import Learned, Step, TaskName
from tabmill.steps.encode import output_names
from tabmill.steps.matrices import standardised
from tabmill.steps.training import Training
from tabmill.validation.folds import folds_of


class EncodeNeighbours(Step):
    """Add the mean target of nearby rows, and the distance to the nearest. Scale columns first.

    The model keeps the rows that it compares with, and their targets, unless they are
    `prototypes`. Training values are cross-fitted.
    """

    max_rows: Annotated[int, Between(1)] = 5_000
    prototypes: bool = False
    """Whether to compare with means of five or more like rows, in place of the rows."""

    task: TaskName = None

    accepts = NUMERIC
    needs_target = True

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if not names or not training.table.height:
            return Learned()
        rows = np.nan_to_num(training.table.select(names).matrix())
        rows, targets = rows.astype(np.float32), training.targets.astype(np.float32)
        kept = np.sort(np.random.default_rng(training.seed).permutation(len(rows))[: self.max_rows])
        several = training.task is Task.MULTICLASS
        outputs = ["neighbours_distance"]
        for stem in ("neighbours_wide", "neighbours_near"):
            outputs += output_names(stem, training.classes) if several else [stem]
        compared = self._compared(rows[kept], targets[kept], training.take(kept, ()))
        points, known = compared(np.arange(len(kept)))
        if not len(points):
            return Learned()
        op = (Prototypes if self.prototypes else Neighbours)(
            tuple(names), tuple(outputs), points, known
        )

        crossed = np.full((len(rows), len(outputs)), np.nan)
        for fit, held in folds_of(training.parts, forward=training.times is not None):
            points, known = compared(np.flatnonzero(np.isin(kept, fit)))
            if len(points):
                crossed[held] = summarised(rows[held], *laid_out(points, known))
        values = dict(zip(outputs, as_columns(crossed), strict=True))
        return Learned([op], facts=[{"column": names, "rows_kept": len(op.points)}], values=values)

    def _compared(
        self, rows: np.ndarray, targets: np.ndarray, training: Training
    ) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
        """From the positions of some rows to the points that stand for them, and their targets."""
        if not self.prototypes:
            return lambda chosen: (rows[chosen], targets[chosen])
        # Rows are grouped by their target too, so that a mean blurs it as little as can be.
        if training.task is Task.REGRESSION:
            near = Neighbourhoods(np.hstack([rows, standardised(targets) * rows.std()]))
        else:
            near = Neighbourhoods(rows, training.target)

        def prototypes(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            groups = near.groups(chosen)
            return group_means(rows, groups), group_means(targets, groups)

        return prototypes
