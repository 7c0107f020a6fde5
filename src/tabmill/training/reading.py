"""Reads and cleans the training table, and finds the columns that the options name."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.core.tasks import REGRESSION
from tabmill.kinds import Kind
from tabmill.options import ROLES, Options, flag, refuse_double_roles
from tabmill.related.summary import JoinSummary
from tabmill.schema.clean import clean
from tabmill.schema.cleaned import Cleaned, ColumnRule
from tabmill.schema.infer.column import RawColumn
from tabmill.schema.infer.labels import label_kind
from tabmill.schema.infer.target import read_target
from tabmill.schema.rules import column_rules
from tabmill.schema.runtime.inputs import match_names
from tabmill.schema.runtime.target import Target
from tabmill.scoring.scorer import Side
from tabmill.tables.cells import Cells
from tabmill.training.document import Provenance, provenance_of
from tabmill.training.quantities import with_quantities
from tabmill.training.sampling import FullTable, load_or_sample

NAMES_MANY = ("keep", "drop", "protect", "entity", "known")
NAMES_AS_KEYS = ("monotone", "bins", "reasons")
MAY_BE_JOINED = ("keep", "drop", "protect", *NAMES_AS_KEYS)
ROWS_KEPT_AS_TYPED, ROWS_WORTH_FREEING = 20, 20_000


@dataclass(frozen=True)
class Source:
    options: Options
    """With every column named as the table names it."""

    cells: Cells
    """Only the first rows, except for a history or a table that others are joined to."""

    cleaned: Cleaned
    """Every row, and every column but the target."""

    target: Target
    values: np.ndarray
    provenance: Provenance
    sides: tuple[Side, ...] = ()
    joins: tuple[JoinSummary, ...] = ()
    joined: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each feature of a related table, with that table's columns behind it."""

    whole: FullTable | None = None
    """What these rows are a sample of, if they are one."""

    @property
    def rows(self) -> int:
        return self.whole.rows if self.whole else len(self.values)

    def roots(self, column: str) -> tuple[str, ...]:
        """The user's columns behind a cleaned one. A related table's feature is a root too."""
        if column in self.joined:
            return (column, *self.joined[column])
        return self.cleaned.reading.sources[column]


def read_source(data: Any, options: Options) -> Source:
    cells, whole = load_or_sample(data, options)
    provenance = provenance_of(data, cells, options)
    options = _with_names_as_typed(
        options.like.on(options, cells) if options.like else options, cells
    )
    refuse_double_roles(options)
    rules = _rules(options, cells)
    rule = rules.pop(options.target, None)
    task = options.task or (REGRESSION if options.horizon else None)
    read = read_target(cells, options.target, task=task, positive=options.positive, rule=rule)
    rest = cells.frame.clone()
    rest.drop_in_place(options.target)
    if not rest.width:
        raise InputError(f"{cells.name} has no column besides the target to learn from.")
    if not options.horizon and not options.related:
        cells = replace(cells, frame=_first_rows(cells.frame))
    cleaned = clean(replace(cells, frame=rest), rules, consume=rest.height > ROWS_WORTH_FREEING)
    cleaned = replace(
        cleaned,
        repairs=[*read.repairs, *(r for r in cleaned.repairs if r.column not in options.drop)],
        findings=[
            *cells.notices,
            *read.findings,
            *(finding for finding in cleaned.findings if finding.column not in options.drop),
        ],
    )
    source = Source(options, cells, cleaned, read.target, read.values, provenance, whole=whole)
    source = _with_related(source) if options.related else source
    if options.horizon:
        return source
    fixed = {*rules, *options.drop, *(key for join in source.joins for key in join.keys)}
    cleaned = with_quantities(source.cleaned, cells, read.values, read.target.task, fixed)
    return replace(source, cleaned=cleaned)


def _first_rows(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy: a slice would keep every cell in memory."""
    return frame.head(ROWS_KEPT_AS_TYPED).reverse().reverse()


def _with_related(source: Source) -> Source:
    from tabmill.related.attach import attach

    options = source.options
    cleaned, sides, joins, behind, dropped = attach(
        source.cleaned,
        options.related,
        cells=source.cells,
        target=options.target,
        time=options.time,
        drop=options.drop,
    )
    known = [*cleaned.table, *dropped]
    for option in MAY_BE_JOINED:
        for name in getattr(options, option):
            if name not in known:
                raise _no_such_column(source.cells, option, name, known)
    return replace(source, cleaned=cleaned, sides=sides, joins=tuple(joins), joined=behind)


def _no_such_column(cells: Cells, option: str, name: str, known: list[str]) -> InputError:
    return InputError(
        f"{cells.name} has no column {quoted(name)}, which {flag(option)} names. "
        + suggestion(name, known)
    )


def _as_typed(name: str, option: str, cells: Cells) -> str:
    try:
        return match_names(cells.frame.columns, [name], cells.name)[name]
    except InputError:
        raise _no_such_column(cells, option, name, cells.frame.columns) from None


def _with_names_as_typed(options: Options, cells: Cells) -> Options:
    def found(name: str, option: str) -> str:
        may_be_joined = options.related and option in MAY_BE_JOINED
        return name if may_be_joined else _as_typed(name, option, cells)

    changes: dict[str, Any] = {
        option: found(name, option)
        for option in ROLES
        if (name := getattr(options, option)) is not None
    }
    for option in NAMES_MANY:
        changes[option] = tuple(found(name, option) for name in getattr(options, option))
    for option in NAMES_AS_KEYS:
        changes[option] = {found(n, option): own for n, own in getattr(options, option).items()}
    return msgspec.structs.replace(options, **changes)


def _is_counter(column: RawColumn) -> bool:
    """As labels, values that never repeat could teach nothing; as numbers they have an order."""
    return column.raw.is_plain and label_kind(column, column.raw.floats) is Kind.IDENTIFIER


def _rules(options: Options, cells: Cells) -> dict[str, ColumnRule]:
    """What the user says of each column, over what its role implies."""
    rules: dict[str, dict[str, Any]] = {}
    for name in (*options.keep, *options.monotone, options.horizon and options.time):
        if name and name in cells.frame and _is_counter(RawColumn.of(cells, name, None)):
            rules[name] = {"kind": Kind.NUMBER, "missing": []}
    if options.weight:
        rules[options.weight] = {"kind": Kind.NUMBER}
    for name in filter(None, (options.segment, *options.entity)):
        rules[name] = {"kind": Kind.CATEGORY}
    # Store 999 and a weight of 999 are no sentinels.
    for name in filter(None, (options.weight, options.group, options.time, *options.entity)):
        rules.setdefault(name, {})["missing"] = []
    for name, rule in options.columns.items():
        rules.setdefault(_as_typed(name, "columns", cells), {}).update(rule)
    for option in ("kind", "format"):
        for name, value in getattr(options, option).items():
            rules.setdefault(_as_typed(name, option, cells), {})[option] = value
    return column_rules(rules)
