"""Keep the columns that score best. Which ones never depends on their order or their names."""

from typing import Annotated, Literal

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, quoted
from tabmill.core.parallel import each
from tabmill.kinds import CATEGORICAL, NUMERIC, STRINGS
from tabmill.plan.table import Table
from tabmill.ranges import Between, Choice, Search
from tabmill.steps.machinery.base import Learned, Step, TaskName
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods import relevance
from tabmill.steps.methods.correlation import Centred, correlations
from tabmill.steps.methods.ranking import Keep, keep_best, rank_columns, resolve_count

COLUMNS_IN_A_BLOCK = 500
"""Correlations are taken for this many at a time, so that the full matrix is never held."""


class SelectByScore(Step):
    """Keep the `k` columns that score highest in a univariate test against the target.

    Chi-square and mutual information judge categories too. Other columns pass through.

    Examples
    --------
    >>> data = pl.DataFrame({"signal": [1, 2, 8, 9], "noise": [5, 1, 2, 5]})
    >>> steps.SelectByScore(k=1).fit_transform(data, [0, 0, 1, 1]).columns
    ['signal']
    """

    method: Annotated[
        Literal["anova", "fisher", "chi_square", "mutual_information"],
        Choice(("anova", "mutual_information")),
    ] = "anova"
    """The score: ANOVA's F, Fisher's ratio of variances, chi-square or mutual information."""

    k: Keep = 10
    """How many columns to keep, or what share of them."""

    task: TaskName = None
    """The kind of target. By default, it is inferred from `y`."""

    needs_target = True

    @property
    def accepts(self) -> frozenset:  # type: ignore[override]
        return NUMERIC if self.method in ("anova", "fisher") else NUMERIC | CATEGORICAL

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if self.method == "chi_square" and training.has_numeric_target:
            raise InputError('chi_square needs classes. For amounts, use method="anova".')
        if not training.table.height:
            return Learned()
        against, table = relevance.Relevance(training), training.table
        counted = [
            name
            for name in names
            if self.method == "mutual_information"
            or (self.method == "chi_square" and training.has_kind(name, STRINGS))
        ]
        found = each(
            lambda n: self._score_counts(against.crosstab(table[n])), counted, table.height
        )
        scored = dict(zip(counted, found, strict=True))
        numbers = table.select(name for name in names if name not in scored)
        if self.method == "chi_square":
            each(lambda name: _check_counts(name, numbers), list(numbers), table.height)
        for name, variation in against.variations(numbers).items():
            scored[name] = self._score_variation(variation)
        ranked = rank_columns(names, [[scored[name][1] for name in names]], table)
        scores = {name: score for name, (score, _) in scored.items()}
        return keep_best(ranked, resolve_count(self.k, len(names)), "score", scores)

    def _score_counts(self, table: np.ndarray) -> tuple[float, float]:
        """The score, and the merit by which columns are ranked."""
        if self.method == "chi_square":
            return _with_z_score(relevance.chi_square(table), relevance.degrees_of_freedom(table))
        score = relevance.mutual_information(table)
        return score, score

    def _score_variation(self, variation: relevance.Variation) -> tuple[float, float]:
        if self.method == "chi_square":
            return _with_z_score(variation.chi_square, variation.groups - 1)
        score = getattr(variation, self.method)
        return score, score


def _check_counts(name: str, table: Table) -> None:
    if np.count_nonzero(table.floats(name) < 0):
        raise InputError(
            f"chi_square reads numbers as counts, but {quoted(name)} has negative ones. "
            'Put ScaleMinMax or Bin first, or use method="anova".'
        )


def _with_z_score(chi_square: float, freedom: int) -> tuple[float, float]:
    """Wilson and Hilferty's normal score, by which columns of few and many levels compare."""
    if freedom < 1:
        return 0.0, -np.inf
    variance = 2 / (9 * freedom)
    return chi_square, (np.cbrt(chi_square / freedom) - 1 + variance) / np.sqrt(variance)


class SelectUncorrelated(Step):
    """Drop each column whose correlation with one that is kept exceeds `threshold`.

    Preferred are the column closer to the target, if one is given, then the one with fewer gaps,
    then the one that varies more.

    Examples
    --------
    >>> data = pl.DataFrame({"m": [1, 2, 3, 4], "cm": [100, 200, 300, 400], "z": [5, 1, 1, 5]})
    >>> steps.SelectUncorrelated().fit_transform(data).columns
    ['cm', 'z']
    """

    threshold: Annotated[float, Between(0, 1), Search(0.6, 0.99)] = 0.8
    """The largest absolute correlation that two kept columns may have."""

    method: Literal["pearson", "spearman"] = "pearson"
    """Whether to correlate the values ("pearson") or their ranks ("spearman")."""

    accepts = NUMERIC

    def wants_target(self) -> bool:
        return True

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if not (names and training.table.height):
            return Learned()
        ranked, columns = self._rank_by_preference(names, training)
        twins, closeness = np.full(len(names), -1), np.zeros(len(names))
        for start in range(0, len(names), COLUMNS_IN_A_BLOCK):
            so_far = columns.only(slice(start + COLUMNS_IN_A_BLOCK))
            for place, row in enumerate(correlations(so_far, start, training.weights), start):
                strength = np.abs(row[:place]) * (twins[:place] < 0)
                if strength.max(initial=0) > self.threshold:
                    twins[place] = strength.argmax()
                    closeness[place] = row[twins[place]]
        facts = {
            "column": ranked,
            "kept": twins < 0,
            "like": [None if twin < 0 else ranked[twin] for twin in twins],
            "correlation": pl.Series(np.where(twins < 0, np.nan, closeness), nan_to_null=True),
        }
        return Learned(drop=[ranked[i] for i in np.flatnonzero(twins >= 0)], facts=[facts])

    def _rank_by_preference(
        self, names: list[str], training: Training
    ) -> tuple[list[str], Centred]:
        table, against = training.table.select(names), relevance.Relevance(training)
        if self.method == "spearman":
            table = table.with_columns({name: table[name].rank() for name in names})
        variation = against.variations(table)
        found = variation.values()
        merits = [[getattr(one, merit) for one in found] for merit in ("fisher", "rows", "total")]
        ranked = rank_columns(names, merits, table)
        centred = np.zeros((len(names), table.height))
        for name, row in zip(ranked, centred, strict=True):
            if variation[name].total:
                np.subtract(table.floats(name), variation[name].mean, out=row)
        known = np.isfinite(centred)
        if known.all():
            return ranked, Centred(centred.T, None)
        return ranked, Centred(np.where(known, centred, 0).T, known.T)
