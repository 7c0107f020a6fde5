"""Each op that exports, in primitives."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import polars as pl

from tabmill.core.errors import listed
from tabmill.export.expression import Expr, coalesce, maximum, minimum, stack
from tabmill.export.keys import Flagged, Steps
from tabmill.export.lowering.columns import Column, Crossed, Date, Filled, Finite, Number
from tabmill.export.lowering.dates import Calendar
from tabmill.export.lowering.formulas import operate, unportable_in, value_of
from tabmill.export.refusal import Unportable
from tabmill.plan.context import Context
from tabmill.plan.op import Op
from tabmill.plan.ops import neighbours, numeric
from tabmill.plan.ops.combine import PRODUCT, RATIO, SUM, Combine
from tabmill.plan.ops.cross import Cross, CrossLookup
from tabmill.plan.ops.dates import ELAPSED, SplitDate
from tabmill.plan.ops.evidence import Evidence
from tabmill.plan.ops.fill import Fill, IsMissing
from tabmill.plan.ops.formula import Formula
from tabmill.plan.ops.lookup import KeepLevels, Lookup, OneHot
from tabmill.plan.ops.pairs import Pairs
from tabmill.plan.ops.project import Project
from tabmill.plan.ops.regroup import Regroup
from tabmill.plan.ops.text import CountTags, FindNumbers, Opening, Redact, TermOp
from tabmill.schema.runtime.checksums import Pseudonym, Recognise

Lowering = Callable[..., Sequence[Column | Expr]]

IN_WORDS = {
    TermOp: "the words or tags of",
    CountTags: "the tags of",
    Redact: "the words of",
    Opening: "the first words of",
    FindNumbers: "the numbers within",
    Pseudonym: "checksums of",
    Recognise: "checksums that recognise known values of",
}


def lower_op(op: Op, columns: Sequence[Column]) -> list[Column]:
    if part := unportable_part(op):
        raise Unportable(part)
    if len(columns) == 1 and isinstance(columns[0], Finite) and type(op) is not Evidence:
        return list(columns[0].after(op))
    made = zip(op.outputs, LOWERINGS[type(op)](op, *columns), strict=True)
    return [Number(own.named(name)) if isinstance(own, Expr) else own for name, own in made]


def unportable_part(op: Op) -> str | None:
    """What the op does, in words, if it cannot be exported."""
    if isinstance(op, Formula):
        return unportable_in(op.tree)
    if type(op) in LOWERINGS:
        return None
    known = (words for kind, words in IN_WORDS.items() if isinstance(op, kind))
    return f"{next(known, f'{type(op).__name__} on')} {listed(op.inputs, 3)}"


def only_in_onnx(op: Op) -> str | None:
    """What the op does, in words, if it would take more columns than a database has."""
    is_wide = isinstance(op, neighbours.Neighbours)
    return f"the rows that are most alike in {listed(op.inputs, 3)}" if is_wide else None


def _by_levels(op: Any, column: Column) -> list[Finite]:
    return column.among(op.levels).after(op)


def _cross_lookup(op: CrossLookup, *columns: Column) -> list[Finite]:
    return _by_levels(Lookup(("cross",), op.names, op.levels, op.values), Crossed(columns))


def _fill(op: Fill, column: Column) -> list[Column]:
    if isinstance(op.value, str) or not isinstance(column, Number):
        return [Filled(column, op)]
    filled = coalesce(column.value, float(op.value)).named(op.outputs[0])
    return [Number(filled, column.is_boolean and isinstance(op.value, bool))]


def _bins(edges: Sequence[float], column: Column) -> Finite:
    """A number in each bin, and then a gap."""
    key = Steps(column.number, np.array(edges, np.float64))
    return Finite(key, pl.Series([-np.inf, *edges, None], dtype=pl.Float64))


def _evidence(op: Evidence, column: Column, *flags: Column) -> list[Finite]:
    found = _bins(op.edges, column) if op.levels is None else column.among(op.levels)
    cells = found.series.extend_constant(None, len(flags))
    raised = np.eye(len(cells))[len(found.series) :]
    given = [cells, *map(pl.Series, raised)]
    key = Flagged(found.key, [flag.number for flag in flags])
    (made,) = op.apply(given, Context())
    return [Finite(key, made, bins=(op.bins(given), op.labels), name=op.names[0])]


def _signed_log(value: Expr) -> Expr:
    return np.sign(value) * np.log1p(abs(value))


def _yeo_johnson(op: numeric.YeoJohnson, column: Column) -> list[Expr]:
    logs, sides = _signed_log(column.number), []
    for (rate, start, factor), side in zip(op.sides, (maximum, minimum), strict=True):
        span = side(logs, 0) - start
        grown = np.expm1(np.minimum(rate * span, numeric.LARGEST_EXPONENT)) if rate else span
        sides.append(grown * (factor / (rate or 1)))
    return [sides[0] + sides[1]]


def _interpolate(op: numeric.Interpolate, column: Column) -> list[Expr]:
    key, slopes = Steps(column.number, op.knots), np.diff(op.heights) / np.diff(op.knots)
    knot, height = (key.select([own[0], *own, 0]) for own in (op.knots, op.heights))
    return [key.select([0, *slopes, 0, 0]) * (column.number - knot) + height]


def _ramps(op: numeric.Ramps, column: Column) -> list[Expr]:
    ends = zip(op.knots[:-1], np.diff(op.knots), strict=True)
    return [((column.number - start) / width).clip(0, 1) for start, width in ends]


def _split_date(op: SplitDate, column: Column, *offsets: Column) -> list[Expr]:
    date = cast(Date, column)
    ahead = 60 * coalesce(offsets[0].number, 0) if offsets else 0
    calendar = Calendar(date.seconds + ahead)
    return [date.days if part == ELAPSED else getattr(calendar, part) for part in op.parts]


def _pairs(op: Pairs, *columns: Column) -> list[Expr]:
    pairs = zip(op.left, op.right, strict=True)
    return [operate(op.sign, columns[left].number, columns[right].number) for left, right in pairs]


def _combine(op: Combine, *columns: Column) -> list[Expr]:
    signs = {SUM: "+", PRODUCT: "*", RATIO: "/"}
    rows = zip(op.firsts, op.seconds, op.factors, op.kinds, strict=True)
    return [
        operate(signs[kind], columns[first].number, columns[second].number * factor)
        for first, second, factor, kind in rows
    ]


def _each_column(matrix: Expr) -> list[Expr]:
    return [matrix[:, [place]] for place in range(matrix.width)]


def _project(op: Project, *columns: Column) -> list[Expr]:
    centred = coalesce(stack([column.number for column in columns]) - op.centres, 0)
    return _each_column(centred @ op.axes)


def _neighbours(op: neighbours.Neighbours, *columns: Column) -> list[Expr]:
    far, touching = neighbours.FARTHEST, neighbours.TOUCHING
    rows = coalesce(stack([column.number for column in columns]), 0).clip(-far, far)
    if isinstance(op, neighbours.Prototypes) and op.axes is not None:
        rows = rows @ op.axes
    (points, counted), count = op.laid_out, rows.width
    squares = rows**2 if len(points) > count + 2 else (rows**2).sum()
    distances = rows @ points[:count] + points[count] + squares @ points[count + 1 :]
    distances = np.maximum(distances, touching)
    nearest = -(-distances).max()
    made, weights = [np.log(nearest)], nearest / distances
    for _ in range(neighbours.KINDS_OF_WEIGHT):
        weights = np.maximum((weights**2) ** 2, neighbours.FAINTEST)
        sums = weights @ counted
        made += _each_column(sums[:, :-1] / sums[:, -1:])
    return made


LOWERINGS: dict[type[Op], Lowering] = {
    **dict.fromkeys((Lookup, OneHot, KeepLevels, Regroup), _by_levels),
    Cross: lambda op, *columns: [Crossed(columns)],
    CrossLookup: _cross_lookup,
    Evidence: _evidence,
    Fill: _fill,
    IsMissing: lambda op, column: [Number(column.is_missing().named(op.outputs[0]), True)],
    numeric.Affine: lambda op, column: [(column.number - op.centre) * (1 / op.scale)],
    numeric.Clip: lambda op, column: [column.number.clip(op.low, op.high)],
    numeric.Log: lambda op, column: [operate("log", column.number)],
    numeric.SignedLog: lambda op, column: [_signed_log(column.number)],
    numeric.YeoJohnson: _yeo_johnson,
    numeric.Interpolate: _interpolate,
    numeric.Bucket: lambda op, column: _bins(op.edges, column).after(op),
    numeric.Ramps: _ramps,
    SplitDate: _split_date,
    Formula: lambda op, *columns: [_formula(op, columns)],
    Pairs: _pairs,
    Combine: _combine,
    Project: _project,
    **dict.fromkeys((neighbours.Neighbours, neighbours.Prototypes), _neighbours),
}


def _formula(op: Formula, columns: Sequence[Column]) -> Number:
    value = value_of(op.tree, columns)
    value = abs(np.sign(value)) if op.boolean else value
    return Number(value.named(op.names[0]), op.boolean)
