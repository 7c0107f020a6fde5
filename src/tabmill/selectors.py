"""Pick a step's columns by kind, name and pattern. Combine picks with `|`, `&`, `-` and `~`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from tabmill.kinds import CATEGORICAL, Kind

KindTest = Callable[[str, frozenset[Kind]], bool]


@dataclass(frozen=True, repr=False)
class Selector:
    """Plain data, resolved against the columns that exist when its step is reached."""

    rule: str
    arguments: tuple[Any, ...] = ()

    def matches(self, name: str, has_kind: KindTest) -> bool:
        match self.rule:
            case "kind":
                return has_kind(name, frozenset(map(Kind, self.arguments)))
            case "named":
                return name in self.arguments
            case "matching":
                return re.search(self.arguments[0], name) is not None
            case "not":
                return not self.arguments[0].matches(name, has_kind)
            case "or":
                return any(part.matches(name, has_kind) for part in self.arguments)
        return all(part.matches(name, has_kind) for part in self.arguments)

    def __or__(self, other: "Selector | str | Iterable[str]") -> "Selector":
        return Selector("or", (self, _as_selector(other)))

    def __and__(self, other: "Selector | str | Iterable[str]") -> "Selector":
        return Selector("and", (self, _as_selector(other)))

    def __sub__(self, other: "Selector | str | Iterable[str]") -> "Selector":
        return self & ~_as_selector(other)

    def __invert__(self) -> "Selector":
        return Selector("not", (self,))

    def __repr__(self) -> str:
        if self.rule == "not":
            return f"~{self.arguments[0]!r}"
        if self.rule not in ("and", "or"):
            return f"{self.rule}({', '.join(map(repr, self.arguments))})"
        joined = (" & " if self.rule == "and" else " | ").join(map(repr, self.arguments))
        return f"({joined})" if joined else "everything()"


def _as_selector(pick: Selector | str | Iterable[str]) -> Selector:
    if isinstance(pick, Selector):
        return pick
    return named(pick) if isinstance(pick, str) else named(*pick)


def everything() -> Selector:
    return Selector("and")


def kind(*kinds: str) -> Selector:
    return Selector("kind", tuple(sorted(Kind(name).value for name in kinds)))


def numeric() -> Selector:
    return kind(Kind.NUMBER)


def boolean() -> Selector:
    return kind(Kind.BOOLEAN)


def categorical() -> Selector:
    """Categories and codes."""
    return kind(*CATEGORICAL)


def dates() -> Selector:
    return kind(Kind.DATE)


def text() -> Selector:
    return kind(Kind.TEXT)


def tags() -> Selector:
    return kind(Kind.TAGS)


def named(*names: str) -> Selector:
    """Those of these names that exist. Give a step a plain list to require them all."""
    return Selector("named", names)


def matching(pattern: str) -> Selector:
    """Names in which this regular expression is found."""
    return Selector("matching", (re.compile(pattern).pattern,))


def starts_with(prefix: str) -> Selector:
    return matching("^" + re.escape(prefix))


def ends_with(suffix: str) -> Selector:
    return matching(re.escape(suffix) + "$")


def contains(part: str) -> Selector:
    return matching(re.escape(part))
