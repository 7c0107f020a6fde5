"""Keep the columns that matter. Which ones never depends on their order or their names."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import polars as pl
from sklearn import config_context
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.inspection import permutation_importance
from sklearn.utils.validation import has_fit_parameter

from tabmill.errors import InputError, quoted
from tabmill.kinds import CATEGORICAL, NUMERIC, STRINGS, Task
from tabmill.learners.base import Problem, Rows
from tabmill.learners.catalog import learner_named
from tabmill.parallel import each
from tabmill.plan.levels import tally
from tabmill.plan.ops.project import Project
from tabmill.plan.program import as_columns
from tabmill.plan.table import Table, as_floats
from tabmill.ranges import Between, Choice, Search
from tabmill.steps import relevance
from tabmill.steps.base import Learned, Step, TaskName
from tabmill.steps.correlation import Centred, correlations
from tabmill.steps.elbow import curve
from tabmill.steps.fitting import quick_fit
from tabmill.steps.matrices import filled, spreads, standardised
from tabmill.steps.training import Training

Keep = Annotated[int, Between(1)] | Annotated[float, Between(0, 1), Search(0.1, 1.0)]
"""A count, or a share."""

Model = Annotated[Any, Choice(("linear", "lightgbm"))]
"""A learner's name, or a scikit-learn estimator."""

COLUMNS_IN_A_BLOCK = 500
ROWS_EXPLAINED = 500
ROWS_SHUFFLED = 2_000


def _count(k: float, columns: int) -> int:
    wanted = k if isinstance(k, int | np.integer) else round(k * columns)
    return min(max(int(wanted), 1), columns)


def _fingerprint(column: pl.Series) -> int:
    is_number = column.dtype.is_numeric() or column.dtype == pl.Boolean
    return zlib.crc32((as_floats(column) if is_number else tally(column).codes).data)


def _ranked(names: Sequence[str], merits: Sequence[Sequence[float]], table: Table) -> list[str]:
    """Best first, by each merit in turn. Ties are settled by what the columns hold."""
    tied = defaultdict(list)
    for name, *merit in zip(names, *merits, strict=True):
        tied[tuple(-float(f"{value:.9e}") for value in merit)].append(name)
    for group in tied.values():
        if len(group) > 1:
            group.sort(key=lambda name: (_fingerprint(table[name]), name))
    return [name for merit in sorted(tied) for name in tied[merit]]


def _keeping(ranked: list[str], count: int, heading: str, scores: dict[str, float]) -> Learned:
    values = [scores[name] for name in ranked]
    places = np.arange(1, len(ranked) + 1)
    return Learned(
        drop=ranked[count:],
        facts=[{"column": ranked, heading: values, "kept": places <= count}],
        curves=[curve(heading, places, values, count - 1)],
    )


class SelectByScore(Step):
    """Keep the `k` columns that each say most about the target.

    Chi-square and mutual information judge categories too. Other columns pass through.
    """

    method: Annotated[
        Literal["anova", "fisher", "chi_square", "mutual_information"],
        Choice(("anova", "mutual_information")),
    ] = "anova"
    k: Keep = 10
    task: TaskName = None

    needs_target = True

    @property
    def accepts(self) -> frozenset:  # type: ignore[override]
        return NUMERIC if self.method in ("anova", "fisher") else NUMERIC | CATEGORICAL

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if self.method == "chi_square" and training.task is Task.REGRESSION:
            raise InputError('chi_square needs classes. For amounts, use method="anova".')
        if not training.table.height:
            return Learned()
        against = relevance.Relevance(training)
        scored = each(lambda name: self._scored(name, against, training), names, against.rows)
        ranked = _ranked(names, [[merit for _, merit in scored]], training.table)
        scores = {name: score for name, (score, _) in zip(names, scored, strict=True)}
        return _keeping(ranked, _count(self.k, len(names)), "score", scores)

    def _scored(
        self, name: str, against: relevance.Relevance, training: Training
    ) -> tuple[float, float]:
        """The score, and the merit by which columns are ranked."""
        column = training.table[name]
        if self.method == "mutual_information":
            score = relevance.mutual_information(against.crosstab(column))
        elif self.method != "chi_square":
            score = getattr(against.variation(column), self.method)
        elif training.has_kind(name, STRINGS):
            table = against.crosstab(column)
            return _with_surprise(relevance.chi_square(table), relevance.freedom(table))
        elif (as_floats(column) < 0).any():
            raise InputError(
                f"chi_square reads numbers as counts, but {quoted(name)} has negative ones. "
                'Put ScaleMinMax or Bin first, or use method="anova".'
            )
        else:
            variation = against.variation(column)
            return _with_surprise(variation.chi_square, variation.groups - 1)
        return score, score


