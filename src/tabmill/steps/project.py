"""Principal components."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from sklearn import config_context
from sklearn.decomposition import PCA

from tabmill.core.parallel import each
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
        with config_context(assume_finite=True):
            fitted = PCA(count, random_state=0).fit(centred)
        shares = fitted.explained_variance_ratio_
        if self.components is not None and not is_count:
            count = int(np.searchsorted(np.cumsum(shares), self.components - 1e-12)) + 1
        return fitted.components_[:count], shares
