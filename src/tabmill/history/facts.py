"""What the summary and the report say about a forecaster."""

from typing import Any

import numpy as np

from tabmill.display import number
from tabmill.errors import quoted
from tabmill.findings import Finding
from tabmill.history.backtest import Backtest, rows_by
from tabmill.history.features import Blueprint
from tabmill.plan.context import Context
from tabmill.plan.ops.history import HISTORY
from tabmill.plan.panel import Places
from tabmill.scoring.scorer import Scorer

MOST_STEPS = 400
MOST_ENTITIES = 200
SAMPLED_ENTITIES = 4
MOST_POINTS = 250
SAMPLE_COVERAGE = 0.9


def baseline_name(blueprint: Blueprint) -> str:
    return "seasonal naive" if blueprint.frequency.season > 1 else "last value"


def history_facts(backtest: Backtest, scorer: Scorer) -> dict[str, Any]:
    examples, blueprint = backtest.examples, backtest.examples.blueprint
    panel, timeline = blueprint.past.panel, blueprint.past.timeline
    width = -(-blueprint.horizon // MOST_STEPS)
    steps = (examples.periods - examples.origins - 1) // width * width + 1
    by_entity = _scores(backtest, examples.entities, "entity")
    by_entity.sort(key=lambda row: -np.nan_to_num(backtest.metric.error(row["score"])))
    by_origin = _scores(backtest, examples.origins, "origin")
    ranks = np.unique(np.linspace(0, len(by_entity) - 1, SAMPLED_ENTITIES).round().astype(int))
    sampled = [by_entity[rank]["entity"] for rank in ranks[::-1]]
    return {
        "time": timeline.time,
        "entity": list(timeline.entity),
        "columns": [*blueprint.past.measures[1:], *blueprint.past.traits],
        "frequency": panel.frequency.name,
        "period": panel.frequency.noun,
        "horizon": blueprint.horizon,
        "origin": panel.label(panel.latest),
        "entities": len(panel.entities),
        "origins": [panel.label(row["origin"]) for row in by_origin],
        "baseline_name": baseline_name(blueprint),
        "by_step": _scores(backtest, steps, "step"),
        "by_entity": [
            row | {"entity": _name(blueprint, row["entity"])} for row in by_entity[:MOST_ENTITIES]
        ],
        "by_origin": [row | {"origin": panel.label(row["origin"])} for row in by_origin],
        "samples": [_sample(backtest, scorer, entity) for entity in sampled],
    }


def shift_findings(blueprint: Blueprint) -> list[Finding]:
    if not blueprint.shifts:
        return []
    entity, since, old, new = blueprint.shifts[0]
    others = len(blueprint.shifts) - 1
    message = (
        f"{quoted(_name(blueprint, entity))} moved from about {number(old, 2)} to about "
        f"{number(new, 2)} on {blueprint.panel.label(since)}"
        + f", and {others:,} more moved to a new level too" * bool(others)
        + ". Forecasts take the new level to last, which the backtest could not check."
    )
    return [Finding("level_shift", blueprint.past.measures[0], message)]


def _scores(backtest: Backtest, groups: np.ndarray, heading: str) -> list[dict[str, Any]]:
    return [
        {
            heading: int(groups[rows[0]]),
            "score": backtest.score(backtest.predicted, rows),
            "baseline": backtest.score(backtest.naive, rows),
            "rows": len(rows),
        }
        for rows in rows_by(groups)
    ]


def _name(blueprint: Blueprint, entity: int) -> str:
    return ", ".join(blueprint.panel.entities[entity]) or blueprint.past.measures[0]


def _sample(backtest: Backtest, scorer: Scorer, entity: int) -> dict[str, Any]:
    """One entity's last periods, which the saved history holds anyway, and its forecasts."""
    examples, blueprint = backtest.examples, backtest.examples.blueprint
    panel = blueprint.past.panel
    offset = None if panel.offset is None else panel.last_offsets[entity]

    def line(periods: np.ndarray, **values: np.ndarray) -> dict[str, Any]:
        times = [panel.frequency.label(period, offset) for period in periods.tolist()]
        return {"time": times} | {name: column.tolist() for name, column in values.items()}

    own = panel.observed[panel.entity[panel.observed] == entity]
    own = own[panel.period[own] > panel.period[own[-1]] - min(MOST_POINTS, blueprint.reach)]
    tested = (examples.entities == entity) & (examples.periods >= panel.period[own[0]])
    ahead = np.arange(0 if blueprint.past.known else min(blueprint.horizon, MOST_POINTS))
    value = low = high = np.zeros(0)
    if len(ahead) and scorer.spread is not None:
        saved = scorer.sides[0].saved()
        place = (entity, panel.latest + 1 + ahead, panel.latest, offset or 0.0)
        table = blueprint.table(Places(*np.broadcast_arrays(*place)), panel=saved)
        value = scorer.runner.predict(table, Context({HISTORY: saved}))[:, 0]
        low, high = scorer.spread.bounds(value, table, SAMPLE_COVERAGE)
    return {
        "entity": _name(blueprint, entity),
        "actual": line(panel.period[own], value=panel.values[own, 0]),
        "backtest": line(examples.periods[tested], value=backtest.predicted[tested]),
        "forecast": line(panel.latest + 1 + ahead, value=value, low=low, high=high),
    }
