"""Means of several like rows, which stand in for the rows themselves in a model file."""

import numpy as np

GROUP_SIZE = 5
LISTED_NEIGHBOURS = 16
CELLS_IN_A_BLOCK = 250_000
LEAST_VARIANCE, USUAL_VARIANCE = 0.05, 0.5
"""Shares of the average variance that are added to an axis's and to a group's own."""


class Neighbourhoods:
    """Each row's nearest others, from which any subset of the rows can be put in small groups."""

    def __init__(self, points: np.ndarray, strata: np.ndarray | None = None) -> None:
        """Rows of different `strata` never share a group."""
        self._points = points.astype(np.float32)
        self._strata = np.zeros(len(points), np.intp) if strata is None else strata
        self._nearest: list[list[int]] = [[]] * len(points)
        reach = np.full(len(points), np.inf)
        for stratum in np.unique(self._strata):
            rows = np.flatnonzero(self._strata == stratum)
            if len(rows) >= GROUP_SIZE:
                found, squares = _nearest(self._points[rows], self._points[rows], LISTED_NEIGHBOURS)
                reach[rows] = squares[:, GROUP_SIZE - 1]
                for row, own in zip(rows.tolist(), rows[found].tolist(), strict=True):
                    self._nearest[row] = own
        self._tightest_first = np.argsort(reach, kind="stable")

    def groups(self, rows: np.ndarray | None = None) -> np.ndarray:
        """For each row, a group of at least `GROUP_SIZE` among `rows`, or -1 if it is in none."""
        wanted = np.ones(len(self._points), bool)
        if rows is not None:
            wanted = np.isin(np.arange(len(wanted)), rows)
        free, members = wanted.tolist(), []
        for row in self._tightest_first[wanted[self._tightest_first]].tolist():
            if free[row]:
                own = [other for other in self._nearest[row] if free[other]][:GROUP_SIZE]
                if len(own) == GROUP_SIZE:
                    members.append(own)
                    for other in own:
                        free[other] = False
        groups = np.full(len(wanted), -1)
        if members:
            groups[members] = np.arange(len(members))[:, None]
            self._join_nearest(groups, np.array(members), np.flatnonzero(free))
        return groups

    def _join_nearest(self, groups: np.ndarray, members: np.ndarray, left: np.ndarray) -> None:
        centres, strata = self._points[members].mean(axis=1), self._strata[members[:, 0]]
        for stratum in np.intersect1d(strata, self._strata[left]):
            own, rows = np.flatnonzero(strata == stratum), left[self._strata[left] == stratum]
            groups[rows] = own[_nearest(self._points[rows], centres[own], 1)[0][:, 0]]


def group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A row for each group."""
    order = np.argsort(groups, kind="stable")[np.count_nonzero(groups < 0) :]
    sizes = np.bincount(groups[order])
    sums = np.add.reduceat(values[order], sizes.cumsum() - sizes, dtype=np.float64)
    return (sums / sizes[:, None]).astype(np.float32)


def whitening(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Axes along which the rows of a group vary alike, so that what they share counts most."""
    departures = (rows - group_means(rows, groups)[groups])[groups >= 0].astype(np.float64)
    variances, directions = np.linalg.eigh(departures.T @ departures)
    floor = LEAST_VARIANCE * variances.mean() or 1.0
    axes = directions / np.sqrt(variances + floor) @ directions.T
    return (axes / ((rows @ axes).std() or 1)).astype(np.float32)


def group_precisions(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each group, one over its variance in each column, at a geometric mean of 1."""
    variances = group_means((rows - group_means(rows, groups)[groups]) ** 2, groups)
    logs = -np.log(variances + USUAL_VARIANCE * variances.mean(axis=0) + 1e-4)
    return np.exp(logs - logs.mean(axis=1, keepdims=True))


def _nearest(rows: np.ndarray, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of each row's nearest points, in order, and their squared distances."""
    count, sizes = min(count, len(points)), (points**2).sum(axis=1)
    positions, squares = np.empty((len(rows), count), np.intp), np.empty((len(rows), count))
    step = max(CELLS_IN_A_BLOCK // len(points), 1)
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        distances = rows[block] @ (-2 * points.T)
        distances += sizes
        near = np.argpartition(distances, count - 1, axis=1)[:, :count]
        own = np.take_along_axis(distances, near, axis=1)
        order = own.argsort(axis=1, kind="stable")
        positions[block] = np.take_along_axis(near, order, axis=1)
        squares[block] = np.take_along_axis(own, order, axis=1)
    return positions, squares + (rows**2).sum(axis=1, keepdims=True)
