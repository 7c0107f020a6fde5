"""Parts of a search, made without running one."""

import numpy as np

from tabmill.core.tasks import BINARY, MULTICLASS
from tabmill.search.shape import TableShape
from tabmill.validation.out_of_fold import OutOfFold


def out_of_fold(loss, target, folds=5):
    """Each fold holds out the next rows in order."""
    rows = np.arange(len(target))
    parts = rows * folds // len(rows)
    return OutOfFold(loss, rows, target, np.ones(len(rows)), parts, np.bincount(parts).cumsum())


def shape_of(rows=5_000, numbers=10, task=BINARY, **more):
    names = [f"x{number}" for number in range(numbers)]
    columns = numbers + sum(map(len, more.values()))
    return TableShape(rows, columns, task, 4 if task is MULTICLASS else 1, names, **more)
