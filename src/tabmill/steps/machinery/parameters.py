"""A parameter's annotation gives both its validation and the range that tuning searches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from tabmill.core.errors import InputError
from tabmill.ranges import Between, Choice, Search

TaskName = Literal["binary", "multiclass", "regression"] | None
"""The type of a supervised step's `task`, which overrides what the target looks like."""

_NEVER_TUNED = ("columns", "task")
_WORDS = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    NoneType: "None",
}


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
        if not _fits(value, annotation):
            raise InputError(f"{name} cannot be {value!r:.80}. Give {_described(annotation)}.")


def ranges_of(step: type) -> dict[str, Search | Choice]:
    found = {name: _range(annotation) for name, annotation in _annotations(step).items()}
    return {name: span for name, span in found.items() if span and name not in _NEVER_TUNED}


def _alternatives(annotation: Any, marks: tuple = ()) -> Iterator[tuple[Any, tuple]]:
    """Each plain type that an annotation allows, with the marks that apply to it."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from _alternatives(arguments[0], marks + arguments[1:])
    elif origin in (Union, UnionType):
        for argument in arguments:
            yield from _alternatives(argument, marks)
    else:
        yield annotation, marks


def _range(annotation: Any) -> Search | Choice | None:
    alternatives = list(_alternatives(annotation))
    for _, marks in alternatives:
        for mark in marks:
            if isinstance(mark, Search | Choice):
                return mark
    if annotation is bool:
        return Choice((False, True))
    options = [get_args(plain) for plain, _ in alternatives if get_origin(plain) is Literal]
    return Choice(sum(options, ())) if options else None


def _fits(value: Any, annotation: Any) -> bool:
    return any(_is(value, plain, marks) for plain, marks in _alternatives(annotation))


def _is(value: Any, plain: Any, marks: tuple) -> bool:
    origin, arguments = get_origin(plain) or plain, get_args(plain)
    is_flag = isinstance(value, bool | np.bool_)
    if plain is bool:
        return is_flag
    if plain in (int, float):
        is_number = isinstance(value, Integral if plain is int else Real) and not is_flag
        return is_number and value == value and all(_within(value, mark) for mark in marks)
    if origin is Literal:
        return isinstance(value, str | Real | NoneType) and value in arguments
    if origin in (Mapping, dict):
        return isinstance(value, Mapping) and _all_fit(value.values(), arguments[1:])
    if origin in (Sequence, list, tuple):
        is_listed = np.iterable(value) and not isinstance(value, str | Mapping | Iterator)
        return is_listed and _all_fit(value, arguments[:1] if origin is not tuple else ())
    return origin is Any or not isinstance(origin, type) or isinstance(value, origin)


def _all_fit(values: Any, annotations: tuple) -> bool:
    return all(_fits(value, annotation) for annotation in annotations for value in values)


def _within(value: float, mark: Any) -> bool:
    if not isinstance(mark, Between):
        return True
    return (mark.low is None or value >= mark.low) and (mark.high is None or value <= mark.high)


def _described(annotation: Any) -> str:
    *others, last = [words for pair in _alternatives(annotation) for words in _wordings(*pair)]
    return f"{', '.join(others)} or {last}" if others else last


def _wordings(plain: Any, marks: tuple) -> list[str]:
    origin, arguments = get_origin(plain) or plain, get_args(plain)
    if origin is Literal:
        return [f'"{option}"' if isinstance(option, str) else str(option) for option in arguments]
    if origin in (Mapping, dict):
        return [f"a dict in which each value is {_described(v)}" for v in arguments[1:]] or [
            "a dict"
        ]
    if origin in (Sequence, list):
        return [f"a list in which each item is {_described(i)}" for i in arguments] or ["a list"]
    limits = [_limits(mark) for mark in marks if isinstance(mark, Between)]
    words = _WORDS.get(plain) or f"a {getattr(origin, '__name__', origin)}"
    return [" ".join([words, *limits]) if plain in (int, float) else words]


def _limits(span: Between) -> str:
    if span.high is None:
        return f"of at least {span.low}"
    return f"of at most {span.high}" if span.low is None else f"from {span.low} to {span.high}"
