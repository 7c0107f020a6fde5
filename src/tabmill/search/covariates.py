"""The columns that may explain a move of the target, as a matrix for a linear model."""

import numpy as np

from tabmill.kinds import CATEGORICAL, NUMERIC
from tabmill.plan.levels import factorize
from tabmill.steps.matrices import standardised
from tabmill.steps.training import Training

MOST_NUMBERS, MOST_CATEGORIES, FEW_LEVELS = 60, 10, 8


def covariates(training: Training, time: str) -> np.ndarray:
    """Numbers, flags and indicators of a few levels, on one scale and without outliers."""
    table = training.table.select(name for name in training.table if name != time)
    numbers = [name for name in table if training.kind(name) in NUMERIC][:MOST_NUMBERS]
    columns = [table.select(numbers).matrix()]
    for name in [name for name in table if training.kind(name) in CATEGORICAL][:MOST_CATEGORIES]:
        codes, levels = factorize(table[name])
        if len(levels) <= FEW_LEVELS:
            columns.append(codes[:, None] == np.arange(len(levels)))
    return standardised(np.hstack(columns)).clip(-4, 4)
