"""The SOAP optimiser (Vyas and others, 2024): Adam, on the principal axes of each layer's gradient.

On these small networks a step costs half as much again as Adam's, and far fewer are needed.
"""

import math
from collections.abc import Sequence

import numpy as np

MOMENTUM, SQUARE_DECAY, MOMENT_DECAY = 0.96, 0.95, 0.9
STEPS_BETWEEN_MOMENTS, STEPS_BETWEEN_TURNS = 2, 16
LONGEST_AXIS = 330
"""Turning takes time as the cube of a side's length, so a longer side keeps the axes it has."""

SMALLEST_GRADIENT = 1e-15
"""Keeps an idle unit's averages from becoming subnormal, which some processors find slow."""


class Packed:
    """Arrays that are views of one flat array, so that a single call works on them all."""

    def __init__(self, shapes: Sequence[tuple[int, ...]], dtype: type = np.float32) -> None:
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        self.flat: np.ndarray = np.zeros(ends[-1], dtype)
        self.arrays = list(map(np.reshape, np.split(self.flat, ends[:-1]), shapes))


class _Axes:
    """The principal axes of the rows of a stack of matrices, and the moments that give them."""

    def __init__(self, members: int, length: int) -> None:
        self.axes = np.tile(np.eye(length, dtype=np.float32), (members, 1, 1))
        self._moments = np.zeros_like(self.axes)

    def observe(self, slopes: np.ndarray) -> None:
        self._moments *= MOMENT_DECAY
        self._moments += slopes @ slopes.mT

    def turn(self, mean: np.ndarray, square: np.ndarray) -> None:
        """One round of orthogonal iteration. Adam's averages are carried over to the new axes."""
        sizes = self._moments.max(axis=(1, 2), keepdims=True) + SMALLEST_GRADIENT
        axes = np.linalg.qr((self._moments / sizes) @ self.axes + 1e-6 * self.axes)[0]
        change, self.axes = axes.mT @ self.axes, axes
        mean[:] = change @ mean
        square[:] = np.square(change) @ square


class Soap:
    """Turns gradients into steps of about unit size. The first `matrices` arrays are layers."""

    def __init__(self, shapes: Sequence[tuple[int, ...]], matrices: int) -> None:
        self._mean, self._square = Packed(shapes), Packed(shapes)
        self._sides = [
            [_Axes(members, length) if 1 < length <= LONGEST_AXIS else None for length in sides]
            for members, *sides in shapes[:matrices]
        ]
        self._steps = 0

    def precondition(self, slopes: Packed, rate: float) -> None:
        """Overwrites the gradient with what to subtract from the weights."""
        self._steps = steps = self._steps + 1
        self._follow_axes(slopes)
        self._rotate(slopes, back=False)
        work, mean, square = slopes.flat, self._mean.flat, self._square.flat
        work += SMALLEST_GRADIENT
        mean *= MOMENTUM
        mean += work
        square *= SQUARE_DECAY
        square += np.square(work, out=work)
        np.sqrt(square, out=work)
        work += 1e-7
        np.divide(mean, work, out=work)
        # The averages are kept as decaying sums, and `size` makes up for that.
        size = math.sqrt((1 - SQUARE_DECAY**steps) / (1 - SQUARE_DECAY))
        work *= size * rate * (1 - MOMENTUM) / (1 - MOMENTUM**steps)
        self._rotate(slopes, back=True)

    def _follow_axes(self, slopes: Packed) -> None:
        if self._steps % STEPS_BETWEEN_MOMENTS:
            return
        turns = self._steps % STEPS_BETWEEN_TURNS == 0 or self._steps.bit_count() == 1
        layers = zip(
            self._sides, slopes.arrays, self._mean.arrays, self._square.arrays, strict=False
        )
        for sides, *arrays in layers:
            for side, (own, mean, square) in zip(
                sides, (arrays, [a.mT for a in arrays]), strict=True
            ):
                if side:
                    side.observe(own)
                if side and turns:
                    side.turn(mean, square)

    def _rotate(self, slopes: Packed, *, back: bool) -> None:
        for (rows, columns), own in zip(self._sides, slopes.arrays, strict=False):
            half = (rows.axes if back else rows.axes.mT) @ own if rows else own.copy()
            if columns:
                np.matmul(half, columns.axes.mT if back else columns.axes, out=own)
            else:
                own[:] = half
