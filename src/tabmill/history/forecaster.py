"""Trains a forecaster: reads the past, backtests the learners, and refits their blend."""

import time
from collections.abc import Callable

import numpy as np

from tabmill.cleaning.cleaned import Cleaned
from tabmill.errors import InputError, counted, quoted
from tabmill.history.backtest import Backtest, Blending, rows_by
from tabmill.history.examples import backtests, lessons
from tabmill.history.facts import baseline_name, history_facts, shift_findings
from tabmill.history.features import Blueprint
from tabmill.history.models import TREND, Fitter, Models
from tabmill.history.past import read_past
from tabmill.history.standing import leaderboard, training_scores, verdict
from tabmill.kinds import Kind, Task
from tabmill.learners.base import OutOfTime
from tabmill.options import Options
from tabmill.plan.ops.history import HISTORY
from tabmill.plan.plan import Plan
from tabmill.predictors.dense import Constant
from tabmill.scoring.history import RebasingHistory, Rescale
from tabmill.scoring.scorer import Scorer
from tabmill.scoring.target import Target
from tabmill.scoring.tree import Blend, Member
from tabmill.search.outcome import Judged, Outcome
from tabmill.tables.cells import Cells
from tabmill.validation.metrics import metric_for
from tabmill.validation.scores import NewRows, Score

MOST_LESSONS = 200_000
MOST_BACKTESTED = 150_000
LESSONS_IN_A_SECOND = 3_000
FEWEST_LESSONS = 5_000
SHARE_FOR_FITTING = 0.85
SHARES_OF_THE_LAST_FIT = 1.5
CONCLUDING_TO_PREPARING = 0.4


def train_forecaster(
    cleaned: Cleaned,
    cells: Cells,
    target: Target,
    values: np.ndarray,
    options: Options,
    deadline: float,
    progress: Callable[[str], None],
) -> Outcome:
    _check(options, target)
    started = time.monotonic()
    assert options.horizon is not None
    metric = metric_for(Task.REGRESSION, options.metric)
    past = read_past(cleaned, cells, target, values, options)
    if options.holidays and past.panel.frequency.unit == "number":
        raise InputError(f"--holidays needs dates, but {quoted(options.time)} holds numbers.")
    blueprint = Blueprint(past, options.horizon, options.holidays)
    rng = np.random.default_rng(options.seed)
    affordable = (deadline - time.monotonic()) * LESSONS_IN_A_SECOND
    most = int(np.clip(affordable, FEWEST_LESSONS, MOST_LESSONS))
    tested, fold = backtests(blueprint, options.folds, min(most, MOST_BACKTESTED), rng)
    progress(f"Backtesting {counted(options.horizon, past.panel.frequency.noun)} ahead")
    fitter = Fitter(lessons(blueprint, most, rng), metric.name, options)

    # What follows the fits grows with the table, as what came before them did.
    now = time.monotonic()
    until = now + SHARE_FOR_FITTING * (deadline - now) - CONCLUDING_TO_PREPARING * (now - started)
    models = _before_each(fitter, [tested.origins[rows].min() for rows in rows_by(fold)], until)
    floor = 0.0 if np.nanmin(past.panel.values[:, 0]) >= 0 else None
    backtest = Backtest(tested, fold, models, metric, floor)

    progress("Fitting the whole history")
    blending = backtest.final_blending()
    wanted = [name for name, share in blending.items() if share]
    # Should time run out, the last backtest's models stand in.
    final = models[-1] | _fitted(fitter, wanted, past.panel.latest, until)
    tree = _tree(backtest, final, blending)
    scorer = _scorer(backtest, tree, target, cells, options.known)
    return _outcome(backtest, scorer, fitter, final, models[-1], options.seed)


def _check(options: Options, target: Target) -> None:
    if target.task is not Task.REGRESSION:
        raise InputError(
            f"--horizon forecasts numbers, but {quoted(target.name)} was read as classes. If it "
            "holds amounts, pass --task regression; if not, leave out --horizon."
        )
    roles = [options.target, options.time, *options.entity, *options.known, *options.drop]
    if twice := [name for at, name in enumerate(roles) if name in roles[:at]]:
        raise InputError(
            f"{quoted(twice[0])} is named twice among --target, --time, --entity, --known and "
            "--drop. Give each column one part."
        )


