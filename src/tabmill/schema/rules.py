"""Checks what the user says about columns."""

from collections.abc import Mapping
from typing import Any

import msgspec

from tabmill.core.errors import InputError, quoted
from tabmill.kinds import Kind
from tabmill.schema.cleaned import ColumnRule


def column_rules(columns: Mapping[str, Mapping[str, Any]] | None) -> dict[str, ColumnRule]:
    rules = {}
    for name, rule in (columns or {}).items():
        try:
            rules[name] = msgspec.convert(rule, ColumnRule)
        except msgspec.ValidationError as failure:
            raise InputError(
                f"The rule for column {quoted(name)} is not valid: {failure}. A rule may give "
                f"kind ({', '.join(Kind)}), format, missing (a list) and merge (true or false)."
            ) from None
    return rules


def by_column(**by_key: Mapping[str, Any] | None) -> dict[str, dict[str, Any]]:
    """Turn `kind={"zip": "code"}` into `{"zip": {"kind": "code"}}`."""
    columns: dict[str, dict[str, Any]] = {}
    for key, values in by_key.items():
        for name, value in (values or {}).items():
            columns.setdefault(name, {})[key] = value
    return columns
