"""Steps that move, stretch or bound numbers. Missing cells stay missing."""

from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtr, ndtri

from tabmill.core.errors import InputError, quoted
from tabmill.kinds import Kind
from tabmill.plan.op import Op
from tabmill.plan.ops.numeric import (
    Affine,
    Clip,
    Interpolate,
    Log,
    SignedLog,
    YeoJohnson,
    signed_log,
)
from tabmill.plan.table import Column, as_series, floats_of, takes_deferred
from tabmill.ranges import Between, Search
from tabmill.steps.machinery.base import ColumnStep, Learned
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.stacked_sample import sample_of
from tabmill.steps.methods.weighted_sample import WeightedSample

QUARTILES = np.array([0.25, 0.5, 0.75])
LARGEST_POWER = 5.0
LARGEST_SCORE = 10.0
"""TransformPower's outputs stay this near to 0, unless training rows lie farther out."""

MOST_POINTS = 4096
"""The power is fitted on the values themselves or, if there are more, on a histogram this fine."""

OUTERMOST_KNOT = 3.5
"""In standard deviations. Beyond it, only the smallest and largest values are knots."""


class NumberStep(ColumnStep):
    """A step that learns from each column's finite values."""

    accepts = frozenset({Kind.NUMBER})

    @takes_deferred
    def learn(self, name: str, column: Column, training: Training) -> Learned:
        ops, facts = self.learn_sample(name, sample_of(column, training.weights))
        return Learned(ops, facts=[{"column": name, **facts}])

    def learn_sample(self, name: str, sample: WeightedSample) -> tuple[list[Op], dict[str, Any]]:
        """The ops for a column, and the facts to show for it."""
        raise NotImplementedError


def _learn_affine(name: str, centre: float, scale: float) -> tuple[list[Op], dict[str, Any]]:
    op = Affine(name, centre, scale if 0 < scale < np.inf else 1.0)
    return [op], {"centre": op.centre, "scale": op.scale}


class ScaleStandard(NumberStep):
    """Subtract the mean and divide by the standard deviation.

    Examples
    --------
    >>> steps.ScaleStandard().fit_transform(pl.DataFrame({"x": [10, 30, None]}))["x"].to_list()
    [-1.0, 1.0, None]
    """

    def learn_sample(self, name: str, sample: WeightedSample) -> tuple[list[Op], dict[str, Any]]:
        return _learn_affine(name, sample.mean, sample.deviation)


class ScaleMinMax(NumberStep):
    """Map the smallest training value to 0 and the largest to 1.

    Examples
    --------
    >>> steps.ScaleMinMax().fit_transform(pl.DataFrame({"x": [10, 15, 30]}))["x"].to_list()
    [0.0, 0.25, 1.0]
    """

    def learn_sample(self, name: str, sample: WeightedSample) -> tuple[list[Op], dict[str, Any]]:
        low, high = sample.ends
        return _learn_affine(name, low, high - low)


class ScaleRobust(NumberStep):
    """Subtract the median and divide by the interquartile range, or if that is 0, the deviation.

    Examples
    --------
    >>> data = pl.DataFrame({"x": [1, 2, 3, 4, 100]})
    >>> steps.ScaleRobust().fit_transform(data)["x"].to_list()
    [-1.0, -0.5, 0.0, 0.5, 48.5]
    """

    def learn_sample(self, name: str, sample: WeightedSample) -> tuple[list[Op], dict[str, Any]]:
        low, median, high = sample.quantiles(QUARTILES).tolist()
        return _learn_affine(name, median, high - low or sample.deviation)


class ClipOutliers(NumberStep):
    """Pull values that lie far out back to a limit, which is also called winsorising.

    Where the limits would meet, as in a rare flag, they are the smallest and largest training
    values.

    Examples
    --------
    >>> data = pl.DataFrame({"x": [1, 2, 3, 4, 100]})
    >>> steps.ClipOutliers(factor=1.5).fit_transform(data)["x"].to_list()
    [1.0, 2.0, 3.0, 4.0, 7.0]
    """

    method: Literal["iqr", "std", "quantile"] = "iqr"
    """Whether the limits lie beyond the quartiles, around the mean, or at quantiles."""

    factor: Annotated[float, Between(0), Search(1.5, 6.0)] = 3.0
    """How many interquartile ranges ("iqr") or standard deviations ("std") out they lie."""

    share: Annotated[float, Between(0, 0.5), Search(0.001, 0.05, log=True)] = 0.01
    """For "quantile", the share of the training rows beyond each limit."""

    def learn_sample(self, name: str, sample: WeightedSample) -> tuple[list[Op], dict[str, Any]]:
        low, high = (-np.inf, np.inf) if sample.is_empty else self._limits(sample)
        if low == high:
            low, high = sample.ends
        return [Clip(name, low, high)], {"low": low, "high": high}

    def _limits(self, sample: WeightedSample) -> tuple[float, float]:
        if self.method == "std":
            reach = self.factor * sample.deviation
            return sample.mean - reach, sample.mean + reach
        share = self.share if self.method == "quantile" else 0.25
        low, high = sample.quantiles([share, 1 - share]).tolist()
        reach = self.factor * (high - low) if self.method == "iqr" else 0.0
        return low - reach, high + reach


