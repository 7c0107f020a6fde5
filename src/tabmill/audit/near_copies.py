"""Finds rows that are all but the same: measured again, rounded, or with a cell or two changed."""

from itertools import chain, combinations

import numpy as np

from tabmill.audit.constant_columns import chance_of_agreeing, combine_codes
from tabmill.audit.repeats import components
from tabmill.steps.methods.matrices import standardise
from tabmill.steps.methods.nearest import blocks

FEWEST_NUMBERS, MOST_NUMBERS = 3, 60
MOST_COPIES = 40
GAP = 4.0
"""A row's copies are this many times nearer to it than any other row is."""

REACH = 2.0
"""Rows up to this many times as far apart as such copies usually are count as copies too."""

LEAST_SHARE = 0.08
ROWS_FOR_A_FIRST_LOOK = 600
MOST_FINE_COLUMNS, ROWS_FOR_A_FINE_VALUE = 5, 20


def near_copies(numbers: np.ndarray) -> np.ndarray | None:
    """A code that near copies share, unless hardly any row has one. Exact copies do not count."""
    if numbers.shape[1] < FEWEST_NUMBERS:
        return None
    points = standardise(numbers[:, :MOST_NUMBERS])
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
    """Pairs of rows, in two lists, that are as near as those which a gap sets apart."""
    parts, reaches, seen = blocks(points, np.arange(len(points))), [], 0
    first: list[np.ndarray] = []
    for block in parts:
        first.append(block)
        reaches += _reaches(_squared_distances(points[block]))
        if (seen := seen + len(block)) >= ROWS_FOR_A_FIRST_LOOK:
            break
    links = [np.empty((2, 0), np.intp)]
    if len(reaches) >= LEAST_SHARE / 2 * seen:
        limit = REACH**2 * np.median(reaches)
        # Blocks part some copies, but seldom the same ones when they are cut at another angle.
        turn = np.linalg.qr(np.random.default_rng(0).normal(size=(points.shape[1],) * 2)).Q
        for block in chain(first, parts, blocks(points @ turn, np.arange(len(points)))):
            near = np.triu(_squared_distances(points[block]) <= limit, 1)
            links.append(block[np.array(np.nonzero(near))])
    return np.concatenate(links, axis=1)


def _squared_distances(points: np.ndarray) -> np.ndarray:
    sizes = (points**2).sum(axis=1)
    return sizes[:, None] + sizes - 2 * points @ points.T


def _reaches(squares: np.ndarray) -> list[float]:
    """For each row with a gap in its distances to the others, the square of the last before it."""
    nearest = np.sort(squares, axis=1)[:, : min(MOST_COPIES + 2, len(squares) // 2 + 1)]
    # From a row itself and its exact copies, the first step is no gap.
    gaps = (nearest[:, :-1] > 1e-10) & (nearest[:, 1:] >= GAP**2 * nearest[:, :-1])
    return np.where(gaps, nearest[:, :-1], 0).max(axis=1, initial=0)[gaps.any(axis=1)].tolist()


def _sharing_fine_values(points: np.ndarray) -> list[np.ndarray]:
    """Pairs of rows that agree on two columns, where chance would hardly make any do so."""
    codes = [np.unique_inverse(column).inverse_indices for column in points.T]
    chances = np.array([chance_of_agreeing(own) for own in codes])
    fine = np.flatnonzero((chances > 0) & (chances * len(points) < ROWS_FOR_A_FINE_VALUE))
    links = []
    for a, b in combinations(fine[np.argsort(chances[fine])][:MOST_FINE_COLUMNS], 2):
        both = combine_codes(codes[a], codes[b])
        # Two columns that always agree together are a fingerprint, or one is made from the other.
        share = chance_of_agreeing(both) / max(chances[a], chances[b])
        if chances[a] * chances[b] * len(points) < 0.02 and share < 0.98:
            order = np.argsort(both)
            same = np.flatnonzero(np.diff(both[order]) == 0)
            links.append(np.array([order[same], order[same + 1]]))
    return links
