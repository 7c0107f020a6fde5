"""Trees scored by LightGBM's C library.

Importing the `lightgbm` package imports scikit-learn and pandas, which takes about a second, so
this calls the library that the package ships. It never starts OpenMP's threads, because they do
not survive a fork.
"""

import ctypes
import re
import weakref
from collections.abc import Iterable
from ctypes import byref, c_int64, c_void_p
from enum import IntEnum
from typing import NamedTuple

import msgspec
import numpy as np

from tabmill.core.errors import InputError
from tabmill.learners.predictors.engine.forest import GAPS_ARE_NAN, GAPS_GO_LEFT
from tabmill.learners.predictors.library import last_error, library_for

SETTINGS = b"num_threads=1 verbosity=-1"
FLOAT32 = 0
EVERY_ROUND = (0, -1)
MICROSECONDS_A_SPLIT = 0.006
LEAST_PRICED_SHARE, WORK_PRICED_IN_FULL = 0.25, 400.0


class Output(IntEnum):
    RAW = 1
    LEAVES = 2
    SHAPLEY = 3


class Nodes(NamedTuple):
    """One tree, root first. A row goes left if its feature is at most the threshold."""

    feature: np.ndarray
    threshold: np.ndarray
    gaps_left: np.ndarray
    left: np.ndarray
    """Negative at a leaf."""

    right: np.ndarray
    values: np.ndarray


def _check_status(status: int) -> None:
    if status:
        cause = last_error(library_for(1))
        raise InputError(f"The model's trees cannot be used ({cause}). Train the model again.")


def setting_aliases() -> dict[str, list[str]]:
    """Each of LightGBM's settings, with its other names."""
    text, length = ctypes.create_string_buffer(1 << 20), c_int64()
    _check_status(library_for(1).LGBM_DumpParamAliases(c_int64(len(text)), byref(length), text))
    return msgspec.json.decode(text.value)


class NativeModel:
    """A parsed model that gives `size` numbers of one kind of output for each row."""

    def __init__(self, text: bytes, output: Output, size: int) -> None:
        self.output, self.size = output, size
        self.library = library = library_for(1)
        self.handle, self.single_row, last = c_void_p(), c_void_p(), ctypes.c_int()
        # Given the trees' sizes, the library would parse them on several threads.
        text = re.sub(rb"\ntree_sizes=.*", b"", text, count=1)
        _check_status(
            library.LGBM_BoosterLoadModelFromString(text, byref(last), byref(self.handle))
        )
        weakref.finalize(self, library.LGBM_BoosterFree, self.handle).atexit = False
        _check_status(library.LGBM_BoosterGetNumFeature(self.handle, byref(last)))
        self.features = last.value
        if output is not Output.SHAPLEY:
            arguments = (output, *EVERY_ROUND, FLOAT32, self.features, SETTINGS)
            prepare = library.LGBM_BoosterPredictForMatSingleRowFastInit
            _check_status(prepare(self.handle, *arguments, byref(self.single_row)))
            weakref.finalize(self, library.LGBM_FastConfigFree, self.single_row).atexit = False

    def __call__(self, features: np.ndarray) -> np.ndarray:
        rows, columns = features.shape
        if columns != self.features:
            raise ValueError(f"The trees take {self.features} features, not {columns}.")
        cells = features.astype(np.float32, copy=False).tobytes()
        found = (ctypes.c_double * (rows * self.size))()
        results = (byref(c_int64()), found)
        if rows == 1 and self.single_row:
            predict = self.library.LGBM_BoosterPredictForMatSingleRowFast
            _check_status(predict(self.single_row, cells, *results))
        elif rows:
            arguments = (FLOAT32, rows, columns, True, self.output, *EVERY_ROUND, SETTINGS)
            _check_status(
                self.library.LGBM_BoosterPredictForMat(self.handle, cells, *arguments, *results)
            )
        return np.ndarray((rows, self.size), np.float64, found)


def model_text(trees: Iterable[bytes], features: int, width: int = 1) -> bytes:
    """LightGBM's model format. The trees take the `width` outputs in turn."""
    head = (
        f"tree\nversion=v4\nnum_class={width}\nnum_tree_per_iteration={width}\nlabel_index=0\n"
        f"max_feature_idx={features - 1}\n"
        f"feature_names={' '.join(f'f{index}' for index in range(features))}\n"
        f"feature_infos={' '.join(['none'] * features)}\n\n"
    )
    body = b"".join(b"Tree=%d\n%b\n\n" % numbered for numbered in enumerate(trees))
    return head.encode() + body + b"end of trees\n"


def tree_text(nodes: Nodes, counts: np.ndarray | None = None) -> bytes:
    """One tree, its leaves numbered in order. Shapley values need each node's count of rows."""
    leaf = nodes.left < 0
    leaves, splits = np.flatnonzero(leaf), np.flatnonzero(~leaf)
    numbers = np.where(leaf, -leaf.cumsum(), (~leaf).cumsum() - 1)
    lines = {
        b"split_feature": nodes.feature[splits],
        b"threshold": nodes.threshold[splits],
        b"decision_type": GAPS_ARE_NAN + GAPS_GO_LEFT * nodes.gaps_left[splits],
        b"left_child": numbers[nodes.left[splits]],
        b"right_child": numbers[nodes.right[splits]],
        b"leaf_value": nodes.values[leaves],
    }
    if counts is not None:
        lines |= {b"leaf_count": counts[leaves], b"internal_count": counts[splits]}
    return b"num_leaves=%d\nnum_cat=0\n" % len(leaves) + b"".join(
        b"%b=%b\n" % (key, msgspec.json.encode(values.tolist())[1:-1].replace(b",", b" "))
        for key, values in lines.items()
    )


def price_of_trees(work: float) -> float:
    """The part of their `descent_cost` that counts against trees in a blend.

    A long file pays far less. But records, short files and training's own checks pay all of it,
    which matters once the trees are very many.
    """
    return work * min(max(work / WORK_PRICED_IN_FULL, LEAST_PRICED_SHARE), 1.0)


def descent_cost(leaves: np.ndarray) -> float:
    """Microseconds to send one row down trees with these numbers of leaves."""
    return MICROSECONDS_A_SPLIT * float(np.log2(2 * leaves).sum())
