"""Column names: trimmed, distinct, and the same by way of a file as by way of pandas."""

import re
from collections.abc import Iterable

_UNNAMED = re.compile(r"Unnamed: \d+")


def is_unnamed(name: str) -> bool:
    return _UNNAMED.fullmatch(name) is not None


def distinct_names(labels: Iterable[object]) -> list[str]:
    """Blanks become `Unnamed: 0` and repeats `w.1`, as pandas names them."""
    names = [
        ("" if label is None else str(label)).lstrip("\ufeff").strip() or f"Unnamed: {place}"
        for place, label in enumerate(labels)
    ]
    taken = set(names)
    repeats: dict[str, int] = {}
    for place, name in enumerate(names):
        if name not in repeats:
            repeats[name] = 0
            continue
        while names[place] in taken:
            repeats[name] += 1
            names[place] = f"{name}.{repeats[name]}"
        taken.add(names[place])
    return names
