"""Steps that turn each level into a number learned from the target.

A row's training value never uses that row's own target, so `fit_transform` differs from `fit`
followed by `transform`. Null is a level. With several classes there is an output for each.

A column whose levels each keep to one group or period gets one value for all. Its training values
could say nothing, so a learner would have no idea what to make of its real ones.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
import polars as pl

from tabmill.core.errors import InputError
from tabmill.core.tasks import Task
from tabmill.kinds import CATEGORICAL
from tabmill.plan.levels import run_starts, tally
from tabmill.plan.ops.lookup import Lookup
from tabmill.plan.table import Array
from tabmill.ranges import Between, Search
from tabmill.steps.encode import label_outputs, output_names
from tabmill.steps.machinery.base import ColumnStep, Learned, TaskName
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.intercepts import logistic_intercepts, normal_intercepts
from tabmill.steps.methods.sums import Sums, cells_of, ratio, sums_by_cell, sums_by_level

LEAST_SHARE_SEEN = 0.1

Strength = Annotated[float, Between(0), Search(0.5, 200.0, log=True)]
Summing = Callable[[np.ndarray], np.ndarray]
Encoded = Iterator[tuple[np.ndarray, np.ndarray]]
"""For each target: the value of each level, and of each training row."""


class TargetEncoder(ColumnStep):
    """Subclasses say how a level's value follows from its sums; this cross-fits it."""

    task: TaskName = None
    """The kind of target. By default, it is inferred from `y`."""

    accepts = CATEGORICAL
    needs_target = True
    replaces = True

    def estimate(self, sums: Sums, task: Task | None) -> np.ndarray:
        """Each level's value: a row for each fit and a column for each level."""
        raise NotImplementedError

    def encode(self, codes: np.ndarray, size: int, training: Training) -> Encoded:
        cells = cells_of(codes, size, training)
        for sums in sums_by_cell(cells, size, training):
            fits = self.estimate(sums, training.task)
            yield fits[-1], fits.take(cells)

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        codes, levels, counts = tally(column)
        by_level, by_row = zip(*self.encode(codes, len(levels) + 2, training), strict=True)
        if _is_confined(codes, len(levels), training):
            by_level = tuple(np.full_like(values, values[-1]) for values in by_level)
            by_row = tuple(np.full(len(codes), values[-1]) for values in by_level)
        op = Lookup((name,), target_output_names(name, training), levels, np.array(by_level).T)
        facts = {"column": name, "level": levels, "rows": counts[:-1]}
        facts |= dict(zip(target_output_names("value", training), op.values[:-2].T, strict=True))
        made = [Array(values, is_complete=True) for values in by_row]
        return Learned([op], facts=[facts], values=label_outputs(op, made))


def _is_confined(codes: np.ndarray, null: int, training: Training) -> bool:
    """Whether repeated levels keep to one group or period, so that no row learns from its own."""
    if training.groups is None and training.times is None:
        return False
    parts, size = len(training.rows_by_part), null + 1
    rows = np.bincount(cells_of(codes, size, training), minlength=parts * size).reshape(parts, size)
    rows = rows[:, :-1]
    before = rows.cumsum(axis=0) - rows if training.times is not None else rows.sum(axis=0) - rows
    return bool(rows[before > 0].sum() < LEAST_SHARE_SEEN * rows[:, rows.sum(axis=0) > 1].sum())


def target_output_names(name: str, training: Training) -> tuple[str, ...]:
    """The name itself, or with several classes `<name>_<class>` for each."""
    return output_names(name, training.classes) if training.predicts_each_class else (name,)


class EncodeTarget(TargetEncoder):
    """Replace each level with its mean target, shrunk towards the overall mean.

    A new level gets the overall mean. Training values are cross-fitted.

    Examples
    --------
    >>> data = pl.DataFrame({"city": ["Hull", "Hull", "York", "York"]})
    >>> step = steps.EncodeTarget(smoothing=2).fit(data, [0, 0, 1, 1])
    >>> step.transform(pl.DataFrame({"city": ["Hull", "York", "Bath"]}))["city"].to_list()
    [0.25, 0.75, 0.5]
    """

    smoothing: Strength | Literal["auto"] = "auto"
    """The rows' worth of the overall mean to mix in. "auto" mixes more into a noisier level."""

    def estimate(self, sums: Sums, task: Task | None) -> np.ndarray:
        if not isinstance(self.smoothing, str):
            return sums.shrunk(self.smoothing)
        within = ratio(sums.squares, sums.weight) - ratio(sums.total, sums.weight) ** 2
        overall = sums._replace(total=sums.squares).prior - sums.prior**2
        return sums.shrunk(ratio(np.maximum(within, 0), overall))


