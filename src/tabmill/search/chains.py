"""A chain runs some steps on some columns, and every column that is left is a feature."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tabmill import selectors, steps
from tabmill.audit.univariate import univariate_scores
from tabmill.kinds import Kind
from tabmill.steps.machinery.base import Learned, Step
from tabmill.steps.machinery.training import Training


class Chain(NamedTuple):
    columns: tuple[str, ...]
    steps: tuple[Step, ...]
    outputs: float
    """About how many features it makes, or for sparse ones how many a row fills."""

    categorical: bool = False
    directions: Mapping[str, int] = {}
    """For a feature, the only way that a prediction may move as it rises."""


class Drop(Step):
    def learn_columns(self, names: list[str], training: Training) -> Learned:
        return Learned(drop=names)


class _KeepBest(Step):
    """Like `SelectByScore`, for categories."""

    count: int = 1

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        assert training.target is not None
        assert training.task is not None
        kinds = dict.fromkeys(names, Kind.CATEGORY)
        scores = univariate_scores(
            training.table, kinds, training.target, training.task, training.groups
        )
        return Learned(drop=sorted(names, key=lambda name: -scores[name])[self.count :])


def chain_of(columns: Iterable[str], *sequence: Step, each: float = 1.0) -> Chain:
    """Each step works on all the columns that reach it."""
    names = tuple(columns)
    for step in sequence:
        step.columns = selectors.everything() if step.columns is None else step.columns
    return Chain(names, sequence, each * len(names))


def added_by(
    columns: Iterable[str], *sequence: Step, then: Iterable[Step] = (), each: float
) -> Chain:
    """Only the columns that `sequence` adds, after the steps `then`."""
    names = tuple(columns)
    return chain_of(names, *sequence, Drop(selectors.named(*names)), *then, each=each)


def on_the_best(count: int, columns: list[str], *sequence: Step, each: float = 1.0) -> Chain:
    """A chain on the columns that score best alone in the fold's own training rows."""
    if len(columns) <= count:
        return chain_of(columns, *sequence, each=each)
    crossing = getattr(sequence[0], "kind", None) == "cross"
    choose = _KeepBest(count=count) if crossing else steps.SelectByScore(k=count)
    chain = chain_of(columns, choose, *sequence)
    return chain._replace(outputs=each * count)


def combine_best(
    columns: list[str], most: int, *sequence: Step, then: Iterable[Step] = ()
) -> Chain:
    count = min(len(columns), most)
    originals = Drop(selectors.named(*columns))
    chain = on_the_best(most, columns if count > 1 else [], *sequence, originals, *then)
    return chain._replace(outputs=count * (count - 1) / 2)
