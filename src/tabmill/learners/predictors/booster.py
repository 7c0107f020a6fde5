"""Boosted trees in LightGBM's text format."""

import re
import threading
from dataclasses import replace
from functools import cached_property

import numpy as np

from tabmill.learners.predictors.base import Contributions, Matrix, Predictor, in_blocks, to_dense
from tabmill.learners.predictors.native import NativeModel, Output, descent_cost


class Booster(Predictor, tag="Booster"):
    """The sum of each output's trees, times `scale`, plus that output's shift."""

    text: bytes
    shifts: np.ndarray
    scale: float = 1.0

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
            size = len(self.shifts) * (self._sums.features + 1)
            own.model = NativeModel(self.text, Output.SHAPLEY, size)
        return own.model

    def raw(self, features: Matrix) -> np.ndarray:
        sums = in_blocks(self._sums, features, slow=True)
        return sums + self.shifts if self.scale == 1 else sums * self.scale + self.shifts

    def rescaled(self, scale: float, shift: float) -> "Booster":
        return replace(self, shifts=self.shifts * scale + shift, scale=self.scale * scale)

    def used_features(self) -> np.ndarray:
        return np.unique(self._numbers(b"split_feature"))

    def cost(self) -> float:
        return descent_cost(self._numbers(b"num_leaves"))

    def contributions(self, features: Matrix, typical: np.ndarray) -> Contributions:
        """Tree SHAP, measured from the mean prediction in training."""
        rows, columns = features.shape
        found = self._shapley(to_dense(features)).reshape(rows, len(self.shifts), columns + 1)
        found *= self.scale
        return Contributions(found[:, :, -1] + self.shifts, found[:, :, :-1])

    def _numbers(self, key: bytes) -> np.ndarray:
        lines = re.findall(rb"\n%b=(.*)" % key, self.text)
        return np.array(b" ".join(lines).split(), dtype=np.intp)
