"""A step's parameters, whose annotations give their valid values and those that tuning tries."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cache
from typing import Any, Literal, get_type_hints

from tabmill.core.errors import InputError
from tabmill.parameters import among, check_value, find_search_range
from tabmill.ranges import Choice, Search
from tabmill.steps.machinery.training import Training

TaskName = Literal["binary", "multiclass", "regression"] | None
"""The type of a supervised step's `task`, which overrides what the target looks like."""

_NEVER_TUNED = ("columns", "task")


@cache
def _annotations(step: type) -> dict[str, Any]:
    hints = get_type_hints(step, include_extras=True)
    return {entry.name: hints[entry.name] for entry in fields(step) if entry.name != "columns"}


def check_parameters(step: Any) -> None:
    for name, annotation in _annotations(step.__class__).items():
        value = getattr(step, name)
        if isinstance(value, Choice | Search):
            raise InputError(
                f"{name}=tune(...) is searched only by tabmill.train(recipe=...). "
                f"To use the step on its own, give {name} a value."
            )
        check_value(name, value, annotation)


def ranges_of(step: type) -> dict[str, Search | Choice]:
    found = {name: find_search_range(annotation) for name, annotation in _annotations(step).items()}
    return {name: span for name, span in found.items() if span and name not in _NEVER_TUNED}


def column_names(parameter: str, given: str | Sequence[str], training: Training) -> list[str]:
    """The distinct columns that a parameter names: at least one, and all in the table."""
    return list(among(parameter, given, training.table))
