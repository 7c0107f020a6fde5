"""Names for added columns."""

from collections.abc import Container


def unused_name(name: str, taken: Container[str]) -> str:
    """With a prefix if need be. `taken` is casefolded, as Excel and SQL ignore case in names."""
    while name.casefold() in taken:
        name = f"tabmill_{name}"
    return name
