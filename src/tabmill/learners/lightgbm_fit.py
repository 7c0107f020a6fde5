"""A LightGBM fit, through tabmill's own copy of its C library."""

import weakref
from collections.abc import Mapping
from ctypes import byref, c_int, c_int64, c_void_p, create_string_buffer
from typing import Any

import numpy as np
from scipy import sparse

from tabmill.learners.base import Dataset
from tabmill.learners.predictors.library import last_error, library_for

TYPE_CODES = {"float32": 0, "float64": 1, "int32": 2, "int64": 3}
FIRST_GUESS_OF_TEXT = 1 << 20


class LightGBMError(RuntimeError):
    """What the library said when a call failed."""


class Boosting:
    """Grows trees on `rows`, and keeps its predictions for the `validation` rows up to date."""

    def __init__(
        self, parameters: Mapping[str, Any], rows: Dataset, validation: Dataset | None
    ) -> None:
        self._library = library_for(parameters["num_threads"])
        self._settings = " ".join(
            f"{name}={_format_setting(value)}"
            for name, value in parameters.items()
            if value is not None
        ).encode()
        self._handle = c_void_p()
        training = self._dataset(rows, None)
        self._call("BoosterCreate", training, self._settings, byref(self._handle))
        weakref.finalize(self, self._library.LGBM_BoosterFree, self._handle).atexit = False
        if validation is not None:
            unweighted = validation._replace(weights=None)
            self._call("BoosterAddValidData", self._handle, self._dataset(unweighted, training))

    def update(self) -> None:
        self._call("BoosterUpdateOneIter", self._handle, byref(c_int()))

    def rounds(self) -> int:
        """A round that finds no split adds no tree, and is not counted."""
        count = c_int()
        self._call("BoosterGetCurrentIteration", self._handle, byref(count))
        return count.value

    def validation(self, width: int) -> np.ndarray:
        length = c_int64()
        self._call("BoosterGetNumPredict", self._handle, 1, byref(length))
        predicted = np.empty(length.value)
        self._call("BoosterGetPredict", self._handle, 1, byref(length), predicted.ctypes)
        return predicted.reshape(width, -1).T

    def model_to_string(self, num_iteration: int | None = None) -> str:
        needed, size = c_int64(FIRST_GUESS_OF_TEXT), 0
        while size < needed.value:
            text = create_string_buffer(size := needed.value)
            chosen = (0, num_iteration or -1, 0)
            self._call(
                "BoosterSaveModelToString",
                self._handle,
                *chosen,
                c_int64(size),
                byref(needed),
                text,
            )
        return text.value.decode()

    def _dataset(self, rows: Dataset, reference: c_void_p | None) -> c_void_p:
        handle, features = c_void_p(), rows.features
        rest = (self._settings, reference, byref(handle))
        dtype = np.float64 if features.dtype == np.float64 else np.float32
        if isinstance(features, np.ndarray):
            cells = features.astype(dtype, copy=not features.flags.forc)
            by_row = cells.flags.c_contiguous
            self._call("DatasetCreateFromMat", *_typed(cells), *cells.shape, by_row, *rest)
        else:
            matrix = sparse.csr_array(features, dtype=dtype)
            places = np.ascontiguousarray(matrix.indices, np.int32)
            starts, values = map(np.ascontiguousarray, (matrix.indptr, matrix.data))
            sizes = map(c_int64, (len(starts), len(values), matrix.shape[1]))
            arrays = (*_typed(starts), places.ctypes, *_typed(values))
            self._call("DatasetCreateFromCSR", *arrays, *sizes, *rest)
        weakref.finalize(self, self._library.LGBM_DatasetFree, handle).atexit = False
        for name, given in ((b"label", rows.target), (b"weight", rows.weights)):
            if given is not None:
                address, code = _typed(np.ascontiguousarray(given, np.float32))
                self._call("DatasetSetField", handle, name, address, len(given), code)
        return handle

    def _call(self, function: str, *arguments: Any) -> None:
        if getattr(self._library, f"LGBM_{function}")(*arguments):
            raise LightGBMError(last_error(self._library))


def _typed(values: np.ndarray) -> tuple[Any, int]:
    return values.ctypes, TYPE_CODES[values.dtype.name]


def _format_setting(value: Any, nested: bool = False) -> str:
    if not isinstance(value, list | tuple | set | np.ndarray):
        return str(value)
    items = ",".join(_format_setting(item, nested=True) for item in value)
    return f"[{items}]" if nested else items
