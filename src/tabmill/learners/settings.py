"""Refuses a user's settings that a family would ignore or could not work with."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.ranges import Choice, Search

MAY_BE_ZERO = {"bagging_freq", "lambda_l2", "min_child_weight", "dropout", "weight_decay", "focus"}
SHARES = {
    "bagging_fraction",
    "colsample_bytree",
    "feature_fraction",
    "feature_share",
    "shrinkage",
    "subsample",
}


def refuse_unknown(family: str, settings: Iterable[str], known: Collection[str]) -> None:
    for name in settings:
        if name not in known:
            raise InputError(f"{family} has no setting {quoted(name)}. {suggestion(name, known)}")


def refuse_fixed(family: str, settings: Iterable[str], fixed: Collection[str]) -> None:
    for name in settings:
        if name in fixed:
            raise InputError(f"tabmill decides {family}'s setting {quoted(name)}. Leave it out.")


def refuse_aliases(family: str, settings: Iterable[str], main_names: Mapping[str, str]) -> None:
    """Under its other name, a setting would lose to the default without a word."""
    for name in settings:
        if name in main_names:
            raise InputError(
                f"Give {family}'s setting {quoted(name)} as {quoted(main_names[name])}."
            )


def check_values(family: str, settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        if name not in defaults or isinstance(value, Search | Choice):
            continue
        rule = _broken_rule(name, value, whole=isinstance(defaults[name], int))
        if rule:
            raise InputError(f"{family}'s setting {quoted(name)} cannot be {value!r}. Give {rule}.")


def _broken_rule(name: str, value: Any, *, whole: bool) -> str | None:
    kind = "a whole number" if whole else "a number"
    if not isinstance(value, Integral if whole else Real):
        return kind
    number = float(value)
    if name == "dropout":
        return None if 0 <= number < 1 else "a share below 1"
    if name in SHARES:
        return None if 0 < number <= 1 else "a share above 0 and at most 1"
    if name in MAY_BE_ZERO:
        return None if number >= 0 else f"{kind} that is not negative"
    if name in ("leaves", "num_leaves"):
        return None if number >= 2 else "2 or more"
    return None if number > 0 else f"{kind} above 0"
