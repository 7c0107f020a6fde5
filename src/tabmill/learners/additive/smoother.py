"""One term of an additive model while it is fitted.

A term is a sum of shapes, each with a normal prior. Given the other terms, its posterior is found
for each of several overall sizes of that prior, and averaged by how well each explains the rows.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from tabmill.learners.additive.axes import Axis
from tabmill.learners.predictors.additive import Term

VARIANCES = np.geomspace(0.25, 8, 8) ** 2
"""The sizes that a prior may have, for log-odds or a standardised target."""

MOST_JOINT_LEVELS = 40
"""More levels than this are fitted each alone, which needs no decomposition."""

PLACES_IN_A_PAIR, LEVELS_IN_A_PAIR = (24, 64), 24
SHAPES_OF_A_PAIR = (100, 300)
"""The fewest and the most. Between them, places and shapes grow with the rows."""

LARGEST_STEP = 1.5
DOUBT_OF_EVIDENCE = 3.0
"""Evidence for a size is divided by this, since it takes the other terms as known."""


class Smoother:
    def __init__(
        self, features: tuple[int, ...], axes: list[Axis], smoothness: float, width: int
    ) -> None:
        self.features, self.direction = features, 0
        own = [axes[feature] for feature in features]
        self._groups = [axis.grouped(_places(axis) if own[1:] else axis.size) for axis in own]
        self._shape = [int(groups.max()) + 1 for groups in self._groups]
        places = [groups.take(axis.bins) for axis, groups in zip(own, self._groups, strict=True)]
        size = int(np.prod(self._shape))
        self.cells = np.ravel_multi_index(places, self._shape).astype(np.min_scalar_type(size))
        self.values = np.zeros((width, size))
        self.chances = np.full(len(VARIANCES), 1 / len(VARIANCES))
        """How likely each of `VARIANCES` is."""

        is_alone = not any(axis.is_ordered for axis in own) and size > MOST_JOINT_LEVELS
        self._prior = None if is_alone else self._shapes(own, smoothness)
        self._axes: np.ndarray | None = None

    def _shapes(self, own: list[Axis], smoothness: float) -> np.ndarray:
        """Of shape (cells, shapes), each times its expected size."""
        (first, sizes), *others = map(Axis.shapes, own, self._groups, [smoothness] * len(own))
        for second, other_sizes in others:
            products = np.outer(sizes, other_sizes)
            most = int(np.clip(2 * len(self.cells) ** 0.5, *SHAPES_OF_A_PAIR))
            kept = np.argsort(-products, axis=None, kind="stable")[:most]
            left, right = np.unravel_index(kept, products.shape)
            first = (first[:, None, left] * second[:, right]).reshape(-1, len(kept))
            sizes = products[left, right]
        return first * sizes

    def weigh(self, curvatures: np.ndarray) -> None:
        """Take in how much each row says, of shape (width, rows)."""
        self._weights = self._by_cell(self.cells.astype(np.intp), curvatures)
        if self._prior is None:
            self._precisions = self._weights
            return
        precisions, axes = np.linalg.eigh((self._prior.T * self._weights[:, None]) @ self._prior)
        self._precisions, self._axes = precisions.clip(0), self._prior @ axes

    def update(self, slopes: np.ndarray, noise: float, odds: np.ndarray, rate: float) -> np.ndarray:
        """Move towards the posterior mean, and give each row's change.

        `slopes` are the loss's at each row, and `odds` the prior's for each of `VARIANCES`.
        """
        cells = self.cells.astype(np.intp)
        pulls = (self._weights * self.values - self._by_cell(cells, slopes)) / noise
        if self._axes is not None:
            pulls = (pulls[:, None] @ self._axes)[:, 0]
        growth = 1 + np.multiply.outer(VARIANCES, self._precisions.ravel() / noise)
        spreads = VARIANCES[:, None] / growth
        evidence = (spreads @ pulls.ravel() ** 2 - np.log(growth).sum(axis=1)) / 2
        chances = odds * np.exp((evidence - evidence.max()) / DOUBT_OF_EVIDENCE)
        self.chances = chances / chances.sum()
        self._spreads = (self.chances @ spreads).reshape(pulls.shape)
        wanted = self._spreads * pulls
        if self._axes is not None:
            wanted = (self._axes @ wanted[..., None])[..., 0]
        if self.direction:
            weights = self._weights[0, :-1] + 1e-9
            rising = self.direction > 0
            wanted[0, :-1] = isotonic_regression(
                wanted[0, :-1], weights=weights, increasing=rising
            ).x
        change = rate * (wanted - self.values)
        # One factor for all cells keeps a monotone curve so.
        change *= LARGEST_STEP / max(np.abs(change).max(), LARGEST_STEP)
        self.values += change
        return change.take(cells, axis=1)

    def _by_cell(self, cells: np.ndarray, by_row: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(cells, own, self.values.shape[1]) for own in by_row])

    def term(self, shares: np.ndarray) -> tuple[Term, np.ndarray]:
        """The term less its mean over rows with these shares, and that mean."""
        (shares,) = self._by_cell(self.cells, shares[None])
        mean = self.values @ shares
        spread = float(np.sqrt(((self.values - mean[:, None]) ** 2 @ shares).mean()))
        errors = None
        if len(self.features) == 1:
            own = self._spreads
            variances = own if self._axes is None else (self._axes**2 @ own[..., None])[..., 0]
            errors = np.sqrt(variances).T.astype(np.float32)
        values = (self.values.T - mean).reshape(*self._shape, -1)
        groups = tuple(own.astype(np.int32) for own in self._groups)
        return Term(self.features, groups, values, spread, errors), mean


def _places(axis: Axis) -> int:
    by_rows = int(np.clip(0.4 * len(axis.bins) ** 0.5, *PLACES_IN_A_PAIR))
    return by_rows if axis.is_ordered else LEVELS_IN_A_PAIR
