"""How the source's own columns reach the result, past stages that do not know their names."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from tabmill.export.sql.syntax import SOURCE, bracketed, select

ROW = "tabmill_row"


class Parts(NamedTuple):
    table: str
    """The source, with its alias."""

    stages: str
    """The `WITH` clause."""

    last: str
    """The name of the last stage."""

    results: Mapping[str, str]
    """The SQL of each added column, by its quoted name."""

    inputs: Mapping[str, str]
    """The SQL of each typed column, by its name in the stages."""


class Frame(ABC):
    carried: ClassVar[tuple[str, ...]] = ()
    """What every stage passes on."""

    keeps_inputs: ClassVar[bool] = False

    @abstractmethod
    def first_stage(self, columns: Sequence[str], table: str) -> str: ...

    @abstractmethod
    def query(self, parts: Parts) -> str: ...


def _named(results: Mapping[str, str]) -> list[str]:
    return [f"{sql} AS {name}" for name, sql in results.items()]


@dataclass(frozen=True)
class WholeRow(Frame):
    """The row passes through the stages as one value."""

    unpacked: str = f"{ROW}.*"
    carried = (ROW,)

    def first_stage(self, columns: Sequence[str], table: str) -> str:
        return select([f"{SOURCE} AS {ROW}", *columns], table, "  ")

    def query(self, parts: Parts) -> str:
        return f"{parts.stages}\n{select([self.unpacked, *_named(parts.results)], parts.last)}"


class JoinedBack(Frame):
    """Each distinct row of inputs is scored, and then joined to the rows that have it."""

    keeps_inputs = True

    def first_stage(self, columns: Sequence[str], table: str) -> str:
        return select(columns or ["1 AS one"], table, "  ", "SELECT DISTINCT")

    def query(self, parts: Parts) -> str:
        same = [f"{sql} IS NOT DISTINCT FROM {parts.last}.{n}" for n, sql in parts.inputs.items()]
        condition = bracketed(same or ["1 = 1"], "\n  AND ")
        joined = f"{parts.table}\nLEFT JOIN {parts.last}\n  ON {condition}"
        return f"{parts.stages}\n{select([f'{SOURCE}.*', *_named(parts.results)], joined)}"


class RowByRow(Frame):
    """The stages are a subquery for each row, whose results come out as a JSON array.

    SQLite can neither pack a row nor join laterally, and it would join back with no index.
    """

    def first_stage(self, columns: Sequence[str], table: str) -> str:
        return select(columns or ["1"], None, "  ")

    def query(self, parts: Parts) -> str:
        # A function takes at most 127 arguments, so the array is put together as text.
        items = bracketed(
            [f"JSON_QUOTE({sql})" for sql in parts.results.values()], " || ',' ||\n  "
        )
        inner = select([f"'[[' || {items} || ']]'"], parts.last)
        unpacked = {
            name: f"JSON_EXTRACT(tabmill_scores.value, '$[{place}]')"
            for place, name in enumerate(parts.results)
        }
        origin = f"{parts.table}, JSON_EACH((\n{parts.stages}\n{inner}\n)) AS tabmill_scores"
        return select([f"{SOURCE}.*", *_named(unpacked)], origin)
