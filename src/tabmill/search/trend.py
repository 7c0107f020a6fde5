"""The target's level over time, which is taken out before a learner sees it and added back after.

Left in, a learner would explain a trend by the month or the day of the year as readily as by the
date itself, and its predictions would fall back at New Year.
"""

from typing import NamedTuple

import numpy as np

from tabmill.audit.periods import DAYS_IN_A_MONTH, TWO_YEARS, Periods, months
from tabmill.kinds import Kind, Task
from tabmill.learners.base import LINKS, Rows
from tabmill.plan.op import Op
from tabmill.plan.ops.dates import ELAPSED, SplitDate
from tabmill.plan.ops.fill import Fill
from tabmill.plan.ops.numeric import Interpolate
from tabmill.plan.plan import Plan
from tabmill.plan.units import DAY
from tabmill.predictors.base import Link, through_link
from tabmill.scoring.tree import Node, Offset, log_odds, offset
from tabmill.search.level import aligned_with_steps, curve, season_of
from tabmill.steps.matrices import standardised
from tabmill.steps.training import Training
from tabmill.validation.metrics import probability_of_truth

FEWEST_PERIODS = 4
MOST_CLASSES, MOST_COVARIATES = 20, 40


class Trend(NamedTuple):
    """Straight lines through (knots, heights), on the scale of the link."""

    column: str
    unit: float
    """How many of `Training.times` make one of the knots' units."""

    knots: np.ndarray
    heights: np.ndarray
    link: Link
    centre: np.ndarray
    """What the heights are measured from."""

    power: float | None
    if_missing: float
    """The time of a row without one: as in training or, if none was there, the latest."""

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [np.interp(times / self.unit, self.knots, h) for h in self.heights.T]
        )

    def removed(self, rows: Rows, times: np.ndarray) -> Rows:
        """Rows whose level never changes. Classes are reweighed, which shifts their log-odds."""
        level, weights = self.at(times), rows.weights_or_ones()
        if self.power:
            size = np.exp(level[:, 0])
            return Rows(rows.features, rows.target / size, weights * size ** (2 - self.power))
        if self.link == "identity":
            return rows._replace(target=rows.target - level[:, 0])
        usual, now = (
            probability_of_truth(rows.target, through_link(self.link, self.centre + shift))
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
    periods, steps = aligned_with_steps(periods, times, training.targets[:, 0])
    weights = np.ones(len(times)) if training.weights is None else training.weights
    means, variances = _adjusted_means(training, column, periods, weights)
    centre = np.average(training.targets, axis=0, weights=weights)
    if power and not centre.all():
        return None
    if power or training.task is not Task.REGRESSION:
        means, variances, centre = _linked(means, variances, centre, training.task)
    middles = periods.means(times[:, None], weights)[:, 0]
    eves = [times[times < step].max() for step in steps]
    knots = np.unique(
        [times.min(), *middles, *eves, *steps, times.max(), times.max() + np.ptp(times)]
    )
    yearly = periods.phase is not None and np.ptp(times) >= TWO_YEARS
    if yearly:
        knots = np.union1d(knots, np.arange(middles[-1], knots[-1], DAYS_IN_A_MONTH))
    heights = []
    for own, noise in zip((means - centre).T, variances.T, strict=True):
        season = season_of(own, noise, middles, periods)
        heights.append(curve(knots, middles, own - season, noise, steps))
        if yearly:
            # Folds too short to show learners a season twice could not prepare them for one.
            _, first = np.unique(months(middles) % 12, return_index=True)
            heights[-1] += np.interp(knots, middles[first], season[first], period=365.25)
    link = LINKS[training.task]
    undated = times[training.table[column].is_null().to_numpy()]
    if_missing = undated[0] if len(undated) else times.max()
    return Trend(column, unit, knots, np.transpose(heights), link, centre, power, if_missing)


def _adjusted_means(
    training: Training, column: str, periods: Periods, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each period's mean target, less what the other numbers explain, and that mean's variance."""
    names = [n for n in training.table if n != column and training.kind(n) is Kind.NUMBER]
    numbers = standardised(training.table.select(names[:MOST_COVARIATES]).matrix()).clip(-4, 4)
    both = np.column_stack([training.targets, numbers])
    means, width = periods.means(both, weights), training.targets.shape[1]
    target, numbers = np.split(both - means[periods.of_row], [width], axis=1)
    # The penalty leaves to the trend whatever hardly varies within a period.
    gram = (numbers.T * weights) @ numbers + (10 + 0.01 * len(both)) * np.eye(numbers.shape[1])
    slopes = np.linalg.solve(gram, (numbers.T * weights) @ target)
    noise = np.average((target - numbers @ slopes) ** 2, axis=0, weights=weights)
    totals, squares = periods.sums(np.column_stack([weights, weights**2])).T
    floor = 1e-12 * (training.targets.var(axis=0) + 1e-12)
    variances = np.outer(squares / totals**2, noise + floor)
    return means[:, :width] - means[:, width:] @ slopes, variances


def _linked(
    means: np.ndarray, variances: np.ndarray, centre: np.ndarray, task: Task
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same as logs or log-odds. A period with no case counts as having half of one."""
    centre = np.maximum(centre, 1e-6)
    spread = centre * (1 - centre) if task is Task.BINARY else centre
    least = np.minimum(0.5 * variances / spread, spread / 2)
    if task is Task.BINARY:
        return log_odds(means.clip(least, 1 - least)), variances / spread**2, log_odds(centre)
    return np.log(np.maximum(means, least)), variances / spread**2, np.log(centre)
