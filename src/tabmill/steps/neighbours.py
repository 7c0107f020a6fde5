"""Near neighbours among rows of numbers, gaps and levels."""

from collections.abc import Iterator, Sequence

import numpy as np

from tabmill.parallel import each
from tabmill.steps.matrices import standardised

EXACT_UP_TO = 2_000
BLOCK = 400
"""Among more rows than are searched exactly, a row is compared only within a block of like rows."""

ROWS_TO_PICK_A_CUT = 64


def nearest(numbers: np.ndarray, codes: Sequence[np.ndarray], count: int) -> np.ndarray:
    """The positions of each row's `count` nearest others, or of all where there are fewer.

    Numbers count in standard deviations, a gap as the mean, and differing levels as a distance of
    1. A row that is alone is its own neighbour.
    """
    rows = len(numbers)
    count = max(1, min(count, rows - 1))
    points = np.ascontiguousarray(standardised(numbers), np.float32)
    found = np.empty((rows, count), np.intp)

    def search(block: np.ndarray) -> None:
        own = points[block]
        # A row's own squared length would add the same to all its distances.
        distances = own @ (-2 * own).T
        distances += np.einsum("ij,ij->i", own, own)
        for levels in codes:
            distances += levels[block, None] != levels[block]
        np.fill_diagonal(distances, np.inf)
        for place in range(count):
            closest = distances.argmin(axis=1)
            found[block, place] = block[closest]
            distances[np.arange(len(block)), closest] = np.inf

    every = np.arange(rows)
    each(search, [every] if rows <= EXACT_UP_TO else list(_blocks(points, every)), rows)
    return found


def _blocks(points: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Halve the rows along their widest column until each part is small."""
    if len(rows) <= BLOCK:
        yield rows
        return
    half = len(rows) // 2
    if points.shape[1]:
        widest = points[rows[:: len(rows) // ROWS_TO_PICK_A_CUT]].var(axis=0).argmax()
        rows = rows[np.argpartition(points[rows, widest], half)]
    yield from _blocks(points, rows[:half])
    yield from _blocks(points, rows[half:])
