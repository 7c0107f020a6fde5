"""Column names: trimmed, distinct, and the same by way of a file as by way of pandas."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import count

import polars as pl

_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)*|__index_level_\d+__")


def is_unnamed(name: str) -> bool:
    """Whether the name stands in for none, here or in a file that pandas wrote."""
    return _UNNAMED.fullmatch(name) is not None


def nameless(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """Columns that are safe to compute on: Polars takes a name such as ^a$ for a pattern."""
    return {column.name: column.alias("") for column in frame.iter_columns()}


def trim(label: object) -> str:
    return "" if label is None else str(label).replace("\ufeff", "").strip()


def distinct_names(labels: Iterable[object]) -> list[str]:
    """Blanks become `Unnamed: 0` and repeats `w.1`, as pandas names them."""
    given = [trim(label) for label in labels]
    names = [name or f"Unnamed: {place}" for place, name in enumerate(given)]
    taken = set(names)
    repeats: dict[str, int] = {}
    for place in sorted(range(len(names)), key=lambda place: not given[place]):
        name = names[place]
        if name not in repeats:
            repeats[name] = 0
            continue
        while names[place] in taken:
            repeats[name] += 1
            names[place] = f"{name}.{repeats[name]}"
        taken.add(names[place])
    return names


def free_name(wanted: str, taken: set[str]) -> str:
    """The name, numbered if need be, which then counts as taken."""
    numbered = (f"{wanted}_{number}" if number > 1 else wanted for number in count(1))
    name = next(name for name in numbered if name not in taken)
    taken.add(name)
    return name


def name_key(name: object) -> str:
    """Equal for names that differ only in case, spacing, underscores and Unicode form."""
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())
