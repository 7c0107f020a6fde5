"""The evidence that a model's report shows, measured once and saved with the model."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from tabmill.facts.model import (
    ImportanceByLabel,
    ModelFacts,
    StepCurve,
    StepFacts,
)
from tabmill.facts.values import plain
from tabmill.report.curves import Ranking, residuals
from tabmill.report.probing import Probe, ShuffleLoss
from tabmill.search.result import Predictions, TrainingResult
from tabmill.steps.machinery.learned import Learned, tabulate_facts

MOST_CLASSES = 8
MOST_COLUMNS_BY_LABEL = 15
MOST_STEP_ROWS = 12
MOST_STEP_CURVES = 6
MOST_CURVE_POINTS = 200
SLIGHT = 0.005
"""A column with less than this part of the greatest importance has no effect worth drawing."""


def model_facts(
    result: TrainingResult, *, effort: float = 1.0, deadline: float = math.inf
) -> ModelFacts:
    """Ready for JSON. `effort` scales how many rows are predicted, and a deadline limits it."""
    probe, target, judged = Probe(result, effort, deadline), result.scorer.target, result.judged
    losses = probe.importance()
    floor = SLIGHT * max([0, *(loss.overall for loss in losses)])
    effects = probe.effects([loss.column for loss in losses if loss.overall > floor])
    codes = _shown_classes(result)
    for effect in effects if target.task.predicts_each_class else ():
        effect.predicted = [effect.predicted[code] for code in codes]
    facts = ModelFacts(
        importance=[{"column": loss.column, "importance": loss.overall} for loss in losses],
        importance_metric=probe.metric.name,
        unmeasured_columns=len(probe.parts) - len(losses),
        labels=[target.by_code[code] for code in codes],
        effects=effects,
        weighted=judged.weights is not None,
        steps=[_step(name, learned) for name, learned in result.learned_by_step],
    )
    if target.task.has_classes:
        _add_class_facts(facts, result, codes, losses)
    else:
        facts.residuals = residuals(judged.target, judged.predicted[:, 0], _weights(judged))
    facts = plain(facts)
    # These keep every digit, as the history does.
    facts.samples = result.forecast.samples if result.forecast else None
    return facts


def _shown_classes(result: TrainingResult) -> list[int]:
    """The positive class, or the commonest of several."""
    task = result.scorer.target.task
    if not task.predicts_each_class:
        return [1] if task.has_threshold else []
    rows = np.bincount(result.judged.target.astype(np.intp))
    commonest = np.argsort(-rows, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(rows))]
    return sorted(commonest.tolist())


def _add_class_facts(
    facts: ModelFacts, result: TrainingResult, codes: Sequence[int], losses: Sequence[ShuffleLoss]
) -> None:
    target, judged = result.scorer.target, result.judged
    binary = target.task.has_threshold
    weights = _weights(judged)
    rankings = {
        code: Ranking(judged.target == code, judged.predicted[:, 0 if binary else code], weights)
        for code in codes
    }
    labels = [1, 0] if binary else codes
    main = losses[:MOST_COLUMNS_BY_LABEL]
    facts.curves = [
        ranking.curves(target.by_code[code])
        for code, ranking in rankings.items()
        if ranking.has_both_sides
    ]
    facts.importance_by_label = ImportanceByLabel(
        labels=[target.by_code[code] for code in labels],
        columns=[loss.column for loss in main],
        values=[[loss.by_class[code] for code in labels] for loss in main],
    )
    if binary and result.scorer.threshold is not None:
        facts.thresholds = rankings[1].thresholds(result.scorer.threshold)


def _weights(judged: Predictions) -> np.ndarray:
    return np.ones(len(judged.target)) if judged.weights is None else judged.weights


def _step(name: str, learned: Learned) -> StepFacts:
    # Piece by piece, because one table would turn numbers into text where a heading has both.
    pieces = (tabulate_facts([piece]) for piece in learned.facts[: MOST_STEP_ROWS + 1])
    rows = [row for piece in pieces for row in piece.head(MOST_STEP_ROWS + 1).to_dicts()]
    blank = dict.fromkeys(heading for row in rows for heading in row)
    curves = [tabulate_facts([piece]) for piece in learned.curves[:MOST_STEP_CURVES]]
    return StepFacts(
        name=name,
        rows=[blank | row for row in rows[:MOST_STEP_ROWS]],
        cut_short=len(rows) > MOST_STEP_ROWS,
        curves=[_step_curve(curve) for curve in curves if curve.height],
    )


def _step_curve(curve: pl.DataFrame) -> StepCurve:
    """A piece may have more headings, such as the column that it is about."""
    about = curve.drop("curve", "x", "y", "chosen").row(0) if curve.width > 4 else ()
    step = -(-curve.height // MOST_CURVE_POINTS)
    curve = curve.filter((pl.int_range(pl.len()) % step == 0) | pl.col("chosen"))
    name = ": ".join(map(str, [*about, curve["curve"][0]]))
    return StepCurve(name, curve["x"].to_list(), curve["y"].to_list(), curve["chosen"].to_list())
