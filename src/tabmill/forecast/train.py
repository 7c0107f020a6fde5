"""Trains a forecaster: reads the past, backtests the learners, and refits their blend."""

from collections.abc import Callable

import numpy as np

from tabmill.core import clock
from tabmill.core.errors import InputError, counted, quoted
from tabmill.core.tasks import REGRESSION
from tabmill.forecast.backtest import Backtest, Blending, rows_by
from tabmill.forecast.examples import backtest_examples, training_examples
from tabmill.forecast.facts import baseline_name, forecast_facts, shift_findings
from tabmill.forecast.features import FeaturePlan
from tabmill.forecast.models import TREND, Fitter, Models
from tabmill.forecast.past import read_past
from tabmill.forecast.runtime.history import RebasingHistory, Rescale
from tabmill.forecast.runtime.ops import HISTORY
from tabmill.forecast.scores import (
    baseline_findings,
    forecast_leaderboard,
    lost_learners,
    training_scores,
)
from tabmill.kinds import Kind
from tabmill.learners.base import OutOfTime
from tabmill.learners.predictors.dense import Constant
from tabmill.options import Options
from tabmill.plan.plan import Plan
from tabmill.schema.cleaned import Cleaned
from tabmill.schema.runtime.target import Target
from tabmill.scoring.scorer import Scorer
from tabmill.scoring.tree import Blend, Member
from tabmill.search.budget import Budget
from tabmill.search.result import Predictions, TrainingResult
from tabmill.tables.cells import Cells
from tabmill.validation.metrics import metric_for
from tabmill.validation.scores import NewRows, Score

MOST_EXAMPLES = 200_000
MOST_BACKTESTED = 150_000
EXAMPLES_IN_A_SECOND = 3_000
FEWEST_EXAMPLES = 5_000
SHARE_FOR_FITTING = 0.85
SHARES_OF_THE_LAST_FIT = 1.5
CONCLUDING_TO_PREPARING = 0.4


def train_forecaster(
    cleaned: Cleaned,
    cells: Cells,
    target: Target,
    values: np.ndarray,
    options: Options,
    budget: Budget,
    progress: Callable[[str], None],
) -> TrainingResult:
    _check(options, target)
    started = clock.now()
    assert options.horizon is not None
    metric = metric_for(REGRESSION, options.metric)
    past = read_past(cleaned, cells, target, values, options)
    if options.holidays and past.panel.frequency.unit == "number":
        raise InputError(f"--holidays needs dates, but {quoted(options.time)} holds numbers.")
    feature_plan = FeaturePlan(past, options.horizon, options.holidays)
    rng = np.random.default_rng(options.seed)
    affordable = budget.seconds_left() * EXAMPLES_IN_A_SECOND
    most = int(np.clip(affordable, FEWEST_EXAMPLES, MOST_EXAMPLES))
    tested, fold = backtest_examples(feature_plan, options.folds, min(most, MOST_BACKTESTED), rng)
    progress(f"Backtesting {counted(options.horizon, past.panel.frequency.noun)} ahead")
    fitter = Fitter(training_examples(feature_plan, most, rng), metric.name, options)

    # What follows the fits grows with the table, as what came before them did.
    budget = budget.share(SHARE_FOR_FITTING).extended(
        -CONCLUDING_TO_PREPARING * (clock.now() - started)
    )
    models = _before_each(fitter, [tested.origins[rows].min() for rows in rows_by(fold)], budget)
    floor = 0.0 if np.nanmin(past.panel.values[:, 0]) >= 0 else None
    backtest = Backtest(tested, fold, models, metric, floor)

    progress("Fitting the whole history")
    blending = backtest.final_blending()
    wanted = [name for name, share in blending.items() if share]
    # Should time run out, the last backtest's models stand in.
    final = models[-1] | _fitted(fitter, wanted, past.panel.latest, budget)
    tree = _tree(backtest, final, blending)
    scorer = _scorer(backtest, tree, target, cells, options.known)
    return _result(backtest, scorer, fitter, final, models[-1], options.seed)


