"""Near neighbours among rows of numbers, gaps and levels."""

from collections.abc import Iterator, Sequence

import numpy as np

from tabmill.steps.methods.matrices import standardise

EXACT_UP_TO = 2_000
"""An exact search holds the distance between every pair of rows."""

BLOCK = 250
"""Among more rows than are searched exactly, a row is compared only within a block of like rows."""

ROWS_TO_PICK_A_CUT = 64


def nearest(numbers: np.ndarray, codes: Sequence[np.ndarray], count: int) -> np.ndarray:
    """The positions of each row's `count` nearest others, or of all where there are fewer.

    Numbers count in standard deviations, a gap as the mean, and differing levels as a distance of
    1. A row that is alone is its own neighbour.
    """
    rows = len(numbers)
    count = max(1, min(count, rows - 1))
    points = np.ascontiguousarray(standardise(numbers), np.float32)
    found = np.empty((rows, count), np.intp)
    every = np.arange(rows)
    for block in [every] if rows <= EXACT_UP_TO else blocks(points, every):
        own = points.take(block, axis=0)
        # A row's own squared length would add the same to all its distances.
        distances = own @ (-2 * own).T
        distances += np.einsum("ij,ij->i", own, own)
        for levels in codes:
            distances += levels[block, None] != levels[block]
        np.fill_diagonal(distances, np.inf)
        closest = np.empty((count, len(block)), np.intp)
        for choice in closest:
            distances[every[: len(block)], distances.argmin(axis=1, out=choice)] = np.inf
        found[block] = block[closest.T]
    return found


def blocks(points: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Halve the rows along their widest column until each part is small."""
    if len(rows) <= BLOCK:
        yield rows
        return
    half = len(rows) // 2
    if points.shape[1]:
        widest = points[rows[:: len(rows) // ROWS_TO_PICK_A_CUT]].var(axis=0).argmax()
        rows = rows[np.argpartition(points[:, widest][rows], half)]
    yield from blocks(points, rows[:half])
    yield from blocks(points, rows[half:])
