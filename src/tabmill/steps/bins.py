"""Steps that cut numbers into ranges."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np

from tabmill.core.errors import InputError
from tabmill.kinds import NUMERIC, Kind
from tabmill.plan.levels import level_of
from tabmill.plan.ops.numeric import Bucket, Ramps
from tabmill.plan.table import Column, takes_deferred
from tabmill.ranges import Between, Search
from tabmill.steps.machinery.base import ColumnStep, Learned, TaskName
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods import binners
from tabmill.steps.methods.elbow import curve, elbow
from tabmill.steps.methods.stacked_sample import sample_of

MOST_BINS = 1000
MOST_AUTOMATIC_BINS = 12
_BINNERS: dict[str, type[binners.Binner]] = {
    "uniform": binners.UniformBinner,
    "quantile": binners.QuantileBinner,
    "kmeans": binners.KMeansBinner,
    "tree": binners.TreeBinner,
}


class Bin(ColumnStep):
    """Replace each number by the position of its bin, from 0, or with `labels` by its range.

    The outer bins have no limit, and a value on an edge goes in the bin above it.

    Examples
    --------
    >>> data = pl.DataFrame({"age": [12, 18, 70]})
    >>> steps.Bin(bins=[18, 65], labels=True).fit_transform(data)["age"].to_list()
    ['[-inf, 18)', '[18, 65)', '[65, inf)']
    """

    strategy: Literal["uniform", "quantile", "kmeans", "tree"] = "quantile"
    """Bins of equal width, of equal size, around k-means centres, or at the splits of a decision
    tree, which needs `y`."""

    bins: (
        Annotated[int, Between(2, MOST_BINS), Search(2, 20)] | Literal["auto"] | Sequence[float]
    ) = 5
    """A count, "auto" for the elbow of the error curve, or the edges between the bins."""

    labels: bool = False
    """Whether to give each bin's range as a category, in place of its position."""

    task: TaskName = None
    """The kind of target. By default, it is inferred from `y`."""

    accepts = frozenset({Kind.NUMBER})

    def wants_target(self) -> bool:
        return self.strategy == "tree"

    @takes_deferred
    def learn(self, name: str, column: Column, training: Training) -> Learned:
        if self.strategy == "tree" and training.target is None:
            raise InputError('strategy="tree" needs the target. Call fit(X, y).')
        binner = _BINNERS[self.strategy](column, training)
        curves = []
        if isinstance(self.bins, str):
            counts = range(1, MOST_AUTOMATIC_BINS + 1)
            options = [binner.edges(count) for count in counts]
            errors = [binner.error(edges) for edges in options]
            chosen = max(1, elbow(counts, errors))
            edges = options[chosen]
            curves.append({"column": name, **curve("elbow", counts, errors, chosen)})
        elif isinstance(self.bins, int | np.integer):
            edges = binner.edges(int(self.bins))
        else:
            edges = _given_edges(self.bins)
        bounds = [-np.inf, *edges.tolist(), np.inf]
        facts = {
            "column": name,
            "bin": range(len(edges) + 1),
            "low": bounds[:-1],
            "high": bounds[1:],
            "rows": binner.counts(edges),
        }
        op = Bucket(name, tuple(bounds[1:-1]), range_labels(bounds) if self.labels else ())
        kinds = {name: Kind.CATEGORY} if self.labels else {}
        return Learned([op], facts=[facts], curves=curves, kinds=kinds)


def _given_edges(given: Sequence[float]) -> np.ndarray:
    edges = np.array(given, np.float64)
    if not len(edges) or (edges[1:] <= edges[:-1]).any():
        raise InputError("the edges in bins must rise, such as bins=[18, 30, 65].")
    return edges[np.isfinite(edges)]


def range_labels(bounds: list[float]) -> tuple[str, ...]:
    """Ranges, with as few digits as tell their edges apart."""
    for digits in range(4, 18):
        shown = [level_of(float(f"{bound:.{digits}g}")) for bound in bounds]
        if len(set(shown)) == len(bounds):
            break
    return tuple(f"[{low}, {high})" for low, high in pairwise(shown))


class EncodePiecewise(ColumnStep):
    """Spread each number over at most `bins` outputs, so that a linear model can fit a curve.

    Each output rises from 0 to 1 across one range between quantiles. A constant has none.

    Examples
    --------
    >>> data = pl.DataFrame({"x": [0, 5, 10, 20, 50]})
    >>> steps.EncodePiecewise(bins=2).fit_transform(data).to_dict(as_series=False)
    {'x_piece1': [0.0, 0.5, 1.0, 1.0, 1.0], 'x_piece2': [0.0, 0.0, 0.0, 0.25, 1.0]}
    """

    bins: Annotated[int, Between(1, MOST_BINS), Search(2, 16)] = 8
    """The most outputs for a column. One with few distinct values gets fewer."""

    accepts = NUMERIC
    replaces = True

    @takes_deferred
    def learn(self, name: str, column: Column, training: Training) -> Learned:
        knots = sample_of(column, training.weights).knots(np.arange(self.bins + 1) / self.bins)
        names = tuple([f"{name}_piece{piece}" for piece in range(1, len(knots))])
        if not names:
            return Learned()
        facts = {"column": name, "output": names, "low": knots[:-1], "high": knots[1:]}
        return Learned([Ramps((name,), names, knots)], facts=[facts])
