"""A trained model: what `tabmill.train` returns and `tabmill.load` opens."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, checks_keywords, warn
from tabmill.model.bundle import Bundle
from tabmill.model.explanation import explain
from tabmill.model.output import check_extras, output_frame
from tabmill.model.record import RecordScorer
from tabmill.model.session import Batch, ScoringInputs, Session
from tabmill.scoring.file import pack
from tabmill.tables.atomic import replacing

if TYPE_CHECKING:
    from tabmill.facts.scores import Evaluation
    from tabmill.facts.summary import Summary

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
        inputs = ScoringInputs(
            related=related,
            history=history,
            sheet=sheet,
            header=header,
            encoding=encoding,
            query=query,
            table=table,
        )
        session = Session(self.bundle, inputs)
        return self.scorer.predictions(_score_whole(session, data).predicted)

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
        inputs = ScoringInputs(
            related=related,
            history=history,
            sheet=sheet,
            header=header,
            encoding=encoding,
            query=query,
            table=table,
        )
        session = Session(self.bundle, inputs)
        return self.scorer.target.probabilities(_score_whole(session, data).predicted)

    @checks_keywords
    def predict_table(
        self,
        data: Any = None,
        *,
        reasons: int = 0,
        interval: float | None = None,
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

        Returns
        -------
        polars.DataFrame
            The input's cells, then `prediction`, probabilities or bounds, reasons and `notes`.
            For pandas, call its `to_pandas()`, which needs pyarrow installed.

        Examples
        --------
        >>> scored = model.predict_table(homes, interval=0.9, reasons=1)
        >>> list(scored.to_pandas().columns[3:])
        ['prediction', 'lower', 'upper', 'reason_1', 'notes']
        """
        check_extras(self.scorer, reasons, interval)
        inputs = ScoringInputs(
            related=related,
            history=history,
            sheet=sheet,
            header=header,
            encoding=encoding,
            query=query,
            table=table,
        )
        session = Session(self.bundle, inputs)
        return output_frame(self.scorer, _score_whole(session, data), reasons, interval)

    @checks_keywords
    def predict_tables(
        self,
        data: Any = None,
        *,
        reasons: int = 0,
        interval: float | None = None,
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
        check_extras(self.scorer, reasons, interval)
        inputs = ScoringInputs(
            related=related,
            history=history,
            sheet=sheet,
            header=header,
            encoding=encoding,
            query=query,
            table=table,
        )
        session = Session(self.bundle, inputs)
        if scheduler:
            from tabmill.model.remote import frames_from_cluster

            yield from frames_from_cluster(session, data, scheduler, reasons, interval)
        else:
            for cells in session.stream(data):
                yield output_frame(self.scorer, session.score(cells), reasons, interval)
        for finding in session.findings():
            warn(finding)

    def predict_one(
        self, record: Mapping[str, Any], *, related: Any = (), history: Any = None
    ) -> dict[str, Any]:
        """Predict one record quickly, without building a frame.

        Parameters
        ----------
        record
            Each column's name and its cell, as typed.
        related, history
            Other tables, as for `predict`.

        Returns
        -------
        dict
            `prediction`, `probabilities` by class (empty for a number) and a list of `notes`.

        Examples
        --------
        >>> model.predict_one({"area": "85", "town": "east"})["notes"]
        ['town: "east" was not seen in training']
        """
        if not related and history is None:
            return self._record_scorer(record)
        session = Session(self.bundle, ScoringInputs(related=related, history=history))
        return RecordScorer(self.scorer, session.sides)(record)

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
        inputs = ScoringInputs(
            related=related,
            history=history,
            sheet=sheet,
            header=header,
            encoding=encoding,
            query=query,
            table=table,
        )
        session = Session(self.bundle, inputs)
        return explain(self.scorer, _score_whole(session, data), label)

    @checks_keywords
    def evaluate(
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
    ) -> "Evaluation":
        """Measure the model on rows whose target is known.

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
        dict
            Ready for JSON: the `metric`, its `score` and `interval`, the `baseline`, all other
            `metrics`, and `findings` such as decay and drift.

        Examples
        --------
        >>> scores = model.evaluate(homes)
        >>> scores["score"] < scores["baseline"]
        True
        """
        from tabmill.model.evaluation import evaluate

        inputs = ScoringInputs(
            related=related,
            history=history,
            sheet=sheet,
            header=header,
            encoding=encoding,
            query=query,
            table=table,
        )
        session = Session(self.bundle, inputs)
        return evaluate(session, data, self.summary)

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

        page = model_page(self.bundle.summary(), self.bundle.documents["facts"])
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
