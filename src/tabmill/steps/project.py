"""Principal components."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Annotated

import numpy as np
from scipy.linalg import eigh
from sklearn import config_context
from sklearn.decomposition import PCA

from tabmill.core.parallel import each, one_blas_thread
from tabmill.kinds import NUMERIC
from tabmill.plan.ops.project import Project
from tabmill.plan.program import as_columns
from tabmill.plan.stacks import in_batches
from tabmill.plan.table import Table, stack_floats
from tabmill.ranges import Between, Search
from tabmill.steps.machinery.base import Learned, Step
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.elbow import curve
from tabmill.steps.methods.matrices import fill_gaps, standard_deviations
from tabmill.steps.methods.ranking import resolve_count

WIDEST_COVARIANCE, WIDEST_ON_ONE_THREAD = 1000, 500
TALL = 10
"""With this many rows for each column, any other solver takes far longer."""

SMALLEST_PRECISE_SHARE = 1e-6
"""Covariances are squares, so they lose the digits of a component with less variance than this."""


def _centre_columns(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The columns less their means, with 0 for gaps, and those means. Each is copied only once."""
    columns, centred = list(table.columns.values()), np.empty((table.height, len(table)), order="F")

    def centre(positions: Sequence[int]) -> np.ndarray:
        some = slice(positions[0], positions[-1] + 1)
        values, means = fill_gaps(stack_floats(columns[some]).T)
        np.subtract(values, means, out=centred[:, some])
        return means

    batches = list(in_batches(range(len(columns)), table.height))
    return centred, np.concatenate(each(centre, batches, table.height))


class ProjectPCA(Step):
    """Replace columns by their principal components: pc1, pc2… A gap counts as the mean.

    Examples
    --------
    >>> data = pl.DataFrame({"a": [0, 3, 6], "b": [0, 4, 8]})
    >>> steps.ProjectPCA(components=1).fit_transform(data)["pc1"].round(2).to_list()
    [-5.0, 0.0, 5.0]
    """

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
        centred, means = _centre_columns(training.table.select(names))
        scales = standard_deviations(centred, means) if self.scale else np.ones(len(names))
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
        count = resolve_count(self.components or 1, min(centred.shape)) if is_count else None
        if not (centred[:1].any() or centred.any()):
            return np.eye(count or 1, centred.shape[1]), np.zeros(count or 1)
        rows, width = centred.shape
        if width <= min(rows, WIDEST_COVARIANCE):
            axes, shares = _from_covariance(centred, count or width)
            kept = self._count(shares)
            if rows >= TALL * width or shares[kept - 1] >= SMALLEST_PRECISE_SHARE:
                return axes[:kept], shares
        with config_context(assume_finite=True):
            fitted = PCA(count, random_state=0).fit(centred)
        shares = fitted.explained_variance_ratio_
        return fitted.components_[: self._count(shares)], shares

    def _count(self, shares: np.ndarray) -> int:
        if self.components is None or isinstance(self.components, int | np.integer):
            return len(shares)
        return int(np.searchsorted(np.cumsum(shares)[:-1], self.components - 1e-12)) + 1


def _from_covariance(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first axes, signed as scikit-learn signs them, and their shares of the variance."""
    width = centred.shape[1]
    # NumPy and SciPy each have BLAS threads, which spin against the other's.
    with one_blas_thread if width <= WIDEST_ON_ONE_THREAD else nullcontext():
        products = centred.T @ centred
        variances, vectors = eigh(products, subset_by_index=(width - count, width - 1))
    axes = vectors.T[::-1]
    signs = np.sign(axes[np.arange(count), np.abs(axes).argmax(axis=1)])
    return axes * signs[:, None], np.maximum(variances[::-1], 0) / np.trace(products)
