"""Turns a race's trials into one model, and into predictions that its choices did not flatter."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tabmill.core import clock
from tabmill.plan.context import Context
from tabmill.plan.table import Table
from tabmill.scoring.runner import TreeRunner
from tabmill.scoring.tree import Blend, Node
from tabmill.search.blend import apply_weights
from tabmill.search.candidate import Job
from tabmill.search.race import MOST_COPIES, Race
from tabmill.search.trial import Trial
from tabmill.validation.metrics import Metric

WORTHWHILE_GROWTH = 1.05
GRACE_SECONDS = 0.3
"""Final fits may end this late: a member without one costs five times as much to score."""

TIMED_RECORDS = 30
MOST_FEATURE_CELLS, TIMES_THE_TABLE = 100_000_000, 1.2
"""Past so many cells, a final fit's features may be only so much larger than the table."""


class Ensemble(NamedTuple):
    weights: dict[Trial, float]
    predicted: np.ndarray
    """For the out-of-fold rows, each part's with the weights that the other parts chose."""

    validation_model: Node
    """The blend of the last fold's models."""


def build_blend(race: Race, metric: Metric, most_latency: float | None = None) -> Ensemble:
    trials, out_of_fold = race.finished, race.out_of_fold
    if most_latency is None:
        choose = race.chooser(trials)
    else:
        table = race.runner.training.table
        latencies = [measure_latency(trial.node_of(trial.last), table) for trial in trials]
        choose = race.chooser(trials, latencies, most_latency)
    predictions = [trial.predicted for trial in trials]
    if metric.is_own and not race.fixed_weights and most_latency is None:
        choose = partial(_best_by, metric, out_of_fold.target, predictions, choose)
    predicted = np.empty_like(predictions[0])
    for inside, others in out_of_fold.each_part():
        predicted[inside] = apply_weights([each[inside] for each in predictions], choose(others))
    chosen = zip(trials, choose(out_of_fold.weights).tolist(), strict=True)
    weights = dict(sorted(((t, w) for t, w in chosen if w), key=lambda pair: -pair[1]))
    validation_model = _mixed([t.node_of(t.last) for t in weights], list(weights.values()))
    return Ensemble(weights, predicted, validation_model)


def _best_by(
    metric: Metric,
    target: np.ndarray,
    predictions: Sequence[np.ndarray],
    blend: Callable[[np.ndarray], np.ndarray],
    row_weights: np.ndarray,
) -> np.ndarray:
    """The usual blend or one trial alone, whichever has the least loss by the user's metric."""
    choices = [blend(row_weights), *np.eye(len(predictions))]
    losses = [metric(target, apply_weights(predictions, own), row_weights) for own in choices]
    return choices[int(np.nan_to_num(losses, nan=np.inf).argmin())]


def measure_latency(node: Node, table: Table) -> float:
    """Microseconds to score one cleaned record, as timed here and now."""
    runner, timings = TreeRunner(node), []
    for record in table.take(slice(0, TIMED_RECORDS)).frame().iter_rows(named=True):
        started = clock.now()
        runner.predict_one(record, Context())
        timings.append(clock.now() - started)
    return 1e6 * float(np.median(timings))


def refit_blend(race: Race, weights: dict[Trial, float], *, refit: bool = True) -> Node:
    """Each member fitted again on every row. If time runs out, it keeps its folds' models."""
    nodes = {trial: _from_folds(trial, race) for trial in weights}
    if refit:
        race.progress("Fitting the final model")
        for trial, fitted in race.results(_refits(race, weights)):
            if not fitted.failure:
                nodes[trial] = trial.node_of(fitted)
    return _mixed(list(nodes.values()), list(weights.values()))


class _Refit(NamedTuple):
    trial: Trial
    price: float
    rows: int
    copies: int


