"""The columns that may explain a move of the target, as a matrix for a linear model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabmill.kinds import CATEGORICAL, NUMERIC
from tabmill.plan.levels import factorize
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.matrices import standardise

MOST_NUMBERS, MOST_CATEGORIES, FEW_LEVELS = 60, 10, 8


def covariates(training: Training, time: str) -> np.ndarray:
    """Numbers, flags and indicators of a few levels, on one scale and without outliers."""
    training = replace(
        training, table=training.table.select(n for n in training.table if n != time)
    )
    indicators = [
        codes[:, None] == np.arange(count)
        for codes, count in small_categories(training, MOST_CATEGORIES, FEW_LEVELS)
    ]
    return standardise_numbers(training, MOST_NUMBERS, *indicators)


def standardise_numbers(training: Training, most: int, *more: np.ndarray) -> np.ndarray:
    """The first `most` numbers and flags, then `more` columns, standardised and clipped."""
    names = [name for name in training.table if training.kind(name) in NUMERIC][:most]
    return standardise(np.hstack([training.table.select(names).matrix(), *more])).clip(-4, 4)


def small_categories(
    training: Training, most: int, most_levels: int
) -> Iterator[tuple[np.ndarray, int]]:
    """Of the first `most` categories, the codes and the number of levels of those with few."""
    for name in [name for name in training.table if training.kind(name) in CATEGORICAL][:most]:
        codes, levels = factorize(training.table[name])
        if len(levels) <= most_levels:
            yield codes, len(levels)