def _with_surprise(chi_square: float, freedom: int) -> tuple[float, float]:
    """Wilson and Hilferty's normal score, by which columns of few and many levels compare."""
    if freedom < 1:
        return 0.0, -np.inf
    variance = 2 / (9 * freedom)
    return chi_square, (np.cbrt(chi_square / freedom) - 1 + variance) / np.sqrt(variance)


class SelectUncorrelated(Step):
    """Drop each column whose correlation with one that is kept exceeds `threshold`.

    Preferred are the column closer to the target, if one is given, then the one with fewer gaps,
    then the one that varies more.
    """

    threshold: Annotated[float, Between(0, 1), Search(0.6, 0.99)] = 0.8
    method: Literal["pearson", "spearman"] = "pearson"

    accepts = NUMERIC

    def wants_target(self) -> bool:
        return True

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if not (names and training.table.height):
            return Learned()
        ranked, columns = self._by_preference(names, training)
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

    def _by_preference(self, names: list[str], training: Training) -> tuple[list[str], Centred]:
        table, against = training.table.select(names), relevance.Relevance(training)
        if self.method == "spearman":
            table = table.with_columns({name: table[name].rank() for name in names})
        found = each(lambda name: against.variation(table[name]), names, table.height)
        merits = [[getattr(one, merit) for one in found] for merit in ("fisher", "rows", "total")]
        ranked, variation = _ranked(names, merits, table), dict(zip(names, found, strict=True))
        centred = np.zeros((len(names), table.height))
        for name, row in zip(ranked, centred, strict=True):
            if variation[name].total:
                np.subtract(as_floats(table[name]), variation[name].mean, out=row)
        known = np.isfinite(centred)
        if known.all():
            return ranked, Centred(centred.T, None)
        return ranked, Centred(np.where(known, centred, 0).T, known.T)


class _ByModel(Step):
    seed: Annotated[int, Between(0)] = 0
    task: TaskName = None

    accepts = NUMERIC
    needs_target = True
    norm: ClassVar[int]
    """How a column's coefficients for several classes combine, as in scikit-learn's own."""

    def _features(self, names: list[str], training: Training) -> tuple[list[str], np.ndarray]:
        """The columns in an order of their own, since a model's fit depends on the order."""
        ordered = _ranked(names, [], training.table)
        return ordered, training.table.select(ordered).matrix()

    def _importances(self, model: Any, features: np.ndarray, training: Training) -> np.ndarray:
        assert training.target is not None and training.task is not None
        if len(training.target) < 2 or np.ptp(training.target) == 0:
            return np.zeros(features.shape[1])
        rng = np.random.default_rng([training.seed, self.seed])
        seed = int(rng.integers(2**31))
        if hasattr(model, "get_params"):
            return _of_estimator(model, filled(features)[0], training, seed, self.norm)
        learner, scaled = learner_named(model), standardised(features).astype(np.float32)
        if learner.needs == "gaps":
            scaled[np.isnan(features)] = np.nan
        width = len(training.classes) if training.task is Task.MULTICLASS else 1
        rows = Rows(scaled, training.target, training.weights)
        problem = Problem(rows, training.task, width, seed=seed)
        some = scaled[rng.permutation(len(scaled))[:ROWS_EXPLAINED]]
        typical = np.zeros(features.shape[1], np.float32)
        return quick_fit(learner, problem).contributions(some, typical).values.std(axis=0).sum(0)


