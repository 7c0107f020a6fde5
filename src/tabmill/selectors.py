"""Pick a step's columns by kind, name and pattern. Combine picks with `|`, `&`, `-` and `~`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from tabmill.kinds import CATEGORICAL, Kind

KindTest = Callable[[str, frozenset[Kind]], bool]


@dataclass(frozen=True, repr=False)
class Selector:
    """A rule that picks columns, resolved against those that exist when its step is reached.

    The functions of this module make them. Combine them, or one and names, with `|`, `&`, `-`, `~`.

    Examples
    --------
    >>> selectors.numeric() - "price"
    (kind('number') & ~named('price'))
    """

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
    """Pick every column.

    Returns
    -------
    Selector
        To give as a step's `columns`.

    Examples
    --------
    >>> step = steps.FlagMissing(selectors.everything(), always=True).fit(homes)
    >>> step.learned_["column"].to_list()
    ['area', 'town', 'price']
    """
    return Selector("and")


def kind(*kinds: str) -> Selector:
    """Pick the columns of any of these kinds.

    Parameters
    ----------
    *kinds
        Any of number, boolean, category, code, date, text, tags and identifier.

    Returns
    -------
    Selector
        To give as a step's `columns`.

    Examples
    --------
    >>> step = steps.FlagMissing(selectors.kind("category", "code"), always=True).fit(homes)
    >>> step.learned_["column"].to_list()
    ['town']
    """
    return Selector("kind", tuple(sorted(Kind(name).value for name in kinds)))


def numeric() -> Selector:
    """Pick the columns of numbers, without booleans.

    Returns
    -------
    Selector
        To give as a step's `columns`.

    Examples
    --------
    >>> step = steps.FlagMissing(selectors.numeric(), always=True).fit(homes)
    >>> step.learned_["column"].to_list()
    ['area', 'price']
    """
    return kind(Kind.NUMBER)


def boolean() -> Selector:
    """Pick the columns of true and false.

    Returns
    -------
    Selector
        To give as a step's `columns`.

    Examples
    --------
    >>> table = pl.DataFrame({"sold": [True, False], "rooms": [2, 3]})
    >>> step = steps.FlagMissing(selectors.boolean(), always=True).fit(table)
    >>> step.learned_["column"].to_list()
    ['sold']
    """
    return kind(Kind.BOOLEAN)


def categorical() -> Selector:
    """Pick the columns of categories and codes.

    Returns
    -------
    Selector
        To give as a step's `columns`.

    Examples
    --------
    >>> step = steps.FlagMissing(selectors.categorical(), always=True).fit(homes)
    >>> step.learned_["column"].to_list()
    ['town']
    """
    return kind(*CATEGORICAL)


def dates() -> Selector:
    """Pick the columns of dates, with or without a time of day.

    Returns
    -------
    Selector
        To give as a step's `columns`.

    Examples
    --------
    >>> from datetime import date
    >>> table = pl.DataFrame({"sold": [date(2024, 5, 1)], "rooms": [2]})
    >>> step = steps.FlagMissing(selectors.dates(), always=True).fit(table)
    >>> step.learned_["column"].to_list()
    ['sold']
    """
    return kind(Kind.DATE)


def text() -> Selector:
    """Pick the columns of prose.

    Returns
    -------
    Selector
        To give as a step's `columns`.

    Examples
    --------
    >>> notes = [f"the buyer asked about the roof on day {day}" for day in range(200)]
    >>> table = homes.with_columns(note=pl.Series(notes))
    >>> step = steps.FlagMissing(selectors.text(), always=True).fit(table)
    >>> step.learned_["column"].to_list()
    ['note']
    """
    return kind(Kind.TEXT)


def tags() -> Selector:
    """Pick the columns whose cells are lists, such as `tea|jam`.

    Returns
    -------
    Selector
        To give as a step's `columns`.

    Examples
    --------
    >>> extras = ["garden|garage", "garage|pool", "pool", "garden|pool|garage"] * 50
    >>> table = homes.with_columns(extras=pl.Series(extras))
    >>> step = steps.FlagMissing(selectors.tags(), always=True).fit(table)
    >>> step.learned_["column"].to_list()
    ['extras']
    """
    return kind(Kind.TAGS)


def named(*names: str) -> Selector:
    """Pick those of these columns that exist. Give a step a plain list to require them all.

    Parameters
    ----------
    *names
        The columns' exact names.

    Returns
    -------
    Selector
        To give as a step's `columns`.

    Examples
    --------
    >>> step = steps.FlagMissing(selectors.named("area", "age"), always=True).fit(homes)
    >>> step.learned_["column"].to_list()
    ['area']
    """
    return Selector("named", names)


def matching(pattern: str) -> Selector:
    """Pick the columns in whose names a regular expression is found.

    Parameters
    ----------
    pattern
        A regular expression, which may match anywhere in a name.

    Returns
    -------
    Selector
        To give as a step's `columns`.

    Examples
    --------
    >>> step = steps.FlagMissing(selectors.matching("^[at]"), always=True).fit(homes)
    >>> step.learned_["column"].to_list()
    ['area', 'town']
    """
    return Selector("matching", (re.compile(pattern).pattern,))


def starts_with(prefix: str) -> Selector:
    """Pick the columns whose names start with a text.

    Parameters
    ----------
    prefix
        Plain text, in which case counts.

    Returns
    -------
    Selector
        To give as a step's `columns`.

    Examples
    --------
    >>> step = steps.FlagMissing(selectors.starts_with("pr"), always=True).fit(homes)
    >>> step.learned_["column"].to_list()
    ['price']
    """
    return matching("^" + re.escape(prefix))


def ends_with(suffix: str) -> Selector:
    """Pick the columns whose names end with a text.

    Parameters
    ----------
    suffix
        Plain text, in which case counts.

    Returns
    -------
    Selector
        To give as a step's `columns`.

    Examples
    --------
    >>> step = steps.FlagMissing(selectors.ends_with("ea"), always=True).fit(homes)
    >>> step.learned_["column"].to_list()
    ['area']
    """
    return matching(re.escape(suffix) + "$")


def contains(part: str) -> Selector:
    """Pick the columns whose names contain a text.

    Parameters
    ----------
    part
        Plain text, in which case counts.

    Returns
    -------
    Selector
        To give as a step's `columns`.

    Examples
    --------
    >>> step = steps.FlagMissing(selectors.contains("r"), always=True).fit(homes)
    >>> step.learned_["column"].to_list()
    ['area', 'price']
    """
    return matching(re.escape(part))
