"""Column names: trimmed, distinct, and the same by way of a file as by way of pandas."""

import re
from collections.abc import Iterable

import polars as pl

_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)*|__index_level_\d+__")


def is_unnamed(name: str) -> bool:
    """Whether the name stands in for none, here or in a file that pandas wrote."""
    return _UNNAMED.fullmatch(name) is not None


def nameless(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """Columns that are safe to compute on: Polars takes a name such as ^a$ for a pattern."""
    return {column.name: column.alias("") for column in frame.iter_columns()}


def trimmed(label: object) -> str:
    return "" if label is None else str(label).replace("\ufeff", "").strip()


def distinct_names(labels: Iterable[object]) -> list[str]:
    """Blanks become `Unnamed: 0` and repeats `w.1`, as pandas names them."""
    given = [trimmed(label) for label in labels]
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
