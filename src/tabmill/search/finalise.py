"""States a search's result: the final scorer, its score and the evidence."""

from itertools import pairwise

import numpy as np
from msgspec import UNSET

from tabmill.audit.verdicts import check_baseline
from tabmill.options import Options
from tabmill.plan.plan import Plan
from tabmill.schema.runtime.target import Target
from tabmill.scoring.scorecard import Card
from tabmill.scoring.scorer import ConformalBounds, Scorer
from tabmill.search.blueprint import member_plans
from tabmill.search.calibration import fit_bounds, widen_with_time
from tabmill.search.decisions import Decisions, decide
from tabmill.search.explore import helpful_features
from tabmill.search.leaderboard import Entry, leaderboard, rank, trial_entry
from tabmill.search.result import BestSingle, Details, Predictions, TrainingResult, Validated
from tabmill.search.run import SearchResult
from tabmill.validation.intervals import lead_over
from tabmill.validation.metrics import Metric
from tabmill.validation.out_of_fold import OutOfFold
from tabmill.validation.scores import NewRows, Score, assess


def finalise(
    searched: SearchResult, reading: Plan, target: Target, metric: Metric, options: Options
) -> TrainingResult:
    """Every figure comes from the same rows and predictions, at the model's own threshold."""
    race, ensemble = searched.race, searched.ensemble
    runner, out_of_fold, training = race.runner, race.out_of_fold, race.runner.training
    leader = next(iter(ensemble.weights))
    final = ensemble.predicted if race.blends or options.segment else leader.predicted
    # A scorecard's points are its probability, so nothing may come after them.
    calibrates = Card.of(searched.node) is None
    decisions = decide(
        out_of_fold, ensemble.predicted, final, target.task, metric, options, calibrates=calibrates
    )

    def judged(entries: slice) -> Predictions:
        weights = None if training.weights is None else out_of_fold.weights[entries]
        table = training.table.take(out_of_fold.rows[entries])
        return Predictions(
            table, out_of_fold.target[entries], decisions.predicted[entries], weights
        )

    typical = _typical_repeat(out_of_fold, runner.splits.repeats, decisions, metric)
    once, rows = judged(typical), out_of_fold.rows[typical]
    loss = runner.setup.loss
    constant = target.task.baseline(runner.target, training.weights, target.width, loss).tolist()
    groups = None if training.groups is None else training.groups[rows]
    # A model rests on its groups, not its rows, so a final fit on more of them differs more.
    few_groups = groups is not None and 2 * len(np.unique(groups)) < len(groups)
    assessment = assess(
        metric,
        once.target,
        once.predicted,
        out_of_fold.weights[typical],
        decisions.threshold,
        groups,
        constant,
        crossed=race.folds > 1 or few_groups,
        periods=None if training.times is None else out_of_fold.folds[typical],
    )
    weights = ensemble.weights
    entries = [trial_entry(t, out_of_fold, metric, weights.get(t, 0.0)) for t in race.trials]
    best = rank(entries, metric)[0]
    train_score = sum(entry.weight * (entry.train_score or 0) for entry in entries if entry.weight)
    model = Entry("blend", assessment.score, train_score)
    baseline = Entry("baseline", assessment.baseline, assessment.baseline)
    gain = metric.error(best.score or 0) - metric.error(assessment.score)
    details = Details(
        best_single=BestSingle(best.name, best.score),
        blend_gain=gain * (len(weights) > 1),
        threshold_rule=decisions.rule,
        features=helpful_features(weights),
        segments=searched.segments or UNSET,
        rows_in_final_fit=searched.rows_in_final_fit or UNSET,
        baseline_prediction=constant,
    )
    if searched.rival is not None:
        rival = decide(out_of_fold, searched.rival, searched.rival, target.task, metric, options)
        ours, theirs = (
            metric.on(once.target, d.predicted[typical], d.threshold) for d in (decisions, rival)
        )
        details.default_search = lead_over(
            metric, ours, theirs, out_of_fold.weights[typical], groups
        )
    error_left = 1.0 if searched.interrupted else race.error_left
    measured = Score(NewRows.LIKE_TRAINING, assessment.score, assessment.interval)
    _, score, interval = measured.improved(metric, error_left)
    details.validation_score = assessment.score if error_left < 1 else UNSET
    errors = _conformal_bounds(searched, once, rows) if not target.task.has_classes else None
    return TrainingResult(
        Scorer(reading, decisions.calibrate(searched.node), target, decisions.threshold, errors),
        dict(training.kinds),
        metric,
        score,
        interval,
        train_score,
        assessment.baseline,
        target.task.baseline_name(loss),
        runner.splits.description,
        len(runner.target),
        leaderboard(entries, model, baseline, metric),
        once,
        decisions.calibrate(ensemble.validation_model),
        judged(out_of_fold.of_fold(race.folds - 1)),
        list(runner.stage(leader.candidate, None).learned_by_step) if options.recipe else [],
        searched.findings + check_baseline(metric, assessment),
        details,
        searched.tuned,
        judged_rows=rows,
        validated=Validated(rows if training.origins is None else training.origins[rows], once),
        members=[member_plans(weights)],
        error_left=error_left,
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
