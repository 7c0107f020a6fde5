"""States a search's result: the final scorer, its score and the evidence."""

from typing import Any

import numpy as np

from tabmill.audit.verdicts import against_baseline
from tabmill.kinds import Task
from tabmill.learners.base import Problem, Rows
from tabmill.learners.baseline import best_constant
from tabmill.options import Options
from tabmill.plan.plan import Plan
from tabmill.scoring.scorer import Scorer
from tabmill.scoring.target import Target
from tabmill.search.calibration import spread
from tabmill.search.decisions import decided
from tabmill.search.leaderboard import entry, ranked, trial_entry
from tabmill.search.outcome import Judged, Outcome
from tabmill.search.portfolio import helpful_features
from tabmill.search.run import Searched
from tabmill.validation.metrics import METRICS, Metric
from tabmill.validation.scores import all_scores, assessed


def concluded(
    searched: Searched, reading: Plan, target: Target, metric: Metric, options: Options
) -> Outcome:
    race, assembly = searched.race, searched.assembly
    bench, ledger, training = race.bench, race.ledger, race.bench.training
    leader = next(iter(assembly.weights))
    final = assembly.predicted if race.blends or options.segment else leader.predicted
    decisions = decided(ledger, assembly.predicted, final, target.task, metric, options)
    predicted, thresholds = decisions.predicted, decisions.thresholds
    units = ledger.rows if training.groups is None else training.groups[ledger.rows]

    every_row = Rows(np.empty((len(bench.target), 0)), bench.target, training.weights)
    problem = Problem(every_row, target.task, target.width, absolute_error=bench.absolute_error)
    constant = best_constant(problem).tolist()
    assessment = assessed(
        metric,
        ledger.target,
        predicted,
        ledger.weights,
        thresholds,
        units,
        constant,
        crossed=race.folds > 1,
    )
    score, bounds, baseline, _ = assessment
    entries = [trial_entry(t, ledger, metric, assembly.weights.get(t, 0.0)) for t in race.trials]
    train_score = sum(row["weight"] * row["train_score"] for row in entries if row["weight"])
    details = searched.details | _blend_facts(entries, score, metric)
    if len(assembly.weights) > 1:
        seconds = round(sum(row["seconds"] for row in entries if row["weight"]), 3)
        entries.append(entry("blend", score, train_score=train_score, seconds=seconds))
    entries.append(entry("baseline", baseline, train_score=baseline))

    def judged(entries: slice) -> Judged:
        weights = None if training.weights is None else ledger.weights[entries]
        table = training.table.take(ledger.rows[entries])
        return Judged(table, ledger.target[entries], predicted[entries], weights)

    once = judged(slice(0, len(np.unique(ledger.rows))))
    cuts = None if thresholds is None else thresholds[: len(once.target)]
    details |= all_scores(target.task, target.by_code, *once[1:], cuts)
    if len(once.target) < len(ledger.target):
        details["metrics"] = {
            name: METRICS[name](ledger.target, predicted, ledger.weights, thresholds)
            for name in details["metrics"]
        }
    details |= {
        "baseline_prediction": constant,
        "threshold_rule": decisions.rule,
        "features": helpful_features(assembly.weights),
    }
    tree = decisions.calibrate(searched.node)
    errors = spread(once.target, once.predicted[:, 0]) if target.task is Task.REGRESSION else None
    return Outcome(
        Scorer(reading, tree, target, decisions.threshold, errors),
        dict(training.kinds),
        metric.name,
        score,
        bounds,
        train_score,
        baseline,
        _baseline_name(target.task, bench.absolute_error),
        bench.design.description,
        len(bench.target),
        ranked(entries, metric),
        once,
        decisions.calibrate(assembly.witness),
        judged(ledger.of_fold(race.folds - 1)),
        list(bench.stage(leader.candidate, None).lessons) if options.recipe else [],
        searched.findings + against_baseline(metric, assessment),
        details,
    )


def _baseline_name(task: Task, absolute_error: bool) -> str:
    if task is not Task.REGRESSION:
        return "the same answer for every row"
    return "always the median" if absolute_error else "always the mean"


def _blend_facts(entries: list[dict[str, Any]], score: float, metric: Metric) -> dict[str, Any]:
    best = ranked(entries, metric)[0]
    gain = metric.error(best["score"]) - metric.error(score)
    blends = sum(bool(row["weight"]) for row in entries) > 1
    return {
        "best_single": {"name": best["name"], "score": best["score"]},
        "blend_gain": gain if blends else 0.0,
    }
