"""How each database spells the primitives. `sqlglot` translates what it can."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import sqlglot
from sqlglot import exp

from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.export.expression import P, Primitive
from tabmill.export.program import InputType
from tabmill.export.sql.frames import ROW, Frame, JoinedBack, RowByRow, WholeRow

LARGEST = 1e300
SPLITTER = 2.0**29 + 1
"""Veltkamp's: it leaves the first 24 bits of a double, where a cast could fail or not exist."""

Construct = Primitive | InputType | str

STANDARD: dict[Construct, str] = {
    P.POWER: "POWER(_0, _1)",
    P.MAXIMUM: "GREATEST(_0, _1)",
    P.MINIMUM: "LEAST(_0, _1)",
    P.ABS: "ABS(_0)",
    P.EXP: "EXP(_0)",
    P.LOG: "LN(_0)",
    P.SQRT: "SQRT(_0)",
    P.SIN: "SIN(_0)",
    P.TANH: "TANH(_0)",
    P.FLOOR: "FLOOR(_0)",
    P.COALESCE: "COALESCE(_0, _1)",
    InputType.NUMBER: "CAST(_0 AS DOUBLE)",
    InputType.BOOLEAN: "CAST(CAST(_0 AS INT) AS DOUBLE)",
    InputType.TEXT: "NULLIF(CAST(_0 AS TEXT), '')",
    "double": "CAST(_0 AS DOUBLE)",
    "whole": "CAST(_0 AS INT)",
}
EVERYWHERE: dict[Construct, str] = {
    P.ADD: "({0} + {1})",
    P.SUBTRACT: "({0} - {1})",
    P.MULTIPLY: "({0} * {1})",
    P.DIVIDE: "({0} / {1})",
    P.LESS: "{0} < {1}",
    P.AT_MOST: "{0} <= {1}",
    P.EQUAL: "{0} = {1}",
    P.IS_MISSING: "{0} IS NULL",
    P.AND: "({0} AND {1})",
    P.OR: "({0} OR {1})",
    P.SINGLE: f"({{0}} * {SPLITTER} - ({{0}} * {SPLITTER} - {{0}}))",
}


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    """As `sqlglot` knows it."""

    title: str
    most_columns: int
    own: dict[Construct, str] = field(default_factory=dict)
    """Templates that take the place of the translated ones."""

    frame: Frame = field(default_factory=JoinedBack)
    fence: str = ""
    """Keeps a stage from being merged into the next, which would repeat its work for each use."""

    exponent: str = ""
    """Follows a literal that would otherwise be a decimal, and be converted inexactly."""

    operand: str = "{0}"
    """A literal that is compared or multiplied."""

    when_large: dict[str, Any] = field(default_factory=dict)
    """The fields that differ for a model of thousands of numbers."""

    @cached_property
    def templates(self) -> dict[Construct, str]:
        translated = {
            construct: re.sub(r"\b_(\d)\b", r"{\1}", sqlglot.transpile(sql, write=self.name)[0])
            for construct, sql in STANDARD.items()
        }
        return EVERYWHERE | translated | self.own

    def number(self, value: float) -> str:
        if value != value:
            return "NULL"
        text = repr(value if -LARGEST < value < LARGEST else LARGEST if value > 0 else -LARGEST)
        return text if not self.exponent or "e" in text else text + self.exponent

    def double(self, value: float) -> str:
        """One such branch makes a whole `CASE` a double."""
        is_plain = self.exponent and value == value
        return (
            self.number(value) if is_plain else self.templates["double"].format(self.number(value))
        )

    def identifier(self, name: str) -> str:
        return exp.to_identifier(_without_nul(name), quoted=True).sql(self.name)

    def literal(self, value: Any) -> str:
        if not isinstance(value, str):
            return (
                self.number(value)
                if isinstance(value, float)
                else exp.convert(value).sql(self.name)
            )
        # Without the N, SQL Server would lose the letters that its code page lacks.
        prefix = "N" if self.name == "tsql" else ""
        if _is_plain(value):
            return f"{prefix}'{value}'"
        return prefix + exp.Literal.string(_without_nul(value)).sql(self.name)


_is_plain = re.compile(r"[\w .-]*").fullmatch


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot spell {quoted(text)}. Clean that text, and train again.")
    return text


DIALECTS = {
    "postgres": Dialect(
        "postgres",
        "PostgreSQL",
        1_664,
        {
            InputType.NUMBER: "NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')",
            InputType.DATE: "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)",
            "double": "{0}::float8",
        },
        frame=WholeRow(f"({ROW}).*"),
        fence="OFFSET 0",
        # No limit, but the planner then expects few rows, and does not take minutes to compile.
        when_large={"fence": "LIMIT (SELECT NULL::bigint)"},
    ),
    "duckdb": Dialect(
        "duckdb",
        "DuckDB",
        10_000,
        {
            InputType.NUMBER: "NULLIF(CAST({0} AS DOUBLE), 'NaN')",
            InputType.DATE: "EPOCH(CAST({0} AS TIMESTAMP))",
        },
        frame=WholeRow(),
        exponent="e0",
    ),
    "sqlite": Dialect(
        "sqlite",
        "SQLite",
        2_000,
        {
            # A blank cell of an imported file is empty text, which a cast would take for 0.
            InputType.NUMBER: "CAST(NULLIF({0}, '') AS REAL)",
            InputType.BOOLEAN: "CAST(NULLIF({0}, '') AS REAL)",
            InputType.TEXT: "NULLIF(CAST({0} AS TEXT), '') COLLATE BINARY",
            InputType.DATE: "ROUND((JULIANDAY({0}) - 2440587.5) * 86400000) / 1000",
            "double": "{0}",
        },
        frame=RowByRow(),
        fence="LIMIT -1 OFFSET 0",
        # SQLite compares each bare literal with all before it, which would take minutes.
        when_large={"operand": "IFNULL({0}, 0)"},
    ),
    "bigquery": Dialect(
        "bigquery",
        "BigQuery",
        10_000,
        {InputType.DATE: "UNIX_MICROS(CAST({0} AS TIMESTAMP)) / 1e6", "double": "{0}"},
        frame=WholeRow(),
    ),
    "snowflake": Dialect(
        "snowflake",
        "Snowflake",
        10_000,
        {InputType.DATE: "DATE_PART(EPOCH_MICROSECOND, {0}::TIMESTAMP)::DOUBLE / 1e6"},
    ),
    "sqlserver": Dialect(
        "tsql",
        "SQL Server",
        4_096,
        {
            InputType.TEXT: "NULLIF(CAST({0} AS NVARCHAR(4000)), '') COLLATE Latin1_General_BIN2",
            InputType.DATE: "DATEDIFF_BIG(MICROSECOND, '1970-01-01', CAST({0} AS DATETIME2)) / 1e6",
            P.TANH: "(1 - 2 / (1 + EXP(LEAST(2 * {0}, 700))))",
        },
        exponent="e0",
    ),
}
OTHER_NAMES = {"postgresql": "postgres", "tsql": "sqlserver", "mssql": "sqlserver"}


def dialect_named(name: str) -> Dialect:
    key = str(name).casefold().replace(" ", "")
    if (found := DIALECTS.get(OTHER_NAMES.get(key, key))) is None:
        raise InputError(f"There is no --dialect {quoted(name)}. {suggestion(key, DIALECTS)}")
    return found
