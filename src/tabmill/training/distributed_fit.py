"""After a search on a sample, fits its booster again on every row, across a cluster."""

import time
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import cycle
from typing import Any

import lightgbm
import numpy as np

from tabmill.core.cluster import Cluster
from tabmill.core.errors import InputError
from tabmill.core.findings import Finding, FindingKind
from tabmill.core.memory import in_units, memory_limit
from tabmill.learners.base import Dataset, Problem
from tabmill.learners.lightgbm import LightGBM, parameters_for, predictor_of
from tabmill.learners.predictors.base import Matrix
from tabmill.plan.context import Context
from tabmill.plan.plan import Plan
from tabmill.plan.table import as_floats, side_by_side
from tabmill.related.runtime.matching import match_sides
from tabmill.schema.runtime.inputs import match_columns
from tabmill.scoring.tree import Blend, Member
from tabmill.search.candidate import JobResult
from tabmill.search.fold_runner import feature_means
from tabmill.search.run import SearchResult
from tabmill.search.trial import Trial
from tabmill.steps.machinery.training import Training
from tabmill.tables.rows import rows_of
from tabmill.training.reading import Source

ATTEMPTS = 2
MINUTES_FOR_A_PEER = 5
SECONDS_HOLDING_A_THREAD = 1
CELLS_IN_A_PART = 4_000_000


def beyond_the_sample(
    searched: SearchResult, source: Source, cluster: Cluster | None
) -> tuple[SearchResult, Finding]:
    """The search's result, on all rows if that can be, and a finding that says which."""
    assert source.whole is not None
    boosters = [t for t in searched.ensemble.weights if isinstance(t.candidate.learner, LightGBM)]
    ending = _obstacle(searched, source, cluster, boosters)
    if cluster and not ending:
        searched.race.progress("Fitting the booster on all rows")
        try:
            searched, rows = _with_booster(searched, source, cluster, boosters[0])
            searched.rows_in_final_fit = rows
            ending = f"The final booster then learned from all {rows:,} usable rows."
        except KeyboardInterrupt:
            searched, ending = replace(searched, interrupted=True), "The rest was interrupted."
        # Whatever befalls the cluster, the sample's model is still worth saving.
        except Exception as failure:
            cause = failure.message if isinstance(failure, InputError) else failure
            ending = f"Fitting on all rows failed, so the model is the sample's: {cause}"
    message = (
        f"Training on all {source.rows:,} rows needs about {in_units(source.whole.size)} of memory "
        f"and the limit is {in_units(memory_limit())}, so the search and the scores use a sample "
        f"of {len(source.values):,}. {ending}"
    )
    return searched, Finding(FindingKind.SAMPLE, None, message)


def _obstacle(
    searched: SearchResult, source: Source, cluster: Cluster | None, boosters: list[Trial]
) -> str:
    options = source.options
    if cluster is None:
        return "To learn from every row, give more memory, or a cluster with --scheduler."
    if searched.interrupted:
        return "The search was interrupted."
    if not boosters:
        return "Only LightGBM can learn from every row, and it lost. Try --learners lightgbm."
    ruled_out = {
        "--segment": options.segment,
        "--balance": options.balance,
        "a recipe that resamples": options.recipe and options.recipe.resamples,
        "a share as --test": isinstance(options.test, float),
    }
    causes = [name for name, given in ruled_out.items() if given]
    return f"To learn from every row, train without {' and '.join(causes)}." if causes else ""


def _with_booster(
    searched: SearchResult, source: Source, cluster: Cluster, trial: Trial
) -> tuple[SearchResult, int]:
    runner, candidate = searched.race.runner, replace(trial.candidate, rows=None)
    # The sample keeps its cross-fitted features; the encoders never saw the other rows.
    plans, problem = runner.features(candidate)
    trend = runner.trend(candidate, None)
    growth = source.rows / min(searched.race.fold_rows, trial.candidate.rows or source.rows)
    sample = problem.rows
    settings = {**trial.last.settings, "rounds": int(trial.stop_on_more_rows(growth))}

    def parts() -> Iterator[Dataset]:
        yield from _cut_up(sample)
        for features, rows in _unsampled(source, plans, trend.column if trend else None):
            if runner.in_logs(candidate) and rows.target is not None:
                rows = replace(rows, target=rows.target.clip(runner.target.min()))
            yield from _cut_up(runner.to_learn(features, rows, candidate, trend))

    for attempt in range(1, ATTEMPTS + 1):
        try:
            booster, count = _fitted(cluster.client, problem, settings, parts())
            break
        # A lost worker takes its rows with it, and its peers fail in many ways.
        except Exception as failure:
            _reset_networks(cluster.client)
            if attempt == ATTEMPTS or isinstance(failure, InputError):
                raise
    member = Member(plans, predictor_of(booster, problem), feature_means(sample.features))
    node = trial.node_of(JobResult(trend.around(member) if trend else member))
    if len(searched.ensemble.weights) > 1:
        assert isinstance(searched.node, Blend)
        members = zip(searched.ensemble.weights, searched.node.parts, strict=True)
        node = replace(searched.node, parts=tuple(node if t is trial else n for t, n in members))
    return replace(searched, node=node), count


