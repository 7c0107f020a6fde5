"""Says when new rows show that a model no longer does what validation said."""

import numpy as np

from tabmill.audit.drift import DriftCounter
from tabmill.audit.stability import SCORE, UNSTABLE, is_unstable, stability
from tabmill.core.display import number
from tabmill.core.errors import quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.facts.scores import Measurement
from tabmill.facts.summary import Summary
from tabmill.schema.runtime.target import Target
from tabmill.validation.metrics import Metric

SIGNS_OF_DECAY = (FindingKind.DECAY, FindingKind.CALIBRATION, FindingKind.STABILITY)
FEWEST_ROWS = 30
SIGMAS, LEAST_CHANGE = 2.5, 0.1


def decay_findings(scores: Measurement, summary: Summary, metric: Metric) -> list[Finding]:
    """A finding if the score is worse than in validation.

    Each score must lie outside the other's interval, so that chance seldom raises an alarm.
    """
    now, then = scores["score"], summary["score"] if metric.name == summary["metric"] else None
    if scores["rows_used"] < FEWEST_ROWS or now is None or then is None:
        return []
    ends = [metric.error(e) for e in (*scores["interval"], *summary["interval"]) if e is not None]
    if len(ends) < 4:
        return []
    (best_now, worst_now), worst_then = sorted(ends[:2]), max(ends[2:])
    if not (best_now > metric.error(then) and metric.error(now) > worst_then):
        return []
    baseline = scores["baseline"]
    useless = baseline is not None and worst_now >= metric.error(baseline)
    message = (
        f"The model has decayed: its {metric.name} is {number(now, 3)} on these rows, against "
        f"{number(then, 3)} in validation"
        + ", and is not clearly better than the baseline" * useless
        + ". Check that the columns still mean what they did, then train on recent rows."
    )
    return [Finding(FindingKind.DECAY, None, message)]


def stability_findings(scores: DriftCounter) -> list[Finding]:
    """A finding if the predictions are spread far otherwise than in validation."""
    if scores.rows < FEWEST_ROWS or not is_unstable(psi := stability(scores)[SCORE], scores):
        return []
    message = (
        f"The model's scores have moved: their PSI is {psi:.2f}, and over {UNSTABLE} is unstable. "
        "See which columns moved, then train on recent rows."
    )
    return [Finding(FindingKind.STABILITY, None, message)]


def level_findings(
    target: Target, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, trained_on: int
) -> list[Finding]:
    """A finding if a class's share, or a number's mean, is not the predicted one."""
    if len(truth) < FEWEST_ROWS:
        return []
    several = target.task.predicts_each_class
    actual = target.task.perfect_predictions(truth, target.width)
    shares = weights / weights.sum()
    seen, expected = shares @ actual, shares @ predicted
    # The model's own level is unsure too, by the rows that it learned from.
    spread = shares @ (actual - predicted - seen + expected) ** 2
    if target.classes:
        spread = np.maximum(spread, shares @ (predicted * (1 - predicted)))
    sigmas = np.abs(seen - expected) / np.sqrt(spread * (shares @ shares + 1 / trained_on) + 1e-300)
    size = np.minimum(expected, 1 - expected) if target.classes else np.abs(expected)
    sigmas *= np.abs(seen - expected) >= LEAST_CHANGE * size
    worst = int(sigmas.argmax())
    if sigmas[worst] < SIGMAS + np.log(target.width) / 3:
        return []
    if target.classes:
        label = quoted(target.by_code[worst if several else 1])
        what = f"{seen[worst]:.1%} of the rows are {label}"
        told = f"{expected[worst]:.1%}"
    else:
        what, told = f"The mean is {number(seen[0])}", number(expected[0])
    message = (
        f"{what}, but the model predicts {told}. Totals made from its predictions will be off; "
        "train on recent rows."
    )
    return [Finding(FindingKind.CALIBRATION, target.name, message)]
