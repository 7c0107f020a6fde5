"""Decides what part each column may play in a forecast, and lays the history out."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, counted, listed, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.forecast.runtime.panel import Panel
from tabmill.forecast.runtime.timeline import Timeline, arrange
from tabmill.kinds import CATEGORICAL, NUMERIC, Kind
from tabmill.options import Options
from tabmill.plan.context import Context
from tabmill.plan.levels import factorize
from tabmill.plan.op import Op
from tabmill.plan.ops.lookup import Lookup
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.schema.cleaned import Cleaned
from tabmill.schema.runtime.parse_level import ParseLevel
from tabmill.schema.runtime.target import Target
from tabmill.tables.cells import Cells

MOST_LAGGED_COLUMNS = 20
LAGS_ONLY = "varies over time, so it serves only as a lag"


@dataclass(frozen=True)
class Past:
    panel: Panel
    measures: tuple[str, ...]
    """The panel's columns: the target, then whatever else is lagged."""

    timeline: Timeline
    reading: Plan
    """From cells as typed to the timeline's columns and to numbers for every column in use."""

    known: Table
    """The columns that are known ahead, for each row of the panel."""

    traits: dict[str, np.ndarray]
    """Each entity's value of the columns that never change for it."""

    levels: dict[str, int]
    """How many levels each category has. Its values are their codes."""

    reasons: dict[str, str]
    findings: list[Finding]


def read_past(
    cleaned: Cleaned, cells: Cells, target: Target, values: np.ndarray, options: Options
) -> Past:
    assert options.time is not None
    timeline = Timeline.of(cleaned.table, options.time, options.entity)
    usable, reasons = _usable(cleaned, timeline, options)
    coders = [_coder(cleaned.table, name) for name in usable if cleaned.kinds[name] in CATEGORICAL]
    coding = Plan(tuple(cleaned.table), tuple(coders), tuple(usable))
    matrix = np.column_stack([values, coding.run(cleaned.table, Context()).matrix()])
    whole, _, findings = arrange(timeline, cleaned.table, matrix, cells.name, cells.row_number)
    if not len(whole.observed):
        raise InputError(f"No row of {cells.name} has both a date and a {quoted(target.name)}.")
    findings += _gaps(whole, target.name)
    columns = dict(zip(usable, whole.values.T[1:], strict=True))

    roots = cleaned.reading.sources
    known = [name for name in usable if roots[name][0] in options.known]
    traits, varying = _traits(whole, {n: v for n, v in columns.items() if n not in known}, reasons)
    lagged = _closest(whole, {name: columns[name] for name in varying})
    reasons |= dict.fromkeys(
        varying, "too many columns vary; others follow the target more closely"
    )
    reasons |= dict.fromkeys(lagged, LAGS_ONLY)
    if lagged:
        findings.append(_only_lags(list(dict.fromkeys(roots[name][0] for name in lagged))))
    amounts = [name for name in known if cleaned.kinds[name] is Kind.NUMBER]
    measures = (*lagged, *amounts[:MOST_LAGGED_COLUMNS])
    kept = [0, *(1 + usable.index(name) for name in measures)]
    reading = Plan(
        (*cleaned.reading.inputs, *target.reading.inputs),
        (*(_open_to_new(op, timeline) for op in cleaned.reading.ops), *coders, *target.reading.ops),
        (*timeline.columns, *target.reading.outputs, *usable),
    )
    return Past(
        replace(whole, values=whole.values[:, kept]),
        (target.reading.outputs[0], *measures),
        timeline,
        reading,
        Table({n: pl.Series(columns[n], nan_to_null=True) for n in known}, len(whole.period)),
        traits,
        {coder.names[0]: len(coder.levels) for coder in coders},
        {name: reason for name, reason in reasons.items() if name in cleaned.reading.inputs},
        findings,
    )


def _usable(
    cleaned: Cleaned, timeline: Timeline, options: Options
) -> tuple[list[str], dict[str, str]]:
    usable, reasons = [], {}
    for name, kind in cleaned.kinds.items():
        root = cleaned.reading.sources[name][0]
        if root in timeline.columns:
            continue
        if kind in NUMERIC | CATEGORICAL:
            usable.append(name)
        elif name in options.known:
            raise InputError(
                f"--known names {quoted(name)}, which is of kind {kind}. A forecast uses numbers "
                f"and categories: leave it out, or pass --kind {quoted(name + '=category')}."
            )
        else:
            reasons[name] = f"a forecast uses no column of kind {kind}"
    return usable, reasons


def _coder(table: Table, name: str) -> Lookup:
    levels = factorize(table[name])[1].sort()
    codes = np.append(np.arange(len(levels)), [np.nan, np.nan])
    return Lookup((name,), (name,), levels, codes[:, None])


def _open_to_new(op: Op, timeline: Timeline) -> Op:
    """Whether an entity is new depends on the history passed, not on what training saw."""
    if isinstance(op, ParseLevel) and op.source in timeline.entity:
        return replace(op, expects_unseen=True)
    return op


def _traits(
    panel: Panel, columns: dict[str, np.ndarray], reasons: dict[str, str]
) -> tuple[dict[str, np.ndarray], list[str]]:
    """The columns that are fixed for each entity, and the names of those that vary."""
    entities, starts, rows = np.unique(panel.entity, return_index=True, return_counts=True)
    traits, varying = {}, []
    for name, values in columns.items():
        low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        filled = np.add.reduceat(~np.isnan(values), starts, dtype=np.int64)
        # A mark that is mostly blank varies by being there.
        if (low < high).any() or 2 * filled.sum() < rows[filled > 0].sum():
            varying.append(name)
        elif len(np.unique(low)) < 2:
            reasons[name] = "constant"
        else:
            traits[name] = np.full(len(panel.entities), np.nan)
            traits[name][entities] = low
    return traits, varying


def _closest(panel: Panel, columns: dict[str, np.ndarray]) -> list[str]:
    """The columns that best follow the target, in rows too early for the backtest."""
    if len(columns) <= MOST_LAGGED_COLUMNS:
        return list(columns)
    early = panel.observed[panel.period[panel.observed] <= np.median(panel.period)]
    target = panel.values[early, 0] - panel.values[early, 0].mean()

    def closeness(name: str) -> float:
        values = np.nan_to_num(columns[name][early])
        centred = values - values.mean()
        return float(abs(centred @ target) / (np.linalg.norm(centred) or 1))

    return sorted(columns, key=closeness, reverse=True)[:MOST_LAGGED_COLUMNS]


def _gaps(panel: Panel, target: str) -> list[Finding]:
    gaps = int(panel.take(panel.observed).grid.length.sum()) - len(panel.observed)
    message = (
        f"{quoted(target)} has no value for {counted(gaps, panel.frequency.noun)} within the "
        "history. They count as unknown; if they mean zero, add rows that say so."
    )
    return [Finding(FindingKind.GAPS, target, message)] if gaps else []


def _only_lags(names: list[str]) -> Finding:
    return Finding(
        FindingKind.LAGS_ONLY,
        names[0],
        f"Only the past values of {listed(names)} are used, since their future is not known when "
        f"a forecast is made. If one is known ahead, pass --known {quoted(names[0])}.",
    )
