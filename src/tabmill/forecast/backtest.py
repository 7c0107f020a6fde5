"""Scores the forecasts that could have been made in the past, and blends the learners by them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tabmill.core.losses import SquaredError
from tabmill.core.tasks import REGRESSION
from tabmill.forecast.examples import Examples
from tabmill.forecast.runtime.history import ForecastBounds, apply_floor
from tabmill.plan.table import Table, as_floats
from tabmill.scoring.tree import Member
from tabmill.search.blend import Blender
from tabmill.validation.intervals import interval
from tabmill.validation.metrics import Metric
from tabmill.validation.out_of_fold import OutOfFold

USUAL_LEVEL = "usual level"
STEPS_OF_A_WEIGHT = 4
FEWEST_GROUPS = 10
CLEAR_GAIN = 2.0
"""In standard errors."""

MOST_ERRORS_SAVED = 2_000
DOUBT_OF_ONE_ORIGIN = 0.4
"""Errors from one origin share its luck, so with few origins the bounds are widened."""

Blending = dict[str, float]
"""Each learner's share. Whatever is left goes to the usual level."""


class Backtest:
    def __init__(
        self,
        examples: Examples,
        fold: np.ndarray,
        models: Sequence[Mapping[str, Member | None]],
        metric: Metric,
        floor: float | None,
    ) -> None:
        """`models` holds, for each fold, every learner as it was fitted before that fold."""
        self.metric, self.floor, self.names = metric, floor, list(models[0])
        self.examples, self.fold, self.target = examples, fold, examples.target
        tables = [examples.table.take(rows) for rows in rows_by(fold)]
        self.departures = {
            name: np.concatenate(
                [departures(own[name], table) for own, table in zip(models, tables, strict=True)]
            )
            for name in self.names
        }
        naive = as_floats(self.examples.table[self.examples.feature_plan.naive])
        self.naive = np.where(np.isnan(naive), self.examples.level, naive)
        members = [self.blended({name: 1}) for name in self.names] + [self.blended({})]
        rows, loss = np.arange(len(fold)), REGRESSION.loss(metric.name, self.target)
        out_of_fold = OutOfFold(
            SquaredError() if loss.power else loss,
            rows,
            self.target,
            np.ones(len(rows)),
            fold,
            np.bincount(fold).cumsum(),
        )
        self._blender = Blender(
            out_of_fold,
            [predicted[:, None] for predicted in members],
            [*self.names, USUAL_LEVEL],
            [1.0] * len(members),
        )
        self.blendings = [self.best(fold != at) for at in range(len(models))]
        self.predicted = np.concatenate(
            [self.blended(own)[fold == at] for at, own in enumerate(self.blendings)]
        )
        """Each fold's forecasts, blended as the other folds advise."""

    def blended(self, blending: Blending) -> np.ndarray:
        departure = sum(share * self.departures[name] for name, share in blending.items())
        return apply_floor(self.examples.level + self.examples.scale * departure, self.floor)

    def best(self, rows: np.ndarray) -> Blending:
        if not rows.any():
            return {name: 1 / len(self.names) for name in self.names}
        weights = self._blender.best_on_grid(rows.astype(np.float64), STEPS_OF_A_WEIGHT)
        return dict(zip(self.names, weights[:-1].tolist(), strict=True))

    def final_blending(self) -> Blending:
        """One fold alone cannot both choose and judge, so then nothing is chosen."""
        return self.best(np.full(len(self.fold), len(self.blendings) > 1))

    def score(self, predicted: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        return self.metric(self.target[rows], predicted[rows, None])

    def interval(self, seed: int) -> tuple[float, float]:
        """It allows for the luck of the entities, and for that which they share in time."""
        groups, shared = self._stretches(), 0.0
        if len(np.unique(self.examples.entities)) >= FEWEST_GROUPS:
            groups = self.examples.entities
            shared = _standard_error([self.score(self.predicted, r) for r in rows_by(self.fold)])
        weighing = self.metric.on(self.target, self.predicted[:, None])
        weights = np.ones(len(self.target))
        return interval(self.metric, weighing, weights, groups, extra_error=shared, seed=seed)

    def beats_naive(self) -> bool:
        """Judged in pairs, since a hard stretch of time is hard for both."""
        gains = [
            self.metric.error(self.score(self.naive, rows))
            - self.metric.error(self.score(self.predicted, rows))
            for rows in rows_by(self._stretches())
        ]
        known = [gain for gain in gains if np.isfinite(gain)]
        return bool(known and np.mean(known) > CLEAR_GAIN * _standard_error(known))

    def _stretches(self) -> np.ndarray:
        periods = self.examples.periods
        return np.searchsorted(
            np.linspace(periods.min(), periods.max(), FEWEST_GROUPS + 1)[1:-1], periods
        )

    def bounds(self) -> ForecastBounds:
        feature_plan, table = self.examples.feature_plan, self.examples.table
        volatility = feature_plan.volatility.of(table)
        least = float(np.quantile(volatility[volatility > 0], 0.01)) if volatility.any() else 0.0
        knots = np.unique(np.geomspace(1, 10 * feature_plan.horizon, 20).round())
        flat = ForecastBounds(
            np.zeros(1),
            knots,
            np.ones(len(knots)),
            feature_plan.volatility,
            least,
            floor=self.floor,
        )
        errors = _per(self.target - self.predicted, flat.size(self.predicted, table))
        power = _growth(self.examples.periods - self.examples.origins, errors)
        grown = replace(flat, sizes=knots**power)
        errors = np.sort(_per(self.target - self.predicted, grown.size(self.predicted, table)))
        kept = np.linspace(0, len(errors) - 1, min(len(errors), MOST_ERRORS_SAVED)).round()
        widening = 1 + DOUBT_OF_ONE_ORIGIN / len(np.unique(self.examples.origins))
        return replace(grown, errors=widening * errors[kept.astype(np.intp)])


def departures(member: Member | None, table: Table) -> np.ndarray:
    if member is None:
        return np.zeros(table.height)
    return member.predictor.predict(member.plans[0].run(table).matrix(np.float32))[:, 0]


def rows_by(groups: np.ndarray) -> list[np.ndarray]:
    """The positions of each group's rows."""
    order = groups.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def _standard_error(scores: Sequence[float]) -> float:
    known = [score for score in scores if np.isfinite(score)]
    return float(np.std(known, ddof=1) / np.sqrt(len(known))) if len(known) > 1 else 0.0


def _per(errors: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return errors / np.where(sizes > 0, sizes, np.inf)


def _growth(steps: np.ndarray, errors: np.ndarray) -> float:
    """The power of the steps ahead with which errors grow: 0 for noise, a half for a drift."""
    missed = errors != 0
    if len(np.unique(steps[missed])) < 2:
        return 0.0
    slope = np.polyfit(np.log(steps[missed]), np.log(np.abs(errors[missed])), 1)[0]
    return float(np.clip(slope, 0, 1))
