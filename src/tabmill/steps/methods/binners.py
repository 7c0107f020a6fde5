"""Where to cut a column of numbers. A value equal to an edge belongs to the bin above it."""

from abc import ABC, abstractmethod

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from tabmill.core.parallel import cached_unlocked
from tabmill.plan.ops.numeric import buckets
from tabmill.plan.table import Column, floats_of
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.stacked_sample import sample_of

CANDIDATE_EDGES = 100
"""The k-means and tree searches start from this many, or from twice as many as the bins."""

MOST_REFINEMENTS = 100
SMALLEST_LEAF = 0.02


class Binner(ABC):
    """One strategy for placing the edges of bins in one column."""

    def __init__(self, column: Column, training: Training) -> None:
        self.column, self.training = column, training
        self.sample = sample_of(column, training.weights)

    @abstractmethod
    def edges(self, bins: int) -> np.ndarray:
        """The rising edges between at most this many bins."""

    def error(self, edges: np.ndarray) -> float:
        """The root mean square distance of a value from the mean of its bin."""
        rows, sums = np.diff(self._totals(edges))
        return _residual(self.sample.deviation**2, rows, sums[:, None])

    def counts(self, edges: np.ndarray) -> np.ndarray:
        """How many training rows each bin holds."""
        if self.sample.is_empty:
            return np.zeros(len(edges) + 1, np.intp)
        positions = self._positions(edges)
        return positions[1:] - positions[:-1]

    def _positions(self, edges: np.ndarray) -> np.ndarray:
        positions = np.zeros(len(edges) + 2, np.intp)
        positions[1:-1], positions[-1] = self.sample.positions(edges), self.sample.size
        return positions

    def _totals(self, edges: np.ndarray) -> np.ndarray:
        """Running totals of weight, and of distance from the mean, at each edge and both ends."""
        return np.array([running[self._positions(edges)] for running in self._running])

    @cached_unlocked
    def _running(self) -> tuple[np.ndarray, np.ndarray]:
        sample, weights = self.sample, self.sample.ordered_weights
        sums = np.zeros(len(sample.values) + 1)
        np.subtract(sample.ordered, sample.mean, out=sums[1:])
        if weights is None:
            return np.arange(len(sums)), np.cumsum(sums, out=sums)
        sums[1:] *= weights
        return np.append(0, np.cumsum(weights)), np.cumsum(sums, out=sums)

    def _midway(self, positions: np.ndarray) -> np.ndarray:
        """Edges just before these positions among the ordered values, where there is a gap."""
        ordered = self.sample.ordered
        inner = np.unique(positions[(positions > 0) & (positions < len(ordered))])
        below, above = ordered[inner - 1], ordered[inner]
        return np.maximum(below / 2 + above / 2, np.nextafter(below, np.inf))

    def _candidates(self, bins: int) -> np.ndarray:
        """Edges between distinct values: all of them if they are few, else at even ranks."""
        sample, count = self.sample, max(CANDIDATE_EDGES, 2 * bins)
        knots = sample.knots(np.linspace(0, 1, count))
        return self._midway(sample.ordered.searchsorted(knots, side="right"))


def _residual(variance: float, rows: np.ndarray, sums: np.ndarray) -> float:
    """The deviation left once each bin's mean is known. `sums` are of centred values."""
    used = rows > 0
    explained = ((sums[used] ** 2).sum(axis=1) / rows[used]).sum() / rows.sum()
    return float(np.sqrt(max(variance - explained, 0.0)))


class UniformBinner(Binner):
    """Bins of equal width."""

    def edges(self, bins: int) -> np.ndarray:
        low, high = self.sample.ends
        if low == high:
            return np.empty(0)
        width = (high - low) / bins
        return np.array(sorted({step * width + low for step in range(1, bins)}))


