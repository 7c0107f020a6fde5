"""Tells codes that look like decimals, such as `2.10` and `401.9`, from numbers."""

import re
from collections import Counter

import polars as pl

from tabmill.schema.infer.column import ColumnReading, RawColumn
from tabmill.schema.infer.names import Name

ROWS_GLANCED_AT = 3_000
FEWEST_OF_ONE_SHAPE = 5
_LETTERED = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z\d./-]{2,12}")


def are_codes(numbers: ColumnReading, column: RawColumn) -> bool:
    """Whether reading the cells as numbers merges some, changes their digits, or loses a kind."""
    raw = column.raw
    if not raw.is_text:
        return False
    if _are_lettered(raw.series.gather(numbers.unreadable_rows), column.name):
        return True
    glance = raw.series.gather_every(len(raw.series) // ROWS_GLANCED_AT + 1).drop_nulls()
    telling = glance.str.contains(r"^(?:\d+\.\d*0|0\d+\.\d+|\d+[Ee]\d+)$")
    if not telling.any() or 2 * glance.n_unique() > len(glance):
        return False
    cells = Counter(glance.to_list())
    named = Name(column.name).is_label
    return _have_no_exponents(cells) or _lose_zeros(cells, named) or _merge(cells, named)


def _have_no_exponents(cells: Counter[str]) -> bool:
    """No program writes `12E3`: it would be `1.2E+04`."""
    unusual = [text for text in cells if re.fullmatch(r"\d\d+[Ee]\d+", text)]
    signed = any(re.search(r"[Ee][-+]", text) for text in cells)
    return not signed and len(unusual) >= max(2, len(cells) / 10)


def _lose_zeros(cells: Counter[str], named: bool) -> bool:
    """`038.9` is a code, unless every cell was padded to one layout."""
    padded = any(re.fullmatch(r"0\d+\.\d+", text) for text in cells)
    return padded and (named or len({re.sub(r"\d", "0", text) for text in cells}) > 1)


def _merge(cells: Counter[str], named: bool) -> bool:
    """Versions reach `2.10` and `2.20`. Amounts written two ways have `12.00` and `9.50` too."""
    padded = [text for text in cells if re.fullmatch(r"\d+\.\d+0", text)]
    twins = [text for text in padded if min(cells[text], cells[text[:-1]]) >= (1 if named else 2)]
    return bool(twins) and (named or all(text[-3:] in (".10", ".20", ".30") for text in padded))


def _are_lettered(unreadable: pl.Series, name: str) -> bool:
    """Whether the cells that are no numbers are codes such as `V57`, rather than slips or words."""
    lettered = [
        text
        for text in unreadable.unique(maintain_order=True).head(5_000)
        if _LETTERED.fullmatch(text)
    ]
    shapes = Counter(re.sub(r"[\d.]+", "0", text) for text in lettered)
    return max(shapes.values(), default=0) >= (1 if Name(name).is_label else FEWEST_OF_ONE_SHAPE)
