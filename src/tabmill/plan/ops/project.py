"""Linear combinations of columns."""

from collections.abc import Sequence

import numpy as np

from tabmill.plan.context import Context
from tabmill.plan.op import MatrixOp
from tabmill.plan.table import Column, floats_of, takes_deferred

ROWS_AT_A_TIME = 8192


class Project(MatrixOp, tag="Project"):
    """(x - centres) @ axes, where a gap stands at its centre."""

    centres: np.ndarray
    axes: np.ndarray
    """A row for each source and a column for each output."""

    @takes_deferred
    def apply(self, columns: Sequence[Column], context: Context) -> np.ndarray:
        """A few rows at a time, so that a long table is never copied whole."""
        floats = [floats_of(column) for column in columns]
        made = np.empty((len(floats[0]), len(self.names)), order="F")
        for start in range(0, len(made), ROWS_AT_A_TIME):
            rows = slice(start, start + ROWS_AT_A_TIME)
            made[rows] = self.matrix(np.array([values[rows] for values in floats]).T)
        return made

    def matrix(self, values: np.ndarray) -> np.ndarray:
        centred = np.subtract(values, self.centres, out=values if values.flags.writeable else None)
        with np.errstate(all="ignore"):
            made = (self.axes.T @ centred.T).T
        if np.isfinite(made[:, 0]).all():
            return made
        centred[~np.isfinite(centred)] = 0
        return (self.axes.T @ centred.T).T
