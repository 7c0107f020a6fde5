"""What the most similar training rows say about a row."""

from functools import cached_property

import numpy as np

from tabmill.plan.op import MatrixOp

CELLS_IN_A_BLOCK = 60_000
TOUCHING = 1e-3
"""Added to each squared distance, so that an identical row does not take all the weight."""

SQUARINGS = (2, 4)
"""A neighbour's weight falls with the 8th power of its distance, and with the 32nd."""

FAINTEST, FARTHEST = 3e-8, 1e15


class Neighbours(MatrixOp):
    """Gives the log distance to the nearest point, and means of `targets` by inverse distance."""

    points: np.ndarray
    targets: np.ndarray

    @cached_property
    def _wide_points(self) -> np.ndarray:
        return widened(self.points.astype(np.float64))

    def matrix(self, values: np.ndarray) -> np.ndarray:
        rows = np.nan_to_num(values).clip(-FARTHEST, FARTHEST)
        return summarised(rows, self._wide_points, self.targets.astype(np.float64))


class Prototypes(Neighbours):
    """Its points and targets are each the mean of at least five rows."""


def widened(points: np.ndarray) -> np.ndarray:
    """Laid out so that one product with `[row, 1, |row|²]` gives the squared distances."""
    sizes = (points**2).sum(axis=1) + TOUCHING
    return np.vstack([-2 * points.T, sizes, np.ones_like(sizes)])


def summarised(rows: np.ndarray, wide_points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    rows = np.column_stack([rows, np.ones(len(rows), rows.dtype), (rows**2).sum(axis=1)])
    counted = np.column_stack([targets, np.ones(len(targets), targets.dtype)])
    width, size = targets.shape[1], max(1, CELLS_IN_A_BLOCK // len(targets))
    summary = np.empty((len(rows), 1 + len(SQUARINGS) * width))
    for start in range(0, len(rows), size):
        block = slice(start, start + size)
        weights = np.maximum(rows[block] @ wide_points, TOUCHING)
        nearest = weights.min(axis=1, keepdims=True)
        np.divide(nearest, weights, out=weights)
        made = [np.log(nearest)]
        for squarings in range(1, SQUARINGS[-1] + 1):
            np.square(weights, out=weights)
            if squarings % 2 == 0:
                # Subnormal numbers are slow to multiply.
                np.maximum(weights, FAINTEST, out=weights)
            if squarings in SQUARINGS:
                sums = weights @ counted
                made.append(sums[:, :-1] / sums[:, -1:])
        summary[block] = np.concatenate(made, axis=1)
    return summary
