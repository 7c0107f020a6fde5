"""How far a score could move on other rows like these."""

import numpy as np

from tabmill.facts.scores import Comparison
from tabmill.facts.values import Number
from tabmill.validation.metrics import Metric, WeightedScore

SIGMAS = 1.959964
RESAMPLES = 200
MOST_RESAMPLED_CELLS = 4_000_000
FEWEST_RESAMPLES = 30
CROSSED_ERRORS = 1.3
"""In cross-validation each row helps to predict the others, so errors are not independent. That
leaves the variance as it is for a rigid model, and doubles it for one that fits noise."""

FEWEST_IN_A_TAIL, HEAVIEST_TAIL = 10, 1.6
ROWS_TO_COME = 20
"""The tail is followed as far as so many times the rows would reach."""


def bootstrap(
    weighing: WeightedScore,
    weights: np.ndarray,
    groups: np.ndarray | None,
    seed: int,
    most: int = RESAMPLES,
) -> tuple[np.ndarray, int]:
    """Scores from a bootstrap that reweighs whole groups, and the number of groups."""
    rng = np.random.default_rng(seed)
    member = np.arange(len(weights)) if groups is None else np.unique_inverse(groups)[1]
    units = int(member.max()) + 1
    count = min(most, max(FEWEST_RESAMPLES, MOST_RESAMPLED_CELLS // len(weights)))
    # Exponential weights never drop a rare class, as drawing rows with replacement can.
    scores = [weighing(weights * rng.standard_exponential(units)[member]) for _ in range(count)]
    return np.array(scores), units


def interval_of(
    metric: Metric,
    target: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    threshold: float | None,
    groups: np.ndarray | None = None,
    *,
    crossed: bool = False,
    periods: np.ndarray | None = None,
    resamples: int = RESAMPLES,
) -> tuple[float, float]:
    """The `interval` of these predictions' score."""
    weighing = metric.on(target, predicted, threshold)
    losses = metric.losses(target, predicted) if metric.losses else None
    return interval(
        metric,
        weighing,
        weights,
        groups,
        crossed=crossed,
        periods=periods,
        losses=losses,
        resamples=resamples,
    )


def interval(
    metric: Metric,
    weighing: WeightedScore,
    weights: np.ndarray,
    groups: np.ndarray | None = None,
    *,
    extra_error: float = 0.0,
    crossed: bool = False,
    periods: np.ndarray | None = None,
    losses: np.ndarray | None = None,
    seed: int = 0,
    resamples: int = RESAMPLES,
) -> tuple[float, float]:
    """A 95% interval.

    The bootstrap sees only which rows were judged. `extra_error` is the standard error from
    anything else, such as which rows were learned from. `crossed` says that the judged rows also
    trained the models that judged each other. With each row's period, the interval is for the next
    period. With each row's loss, it allows for larger ones than these rows happen to hold.
    """
    from scipy.special import stdtrit

    scores, units = bootstrap(weighing, weights, groups, seed, resamples)
    score, freedom = weighing(weights), max(units - 1, 1)
    error = np.hypot(np.std(scores) * np.sqrt((units + 1) / freedom), extra_error)
    reach = float(stdtrit(freedom, 0.975) * error) * (CROSSED_ERRORS if crossed else 1)
    if periods is not None:
        reach = float(np.hypot(reach, _reach_of_a_period(weighing, weights, periods, error)))
    if metric.is_own:
        return score - reach, score + reach
    # A score near its perfect value can fall further than it can rise.
    gap = metric.error(score)
    worse = max(reach, gap * np.expm1(min(reach / gap, 1.0))) if gap > 0 else 3 / units
    if losses is not None:
        worse = max(worse, gap * (_growth_from_the_tail(losses * weights) ** metric.power - 1))
    if periods is not None and gap > 0:
        reach = gap * -float(np.expm1(-reach / gap))
    if metric.higher_is_better:
        return max(metric.lowest, score - float(worse)), min(1.0, score + reach)
    return max(metric.lowest, score - reach), score + float(worse)


def lead_over(
    metric: Metric,
    ours: WeightedScore,
    theirs: WeightedScore,
    weights: np.ndarray,
    groups: np.ndarray | None = None,
) -> Comparison:
    """How much better our score is on the same rows, with a paired 95% interval."""
    from scipy.special import stdtrit

    def lead(own: np.ndarray) -> float:
        return metric.error(theirs(own)) - metric.error(ours(own))

    leads, units = bootstrap(lead, weights, groups, 0)
    reach, difference = float(stdtrit(max(units - 1, 1), 0.975) * np.std(leads)), lead(weights)
    ends: list[float | None] = [difference - reach, difference + reach]
    return {"score": theirs(weights), "difference": difference, "interval": ends}


def share_interval(chosen: np.ndarray, weights: np.ndarray) -> tuple[Number, list[Number]]:
    """The chosen rows' share of the weight, and Wilson's 95% interval."""
    if not (total := float(weights.sum())):
        return None, [None, None]
    share, doubt = float(weights @ chosen / total), SIGMAS**2 * float(weights @ weights) / total**2
    centre, reach = share + doubt / 2, (doubt * (share * (1 - share) + doubt / 4)) ** 0.5
    return share, [max((centre - reach) / (1 + doubt), 0), min((centre + reach) / (1 + doubt), 1)]


def _reach_of_a_period(
    weighing: WeightedScore, weights: np.ndarray, periods: np.ndarray, error: float
) -> float:
    """How far the next period's score may lie from that of all, beyond what `error` explains."""
    from scipy.special import stdtrit

    scores = np.array([weighing(weights * (periods == own)) for own in np.unique(periods)])
    gaps = scores[np.isfinite(scores)] - weighing(weights)
    if (count := len(gaps)) < 2:
        return 0.0
    variance = max(gaps @ gaps / (count - 1) - count * error**2, 0)
    return float(stdtrit(count - 1, 0.975) * np.sqrt(variance * (1 + 1 / count)))


def _growth_from_the_tail(losses: np.ndarray) -> float:
    """How many times larger the mean may be, if the largest losses go on as a Pareto tail.

    A bootstrap cannot draw a loss larger than the largest that it has. Under a heavy tail, most of
    the true mean lies there. The tail's index is Hill's estimate, raised for its own error.
    """
    count = min(max(round(len(losses) ** 0.5), FEWEST_IN_A_TAIL), len(losses) // 4)
    start, *tail = np.sort(losses)[-count - 1 :]
    if count < 2 or start <= 0:
        return 1.0
    index = min(np.log(np.array(tail) / start).mean() * (1 + 1.5 / count**0.5), HEAVIEST_TAIL)
    shares = np.geomspace(1 / (count * ROWS_TO_COME), 1, 200)
    tail_mean = start * np.trapezoid(shares ** (1 - index), np.log(shares))
    return float(1 + (count * tail_mean - sum(tail)) / losses.sum())
