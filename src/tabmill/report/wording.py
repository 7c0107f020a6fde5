"""Scores, cells, dates and profiled columns, in the words of a report."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from tabmill.core.display import number, shortened
from tabmill.core.time_units import EPOCH
from tabmill.facts.distribution import Distribution
from tabmill.facts.scores import Comparison
from tabmill.facts.summary import Summary
from tabmill.kinds import Kind
from tabmill.validation.scores import NewRows

BLOCKS = " ▁▂▃▄▅▆▇█"
SPARKLINE_WIDTH = 10
NEW_ROWS: dict[str, str] = {
    NewRows.NEW_ENTITIES: "On new entities, of which it has seen no row",
    NewRows.LATER: "On later rows",
    NewRows.LIKE_TRAINING: "On rows drawn at random, like those of training",
}
METRIC_NAMES = {
    "roc_auc": "ROC AUC",
    "gini": "Gini",
    "ks": "KS",
    "psi": "PSI",
    "brier": "Brier score",
    "f1": "F1",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "smape": "sMAPE",
}


def to_datetime(microseconds: float) -> datetime:
    """The time so long after 1970, or the nearest that Python can hold."""
    since = timedelta(microseconds=float(microseconds))
    return EPOCH + min(max(since, datetime.min - EPOCH), datetime.max - EPOCH)


def iso(microseconds: float, length: int) -> str:
    return str(to_datetime(microseconds))[:length]


def cell(value: Any) -> str:
    """A value of any type, for a table."""
    if isinstance(value, float) or value is None:
        return score(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return number(value)
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    if isinstance(value, dict):
        return ", ".join(f"{key} = {cell(inner)}" for key, inner in value.items())
    return str(value)


def score(value: float | None) -> str:
    """With its trailing zeros, so that scores line up."""
    if value is None or not 0.1 <= abs(value) < 999:
        return number(value, 3)
    return f"{value:.3f}" if abs(value) < 1 else f"{value:#.4g}"


def loss(value: float) -> str:
    """To one precision for small scores, so that noise reads as nothing."""
    return f"{value:z.3f}" if abs(value) < 10 else number(value, 3)


def metric_name(metric: str) -> str:
    return METRIC_NAMES.get(metric, metric.replace("_", " "))


def other_scores(summary: Summary) -> list[str]:
    """A sentence for each kind of new row that was measured, if there are several."""
    scores = summary.get("scores", ())
    return [
        f"{NEW_ROWS[own['rows']]}: {score(own['score'])} "
        f"({score(own['interval'][0])} to {score(own['interval'][1])})."
        for own in (scores if len(scores) > 1 else ())
    ]


def score_notes(summary: Summary) -> Iterator[str]:
    """What the score allows for, and what a scorecard costs."""
    if "validation_score" in summary and "test_score" not in summary:
        yield (
            f"The folds scored {score(summary['validation_score'])}. The score allows for the "
            "final model, which learns from more rows."
        )
    if rival := summary.get("default_search"):
        yield comparison("The default search", "the scorecard", rival)


def comparison(theirs: str, ours: str, facts: Comparison) -> str:
    (low, high), lead = facts["interval"], facts["difference"]
    if lead is None or low is None or high is None:
        return f"{theirs} cannot be compared on these rows."
    way, ends = ("better", (low, high)) if lead > 0 else ("worse", (-high, -low))
    noise = ", which is within noise" * (low <= 0 <= high)
    return (
        f"{theirs} scores {score(facts['score'])} on the same rows, so {ours} is {loss(abs(lead))} "
        f"{way} (95%: {' to '.join(map(loss, ends))}){noise}."
    )


def sparkline(column: Distribution) -> str:
    """A profiled column's histogram or commonest levels, in a few characters."""
    counts = [level["rows"] for level in column.get("levels", ())]
    if bins := column.get("histogram"):
        step = math.ceil(len(bins["counts"]) / SPARKLINE_WIDTH)
        counts = [sum(bins["counts"][at : at + step]) for at in range(0, len(bins["counts"]), step)]
    return "".join(BLOCKS[math.ceil((len(BLOCKS) - 1) * count / max(counts))] for count in counts)


def in_brief(column: Distribution) -> str:
    """A profiled column's range or commonest levels, in a few words."""
    if column["kind"] == Kind.DATE and "min" in column:
        return f"{column['min']} to {column['max']}"
    if "min" in column:
        low, median, high = (number(column[key]) for key in ("min", "median", "max"))
        return low if low == high else f"{low} to {high}, median {median}"
    return ", ".join(shortened(level["level"], 24) for level in column.get("levels", ())[:3])
