"""Boosted trees in LightGBM's text format."""

import threading
from dataclasses import replace
from functools import cached_property

import numpy as np

from tabmill.learners.predictors.base import Contributions, Matrix, in_blocks, to_dense
from tabmill.learners.predictors.native import NativeModel, Output, descent_cost
from tabmill.learners.predictors.tree_base import FEWEST_ROWS_TO_EXPLAIN, TreePredictor

TIMES_DEARER_TO_EXPLAIN = 100


class Booster(TreePredictor, tag="Booster"):
    """The sum of each output's trees, times `scale`, plus that output's shift."""

    text: bytes
    shifts: np.ndarray
    scale: float = 1.0

    def verify(self) -> None:
        self.forest.verify()
        if self.forest.width != len(self.shifts):
            raise ValueError("Each output needs a shift.")

    def model_text(self) -> bytes:
        return self.text

    def leaf_values(self) -> np.ndarray:
        return self.forest.values[None]

    @cached_property
    def _sums(self) -> NativeModel:
        return NativeModel(self.text, Output.RAW, len(self.shifts))

    @cached_property
    def _by_thread(self) -> threading.local:
        return threading.local()

    @property
    def _shapley(self) -> NativeModel:
        """LightGBM writes to a model as it prepares to explain, so threads must not share one."""
        own = self._by_thread
        if not hasattr(own, "model"):
            size = len(self.shifts) * (self.forest.features + 1)
            own.model = NativeModel(self.text, Output.SHAPLEY, size)
        return own.model

    def raw(self, features: Matrix) -> np.ndarray:
        if self._is_for_blocks(features) and self._blocks.can_sum:
            return self.raw_from(in_blocks(self._blocks.sums, features))
        return self.raw_from(in_blocks(self._sums, features, slow=True))

    def raw_from(self, sums: np.ndarray) -> np.ndarray:
        return sums + self.shifts if self.scale == 1 else sums * self.scale + self.shifts

    def rescaled(self, scale: float, shift: float) -> "Booster":
        return replace(self, shifts=self.shifts * scale + shift, scale=self.scale * scale)

    def used_features(self) -> np.ndarray:
        return np.unique(self.forest.feature)

    def split_counts(self) -> np.ndarray:
        return np.bincount(self.forest.feature, minlength=self.forest.features)

    def tree_work(self, *, explain: bool) -> float:
        return descent_cost(self.forest.sizes) * (TIMES_DEARER_TO_EXPLAIN if explain else 1)

    def contributions(self, features: Matrix, typical: np.ndarray) -> Contributions:
        """Tree SHAP, measured from the mean prediction in training."""
        rows, columns = features.shape
        if self._is_for_blocks(features, FEWEST_ROWS_TO_EXPLAIN):
            mean, values = self._blocks.shapley(to_dense(features))
            base = np.tile(mean, (rows, 1))
        else:
            found = self._shapley(to_dense(features)).reshape(rows, len(self.shifts), columns + 1)
            base, values = found[:, :, -1], found[:, :, :-1]
        values *= self.scale
        return Contributions(base * self.scale + self.shifts, values)
