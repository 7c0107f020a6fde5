"""Text and numbers as a reader wants to see them."""

import math
import re
from collections.abc import Sequence

YEARS = frozenset(range(1800, 2101))
NOTHING = "–"

# Up to the last @, since a password that was not escaped may hold anything.
_IN_A_URL = re.compile(r"(\w:/+[^\s:/]{0,200}:).*@")
_BEFORE_A_HOST = re.compile(r"((?:^|[\s\"'])\w{1,64}:)[^\s/\\]\S{0,200}@(?=[\w.-]{1,200}[:/])")
_AS_A_SETTING = re.compile(
    r"""((?:passw(?:or)?d|pwd|secret|token)\s?(?:=|%3D)\s?)"""
    r"""(?:'[^']*'|\{[^}]*\}|\S+?(?="?[.,:]?(?:\s|$)))""",
    re.IGNORECASE,
)


def without_secrets(text: str) -> str:
    """A message with stars for the password of any database address in it."""
    if "@" in text:
        text = _BEFORE_A_HOST.sub(r"\1***@", _IN_A_URL.sub(r"\1***@", text))
    return _AS_A_SETTING.sub(r"\1***", text) if "=" in text or "%" in text else text


def visible(value: object) -> str:
    """A user's text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def first_few(phrases: Sequence[str], total: int) -> str:
    """The phrases, which are the first of `total`, and how many are left out."""
    rest = total - len(phrases)
    return ", ".join(phrases) + (f" and {rest:,} more" if rest > 0 else "")


def number(value: float | None, digits: int = 4) -> str:
    if value is None or not math.isfinite(value):
        return NOTHING
    if abs(value) >= 1e15 or 0 < abs(value) < 1e-4:
        return f"{value:.{digits}g}"
    if abs(value) >= 10 ** (digits - 1) or value == round(value):
        return f"{value:.0f}" if isinstance(value, float) and value in YEARS else f"{value:z,.0f}"
    return f"{value:,.{digits}g}"


def percent(share: float | None) -> str:
    """A share that is not quite none or all never reads as 0% or 100%."""
    if share is None:
        return NOTHING
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"
