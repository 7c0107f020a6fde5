"""What the summary and the report say about a forecaster."""

import numpy as np

from tabmill.core.display import number
from tabmill.core.errors import quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.facts.model import BoundedSeries, ForecastSample, TimeSeries
from tabmill.facts.summary import BacktestScore, HistorySummary
from tabmill.forecast.backtest import Backtest, rows_by
from tabmill.forecast.features import FeaturePlan
from tabmill.forecast.runtime.ops import HISTORY
from tabmill.forecast.runtime.panel import Places
from tabmill.plan.context import Context
from tabmill.scoring.scorer import Scorer
from tabmill.search.result import ForecastFacts

MOST_STEPS = 400
MOST_ENTITIES = 200
SAMPLED_ENTITIES = 4
MOST_POINTS = 250
SAMPLE_COVERAGE = 0.9


def baseline_name(feature_plan: FeaturePlan) -> str:
    return "seasonal naive" if feature_plan.frequency.season > 1 else "last value"


def forecast_facts(backtest: Backtest, scorer: Scorer) -> ForecastFacts:
    examples, feature_plan = backtest.examples, backtest.examples.feature_plan
    panel, timeline = feature_plan.past.panel, feature_plan.past.timeline
    width = -(-feature_plan.horizon // MOST_STEPS)
    steps = (examples.periods - examples.origins - 1) // width * width + 1
    by_entity, by_origin = _scores(backtest, examples.entities), _scores(backtest, examples.origins)
    errors = {
        entity: np.nan_to_num(backtest.metric.error(row["score"] or 0))
        for entity, row in by_entity.items()
    }
    hardest = sorted(errors, key=lambda entity: -errors[entity])
    ranks = np.unique(np.linspace(0, len(hardest) - 1, SAMPLED_ENTITIES).round().astype(int))
    columns = [*feature_plan.past.measures[1:], *feature_plan.past.traits]
    history: HistorySummary = {
        "time": timeline.time,
        "entity": list(timeline.entity),
        "columns": columns,
        "frequency": panel.frequency.name,
        "period": panel.frequency.noun,
        "horizon": feature_plan.horizon,
        "origin": panel.label(panel.latest),
        "entities": len(panel.entities),
        "origins": [panel.label(origin) for origin in by_origin],
        "baseline_name": baseline_name(feature_plan),
        "by_step": [{"step": step, **row} for step, row in _scores(backtest, steps).items()],
        "by_entity": [
            {"entity": _name(feature_plan, entity), **by_entity[entity]}
            for entity in hardest[:MOST_ENTITIES]
        ],
        "by_origin": [{"origin": panel.label(origin), **row} for origin, row in by_origin.items()],
    }
    samples = [_sample(backtest, scorer, hardest[rank]) for rank in ranks[::-1]]
    return ForecastFacts(history, columns, samples, feature_plan.past.reasons)


def shift_findings(feature_plan: FeaturePlan) -> list[Finding]:
    if not feature_plan.shifts:
        return []
    entity, since, old, new = feature_plan.shifts[0]
    others = len(feature_plan.shifts) - 1
    message = (
        f"{quoted(_name(feature_plan, entity))} moved from about {number(old, 2)} to about "
        f"{number(new, 2)} on {feature_plan.panel.label(since)}"
        + f", and {others:,} more moved to a new level too" * bool(others)
        + ". Forecasts take the new level to last, which the backtest could not check."
    )
    return [Finding(FindingKind.LEVEL_SHIFT, feature_plan.past.measures[0], message)]


def _scores(backtest: Backtest, groups: np.ndarray) -> dict[int, BacktestScore]:
    return {
        int(groups[rows[0]]): {
            "score": backtest.score(backtest.predicted, rows),
            "baseline": backtest.score(backtest.naive, rows),
            "rows": len(rows),
        }
        for rows in rows_by(groups)
    }


def _name(feature_plan: FeaturePlan, entity: int) -> str:
    return ", ".join(feature_plan.panel.entities[entity]) or feature_plan.past.measures[0]


def _sample(backtest: Backtest, scorer: Scorer, entity: int) -> ForecastSample:
    """One entity's last periods, which the saved history holds anyway, and its forecasts."""
    examples, feature_plan = backtest.examples, backtest.examples.feature_plan
    panel = feature_plan.past.panel
    offset = None if panel.offset is None else panel.last_offsets[entity]

    def times(periods: np.ndarray) -> list[str]:
        return [panel.frequency.label(period, offset) for period in periods.tolist()]

    own = panel.observed[panel.entity[panel.observed] == entity]
    own = own[panel.period[own] > panel.period[own[-1]] - min(MOST_POINTS, feature_plan.reach)]
    tested = (examples.entities == entity) & (examples.periods >= panel.period[own[0]])
    ahead = np.arange(0 if feature_plan.past.known else min(feature_plan.horizon, MOST_POINTS))
    value = low = high = np.zeros(0)
    if len(ahead) and scorer.bounds is not None:
        saved = scorer.sides[0].saved()
        place = (entity, panel.latest + 1 + ahead, panel.latest, offset or 0.0)
        table = feature_plan.table(Places(*np.broadcast_arrays(*place)), panel=saved)
        value = scorer.runner.predict(table, Context({HISTORY: saved}))[:, 0]
        low, high = scorer.bounds.around(value, table, SAMPLE_COVERAGE)
    return ForecastSample(
        entity=_name(feature_plan, entity),
        actual=TimeSeries(times(panel.period[own]), panel.values[own, 0].tolist()),
        backtest=TimeSeries(times(examples.periods[tested]), backtest.predicted[tested].tolist()),
        forecast=BoundedSeries(
            times(panel.latest + 1 + ahead), value.tolist(), low.tolist(), high.tolist()
        ),
    )
