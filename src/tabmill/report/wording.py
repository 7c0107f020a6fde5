"""Values as a reader wants to see them, and as JSON can hold them."""

import math
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import numpy as np

EPOCH = datetime(1970, 1, 1)
YEARS = frozenset(range(1800, 2101))
NOTHING = "–"
BLOCKS = " ▁▂▃▄▅▆▇█"
SPARKLINE_WIDTH = 10
METRIC_NAMES = {
    "roc_auc": "ROC AUC",
    "brier": "Brier score",
    "f1": "F1",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "smape": "sMAPE",
}


def number(value: float | None, digits: int = 4) -> str:
    if value is None or not math.isfinite(value):
        return NOTHING
    if abs(value) >= 1e15 or 0 < abs(value) < 1e-4:
        return f"{value:.{digits}g}"
    if abs(value) >= 10 ** (digits - 1) or value == round(value):
        return f"{value:.0f}" if isinstance(value, float) and value in YEARS else f"{value:z,.0f}"
    return f"{value:.{digits}g}"


def percent(share: float | None) -> str:
    """A share that is not quite none or all never reads as 0% or 100%."""
    if share is None:
        return NOTHING
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def moment(microseconds: float) -> datetime:
    since = timedelta(microseconds=float(microseconds))
    return EPOCH + min(max(since, datetime.min - EPOCH), datetime.max - EPOCH)


def iso(microseconds: float, length: int) -> str:
    return str(moment(microseconds))[:length]


def plain(facts: Any) -> Any:
    """The same facts in the types of JSON, with None for a number that is not finite."""
    if isinstance(facts, np.ndarray | np.generic):
        facts = facts.tolist()
    if isinstance(facts, float):
        return float(f"{facts:.12g}") if math.isfinite(facts) else None
    if facts is None or isinstance(facts, str | int):
        return facts
    if isinstance(facts, Mapping):
        return {key: plain(value) for key, value in facts.items()}
    if isinstance(facts, list | tuple):
        return [plain(value) for value in facts]
    return str(facts)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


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


def sparkline(column: Mapping[str, Any]) -> str:
    """A profiled column's histogram or commonest levels, in a few characters."""
    counts = [level["rows"] for level in column.get("levels", ())]
    if bins := column.get("histogram"):
        step = math.ceil(len(bins["counts"]) / SPARKLINE_WIDTH)
        counts = [sum(bins["counts"][at : at + step]) for at in range(0, len(bins["counts"]), step)]
    return "".join(BLOCKS[math.ceil((len(BLOCKS) - 1) * count / max(counts))] for count in counts)


def in_brief(column: Mapping[str, Any]) -> str:
    """A profiled column's range or commonest levels, in a few words."""
    if column["kind"] == "date" and "min" in column:
        return f"{column['min']} to {column['max']}"
    if "min" in column:
        low, median, high = (number(column[key]) for key in ("min", "median", "max"))
        return low if low == high else f"{low} to {high}, median {median}"
    return ", ".join(shortened(level["level"], 24) for level in column.get("levels", ())[:3])
