"""How a forecaster stands against its baseline, and its learners against each other."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tabmill.core.findings import Finding
from tabmill.forecast.backtest import Backtest, departures
from tabmill.forecast.examples import Examples
from tabmill.forecast.facts import baseline_name
from tabmill.forecast.models import Fitter, Models
from tabmill.plan.context import Context
from tabmill.scoring.scorer import Scorer

ROWS_OF_THE_TRAINING_SCORE = 5_000


def baseline_findings(backtest: Backtest) -> list[Finding]:
    message = (
        "The model is no better than the "
        f"{baseline_name(backtest.examples.feature_plan)} forecast, "
        "as far as the backtest can tell. It may need a longer history, or columns that are known "
        "ahead (--known)."
    )
    return [] if backtest.beats_naive() else [Finding("baseline", None, message)]


def training_scores(
    backtest: Backtest, scorer: Scorer, examples: Examples, final: Models
) -> dict[str, float | None]:
    rows = np.arange(0, len(examples.rows), 1 + len(examples.rows) // ROWS_OF_THE_TRAINING_SCORE)
    if not len(rows):
        return {"blend": None}
    table, level, scale = examples.table.take(rows), examples.level[rows], examples.scale[rows]
    predicted = {
        name: (level + scale * departures(member, table))[:, None] for name, member in final.items()
    }
    predicted["blend"] = scorer.runner.predict(table, Context())
    return {name: backtest.metric(examples.target[rows], own) for name, own in predicted.items()}


def leaderboard(
    backtest: Backtest, fitter: Fitter, train_scores: Mapping[str, float | None]
) -> list[dict[str, Any]]:
    blending = backtest.final_blending()

    def row(name: str, predicted: np.ndarray | None, weight: float) -> dict[str, Any]:
        finished = predicted is not None
        return {
            "name": name,
            "score": None if predicted is None else backtest.score(predicted),
            "train_score": train_scores.get(name) if weight else None,
            "seconds": fitter.seconds.get(name, 0.0),
            "weight": weight,
            "status": "ok" if finished else "cut short",
            "reason": None if finished else "the budget ran out",
        }

    rows = [row(name, backtest.blended({name: 1}), share) for name, share in blending.items()]
    rows.append(row("usual level", backtest.blended({}), 1 - sum(blending.values())))
    members = [own for own in rows if own["weight"]]
    if len(members) > 1:
        rows.append(row("blend", backtest.predicted, 0.0) | {"train_score": train_scores["blend"]})
    else:
        members[0]["score"] = backtest.score(backtest.predicted)
    rows.append(row(baseline_name(backtest.examples.feature_plan), backtest.naive, 0.0))
    rows.sort(key=lambda own: np.nan_to_num(backtest.metric.error(own["score"]), nan=np.inf))
    return rows + [row(name, None, 0.0) for name in fitter.plans if name not in blending]
