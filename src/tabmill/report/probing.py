"""What a model depends on, and how: its answers to unseen rows with one column changed."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tabmill.core import clock
from tabmill.core.losses import probability_of_truth
from tabmill.core.sampling import sample_rows
from tabmill.facts.model import Effect
from tabmill.kinds import Kind
from tabmill.plan.context import Context
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.report.groups import GROUPABLE, MISSING, ORDERED, OTHERS, groups_of, positions
from tabmill.report.wording import to_datetime
from tabmill.scoring.contributions import origins
from tabmill.scoring.runner import TreeRunner
from tabmill.scoring.tree import Member
from tabmill.search.result import TrainingResult
from tabmill.validation.metrics import Metric

SHUFFLED_ROWS = 24_000
SHUFFLED_CELLS = 20_000_000
CELLS_IN_A_BATCH = 4_000_000
FEWEST_ROWS_A_COLUMN = 100
FEWEST_COLUMNS = 20
MOST_SHUFFLES = 5
SCREENING_ROWS = 2_000

MICROSECONDS_TO_SHUFFLE, MICROSECONDS_FOR_EFFECTS = 800_000, 300_000
FEWEST_ROWS_IF_DEAR = 10
"""A model that is dear to score is probed on as many rows as those times allow, or on these."""

TIMED_ROWS = 200

MOST_EFFECTS = 8
EFFECT_POINTS = 10
EFFECT_ROWS = 70
FEWEST_EFFECT_ROWS = 15
FEWEST_ROWS_OF_A_LEVEL = 5


class Swap(NamedTuple):
    """The unseen rows at `rows`, with one column's values taken from those at `donors`."""

    column: str | None
    rows: np.ndarray
    donors: np.ndarray


class ShuffleLoss(NamedTuple):
    """What shuffling a column costs: in the metric, and in each class's own probability."""

    column: str
    overall: float
    by_class: list[float]