def _check(options: Options, target: Target) -> None:
    if target.task.has_classes:
        raise InputError(
            f"--horizon forecasts numbers, but {quoted(target.name)} was read as classes. If it "
            "holds amounts, pass --task regression; if not, leave out --horizon."
        )
    if target.task is not REGRESSION:
        raise InputError(
            f"--horizon does not apply to a {target.task} task. Leave out --task or --horizon."
        )
    roles = [options.target, options.time, *options.entity, *options.known, *options.drop]
    if twice := [name for at, name in enumerate(roles) if name in roles[:at]]:
        raise InputError(
            f"{quoted(twice[0])} is named twice among --target, --time, --entity, --known and "
            "--drop. Give each column one part."
        )


def _before_each(fitter: Fitter, cuts: list[int], budget: Budget) -> list[Models]:
    """Each fold's models, of the learners that were in time for every fold."""
    names, models = [*fitter.plans, TREND], []
    for done, cut in enumerate(cuts):
        share = budget.share(1 / (len(cuts) - done + SHARES_OF_THE_LAST_FIT))
        models.append(_fitted(fitter, names, cut, share))
        names = list(models[-1])
    return [{name: own[name] for name in names} for own in models]


def _fitted(fitter: Fitter, names: list[str], until: int, budget: Budget) -> Models:
    """Those learners that finished in time. The line goes first, as boosting can stop anywhere."""
    models = {}
    for name in sorted(names, key=fitter.is_booster):
        try:
            models[name] = fitter.fit(name, until, budget)
        except OutOfTime:
            continue
    return {name: models[name] for name in names if name in models}


def _tree(backtest: Backtest, models: Models, blending: Blending) -> Rescale:
    shares = {
        member: share for name, share in blending.items() if share and (member := models[name])
    }
    feature_plan = backtest.examples.feature_plan
    if not shares:
        plan = Plan.passing([feature_plan.ahead])
        shares = {Member((plan,), Constant("identity", np.zeros(1)), np.zeros(1)): 1.0}
    blend = Blend(tuple(shares), tuple(shares.values()))
    return Rescale(
        blend, feature_plan.frame(), backtest.floor, float(backtest.examples.level.mean())
    )


def _scorer(
    backtest: Backtest, tree: Rescale, target: Target, cells: Cells, known: tuple[str, ...]
) -> Scorer:
    feature_plan = backtest.examples.feature_plan
    past, timeline = feature_plan.past, feature_plan.past.timeline
    history = RebasingHistory(
        HISTORY,
        past.panel.tail(feature_plan.reach),
        timeline,
        past.measures,
        past.reading.pruned((*timeline.columns, *past.measures)),
        feature_plan.horizon,
        known,
        tuple(name for name in timeline.entity if cells.frame.schema[name].is_integer()),
        reach=feature_plan.reach,
    )
    return Scorer(feature_plan.reading(), tree, target, None, backtest.bounds(), (history,))


def _result(
    backtest: Backtest, scorer: Scorer, fitter: Fitter, final: Models, last: Models, seed: int
) -> TrainingResult:
    tested, feature_plan = backtest.examples, backtest.examples.feature_plan
    past, origins = feature_plan.past, len(np.unique(tested.origins))
    score, baseline = backtest.score(backtest.predicted), backtest.score(backtest.naive)
    bounds = backtest.interval(seed)
    judged = Predictions(tested.table, tested.target, backtest.predicted[:, None])
    rows = np.flatnonzero(backtest.fold == backtest.fold.max())
    train_scores = training_scores(backtest, scorer, fitter.examples, final)
    return TrainingResult(
        scorer=scorer,
        kinds=dict.fromkeys(tested.table, Kind.NUMBER),
        metric=backtest.metric,
        score=score,
        interval=bounds,
        train_score=train_scores["blend"],
        baseline=baseline,
        baseline_name=baseline_name(feature_plan),
        validation=f"a rolling backtest from {counted(origins, 'origin')}, "
        f"{counted(feature_plan.horizon, feature_plan.frequency.noun)} ahead",
        rows_used=len(past.panel.observed),
        leaderboard=forecast_leaderboard(backtest, fitter, train_scores),
        judged=judged,
        validation_model=_tree(backtest, last, backtest.blendings[-1]),
        unseen=judged.take(rows),
        findings=[
            *baseline_findings(backtest),
            *lost_learners(backtest, fitter),
            *shift_findings(feature_plan),
            *past.findings,
        ],
        forecast=forecast_facts(backtest, scorer),
        scores=[Score(NewRows.LATER, score, bounds)],
    )
