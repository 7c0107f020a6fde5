"""States a search's result: the final scorer, its score and the evidence."""

from itertools import pairwise
from typing import Any

import numpy as np

from tabmill.audit.verdicts import against_baseline
from tabmill.kinds import Task
from tabmill.learners.base import Dataset, Problem
from tabmill.learners.baseline import best_constant
from tabmill.options import Options
from tabmill.plan.plan import Plan
from tabmill.schema.runtime.target import Target
from tabmill.scoring.scorer import ConformalBounds, Scorer
from tabmill.search.calibration import fit_bounds, widen_with_time
from tabmill.search.decisions import Decisions, decide
from tabmill.search.explore import helpful_features
from tabmill.search.leaderboard import entry, rank, trial_entry
from tabmill.search.result import Predictions, TrainingResult
from tabmill.search.run import SearchResult
from tabmill.validation.metrics import Metric
from tabmill.validation.out_of_fold import OutOfFold
from tabmill.validation.scores import Assessment, all_scores, assess


def finalise(
    searched: SearchResult, reading: Plan, target: Target, metric: Metric, options: Options
) -> TrainingResult:
    """Every figure comes from the same rows and predictions, at the model's own threshold."""
    race, ensemble = searched.race, searched.ensemble
    runner, out_of_fold, training = race.runner, race.out_of_fold, race.runner.training
    leader = next(iter(ensemble.weights))
    final = ensemble.predicted if race.blends or options.segment else leader.predicted
    decisions = decide(out_of_fold, ensemble.predicted, final, target.task, metric, options)

    def judged(entries: slice) -> Predictions:
        weights = None if training.weights is None else out_of_fold.weights[entries]
        table = training.table.take(out_of_fold.rows[entries])
        return Predictions(
            table, out_of_fold.target[entries], decisions.predicted[entries], weights
        )

    entries = _typical_repeat(out_of_fold, runner.splits.repeats, decisions, metric)
    once, rows = judged(entries), out_of_fold.rows[entries]
    every_row = Dataset(np.empty((len(runner.target), 0)), runner.target, training.weights)
    problem = Problem(every_row, target.task, target.width, absolute_error=runner.absolute_error)
    constant = best_constant(problem).tolist()
    groups = None if training.groups is None else training.groups[rows]
    # A model rests on its groups, not its rows, so a final fit on more of them differs more.
    few_groups = groups is not None and 2 * len(np.unique(groups)) < len(groups)
    assessment = assess(
        metric,
        once.target,
        once.predicted,
        out_of_fold.weights[entries],
        decisions.threshold,
        groups,
        constant,
        crossed=race.folds > 1 or few_groups,
        periods=None if training.times is None else out_of_fold.folds[entries],
    )
    leaderboard, train_score, facts = _leaderboard(searched, metric, assessment)
    details = searched.details | facts
    details |= all_scores(target.task, target.by_code, *once[1:], decisions.threshold)
    details |= {
        "baseline_prediction": constant,
        "threshold_rule": decisions.rule,
        "features": helpful_features(ensemble.weights),
    }
    errors = _conformal_bounds(searched, once, rows) if target.task is Task.REGRESSION else None
    return TrainingResult(
        Scorer(reading, decisions.calibrate(searched.node), target, decisions.threshold, errors),
        dict(training.kinds),
        metric.name,
        assessment.score,
        assessment.interval,
        train_score,
        assessment.baseline,
        _baseline_name(target.task, runner.absolute_error),
        runner.splits.description,
        len(runner.target),
        leaderboard,
        once,
        decisions.calibrate(ensemble.validation_model),
        judged(out_of_fold.of_fold(race.folds - 1)),
        list(runner.stage(leader.candidate, None).lessons) if options.recipe else [],
        searched.findings + against_baseline(metric, assessment),
        details,
        judged_rows=rows,
    )


def _typical_repeat(
    out_of_fold: OutOfFold, count: int, decisions: Decisions, metric: Metric
) -> slice:
    """Of repeated folds, the round whose score is nearest the mean. It has each row once."""
    ends = np.append(0, out_of_fold.ends)[:: len(out_of_fold.ends) // count]
    repeats = [slice(start, end) for start, end in pairwise(ends)]
    if len(repeats) == 1:
        return repeats[0]
    target, predicted, weights = out_of_fold.target, decisions.predicted, out_of_fold.weights
    scores = np.array(
        [metric(target[own], predicted[own], weights[own], decisions.threshold) for own in repeats]
    )
    return repeats[int(np.abs(scores - scores.mean()).argmin())]


def _conformal_bounds(
    searched: SearchResult, judged: Predictions, rows: np.ndarray
) -> ConformalBounds:
    runner, predicted = searched.race.runner, judged.predicted[:, 0]
    found = fit_bounds(judged.target, predicted)
    times, column = runner.training.times, runner.setup.time
    if times is None or column is None:
        return found
    origins = np.array([times[fold.fit].max() for fold in runner.splits.folds])
    ahead = times[rows] - origins[searched.race.out_of_fold.folds]
    errors = (judged.target - predicted) / found.size(predicted, judged.table)
    return widen_with_time(found, errors, ahead, runner.training, column)


def _baseline_name(task: Task, absolute_error: bool) -> str:
    if task is not Task.REGRESSION:
        return "the same answer for every row"
    return "always the median" if absolute_error else "always the mean"


def _leaderboard(
    searched: SearchResult, metric: Metric, assessment: Assessment
) -> tuple[list[dict[str, Any]], float, dict[str, Any]]:
    """The rows, of which the model's own has its score; its training score; what blending did."""
    race, weights, score = searched.race, searched.ensemble.weights, assessment.score
    entries = [trial_entry(t, race.out_of_fold, metric, weights.get(t, 0.0)) for t in race.trials]
    members, best = [row for row in entries if row["weight"]], rank(entries, metric)[0]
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
    return rank(entries, metric), train_score, facts
