"""Gaussian naive Bayes."""

import numpy as np

from tabmill.learners.predictors.base import (
    MULTIPLICATIONS_A_MICROSECOND,
    Contributions,
    Matrix,
    Predictor,
    in_blocks,
    to_dense,
)


class Gaussian(Predictor, tag="Gaussian"):
    """Within a class, each feature is normal and independent of the others."""

    means: np.ndarray
    """Of shape (classes, features), as are the variances."""

    variances: np.ndarray
    shares: np.ndarray

    def _outputs(self, by_class: np.ndarray) -> np.ndarray:
        if self.link == "logit":
            return by_class[:, 1:] - by_class[:, :1]
        return by_class - by_class.mean(axis=1, keepdims=True)

    def raw_of_dense(self, features: np.ndarray) -> np.ndarray:
        precisions, rows = 1 / self.variances, features.astype(np.float64)
        offsets = (self.means**2 * precisions + np.log(self.variances)).sum(axis=1)
        logs = rows @ (self.means * precisions).T - (rows**2 @ precisions.T + offsets) / 2
        return self._outputs(logs + np.log(self.shares))

    def raw(self, features: Matrix) -> np.ndarray:
        return in_blocks(self.raw_of_dense, features)

    def cost(self) -> float:
        return 20 * self.means.size / MULTIPLICATIONS_A_MICROSECOND

    def contributions(self, features: Matrix, typical: np.ndarray) -> Contributions:
        """Exact, because the model is a sum over features."""
        rows = to_dense(features)[:, None]
        values = ((typical - self.means) ** 2 - (rows - self.means) ** 2) / (2 * self.variances)
        return Contributions(
            np.tile(self.raw(typical[None]), (len(rows), 1)), self._outputs(values)
        )
