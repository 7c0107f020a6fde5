"""Finds rows that are all but the same: measured again, rounded, or with a cell or two changed."""

from itertools import combinations

import numpy as np

from tabmill.audit.fingerprints import chance_of_agreeing, combined
from tabmill.audit.repeats import components
from tabmill.steps.matrices import standardised
from tabmill.steps.neighbours import blocks

FEWEST_NUMBERS, MOST_NUMBERS = 3, 60
MOST_COPIES = 40
GAP = 4.0
"""A row's copies are this many times nearer to it than any other row is."""

LEAST_SHARE = 0.08
ROWS_FOR_A_FIRST_LOOK = 600
MOST_FINE_COLUMNS, ROWS_FOR_A_FINE_VALUE = 5, 20


def near_copies(numbers: np.ndarray) -> np.ndarray | None:
    """A code that near copies share, unless hardly any row has one. Exact copies do not count."""
    if numbers.shape[1] < FEWEST_NUMBERS:
        return None
    points = standardised(numbers[:, :MOST_NUMBERS])
    # A column of a few values leaves gaps of its own between rows.
    varied = [len(np.unique(column[:ROWS_FOR_A_FIRST_LOOK])) > 20 for column in points.T]
    if sum(varied) < FEWEST_NUMBERS:
        return None
    links = np.concatenate([_close(points), *_sharing_fine_values(points[:, varied])], axis=1)
    differing = (points[links[0]] != points[links[1]]).any(axis=1)
    if len(np.unique(links[:, differing])) < LEAST_SHARE * len(points):
        return None
    return components(len(points), *links)


def _close(points: np.ndarray) -> np.ndarray:
    """Pairs of rows, in two lists, each of which is on the near side of the other's widest gap."""
    links, seen, linked = [np.empty((2, 0), np.intp)], 0, 0
    for block in blocks(points, np.arange(len(points))):
        own = points[block]
        sizes = (own**2).sum(axis=1)
        squares = sizes[:, None] + sizes - 2 * own @ own.T
        nearest = np.sort(squares, axis=1)[:, : min(MOST_COPIES + 2, len(block) // 2 + 1)]
        # Beyond a row itself and its exact copies, the first step is no gap.
        nearest[nearest < 1e-10] = np.inf
        ratios = np.where(np.isfinite(nearest), nearest, 0)[:, 1:] / nearest[:, :-1]
        if ratios.size:
            reach = nearest[np.arange(len(block)), ratios.argmax(axis=1)]
            near = squares <= np.where(ratios.max(axis=1) >= GAP**2, reach, -1)[:, None]
            pairs = np.array(np.nonzero(np.triu(near & near.T, 1)))
            links.append(block[pairs])
            linked += len(np.unique(pairs))
        seen += len(block)
        if seen >= ROWS_FOR_A_FIRST_LOOK and linked < LEAST_SHARE / 2 * seen:
            return links[0]
    return np.concatenate(links, axis=1)


def _sharing_fine_values(points: np.ndarray) -> list[np.ndarray]:
    """Pairs of rows that agree on two columns, where chance would hardly make any do so."""
    codes = [np.unique_inverse(column).inverse_indices for column in points.T]
    chances = np.array([chance_of_agreeing(own) for own in codes])
    fine = np.flatnonzero((chances > 0) & (chances * len(points) < ROWS_FOR_A_FINE_VALUE))
    links = []
    for a, b in combinations(fine[np.argsort(chances[fine])][:MOST_FINE_COLUMNS], 2):
        both = combined(codes[a], codes[b])
        # Two columns that always agree together are a fingerprint, or one is made from the other.
        share = chance_of_agreeing(both) / max(chances[a], chances[b])
        if chances[a] * chances[b] * len(points) < 0.02 and share < 0.98:
            order = np.argsort(both)
            same = np.flatnonzero(np.diff(both[order]) == 0)
            links.append(np.array([order[same], order[same + 1]]))
    return links
