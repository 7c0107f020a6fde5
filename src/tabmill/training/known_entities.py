"""Serves entities that training saw with a model of their own, and new ones with another."""

from dataclasses import replace

import numpy as np

from tabmill.audit.entities import Basis, Entities, share_in_groups
from tabmill.audit.leaks import as_argument
from tabmill.core.findings import Finding, FindingKind
from tabmill.kinds import Kind
from tabmill.plan.ops.numeric import Interpolate
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.recipe import Recipe
from tabmill.schema.runtime.checksums import Recognise, differ_only_in_spelling, row_checksums
from tabmill.scoring.tree import Route
from tabmill.search.calibration import scale_bounds
from tabmill.search.result import TrainingResult
from tabmill.search.shape import TableShape
from tabmill.steps.machinery.training import Training
from tabmill.training.columns import in_recipe
from tabmill.training.fingerprints import recogniser
from tabmill.validation.intervals import interval_of
from tabmill.validation.scores import NewRows, Score

RETURNING = 0.1
RECOGNISED = "seen in training"


def with_key_as_levels(training: Training, entities: Entities) -> Training:
    """As an identifier, a key reaches the learners only as pseudonyms."""
    key = _plain_key(training, entities)
    return replace(training, kinds={**training.kinds, **dict.fromkeys(key, Kind.IDENTIFIER)})


def for_new(training: Training, entities: Entities, recipe: Recipe | None) -> Training | None:
    """Without the key, unless the user's recipe names it. None if that leaves nothing."""
    if any(in_recipe(name, recipe) for name in entities.columns):
        return with_key_as_levels(training, entities)
    key = _plain_key(training, entities)
    table = training.table.select(name for name in training.table if name not in key)
    return replace(training, table=table) if table else None


def for_known(training: Training, entities: Entities, codes: np.ndarray) -> Training:
    """Without times, if entities do not come back later: a known one is then no later either."""
    times = training.times
    if times is not None:
        early = times <= np.quantile(times, 2 / 3)
        returning = np.isin(codes[~early], codes[early])
        times = times if returning.sum() > RETURNING * len(returning) else None
    return replace(with_key_as_levels(training, entities), groups=None, times=times)


def _plain_key(training: Training, entities: Entities) -> tuple[str, ...]:
    """The key, unless its words can say something of a new entity too."""
    if entities.basis is not Basis.KEY:
        return ()
    shape = TableShape.of(replace(training, table=training.table.select(entities.columns)))
    return () if shape.wordy else entities.columns


def score_of_both(
    new: TrainingResult, known: TrainingResult, rows: NewRows, codes: np.ndarray
) -> Score:
    """The score of rows like those of training, each predicted by the model that would serve it."""
    assert new.judged_rows is not None
    alone = new.judged.take(np.flatnonzero(np.bincount(codes)[codes[new.judged_rows]] == 1))
    share, weights = share_in_groups(codes), []
    for judged, total in (known.judged, share), (alone, 1 - share):
        own = np.ones(len(judged.target)) if judged.weights is None else judged.weights
        weights.append(own * total / (own.sum() or 1))
    parts = (known.judged.target, alone.target), (known.judged.predicted, alone.predicted), weights
    target, predicted, weighed = map(np.concatenate, parts)
    metric, threshold = new.metric, new.scorer.threshold
    bounds = interval_of(metric, target, predicted, weighed, threshold, crossed=True)
    measured = Score(rows, metric(target, predicted, weighed, threshold), bounds)
    return measured.improved(metric, known.error_left)


def route_entities(
    new: TrainingResult, known: TrainingResult, entities: Entities, table: Table, portable: bool
) -> TrainingResult:
    """`new`, but with `known`'s model and narrower bounds for the entities of `table`."""
    table = table.select(entities.columns)
    is_key = entities.basis is Basis.KEY
    plan = recogniser(table, RECOGNISED, is_key=is_key) if portable else _by_checksums(table)
    scorer = replace(new.scorer, tree=Route(plan, (new.scorer.tree, known.scorer.tree)))
    if scorer.bounds is not None:
        sizes = [np.abs(each.judged.target - each.judged.predicted[:, 0]) for each in (new, known)]
        wide, narrow = (np.quantile(own, 0.9) for own in sizes)
        factor = Interpolate(RECOGNISED, np.arange(2.0), np.array([1, narrow / (wide or 1)]))
        scorer = replace(
            scorer, bounds=scale_bounds(scorer.bounds, replace(plan, ops=(*plan.ops, factor)))
        )
    return replace(new, scorer=scorer, members=new.members + known.members)


def _by_checksums(table: Table) -> Plan:
    columns = list(table.values())
    exact = any(map(differ_only_in_spelling, columns))
    seen = row_checksums(columns, exact)
    if len(columns) == 1:
        seen = seen[columns[0].is_not_null().to_numpy()]
    op = Recognise(tuple(table), (RECOGNISED,), np.unique(seen), exact)
    return Plan(op.inputs, (op,), op.outputs)


def entities_finding(entities: Entities, *, tested: bool) -> Finding:
    score = "validation" if tested else "the score"
    message = f"Rows that {entities.alike} belong together, so {score} is for {entities.new}."
    name = entities.columns[0] if entities.basis in (Basis.KEY, Basis.CONSTANTS) else None
    cure = f" If you expect no new ones, pass --keep {as_argument(name)}." if name else ""
    return Finding(FindingKind.REPEATS, name, message + cure)
