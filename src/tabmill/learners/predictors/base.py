"""What every fitted model offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, Union

import numpy as np

from tabmill.core.links import Link, through_link
from tabmill.core.parallel import ROWS_WORTH_A_THREAD, each, thread_count
from tabmill.core.records import Record

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Matrix: TypeAlias = Union[np.ndarray, "csr_array"]

ROWS_IN_A_BLOCK = 1_024
"""Blocks keep float64 copies and hidden layers small, and in the processor's cache."""

ROWS_OF_SLOW_WORK_WORTH_A_THREAD = 200
ORDERS_TRIED = 2
MULTIPLICATIONS_A_MICROSECOND = 15_000


class Contributions(NamedTuple):
    """For each row and output, the base plus the sum of the values is the output."""

    base: np.ndarray
    """Of shape (rows, width)."""

    values: np.ndarray
    """Of shape (rows, width, features)."""


def to_dense(features: Matrix) -> np.ndarray:
    return features if isinstance(features, np.ndarray) else features.toarray()


def in_blocks(
    work: Callable[[np.ndarray], np.ndarray], features: Matrix, *, slow: bool = False
) -> np.ndarray:
    """`work` on a few dense rows at a time, so that what it makes of them stays small.

    `slow` work takes so long for each row that even a few hundred are shared among threads.
    """
    rows, size = features.shape[0], ROWS_IN_A_BLOCK
    if slow and rows >= ROWS_OF_SLOW_WORK_WORTH_A_THREAD:
        size = min(size, rows // thread_count() + 1)
    if rows <= size:
        return work(to_dense(features))

    def block(start: int) -> np.ndarray:
        return work(to_dense(features[start : start + size]))

    return np.concatenate(each(block, range(0, rows, size), ROWS_WORTH_A_THREAD if slow else rows))


class Predictor(Record, ABC):
    """Maps float32 features to float64 predictions of shape (rows, width).

    The width is 1 for a number and for the probability of the positive class, and otherwise the
    number of classes.
    """

    link: Link

    @abstractmethod
    def raw(self, features: Matrix) -> np.ndarray:
        """Predictions before the link."""

    def predict(self, features: Matrix) -> np.ndarray:
        return through_link(self.link, self.raw(features))

    def rescaled(self, scale: float, shift: float) -> "Predictor":
        """The same model for `scale * target + shift`. Only forms that predict numbers have it."""
        raise NotImplementedError

    def used_features(self) -> np.ndarray | None:
        """The positions of the features that can change a prediction, or None for all."""
        return None

    def cost(self) -> float:
        """Roughly the microseconds for each row of a batch, judged from the model's size alone."""
        return 10.0

    def tree_work(self, *, explain: bool) -> float:
        """The microseconds for each row that the tree engine would save most of."""
        return 0.0

    def contributions(self, features: Matrix, typical: np.ndarray) -> Contributions:
        """What each feature adds to `raw`.

        This default suits any model, and is exact for an additive one: it changes `typical` into
        the row one feature at a time, in a few fixed orders and their reverses.
        """
        rows = to_dense(features)
        start = np.tile(typical.astype(rows.dtype), (len(rows), 1))
        base = self.raw(start)
        values = np.zeros((*base.shape, len(typical)))
        random = np.random.default_rng(0)
        orders = [random.permutation(len(typical)) for _ in range(ORDERS_TRIED)]
        for order in orders + [order[::-1] for order in orders]:
            mixed, before = start.copy(), base
            for feature in order:
                mixed[:, feature] = rows[:, feature]
                after = self.raw(mixed)
                values[:, :, feature] += after - before
                before = after
        return Contributions(base, values / (2 * ORDERS_TRIED))

    def pooled_contributions(
        self, features: Matrix, typical: np.ndarray, shares: "csr_array"
    ) -> Contributions:
        """Contributions by column, where `shares` deals each feature (a row) among the columns."""
        base, values = self.contributions(features, typical)
        pooled = values.reshape(base.size, len(typical)) @ shares
        return Contributions(base, pooled.reshape(*base.shape, shares.shape[1]))