def _unsampled(
    source: Source, plans: tuple[Plan, ...], time: str | None
) -> Iterator[tuple[Matrix, Training]]:
    assert source.whole is not None
    options = source.options
    needed = [name for plan in plans for name in plan.inputs]
    reading = source.cleaned.reading.pruned(
        dict.fromkeys(filter(None, [*needed, options.weight, time]))
    )
    sides = match_sides(source.sides, options.related)
    if options.weight:
        sampled = as_floats(source.cleaned.table[options.weight])
        usual_weight = sampled[sampled > 0].mean()
    before = 0
    for batch in source.whole.batches():
        cells = rows_of(batch, source.whole.unsampled(batch, before))
        before += batch.frame.height
        table = reading.run(match_columns(cells, reading.inputs), Context(sides))
        values = source.target.in_cells(cells)
        weights = as_floats(table[options.weight]) / usual_weight if options.weight else None
        times = as_floats(table[time].to_physical()) if time else None
        known = ~np.isnan(values) & (True if weights is None else weights > 0)
        usable = np.flatnonzero(known & (True if times is None else ~np.isnan(times)))
        if len(usable):
            rows = Training(table, values, weights=weights, times=times).take(usable)
            pieces = [plan.run(rows.table).matrix(np.float32) for plan in plans]
            yield side_by_side(pieces, np.float32, sparse=False), rows


def _cut_up(rows: Dataset) -> Iterator[Dataset]:
    """Into at least a few parts, so that every worker gets some."""
    count = min(4 + rows.features.size // CELLS_IN_A_PART, len(rows.target))
    features, target, weights = rows.features, rows.target, rows.weights_or_ones()
    for start in range(count):
        part = slice(start, None, count)
        yield Dataset(features[part].copy(), target[part].astype(np.float64), weights[part].copy())


def _fitted(
    client: Any, problem: Problem, settings: dict[str, Any], parts: Iterator[Dataset]
) -> tuple[Any, int]:
    import dask.array
    from lightgbm.dask import DaskLGBMRegressor

    sent = []
    for worker, rows in zip(cycle(sorted(client.nthreads())), parts):
        arrays = list(map(np.asarray, rows))
        futures = client.scatter(arrays, workers=[worker], hash=False)
        sent.append(
            [
                dask.array.from_delayed(future, array.shape, array.dtype)
                for future, array in zip(futures, arrays, strict=True)
            ]
        )
    features, target, weights = map(dask.array.concatenate, zip(*sent, strict=True))
    own = dict(settings)
    rounds = own.pop("rounds")
    parameters = parameters_for(problem, own)
    del parameters["num_threads"]
    # The classifier numbers classes on each worker by those that it sees; the regressor does not.
    model = DaskLGBMRegressor(
        client=client, n_estimators=rounds, time_out=MINUTES_FOR_A_PEER, **parameters
    )
    # LightGBM prints its progress where the command's JSON goes.
    with warnings.catch_warnings(), redirect_stdout(None):
        warnings.filterwarnings("ignore", "Parameter n_jobs will be ignored")
        model.fit(features, target, weights, categorical_feature=list(problem.categorical))
    return model.booster_, len(target)


def _reset_networks(client: Any) -> None:
    """A failed fit leaves its dead connections in a worker's thread, where later fits find them."""
    resets = [
        client.submit(_reset_network, workers=[worker], allow_other_workers=True, pure=False)
        for worker, threads in client.nthreads().items()
        for _ in range(threads)
    ]
    client.gather(resets)


def _reset_network() -> None:
    lightgbm.Booster.__new__(lightgbm.Booster).free_network()
    # This makes the worker's other resets take its other threads.
    time.sleep(SECONDS_HOLDING_A_THREAD)
