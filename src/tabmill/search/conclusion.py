"""States a search's result: the final scorer, its score and the evidence."""

from itertools import pairwise
from typing import Any

import numpy as np

from tabmill.audit.verdicts import against_baseline
from tabmill.kinds import Task
from tabmill.learners.base import Problem, Rows
from tabmill.learners.baseline import best_constant
from tabmill.options import Options
from tabmill.plan.plan import Plan
from tabmill.scoring.scorer import Scorer, Spread
from tabmill.scoring.target import Target
from tabmill.search.calibration import spread, widening_with_time
from tabmill.search.decisions import Decisions, decided
from tabmill.search.leaderboard import entry, ranked, trial_entry
from tabmill.search.ledger import Ledger
from tabmill.search.outcome import Judged, Outcome
from tabmill.search.portfolio import helpful_features
from tabmill.search.run import Searched
from tabmill.validation.metrics import Metric
from tabmill.validation.scores import Assessment, all_scores, assessed


def concluded(
    searched: Searched, reading: Plan, target: Target, metric: Metric, options: Options
) -> Outcome:
    """Every figure comes from the same rows and predictions, at the model's own threshold."""
    race, assembly = searched.race, searched.assembly
    bench, ledger, training = race.bench, race.ledger, race.bench.training
    leader = next(iter(assembly.weights))
    final = assembly.predicted if race.blends or options.segment else leader.predicted
    decisions = decided(ledger, assembly.predicted, final, target.task, metric, options)

    def judged(entries: slice) -> Judged:
        weights = None if training.weights is None else ledger.weights[entries]
        table = training.table.take(ledger.rows[entries])
        return Judged(table, ledger.target[entries], decisions.predicted[entries], weights)

    entries = _typical_repeat(ledger, bench.design.repeats, decisions, metric)
    once, rows = judged(entries), ledger.rows[entries]
    every_row = Rows(np.empty((len(bench.target), 0)), bench.target, training.weights)
    problem = Problem(every_row, target.task, target.width, absolute_error=bench.absolute_error)
    constant = best_constant(problem).tolist()
    groups = None if training.groups is None else training.groups[rows]
    # A model rests on its groups, not its rows, so a final fit on more of them differs more.
    few_groups = groups is not None and 2 * len(np.unique(groups)) < len(groups)
    assessment = assessed(
        metric,
        once.target,
        once.predicted,
        ledger.weights[entries],
        decisions.threshold,
        groups,
        constant,
        crossed=race.folds > 1 or few_groups,
        periods=None if training.times is None else ledger.folds[entries],
    )
    leaderboard, train_score, facts = _leaderboard(searched, metric, assessment)
    details = searched.details | facts
    details |= all_scores(target.task, target.by_code, *once[1:], decisions.threshold)
    details |= {
        "baseline_prediction": constant,
        "threshold_rule": decisions.rule,
        "features": helpful_features(assembly.weights),
    }
    errors = _spread(searched, once, rows) if target.task is Task.REGRESSION else None
    return Outcome(
        Scorer(reading, decisions.calibrate(searched.node), target, decisions.threshold, errors),
        dict(training.kinds),
        metric.name,
        assessment.score,
        assessment.interval,
        train_score,
        assessment.baseline,
        _baseline_name(target.task, bench.absolute_error),
        bench.design.description,
        len(bench.target),
        leaderboard,
        once,
        decisions.calibrate(assembly.witness),
        judged(ledger.of_fold(race.folds - 1)),
        list(bench.stage(leader.candidate, None).lessons) if options.recipe else [],
        searched.findings + against_baseline(metric, assessment),
        details,
        judged_rows=rows,
    )


def _typical_repeat(ledger: Ledger, count: int, decisions: Decisions, metric: Metric) -> slice:
    """Of repeated folds, the round whose score is nearest the mean. It has each row once."""
    ends = np.append(0, ledger.ends)[:: len(ledger.ends) // count]
    repeats = [slice(start, end) for start, end in pairwise(ends)]
    if len(repeats) == 1:
        return repeats[0]
    target, predicted, weights = ledger.target, decisions.predicted, ledger.weights
    scores = np.array(
        [metric(target[own], predicted[own], weights[own], decisions.threshold) for own in repeats]
    )
    return repeats[int(np.abs(scores - scores.mean()).argmin())]


def _spread(searched: Searched, judged: Judged, rows: np.ndarray) -> Spread:
    bench, predicted = searched.race.bench, judged.predicted[:, 0]
    found = spread(judged.target, predicted)
    times, column = bench.training.times, bench.setup.time
    if times is None or column is None:
        return found
    origins = np.array([times[fold.fit].max() for fold in bench.design.folds])
    ahead = times[rows] - origins[searched.race.ledger.folds]
    errors = (judged.target - predicted) / found.size(predicted, judged.table)
    return widening_with_time(found, errors, ahead, bench.training, column)


def _baseline_name(task: Task, absolute_error: bool) -> str:
    if task is not Task.REGRESSION:
        return "the same answer for every row"
    return "always the median" if absolute_error else "always the mean"


def _leaderboard(
    searched: Searched, metric: Metric, assessment: Assessment
) -> tuple[list[dict[str, Any]], float, dict[str, Any]]:
    """The rows, of which the model's own has its score; its training score; what blending did."""
    race, weights, score = searched.race, searched.assembly.weights, assessment.score
    entries = [trial_entry(t, race.ledger, metric, weights.get(t, 0.0)) for t in race.trials]
    members, best = [row for row in entries if row["weight"]], ranked(entries, metric)[0]
    train_score = sum(row["weight"] * row["train_score"] for row in members)
    facts = {
        "best_single": {"name": best["name"], "score": best["score"]},
        "blend_gain": (metric.error(best["score"]) - metric.error(score)) * (len(members) > 1),
    }
    if len(members) > 1:
        seconds = round(sum(row["seconds"] for row in members), 3)
        entries.append(entry("blend", score, train_score=train_score, seconds=seconds))
    else:
        members[0]["score"] = score
    entries.append(entry("baseline", assessment.baseline, train_score=assessment.baseline))
    return ranked(entries, metric), train_score, facts
