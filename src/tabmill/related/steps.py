"""Steps that bring in another table. The fitted step holds that table's rows."""

from dataclasses import replace
from typing import Any, ClassVar

import polars as pl

from tabmill.core.errors import InputError
from tabmill.options import Related
from tabmill.plan.op import Op
from tabmill.related.join import build_join
from tabmill.related.link import Link, MainTable
from tabmill.related.runtime.matching import file_stem
from tabmill.related.runtime.ops import KeyCells
from tabmill.schema.infer.column import ColumnReading, RawColumn
from tabmill.schema.infer.dates import read_dates
from tabmill.steps.machinery.base import Learned, Step
from tabmill.steps.machinery.training import Training
from tabmill.tables.cells import Cells
from tabmill.tables.load import load_cells
from tabmill.tables.names import free_name


class TableStep(Step):
    """Its columns are the keys, unless `on` gives them: by default the names both tables have."""

    table: Any = None
    """A path, a frame or a list of dicts, which is cleaned as `tabmill.read` would."""

    on: str | list[str] | dict[str, str] | None = None
    """The keys: names that both tables have, or `{our name: their name}`. By default, the step's
    columns, or else every name that the tables share."""

    name: str | None = None
    """What the new columns' names start with. By default, the file's name or "related"."""

    time: str | dict[str, str] | bool | None = None
    """The dates that decide which rows are earlier, given like `on`. False counts every row."""

    reads_any_type = True
    many: ClassVar[bool]

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if self.table is None:
            raise InputError("give the other table, as table=.")
        cells = load_cells(self.table)
        shared = names if self.columns is not None else [n for n in names if n in cells.frame]
        if not (self.on or shared):
            raise InputError("the tables share no column. Give the key, as on={OURS: THEIRS}.")
        time: Any = None if self.time is True else self.time
        ours = Cells(training.table.frame())
        dates = _dates(ours)
        parsed = {name: reading.values for name, reading in dates.items()}
        main = MainTable(ours, training.table.with_columns(parsed))
        name = self.name or file_stem(self.table) or "related"
        link = Link(main, Related(cells, self.on or shared, time=time), cells, name, self.many)
        link.refuse_no_match()

        taken = set(training.table)
        needed = [*link.keys, *([link.times.main] if link.times else [])]
        sources = {n: free_name(f"{n}_as_date", taken) for n in needed if n in dates}
        ops: list[Op] = []
        for column, copy in sources.items():
            parse = replace(dates[column].op, source=copy, companions=())
            ops += [KeyCells((column,), (copy,)), parse]
        join = build_join(link, name, sources, taken)
        facts = {
            "feature": join.op.names,
            "match_rate": link.match_rate,
            "earlier_than": link.times and link.times.main,
        }
        ops.append(replace(join.op, rows=join.rows.with_only(join.op.columns_read)))
        return Learned(ops, drop=list(sources.values()), facts=[facts], kinds=join.kinds)


def _dates(cells: Cells) -> dict[str, ColumnReading]:
    """Dates that are still text count too, or later rows would slip in unnoticed."""
    readings = {
        name: read_dates(RawColumn.of(cells, name, None))
        for name, dtype in cells.frame.schema.items()
        if dtype in (pl.String, pl.Enum, pl.Categorical, pl.Date, pl.Datetime)
    }
    return {n: r for n, r in readings.items() if r and r.values.dtype == pl.Datetime}


class JoinTable(TableStep):
    """Add the columns of a table that has one row for each key, as `name_column`.

    The step's columns are the keys, unless `on` gives them. The fitted step holds the other table.

    Examples
    --------
    >>> shops = pl.DataFrame({"shop": ["a", "b"], "area": [120.5, 80.5]})
    >>> step = steps.JoinTable(table=shops, on="shop", name="shop")
    >>> step.fit_transform(pl.DataFrame({"shop": ["b", "a", "b"]}))["shop_area"].to_list()
    [80.5, 120.5, 80.5]
    """

    many = False


class AggregateTable(TableStep):
    """Add counts and statistics of the rows that each key has in another table.

    The step's columns are the keys, unless `on` gives them. The fitted step holds the other table.

    Examples
    --------
    >>> orders = pl.DataFrame({"who": ["a", "a", "b"], "price": [2.5, 4.0, 9.5]})
    >>> step = steps.AggregateTable(table=orders, on="who", name="orders")
    >>> step.fit_transform(pl.DataFrame({"who": ["a", "b"]}))["orders_price_sum"].to_list()
    [6.5, 9.5]
    """

    many = True
