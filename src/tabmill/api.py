"""The functions at the top of the package."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import polars as pl

from tabmill.core import clock
from tabmill.core.errors import warn
from tabmill.schema.clean import clean
from tabmill.schema.file_style import in_style_of
from tabmill.schema.output_types import to_output_types
from tabmill.schema.rules import column_rules
from tabmill.tables.load import load as load_cells

if TYPE_CHECKING:
    from tabmill.model import Model
    from tabmill.report.profile import Profile

ColumnRules = Mapping[str, Mapping[str, Any]]


def read(
    data: Any,
    *,
    like: "Model | str | PathLike[str] | None" = None,
    columns: ColumnRules | None = None,
    **reading: Any,
) -> pl.DataFrame:
    """Every data row and named column of a file or frame, cleaned and typed.

    `like` reads the columns that a model uses as that model does. `columns` overrides what is
    decided for a column, with the keys `kind`, `format`, `missing` and `merge`. `reading` takes
    `sheet`, `header` and `encoding`, and for a database `query` or `table`.
    """
    plan = None
    if like is not None:
        plan = (load(like) if isinstance(like, str | PathLike) else like).scorer.reading
    cells = load_cells(data, expected=plan.inputs if plan else tuple(columns or ()), **reading)
    if plan:
        cells, plan = in_style_of(cells, plan)
    cleaned = clean(cells, column_rules(columns), plan)
    lost = [
        repair
        for repair in cleaned.repairs
        if repair.kind in ("unreadable", "infinite", "sentinel")
    ]
    for notice in (*cells.notices, *cleaned.findings, *lost):
        warn(str(notice))
    return to_output_types(cleaned)


def train(data: Any, target: str | None = None, *, config: Any = None, **options: Any) -> "Model":
    """Clean a table, search for a model of its `target` column, and validate it.

    Every option of `tabmill train` is a keyword here, and a key of the TOML file `config`.
    """
    called = clock.now()
    from tabmill.training.config import options_from
    from tabmill.training.run import run

    return run(data, options_from({"target": target, **options}, config), called=called).model


def load(path: "str | PathLike[str]") -> "Model":
    """Open a model that `Model.save` or `tabmill train` wrote."""
    from tabmill.model import Model

    return Model.opened(path)


def profile(
    data: Any,
    target: str | None = None,
    *,
    against: Any = None,
    columns: ColumnRules | None = None,
    **reading: Any,
) -> "Profile":
    """Describe a table, problems first; compare it with the table `against` if one is given."""
    from tabmill.report.profile import profile as profile_of

    cells = load_cells(data, expected=[target] if target else (), **reading)
    other = None if against is None else load_cells(against, encoding=reading.get("encoding"))
    return profile_of(cells, rules=column_rules(columns), target=target, against=other)
