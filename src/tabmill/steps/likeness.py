"""A step that describes each row by the targets of the training rows most like it."""

from typing import Annotated

import numpy as np

from tabmill.kinds import NUMERIC, Task
from tabmill.plan.ops.neighbours import Neighbours, summarised, widened
from tabmill.plan.program import as_columns
from tabmill.ranges import Between
from tabmill.steps.base import Learned, Step, TaskName
from tabmill.steps.encode import output_names
from tabmill.steps.training import Training
from tabmill.validation.folds import folds_of


class EncodeNeighbours(Step):
    """Add the mean target of nearby rows, and the distance to the nearest. Scale columns first.

    The model keeps the rows that it compares with. Training values are cross-fitted.
    """

    max_rows: Annotated[int, Between(1)] = 5_000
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
        op = Neighbours(tuple(names), tuple(outputs), rows[kept], targets[kept])

        crossed = np.full((len(rows), len(outputs)), np.nan)
        for fit, held in folds_of(training.parts, forward=training.times is not None):
            if len(fit := np.intersect1d(fit, kept, assume_unique=True)):
                crossed[held] = summarised(rows[held], widened(rows[fit]), targets[fit])
        values = dict(zip(outputs, as_columns(crossed), strict=True))
        return Learned([op], facts=[{"column": names, "rows_kept": len(kept)}], values=values)
