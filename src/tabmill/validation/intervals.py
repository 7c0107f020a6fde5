"""How far a score could move on other rows like these."""

import numpy as np

from tabmill.validation.metrics import Metric, Weighing

RESAMPLES = 200
MOST_RESAMPLED_CELLS = 4_000_000
FEWEST_RESAMPLES = 30
CROSSED_ERRORS = 1.3
"""In cross-validation each row helps to predict the others, so errors are not independent. That
leaves the variance as it is for a rigid model, and doubles it for one that fits noise."""


def resampled(
    weighing: Weighing, weights: np.ndarray, groups: np.ndarray | None, seed: int
) -> tuple[np.ndarray, int]:
    """Scores from a bootstrap that reweighs whole groups, and the number of groups."""
    rng = np.random.default_rng(seed)
    member = np.arange(len(weights)) if groups is None else np.unique_inverse(groups)[1]
    units = int(member.max()) + 1
    count = min(RESAMPLES, max(FEWEST_RESAMPLES, MOST_RESAMPLED_CELLS // len(weights)))
    # Exponential weights never drop a rare class, as drawing rows with replacement can.
    scores = [weighing(weights * rng.standard_exponential(units)[member]) for _ in range(count)]
    return np.array(scores), units


def interval(
    metric: Metric,
    weighing: Weighing,
    weights: np.ndarray,
    groups: np.ndarray | None = None,
    *,
    extra_error: float = 0.0,
    crossed: bool = False,
    seed: int = 0,
) -> tuple[float, float]:
    """A 95% interval.

    The bootstrap sees only which rows were judged. `extra_error` is the standard error from
    anything else, such as which rows were learned from. `crossed` says that the judged rows also
    trained the models that judged each other.
    """
    from scipy.special import stdtrit

    scores, units = resampled(weighing, weights, groups, seed)
    score, freedom = weighing(weights), max(units - 1, 1)
    error = np.hypot(np.std(scores) * np.sqrt((units + 1) / freedom), extra_error)
    reach = float(stdtrit(freedom, 0.975) * error) * (CROSSED_ERRORS if crossed else 1)
    # A score near its perfect value can fall further than it can rise.
    gap = metric.error(score)
    worse = max(reach, gap * np.expm1(min(reach / gap, 1.0))) if gap > 0 else 3 / units
    if metric.higher_is_better:
        floor = -np.inf if metric.name == "r2" else 0.0
        return max(floor, score - float(worse)), min(1.0, score + reach)
    return max(0.0, score - reach), score + float(worse)
