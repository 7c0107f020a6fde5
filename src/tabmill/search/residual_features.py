"""Finds the sums, products and ratios of two numbers that explain what a quick booster misses."""

from itertools import combinations

import numpy as np

from tabmill.core.sampling import sample_rows
from tabmill.learners.base import Dataset, Problem
from tabmill.learners.lightgbm import LightGBM
from tabmill.learners.predictors.booster import Booster
from tabmill.plan.ops.combine import PRODUCT, RATIO, SUM, Combine
from tabmill.steps.machinery.base import Learned, Step
from tabmill.steps.machinery.training import Training

MOST_ROWS, MOST_OUTPUTS, FEWEST_VALUES = 4_000, 5, 4
MOST_PAIRED, MOST_FOUND, BINS = 12, 10, 8
QUICK = {"rounds": 25, "learning_rate": 0.25, "num_leaves": 8, "max_bin": 31}


class FindFormulas(Step):
    """Replaces its columns with the formulas. Each is chosen for what the earlier ones leave."""

    needs_target = True

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        sample = training.take(sample_rows(training.table.height, MOST_ROWS), names)
        values = sample.table.matrix()
        varied = [at for at, own in enumerate(values.T) if len(np.unique(own)) >= FEWEST_VALUES]
        if len(varied) < 2:
            return Learned(drop=names)
        residuals, importance = _residuals(values.astype(np.float32), sample)
        paired = sorted(varied, key=lambda at: -importance[at])[:MOST_PAIRED]
        every = _formulas(tuple(names[at] for at in paired), values[:, paired])
        chosen = _best(every.matrix(values[:, paired]), residuals)
        arrays = (every.firsts, every.seconds, every.factors, every.kinds)
        return Learned([_named(every.sources, *(own[chosen] for own in arrays))], drop=names)


def _residuals(features: np.ndarray, sample: Training) -> tuple[np.ndarray, np.ndarray]:
    """Of shape (outputs, rows); and how often the booster split on each feature."""
    assert sample.target is not None and sample.task is not None
    learner, width = LightGBM(), sample.task.width(sample.classes)
    problem = Problem(Dataset(features, sample.target), sample.task, width, seed=sample.seed)
    settings = learner.defaults(len(features), features.shape[1], sample.task) | QUICK
    booster = learner.fit(problem, settings).predictor
    splits = booster.split_counts() if isinstance(booster, Booster) else np.zeros(features.shape[1])
    errors = (sample.targets - booster.predict(features)).T
    errors = errors[np.argsort(-errors.var(axis=1))[:MOST_OUTPUTS]]
    errors = errors.clip(*np.quantile(errors, [0.005, 0.995]))
    return errors - errors.mean(axis=1, keepdims=True), splits


def _formulas(names: tuple[str, ...], values: np.ndarray) -> Combine:
    """Beside the plain difference, a sum and a difference in which both columns weigh alike."""
    spreads = np.nanstd(values, axis=0)
    rows = [
        (first, second, factor, kind)
        for first, second in combinations(range(len(names)), 2)
        for even in [spreads[first] / spreads[second]]
        for factor, kind in ((1, RATIO), (1, PRODUCT), (-1, SUM), (even, SUM), (-even, SUM))
    ]
    return _named(names, *map(np.array, zip(*rows, strict=True)))


def _named(sources: tuple[str, ...], *arrays: np.ndarray) -> Combine:
    return Combine(sources, tuple(f"formula {at + 1}" for at in range(len(arrays[0]))), *arrays)


def _best(candidates: np.ndarray, residuals: np.ndarray) -> list[int]:
    columns = np.ascontiguousarray(candidates.T, np.float32)
    some = np.sort(columns[:, :: -(-len(candidates) // 400)], axis=1)
    edges = some[:, np.arange(1, BINS) * some.shape[1] // BINS]
    bins = (columns > edges.T[:, :, None]).sum(axis=0, dtype=np.uint8)
    inside = (bins[:, None] == np.arange(BINS, dtype=np.uint8)[:, None]).reshape(
        -1, len(candidates)
    )
    inside = inside.astype(np.float32)
    counts, left, chosen = inside.sum(axis=1) + 1, residuals.T.astype(np.float32), list[int]()
    for _ in range(min(MOST_FOUND, len(columns))):
        sums = inside @ left
        gains = ((sums**2).sum(axis=1) / counts).reshape(-1, BINS).sum(axis=1)
        gains[chosen] = -np.inf
        chosen.append(best := int(gains.argmax()))
        left -= (sums / counts[:, None])[best * BINS + bins[best].astype(np.intp)]
    return chosen
