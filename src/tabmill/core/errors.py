"""Errors, warnings, and the wording that their messages share."""

import sys
import warnings
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from functools import wraps
from importlib import import_module
from inspect import signature
from types import ModuleType
from typing import ParamSpec, TypeVar

from tabmill.core.display import first_few, shortened, visible, without_secrets
from tabmill.core.findings import Finding
from tabmill.core.keywords import with_keywords

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

LONGEST_ADDRESS = 4_000
NOT_THE_CALLER = ("tabmill", "sklearn", "imblearn", "joblib", "contextlib", "functools")
"""Packages whose frames may lie between the user's call and a warning."""


class InputError(ValueError):
    """A fault in the data or the options. The message names the cause and the cure.

    Parameters
    ----------
    message
        Written with the command's flags. `str` of the error has Python's keywords in their place.

    Attributes
    ----------
    message : str
        What the command prints.

    Examples
    --------
    >>> try:
    ...     tabmill.train(homes, "price", folds=3, holdout=0.2)
    ... except tabmill.InputError as error:
    ...     print(error)
    folds= and holdout= exclude each other. Give one.
    """

    def __init__(self, message: str = "") -> None:
        self.message = without_secrets(message)
        super().__init__(with_keywords(self.message))

    def add_prefix(self, prefix: str) -> None:
        """Start the message with where the fault arose."""
        self.message, self.args = prefix + self.message, (f"{prefix}{self}",)


class TabmillWarning(UserWarning):
    """A notice about the data or the model, which the command prints to standard error.

    Attributes
    ----------
    findings : tuple of Finding
        What was found. Each has a `kind`, a `column` or None, and the `message` of the command.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     prices = model.predict([{"area": 85, "town": "east"}])
    >>> [(str(found.kind), found.column) for found in caught[0].message.findings]
    [('cells', 'town')]
    """

    def __init__(self, message: str = "", findings: Iterable[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = tuple(findings)


def warn(*findings: Finding, rules_keyword: str = "columns") -> None:
    """Send any findings as one warning, which points at the user's own call.

    `rules_keyword` is the keyword under which that call takes column rules.
    """
    if not findings:
        return
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in NOT_THE_CALLER:
        level, frame = level + 1, frame.f_back
    text = " ".join(with_keywords(str(finding), rules_keyword) for finding in findings)
    warnings.warn(TabmillWarning(text, findings), stacklevel=level)


def checks_keywords(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Answer a keyword that the function lacks with an `InputError` that names the closest."""
    known = [name for name in signature(function).parameters if name != "self"]

    @wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        refuse_unknown_options(keywords, known)
        return function(*arguments, **keywords)

    return checked


def refuse_unknown_options(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"There is no option {quoted(name)}. {suggestion(name, known)}")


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