class Probe:
    """Permutation importance and partial dependence, of the validation model on held-out rows."""

    def __init__(self, result: TrainingResult, effort: float, deadline: float) -> None:
        self.result, self.unseen, self.effort = result, result.unseen, effort
        self.task = result.scorer.target.task
        self.runner = TreeRunner(result.validation_model)
        self.parts = _parts_of_columns(result.scorer.reading, self.runner.program.inputs)
        members = (node for node in self.runner.slots if isinstance(node, Member))
        # Training does not load the tree engine, so here trees cost their whole work.
        costs = (max(m.predictor.cost(), m.predictor.tree_work(explain=False)) for m in members)
        self._rows_a_microsecond = min(effort / (1 + sum(costs)), self._pace_to_meet(deadline))

    def _pace_to_meet(self, deadline: float) -> float:
        """The rows for each nominal microsecond with which probing ends in time, as timed here."""
        if deadline == math.inf:
            return math.inf
        rows = self.unseen.table.take(slice(0, TIMED_ROWS))
        self.runner.predict(rows.take(slice(0, 1)), Context())
        started = clock.now()
        self.runner.predict(rows, Context())
        now = clock.now()
        affordable = rows.height * max(deadline - now, 0) / max(now - started, 1e-9)
        return affordable / (MICROSECONDS_TO_SHUFFLE + MICROSECONDS_FOR_EFFECTS)

    def _affordable(self, microseconds: float) -> int:
        """How many rows may be predicted for a part that nominally takes so long."""
        return int(self._rows_a_microsecond * microseconds)

    @property
    def metric(self) -> Metric:
        return self.result.metric.smooth(self.task)

    def main_part(self, column: str) -> tuple[str, Kind]:
        """The cleaned column that stands for one of the user's, and its kind."""
        name = column if column in self.unseen.table else self.parts[column][0]
        return name, Kind(self.result.kinds.get(name, Kind.TEXT))

    def importance(self) -> list[ShuffleLoss]:
        """How much worse the score gets with each column shuffled, the greatest loss first."""
        if not self.parts:
            return []
        height, width = self.unseen.table.height, len(self.runner.program.inputs)
        allowed = int(self.effort * min(SHUFFLED_ROWS, SHUFFLED_CELLS // width))
        affordable = self._affordable(MICROSECONDS_TO_SHUFFLE)
        allowed = min(allowed, affordable)
        if_dear = max(FEWEST_ROWS_IF_DEAR, affordable // (FEWEST_COLUMNS + 1))
        fewest = min(FEWEST_ROWS_A_COLUMN, height, if_dear)
        columns = self._screened(max(FEWEST_COLUMNS, allowed // fewest - 1))
        a_column = max(fewest, allowed // (len(columns) + 1))
        rows, weights = self._stratified(a_column)
        shuffles = min(MOST_SHUFFLES, max(1, a_column // height))
        rng = np.random.default_rng(0)
        donors = np.concatenate([rng.permutation(height)[: len(rows)] for _ in range(shuffles)])
        swaps = [Swap(column, np.tile(rows, shuffles), donors) for column in columns]
        intact, *shuffled = self._predict([Swap(None, rows, rows), *swaps])
        target, weights = np.tile(self.unseen.target[rows], shuffles), np.tile(weights, shuffles)
        before = self._errors(target, np.tile(intact, (shuffles, 1)), weights)
        losses = []
        for column, predicted in zip(columns, shuffled, strict=True):
            overall, *by_class = np.nan_to_num(self._errors(target, predicted, weights) - before)
            losses.append(ShuffleLoss(column, overall, by_class))
        return sorted(losses, key=lambda loss: -loss.overall)

    def _errors(self, target: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The metric's error, then for each class the mean probability given to the others."""
        overall = self.metric.error(self.metric(target, predicted, weights))
        if not self.task.has_classes:
            return np.array([overall])
        classes, codes = len(self.result.scorer.target.classes), target.astype(np.intp)
        wrong = np.bincount(codes, 1 - probability_of_truth(target, predicted), classes)
        return np.append(overall, wrong / np.maximum(np.bincount(codes, minlength=classes), 1))

    def _stratified(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows among which a rare class is well represented, and weights that undo the choice."""
        target = self.unseen.target
        by_class = self.task.has_classes and len(np.unique(target)) <= most
        strata = target if by_class else np.zeros(len(target))
        members = sorted((np.flatnonzero(strata == code) for code in np.unique(strata)), key=len)
        weights = np.zeros(len(target))
        for done, rows in enumerate(members):
            taken = rows[sample_rows(len(rows), max(1, most // (len(members) - done)))]
            weights[taken] = len(rows) / len(taken)
            most -= len(taken)
        rows = np.flatnonzero(weights)
        given = 1.0 if self.unseen.weights is None else self.unseen.weights[rows]
        return rows, weights[rows] * given

    def _screened(self, most: int) -> list[str]:
        """Where there are too many columns to shuffle, those that the predictions follow best."""
        if len(self.parts) <= most:
            return list(self.parts)
        judged = self.result.judged
        rows = sample_rows(judged.table.height, SCREENING_ROWS)
        table, predicted = judged.table.take(rows), judged.predicted[rows]
        centred = predicted - predicted.mean(axis=0)
        by_chance = centred.var(axis=0).sum()

        def explained(column: str) -> float:
            name, kind = self.main_part(column)
            if kind not in GROUPABLE:
                return np.inf
            groups = groups_of(table[name], kind, 4 if kind in ORDERED else 20)
            between = sum(groups.sums(values) @ groups.means(values) for values in centred.T)
            return between - by_chance * (len(groups.labels) - 1)

        return sorted(self.parts, key=explained, reverse=True)[:most]

    def effects(self, ranked: Sequence[str]) -> list[Effect]:
        """The mean prediction with each main column set, in every row, to one value at a time."""
        shown = (column for column in ranked if self.main_part(column)[1] in GROUPABLE)
        grids: dict[str, dict[Any, int]] = {}
        for column in shown:
            if len(grids) < MOST_EFFECTS and len(grid := self._grid(column)) > 1:
                grids[column] = grid
        points = max(sum(map(len, grids.values())), 1)
        affordable = max(
            FEWEST_ROWS_IF_DEAR // 2, self._affordable(MICROSECONDS_FOR_EFFECTS) // points
        )
        rows = self._spread(
            min(max(FEWEST_EFFECT_ROWS, int(EFFECT_ROWS * self.effort)), affordable)
        )
        predicted = self._predict(
            [
                Swap(column, rows, np.full(len(rows), donor))
                for column, grid in grids.items()
                for donor in grid.values()
            ]
        )
        return [
            Effect(
                column=column,
                kind=self.main_part(column)[1].value,
                values=list(grid),
                predicted=np.transpose([next(predicted).mean(axis=0) for _ in grid]).tolist(),
            )
            for column, grid in grids.items()
        ]

    def _spread(self, most: int) -> np.ndarray:
        """Rows evenly spaced by prediction, so that a few have the mean of them all."""
        order = self.unseen.predicted[:, 0].argsort(kind="stable")
        count = min(most, len(order))
        return order[((np.arange(count) + 0.5) * len(order) / count).astype(np.intp)]

    def _grid(self, column: str) -> dict[Any, int]:
        """Typical values, each with a row that holds it and so also holds its companions."""
        name, kind = self.main_part(column)
        if kind not in ORDERED:
            groups = groups_of(self.unseen.table[name], kind, EFFECT_POINTS, FEWEST_ROWS_OF_A_LEVEL)
            firsts = np.unique(groups.codes, return_index=True)[1]
            return {
                label: int(row)
                for label, row, rows in zip(groups.labels, firsts, groups.sums(), strict=True)
                if label != OTHERS and (label != MISSING or rows >= FEWEST_ROWS_OF_A_LEVEL)
            }
        values = positions(self.unseen.table[name])
        order = values.argsort(kind="stable")[: np.isfinite(values).sum()]
        steps = np.linspace(0.02, 0.98, EFFECT_POINTS if len(order) else 0)
        return {
            to_datetime(values[row]) if kind is Kind.DATE else values[row]: int(row)
            for row in order[(steps * len(order)).astype(np.intp)]
        }

    def _predict(self, swaps: Sequence[Swap]) -> Iterator[np.ndarray]:
        """Each swap's predictions. A call has a fixed cost, so many swaps share one."""
        inputs = self.runner.program.inputs
        cells = max((len(swap.rows) * len(inputs) for swap in swaps), default=1)
        size = max(1, CELLS_IN_A_BATCH // cells)
        for start in range(0, len(swaps), size):
            batch = swaps[start : start + size]
            predicted = self.runner.predict(self._swapped(batch), Context())
            yield from np.split(predicted, np.cumsum([len(swap.rows) for swap in batch])[:-1])

    def _swapped(self, swaps: Sequence[Swap]) -> Table:
        table = self.unseen.table.select(self.runner.program.inputs)
        moved = [self.parts[swap.column] if swap.column is not None else [] for swap in swaps]
        changed = {}
        for name in dict.fromkeys(name for names in moved for name in names):
            rows = [
                s.donors if name in names else s.rows for s, names in zip(swaps, moved, strict=True)
            ]
            changed[name] = table[name].gather(np.concatenate(rows))
        rest = table.select(name for name in table if name not in changed)
        every = np.concatenate([swap.rows for swap in swaps])
        return Table({**rest.take(every).columns, **changed}, len(every))


def _parts_of_columns(reading: Plan, used: Sequence[str]) -> dict[str, list[str]]:
    """The model's inputs that come from each of the user's columns."""
    sources = origins(reading)
    parts: dict[str, list[str]] = {}
    for name in used:
        for column in sources.get(name) or (name,):
            parts.setdefault(column, []).append(name)
    return parts
