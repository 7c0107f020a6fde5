"""The table that `predict` writes."""

import re

import polars as pl

from tabmill.core.errors import InputError
from tabmill.model.explanation import shares_of
from tabmill.model.session import Batch
from tabmill.schema.runtime.inputs import row_notes
from tabmill.scoring.reasons import reasons as reasons_in_words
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


def check_extras(scorer: Scorer, reasons: int, interval: float | None) -> None:
    """Refuse a number of reasons, or an interval, that this model cannot give."""
    if not 0 <= reasons <= MOST_REASONS:
        raise InputError(f"--reasons cannot be {reasons}. Give from 1 to {MOST_REASONS}.")
    if interval is not None and scorer.bounds is None:
        raise InputError("--interval is for numbers; this model gives probabilities of classes.")
    if interval is not None and not 0 < interval < 1:
        raise InputError(f"--interval cannot be {interval}. Give a share such as 0.9.")


def added_columns(
    scorer: Scorer, batch: Batch, reasons: int, interval: float | None
) -> dict[str, pl.Series]:
    target, predicted = scorer.target, batch.predicted
    added = target.task.output_columns(predicted, scorer.threshold, target.by_code)
    if interval is not None and scorer.bounds is not None:
        lower, upper = scorer.bounds.around(predicted[:, 0], batch.table, interval)
        added |= {"lower": pl.Series(lower), "upper": pl.Series(upper)}
    if reasons:
        texts = reasons_in_words(shares_of(scorer, batch)[1], batch.table, reasons)
        added |= {f"reason_{place}": _as_no_formula(text) for place, text in enumerate(texts, 1)}
    return added


def output_frame(
    scorer: Scorer, batch: Batch, reasons: int = 0, interval: float | None = None
) -> pl.DataFrame:
    added = added_columns(scorer, batch, reasons, interval)
    added["notes"] = _as_no_formula(row_notes(batch.notes, batch.table.height))
    columns = batch.cells.as_stored().get_columns()
    # Excel and SQL cannot tell names apart by case alone.
    taken = {column.name.casefold() for column in columns}
    for name, values in added.items():
        while name.casefold() in taken:
            name = f"tabmill_{name}"
        columns.append(values.alias(name))
    return pl.DataFrame(columns)
