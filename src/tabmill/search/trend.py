"""The target's level over time, which is taken out before a learner sees it and added back after.

Left in, a learner would explain a trend by the month or the day of the year as readily as by the
date itself, and its predictions would fall back at New Year.
"""

from typing import Literal, NamedTuple

import numpy as np

from tabmill.audit.periods import DAYS_IN_A_MONTH, TWO_YEARS, Periods, months
from tabmill.core.links import Link, log_odds, through_link
from tabmill.core.losses import probability_of_truth
from tabmill.core.tasks import Task
from tabmill.core.time_units import DAY
from tabmill.kinds import Kind
from tabmill.learners.base import Dataset
from tabmill.plan.op import Op
from tabmill.plan.ops.dates import ELAPSED, SplitDate
from tabmill.plan.ops.fill import Fill
from tabmill.plan.ops.numeric import Interpolate
from tabmill.plan.plan import Plan
from tabmill.scoring.tree import Node, Offset, offset
from tabmill.search.covariates import covariates
from tabmill.search.trend_level import align_with_steps, level_curve, season_of
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.matrices import standardise

FEWEST_PERIODS = 4
MOST_CLASSES, KNOTS_AHEAD = 20, 8
TRUST_IN_A_MOVE = 0.25
"""The level moves between periods too, so they say less of a column than rows within one do."""


class Trend(NamedTuple):
    """Straight lines through (knots, heights), on the scale of the link."""

    column: str
    unit: float
    """How many of `Training.times` make one of the knots' units."""

    knots: np.ndarray
    heights: np.ndarray
    link: Link | Literal["log"]
    centre: np.ndarray
    """What the heights are measured from."""

    power: float | None
    if_missing: float
    """The time of a row without one: as in training or, if none was there, the latest."""

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [np.interp(times / self.unit, self.knots, h) for h in self.heights.T]
        )

    def removed(self, rows: Dataset, times: np.ndarray) -> Dataset:
        """Rows whose level never changes. Classes are reweighed, which shifts their log-odds."""
        level, weights = self.at(times), rows.weights_or_ones()
        if self.power:
            size = np.exp(level[:, 0])
            return Dataset(rows.features, rows.target / size, weights * size ** (2 - self.power))
        if self.link == "log":
            return rows._replace(target=rows.target / np.exp(level[:, 0]))
        if self.link == "identity":
            return rows._replace(target=rows.target - level[:, 0])
        link = self.link
        usual, now = (
            probability_of_truth(rows.target, through_link(link, self.centre + shift))
            for shift in (0 * level, level)
        )
        return rows._replace(weights=weights * usual / now)

    def restored(self, predicted: np.ndarray, times: np.ndarray) -> np.ndarray:
        return offset(predicted, self.at(times), self.link)

    def around(self, node: Node) -> Node:
        plan = along_time(self.column, self.unit, self.knots, self.heights, self.if_missing)
        return Offset(node, plan, self.link)


def unit_of(training: Training, column: str) -> float:
    return DAY if training.kind(column) is Kind.DATE else 1.0


def along_time(
    column: str, unit: float, knots: np.ndarray, heights: np.ndarray, if_missing: float
) -> Plan:
    """From a date, in days, or a number, to a line through each column of `heights`."""
    outputs = tuple(f"{column}_{place}" for place in range(heights.shape[1]))
    ops: list[Op] = [SplitDate((column,), (column,), (ELAPSED,))] if unit == DAY else []
    ops.append(Fill(column, float(if_missing)))
    for output, own in zip(outputs, heights.T, strict=True):
        ops.append(Interpolate(column, knots, own.copy(), output=output))
    return Plan((column,), tuple(ops), outputs)


