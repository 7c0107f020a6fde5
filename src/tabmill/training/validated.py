"""What a model keeps of validation's predictions."""

import numpy as np
import polars as pl

from tabmill.audit.drift import Reference
from tabmill.audit.stability import score_reference
from tabmill.core.sampling import sample_rows
from tabmill.model.output import beside, estimates
from tabmill.plan.context import Context
from tabmill.search.result import TrainingResult
from tabmill.training.reading import Source

ROWS_SCORED_AGAIN, FEW_DISTINCT = 1_500, 0.3


def validation_table(source: Source, result: TrainingResult) -> pl.DataFrame | None:
    """Each validated row's position in the data, its target, and its prediction."""
    if result.validated is None:
        return None
    (rows, judged), target = result.validated, source.target
    order = rows.argsort()
    positions = rows[order] if source.whole is None else source.whole.positions[rows[order]]
    actual = pl.Series(judged.target[order])
    actual = pl.Series(target.by_code).gather(actual) if target.classes else actual
    added = estimates(result.scorer, judged.predicted[order])
    first = beside([pl.Series("row", positions, pl.Int64)], {target.name: actual})
    return beside(first.get_columns(), added)


def score_spread(result: TrainingResult) -> Reference | None:
    """The spread of predictions on new rows like those of training.

    On its own rows a model is too sure, so validation stands in for it. But a model with few
    distinct predictions, such as a scorecard, is hardly so, and the folds' models have other ones.
    """
    if result.validated is None:
        return None
    judged = result.validated.judged
    table = judged.table.take(sample_rows(judged.table.height, ROWS_SCORED_AGAIN))
    # The validated rows lack any key that only the model of known entities reads.
    if set(result.scorer.runner.program.inputs).issubset(table):
        own = result.scorer.runner.predict(table, Context())
        if len(np.unique(own.max(axis=1).astype(np.float32))) < FEW_DISTINCT * len(own):
            return score_reference(own)
    return score_reference(judged.predicted)