class EncodeMEstimate(TargetEncoder):
    """Replace each level with its mean target, as if it had `m` more rows at the overall mean.

    Training values are cross-fitted.

    Examples
    --------
    >>> data = pl.DataFrame({"city": ["Hull", "Hull", "Hull", "York"]})
    >>> steps.EncodeMEstimate(m=1).fit(data, [0, 0, 0, 1]).transform(data)["city"].to_list()
    [0.0625, 0.0625, 0.0625, 0.625]
    """

    m: Strength = 1.0
    """The rows' worth of the overall mean to mix in."""

    def estimate(self, sums: Sums, task: Task | None) -> np.ndarray:
        return sums.shrunk(self.m)


class EncodeWoE(TargetEncoder):
    """Replace each level with its weight of evidence, for a target of classes.

    That is the log of the level's share of a class over its share of the other rows. New levels
    and those of one row get 0. Training values are cross-fitted.

    Examples
    --------
    >>> data = pl.DataFrame({"city": ["Hull", "Hull", "York", "York"]})
    >>> steps.EncodeWoE().fit(data, [0, 0, 1, 1]).transform(data)["city"].round(2).to_list()
    [-1.1, -1.1, 1.1, 1.1]
    """

    smoothing: Annotated[float, Between(1e-9), Search(0.1, 20.0, log=True)] = 1.0
    """Added to both counts, which keeps a level of one class finite."""

    def estimate(self, sums: Sums, task: Task | None) -> np.ndarray:
        if task and not task.has_classes:
            raise InputError(
                "weight of evidence needs a target of classes, and this one is a quantity. "
                "Use EncodeTarget."
            )

        def log_share(counts: np.ndarray) -> np.ndarray:
            everywhere = counts.sum(axis=1, keepdims=True) + 2 * self.smoothing
            return np.log((np.maximum(counts, 0) + self.smoothing) / everywhere)

        evidence = log_share(sums.total) - log_share(sums.weight - sums.total)
        return np.where(sums.rows > 1, evidence, 0)


class EncodeGLMM(TargetEncoder):
    """Replace each level with its random intercept in a linear or logistic mixed model.

    The data decide how far levels are shrunk. A new level gets 0. Training values are
    cross-fitted.

    Examples
    --------
    >>> data = pl.DataFrame({"city": ["Hull", "Hull", "York", "York"]})
    >>> step = steps.EncodeGLMM().fit(data, [1.5, 3.5, 7.5, 9.5])
    >>> step.transform(data)["city"].round(2).to_list()
    [-2.83, -2.83, 2.83, 2.83]
    """

    def estimate(self, sums: Sums, task: Task | None) -> np.ndarray:
        effects = np.zeros(sums.weight.shape)
        for fit, seen in enumerate(sums.weight > 0):
            # Levels can be told from noise only if there are several, and some have two rows.
            if not 1 < seen.sum() < sums.rows[fit, seen].sum():
                continue
            weight, total = sums.weight[fit, seen], sums.total[fit, seen]
            if task and not task.has_classes:
                effects[fit, seen] = normal_intercepts(weight, total, sums.squares[fit, seen])
            else:
                effects[fit, seen] = logistic_intercepts(weight, total)
        return effects


class EncodeLeaveOneOut(TargetEncoder):
    """Replace each level with its mean target; for a training row, that of the other rows.

    Within a level that value falls as the row's own target rises, which a tree can read back.
    Use it with linear models only. A row's whole group is left out; with times, its future too.

    Examples
    --------
    >>> data = pl.DataFrame({"city": ["Hull", "Hull", "Hull"]})
    >>> steps.EncodeLeaveOneOut().fit_transform(data, [1.5, 2.5, 6.5])["city"].to_list()
    [4.5, 4.0, 2.0]
    """

    def estimate(self, sums: Sums, task: Task | None) -> np.ndarray:
        return _unless_single(sums, 0)

    def encode(self, codes: np.ndarray, size: int, training: Training) -> Encoded:
        if training.times is not None:
            yield from super().encode(codes, size, training)
            return
        own = _within_group(codes, size, training.groups)
        weights = _weights(training)
        every = sums_by_level(codes, size, training, cross_fit=False)
        for sums, target in zip(every, training.targets.T, strict=True):
            total = sums.total.take(codes) - own((target - sums.centre) * weights)
            weight = sums.weight.take(codes) - own(weights)
            means = np.where(weight > 0, ratio(total, weight), sums.prior.item())
            yield self.estimate(sums, training.task)[0], means + sums.centre


