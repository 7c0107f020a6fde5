"""Validation predictions against the truth, thinned to what a chart needs."""

from typing import Any

import numpy as np

from tabmill.core.statistics import quantile_edges
from tabmill.facts.model import CalibrationCurve, ClassCurves, Residuals, Thresholds
from tabmill.facts.values import ClassLabel
from tabmill.report.distributions import build_histogram
from tabmill.validation.metrics import area_under_roc

CURVE_POINTS = 100
CALIBRATION_BINS = 10
RESIDUAL_BINS = 20
HISTOGRAM_BINS = 80
FEWEST_ROWS_IN_A_BIN = 10
DECIMALS = 6
EXTREME_THRESHOLD = 0.05
"""Nearer than this to 0 or 1, a threshold needs a slider with finer steps."""


class Ranking:
    """One class against the rest, with rows in order of falling probability."""

    def __init__(self, is_class: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> None:
        self.is_class, self.probability, self.weights = is_class, probability, weights
        self.negated, rank = np.unique(-probability, return_inverse=True)
        self.found = np.append(0, np.bincount(rank, weights * is_class).cumsum())
        self.mistaken = np.append(0, np.bincount(rank, weights * ~is_class).cumsum())
        self.has_both_sides = self.found[-1] > 0 and self.mistaken[-1] > 0

    def curves(self, label: ClassLabel) -> ClassCurves:
        """The rates behind the ROC, precision-recall and lift curves, at some thresholds."""
        recall, false_alarms = self.found / self.found[-1], self.mistaken / self.mistaken[-1]
        travelled = (recall + false_alarms) / 2
        at = np.unique(travelled.searchsorted(np.linspace(0, 1, CURVE_POINTS + 1)[1:]))
        taken = self.found[at] + self.mistaken[at]
        total = self.found[-1] + self.mistaken[-1]
        return ClassCurves(
            label=label,
            recall=_rounded(recall[at]),
            false_alarms=_rounded(false_alarms[at]),
            precision=_rounded(self.found[at] / taken),
            taken=_rounded(taken / total),
            roc_auc=area_under_roc(np.diff(self.mistaken)[::-1], np.diff(self.found)[::-1]),
            share=self.found[-1] / total,
            calibration=self._calibration(),
        )

    def _calibration(self) -> CalibrationCurve:
        bins = _equal_bins(self.probability, CALIBRATION_BINS)
        totals = np.bincount(bins, self.weights)
        totals = np.where(totals > 0, totals, np.nan)
        return CalibrationCurve(
            predicted=_rounded(np.bincount(bins, self.weights * self.probability) / totals),
            observed=_rounded(np.bincount(bins, self.weights * self.is_class) / totals),
        )

    def thresholds(self, chosen: float) -> Thresholds:
        """The rows called positive, rightly and wrongly, at each step of the slider."""
        steps = 100 if EXTREME_THRESHOLD <= chosen <= 1 - EXTREME_THRESHOLD else 1000
        values = np.arange(steps + 1) / steps
        values[round(chosen * steps)] = chosen
        at = self.negated.searchsorted(-values, "right")
        return Thresholds(
            chosen=round(chosen * steps),
            values=values.tolist(),
            found=_rounded(self.found[at]),
            mistaken=_rounded(self.mistaken[at]),
        )


def residuals(target: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> Residuals:
    """The errors' histogram and their spread along the predictions, but no single row."""
    if np.ptp(weights):
        # Rows taken in proportion to their weights make every figure below a weighted one.
        shares = (np.arange(len(weights)) + 0.5) / len(weights)
        order = np.argsort(target - predicted)
        rows = order[np.searchsorted(weights[order].cumsum(), shares * weights.sum())]
        target, predicted = target[rows], predicted[rows]
    errors, bins = target - predicted, _equal_bins(predicted, RESIDUAL_BINS)
    members = [bins == position for position in range(bins.max() + 1)]
    low, middle, high = np.transpose(
        [np.quantile(errors[rows], [0.1, 0.5, 0.9]) for rows in members]
    )
    return Residuals(
        histogram=build_histogram(np.sort(errors), bins=HISTOGRAM_BINS),
        usual=np.median(np.abs(errors)),
        large=np.quantile(np.abs(errors), 0.9),
        predicted=[predicted[rows].mean() for rows in members],
        actual=[target[rows].mean() for rows in members],
        low=low.tolist(),
        middle=middle.tolist(),
        high=high.tolist(),
    )


def _rounded(values: np.ndarray) -> list[Any]:
    return values.round(DECIMALS).tolist()


def _equal_bins(values: np.ndarray, most: int) -> np.ndarray:
    count = max(1, min(most, len(values) // FEWEST_ROWS_IN_A_BIN))
    edges = quantile_edges(np.sort(values), count, tops=True)
    bins = edges.searchsorted(values)
    return ((np.bincount(bins) > 0).cumsum() - 1)[bins]
