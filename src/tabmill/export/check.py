"""Runs an export on generated rows, and compares it with the model."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
import polars as pl

from tabmill.audit.drift import Reference
from tabmill.core.errors import InputError, import_extra
from tabmill.export.expression import Expr, P, walk
from tabmill.export.keys import Steps
from tabmill.export.program import Exported, InputType
from tabmill.plan.context import Context
from tabmill.plan.table import Table
from tabmill.scoring.scorer import Scorer

ROWS, MISSING_SHARE, SPECIAL_SHARE = 100, 0.08, 0.5
TOLERANCE = 1e-6
UNSEEN_LEVEL = 'it\'s nöt a "level"'
USUAL_RANGES = {InputType.DATE: (0, 2e9), InputType.NUMBER: (0, 100)}
TABLE = "generated"


class Check:
    """Rows from the model's own ranges, thresholds and levels, and its predictions for them."""

    def __init__(self, scorer: Scorer, exported: Exported, reference: Reference) -> None:
        self._scorer, self._inputs = scorer, [node.data for node in exported.inputs]
        special, rng = special_values(exported), np.random.default_rng(0)
        self._columns = [
            _generated(node, special[node], reference, rng) for node in exported.inputs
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


def special_values(exported: Exported) -> dict[Expr, list[Any]]:
    """For each input, the levels, edges and thresholds with which it is compared as it is."""
    found: dict[Expr, list[Any]] = defaultdict(list)
    for node in walk([exported.predicted]):
        if node.primitive is P.LOOKUP:
            key = node.data[0]
            found[_origin(key.value)].append(key.edges if isinstance(key, Steps) else key.known)
        elif node.primitive is P.TREES:
            (given,), trees = node.args, node.data
            for place, column in enumerate(given.args if given.primitive is P.STACK else [given]):
                found[_origin(column)].append(trees.threshold[trees.feature == place])
    return {node: sorted({x for own in found[node] for x in own}) for node in exported.inputs}


def _origin(node: Expr) -> Expr:
    return _origin(node.args[0]) if node.primitive in (P.SINGLE, P.COALESCE) else node


def _generated(
    node: Expr, special: list[Any], reference: Reference, rng: np.random.Generator
) -> pl.Series:
    name, kind = node.data
    if kind is InputType.TEXT:
        common = np.array([*reference.levels.get(name, ()), UNSEEN_LEVEL], object)
        usual = rng.choice(common, ROWS)
    elif kind is InputType.BOOLEAN:
        usual, special = rng.integers(2, size=ROWS).astype(float), []
    else:
        usual = np.quantile(usual_values(node, reference), rng.random(ROWS))
        special = [value for value in special if abs(value) < 1e29] + usual_values(node, reference)
    if special:
        drawn = rng.choice(np.array(special, usual.dtype), ROWS)
        usual = np.where(rng.random(ROWS) < SPECIAL_SHARE, drawn, usual)
    values = pl.Series(usual.tolist(), dtype=pl.String if node.data.is_text else pl.Float64)
    values = values.round() if kind is InputType.DATE else values
    return values.scatter(np.flatnonzero(rng.random(ROWS) < MISSING_SHARE), None)


def usual_values(node: Expr, reference: Reference) -> list[float]:
    """The deciles of a number, or of a date in seconds."""
    name, kind = node.data
    unit = 1e-6 if kind is InputType.DATE else 1
    return [unit * cut for cut in reference.cuts.get(name, ())] or list(USUAL_RANGES[kind])


def _cleaned(values: pl.Series, kind: InputType) -> pl.Series:
    if kind is InputType.DATE:
        return (values.cast(pl.Int64) * 1_000_000).cast(pl.Datetime("us"))
    return values.cast(pl.Boolean) if kind is InputType.BOOLEAN else values
