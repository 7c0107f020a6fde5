"""What the most similar training rows say about a row."""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from tabmill.core import jit
from tabmill.plan.op import MatrixOp

CELLS_IN_A_BLOCK = 60_000
"""Distances are taken in blocks that fit the processor's cache, and never all held at once."""

TOUCHING = 1e-3
"""Added to each squared distance, so that an identical row does not take all the weight."""

KINDS_OF_WEIGHT = 2
"""A neighbour's weight falls with the 8th power of its distance, and with the 32nd."""

FAINTEST, FARTHEST = 3e-8, 1e15
MICROSECONDS_A_POINT = 0.004


class Neighbours(MatrixOp, tag="Neighbours"):
    """Gives the log distance to the nearest point, and means of `targets` by inverse distance."""

    points: np.ndarray
    targets: np.ndarray

    @property
    def work(self) -> float:
        """The microseconds for each row that compiling would save most of."""
        return MICROSECONDS_A_POINT * len(self.points)

    @cached_property
    def laid_out(self) -> tuple[np.ndarray, np.ndarray]:
        return lay_out(self.points.astype(np.float64), self.targets.astype(np.float64))

    def matrix(self, values: np.ndarray) -> np.ndarray:
        return summarise_neighbours(_finite(values), *self.laid_out)


class Prototypes(Neighbours, tag="Prototypes"):
    """Its points and targets are each the mean of at least five rows."""

    axes: np.ndarray | None = None
    """What a row is multiplied by before it is compared with the points."""

    precisions: np.ndarray | None = None
    """For each point, how much a squared difference along each axis counts."""

    @cached_property
    def laid_out(self) -> tuple[np.ndarray, np.ndarray]:
        points, targets = self.points.astype(np.float64), self.targets.astype(np.float64)
        return lay_out(points, targets, self.precisions)

    def matrix(self, values: np.ndarray) -> np.ndarray:
        rows = _finite(values)
        return summarise_neighbours(rows if self.axes is None else rows @ self.axes, *self.laid_out)


def _finite(values: np.ndarray) -> np.ndarray:
    rows = np.minimum(np.maximum(values, -FARTHEST), FARTHEST)
    rows[rows != rows] = 0
    return rows


def lay_out(
    points: np.ndarray, targets: np.ndarray, precisions: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """One product with `[row, 1, row²]` then gives the squared distances, and another gives
    weighted sums of the targets and of the weights. Without `precisions`, row² is one sum."""
    precisions = np.ones((len(points), 1), points.dtype) if precisions is None else precisions
    sizes = (precisions * points**2).sum(axis=1) + TOUCHING
    counted = np.column_stack([targets, np.ones(len(targets), targets.dtype)])
    return np.vstack([-2 * (precisions * points).T, sizes, precisions.T]), counted


def summarise_neighbours(
    rows: np.ndarray, wide_points: np.ndarray, counted: np.ndarray
) -> np.ndarray:
    count, size = len(rows), max(1, CELLS_IN_A_BLOCK // len(counted))
    width = KINDS_OF_WEIGHT * (counted.shape[1] - 1)
    columns, wide = rows.shape[1], np.empty((count, len(wide_points)), rows.dtype)
    squares = rows**2 if len(wide_points) > columns + 2 else (rows**2).sum(axis=1, keepdims=True)
    wide[:, :columns], wide[:, columns], wide[:, columns + 1 :] = rows, 1, squares
    nearest = np.empty((count, 1), np.result_type(wide, wide_points))
    sums = np.empty((count, KINDS_OF_WEIGHT, counted.shape[1]), nearest.dtype)
    is_compiled = count > size and nearest.dtype == np.float64 and jit.is_worth_loading()
    add_up = _compiled_add_up() if is_compiled else _add_up
    by_output = np.ascontiguousarray(counted.T) if is_compiled else counted.T
    for start in range(0, count, size):
        block = slice(start, start + size)
        distances = wide[block] @ wide_points
        np.maximum(distances.min(axis=1, keepdims=True), TOUCHING, out=nearest[block])
        add_up(distances, nearest[block], by_output, sums[block])
    means = (sums[:, :, :-1] / sums[:, :, -1:]).reshape(count, width)
    return np.concatenate([np.log(nearest), means], axis=1, dtype=np.float64)


def _add_up(
    weights: np.ndarray, nearest: np.ndarray, counted: np.ndarray, sums: np.ndarray
) -> None:
    """Turns squared distances into each kind of weight, and sums each row of `counted` by them."""
    np.divide(nearest, np.maximum(weights, TOUCHING, out=weights), out=weights)
    for kind in range(KINDS_OF_WEIGHT):
        np.square(np.square(weights, out=weights), out=weights)
        # Subnormal numbers are slow to multiply.
        sums[:, kind] = np.maximum(weights, FAINTEST, out=weights) @ counted.T


def _add_up_by_row(
    weights: np.ndarray, nearest: np.ndarray, counted: np.ndarray, sums: np.ndarray
) -> None:
    """`_add_up` for the compiler, which keeps a row in the nearest cache."""
    for row in range(len(weights)):
        own, least = weights[row], nearest[row, 0]
        for point in range(len(own)):
            own[point] = least / max(own[point], TOUCHING)
        for kind in range(KINDS_OF_WEIGHT):
            for point in range(len(own)):
                own[point] = max(own[point] ** 4, FAINTEST)
            for output in range(len(counted)):
                total = 0.0
                for point in range(len(own)):
                    total += own[point] * counted[output, point]
                sums[row, kind, output] = total


@cache
def _compiled_add_up() -> Callable[..., None]:
    return jit.compiled(_add_up_by_row, any_order=True)
