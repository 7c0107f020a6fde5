"""Evens out classes for a learner, and takes its probabilities back to the true shares."""

from dataclasses import replace

import numpy as np

from tabmill.core.links import log_odds
from tabmill.steps.machinery.training import Training


def _shares(training: Training) -> np.ndarray:
    assert training.target is not None
    totals = np.bincount(training.target, training.weights, len(training.classes)) + 0.5
    return totals / totals.sum()


def _weights_by_class(training: Training, factors: np.ndarray) -> np.ndarray:
    weights = factors[training.target]
    return weights if training.weights is None else weights * training.weights


def balance_weights(training: Training) -> Training:
    """With weights under which every class counts the same."""
    shares = _shares(training)
    return replace(training, weights=_weights_by_class(training, 1 / (shares * len(shares))))


def prior_shifts(seen: Training, true: Training) -> np.ndarray:
    """What takes log-odds from the class shares that a learner saw to the true ones."""
    outputs = slice(0 if true.predicts_each_class else 1, None)
    return log_odds(_shares(true)[outputs]) - log_odds(_shares(seen)[outputs])


def reweight(held: Training, shifts: np.ndarray | None) -> np.ndarray | None:
    """Weights that give held rows the class shares of the rows learned from."""
    if shifts is None:
        return held.weights
    by_class = shifts if held.predicts_each_class else np.append(0, shifts)
    return _weights_by_class(held, np.exp(-by_class))
