"""Formulas in primitives: their own operations, kept from what a database would refuse."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from tabmill.export.expression import Expr, P, as_expr, only_if, where
from tabmill.export.lowering.columns import Column, Date
from tabmill.plan.levels import level_of
from tabmill.plan.ops.formula import OPERATIONS, Tree

LARGEST_LOG = float(np.log(np.finfo(float).max))


def _divisible(top: Expr, bottom: Expr) -> list[Expr]:
    is_safe = bottom.primitive is P.CONSTANT and bottom.data.all()
    return [top, bottom if is_safe else where(bottom == 0, np.nan, bottom)]


def _raisable(base: Expr, exponent: Expr) -> list[Expr]:
    is_real = (base > 0) | (np.floor(exponent) == exponent)
    is_finite = exponent * np.log(only_if(base != 0, abs(base))) < LARGEST_LOG
    return [only_if((is_real & is_finite) | ((base == 0) & (exponent >= 0)), base), exponent]


GUARDS: dict[str, Callable[..., list[Expr]]] = {
    "/": _divisible,
    "//": _divisible,
    "%": _divisible,
    "**": _raisable,
    "sqrt": lambda x: [only_if(x >= 0, x)],
    "exp": lambda x: [only_if(x < LARGEST_LOG, x)],
    "log": lambda x: [only_if(x > 0, x)],
    "log10": lambda x: [only_if(x > 0, x)],
    "log1p": lambda x: [only_if(x > -1, x)],
}


def operate(name: str, *arguments: Expr) -> Expr:
    """One of `OPERATIONS`, missing where it is undefined."""
    return as_expr(OPERATIONS[name](*(GUARDS[name](*arguments) if name in GUARDS else arguments)))


def value_of(tree: Tree, columns: Sequence[Column]) -> Expr:
    name, first, *more = tree
    if name in OPERATIONS:
        return operate(name, *(value_of(branch, columns) for branch in tree[1:]))
    match name:
        case "constant":
            return as_expr(first)
        case "number":
            return columns[first].number
        case "days":
            return cast(Date, columns[first]).days
        case "blank":
            return columns[first].is_missing()
    found = columns[first].among(more[0])
    levels = map(level_of, found.series)
    return found.key.select([np.nan if own is None else own in more[0] for own in levels])


def unportable_in(tree: Tree) -> str | None:
    """The part of a formula that cannot be exported, in words."""
    if tree[0] == "same":
        return "a formula that compares two columns of text"
    # By any other divisor, a quotient that rounds up to a whole number would be one too many.
    if tree[0] in ("//", "%") and (tree[2][0] != "constant" or tree[2][1] % 1):
        return f"a formula with {tree[0]} by something other than a whole number"
    branches = tree[1:] if tree[0] in OPERATIONS else ()
    return next(filter(None, map(unportable_in, branches)), None)
