"""Training values for a step that uses the target: each row's come from other rows."""

from collections.abc import Callable

import numpy as np
import polars as pl

from tabmill.plan.context import Context
from tabmill.plan.plan import Plan
from tabmill.steps.machinery.training import Training
from tabmill.validation.folds import folds_of


def cross_fitted_values(
    learn: Callable[[Training], Plan], names: list[str], training: Training
) -> dict[str, pl.Series]:
    """The outputs `names`, with null in rows that have no other rows, or no earlier ones."""
    folds = folds_of(training.parts, forward=training.times is not None)
    pieces: dict[str, list[pl.Series]] = {name: [] for name in names}
    for fit, held in folds:
        plan = learn(training.take(fit)) if len(fit) else Plan.passing([])
        plan = plan.pruned(name for name in plan.outputs if name in pieces)
        table = plan.run(training.table.select(plan.inputs).take(held), Context(training.sides))
        for name in names:
            made = table[name] if name in table else pl.Series([None] * len(held))
            pieces[name].append(made.cast(pl.String) if made.dtype == pl.Enum else made)
    position = np.empty(training.table.height, np.intp)
    position[np.concatenate([fold.held for fold in folds])] = np.arange(len(position))
    return {name: _joined(parts).gather(position) for name, parts in pieces.items()}


def _joined(parts: list[pl.Series]) -> pl.Series:
    column = pl.concat([part.to_frame("c") for part in parts], how="vertical_relaxed")["c"]
    return (column.cast(pl.Float64) if column.dtype == pl.Null else column).alias("")
