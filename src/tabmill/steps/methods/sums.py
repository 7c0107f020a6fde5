"""Sums of the target by level: for new rows, and cross-fitted for the training rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tabmill.steps.machinery.training import Training

Adder = Callable[[np.ndarray | None], np.ndarray]


class Sums(NamedTuple):
    """One target's sums. Each array has a row for each fit and a column for each level.

    The last column is for unseen levels. The last fit has all training rows; any before it has
    those that one cross-fitting part may learn from.
    """

    rows: np.ndarray
    weight: np.ndarray
    total: np.ndarray
    squares: np.ndarray
    centre: float
    """What was taken off the target, so that its squares keep their precision."""

    @property
    def prior(self) -> np.ndarray:
        return ratio(self.total.sum(axis=1, keepdims=True), self.weight.sum(axis=1, keepdims=True))

    def shrunk(self, strength: float | np.ndarray) -> np.ndarray:
        """Each level's mean, as if it had `strength` more rows at the overall mean."""
        prior = self.prior
        return self.centre + prior + ratio(self.total - prior * self.weight, self.weight + strength)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """0 where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.inf)


def sums_by_level(
    codes: np.ndarray, size: int, training: Training, *, cross_fit: bool = True
) -> Iterator[Sums]:
    """The sums of each of the training's targets, for codes below `size - 1`."""
    if cross_fit:
        return sums_by_cell(cells_of(codes, size, training), size, training)
    return _sums(_at_once(codes, size), training)


def cells_of(codes: np.ndarray, size: int, training: Training) -> np.ndarray:
    """Each row's flat position in an array with a row for each part and a column for each level."""
    cells = training.parts * size
    return np.add(cells, codes, out=cells)


def sums_by_cell(cells: np.ndarray, size: int, training: Training) -> Iterator[Sums]:
    return _sums(_by_fit(cells, size, training), training)


def _sums(add: Adder, training: Training) -> Iterator[Sums]:
    weights = training.weights
    rows = add(None)
    weight = rows if weights is None else add(weights)
    for target in training.targets.T:
        if training.has_numeric_target:
            centre = float(target.mean()) if len(target) else 0.0
            target = target - centre
            weighted = target if weights is None else target * weights
            yield Sums(rows, weight, add(weighted), add(weighted * target), centre)
        else:
            total = add(target if weights is None else target * weights)
            yield Sums(rows, weight, total, total, 0.0)


def _at_once(codes: np.ndarray, size: int) -> Adder:
    return lambda values: np.bincount(codes, values, minlength=size)[None].astype(np.float64)


def _by_fit(cells: np.ndarray, size: int, training: Training) -> Adder:
    parts = len(training.rows_by_part)
    fit, part = np.ogrid[: parts + 1, :parts]
    learns_from = part != fit if training.times is None else part < fit
    # A part with nothing to learn from, such as the first in time, knows only its own mean.
    alone = np.flatnonzero(learns_from[:-1] @ training.rows_by_part == 0)

    def add(values: np.ndarray | None) -> np.ndarray:
        own = np.bincount(cells, values, minlength=parts * size).reshape(parts, size)
        sums = learns_from.astype(np.float64) @ own
        sums[alone, -1] = own[alone].sum(axis=1)
        return sums

    return add
