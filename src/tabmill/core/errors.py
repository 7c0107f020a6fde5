"""Faults that the user can mend, and the wording that their messages share."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType

from tabmill.core.display import first_few, shortened, visible, without_secrets

LONGEST_ADDRESS = 4_000


class InputError(ValueError):
    """A fault in the data or the options. The message names the cause and the cure."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_secrets(message))


class TabmillWarning(UserWarning):
    """Something that the command prints as a notice."""


def warn(message: str) -> None:
    """For use directly inside a public function, so that the warning points at its caller."""
    warnings.warn(message, TabmillWarning, stacklevel=3)


def quoted(text: object, limit: int = 80) -> str:
    """Show a user's name or cell on one line, with control characters made visible."""
    shown = without_secrets(str(text)[: limit + LONGEST_ADDRESS])
    return f'"{visible(shortened(shown, limit))}"'


def listed(texts: Iterable[object], limit: int = 8) -> str:
    every = list(texts)
    return first_few([quoted(text) for text in every[:limit]], len(every))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def suggestion(wanted: str, known: Iterable[str]) -> str:
    """A sentence that points to the name that was probably meant, or lists those that exist."""
    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(wanted.casefold(), by_folded, n=1)
    if close:
        return f"Closest: {quoted(by_folded[close[0]])}."
    return f"Choose from {listed(by_folded.values(), 12)}."


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as missing:
        raise InputError(
            f"This needs {module}, which is not installed. "
            f'In your clone of tabmill, run: pip install ".[{extra}]"'
        ) from missing