def _refits(race: Race, weights: dict[Trial, float]) -> Iterator[tuple[Trial, Job]]:
    """The longest fits start first."""
    budget = race.budget.extended(GRACE_SECONDS)
    planned = _planned_refits(race, list(weights), budget.left() if budget.timed else math.inf)
    _add_copies(planned, race, weights)
    total = sum(refit.price for refit in planned)
    for trial, price, rows, copies in sorted(planned, key=lambda refit: -refit.price):
        candidate = replace(trial.as_fitted, rows=rows if rows < race.rows else None)
        growth = rows / _rows_seen(trial, race)
        stop = None if trial.stop is None else trial.stop_on_more_rows(growth)
        threads = race.threads_for(1 if price > 0.6 * total else len(planned))
        yield trial, Job(candidate.with_copies(copies), None, stop, budget.seconds_left(), threads)


def _rows_seen(trial: Trial, race: Race) -> int:
    return min(race.fold_rows, trial.candidate.rows or race.rows)


def _planned_refits(race: Race, trials: list[Trial], spare: float) -> list[_Refit]:
    """The weightiest members have first call on the time."""
    lone = spare if race.threads_for(1) > 1 else spare / race.pool.slots
    planned = []
    for trial in trials:
        price = race.cost_model.refit(trial, race.fold_rows, race.rows)
        # On a long table, a larger sample is still better than the folds' own.
        share = min(1.0, max(0.8 * min(spare, lone), 0) / price) if trial.candidate.rows else 1.0
        cells = race.rows * race.cost_model.features(trial.candidate)
        if trial.candidate.rows and cells > MOST_FEATURE_CELLS:
            share = min(share, TIMES_THE_TABLE * race.rows * race.cost_model.shape.columns / cells)
        rows = round(share * race.rows)
        if rows >= WORTHWHILE_GROWTH * _rows_seen(trial, race) and share * price <= spare:
            planned.append(_Refit(trial, share * price, rows, trial.as_fitted.copies))
            spare -= share * price
    return planned


def _add_copies(planned: list[_Refit], race: Race, weights: dict[Trial, float]) -> None:
    """Deal out the time that is left, a copy at a time. One fit has only one core."""
    budget = race.budget
    longest = budget.seconds_left() if budget.timed else math.inf
    spare = longest * budget.slots - sum(refit.price for refit in planned)
    for _ in range(MOST_COPIES):
        for place, (trial, price, rows, copies) in enumerate(planned):
            more = price / copies
            is_wanted = copies < race.wanted_copies(trial, weights[trial])
            if is_wanted and more <= spare and price + more <= longest:
                planned[place], spare = _Refit(trial, price + more, rows, copies + 1), spare - more


def replay_blend(race: Race, weights: dict[Trial, float]) -> np.ndarray | None:
    """What another race's blend, with its stops, predicts on this one's folds, if all is fitted."""
    until = race.budget.extended(GRACE_SECONDS)
    jobs = (
        ((trial, fold), Job(trial.as_fitted, fold, trial.stop, until.seconds_left()))
        for trial in weights
        for fold in range(race.folds)
    )
    predicted = np.zeros((len(race.out_of_fold.rows), race.runner.width))
    for (trial, fold), fitted in list(race.results(jobs)):
        if fitted.held is None:
            return None
        own = trial.in_target_units(fitted.held[-1])
        predicted[race.out_of_fold.of_fold(fold)] += weights[trial] * own
    return predicted


def _from_folds(trial: Trial, race: Race) -> Node:
    averaged = race.blends and race.runner.training.times is None
    folds = range(race.folds)[-5 if averaged else -1 :]
    nodes = [trial.node_of(trial.fits[fold]) for fold in folds if trial.fits[fold].node]
    return _mixed(nodes, [1 / len(nodes)] * len(nodes))


def _mixed(nodes: Sequence[Node], weights: Sequence[float]) -> Node:
    return nodes[0] if len(nodes) == 1 else Blend(tuple(nodes), tuple(weights))