def _of_estimator(
    model: Any, features: np.ndarray, training: Training, seed: int, norm: int
) -> np.ndarray:
    fitted = clone(model)
    if getattr(fitted, "random_state", 0) is None:
        fitted.set_params(random_state=seed)
    weighted = training.weights is not None and has_fit_parameter(fitted, "sample_weight")
    fitted.fit(
        features, training.target, **({"sample_weight": training.weights} if weighted else {})
    )
    if hasattr(fitted, "coef_"):
        return np.linalg.norm(np.atleast_2d(fitted.coef_), norm, axis=0)
    if hasattr(fitted, "feature_importances_"):
        return fitted.feature_importances_
    most = min(ROWS_SHUFFLED, len(features))
    shuffled = permutation_importance(
        fitted, features, training.target, n_repeats=2, random_state=seed, max_samples=most
    )
    return shuffled.importances_mean


class SelectByModel(_ByModel):
    """Keep the columns on which one fitted model leans most."""

    model: Model = "lightgbm"
    k: Keep | None = None
    """By default, those whose importance is at least the mean."""

    norm = 1

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if not names:
            return Learned()
        ordered, features = self._features(names, training)
        importances = self._importances(self.model, features, training)
        ranked = [ordered[i] for i in np.argsort(-importances, kind="stable")]
        count = int((importances >= min(importances.mean(), importances.max())).sum())
        count = count if self.k is None else _count(self.k, len(names))
        return _keeping(ranked, count, "importance", dict(zip(ordered, importances, strict=True)))


class SelectRecursive(_ByModel):
    """Fit a model, drop the columns that it leans on least, and repeat until `k` are left."""

    model: Model = "linear"
    k: Keep = 0.5
    pace: Annotated[int, Between(1)] | Annotated[float, Between(0, 1)] = 0.05
    """How many columns go in each round, or what share of those left."""

    norm = 2

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if not names:
            return Learned()
        ordered, features = self._features(names, training)
        count, left, gone = _count(self.k, len(names)), np.arange(len(names)), list[int]()
        last = np.zeros(len(names))
        while True:
            last[left] = self._importances(self.model, features[:, left], training)
            weakest = left[np.argsort(last[left], kind="stable")]
            if len(left) == count:
                break
            gone += weakest[: min(_count(self.pace, len(left)), len(left) - count)].tolist()
            left = np.setdiff1d(left, gone)
        ranked = [ordered[i] for i in reversed([*gone, *weakest])]
        return _keeping(ranked, count, "importance", dict(zip(ordered, last, strict=True)))


class ProjectPCA(Step):
    """Replace columns by their principal components: pc1, pc2… A gap counts as the mean."""

    components: (
        Annotated[int, Between(1)] | Annotated[float, Between(0, 1), Search(0.7, 0.999)] | None
    ) = 0.95
    """A count, or the share of the variance to keep. None keeps all."""

    scale: bool = False
    """Standardise first, as columns in different units need."""

    accepts = NUMERIC
    replaces = True

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if not names:
            return Learned()
        centred, means = filled(np.array([as_floats(training.table[name]) for name in names]).T)
        centred -= means
        scales = spreads(centred, means) if self.scale else np.ones(len(names))
        scales[scales == 0] = 1
        if self.scale:
            centred /= scales
        axes, shares = self._axes(centred)
        outputs = tuple(f"pc{number}" for number in range(1, len(axes) + 1))
        op = Project(tuple(names), outputs, means, axes.T / scales[:, None])
        kept = np.cumsum(shares)
        facts = {
            "component": list(outputs),
            "variance_share": shares[: len(axes)],
            "cumulative": kept[: len(axes)],
            "strongest_column": [names[i] for i in np.abs(axes).argmax(axis=1)],
        }
        return Learned(
            [op],
            facts=[facts],
            curves=[curve("variance kept", np.arange(1, len(kept) + 1), kept, len(axes) - 1)],
            values=lambda: dict(zip(outputs, as_columns((axes @ centred.T).T), strict=True)),
        )

    def _axes(self, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The axes to keep, and the share of the variance along each that was worked out."""
        is_count = isinstance(self.components, int | np.integer)
        count = _count(self.components or 1, min(centred.shape)) if is_count else None
        if not (centred[:100].any() or centred.any()):
            return np.eye(count or 1, centred.shape[1]), np.zeros(count or 1)
        with config_context(assume_finite=True):
            fitted = PCA(count, random_state=0).fit(centred)
        shares = fitted.explained_variance_ratio_
        if self.components is not None and not is_count:
            count = int(np.searchsorted(np.cumsum(shares), self.components - 1e-12)) + 1
        return fitted.components_[:count], shares
