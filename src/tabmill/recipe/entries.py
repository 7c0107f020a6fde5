"""What a recipe's list may hold, what each entry is called, and what is left to tune in it."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from tabmill.core.errors import InputError, quoted
from tabmill.ranges import Choice, Search
from tabmill.recipe.foreign import title_of
from tabmill.selectors import Selector
from tabmill.steps.machinery.base import Step

Choose = Callable[[str, Search | Choice], Any]


class Slot(NamedTuple):
    """One entry of the list."""

    name: str
    entry: Any
    options: dict[str | None, Any]
    """What may run here, by name: one step unless it is tuned, and None for no step."""


def slots_of(entries: Sequence[Any]) -> list[Slot]:
    """The entries with their names.

    Steps are named after their class, and numbered where a class comes more than once.
    """
    if not isinstance(entries, list | tuple):
        raise InputError("Recipe takes a list of steps, as in Recipe([steps.Impute()]).")
    pairs = [entry if _has_name(entry) else (None, entry) for entry in entries]
    stems = Counter(
        _stem(step)
        for name, entry in pairs
        if name is None or isinstance(entry, Choice)
        for step in _options(entry)
    )
    met: Counter[str] = Counter()

    def numbered(step: Any) -> str:
        stem = _stem(step)
        met[stem] += 1
        return stem if stems[stem] == 1 else f"{stem}-{met[stem]}"

    slots = []
    for name, entry in pairs:
        if isinstance(entry, Choice):
            options = {None if step is None else numbered(step): step for step in _options(entry)}
            name = name or "_or_".join(filter(None, options)) or numbered(None)
        else:
            name = name or numbered(entry)
            options = {None: None} if _is_blank(entry) else {name: entry}
        slots.append(Slot(name, entry, options))
    _check_names([slot.name for slot in slots])
    return slots


def _has_name(entry: Any) -> bool:
    return isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[0], str)


def _is_blank(entry: Any) -> bool:
    return entry is None or (isinstance(entry, str) and entry == "passthrough")


def _options(entry: Any) -> list[Any]:
    if isinstance(entry, Search) or (isinstance(entry, Choice) and not entry.options):
        raise InputError("In place of a step, tune() needs steps: tune(a, b) or tune(a, None).")
    options = entry.options if isinstance(entry, Choice) else [entry]
    return [None if _is_blank(step) else step for step in options]


def _stem(step: Any) -> str:
    return "passthrough" if _is_blank(step) else title_of(step).lower().strip("<>_")


def _check_names(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1 or "__" in name or name == "steps":
            raise InputError(
                f"A step cannot be named {quoted(name)}. Give each a name of its own, "
                'other than "steps" and without "__", as in ("fill", steps.Impute()).'
            )


def parameters_of(step: Any) -> dict[str, Any]:
    return step.get_params() if hasattr(step, "get_params") and not isinstance(step, type) else {}


def open_parameters(step: Any) -> dict[str, Search | Choice]:
    """The parameters that were left to `tune`."""
    given = parameters_of(step).items()
    return {name: value for name, value in given if isinstance(value, Choice | Search)}


def resolve_entry(name: str, step: Any, choose: Choose) -> Any:
    """The step, with a chosen value for each parameter that was left to `tune`."""
    values = {
        parameter: choose(f"{name}__{parameter}", _space(step, parameter, space))
        for parameter, space in open_parameters(step).items()
    }
    return clone(step).set_params(**values) if values else step


def _space(step: Any, parameter: str, space: Search | Choice) -> Search | Choice:
    if isinstance(space, Search) or space.options:
        return space
    own = step.ranges() if isinstance(step, Step) else {}
    if parameter not in own:
        raise InputError(
            f"{title_of(step)}: {parameter} has no range of its own for tune() to search. "
            "Give values, as in tune(a, b), or a range, as in tune(low=1, high=9)."
        )
    return own[parameter]


def step_key(value: Any) -> tuple[type, Any]:
    """A hashable key that is equal for steps of one class with equal parameters."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        return type(value), step_key(value.get_params(deep=False))
    if isinstance(value, Mapping):
        return dict, tuple((name, step_key(item)) for name, item in value.items())
    if isinstance(value, list | tuple | np.ndarray):
        return list, tuple(map(step_key, value))
    if isinstance(value, Choice):
        return Choice, step_key(value.options)
    # The type keeps 1, a count, apart from 1.0, a share.
    return type(value), value if isinstance(value, Hashable) else id(value)


def mentions(value: Any, column: str) -> bool:
    """Whether a recipe, a step or a parameter names the column: alone, or within a formula."""
    if isinstance(value, str):
        return re.search(rf"(?<!\w){re.escape(column)}(?!\w)", value) is not None
    if isinstance(value, Selector):
        value = value.arguments
    elif isinstance(value, Choice):
        value = value.options
    elif isinstance(value, Mapping):
        value = list(value.items())
    elif hasattr(value, "get_params") and not isinstance(value, type):
        value = list(value.get_params(deep=False).values())
    is_list = isinstance(value, list | tuple | np.ndarray)
    return is_list and any(mentions(item, column) for item in value)
