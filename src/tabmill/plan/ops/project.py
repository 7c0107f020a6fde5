"""Linear combinations of columns."""

import numpy as np

from tabmill.plan.op import MatrixOp


class Project(MatrixOp):
    """(x - centres) @ axes, where a gap stands at its centre."""

    centres: np.ndarray
    axes: np.ndarray
    """A row for each source and a column for each output."""

    def matrix(self, values: np.ndarray) -> np.ndarray:
        centred = np.subtract(values, self.centres, out=values if values.flags.writeable else None)
        with np.errstate(all="ignore"):
            made = (self.axes.T @ centred.T).T
        if np.isfinite(made[:, 0]).all():
            return made
        centred[~np.isfinite(centred)] = 0
        return (self.axes.T @ centred.T).T
