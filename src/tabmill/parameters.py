"""Checks the parameters of steps and the settings of learners against their annotations."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import numpy as np

from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.ranges import Between, Choice, Search

_WORDS = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    NoneType: "None",
}


@dataclass(frozen=True)
class Above:
    """Annotates a number with a lower limit that, unlike `Between`'s, is not itself valid."""

    limit: float


@dataclass(frozen=True)
class Below:
    """Annotates a number with an upper limit that is not itself valid."""

    limit: float


PositiveInt = Annotated[int, Between(1)]
PositiveFloat = Annotated[float, Above(0)]
NonNegativeFloat = Annotated[float, Between(0)]
Share = Annotated[float, Above(0), Between(high=1)]


def check_value(subject: str, value: Any, annotation: Any) -> None:
    """Raises `InputError`, which begins with `subject`, unless the annotation allows the value."""
    if not _fits(value, annotation):
        raise InputError(f"{subject} cannot be {value!r:.80}. Give {_describe(annotation)}.")


def find_search_range(annotation: Any) -> Search | Choice | None:
    """What tuning tries: the range that is marked, or else a flag's or a literal's values."""
    alternatives = list(_alternatives(annotation))
    for _, marks in alternatives:
        for mark in marks:
            if isinstance(mark, Search | Choice):
                return mark
    if annotation is bool:
        return Choice((False, True))
    options = [get_args(plain) for plain, _ in alternatives if get_origin(plain) is Literal]
    return Choice(sum(options, ())) if options else None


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
    if isinstance(mark, Above):
        return value > mark.limit
    if isinstance(mark, Below):
        return value < mark.limit
    if not isinstance(mark, Between):
        return True
    return (mark.low is None or value >= mark.low) and (mark.high is None or value <= mark.high)


def _describe(annotation: Any) -> str:
    *others, last = [words for pair in _alternatives(annotation) for words in _wordings(*pair)]
    return f"{', '.join(others)} or {last}" if others else last


def _wordings(plain: Any, marks: tuple) -> list[str]:
    origin, arguments = get_origin(plain) or plain, get_args(plain)
    if origin is Literal:
        return [f'"{option}"' if isinstance(option, str) else str(option) for option in arguments]
    if origin in (Mapping, dict):
        typed = [f"a dict in which each value is {_describe(v)}" for v in arguments[1:]]
        return typed or ["a dict"]
    if origin in (Sequence, list):
        return [f"a list in which each item is {_describe(i)}" for i in arguments] or ["a list"]
    limits = " and ".join(_limits(m) for m in marks if isinstance(m, Between | Above | Below))
    words = _WORDS.get(plain) or f"a {getattr(origin, '__name__', origin)}"
    return [f"{words} {limits}" if limits and plain in (int, float) else words]


def _limits(span: Between | Above | Below) -> str:
    if not isinstance(span, Between):
        return f"{'above' if isinstance(span, Above) else 'below'} {span.limit}"
    if span.high is None:
        return f"of at least {span.low}"
    return f"of at most {span.high}" if span.low is None else f"from {span.low} to {span.high}"