def _before_each(fitter: Fitter, cuts: list[int], deadline: float) -> list[Models]:
    """Each fold's models, of the learners that were in time for every fold."""
    names, models = [*fitter.plans, TREND], []
    for done, cut in enumerate(cuts):
        now = time.monotonic()
        share = (deadline - now) / (len(cuts) - done + SHARES_OF_THE_LAST_FIT)
        models.append(_fitted(fitter, names, cut, now + share))
        names = list(models[-1])
    return [{name: own[name] for name in names} for own in models]


def _fitted(fitter: Fitter, names: list[str], until: int, deadline: float) -> Models:
    """Those learners that finished in time. The line goes first, as boosting can stop anywhere."""
    models = {}
    for name in sorted(names, key=lambda name: name != "linear"):
        try:
            models[name] = fitter.fit(name, until, deadline)
        except OutOfTime:
            continue
    return {name: models[name] for name in names if name in models}


def _tree(backtest: Backtest, models: Models, blending: Blending) -> Rescale:
    shares = {
        member: share for name, share in blending.items() if share and (member := models[name])
    }
    blueprint = backtest.examples.blueprint
    if not shares:
        plan = Plan.passing([blueprint.ahead])
        shares = {Member((plan,), Constant("identity", np.zeros(1)), np.zeros(1)): 1.0}
    blend = Blend(tuple(shares), tuple(shares.values()))
    return Rescale(blend, blueprint.frame(), backtest.floor, float(backtest.examples.level.mean()))


def _scorer(
    backtest: Backtest, tree: Rescale, target: Target, cells: Cells, known: tuple[str, ...]
) -> Scorer:
    blueprint = backtest.examples.blueprint
    past, timeline = blueprint.past, blueprint.past.timeline
    history = RebasingHistory(
        HISTORY,
        past.panel.tail(blueprint.reach),
        timeline,
        past.measures,
        past.reading.pruned((*timeline.columns, *past.measures)),
        blueprint.horizon,
        known,
        tuple(name for name in timeline.entity if cells.frame.schema[name].is_integer()),
        reach=blueprint.reach,
    )
    return Scorer(blueprint.reading(), tree, target, None, backtest.spread(), (history,))


def _outcome(
    backtest: Backtest, scorer: Scorer, fitter: Fitter, final: Models, last: Models, seed: int
) -> Outcome:
    tested, blueprint = backtest.examples, backtest.examples.blueprint
    past, origins = blueprint.past, len(np.unique(tested.origins))
    score, baseline = backtest.score(backtest.predicted), backtest.score(backtest.naive)
    bounds = backtest.interval(seed)
    judged = Judged(tested.table, tested.target, backtest.predicted[:, None])
    rows = np.flatnonzero(backtest.fold == backtest.fold.max())
    train_scores = training_scores(backtest, scorer, fitter.examples, final)
    return Outcome(
        scorer=scorer,
        kinds=dict.fromkeys(tested.table, Kind.NUMBER),
        metric=backtest.metric.name,
        score=score,
        interval=bounds,
        train_score=train_scores["blend"],
        baseline=baseline,
        baseline_name=baseline_name(blueprint),
        validation=f"a rolling backtest from {counted(origins, 'origin')}, "
        f"{counted(blueprint.horizon, blueprint.frequency.noun)} ahead",
        rows_used=len(past.panel.observed),
        leaderboard=leaderboard(backtest, fitter, train_scores),
        judged=judged,
        witness=_tree(backtest, last, backtest.blendings[-1]),
        unseen=judged.take(rows),
        findings=[*verdict(backtest), *shift_findings(blueprint), *past.findings],
        details={"history": history_facts(backtest, scorer), "columns": past.reasons},
        scores=[Score(NewRows.LATER, score, bounds)],
    )
