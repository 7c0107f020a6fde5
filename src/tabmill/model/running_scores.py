"""The scores of more rows than can be kept, added up a batch at a time."""

import numpy as np

from tabmill.core.links import SMALLEST_PROBABILITY, log_odds
from tabmill.facts.scores import ScoreSheet
from tabmill.schema.runtime.target import Target
from tabmill.validation.metrics import METRICS, Metric, chosen_classes, confusion
from tabmill.validation.scores import all_scores, baseline_score

RANKINGS = ("roc_auc", "gini", "ks", "average_precision")
POWER_THAT_ADDS_UP = {"log_loss": 1, "brier": 1, "mae": 1, "smape": 1, "rmse": 2}
POWER_THAT_ADDS_UP |= {
    name: 1 for name, metric in METRICS.items() if metric.task and name not in RANKINGS
}
RANKS, FEWEST_RANKS_A_CLASS = 2**18, 2**12
WIDEST_LOG_ODDS = -np.log(SMALLEST_PROBABILITY)


class RunningScores:
    """Running sums behind every metric.

    The scores are exact, except that for AUC and average precision, probabilities that are all but
    equal count as ties.
    """

    def __init__(
        self, target: Target, threshold: float | None, constant: list[float] | None = None
    ) -> None:
        """`constant` is the baseline's prediction."""
        self.rows, self._weight = 0, 0.0
        self._constant = constant
        self._baseline = RunningScores(target, None) if constant and not target.classes else None
        self._target, self._threshold = target, threshold
        self._sums = {n: 0.0 for n in POWER_THAT_ADDS_UP if METRICS[n].fits(target.task)}
        self._mean = self._spread = 0.0
        self._matrix = np.zeros((len(target.classes),) * 2)
        self._ranks = max(RANKS // target.width, FEWEST_RANKS_A_CLASS)
        self._ranked = np.zeros((target.width, 2 * self._ranks))

    def add(self, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> None:
        if not len(truth):
            return
        weight = weights.sum()
        self.rows += len(truth)
        self._weight += weight
        if self._baseline:
            self._baseline.add(truth, np.full(predicted.shape, self._constant), weights)
        for name in self._sums:
            score = METRICS[name](truth, predicted, weights)
            self._sums[name] += weight * score ** POWER_THAT_ADDS_UP[name]
        if not self._target.task.has_classes:
            mean = truth @ weights / weight
            step = mean - self._mean
            self._mean += step * weight / self._weight
            self._spread += (truth - mean) ** 2 @ weights
            self._spread += weight * step**2 * (1 - weight / self._weight)
            return
        self._matrix += confusion(truth, chosen_classes(predicted, self._threshold))(weights)
        labels = [1] if self._target.task.has_threshold else range(self._target.width)
        for counts, label, chances in zip(self._ranked, labels, predicted.T, strict=True):
            place = (1 + log_odds(chances.astype(float)[:, None])[:, 0] / WIDEST_LOG_ODDS) / 2
            ranks = (place * (self._ranks - 1)).astype(np.intp)
            counts += np.bincount(2 * ranks + (truth == label), weights, len(counts))

    def scores(self) -> ScoreSheet:
        """What `all_scores` would give for every row."""
        means = {
            name: (total / self._weight) ** (1 / POWER_THAT_ADDS_UP[name])
            for name, total in self._sums.items()
        }
        if not self._target.task.has_classes:
            unexplained = self._sums["rmse"] / self._spread if self._spread else np.nan
            found = means | {"r2": 1 - unexplained}
            return {"metrics": {name: float(found[name]) for name in METRICS if name in found}}
        target = self._target
        truth, chosen = np.nonzero(self._matrix)
        certain = np.eye(len(self._matrix))[chosen][:, -target.width :]
        weights = self._matrix[truth, chosen] * (self.rows / self._weight)
        scores = all_scores(target.task, target.by_code, truth, certain, weights, 0.5)
        rankings = [name for name in RANKINGS if name in scores["metrics"]]
        scores["metrics"] |= means | {name: self._ranking(name) for name in rankings}
        return scores

    def baseline(self, metric: Metric) -> float | None:
        if self._baseline:
            return self._baseline.scores()["metrics"][metric.name]
        if self._constant is None:
            return None
        counts = self._matrix.sum(axis=1)
        return baseline_score(metric, np.arange(len(counts)), self._constant, counts)

    def _ranking(self, name: str) -> float:
        rank, truth = np.divmod(np.arange(2 * self._ranks), 2)
        each = np.array([METRICS[name](truth, rank[:, None], counts) for counts in self._ranked])
        return np.nan if np.isnan(each).all() else float(np.nanmean(each))
