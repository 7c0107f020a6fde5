"""A trained model: what `tabmill.train` returns and `tabmill.load` opens."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, checks_keywords, warn
from tabmill.model.bundle import Bundle, bundle_of
from tabmill.model.explanation import explain
from tabmill.model.output import Extras, output_frame
from tabmill.model.record import RecordScorer
from tabmill.model.session import Batch, ScoringInputs, Session
from tabmill.scoring.file import pack
from tabmill.tables.atomic import check_writable, refuse_overwriting, replacing

if TYPE_CHECKING:
    from tabmill.facts.scores import Evaluation
    from tabmill.facts.summary import Summary
    from tabmill.validation.metrics import Metric

FilePath = str | PathLike[str]


class Model:
    """A trained model, which `tabmill.train` returns and `tabmill.load` opens.

    It takes cells as they are typed, and reads them as it did in training. Tables come back as
    Polars frames, also for pandas input; their `to_pandas()` needs pandas and pyarrow installed.

    Examples
    --------
    >>> model.predict_table(homes).columns
    ['area', 'town', 'price', 'prediction', 'notes']
    """

    validation_predictions: pl.DataFrame | None = None
    """Each validated row's position in the data as `row`, its target, and its prediction by a
    model that had not seen it. It is never saved: a loaded model has None, as has a forecaster."""

    own_metric: "Metric | None" = None

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.scorer = bundle.scorer

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.bundle,)

    @cached_property
    def summary(self) -> "Summary":
        """The facts of training, ready for JSON: scores, leaderboard, columns and findings.

        Examples
        --------
        >>> model.summary["task"], model.summary["rows"]
        ('regression', 200)
        """
        summary = self.bundle.summary()
        if "history" in summary:
            # Format 1 kept the rows behind a forecaster's charts here.
            summary["history"].pop("samples", None)
        return summary

    @property
    def classes_(self) -> np.ndarray:
        """The target's classes, in the order of `predict_proba`. A regression model has none."""
        if not self.scorer.target.task.has_classes:
            raise AttributeError("A regression model has no classes.")
        return self.scorer.target.labels(self.scorer.target.classes)

    @checks_keywords
    def predict(
        self,
        data: Any = None,
        *,
        threshold: float | None = None,
        related: Any = None,
        history: Any = None,
        sheet: str | int | None = None,
        header: int | None = None,
        encoding: str | None = None,
        query: str | None = None,
        table: str | None = None,
    ) -> np.ndarray:
        """Predict the target of each row.

        Parameters
        ----------
        data
            A file, a folder of parts, a database URL, a Polars or pandas frame, or a list of
            dicts. Without it, a forecaster predicts its next periods.
        threshold
            The probability from which the positive class is predicted, in place of the model's own.
        related
            A related table or a list of them, in place of those of training.
        history
            A forecaster's newer rows.
        sheet
            A workbook's sheet, by name or by number from 1.
        header
            The row that holds the column names, from 1; 0 if there is none. By default it is found.
        encoding
            The encoding of a text file that is not UTF-8, such as `"cp1252"`.
        query
            The `SELECT` statement that gives the rows of a database.
        table
            The table to read from a database.

        Returns
        -------
        numpy.ndarray
            A number for each row, or a class in the target's own type.

        Warns
        -----
        TabmillWarning
            Once, if cells are unreadable or the rows are unlike those of training.

        Examples
        --------
        >>> model.predict(homes).shape
        (200,)
        """
        session = Session(self.bundle, ScoringInputs.among(locals()))
        return session.scorer.predictions(_score_whole(session, data).predicted)

    @checks_keywords
    def predict_proba(
        self,
        data: Any,
        *,
        related: Any = None,
        history: Any = None,
        sheet: str | int | None = None,
        header: int | None = None,
        encoding: str | None = None,
        query: str | None = None,
        table: str | None = None,
    ) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        data, related, history
            The rows and any other tables, as for `predict`.
        sheet
            A workbook's sheet.
        header
            The row that holds the column names.
        encoding, query, table
            How to read a text file or a database, as for `predict`.

        Returns
        -------
        numpy.ndarray
            A row for each row, and a column for each of `classes_`.

        Examples
        --------
        >>> towns = tabmill.train(homes, "town", learners=["linear"], folds=3)
        >>> towns.classes_.tolist(), towns.predict_proba(homes).shape
        (['north', 'south'], (200, 2))
        """
        if not self.scorer.target.task.has_classes:
            raise InputError("A regression model gives no probabilities. Call predict.")
        session = Session(self.bundle, ScoringInputs.among(locals()))
        return self.scorer.target.probabilities(_score_whole(session, data).predicted)

    @checks_keywords
    def predict_table(
        self,
        data: Any = None,
        *,
        reasons: int = 0,
        interval: float | None = None,
        adverse: bool = False,
        model_id: bool = False,
        threshold: float | None = None,
        related: Any = None,
        history: Any = None,
        sheet: str | int | None = None,
        header: int | None = None,
        encoding: str | None = None,
        query: str | None = None,
        table: str | None = None,
    ) -> pl.DataFrame:
        """Make the table that `tabmill predict` writes.

        Parameters
        ----------
        data, related, history
            The rows and any other tables, as for `predict`.
        sheet
            A workbook's sheet.
        header
            The row that holds the column names.
        encoding, query, table
            How to read a text file or a database, as for `predict`.
        reasons
            How many of each row's main reasons to add.
        interval
            For a model of a number, add bounds that hold this share of outcomes, such as 0.9.
        adverse
            Whether reasons are only those that raise the positive class's probability, in the
            words of the model's `reasons`.
        model_id
            Whether to add the model's id to each row.
        threshold
            The probability from which the positive class is predicted, in place of the model's own.

        Returns
        -------
        polars.DataFrame
            The input's cells, then `prediction`, probabilities or bounds, a scorecard's `points`,
            reasons and `notes`. For pandas, call its `to_pandas()`, which needs pyarrow installed.

        Examples
        --------
        >>> scored = model.predict_table(homes, interval=0.9, reasons=1)
        >>> list(scored.to_pandas().columns[3:])
        ['prediction', 'lower', 'upper', 'reason_1', 'notes']
        """
        extras = Extras.of(self.bundle, reasons, interval, adverse, model_id)
        session = Session(self.bundle, ScoringInputs.among(locals()))
        return output_frame(session.scorer, _score_whole(session, data), extras)

    @checks_keywords
    def predict_tables(
        self,
        data: Any = None,
        *,
        reasons: int = 0,
        interval: float | None = None,
        adverse: bool = False,
        model_id: bool = False,
        threshold: float | None = None,
        scheduler: str | None = None,
        related: Any = None,
        history: Any = None,
        sheet: str | int | None = None,
        header: int | None = None,
        encoding: str | None = None,
        query: str | None = None,
        table: str | None = None,
    ) -> Iterator[pl.DataFrame]:
        """Make `predict_table` in pieces, for a file or a folder of parts larger than memory.

        Parameters
        ----------
        data, related, history
            The rows and any other tables, as for `predict`.
        sheet
            A workbook's sheet.
        header
            The row that holds the column names.
        encoding, query, table
            How to read a text file or a database, as for `predict`.
        reasons
            How many of each row's main reasons to add.
        interval
            For a model of a number, add bounds that hold this share of outcomes.
        adverse, model_id, threshold
            As for `predict_table`.
        scheduler
            The address of a Dask scheduler, whose workers score the pieces.

        Yields
        ------
        polars.DataFrame
            The pieces, in the order of the rows. Any warnings come after the last.

        Examples
        --------
        >>> homes.write_parquet("homes.parquet")
        >>> sum(piece.height for piece in model.predict_tables("homes.parquet"))
        200
        """
        extras = Extras.of(self.bundle, reasons, interval, adverse, model_id)
        session = Session(self.bundle, ScoringInputs.among(locals()))
        if scheduler:
            from tabmill.model.remote import frames_from_cluster

            yield from frames_from_cluster(session, data, scheduler, extras)
        else:
            for cells in session.stream(data):
                yield output_frame(session.scorer, session.score(cells), extras)
        for finding in session.findings():
            warn(finding)

    def predict_one(
        self,
        record: Mapping[str, Any],
        *,
        threshold: float | None = None,
        related: Any = (),
        history: Any = None,
    ) -> dict[str, Any]:
        """Predict one record quickly, without building a frame.

        Parameters
        ----------
        record
            Each column's name and its cell, as typed.
        threshold, related, history
            As for `predict`.

        Returns
        -------
        dict
            `prediction`, `probabilities` by class (empty for a number) and a list of `notes`.
            A scorecard adds `points`.

        Examples
        --------
        >>> model.predict_one({"area": "85", "town": "east"})["notes"]
        ['town: "east" was not seen in training']
        """
        if not related and history is None and threshold is None:
            return self._record_scorer(record)
        session = Session(self.bundle, ScoringInputs.among(locals()))
        return RecordScorer(session.scorer, session.sides)(record)

    @cached_property
    def _record_scorer(self) -> RecordScorer:
        return RecordScorer(self.scorer, Session(self.bundle).sides)

    @checks_keywords
    def explain(
        self,
        data: Any = None,
        label: Any = None,
        *,
        related: Any = None,
        history: Any = None,
        sheet: str | int | None = None,
        header: int | None = None,
        encoding: str | None = None,
        query: str | None = None,
        table: str | None = None,
    ) -> pl.DataFrame:
        """Split each prediction into a base value and each column's contribution.

        Parameters
        ----------
        data, related, history
            The rows and any other tables, as for `predict`.
        sheet
            A workbook's sheet.
        header
            The row that holds the column names.
        encoding, query, table
            How to read a text file or a database, as for `predict`.
        label
            The class whose probability is explained: by default the positive class, or with more
            than two classes the predicted one.

        Returns
        -------
        polars.DataFrame
            `tabmill_base` and the contributions, which add up to the prediction or probability.
            For pandas, call its `to_pandas()`, which needs pyarrow installed.

        Examples
        --------
        >>> model.explain(homes).columns
        ['tabmill_base', 'area', 'town']
        """
        session = Session(self.bundle, ScoringInputs.among(locals()))
        return explain(self.scorer, _score_whole(session, data), label)

    @checks_keywords
    def evaluate(
        self,
        data: Any,
        *,
        by: str | None = None,
        against: "Model | FilePath | None" = None,
        threshold: float | None = None,
        report: FilePath | None = None,
        related: Any = None,
        history: Any = None,
        sheet: str | int | None = None,
        header: int | None = None,
        encoding: str | None = None,
        query: str | None = None,
        table: str | None = None,
    ) -> "Evaluation":
        """Measure the model on new rows. Without their target, only stability is measured.

        Parameters
        ----------
        by
            A column for whose levels to give the scores too. Dates go by month. `"month"`,
            `"week"`, `"quarter"` or `"year"` cuts the model's one column of dates.
        against
            A champion, or its file: another model of the same target, to compare on the same rows.
        threshold
            The probability from which the positive class is predicted, in place of the model's own.
        report
            Where to write the evaluation as an HTML page.
        data, related, history
            The rows and any other tables, as for `predict`.
        sheet
            A workbook's sheet.
        header
            The row that holds the column names.
        encoding, query, table
            How to read a text file or a database, as for `predict`.

        Returns
        -------
        dict
            Ready for JSON: the `metric`, its `score` and `interval`, the `baseline`, all other
            `metrics`, `gains`, `psi`, `findings`, and whether the model has `decayed`.

        Examples
        --------
        >>> scores = model.evaluate(homes)
        >>> scores["score"] < scores["baseline"]
        True
        """
        inputs = ScoringInputs.among(locals())
        from tabmill.model.evaluation import Evaluator
        from tabmill.report.evaluation import evaluation_page

        if report is not None:
            refuse_overwriting([report], [data, against, history, *inputs.related_tables])
            check_writable(report)
        champion = None if against is None else bundle_of(against, "--against")
        scores = Evaluator(self.bundle, inputs, self.own_metric, by, champion).evaluate(data)
        if report is not None:
            _write(report, evaluation_page(scores, self.summary, by).encode())
        return scores

    def scorecard(self) -> pl.DataFrame:
        """Give the card of a model that was trained with `learners="scorecard"`.

        Returns
        -------
        polars.DataFrame
            For each `column` and `bin`: its training `rows`, their `rate` of the positive class,
            its weight of evidence `woe`, its `points`, and the column's information value `iv`.
            The first row, `(base)`, has the points that every row starts with.

        Examples
        --------
        >>> dear = homes.select("area", dear=pl.col("price") > pl.col("price").median())
        >>> risk = tabmill.train(dear, "dear", learners="scorecard", keep="area", budget=1)
        >>> risk.scorecard()["column"].unique(maintain_order=True).to_list()
        ['(base)', 'area']
        """
        if self.scorer.card is None:
            raise InputError("This model is no scorecard. Train with --learners scorecard.")
        return self.scorer.card.table()

    def report(self, path: FilePath) -> None:
        """Write the model report: one HTML file that works offline.

        Parameters
        ----------
        path
            The file to write or replace.

        Examples
        --------
        >>> model.report("homes.html")
        """
        from tabmill.report.model_page import model_page

        page = model_page(
            self.bundle.summary(), self.bundle.documents["facts"], self.scorer, self.bundle.model_id
        )
        _write(path, page.encode())

    def save(self, path: FilePath) -> None:
        """Write the model as one file, which `tabmill.load` opens.

        Parameters
        ----------
        path
            The file to write or replace.

        Raises
        ------
        InputError
            If the model holds your own function, transformer or estimator.

        Examples
        --------
        >>> model.save("homes.tabmill")
        """
        _write(path, pack(self.bundle))

    @checks_keywords
    def export(
        self, path: FilePath, *, dialect: str | None = None, source: str | None = None
    ) -> None:
        """Write the model as SQL, ONNX or a workbook, which score without Python.

        An export takes cleaned, typed columns: those of `tabmill.read(data, like=model)`.

        Parameters
        ----------
        path
            The file to write or replace. It ends with `.sql`, `.onnx` or, for a scorecard or an
            additive model, `.xlsx`.
        dialect
            The database: `"postgres"` (the default), `"duckdb"`, `"sqlite"`, `"bigquery"`,
            `"snowflake"` or `"sqlserver"`.
        source
            The table or view that the SQL reads, such as `"risk.loans"`; by default `source`.

        Raises
        ------
        InputError
            If a part of the model cannot be exported. Train with `portable=True` to avoid those.

        Examples
        --------
        >>> model.export("homes.sql", dialect="sqlite", source="homes")
        """
        from tabmill.export.write import Exporter

        check_writable(path)
        exporter = Exporter(self.scorer, self.bundle.reference, self.bundle.model_id)
        _write(path, exporter.content(Path(path), dialect, source))

    def save_config(self, path: FilePath) -> None:
        """Write the options that train this model again, as the TOML file that `config` names.

        Parameters
        ----------
        path
            The file to write or replace.

        Examples
        --------
        >>> model.save_config("homes.toml")
        >>> again = tabmill.train(homes, config="homes.toml")
        """
        import tomli_w

        _write(path, tomli_w.dumps(self.summary["config"]).encode())

    def __repr__(self) -> str:
        target, metric, score = (self.summary[key] for key in ("target", "metric", "score"))
        return f"<tabmill.Model of {target!r}: {metric} {score:.4g}>"

    def _repr_html_(self) -> str:
        from tabmill.report.model_page import model_card

        return model_card(self.summary)


def _score_whole(session: Session, data: Any) -> Batch:
    batch = session.score(session.load(data))
    warn(*session.findings())
    return batch


def _write(path: FilePath, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)
