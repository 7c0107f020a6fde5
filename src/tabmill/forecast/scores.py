"""How a forecaster stands against its baseline, and its learners against each other."""

from collections.abc import Mapping

import numpy as np

from tabmill.core.findings import Finding, FindingKind
from tabmill.core.status import Status
from tabmill.forecast.backtest import USUAL_LEVEL, Backtest, departures
from tabmill.forecast.examples import Examples
from tabmill.forecast.facts import baseline_name
from tabmill.forecast.models import Fitter, Models
from tabmill.plan.context import Context
from tabmill.scoring.scorer import Scorer
from tabmill.search.delivery import budget_finding
from tabmill.search.leaderboard import Entry, leaderboard

ROWS_OF_THE_TRAINING_SCORE = 5_000


def baseline_findings(backtest: Backtest) -> list[Finding]:
    message = (
        "The model is no better than the "
        f"{baseline_name(backtest.examples.feature_plan)} forecast, "
        "as far as the backtest can tell. It may need a longer history, or columns that are known "
        "ahead (--known)."
    )
    return [] if backtest.beats_naive() else [Finding(FindingKind.BASELINE, None, message)]


def lost_learners(backtest: Backtest, fitter: Fitter) -> list[Finding]:
    lost = [name for name in fitter.plans if name not in backtest.names]
    return [budget_finding(f"left out {lost[0]}")] if lost else []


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


def forecast_leaderboard(
    backtest: Backtest, fitter: Fitter, train_scores: Mapping[str, float | None]
) -> list[Entry]:
    blending, entries = backtest.final_blending(), []
    for name, weight in blending.items():
        score, train_score = backtest.score(backtest.blended({name: 1})), train_scores.get(name)
        entries.append(
            Entry(name, score, train_score if weight else None, fitter.seconds[name], weight)
        )
    rest = 1 - sum(blending.values())
    entries.append(Entry(USUAL_LEVEL, backtest.score(backtest.blended({})), weight=rest))
    entries += [
        Entry(name, None, None, fitter.seconds[name], 0.0, Status.CUT_SHORT, "the budget ran out")
        for name in fitter.plans
        if name not in blending
    ]
    model = Entry("blend", backtest.score(backtest.predicted), train_scores["blend"])
    baseline = Entry(baseline_name(backtest.examples.feature_plan), backtest.score(backtest.naive))
    return leaderboard(entries, model, baseline, backtest.metric)
