"""One of two classes. Code 1 is the positive class, and a prediction is its probability."""

import numpy as np

from tabmill.core.tasks.multiclass import Classification


class Binary(Classification):
    link, default_metric = "logit", "roc_auc"
    has_threshold = True

    def probabilities(self, predicted: np.ndarray) -> np.ndarray:
        return np.concatenate((1 - predicted, predicted), axis=1)

    def decide(self, predicted: np.ndarray, threshold: float | None) -> np.ndarray:
        return (predicted[:, 0] >= threshold).astype(np.intp)


TASK = Binary("binary")
