"""The op that makes several sums, products and ratios of pairs of numbers at once."""

from collections.abc import Sequence

import numpy as np

from tabmill.plan.op import MatrixOp
from tabmill.plan.table import LARGEST_FEATURE

SUM, PRODUCT, RATIO = range(3)


class Combine(MatrixOp, tag="Combine"):
    """Each output joins one source with a multiple of another. What is not finite is missing."""

    firsts: np.ndarray
    seconds: np.ndarray
    factors: np.ndarray
    kinds: np.ndarray

    def lineage(self) -> Sequence[tuple[str, ...]]:
        pairs = zip(self.firsts, self.seconds, strict=True)
        return [(self.sources[first], self.sources[second]) for first, second in pairs]

    def matrix(self, values: np.ndarray) -> np.ndarray:
        columns, kinds = values.T, self.kinds[:, None]
        with np.errstate(all="ignore"):
            first, second = columns[self.firsts], columns[self.seconds] * self.factors[:, None]
            made = np.where(kinds == PRODUCT, first * second, first / second)
            made = np.where(kinds == SUM, first + second, made)
        made[np.isinf(made)] = np.nan
        return made.clip(-LARGEST_FEATURE, LARGEST_FEATURE, out=made).T
