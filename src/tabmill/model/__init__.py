"""A trained model: what `tabmill.train` returns and `tabmill.load` opens."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, warn
from tabmill.model.bundle import Bundle
from tabmill.model.evaluation import evaluate
from tabmill.model.explanation import explain
from tabmill.model.output import check_extras, output_frame
from tabmill.model.record import RecordScorer
from tabmill.model.session import Batch, Session
from tabmill.scoring.file import pack, unpack
from tabmill.tables.atomic import replacing

FilePath = str | PathLike[str]


class Model:
    """Scores, explains and describes itself.

    `data` is a path, a frame or a list of dicts; a forecaster needs none. Methods that take data
    also take `related` (tables that replace those of training), `history` (a forecaster's newer
    rows), and `sheet`, `header`, `encoding`, `query` and `table` to say how `data` is read.
    """

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.scorer = bundle.scorer

    @classmethod
    def opened(cls, path: FilePath) -> "Model":
        bundle = unpack(Path(path).expanduser())
        if not isinstance(bundle, Bundle):
            raise InputError(f"{path} holds no model. Give the file that tabmill train wrote.")
        return cls(bundle)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.bundle,)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The facts of training, ready for JSON."""
        summary: dict[str, Any] = self.bundle.document("summary")
        # Format 1 kept the rows behind a forecaster's charts here.
        summary.get("history", {}).pop("samples", None)
        return summary

    @property
    def classes_(self) -> np.ndarray:
        if not self.scorer.target.task.has_classes:
            raise AttributeError("A regression model has no classes.")
        return self.scorer.target.labels(self.scorer.target.classes)

    def predict(self, data: Any = None, **inputs: Any) -> np.ndarray:
        batch, notices = self._scored(data, inputs)
        if notices:
            warn(notices)
        return self.scorer.predictions(batch.predicted)

    def predict_proba(self, data: Any, **inputs: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        if not self.scorer.target.task.has_classes:
            raise InputError("A regression model gives no probabilities. Call predict.")
        batch, notices = self._scored(data, inputs)
        if notices:
            warn(notices)
        return self.scorer.target.probabilities(batch.predicted)

    def predict_table(
        self, data: Any = None, *, reasons: int = 0, interval: float | None = None, **inputs: Any
    ) -> pl.DataFrame:
        """The input's cells, then the prediction, probabilities or bounds, reasons and notes."""
        check_extras(self.scorer, reasons, interval)
        session = Session(self.bundle, **inputs)
        frame = output_frame(self.scorer, session.score(session.load(data)), reasons, interval)
        if notices := " ".join(session.notices()):
            warn(notices)
        return frame

    def predict_tables(
        self,
        data: Any = None,
        *,
        reasons: int = 0,
        interval: float | None = None,
        scheduler: str | None = None,
        **inputs: Any,
    ) -> Iterator[pl.DataFrame]:
        """`predict_table` in pieces, for a file or a folder of parts larger than memory.

        With the address of a Dask `scheduler`, its workers score the pieces.
        """
        check_extras(self.scorer, reasons, interval)
        session = Session(self.bundle, **inputs)
        if scheduler:
            from tabmill.model.remote import frames_from_cluster

            yield from frames_from_cluster(session, data, scheduler, reasons, interval)
        else:
            for cells in session.stream(data):
                yield output_frame(self.scorer, session.score(cells), reasons, interval)
        for notice in session.notices():
            warn(notice)

    def predict_one(
        self, record: Mapping[str, Any], *, related: Sequence[Any] = (), history: Any = None
    ) -> dict[str, Any]:
        """`prediction`, `probabilities` for classes, and `notes`, for one raw record."""
        if not related and history is None:
            return self._record_scorer(record)
        sides = Session(self.bundle, related=related, history=history).sides
        return RecordScorer(self.scorer, sides)(record)

    @cached_property
    def _record_scorer(self) -> RecordScorer:
        return RecordScorer(self.scorer, Session(self.bundle).sides)

    def explain(self, data: Any = None, label: Any = None, **inputs: Any) -> pl.DataFrame:
        """`tabmill_base` and each column's contribution, which add up to the prediction.

        For classes they add up to the probability of `label`: by default the positive class, or
        with more than two classes the predicted one.
        """
        batch, notices = self._scored(data, inputs)
        if notices:
            warn(notices)
        return explain(self.scorer, batch, label)

    def evaluate(self, data: Any, **inputs: Any) -> dict[str, Any]:
        """Every score on rows whose target is known, ready for JSON."""
        return evaluate(Session(self.bundle, **inputs), data, self.summary)

    def report(self, path: FilePath) -> None:
        """Write the model report: one HTML file that works offline."""
        from tabmill.report.model_page import model_page

        page = model_page(*map(self.bundle.document, ("summary", "facts")))
        _write(path, page.encode())

    def save(self, path: FilePath) -> None:
        _write(path, pack(self.bundle))

    def save_config(self, path: FilePath) -> None:
        """Write the TOML file with which `--config` trains this model again."""
        import tomli_w

        _write(path, tomli_w.dumps(self.summary["config"]).encode())

    def _scored(self, data: Any, inputs: Mapping[str, Any]) -> tuple[Batch, str]:
        session = Session(self.bundle, **inputs)
        return session.score(session.load(data)), " ".join(session.notices())

    def __repr__(self) -> str:
        target, metric, score = (self.summary[key] for key in ("target", "metric", "score"))
        return f"<tabmill.Model of {target!r}: {metric} {score:.4g}>"

    def _repr_html_(self) -> str:
        from tabmill.report.model_page import model_card

        return model_card(self.summary)


def _write(path: FilePath, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)
