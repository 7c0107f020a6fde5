"""Link functions: from a model's raw output to a prediction, and back."""

from typing import Literal, TypeAlias

import numpy as np

Link: TypeAlias = Literal["identity", "logit", "softmax"]

SMALLEST_PROBABILITY = 1e-7


def through_link(link: Link, raw: np.ndarray) -> np.ndarray:
    if link == "logit":
        return 0.5 + 0.5 * np.tanh(0.5 * raw)
    if link == "softmax":
        weights = np.exp(raw - raw.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)
    return raw


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """The inverse of the logit link for one column, and of softmax for several."""
    logs = np.log(np.maximum(probabilities, SMALLEST_PROBABILITY))
    if probabilities.shape[-1] > 1:
        return logs
    return logs - np.log(np.maximum(1 - probabilities, SMALLEST_PROBABILITY))
