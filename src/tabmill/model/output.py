"""The table that `predict` writes."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.core.errors import InputError
from tabmill.core.names import unused_name
from tabmill.model.bundle import Bundle
from tabmill.model.explanation import shares_of
from tabmill.model.session import Batch
from tabmill.schema.runtime.inputs import row_notes
from tabmill.scoring.reasons import adverse_reasons, reasons
from tabmill.scoring.scorer import Scorer

MOST_REASONS = 100

_ESTIMATE = re.compile(r"(tabmill_)*(prediction|probability_.*|lower|upper)", re.DOTALL)
_FORMULA_START = r"^(\s*[=+\-@＝＋－＠])"


def is_estimate(name: str) -> bool:
    """Whether a column of this name is a prediction, a probability or a bound."""
    return _ESTIMATE.fullmatch(name) is not None


def _as_no_formula(texts: pl.Series) -> pl.Series:
    """Put `'` before text that a spreadsheet would run, such as a reason about `+/- change`."""
    return texts.str.replace(_FORMULA_START, "'$1")


class Extras(NamedTuple):
    """What is added to the predictions."""

    reasons: int = 0
    interval: float | None = None
    adverse: Mapping[str, str] | None = None
    """If reasons are only those against a row, the user's own words for some columns."""

    model_id: str | None = None

    @classmethod
    def of(
        cls,
        bundle: Bundle,
        reasons: int,
        interval: float | None,
        adverse: bool = False,
        model_id: bool = False,
    ) -> "Extras":
        """Refuses what this model cannot give."""
        if not 0 <= reasons <= MOST_REASONS:
            raise InputError(f"--reasons cannot be {reasons}. Give from 1 to {MOST_REASONS}.")
        if interval is not None and bundle.scorer.bounds is None:
            raise InputError(
                "--interval is for numbers; this model gives probabilities of classes."
            )
        if interval is not None and not 0 < interval < 1:
            raise InputError(f"--interval cannot be {interval}. Give a share such as 0.9.")
        if adverse and not bundle.scorer.target.task.has_threshold:
            raise InputError(
                "--adverse needs two classes, of which the positive one counts against a row. "
                "Leave it out."
            )
        if adverse and not reasons:
            raise InputError(
                "--adverse chooses among reasons. Give their number, as in --reasons 4."
            )
        wording = bundle.wording if adverse else None
        return cls(reasons, interval, wording, bundle.model_id if model_id else None)


def estimates(scorer: Scorer, predicted: np.ndarray) -> dict[str, pl.Series]:
    """The columns that follow from the predictions alone."""
    target = scorer.target
    added = target.task.output_columns(predicted, scorer.threshold, target.by_code)
    if scorer.card:
        added["points"] = pl.Series(scorer.card.points.totals(predicted[:, 0]))
    return added


def added_columns(scorer: Scorer, batch: Batch, extras: Extras) -> dict[str, pl.Series]:
    added, table = estimates(scorer, batch.predicted), batch.table
    if extras.interval is not None and scorer.bounds is not None:
        lower, upper = scorer.bounds.around(batch.predicted[:, 0], table, extras.interval)
        added |= {"lower": pl.Series(lower), "upper": pl.Series(upper)}
    if extras.reasons:
        shares = shares_of(scorer, batch)[1]
        if extras.adverse is None:
            texts = reasons(shares, table, extras.reasons)
        else:
            texts = adverse_reasons(shares, table, extras.reasons, extras.adverse)
        added |= {f"reason_{place}": _as_no_formula(text) for place, text in enumerate(texts, 1)}
    if extras.model_id:
        added["model_id"] = pl.repeat(extras.model_id, table.height, eager=True)
    return added


def output_frame(scorer: Scorer, batch: Batch, extras: Extras) -> pl.DataFrame:
    added = added_columns(scorer, batch, extras)
    added["notes"] = _as_no_formula(row_notes(batch.notes, batch.table.height))
    return beside(batch.cells.as_stored().get_columns(), added)


def beside(columns: list[pl.Series], added: Mapping[str, pl.Series]) -> pl.DataFrame:
    """An added name that is taken gets a prefix."""
    taken = {column.name.casefold() for column in columns}
    for name, values in added.items():
        columns.append(values.alias(unused_name(name, taken)))
    return pl.DataFrame(columns)
