"""An evaluation's rows, by the levels of one column."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tabmill.audit.drift import DriftCounter, Reference
from tabmill.audit.stability import SCORE, as_scores, stability
from tabmill.core.errors import InputError, listed, quoted, suggestion
from tabmill.facts.scores import LevelRow
from tabmill.kinds import Kind
from tabmill.model.labelled import Scored, means
from tabmill.plan.levels import factorize, level_of
from tabmill.report.groups import MISSING, ORDERED, Groups, groups_of
from tabmill.report.subgroups import RESAMPLES
from tabmill.schema.runtime.inputs import found_names
from tabmill.scoring.scorer import Scorer
from tabmill.validation.intervals import interval_of
from tabmill.validation.metrics import Metric

PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}
MOST_LEVELS, RANGES = 200, 10
MOST_VALUES = 40
"""More distinct numbers than this are cut into ranges, and more dates into months."""


def column_for(by: str, columns: Sequence[str], scorer: Scorer, source_name: str) -> str:
    """The column of that name or, for a word such as `month`, the model's one column of dates."""
    dates = [name for name, kind in scorer.kinds.items() if kind == Kind.DATE]
    found = found_names(columns, [by]) or found_names(columns, dates if by in PERIODS else [])
    if len(found) != 1:
        hint = f"Name one of {listed(found)}." if found else suggestion(by, columns)
        raise InputError(f"{source_name} has no column {quoted(by)}, which --by names. {hint}")
    return next(iter(found.values()))


def levels_of(typed: pl.Series, column: pl.Series, kind: Kind, by: str) -> Groups:
    """From a column's cells as typed, and as read."""
    is_long, is_named = column.n_unique() > MOST_VALUES, bool(found_names([typed.name], [by]))
    if kind is Kind.DATE and (is_long or not is_named):
        column, kind = column.dt.to_string(PERIODS.get(by, PERIODS["month"])), Kind.CATEGORY
    if kind in ORDERED:
        groups = groups_of(column, kind, RANGES if is_long else MOST_VALUES)
        if not is_long:
            firsts = typed.gather(np.unique(groups.codes, return_index=True)[1])
            groups = groups._replace(labels=[level_of(cell) or MISSING for cell in firsts])
    else:
        codes, levels = factorize(column)
        # Levels such as Jan and Feb have no order but that of the file.
        is_numbered = levels.str.contains(r"^\d").all()
        order = levels.arg_sort().to_numpy() if is_numbered else np.arange(len(levels))
        labels = [*levels.gather(order), MISSING]
        used, codes = np.unique_inverse(np.append(order.argsort(), len(order))[codes])
        groups = Groups(codes, [labels[code] for code in used])
    if not 1 < (count := len(groups.labels)) <= MOST_LEVELS:
        held = f"{count:,} levels" if count != 1 else f"the one level {quoted(groups.labels[0])}"
        raise InputError(
            f"--by {quoted(by)} has {held} in these rows. Name a column with from 2 to "
            f"{MOST_LEVELS} levels, or leave --by out."
        )
    return groups


def level_row(
    level: str, rows: Scored, scale: float, metric: Metric, scorer: Scorer, usual: Reference | None
) -> LevelRow:
    """Each of the rows stands for `scale`."""
    judged, (actual, expected) = (*rows.labelled, scorer.threshold), means(rows.totals)
    score = metric(*judged) if rows.is_labelled.any() else np.nan
    ends = interval_of(metric, *judged, resamples=2 * RESAMPLES) if score == score else (score,) * 2
    return {
        "level": level,
        "rows": round(scale * len(rows.truth)),
        "score": score,
        "interval": list(ends),
        "actual": actual,
        "expected": expected,
        "psi": stability(DriftCounter(usual).add(as_scores(rows.predicted)))[SCORE]
        if usual
        else None,
    }
