"""Checks for parameters that take one name or several."""

from collections.abc import Collection, Sequence

from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.steps.machinery.training import Training


def among(parameter: str, given: str | Sequence[str], known: Collection[str]) -> Sequence[str]:
    """The distinct names in `given`: at least one, and all known."""
    names = list(dict.fromkeys([given] if isinstance(given, str) else given))
    if not names:
        raise InputError(f"{parameter} is empty. Give it at least one name.")
    for name in names:
        if name not in known:
            raise InputError(
                f"{parameter} names {quoted(name)}, which does not exist. "
                + suggestion(str(name), known)
            )
    return names


def column_names(parameter: str, given: str | Sequence[str], training: Training) -> list[str]:
    return list(among(parameter, given, training.table))
