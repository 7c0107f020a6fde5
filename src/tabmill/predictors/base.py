"""What every fitted model offers."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Literal, TypeAlias, Union

import numpy as np

from tabmill.records import Record

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Matrix: TypeAlias = Union[np.ndarray, "csr_array"]
Link: TypeAlias = Literal["identity", "logit", "softmax"]


def through_link(link: Link, raw: np.ndarray) -> np.ndarray:
    if link == "logit":
        return 0.5 + 0.5 * np.tanh(0.5 * raw)
    if link == "softmax":
        weights = np.exp(raw - raw.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)
    return raw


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
