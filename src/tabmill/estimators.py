"""The whole of `tabmill.train` as scikit-learn estimators."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from tabmill.api import train
from tabmill.core.errors import InputError
from tabmill.tables.cells import Cells
from tabmill.tables.frames import is_pandas, series_from_values
from tabmill.tables.load import load_cells
from tabmill.tables.names import distinct_names


def _checked_weights(weights: Any, y: np.ndarray) -> np.ndarray | None:
    if weights is None:
        return None
    weights = check_array(
        weights, ensure_2d=False, ensure_non_negative=True, dtype=float, input_name="sample_weight"
    )
    check_consistent_length(y, weights)
    if not weights.any():
        raise InputError("Every sample_weight is zero. Give some rows a weight above zero.")
    return column_or_1d(weights)


class _Estimator(BaseEstimator):
    """The parameters and the fitting that the classifier and the regressor share."""

    def __init__(
        self,
        *,
        budget: float | None = None,
        metric: str | None = None,
        learners: Any = None,
        recipe: Any = None,
        balance: str | None = None,
        folds: int | None = None,
        seed: int = 0,
        threads: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.budget, self.metric, self.learners, self.recipe = budget, metric, learners, recipe
        self.balance, self.folds, self.seed, self.threads = balance, folds, seed, threads
        self.options = options

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.non_deterministic = self.budget is not None
        return tags

    def _cells(self, X: Any, *, reset: bool) -> Cells:
        is_frame = is_pandas(X) or isinstance(X, pl.DataFrame)
        if not is_frame:
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        cells = load_cells(X)
        if reset:
            self._names = cells.frame.columns
        elif not is_frame or not hasattr(self, "feature_names_in_"):
            named = map(pl.Series.alias, cells.frame.get_columns(), self._names)
            cells = replace(cells, frame=pl.DataFrame(list(named)))
        return cells

    def _target(self, X: Any, y: Any, dtype: Any) -> np.ndarray:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        target = check_array(y, dtype=dtype, ensure_2d=False, input_name="y", estimator=self)
        check_consistent_length(X, target)
        if len(target) == 1:
            raise InputError("A model cannot be trained and validated on 1 sample.")
        return column_or_1d(target, warn=True)

    def _train(self, cells: Cells, y: np.ndarray, weights: Any, groups: Any, **fixed: Any) -> Self:
        check_consistent_length(y, groups)
        per_row = {"target": y, "weight": _checked_weights(weights, y), "group": groups}
        added = {role: values for role, values in per_row.items() if values is not None}
        names = distinct_names([*self._names, *added])[len(self._names) :]
        columns = [
            series_from_values(np.asarray(values).tolist()).alias(name)
            for name, values in zip(names, added.values(), strict=True)
        ]
        given = self.get_params(deep=False)
        given |= given.pop("options") or {}
        given |= dict(zip(added, names, strict=True)) | fixed
        if not hasattr(self, "feature_names_in_"):
            given.setdefault("keep", self._names)
        # A scikit-learn target is taken as it is: none of its values is a code for missing.
        given["columns"] = {**given.get("columns", {}), names[0]: {"missing": []}}
        self.model_ = train(replace(cells, frame=cells.frame.hstack(columns)), **given)
        return self


class TabmillClassifier(ClassifierMixin, _Estimator):
    """A scikit-learn classifier that cleans, searches and blends as `tabmill.train` does.

    A matrix without column names counts as prepared features, so none of its columns is set aside.

    Parameters
    ----------
    budget
        The seconds to spend. Without it, the work is fixed by the table's shape.
    metric
        The score to report.
    learners
        The learners to try: `"all"`, or a list of names and scikit-learn estimators.
    recipe
        Steps to run after cleaning, learned afresh inside every fold.
    balance
        For classes, `"weights"`, `"undersample"`, `"oversample"` or `"smote"`.
    folds
        Cross-validate on this many folds.
    seed
        The seed of the folds and the learners.
    threads
        The most cores to use.
    options
        Any other options of `tabmill.train`, by name.

    Attributes
    ----------
    model_ : Model
        The trained model, to explain, report on or save. It knows each class by its position.
    classes_ : numpy.ndarray
        The sorted classes.

    Examples
    --------
    >>> classifier = tabmill.TabmillClassifier(learners=["linear"], folds=3)
    >>> classifier.fit(homes.drop("town"), homes["town"]).classes_.tolist()
    ['north', 'south']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train `model_`.

        Parameters
        ----------
        X
            A Polars or pandas frame, or a matrix.
        y
            Each row's class.
        sample_weight
            How much each row counts.
        groups
            A label for each row. Rows with one label stay in one fold.

        Returns
        -------
        Self
            This estimator.
        """
        cells, target = self._cells(X, reset=True), self._target(X, y, None)
        check_classification_targets(target)
        self.classes_, codes = np.unique(target, return_inverse=True)
        if np.count_nonzero(np.bincount(codes, _checked_weights(sample_weight, codes))) < 2:
            raise InputError("y has only one class, not counting rows whose sample_weight is zero.")
        # Cleaning might merge or retype labels, so the model sees their positions in `classes_`.
        if len(self.classes_) > 2:
            return self._train(cells, codes, sample_weight, groups, task="multiclass")
        return self._train(
            cells, codes, sample_weight, groups, task="binary", positive=1, threshold=0.5
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X
            Rows with the columns that `fit` was given.

        Returns
        -------
        numpy.ndarray
            A column for each of `classes_`.
        """
        check_is_fitted(self)
        return self.model_.predict_proba(self._cells(X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """Predict the likeliest class, so with two classes the threshold is 0.5.

        Parameters
        ----------
        X
            Rows with the columns that `fit` was given.

        Returns
        -------
        numpy.ndarray
            One of `classes_` for each row.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class TabmillRegressor(RegressorMixin, _Estimator):
    """A scikit-learn regressor that cleans, searches and blends as `tabmill.train` does.

    A matrix without column names counts as prepared features, so none of its columns is set aside.

    Parameters
    ----------
    budget
        The seconds to spend. Without it, the work is fixed by the table's shape.
    metric
        The score to report.
    learners
        The learners to try: `"all"`, or a list of names and scikit-learn estimators.
    recipe
        Steps to run after cleaning, learned afresh inside every fold.
    balance
        For classes, `"weights"`, `"undersample"`, `"oversample"` or `"smote"`.
    folds
        Cross-validate on this many folds.
    seed
        The seed of the folds and the learners.
    threads
        The most cores to use.
    options
        Any other options of `tabmill.train`, by name.

    Attributes
    ----------
    model_ : Model
        The trained model, to explain, report on or save.

    Examples
    --------
    >>> X, y = homes.drop("price"), homes["price"]
    >>> tabmill.TabmillRegressor(learners=["linear"], folds=3).fit(X, y).score(X, y) > 0.8
    True
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train `model_`.

        Parameters
        ----------
        X
            A Polars or pandas frame, or a matrix.
        y
            Each row's number.
        sample_weight
            How much each row counts.
        groups
            A label for each row. Rows with one label stay in one fold.

        Returns
        -------
        Self
            This estimator.
        """
        cells, target = self._cells(X, reset=True), self._target(X, y, np.float64)
        return self._train(cells, target, sample_weight, groups, task="regression")

    def predict(self, X: Any) -> np.ndarray:
        """Predict the target.

        Parameters
        ----------
        X
            Rows with the columns that `fit` was given.

        Returns
        -------
        numpy.ndarray
            A number for each row.
        """
        check_is_fitted(self)
        return self.model_.predict(self._cells(X, reset=False))
