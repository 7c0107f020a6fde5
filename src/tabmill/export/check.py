"""Runs an export on generated rows, and compares it with the model."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
import polars as pl

from tabmill.audit.drift import Reference
from tabmill.core.errors import InputError, import_extra
from tabmill.export.program import Exported, InputType
from tabmill.export.samples import ROWS, generated_column, special_values
from tabmill.plan.context import Context
from tabmill.plan.table import Table
from tabmill.scoring.scorer import Scorer

TOLERANCE = 1e-6
TABLE = "generated"


class Check:
    """Rows from the model's own ranges, thresholds and levels, and its predictions for them."""

    def __init__(self, scorer: Scorer, exported: Exported, reference: Reference) -> None:
        self._scorer, self._inputs = scorer, [node.data for node in exported.inputs]
        special, rng = special_values(exported), np.random.default_rng(0)
        self._columns = [
            generated_column(node, special[node], reference, rng) for node in exported.inputs
        ]
        cleaned = {
            own.name: _cleaned(values, own.type)
            for own, values in zip(self._inputs, self._columns, strict=True)
        }
        self._predicted = scorer.runner.predict(Table(cleaned, ROWS), Context())

    def sqlite(self, sql: str, names: Sequence[str]) -> None:
        """The query reads `TABLE`, whose columns are the inputs under these quoted names."""
        stored = [
            _cleaned(values, own.type).cast(pl.String) if own.type is InputType.DATE else values
            for own, values in zip(self._inputs, self._columns, strict=True)
        ]
        rows = zip(range(ROWS), *(values.to_list() for values in stored), strict=True)
        with closing(sqlite3.connect(":memory:")) as database:
            try:
                database.execute(f"CREATE TABLE {TABLE} ({', '.join(['tabmill_place', *names])})")
                database.executemany(f"INSERT INTO {TABLE} VALUES (?{', ?' * len(names)})", rows)
                found = sorted(database.execute(sql))
            except sqlite3.Error as error:
                raise _failure("SQLite", f"could not run it ({error})") from error
        width = len(self._scorer.target.classes)
        prediction, *numbers = list(zip(*found, strict=True))[len(names) + 1 :]
        self._compare("SQLite", prediction, np.array(numbers[:width], float).T)

    def onnx(self, content: bytes) -> None:
        runtime = import_extra("onnxruntime", "export")
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
        given = {
            own.name: (values.fill_null("") if own.is_text else values).to_numpy()[:, None]
            for own, values in zip(self._inputs, self._columns, strict=True)
        }
        found = session.run(None, given)
        self._compare("ONNX Runtime", found[0], found[-1])

    def _compare(self, runner: str, prediction: Any, probabilities: np.ndarray) -> None:
        scorer, predicted = self._scorer, self._predicted
        if not scorer.target.classes:
            errors = np.abs(np.array(prediction, float) - predicted[:, 0])
            agrees = errors <= TOLERANCE * np.maximum(np.abs(predicted[:, 0]), predicted.std())
        else:
            errors = np.abs(probabilities - scorer.target.probabilities(predicted)).max(axis=1)
            if scorer.threshold is None:
                margins = np.diff(np.sort(predicted, axis=1)[:, -2:])[:, 0]
            else:
                margins = np.abs(predicted[:, 0] - scorer.threshold)
            is_same = np.array(prediction, object) == scorer.predictions(predicted).astype(object)
            agrees = (errors <= TOLERANCE) & (is_same | (margins <= 2 * TOLERANCE))
        if not agrees.all():
            wrong = f"{np.count_nonzero(~agrees)} of {ROWS} generated rows"
            raise _failure(runner, f"disagreed with the model on {wrong}")


def _failure(runner: str, what: str) -> InputError:
    return InputError(
        f"The export failed its check, so nothing was written: {runner} {what}. "
        "Try another format, or score with tabmill predict."
    )


def _cleaned(values: pl.Series, kind: InputType) -> pl.Series:
    if kind is InputType.DATE:
        return (values.cast(pl.Int64) * 1_000_000).cast(pl.Datetime("us"))
    return values.cast(pl.Boolean) if kind is InputType.BOOLEAN else values
