"""The facts of a training run, as `Model.summary` gives them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from tabmill.core.errors import InputError
from tabmill.core.findings import Finding
from tabmill.facts.summary import ColumnUse, Importance, Summary, SummaryExtras
from tabmill.model.bundle import as_builtins
from tabmill.options import Options
from tabmill.plan.ops.neighbours import Neighbours
from tabmill.scoring.tree import Node
from tabmill.search.result import TrainingResult
from tabmill.training.columns import LEAK
from tabmill.training.fairness import Fairness
from tabmill.training.reading import Source
from tabmill.validation.gains import gains_table

NOT_PART_OF_THE_MODEL = (
    *("output", "report", "validation_output", "resume", "scheduler", "threads"),
    *("query", "table", "like"),
)


def summary_of(
    source: Source,
    result: TrainingResult,
    set_aside: Mapping[str, str],
    findings: Sequence[Finding],
    importance: list[Importance],
    fairness: Fairness,
) -> Summary:
    scorer, target, forecast, tuned = result.scorer, source.target, result.forecast, result.tuned
    used = [*scorer.reading.inputs, *(forecast.columns if forecast else ())]
    extras: SummaryExtras = as_builtins(result.details)
    if tuned:
        extras["tuning"] = {
            "choices": tuned.choices,
            "trials": tuned.trials,
            "pruned": tuned.pruned,
        }
    if source.options.protect:
        extras["proxies"] = fairness.proxies
    if forecast:
        extras["history"] = forecast.history
    return {
        "target": target.name,
        "task": str(target.task),
        "classes": list(target.classes),
        "positive": target.classes[target.positive] if target.task.has_threshold else None,
        "metric": result.metric.name,
        "score": result.score,
        "interval": list(result.interval),
        "scores": as_builtins([score._asdict() for score in result.scores]),
        "train_score": result.train_score,
        "baseline": result.baseline,
        "baseline_name": result.baseline_name,
        "validation": result.validation,
        "threshold": scorer.threshold,
        "rows": source.rows,
        "rows_used": result.rows_used,
        "leaderboard": as_builtins(result.leaderboard),
        "columns": _columns(source, used, set_aside),
        "importance": importance,
        "findings": [finding.as_data() for finding in findings],
        "repairs": [
            {"column": r.column, "kind": r.kind, "count": r.count, "description": r.description}
            for r in source.cleaned.repairs
        ],
        "joins": as_builtins(list(source.joins)),
        "embedded": [*(side.describe() for side in scorer.sides), *_embedded_rows(scorer.tree)],
        "config": _config(tuned.options if tuned else source.options),
        **result.score_sheet,
        "gains": gains_table(*result.judged[1:]),
        "subgroups": fairness.subgroups,
        **extras,
        "seconds": 0.0,
    }


def _embedded_rows(tree: Node) -> list[str]:
    ops = [op for plan in tree.all_plans() for op in plan.ops]
    counts = [len(op.points) for op in ops if type(op) is Neighbours]
    sentence = "The features and targets of {:,} training rows, with which new rows are compared."
    return [sentence.format(max(counts))] if counts else []


def _columns(
    source: Source, used: Sequence[str], set_aside: Mapping[str, str]
) -> dict[str, ColumnUse]:
    kinds, needed = source.cleaned.kinds, set(used)
    names = [name for name in source.cells.frame.columns if name in kinds]
    names += [name for name in set_aside if name in source.joined and set_aside[name] == LEAK]
    return {
        name: {
            "kind": kinds[name].value,
            "used": name in needed,
            "reason": None if name in needed else set_aside.get(name, "the model does not need it"),
        }
        for name in names
    }


def _config(options: Options) -> dict[str, Any]:
    """The options that are not at their defaults, in the form of a config file."""
    defaults = Options(target="")
    given = {
        name: value
        for name, value in msgspec.structs.asdict(options).items()
        if name not in NOT_PART_OF_THE_MODEL and _differs(value, getattr(defaults, name))
    }
    if not isinstance(options.test, float):
        given.pop("test", None)
    given.pop("related", None)
    if callable(options.metric):
        del given["metric"]
    if recipe := given.pop("recipe", None):
        # The user's own steps have no form in a config file.
        with suppress(InputError):
            given["recipe"] = recipe.to_config()
    if "learners" in given:
        given["learners"] = [family for family in given["learners"] if isinstance(family, str)]
    return given


def _differs(value: Any, default: Any) -> bool:
    return value is not None and (default is None or value != default)
