"""Correlations between columns, over the rows that both have."""

from typing import NamedTuple

import numpy as np

FEWEST_SHARED_ROWS = 10


class Centred(NamedTuple):
    """Columns ready to be correlated, with a mask of their filled cells."""

    values: np.ndarray
    """Less their column's mean, with 0 for gaps."""

    known: np.ndarray | None
    """None if nothing is missing."""

    def only(self, columns: slice) -> "Centred":
        known = None if self.known is None else self.known[:, columns]
        return Centred(self.values[:, columns], known)


def correlations(right: Centred, start: int, weights: np.ndarray | None) -> np.ndarray:
    """A row for each column from `start` on. It is 0 where too few rows or no variation decide."""
    left = right.only(slice(start, None))
    a, b = left.values, right.values
    if left.known is None and right.known is None and weights is None:
        products = a.T @ b
        squares_b = np.einsum("ij,ij->j", b, b) if start else products.diagonal()
        squares_a = squares_b[start:, None]
    else:
        products, squares_a, squares_b = _over_shared_rows(left, right, weights)
    lengths = np.sqrt(squares_a * squares_b)
    return np.divide(products, lengths, out=np.zeros_like(products), where=lengths > 0).clip(-1, 1)


def _over_shared_rows(
    left: Centred, right: Centred, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    a, b = left.values, right.values
    in_a, in_b = (
        np.ones_like(c.values) if c.known is None else c.known * 1.0 for c in (left, right)
    )
    rows = in_a.T @ in_b
    enough = rows >= min(FEWEST_SHARED_ROWS, len(a) / 2)
    if weights is not None:
        rows = (in_a * weights[:, None]).T @ in_b
        in_a, in_b = in_a * weights[:, None], in_b * weights[:, None]
    rows[rows == 0] = 1
    sums_a, sums_b = a.T @ in_b, in_a.T @ b
    products = a.T @ (b if weights is None else b * weights[:, None]) - sums_a * sums_b / rows

    def about_mean(squares: np.ndarray, sums: np.ndarray) -> np.ndarray:
        spread = squares - sums**2 / rows
        return np.where(enough & (spread > 1e-12 * squares), spread, 0)

    return products, about_mean((a * a).T @ in_b, sums_a), about_mean(in_a.T @ (b * b), sums_b)
