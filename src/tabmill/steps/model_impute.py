"""Fill each column's gaps from the other columns."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import polars as pl

from tabmill.core.tasks import BINARY, MULTICLASS, REGRESSION
from tabmill.kinds import CATEGORICAL, NUMERIC, STRINGS
from tabmill.learners.base import Dataset, Learner, Problem
from tabmill.learners.catalog import learner_named
from tabmill.plan.context import Context
from tabmill.plan.levels import tally
from tabmill.plan.op import Op
from tabmill.plan.ops.predict import Clue, Predict, features_of
from tabmill.plan.table import Table, as_floats, given_to
from tabmill.ranges import Between, Choice
from tabmill.steps.encode import pick_commonest
from tabmill.steps.machinery.base import Learned, Step
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.fitting import quick_fit
from tabmill.steps.methods.matrices import standardise
from tabmill.steps.methods.weighted_sample import WeightedSample
from tabmill.steps.missing import Impute

FEWEST_ROWS = 10
MOST_ROWS = 30_000
"""A model is fitted for each column with gaps, so each sees only a sample."""

MOST_CLASSES = 20
MOST_CLUES = 40
MOST_LEVELS = {"codes": 250, "indicators": 30}
ROWS_THAT_RANK_CLUES = 2_000
"""In a wide table, a sample of this size picks the columns that a column's model reads."""

FEWEST_ROWS_TO_VALIDATE = 100
ROWS_PER_VALIDATION_ROW = 5


class ImputeWithModel(Step):
    """Predict each column's missing cells from the other columns, least missing first.

    Later columns use the filled values of earlier ones. A column that is complete in training, or
    has too few values to learn from, gets its median or mode.

    Examples
    --------
    >>> rooms = [1, 2, 3] * 20
    >>> data = pl.DataFrame({"rooms": [3, *rooms], "beds": [None, *rooms]})
    >>> round(steps.ImputeWithModel(model="linear").fit_transform(data)["beds"][0], 1)
    3.0
    """

    model: Annotated[Any, Choice(("linear", "lightgbm"))] = "lightgbm"
    """A learner's name, or a scikit-learn estimator."""

    seed: Annotated[int, Between(0)] = 0
    """Seeds the step's random draws."""

    accepts = NUMERIC | CATEGORICAL

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        filler = _ColumnModels(learner_named(self.model), training, self.seed)
        table, ops, methods = training.table, list[Op](), []
        names = sorted(names, key=lambda name: table[name].null_count())
        missing = [table[name].null_count() for name in names]
        for name in names:
            op: Op | None = filler.fit_column(name, table) if table[name].has_nulls() else None
            methods.append("median or mode" if op is None else filler.learner.name)
            ops.append(op or Impute().learn(name, table[name], training).ops[0])
            given = given_to(ops[-1].apply, [table.columns[source] for source in ops[-1].inputs])
            filled = ops[-1].apply(given, Context())
            table = table.with_columns({name: filled[0]})
        facts = {
            "column": names,
            "missing": missing,
            "filled_by": methods,
            "from": [", ".join(op.inputs[1:]) for op in ops],
        }
        return Learned(ops, facts=[facts], values=table.select(names).columns)


class _ColumnModels:
    """Fits the model of one column at a time."""

    def __init__(self, learner: Learner, training: Training, seed: int) -> None:
        self.learner, self.training = learner, training
        self.dense = not learner.accepts_missing
        self.rng = np.random.default_rng([training.seed, seed])
        self.usable = [n for n in training.table if training.has_kind(n, NUMERIC | CATEGORICAL)]
        self._clues: dict[str, Clue] = {}
        self._sample: np.ndarray | None = None

    def fit_column(self, name: str, table: Table) -> Predict | None:
        answers, classifies, target = self._read_target(name)
        known = np.isfinite(target)
        if self.training.weights is not None:
            known &= self.training.weights > 0
        rows = self.rng.permutation(np.flatnonzero(known))[:MOST_ROWS]
        if len(rows) < FEWEST_ROWS or len(set(answers)) < 2 or not (others := self._others(name)):
            return None
        clues = tuple(map(self._clue, others))
        numbers = self._numbers(others, table, rows)
        task = BINARY if len(answers) == 2 else MULTICLASS
        weights = None if self.training.weights is None else self.training.weights[rows]
        problem = Problem(
            Dataset(features_of(numbers, clues, dense=self.dense), target[rows], weights),
            task if classifies else REGRESSION,
            width=len(answers) if len(answers) > 2 else 1,
            categorical=tuple(
                i for i, clue in enumerate(clues) if clue.levels is not None and not self.dense
            ),
            seed=int(self.rng.integers(2**31)),
        )
        predictor = quick_fit(self.learner, _split_off_validation(problem))
        return Predict((name, *others), (name,), clues, self.dense, predictor, answers, classifies)

    def _read_target(self, name: str) -> tuple[tuple[Any, ...], bool, np.ndarray]:
        """The possible answers, whether they are classes, and each row's, with NaN for none."""
        column = self.training.table[name]
        if self.training.has_kind(name, STRINGS):
            classes = _common_levels(column, MOST_CLASSES)
            return tuple(classes), True, Clue(levels=classes).numbers(column)
        values, sample = as_floats(column), WeightedSample(column)
        low, high = sample.ends
        if not ((sample.values == low) | (sample.values == high)).all():
            return (low, high), False, values
        answers = (bool(low), bool(high)) if column.dtype == pl.Boolean else (low, high)
        return answers, True, np.where(np.isfinite(values), values == high, np.nan)

    def _clue(self, name: str) -> Clue:
        if name not in self._clues:
            column = self.training.table[name]
            if self.training.has_kind(name, STRINGS):
                most = MOST_LEVELS["indicators" if self.dense else "codes"]
                self._clues[name] = Clue(levels=_common_levels(column, most))
            else:
                sample = WeightedSample(column)
                self._clues[name] = Clue(sample.mean, sample.deviation or 1.0)
        return self._clues[name]

    def _numbers(self, names: list[str], table: Table, rows: np.ndarray) -> np.ndarray:
        return np.array([self._clue(n).numbers_at(table.columns[n], rows) for n in names]).T

    def _others(self, name: str) -> list[str]:
        """The columns to predict from: in a wide table, those most correlated with this one."""
        if len(self.usable) <= MOST_CLUES or name not in self.usable:
            return [other for other in self.usable if other != name][:MOST_CLUES]
        if self._sample is None:
            table = self.training.table
            rows = self.rng.permutation(table.height)[:ROWS_THAT_RANK_CLUES]
            self._sample = standardise(self._numbers(self.usable, table, rows))
        closeness = np.abs(self._sample[:, self.usable.index(name)] @ self._sample)
        closest = np.sort(np.argsort(-closeness, kind="stable")[:MOST_CLUES])
        return [self.usable[position] for position in closest if self.usable[position] != name]


def _common_levels(column: pl.Series, most: int) -> pl.Series:
    _, levels, counts = tally(column)
    return levels.gather(pick_commonest(levels, counts[:-1], counts[:-1] > 0, most)).sort()


def _split_off_validation(problem: Problem) -> Problem:
    """Hold some rows out, so that a column which the others say nothing of gets a plain model."""
    count = len(problem.rows.target)
    if count < FEWEST_ROWS_TO_VALIDATE:
        return problem

    def part(rows: slice) -> Dataset:
        features, target, weights = problem.rows
        return Dataset(features[rows], target[rows], None if weights is None else weights[rows])

    held = count // ROWS_PER_VALIDATION_ROW
    return replace(problem, rows=part(slice(held, None)), validation=part(slice(held)))
