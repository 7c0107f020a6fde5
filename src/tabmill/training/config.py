"""Options from keywords and TOML files, checked before any data is read."""

import re
import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from tabmill.core.errors import InputError, quoted, refuse_unknown_options, suggestion
from tabmill.core.tasks import TASKS, Task
from tabmill.options import ROLES, Options, Related, flag, refuse_double_roles
from tabmill.validation.metrics import METRICS

LISTS = ("keep", "drop", "protect", "entity", "known", "learners", "related")
DECIDED_BY_LIKE = {"learners", "settings", "recipe", "trials", "task", "max_latency", "horizon"}
THRESHOLD_METRICS = tuple(name for name, metric in METRICS.items() if metric.of_labels)
EXCLUSIVE = (
    ("folds", "holdout"),
    ("threshold", "cost"),
    ("query", "table"),
    ("segment", "horizon"),
)
REQUIRES = (
    ("horizon", "time"),
    ("entity", "horizon"),
    ("known", "horizon"),
    ("holidays", "horizon"),
)
PLAIN_WORDS = {
    "^Expected": "Give",
    r" \| null|, got \w+|\.0\b": "",
    r"\bint\b": "a whole number",
    r"\bfloat\b": "a number",
    r"\bstr\b": "text",
    ">=": "of at least",
    "<=": "of at most",
    ">": "above",
    "<": "below",
}


def options_from(keywords: Mapping[str, Any], config: Any = None) -> Options:
    """Merge and check the options. Keywords win over the config file; None means not given."""
    given = _config_file(Path(config)) if config is not None else {}
    given |= {name: value for name, value in keywords.items() if value is not None}
    refuse_unknown_options(given, Options.__struct_fields__)
    if "like" in given:
        given = _with_those_of_like(given)
    if "target" not in given:
        raise InputError("Name the column to predict with --target.")
    try:
        options = msgspec.convert(
            {k: _normalised(k, v) for k, v in given.items()}, Options, dec_hook=_task
        )
    except msgspec.ValidationError as failure:
        raise InputError(_explained(str(failure), given)) from None
    _refuse_contradictions(options)
    return options


def _with_those_of_like(given: dict[str, Any]) -> dict[str, Any]:
    from tabmill.training.like import read_like

    for name in given.keys() & DECIDED_BY_LIKE:
        raise InputError(f"--like takes {flag(name)} from its model. Leave one of them out.")
    like = read_like(given["like"])
    return like.inherited(given) | given | {"like": like}


def _task(_: type, name: Any) -> Task:
    if not isinstance(name, str) or name not in TASKS:
        raise ValueError("There is no such task")
    return TASKS[name]


def _config_file(path: Path) -> dict[str, Any]:
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as failure:
        raise InputError(f"Cannot read the config {path}: {failure.strerror}.") from None
    except ValueError as failure:
        raise InputError(f"The config {path} is not valid TOML in UTF-8: {failure}.") from None
    return {name.replace("-", "_"): value for name, value in given.items()}


def _normalised(name: str, value: Any) -> Any:
    if type(value).__module__ == "numpy" and value.ndim == 0:
        value = value.item()
    if name in ROLES:
        return _column_name(value)
    if name in ("output", "report", "validation_output") and (
        not isinstance(value, str | PathLike) or value == "-"
    ):
        raise InputError(f"{flag(name)} cannot be {quoted(value)}. Give a file's path.")
    if name in ("kind", "format", "monotone") and isinstance(value, str | list):
        pairs = [value] if isinstance(value, str) else value
        return dict(str(pair).rpartition("=")[::2] for pair in pairs)
    if name in LISTS:
        value = value.tolist() if hasattr(value, "tolist") else value
        items = list(value) if isinstance(value, list | tuple | set) else [value]
        if name == "learners":
            return [part for item in items for part in _learner_names(item)]
        return list(map(_related if name == "related" else _column_name, items))
    if name == "recipe":
        return _recipe(value)
    if name == "cost" and isinstance(value, str):
        return [_number_or_text(part) for part in value.split(",")]
    if name in ("threshold", "test") and isinstance(value, str):
        return _number_or_text(value)
    return value


def _column_name(value: Any) -> Any:
    """pandas numbers the columns of a table that has no names."""
    return str(value) if type(value) is int else value


def _number_or_text(text: str) -> float | str:
    return float(text) if re.fullmatch(r"\s*-?(\d+\.?\d*|\.\d+)\s*", text) else text


def _learner_names(item: Any) -> list[Any]:
    return [name.strip() for name in item.split(",")] if isinstance(item, str) else [item]


def _related(item: Any) -> Related:
    if isinstance(item, Related):
        return item
    if isinstance(item, str):
        from tabmill.related.attach import parse_related

        return parse_related(item)
    if isinstance(item, dict) and {"data", "on"} <= set(item) <= set(Related.__annotations__):
        return Related(**item)
    raise InputError('Give each related table as Related(data, on=...) or as "FILE:KEY=KEY".')


def _recipe(value: Any) -> Any:
    from tabmill.recipe import Recipe

    if isinstance(value, Recipe):
        return value
    if not isinstance(value, list | tuple):
        raise InputError("The recipe must be a tabmill.Recipe or a list of steps.")
    if all(isinstance(item, dict) for item in value):
        return Recipe.from_config(list(value))
    return Recipe(list(value))


def _explained(failure: str, given: Mapping[str, Any]) -> str:
    problem, _, place = failure.partition(" - at `$.")
    name = re.split(r"\W", place)[0]
    choices = {
        "task": " or ".join(", ".join(TASKS).rsplit(", ", 1)),
        "balance": "weights, undersample, oversample or smote",
        "kind": "COLUMN=KIND, with number, boolean, category, code, date, text, tags or identifier",
        "monotone": "COLUMN=up or COLUMN=down",
        "bins": "for each column, a list of edges, or a list of lists of levels",
        "reasons": "for each column, the words of its reason",
        "cost": "two numbers above 0: the cost of a false positive, then of a false negative",
    }
    choices |= dict.fromkeys(
        (*ROLES, "keep", "drop", "protect", "entity", "known"), "a column's name"
    )
    cure = f"Give {choices[name]}" if name in choices else problem.replace("`", "")
    for jargon, words in PLAIN_WORDS.items():
        cure = re.sub(jargon, words, cure)
    return f"{flag(name)} cannot be {quoted(given.get(name))}. {cure}."


def _refuse_contradictions(options: Options) -> None:
    for first, second in EXCLUSIVE:
        if options.gives(first) and options.gives(second):
            raise InputError(f"{flag(first)} and {flag(second)} exclude each other. Give one.")
    for name, needed in REQUIRES:
        if options.gives(name) and not options.gives(needed):
            raise InputError(f"{flag(name)} is for forecasts, and needs {flag(needed)} too.")
    if not callable(options.metric) and options.metric not in (None, *METRICS):
        hint = suggestion(str(options.metric), METRICS)
        raise InputError(f"There is no metric {quoted(options.metric)}. {hint}")
    threshold = options.threshold
    if threshold not in (None, *THRESHOLD_METRICS) and not _is_share(threshold):
        raise InputError(
            f"--threshold cannot be {quoted(threshold)}. Give a probability between 0 and 1, "
            f"or a metric to maximise: {', '.join(THRESHOLD_METRICS)}."
        )
    if isinstance(options.test, int | float) and not _is_share(options.test):
        raise InputError(f"--test cannot be {options.test}. Give a file, or a share such as 0.2.")
    refuse_double_roles(options)


def _is_share(value: Any) -> bool:
    return isinstance(value, float) and 0 < value < 1