class TransformLog(ColumnStep):
    """Replace each number by its logarithm, which shortens a long tail.

    Examples
    --------
    >>> data = pl.DataFrame({"x": [-9, 0, 9, 99]})
    >>> steps.TransformLog().fit_transform(data)["x"].round(2).to_list()
    [-2.3, 0.0, 2.3, 4.61]
    """

    plus_one: bool = True
    """Whether to take log(1 + x), mirrored below zero. Otherwise it is log(x), for which training
    values must be positive."""

    accepts = frozenset({Kind.NUMBER})

    @takes_deferred
    def learn(self, name: str, column: Column, training: Training) -> Learned:
        if not self.plus_one and (floats_of(column) <= 0).any():
            raise InputError(
                f"column {quoted(name)} holds {as_series(column).min()!s}, which has no "
                "logarithm. Pass plus_one=True."
            )
        op = SignedLog(name) if self.plus_one else Log(name)
        formula = "sign(x) log(1 + |x|)" if self.plus_one else "log(x)"
        return Learned([op], facts=[{"column": name, "formula": formula}])


class TransformPower(NumberStep):
    """Make each column as normal as a Yeo-Johnson power can, with mean 0 and deviation 1.

    Examples
    --------
    >>> data = pl.DataFrame({"x": [1, 10, 100, 1000]})
    >>> steps.TransformPower().fit_transform(data)["x"].round(1).to_list()
    [-1.3, -0.5, 0.5, 1.4]
    """

    def learn_sample(self, name: str, sample: WeightedSample) -> tuple[list[Op], dict[str, Any]]:
        logs, shares = _condense(signed_log(sample.values), sample.weights)
        pivot = float(shares @ logs)

        def moments(power: float) -> tuple[float, float]:
            bent = YeoJohnson(name, power, pivot).of_logs(logs)
            mean = float(shares @ bent)
            return mean, float(np.sqrt(shares @ (bent - mean) ** 2))

        def misfit(power: float) -> float:
            # Of the likelihood's Jacobian term, measuring from the pivot leaves only a constant.
            return np.log(moments(power)[1])

        varies = logs.min() < logs.max() and sample.deviation > 0
        bounds = (-LARGEST_POWER, LARGEST_POWER)
        power = float(minimize_scalar(misfit, bounds=bounds).x) if varies else 1.0
        mean, deviation = moments(power)
        bend = YeoJohnson(name, power, pivot)
        scale = Affine(name, mean, deviation if varies else 1.0)
        low, high = (scale.cell(bend.cell(end)) or 0.0 for end in sample.ends)
        limit = Clip(name, min(low, -LARGEST_SCORE), max(high, LARGEST_SCORE))
        return [bend, scale, limit], {"power": power}


def _condense(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """At most about `MOST_POINTS` values that stand for these, and the share of each."""
    low, high = values.min(), values.max()
    if len(values) <= MOST_POINTS or low == high:
        counts = np.ones(len(values)) if weights is None else weights
        return values, counts / counts.sum()
    cells = ((values - low) * (MOST_POINTS / (high - low))).astype(np.intp)
    counts = np.bincount(cells, weights)
    sums = np.bincount(cells, values if weights is None else values * weights)
    used = counts > 0
    return sums[used] / counts[used], counts[used] / counts.sum()


class TransformQuantile(NumberStep):
    """Replace each value by its rank among the training values, on a normal or a uniform scale.

    Equal values share their middle rank.

    Examples
    --------
    >>> data = pl.DataFrame({"x": [1, 10, 100, 1000]})
    >>> steps.TransformQuantile(distribution="uniform").fit_transform(data)["x"].to_list()
    [0.125, 0.375, 0.625, 0.875]
    """

    distribution: Literal["normal", "uniform"] = "normal"
    """The outputs' distribution: standard normal, or uniform from 0 to 1."""

    knots: Annotated[int, Between(2, 10_000)] = 100
    """The most training values to keep. Ranks between them are interpolated."""

    def learn_sample(self, name: str, sample: WeightedSample) -> tuple[list[Op], dict[str, Any]]:
        knots = sample.knots(_knot_shares(self.distribution, self.knots))
        before = sample.rows_before(sample.ordered.searchsorted(knots, side="left"))
        through = sample.rows_before(sample.ordered.searchsorted(knots, side="right"))
        ranks = (before + through) / (2 * sample.rows)
        heights = ndtri(ranks) if self.distribution == "normal" else ranks
        return [Interpolate(name, knots, heights)], {"value": knots, "output": heights}


@cache
def _knot_shares(distribution: str, count: int) -> np.ndarray:
    """Evenly spaced on the output's scale."""
    if distribution == "uniform":
        return np.linspace(0, 1, count)
    inner = np.linspace(-OUTERMOST_KNOT, OUTERMOST_KNOT, count)[1:-1]
    return np.concatenate([[0.0], ndtr(inner), [1.0]])
