"""Finds groups of rows within which a model ranks far worse than in the other groups.

Every task is judged as one or more questions of yes or no: the positive class, each common class,
or whether a number is above the median. A group's skill is the Gini within it.
"""

from collections.abc import Mapping

import numpy as np

from tabmill.core.links import log_odds
from tabmill.core.statistics import quantile_edges
from tabmill.core.tasks import Task
from tabmill.report.groups import Groups

RANKS, MOST_CLASSES = 50, 5
FALSE_ALARMS = 0.02
"""The most that a table whose groups are all served alike has one flagged."""

WEAK, SURELY_WEAKER = 0.5, 0.8
"""A weak group has under this share of the others' skill, and beyond chance under the second."""

FEWEST_OF_EACH_ANSWER = 10
DOMINANT_SHARE = 0.5
"""A column that accounts for this much of the predictions leaves little to rank within it."""


class SkillTest:
    def __init__(self, task: Task, target: np.ndarray, predicted: np.ndarray) -> None:
        if task.has_classes:
            counts = np.bincount(target.astype(np.intp), minlength=predicted.shape[1])
            codes = np.argsort(-counts)[:MOST_CLASSES] if task.predicts_each_class else [1]
            answers = np.equal.outer(codes, target)
            chances = predicted.T[codes] if task.predicts_each_class else predicted.T
            self._scores = log_odds(chances[..., None])[..., 0]
        else:
            middle = np.median(target)
            answers = (target > middle if middle < target.max() else target >= middle)[None]
            self._scores = predicted.T.clip(*np.quantile(predicted, [0.02, 0.98]))
        ranks = [quantile_edges(np.sort(own), RANKS).searchsorted(own) for own in self._scores]
        self._cells = 2 * np.array(ranks) + answers

    def weak(self, columns: Mapping[str, Groups]) -> dict[str, np.ndarray]:
        """For each column, a mask of its weak groups."""
        from scipy.special import ndtri

        sigmas = -ndtri(FALSE_ALARMS / max(sum(len(own.labels) for own in columns.values()), 1))
        return {name: self._weak(groups, sigmas) for name, groups in columns.items()}

    def _weak(self, groups: Groups, sigmas: float) -> np.ndarray:
        count = len(groups.labels)
        tables = [
            np.bincount(groups.codes * 2 * RANKS + cells, minlength=count * 2 * RANKS)
            for cells in self._cells
        ]
        noes, yeses = np.moveaxis(np.reshape(tables, (-1, count, RANKS, 2)), -1, 0)
        beaten = noes.cumsum(axis=2) - noes / 2
        no, yes = noes.sum(axis=2), yeses.sum(axis=2)
        # Each question counts by its pairs over its rows, which is its precision under chance.
        lead = ((2 * (yeses * beaten).sum(axis=2) - no * yes) / (no + yes + 1)).sum(axis=0)
        weight = (no * yes / (no + yes + 1)).sum(axis=0) + 1e-9
        rest = weight.sum() - weight + 1e-9
        own, others = lead / weight, (lead.sum() - lead) / rest
        # One row answers several questions, so they are not independent.
        error = np.sqrt((1 / weight + 1 / rest) / 3 * min(len(tables), 2))
        enough = np.minimum(no, yes).sum(axis=0) >= FEWEST_OF_EACH_ANSWER
        weak = enough & (own < WEAK * others) & (own + sigmas * error < SURELY_WEAKER * others)
        return weak & (not weak.any() or self._share_explained(groups) < DOMINANT_SHARE)

    def _share_explained(self, groups: Groups) -> float:
        centred = self._scores - self._scores.mean(axis=1, keepdims=True)
        between = sum(groups.sums(own) @ groups.means(own) for own in centred)
        return float(between / ((centred**2).sum() or 1))
