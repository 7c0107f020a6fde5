"""A fold's rows on their way through the steps."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tabmill.learners.predictors.base import Matrix
from tabmill.plan.context import Context
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.search.chains import Chain
from tabmill.search.constraints import Constraints
from tabmill.search.shape import TableShape
from tabmill.steps.machinery.base import Learned, Step
from tabmill.steps.machinery.training import Training


@dataclass(frozen=True)
class PreparedFold:
    """A fold's rows after some steps."""

    plan: Plan
    training: Training
    held: Table
    constraints: Constraints
    learned_by_step: tuple[tuple[str, Learned], ...] = ()

    def after(self, step: Step, name: str = "") -> "PreparedFold":
        plan, training, learned_by_step = step.prepare(self.training)
        held = plan.run(self.held, Context(training.sides)) if self.held.height else self.held
        taught = [(name, learned) for _, learned in learned_by_step if name]
        learned = (*self.learned_by_step, *taught)
        return PreparedFold(self.plan.then(plan), training, held, self.constraints, learned)

    def narrowed(self, columns: tuple[str, ...]) -> "PreparedFold":
        training = replace(self.training, table=self.training.table.select(columns))
        held = self.held.select(columns) if self.held.height else self.held
        return PreparedFold(self.plan.pruned(columns), training, held, self.constraints)

    @cached_property
    def shape(self) -> TableShape:
        """A monotone column, and all that is made of it, is kept from the sets of features."""
        training, (monotone, bins, _) = self.training, self.constraints
        self.constraints.check(self.plan)
        barred = self.constraints.barred(self.plan) if monotone else ()
        free = training.table.select(name for name in training.table if name not in barred)
        shape = self.constraints.narrowed(TableShape.of(replace(training, table=free)))
        shape.monotone = {name: way for name, way in monotone.items() if name in training.table}
        shape.bins = bins
        return shape


class FeatureBlock(NamedTuple):
    """Some of a model's features."""

    plan: Plan
    fit: Matrix
    held: Matrix
    categorical: bool
    directions: Mapping[str, int]


def build_block(stage: PreparedFold, chain: Chain) -> FeatureBlock:
    stage = stage.narrowed(chain.columns)
    for step in chain.steps:
        stage = stage.after(step)
    fit = stage.training.table.matrix(np.float32, sparse=True)
    held = stage.held.matrix(np.float32, sparse=True) if stage.held.height else fit[:0]
    return FeatureBlock(stage.plan.pruned(), fit, held, chain.categorical, chain.directions)


def categorical_positions(pieces: list[FeatureBlock]) -> tuple[int, ...]:
    is_code = [piece.categorical for piece in pieces for _ in piece.plan.outputs]
    return tuple(np.flatnonzero(is_code).tolist())


def monotone_positions(pieces: list[FeatureBlock]) -> dict[int, int]:
    directions = (piece.directions.get(name) for piece in pieces for name in piece.plan.outputs)
    return {place: direction for place, direction in enumerate(directions) if direction}