class QuantileBinner(Binner):
    """Bins of equal weight, with edges at interpolated quantiles."""

    def edges(self, bins: int) -> np.ndarray:
        sample = self.sample
        edges = sample.quantiles(np.arange(1, bins) / bins)
        # A value that fills a whole bin gets an edge above it too, and so a bin to itself.
        repeated = edges == np.append(sample.ends[0], edges[:-1])[: len(edges)]
        if repeated.any():
            above = self._midway(sample.ordered.searchsorted(edges[repeated], side="right"))
            edges = np.union1d(edges, above)
        return edges[self.counts(edges)[:-1] > 0]


class KMeansBinner(Binner):
    """The best cuts among the candidates, by dynamic programming, refined by Lloyd's method."""

    def edges(self, bins: int) -> np.ndarray:
        # Even ranks alone would miss small clusters far out, which matter most to k-means.
        spaced = np.linspace(*self.sample.ends, CANDIDATE_EDGES)
        candidates = np.union1d(
            self._candidates(bins), self._midway(self.sample.ordered.searchsorted(spaced))
        )
        rows, sums = self._totals(candidates)
        edges = candidates[_best_cuts(rows, sums, min(bins, len(candidates) + 1)) - 1]
        for _ in range(MOST_REFINEMENTS):
            rows, sums = np.diff(self._totals(edges))
            centres = sums / rows + self.sample.mean
            moved = centres[1:] / 2 + centres[:-1] / 2
            if np.array_equal(moved, edges) or np.diff(self._positions(moved)).min() <= 0:
                break
            edges = moved
        return edges


def _best_cuts(rows: np.ndarray, sums: np.ndarray, bins: int) -> np.ndarray:
    """Positions in these running totals that leave the least variance within the bins."""
    sizes = rows[:, None] - rows
    gains = np.full(sizes.shape, -np.inf)
    np.divide((sums[:, None] - sums) ** 2, sizes, out=gains, where=sizes > 0)
    best, starts = gains[:, 0], []
    for _ in range(bins - 1):
        totals = gains + best
        starts.append(totals.argmax(axis=1))
        best = totals[np.arange(len(rows)), starts[-1]]
    cuts = [len(rows) - 1]
    for start in reversed(starts):
        cuts.append(start[cuts[-1]])
    return np.unique(np.array([cut for cut in cuts[1:] if cut], np.intp))


class TreeBinner(Binner):
    """The splits of a decision tree, grown on the target's totals between candidate edges."""

    def edges(self, bins: int) -> np.ndarray:
        candidates = self._candidates(bins)
        if not len(candidates) or bins < 2:
            return np.empty(0)
        rows, sums = self._target_totals(candidates)
        tree = DecisionTreeRegressor(
            max_leaf_nodes=bins,
            min_weight_fraction_leaf=min(SMALLEST_LEAF, 0.5 / bins),
            random_state=0,
        )
        tree.fit(np.arange(len(rows))[:, None], sums / rows[:, None], sample_weight=rows)
        splits = tree.tree_.threshold[tree.tree_.feature >= 0]
        return candidates[np.sort(splits.astype(np.intp))]

    def error(self, edges: np.ndarray) -> float:
        """The root mean square distance of the target from its mean in the bin."""
        _, weights, centred = self._rows
        if not len(weights):
            return 0.0
        variance = float(np.average((centred**2).sum(axis=1), weights=weights))
        return _residual(variance, *self._target_totals(edges))

    @cached_unlocked
    def _rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The usable rows' values, weights and centred targets."""
        values, weights = floats_of(self.column), self.training.weights
        weights = np.ones(len(values)) if weights is None else weights
        usable = np.isfinite(values) & (weights > 0)
        weights, targets = weights[usable], self.training.targets[usable]
        if len(weights):
            targets -= np.average(targets, axis=0, weights=weights)
        return values[usable], weights, targets

    def _target_totals(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, weights, centred = self._rows
        codes = buckets(values, edges).astype(np.intp)
        bins = len(edges) + 1
        sums = [np.bincount(codes, weights * target, bins) for target in centred.T]
        return np.bincount(codes, weights, bins), np.column_stack(sums)
