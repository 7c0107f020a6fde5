"""Even out the classes of the training rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import numpy as np
import polars as pl

from tabmill.core.errors import InputError
from tabmill.core.parallel import each
from tabmill.kinds import CATEGORICAL, NUMERIC, Kind
from tabmill.plan.levels import factorize
from tabmill.plan.table import as_floats
from tabmill.ranges import Between, Search
from tabmill.steps.machinery.base import RowStep, TaskName
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.nearest import nearest

ROUNDING_SLACK = 1e-9


def copy_rows(training: Training, rows: np.ndarray) -> Training:
    """These rows. Copies of one row share a group, so that none is used to predict another."""
    taken = training.take(rows)
    if training.groups is None and np.bincount(rows).max(initial=0) > 1:
        return replace(taken, groups=rows)
    return taken


class _Balance(RowStep):
    ratio: Annotated[float, Between(0.001, 1), Search(0.1, 1.0)] = 1.0
    """The size of the smallest class afterwards, as a share of the largest."""

    task: TaskName = None
    """The kind of target. By default, it is inferred from `y`."""

    seed: Annotated[int, Between(0)] = 0
    """Seeds the step's random draws."""

    needs_target = True

    def _generator(self, training: Training) -> np.random.Generator:
        return np.random.default_rng([training.seed, self.seed])

    def _members(self, training: Training) -> list[np.ndarray]:
        """The rows of each class that has any."""
        assert training.target is not None
        if training.has_numeric_target:
            raise InputError(
                "it balances classes, but the target holds amounts. Leave the step out, or pass "
                'task="multiclass" if the numbers are classes.'
            )
        return [np.flatnonzero(training.target == code) for code in _present(training.target)]

    def _shortfalls(
        self, training: Training, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each small class's rows, and the positions among them to repeat, as evenly as can be."""
        classes = self._members(training)
        wanted = int(self.ratio * max(map(len, classes), default=0) + ROUNDING_SLACK)
        for rows in classes:
            if len(rows) < wanted:
                rounds, rest = divmod(wanted - len(rows), len(rows))
                extra = rng.choice(len(rows), rest, replace=False, shuffle=False)
                yield rows, np.append(np.tile(np.arange(len(rows)), rounds), np.sort(extra))


def _present(target: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.bincount(target.astype(np.intp, copy=False)))


class Undersample(_Balance):
    """Balance the classes by leaving out training rows of the larger ones at random.

    Examples
    --------
    >>> data = pl.DataFrame({"x": [1, 2, 3, 4, 5, 6]})
    >>> rows, y = steps.Undersample().fit_resample(data, [0, 0, 0, 0, 1, 1])
    >>> y.tolist()
    [0, 0, 1, 1]
    """

    def resample(self, names: list[str], training: Training) -> Training:
        rng, classes = self._generator(training), self._members(training)
        most = int(min(map(len, classes), default=0) / self.ratio + ROUNDING_SLACK)
        kept = np.zeros(training.table.height, bool)
        for rows in classes:
            fits = len(rows) <= most
            kept[rows if fits else rng.choice(rows, most, replace=False, shuffle=False)] = True
        return training.take(np.flatnonzero(kept))


class Oversample(_Balance):
    """Balance the classes by repeating training rows of the smaller ones.

    Copies of a row share a group, so that none is used to predict another.

    Examples
    --------
    >>> data = pl.DataFrame({"x": [1, 2, 3, 9]})
    >>> rows, y = steps.Oversample().fit_resample(data, [0, 0, 0, 1])
    >>> rows["x"].to_list()
    [1, 2, 3, 9, 9, 9]
    """

    def resample(self, names: list[str], training: Training) -> Training:
        shortfalls = self._shortfalls(training, self._generator(training))
        return _with_copies(training, [rows[repeated] for rows, repeated in shortfalls])


def _with_copies(training: Training, added: list[np.ndarray]) -> Training:
    return copy_rows(training, np.concatenate([np.arange(training.table.height), *added]))


class Smote(_Balance):
    """Balance the classes with synthetic rows, each between a row and a neighbour of its class.

    Numbers among `columns` are interpolated. Flags, categories, dates, text and gaps are those of
    the row itself, so each keeps its share.

    Examples
    --------
    >>> data = pl.DataFrame({"x": [1, 2, 3, 4, 50, 60]})
    >>> rows, y = steps.Smote().fit_resample(data, [0, 0, 0, 0, 1, 1])
    >>> rows["x"].to_list()
    [1, 2, 3, 4, 50, 60, 56, 57]
    """

    neighbours: Annotated[int, Between(1, 100), Search(1, 10)] = 5
    """How many of a row's nearest others its partner is drawn from."""

    def resample(self, names: list[str], training: Training) -> Training:
        rng, table = self._generator(training), training.table
        numbers = {n: as_floats(table[n]) for n in names if training.has_kind(n, NUMERIC)}
        levels = [table[name] for name in names if training.has_kind(name, CATEGORICAL)]
        starts, ends = [], []
        for rows, repeated in self._shortfalls(training, rng):
            points = np.array([values[rows] for values in numbers.values()]).reshape(-1, len(rows))
            codes = [factorize(column.gather(rows))[0] for column in levels]
            near = rows[nearest(points.T, codes, self.neighbours)]
            starts.append(rows[repeated])
            ends.append(near[repeated, rng.integers(near.shape[1], size=len(repeated))])
        if not starts:
            return training
        start, end = np.concatenate(starts), np.concatenate(ends)
        along = rng.random(len(start))
        amounts = [
            name
            for name, values in numbers.items()
            if training.has_kind(name, frozenset({Kind.NUMBER})) and not _is_flag(values)
        ]

        def extended(name: str) -> pl.Series:
            made = _interpolate(numbers[name], start, end, along)
            # A tree could tell synthetic rows from real ones by their fractions.
            return _append(table[name], np.rint(made) if _is_whole(numbers[name]) else made)

        made = dict(zip(amounts, each(extended, amounts, len(start)), strict=True))
        rest = table.select(name for name in table if name not in made)
        after = _with_copies(replace(training, table=rest), starts)
        return replace(after, table=after.table.with_columns(made).select(table))


def _is_flag(values: np.ndarray) -> bool:
    """Whether there are at most two values, as in a flag even after scaling."""
    return not ((values > np.fmin.reduce(values)) & (values < np.fmax.reduce(values))).any()


def _is_whole(values: np.ndarray) -> bool:
    return not (values > np.floor(values)).any()


def _interpolate(
    values: np.ndarray, start: np.ndarray, end: np.ndarray, along: np.ndarray
) -> np.ndarray:
    own, step = values.take(start), values.take(end)
    with np.errstate(invalid="ignore", over="ignore"):
        step -= own
    step[~np.isfinite(step)] = 0
    step *= along
    step += own
    return step


def _append(column: pl.Series, values: np.ndarray) -> pl.Series:
    added = pl.Series(values, nan_to_null=column.has_nulls())
    return pl.concat([column, added.cast(column.dtype, strict=False)], rechunk=False)
