"""The directions in which a matrix's rows vary, and how much."""

from typing import NamedTuple

import numpy as np

from tabmill.learners.base import Problem
from tabmill.learners.predictors.base import Matrix, to_dense

LARGEST_DECOMPOSITION = 1_200
"""An eigendecomposition's time grows with the cube of its size."""

CELLS_IN_A_BLOCK = 1_000_000
NEGLIGIBLE = 1e-12


class Spectrum(NamedTuple):
    """Eigenvalues and eigenvectors of the weighted sum of squares and products, if not zero."""

    sizes: np.ndarray
    directions: np.ndarray


def column_means(features: Matrix, weights: np.ndarray) -> np.ndarray:
    return (weights / weights.sum()).astype(features.dtype) @ features


def spectrum(
    problem: Problem, features: Matrix, weights: np.ndarray, centre: np.ndarray
) -> Spectrum:
    """Decomposes whichever is smaller: the products of the columns, or those of the rows."""
    rows, columns = features.shape

    def centred(part: slice) -> np.ndarray:
        problem.check_time()
        block = np.subtract(to_dense(features[part]), centre, dtype=np.float64)
        return np.multiply(block, np.sqrt(weights[part, None]), out=block)

    if rows < columns:
        whole = centred(slice(None))
        sizes, by_row = _decompose(whole @ whole.T)
        return Spectrum(sizes, whole.T @ (by_row / np.sqrt(sizes)))
    products, step = np.zeros((columns, columns)), CELLS_IN_A_BLOCK // columns
    for start in range(0, rows, step):
        block = centred(slice(start, start + step))
        products += block.T @ block
    return _decompose(products)


def _decompose(products: np.ndarray) -> Spectrum:
    sizes, directions = np.linalg.eigh(products)
    kept = sizes > NEGLIGIBLE * max(sizes[-1], 1)
    return Spectrum(sizes[kept], directions[:, kept])
