"""Merge many levels into a few groups that behave alike."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, quoted
from tabmill.kinds import CATEGORICAL, NUMERIC, Kind
from tabmill.parameters import among
from tabmill.plan.levels import tally
from tabmill.plan.ops.dates import LOCAL_PARTS
from tabmill.plan.ops.regroup import Regroup, RegroupTags
from tabmill.plan.table import as_floats
from tabmill.plan.terms import count_terms
from tabmill.ranges import Between
from tabmill.steps.derive import DateParts
from tabmill.steps.encode import pick_commonest
from tabmill.steps.machinery.base import ColumnStep, Learned
from tabmill.steps.machinery.parameters import column_names
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.clustering import Count, Method, cluster_points
from tabmill.steps.methods.group_statistics import STATISTICS, aggregate_groups
from tabmill.steps.methods.matrices import standardise

OTHER = "other"
LARGEST_PROFILE = 100_000_000
"""Entities times periods times statistics."""

TAGS_IN_A_NAME = 3


class _Clusters(ColumnStep):
    k: Count = "silhouette"
    """How many groups to make, or the rule that decides."""

    max_k: Annotated[int, Between(2, 100)] = 10
    """The most groups that a rule tries."""

    method: Method = "kmeans"
    """k-means, or agglomerative clustering with Ward's linkage."""

    seed: Annotated[int, Between(0)] = 0
    """Seeds the step's random draws."""

    def _cluster(
        self, name: str, points: np.ndarray, training: Training
    ) -> tuple[np.ndarray, list[dict[str, Any]]]:
        rng = np.random.default_rng([training.seed, self.seed])
        labels, curves = cluster_points(points, self.method, self.k, self.max_k, rng)
        return labels, [{"column": name, **curve} for curve in curves]


class GroupByClusters(_Clusters):
    """Replace each entity, such as a shop, by the cluster of those whose rows are like its own.

    An entity that training never saw becomes "other".

    Examples
    --------
    >>> data = pl.DataFrame({"shop": ["a", "b", "c"], "sales": [10, 12, 90]})
    >>> steps.GroupByClusters("shop", k=2).fit_transform(data)["shop"].to_list()
    ['cluster 1', 'cluster 1', 'cluster 2']
    """

    using: str | Sequence[str] | None = None
    """The columns that describe an entity. By default, every number."""

    statistics: str | Sequence[str] = "mean"
    """Of mean, median, std, min, max and count."""

    period: str | None = None
    """A column for each of whose levels the statistics are taken apart, to compare shapes."""

    part: str = "month"
    """Which part of `period` gives the levels, if it is a date."""

    accepts = CATEGORICAL

    def chosen(self, training: Training) -> list[str]:
        return [name for name in super().chosen(training) if name != self.period]

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        codes, levels, counts = tally(column)
        order = levels.arg_sort().to_numpy()
        profiles = self._profiles(name, codes, len(levels), training)
        points = np.hstack(profiles or [standardise(np.log(counts[:-1, None]))])
        labels, curves = self._cluster(name, points[order], training)
        groups = "cluster " + pl.Series(labels + 1).cast(pl.String)
        op = Regroup(name, levels.gather(order), groups, OTHER)
        facts = {"column": name, "level": op.levels, "group": groups, "rows": counts[order]}
        return Learned([op], facts=[facts], curves=curves, kinds={name: Kind.CATEGORY})

    def _profile_columns(self, name: str, training: Training) -> list[str]:
        if self.using is None:
            others = [other for other in training.table if other not in (name, self.period)]
            return [other for other in others if training.has_kind(other, NUMERIC)]
        using = column_names("using", self.using, training)
        for other in using:
            if not training.has_kind(other, NUMERIC):
                raise InputError(f"using takes numbers, and {quoted(other)} is not. Encode it.")
        return using

    def _periods(self, training: Training) -> pl.Series | None:
        if self.period is None:
            return None
        column = training.table[column_names("period", self.period, training)[0]]
        if not training.has_kind(self.period, frozenset({Kind.DATE})):
            return column
        parts = DateParts(parts=among("part", self.part, LOCAL_PARTS))
        (made,) = parts.learn(self.period, column, training).training_values().values()
        assert isinstance(made, pl.Series)
        return made

    def _profiles(
        self, name: str, codes: np.ndarray, entities: int, training: Training
    ) -> list[np.ndarray]:
        """For each column and statistic, a row for each entity and a column for each period."""
        statistics = among("statistics", self.statistics, STATISTICS)
        using, periods = self._profile_columns(name, training), self._periods(training)
        when, spans = (0, ()) if periods is None else tally(periods)[:2]
        if entities * len(spans) * len(statistics) * len(using) > LARGEST_PROFILE:
            raise InputError(
                f"{entities:,} levels of {quoted(name)} by {len(spans):,} periods are too many to "
                "compare. Use a coarser period, or fewer columns."
            )
        shape = (entities + 1, len(spans) + 1, len(statistics))
        profiles = []
        for other in using if entities else ():
            values = as_floats(training.table[other])
            table = aggregate_groups(values, codes, shape[0], statistics, training.weights)[
                :-1, None
            ]
            if len(spans):
                cells, count = codes * shape[1] + when, shape[0] * shape[1]
                apart = aggregate_groups(values, cells, count, statistics, training.weights)
                apart = apart.reshape(shape)[:-1, :-1]
                table = np.where(np.isnan(apart), table, apart)
            # One scale for all periods, or a quiet period's noise would count as much as a peak.
            scaled = standardise(table.reshape(-1, shape[2])).reshape(table.shape)
            profiles += list(scaled.transpose(2, 0, 1))
        return profiles


class GroupTags(_Clusters):
    """Rewrite tag lists in terms of groups of tags that occur together.

    A group is named after its commonest tags. A rare or new tag becomes "other".

    Examples
    --------
    >>> data = pl.DataFrame({"cart": ["tea|milk", "tea|milk", "gin|tonic", "gin|tonic"]})
    >>> steps.GroupTags("cart", k=2).fit_transform(data)["cart"].to_list()
    ['milk+tea', 'milk+tea', 'gin+tonic', 'gin+tonic']
    """

    max_tags: Annotated[int, Between(1, 5_000)] = 500
    """Only this many tags, the commonest, are grouped."""

    accepts = frozenset({Kind.TAGS})

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        _, lists, repeats = tally(column)
        found = count_terms(lists, "tags")
        holds = found.matrix.minimum(1)
        rows = repeats @ holds
        kept = pick_commonest(found.terms, rows, rows > 0, self.max_tags)
        kept = kept[found.terms.gather(kept).arg_sort().to_numpy()]
        kept = kept[np.argsort(-rows[kept], kind="stable")]
        tags, rows, holds = found.terms.gather(kept), rows[kept], holds[:, kept]

        together = (holds.T @ holds.multiply(repeats[:, None])).toarray()
        together /= np.sqrt(np.outer(rows, rows))
        points = together / np.linalg.norm(together, axis=1, keepdims=True)
        labels, curves = self._cluster(name, points, training)
        titles = [
            "+".join(tags.filter(labels == label).head(TAGS_IN_A_NAME))
            for label in range(labels.max(initial=-1) + 1)
        ]
        groups = pl.Series(titles, dtype=pl.String).gather(labels)
        facts = {"column": name, "tag": tags, "group": groups, "rows": rows.astype(np.int64)}
        op = RegroupTags(name, tags, groups, OTHER)
        return Learned([op], facts=[facts], curves=curves, kinds={name: Kind.TAGS})
