"""Random-intercept models, fitted from each level's sums alone."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit

LOG_VARIANCE_RATIOS = (-14.0, 14.0)
LOG_VARIANCES_OF_LOG_ODDS = (-10.0, 4.0)
MOST_NEWTON_STEPS = 50
SETTLED = 1e-7


def normal_intercepts(weight: np.ndarray, total: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Each level's predicted effect in a linear mixed model, fitted by REML."""
    means = total / weight
    within = max(float((squares - total * means).sum()), 0.0)
    if np.ptp(means) == 0:
        return np.zeros(len(means))

    def fit(variance_ratio: float) -> tuple[float, np.ndarray]:
        precision = weight / (1 + weight * variance_ratio)
        gaps = means - precision @ means / precision.sum()
        deviance = (
            (weight.sum() - 1) * np.log(within + precision @ gaps**2)
            + np.log1p(weight * variance_ratio).sum()
            + np.log(precision.sum())
        )
        return deviance, variance_ratio * precision * gaps

    return _best(fit, LOG_VARIANCE_RATIOS)


def logistic_intercepts(weight: np.ndarray, positives: np.ndarray) -> np.ndarray:
    """Each level's effect on the log-odds, by Laplace's approximation to the likelihood."""
    share = positives.sum() / weight.sum()
    effects = np.zeros(len(weight))
    if not 0 < share < 1:
        return effects
    intercept = logit(share)

    def fit(variance: float) -> tuple[float, np.ndarray]:
        nonlocal intercept, effects
        for _ in range(MOST_NEWTON_STEPS):
            chance = expit(intercept + effects)
            curvature, residual = weight * chance * (1 - chance), positives - weight * chance
            slope, stiffness = residual - effects / variance, curvature + 1 / variance
            # The Hessian is diagonal but for the intercept, which is solved for first.
            pull = curvature / stiffness
            shift = (residual.sum() - pull @ slope) * variance / pull.sum()
            moves = (slope - curvature * shift) / stiffness
            longest = np.abs(moves + shift).max()
            intercept += shift / max(longest, 1)
            effects = effects + moves / max(longest, 1)
            if longest < SETTLED:
                break
        odds = intercept + effects
        deviance = 2 * (weight @ np.logaddexp(0, odds) - positives @ odds)
        penalty = effects @ effects / variance + np.log1p(variance * curvature).sum()
        return deviance + penalty, effects

    return _best(fit, LOG_VARIANCES_OF_LOG_ODDS)


def _best(
    fit: Callable[[float], tuple[float, np.ndarray]], bounds: tuple[float, float]
) -> np.ndarray:
    found = minimize_scalar(lambda x: fit(np.exp(x))[0], bounds=bounds, options={"xatol": 1e-4})
    return fit(np.exp(found.x))[1]