def fit_trend(training: Training, column: str, power: float | None = None) -> Trend | None:
    """A steady rise or fall goes on past the last time, for as long again as it was seen."""
    assert training.times is not None and training.task is not None
    unit = unit_of(training, column)
    times = training.times / unit
    periods = Periods.of(times, in_days=unit == DAY)
    if periods.of_row.max() + 1 < FEWEST_PERIODS or training.targets.shape[1] > MOST_CLASSES:
        return None
    weights = np.ones(len(times)) if training.weights is None else training.weights
    adjusted = _adjusted(training, column, periods, weights)
    periods, steps = align_with_steps(periods, times, adjusted[:, 0])
    means, variances = _means(adjusted, periods, weights)
    centre = np.average(training.targets, axis=0, weights=weights)
    if power and not centre.all():
        return None
    if power or not training.has_numeric_target:
        means, variances, centre = _linked(means, variances, centre, training.task)
    middles = periods.means(times[:, None], weights)[:, 0]
    eves = [times[times < step].max() for step in steps]
    ahead = times.max() + np.linspace(0, np.ptp(times), KNOTS_AHEAD)
    knots = np.unique([times.min(), *middles, *eves, *steps, *ahead])
    yearly = periods.phase is not None and np.ptp(times) >= TWO_YEARS
    if yearly:
        knots = np.union1d(knots, np.arange(middles[-1], knots[-1], DAYS_IN_A_MONTH))
    heights = []
    for own, noise in zip((means - centre).T, variances.T, strict=True):
        season = season_of(own, noise, middles, periods)
        heights.append(level_curve(knots, middles, own - season, noise, steps))
        if yearly:
            # Folds too short to show learners a season twice could not prepare them for one.
            _, first = np.unique(months(middles) % 12, return_index=True)
            heights[-1] += np.interp(knots, middles[first], season[first], period=365.25)
    link: Link | Literal["log"] = training.task.link
    if link == "identity" and not power and training.targets.min() >= 0 and centre.all():
        level = _above_zero(centre + heights[0], knots <= times.max())
        falls = level[-1] < 0.5 * centre[0]
        if falls or _scales(training.targets[:, 0], periods):
            link, heights = "log", [np.log(level / centre)]
    undated = times[training.table[column].is_null().to_numpy()]
    if_missing = undated[0] if len(undated) else times.max()
    return Trend(column, unit, knots, np.transpose(heights), link, centre, power, if_missing)


def _adjusted(training: Training, column: str, periods: Periods, weights: np.ndarray) -> np.ndarray:
    """The target, less what other columns explain within periods and between neighbouring ones."""
    assert training.times is not None
    # With the time among them, a column that only grows with it explains nothing.
    columns = np.hstack([covariates(training, column), standardise(training.times[:, None])])
    both, width = np.hstack([training.targets, columns]), training.targets.shape[1]
    means, totals = periods.means(both, weights), np.bincount(periods.of_row, weights)
    moves = np.diff(means, axis=0)
    target, columns = np.split(
        np.vstack([both - means[periods.of_row], moves - np.median(moves, axis=0)]), [width], axis=1
    )
    trust = np.append(weights, TRUST_IN_A_MOVE / (1 / totals[1:] + 1 / totals[:-1]))
    penalty = 0.002 * weights.sum() + 0.25 * columns.shape[1]
    gram = (columns.T * trust) @ columns + penalty * np.eye(columns.shape[1])
    slopes = np.linalg.solve(gram, (columns.T * trust) @ target)
    return training.targets - both[:, width:-1] @ slopes[:-1]


def _means(
    values: np.ndarray, periods: Periods, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each period's mean, and that mean's variance."""
    means = periods.means(values, weights)
    noise = np.average((values - means[periods.of_row]) ** 2, axis=0, weights=weights)
    if periods.are_thin:
        noise = np.median(np.diff(means, 2, axis=0) ** 2, axis=0) / 3
    totals, squares = periods.sums(np.column_stack([weights, weights**2])).T
    floor = 1e-12 * (values.var(axis=0) + 1e-12)
    return means, np.outer(squares / totals**2, noise + floor)


def _above_zero(level: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """A fall that goes on loses the same share each day, not the same amount."""
    level = np.where(seen, np.maximum(level, 0.01 * np.abs(level[seen]).max()), level)
    last = level[seen][-1]
    fading = last * np.exp((level / last - 1).clip(-20, 0))
    return np.where(seen | (level > last), level, fading)


def _scales(target: np.ndarray, periods: Periods) -> bool:
    """Whether the spread of the target grows and shrinks with its level."""
    means = periods.means(target[:, None], np.ones(len(target)))[:, 0]
    gaps = np.abs(target - means[periods.of_row])
    level = means[periods.of_row] / target.mean() - 1
    return not periods.are_thin and bool(gaps @ level > 0.5 * gaps.mean() * (level @ level))


def _linked(
    means: np.ndarray, variances: np.ndarray, centre: np.ndarray, task: Task
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same as logs or log-odds. A period with no case counts as having half of one."""
    centre = np.maximum(centre, 1e-6)
    spread = centre * (1 - centre) if task.has_threshold else centre
    least = np.minimum(0.5 * variances / spread, spread / 2)
    if task.has_threshold:
        return log_odds(means.clip(least, 1 - least)), variances / spread**2, log_odds(centre)
    return np.log(np.maximum(means, least)), variances / spread**2, np.log(centre)