class EncodeOrdered(TargetEncoder):
    """Replace each level with its smoothed mean target; for a training row, that of earlier rows.

    This is CatBoost's encoding. Earlier means in time, where there are times. Otherwise rows, or
    whole groups, take turns.

    Examples
    --------
    >>> data = pl.DataFrame({"city": ["Hull", "Hull", "York", "York"]})
    >>> steps.EncodeOrdered(shuffle=False).fit_transform(data, [0, 0, 1, 1])["city"].to_list()
    [0.5, 0.25, 0.5, 0.75]
    """

    smoothing: Strength = 1.0
    """The rows' worth of the overall mean to mix in."""

    shuffle: bool = True
    """Whether turns are drawn at random. Without it, a table sorted by its target leaks."""

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if training.times is None and names:
            training = replace(training, groups=self._turns(training))
        return super().learn_columns(names, training)

    def _turns(self, training: Training) -> np.ndarray:
        groups = training.groups
        count = training.table.height if groups is None else int(groups.max(initial=0)) + 1
        rng = np.random.default_rng(training.seed)
        turns = rng.permutation(count) if self.shuffle else np.arange(count)
        return turns if groups is None else turns[groups]

    def encode(self, codes: np.ndarray, size: int, training: Training) -> Encoded:
        turns = training.groups if training.times is None else training.times
        assert turns is not None
        earlier = _earlier_in_level(codes, turns)
        weights = _weights(training)
        weight = earlier(weights)
        every = sums_by_level(codes, size, training, cross_fit=False)
        for sums, target in zip(every, training.targets.T, strict=True):
            prior = sums.centre + sums.prior.item()
            if training.times is not None:
                prior = _mean_so_far(target, weights, training.times)
            excess = earlier((target - sums.centre) * weights) - (prior - sums.centre) * weight
            by_row = prior + ratio(excess, weight + self.smoothing)
            yield _unless_single(sums, self.smoothing)[0], by_row


def _unless_single(sums: Sums, strength: float) -> np.ndarray:
    """Shrunk means, except that a level of one row gets what that row got in training."""
    return np.where(sums.rows > 1, sums.shrunk(strength), sums.centre + sums.prior)


def _weights(training: Training) -> np.ndarray:
    return np.ones(training.table.height) if training.weights is None else training.weights


def _within_group(codes: np.ndarray, size: int, groups: np.ndarray | None) -> Summing:
    """A function that sums values over the rows of each row's level and group."""
    if groups is None:
        return np.asarray
    cells = np.unique(groups.astype(np.intp) * size + codes, return_inverse=True)[1]
    return lambda values: np.bincount(cells, values).take(cells)


def _earlier_in_level(codes: np.ndarray, turns: np.ndarray) -> Summing:
    """A function that sums values over each row's level, up to but without the row's turn."""
    if turns.dtype.kind != "i" or turns.min(initial=0) < 0 or turns.max(initial=0) >= len(turns):
        turns = np.unique(turns, return_inverse=True)[1]
    order, keys = _sort_with_order(codes * len(turns) + turns)
    level_start, turn_start = run_starts(keys // max(len(turns), 1)), run_starts(keys)

    def earlier(values: np.ndarray) -> np.ndarray:
        before = np.append(0, values[order].cumsum())
        sums = np.empty(len(values))
        sums[order] = before[turn_start] - before[level_start]
        return sums

    return earlier


def _sort_with_order(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order of the keys, and them in order. Sorting is several times quicker than `argsort`."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = keys.argsort(kind="stable")
        return order, keys[order]
    packed = keys << bits
    packed |= np.arange(len(keys))
    packed.sort()
    return packed & (2**bits - 1), packed >> bits


def _mean_so_far(target: np.ndarray, weights: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The mean of all earlier rows. Those of the first moment share their own."""
    moment = np.unique(times, return_inverse=True)[1]
    total, weight = (np.bincount(moment, part).cumsum() for part in (target * weights, weights))
    return ratio(total, weight)[np.maximum(moment - 1, 0)]
