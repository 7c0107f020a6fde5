"""What is learned from a blend's validation errors: calibration, threshold and intervals."""

import numpy as np
from scipy.optimize import minimize

from tabmill.core.links import log_odds, through_link
from tabmill.plan.plan import Plan
from tabmill.scoring.scorer import ConformalBounds, ScaledBounds
from tabmill.search.trend import along_time, unit_of
from tabmill.steps.machinery.training import Training
from tabmill.validation.metrics import TINY

TRUST_IN_SLOPE, TRUST_IN_SHIFTS = 30.0, 10.0
"""Prior precisions around no change, which keep a small table's calibration modest."""

MOST_CELLS = 100_000
MOST_ERRORS = 2_000
SIZE_KNOTS, ROWS_FOR_A_KNOT = 6, 100


def fit_calibration(
    target: np.ndarray, predicted: np.ndarray, weights: np.ndarray, *, resampled: bool
) -> tuple[float, np.ndarray]:
    """The slope and shifts of `Calibrate`. Only resampling calls for much of a shift."""
    rows = slice(None, None, -(-predicted.size // MOST_CELLS))
    raw, weights, width = log_odds(predicted[rows]), weights[rows, None], predicted.shape[1]
    wanted = target[rows, None] == (1 if width == 1 else np.arange(width))
    centre = np.average(raw, axis=0, weights=weights[:, 0])
    raw = raw - centre
    trust = np.array([TRUST_IN_SLOPE, *[TRUST_IN_SHIFTS] * width]) * (0.02 if resampled else 1)
    units = 1 / np.sqrt(trust + weights.sum() / (4 * width))

    def objective(position: np.ndarray) -> tuple[float, np.ndarray]:
        change = position * units
        moved = (1 + change[0]) * raw + centre + change[1:]
        chances = through_link("logit" if width == 1 else "softmax", moved)
        likely = np.where(wanted, chances, 1 - chances if width == 1 else 1)
        errors = (chances - wanted) * weights
        slopes = np.append(np.vdot(errors, raw), errors.sum(axis=0)) + trust * change
        loss = -(np.log(np.maximum(likely, TINY)) * weights).sum() + trust @ change**2 / 2
        return loss, slopes * units

    bounds = [(-0.9 / units[0], 4 / units[0]), *[(None, None)] * width]
    start, options = np.zeros(width + 1), {"maxiter": 20, "ftol": 1e-7}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    change = found.x * units
    return 1 + float(change[0]), change[1:] - change[0] * centre


def best_threshold(
    goal: str, target: np.ndarray, chances: np.ndarray, weights: np.ndarray
) -> float:
    """The cut that maximises a metric; "rare_f1" is the F1 of whichever class is rarer."""
    values, ranks = np.unique(chances, return_inverse=True)
    if len(values) == 1:
        return 0.5
    missed = np.bincount(ranks, weights * target).cumsum()
    cleared = np.bincount(ranks, weights * (1 - target)).cumsum()
    positives, negatives = missed[-1] + TINY, cleared[-1] + TINY
    missed, cleared = missed[:-1], cleared[:-1]
    found, alarms = positives - missed, negatives - cleared
    f1 = 2 * found / (positives + found + alarms)
    scores = {
        "f1": f1,
        "rare_f1": f1 if positives < negatives else 2 * cleared / (negatives + cleared + missed),
        "accuracy": found + cleared,
        "balanced_accuracy": found / positives + cleared / negatives,
        "precision": found / (found + alarms + TINY),
        "recall": found,
    }[goal]
    cuts = (values[1:] + values[:-1]) / 2
    best = cuts[scores >= scores.max() * (1 - 1e-12)]
    return float(best[np.abs(best - 0.5).argmin()])


def fit_bounds(target: np.ndarray, predicted: np.ndarray) -> ConformalBounds:
    errors = target - predicted
    count = int(np.clip(len(errors) // ROWS_FOR_A_KNOT, 1, SIZE_KNOTS))
    bands = np.array_split(np.argsort(predicted, kind="stable"), count)
    knots = np.array([np.median(predicted[band]) for band in bands])
    sizes = np.array([np.abs(errors[band]).mean() for band in bands])
    sizes += 0.05 * sizes.mean() or 1.0
    scaled = np.sort(errors / np.interp(predicted, knots, sizes))
    if len(scaled) > MOST_ERRORS:
        scaled = np.quantile(scaled, np.arange(1, MOST_ERRORS + 1) / (MOST_ERRORS + 1))
    return ConformalBounds(scaled, knots, sizes, floor=0.0 if target.min() >= 0 else None)


def scale_bounds(bounds: ConformalBounds, plan: Plan) -> ScaledBounds:
    earlier = bounds.plans if isinstance(bounds, ScaledBounds) else ()
    return ScaledBounds(
        bounds.errors,
        bounds.knots,
        bounds.sizes,
        (*earlier, plan),
        floor=bounds.floor,
    )


def widen_with_time(
    bounds: ConformalBounds,
    errors: np.ndarray,
    ahead: np.ndarray,
    training: Training,
    column: str,
) -> ConformalBounds:
    """Where errors grew with the time `ahead` of what was learned, bounds go on growing so."""
    assert training.times is not None
    far = ahead > np.median(ahead)
    if far.sum() < ROWS_FOR_A_KNOT:
        return bounds
    sizes = np.abs(errors)
    growth, chance = sizes[far].mean() - sizes[~far].mean(), 2 * sizes.std() / np.sqrt(len(sizes))
    if growth <= 2 * chance:
        return bounds
    slope = growth / (ahead[far].mean() - ahead[~far].mean()) / sizes.mean()
    span, unit = np.ptp(training.times), unit_of(training, column)
    knots = (training.times.max() + ahead.mean() + np.array([0, span])) / unit
    factors = np.array([[1], [1 + slope * span]])
    return scale_bounds(bounds, along_time(column, unit, knots, factors, knots[0]))
