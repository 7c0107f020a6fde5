"""Fits an additive model's terms in turn, each to what the others leave."""

import numpy as np

from tabmill.core.links import through_link
from tabmill.core.sampling import sample_rows
from tabmill.learners.additive.axes import Axis
from tabmill.learners.additive.smoother import VARIANCES, Smoother
from tabmill.learners.base import Problem, mean_of_log
from tabmill.learners.baseline import raw_constant
from tabmill.learners.predictors.additive import Additive
from tabmill.learners.predictors.base import to_dense

FIRST_RATES, RATE = (0.3, 0.5), 0.8
"""Short first steps let features that say the same thing share it."""

PASSES_THAT_WEIGH = (0, 1, 3)
ROUNDED_CORNER, LEAST_NOISE = 0.2, 1e-6
TERMS_OF_DOUBT = 2.0
"""The terms teach each other how large a term is, as if so many more had every size."""

MOST_PAIRED_FEATURES, GROUPS_IN_A_SCREEN, MOST_ROWS_IN_A_SCREEN = 40, 6, 20_000


class Backfitter:
    """Arrays have an output in each row, and a training row in each column."""

    def __init__(self, problem: Problem, bins: int, smoothness: float) -> None:
        self._problem, self._smoothness = problem, smoothness
        self._axes = [
            Axis.of_levels(own) if place in problem.categorical else Axis.of_numbers(own, bins)
            for place, own in enumerate(to_dense(problem.rows.features).astype(np.float32).T)
        ]
        self._mains = [self._smoother((place,)) for place in range(len(self._axes))]
        for place, direction in problem.monotone.items():
            self._mains[place].direction = direction
        self._pairs: list[Smoother] = []
        self._wanted = np.ascontiguousarray(problem.wanted().T)
        self._weights = problem.rows.weights_or_ones()
        self._intercepts = raw_constant(problem).astype(np.float64)
        self._raw = np.tile(self._intercepts[:, None], len(self._weights))
        self._weighed: set[Smoother] = set()
        self._corner = ROUNDED_CORNER * (float(np.abs(self._wanted - self._raw).mean()) or 1)

    def _smoother(self, features: tuple[int, ...]) -> Smoother:
        return Smoother(features, self._axes, self._smoothness, self._problem.width)

    def run(self, passes: int) -> None:
        problem = self._problem
        for number in range(passes):
            rate = (*FIRST_RATES, RATE)[min(number + bool(self._pairs), len(FIRST_RATES))]
            # Every class moves at once, and they pull against each other.
            rate *= 1 - 1 / problem.width if problem.task.predicts_each_class else 1
            curvatures, slopes = self._curvatures(), self._slopes()
            noise = self._noise(slopes, curvatures)
            self._shift((-rate * slopes.sum(axis=1) / curvatures.sum(axis=1)).clip(-1, 1))
            weighs = number in PASSES_THAT_WEIGH[: 1 if self._pairs else None]
            if weighs and not problem.loss.is_quadratic:
                self._weighed.clear()
            for terms in (self._pairs, self._mains):
                odds = sum((term.chances for term in terms), TERMS_OF_DOUBT / len(VARIANCES))
                for term in terms:
                    problem.check_time()
                    if term not in self._weighed:
                        term.weigh(curvatures)
                        self._weighed.add(term)
                    self._raw += term.update(self._slopes(), noise, np.asarray(odds), rate)

    def _shift(self, change: np.ndarray) -> None:
        self._intercepts += change
        self._raw += change[:, None]

    def _slopes(self) -> np.ndarray:
        slopes = self._problem.slopes(self._raw.T, self._wanted.T).T
        if self._problem.loss.aims_at_median:
            slopes /= np.hypot(slopes, self._corner)
        return slopes if self._problem.rows.weights is None else slopes * self._weights

    def _curvatures(self) -> np.ndarray:
        problem = self._problem
        if problem.task.has_classes:
            chances = through_link(problem.link, self._raw.T).T
            return (chances * (1 - chances) + 1e-6) * self._weights
        if problem.power:
            return mean_of_log(self._raw) ** (2 - problem.power) * self._weights
        if problem.loss.aims_at_median:
            return self._weights / np.hypot(self._raw - self._wanted, self._corner)
        return self._weights[None]

    def _noise(self, slopes: np.ndarray, curvatures: np.ndarray) -> float:
        """The dispersion: how much less a row says than its curvature claims."""
        if self._problem.task.has_classes:
            return 1.0
        return max(float((slopes**2).sum() / curvatures.sum()), LEAST_NOISE)

    def add_pairs(self, count: int) -> bool:
        """Those on whose coarse grids the errors depart most from chance, if any are left."""
        free = [term for term in self._mains if not term.direction]
        free.sort(key=lambda term: -float((term.values**2).take(term.cells, axis=1).mean()))
        features = sorted(term.features[0] for term in free[:MOST_PAIRED_FEATURES])
        if len(features) < 2:
            return False
        surprises, taken = self._surprises(features), {term.features for term in self._pairs}
        firsts, seconds = np.triu_indices(len(features), 1)
        order = np.argsort(-surprises[firsts, seconds], kind="stable")
        ranked = [(features[firsts[at]], features[seconds[at]]) for at in order]
        new = [pair for pair in ranked if pair not in taken][:count]
        self._pairs += map(self._smoother, new)
        return bool(new)

    def _surprises(self, features: list[int]) -> np.ndarray:
        rows = sample_rows(len(self._weights), MOST_ROWS_IN_A_SCREEN)
        slopes, curvatures = self._slopes(), self._curvatures()
        noise, places = self._noise(slopes, curvatures), GROUPS_IN_A_SCREEN + 1
        groups = [
            axis.grouped(GROUPS_IN_A_SCREEN).take(axis.bins[rows])
            for axis in map(self._axes.__getitem__, features)
        ]
        surprises = np.zeros((len(features),) * 2)
        inside = np.equal(np.array(groups)[:, None], np.arange(places)[:, None])
        inside = inside.reshape(-1, len(rows)).astype(np.float32)
        for pair in zip(slopes[:, rows], curvatures[:, rows], strict=True):
            self._problem.check_time()
            sums, weights = ((inside * own.astype(np.float32)) @ inside.T for own in pair)
            gains = (sums**2 / noise - weights) / (weights + 1 + 1e-3 * pair[1].sum())
            surprises += gains.reshape(len(features), places, -1, places).sum(axis=(1, 3))
        return surprises

    def model(self) -> Additive:
        shares = self._weights / self._weights.sum()
        terms, means = zip(*(each.term(shares) for each in self._mains + self._pairs), strict=True)
        edges = tuple(axis.edges for axis in self._axes)
        return Additive(self._problem.link, edges, terms, self._intercepts + sum(means))
