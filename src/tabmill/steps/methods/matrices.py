"""Columns as a matrix without gaps, for methods that need one."""

import numpy as np


def fill_gaps(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix with each column's mean for what is not finite, and those means."""
    with np.errstate(all="ignore"):
        means = values.sum(axis=0, dtype=np.float64) / max(len(values), 1)
    gappy = np.flatnonzero(~np.isfinite(means))
    if len(gappy):
        values = values.copy(order="K")
    for position in gappy:
        column = values[:, position]
        gaps = ~np.isfinite(column)
        column[gaps] = 0
        means[position] = column.sum(dtype=np.float64) / max(len(column) - gaps.sum(), 1)
        column[gaps] = means[position]
    return values, means


def standard_deviations(centred: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or 0 where it varies by no more than rounding."""
    deviations = np.sqrt(np.einsum("ij,ij->j", centred, centred) / max(len(centred), 1))
    return np.where(deviations > 1e-12 * np.abs(means), deviations, 0.0)


def standardise(values: np.ndarray) -> np.ndarray:
    """Mean 0 and standard deviation 1 in each column, with 0 for gaps."""
    values, means = fill_gaps(values)
    centred = values - means
    deviations = standard_deviations(centred, means)
    centred /= np.where(deviations > 0, deviations, np.inf)
    return centred
