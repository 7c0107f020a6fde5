"""A recipe as the plain lists and tables of a TOML file, and back."""

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from tabmill import selectors, steps
from tabmill.core.errors import InputError, listed, quoted, suggestion
from tabmill.ranges import Choice, Search, tune
from tabmill.recipe.foreign import as_step, title_of
from tabmill.selectors import Selector
from tabmill.steps.machinery.base import Step

MARKERS = ("tune", "select", "none", "table")
"""A table with one of these as its only key stands for a value that TOML lacks."""

SKIP = "skip"
NESTED = "Recipe"
FOR_WRITING_STEPS = ("ColumnStep", "Learned", "RowStep", "Step", "TaskName", "Training")
PICKS: dict[str, Callable[..., Selector]] = {
    name: pick
    for name, pick in vars(selectors).items()
    if getattr(pick, "__annotations__", {}).get("return") is Selector and name[0] != "_"
}
COMBINERS: dict[type, Callable[..., Selector]] = {
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
    ast.Sub: operator.sub,
}


def step_classes() -> list[str]:
    return [name for name in steps.__all__ if name not in FOR_WRITING_STEPS]


def entry_to_table(entry: Any, recipe: Any) -> dict[str, Any]:
    if isinstance(entry, recipe):
        return {"step": NESTED, "steps": entry.to_config()}
    match entry:
        case None | "passthrough":
            return {"step": SKIP}
        case tuple((str(name), inner)):
            return {**entry_to_table(inner, recipe), "named": name}
        case Choice((Step() as step, None)):
            return {**entry_to_table(step, recipe), "optional": True}
        case Choice(options):
            return {"tune": [entry_to_table(option, recipe) for option in options]}
    title, entry = title_of(entry), as_step(entry)
    name = type(entry).__name__
    if name not in step_classes() or type(entry) is not getattr(steps, name):
        raise InputError(f"A config file can hold only tabmill's own steps, not {title}.")
    defaults = type(entry)().get_params(deep=False)
    given = {
        parameter: _to_plain(value, f"{name}'s {parameter}")
        for parameter, value in entry.get_params(deep=False).items()
        if type(value) is not type(defaults[parameter]) or value != defaults[parameter]
    }
    return {"step": name, **given}


def _to_plain(value: Any, owner: str) -> Any:
    match value:
        case np.generic() | np.ndarray():
            return value.tolist()
        case None:
            return {"none": True}
        case str():
            return str(value)
        case bool() | int() | float():
            return value
        case Selector():
            return {"select": repr(value)}
        case Search():
            return {"tune": asdict(value)}
        case Choice(options):
            return {"tune": _to_plain(options, owner)}
        case list() | tuple():
            return [_to_plain(item, owner) for item in value]
        case dict() if all(isinstance(key, str) for key in value):
            table = {key: _to_plain(item, owner) for key, item in value.items()}
            return {"table": table} if _marker(table) else table
    raise InputError(f"A config file cannot hold {owner}, which is a {type(value).__name__}.")


def _marker(table: Mapping[str, Any]) -> str | None:
    return next((key for key in MARKERS if key in table), None) if len(table) == 1 else None


def entries_from_tables(tables: Any, recipe: Any) -> list[Any]:
    if isinstance(tables, str) or not isinstance(tables, Sequence):
        raise InputError('A recipe is a list of tables, each written [[recipe]] with step = "…".')
    entries = []
    for number, table in enumerate(tables, 1):
        try:
            entries.append(_entry(table, recipe))
        except InputError as fault:
            fault.add_prefix(f"Step {number} of the recipe: ")
            raise
    return entries


def _entry(table: Any, recipe: Any) -> Any:
    match table:
        case {"named": str(name), **rest}:
            return (name, _entry(rest, recipe))
        case {"optional": bool(optional), **rest}:
            entry = _entry(rest, recipe)
            options = entry.options if isinstance(entry, Choice) else (entry,)
            return Choice((*options, None)) if optional else entry
        case {"tune": [_, *_] as options, **rest} if not rest:
            return Choice(tuple(_entry(option, recipe) for option in options))
        case {"step": name, "steps": tables, **rest} if name == NESTED and not rest:
            return recipe(entries_from_tables(tables, recipe))
        case {"step": str(name), **parameters}:
            return None if name == SKIP else _step(name, parameters)
    raise InputError('it needs a name, such as step = "Impute", or tune = [a list of steps].')


def _step(name: str, parameters: dict[Any, Any]) -> Step:
    if name not in step_classes():
        raise InputError(f"there is no step {quoted(name)}. {suggestion(name, step_classes())}")
    step = getattr(steps, name)()
    known = step.get_params(deep=False)
    for parameter in parameters:
        if parameter not in known:
            raise InputError(
                f"{name} has no parameter {quoted(parameter)}. {suggestion(str(parameter), known)}"
            )
    return step.set_params(**{key: _from_plain(value) for key, value in parameters.items()})


def _from_plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_from_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    match _marker(value), next(iter(value.values()), None):
        case "none", True:
            return None
        case "select", str(text):
            return _selector(text)
        case "tune", list(options):
            return tune(*map(_from_plain, options))
        case "tune", {"low": int() | float(), "high": int() | float(), **rest} if not (
            rest.keys() - {"log"}
        ):
            return tune(**value["tune"])
        case "tune", _:
            raise InputError("tune takes a list of values, or {low = …, high = …, log = false}.")
        case "table", dict(table):
            value = table
    return {key: _from_plain(item) for key, item in value.items()}


def _selector(text: str) -> Selector:
    try:
        return _picked(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, re.error):
        raise InputError(
            f"the selector {quoted(text)} cannot be read. Write it like "
            f"\"numeric() - named('id')\", from {listed(PICKS, len(PICKS))}."
        ) from None


def _picked(node: ast.expr) -> Selector:
    match node:
        case ast.Name(name) if name in PICKS:
            return PICKS[name]()
        case ast.Call(ast.Name(name), arguments, []) if name in PICKS:
            return PICKS[name](*map(ast.literal_eval, arguments))
        case ast.UnaryOp(ast.Invert(), operand):
            return ~_picked(operand)
        case ast.BinOp(left, sign, right) if type(sign) in COMBINERS:
            return COMBINERS[type(sign)](_picked(left), _picked(right))
    raise ValueError
