"""Numbers as people write them: `$1,200`, `(45.00)`, `1 234,5`, `45,000 kms`."""

import re
import unicodedata
from typing import NamedTuple

from tabmill.schema.runtime.markers import SPACES

LONGEST_NUMBER = 100
_NUMBER = re.compile(
    r"(?P<before>\D*?)(?P<digits>\d+(?:[.,'’ ]\d+)*\.?|(?<![A-Za-z])[.,]\d+)"
    r"(?:[eE](?P<exponent>[-+]?\d{1,3}))?(?P<after>\D*(?:(?<=[a-z])[23]\W*)?)",
    re.ASCII,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(\D)\d{3}(?:\1\d{3})*|[1-9]\d?(,)(?:\d\d,)+\d{3}")
_UNIT = re.compile(r"[%‰]|(?![ap]\.?m$)°? ?[^\W\d_]+(?:[ ./]{1,2}[^\W\d_]+)?[23]?|°")
_DASHES = str.maketrans("−–—‐", "----")

_QUALIFIERS = {
    **dict.fromkeys(("<", "under", "below", "less than"), "<"),
    **dict.fromkeys((">", "over", "above", "more than"), ">"),
    **dict.fromkeys(("<=", "≤", "up to", "at most", "or less"), "≤"),
    **dict.fromkeys((">=", "≥", "at least", "+", "or more"), "≥"),
    **dict.fromkeys(("~", "≈", "about", "approx", "approx.", "ca.", "c."), "~"),
}
_AFTER = ("+", "or more", "or less")
_BEFORE = sorted(_QUALIFIERS.keys() - _AFTER, key=len, reverse=True)
_QUALIFIED = re.compile(
    rf' *(?P<formula>=")?(?P<before>{"|".join(map(re.escape, _BEFORE))})?(?P<number>[^"]*?\d[^"]*?)'
    rf'(?: ?(?P<after>{"|".join(map(re.escape, _AFTER))})(?P<unit> [^\d"]+)?)?(?(formula)") *',
    re.ASCII | re.IGNORECASE,
)

_CURRENCIES = {
    **{"usd": "$", "us$": "$", "eur": "€", "euro": "€", "gbp": "£", "jpy": "¥"},
    **{"inr": "₹", "rs": "₹"},
    **{code: code for code in ("aud", "brl", "cad", "chf", "cny", "dkk", "kr", "mxn", "nok")},
    **{code: code for code in ("nzd", "pln", "sek", "zar", "zł", "r$", "a$", "c$", "hk$")},
}
_POWERS = {"thousand": 3, "lakh": 5, "million": 6, "mn": 6, "crore": 7, "billion": 9, "bn": 9}
_ATTACHED_POWERS = {"k": 3, "K": 3, "M": 6}
_MONEY_POWERS = {"k": 3, "m": 6, "b": 9}
_MEASURES = re.compile(
    r"%|°[cf]?|[mck]?m[23]?|[mk]?g|lb|oz|ton|mi|mile|ft|in|inch|sq ?ft|sqm|acre|ha|m?l|cc|gal"
    r"|m?s|sec|second|min|minute|h|hr|hour|day|week|month|year|yr|mph|km/h|kph|kmpl|mpg"
    r"|b?hp|k?wh?|rpm|[kmg]?hz|[kmgt]b|k?cal"
)


class NumberForm(NamedTuple):
    """All that a cell says besides its digits."""

    span: tuple[int, int]
    sign: int
    decimals: int
    decimal_mark: str
    group_mark: str
    """The same as `decimal_mark` where one mark could be either: `1,200`."""

    exponent: tuple[int, int] | None
    power: int
    unit: str
    qualifier: str = ""
    """What makes it a bound or a guess: `<`, `>`, `≤`, `≥` or `~`."""

    @property
    def is_ambiguous(self) -> bool:
        return bool(self.decimal_mark) and self.decimal_mark == self.group_mark

    def scale(self, grouping: str, fractions: bool) -> int:
        """The power of ten that turns the bare digits into the number."""
        grouped = self.is_ambiguous and self.group_mark in grouping
        percent = 2 if fractions and self.unit == "%" else 0
        return self.power - percent - (0 if grouped else self.decimals)

    def value(self, text: str, scale: int) -> float:
        digits = re.sub(r"\D", "", text[slice(*self.span)])
        exponent = int(text[slice(*self.exponent)]) if self.exponent else 0
        return self.sign * float(f"{digits}e{scale + exponent}")


def number_form(text: str) -> NumberForm | None:
    """How `text`, in NFKC form, writes a number, if it does."""
    found = _NUMBER.fullmatch(text) if len(text) <= LONGEST_NUMBER else None
    if not found:
        return None
    marks, affixes = _marks(found["digits"]), _affixes(found["before"], found["after"])
    if not marks or not affixes:
        return None
    exponent = found.span("exponent") if found["exponent"] else None
    sign, power, unit = affixes
    return NumberForm(found.span("digits"), sign, *marks, exponent, power, unit)


def qualified_form(text: str) -> NumberForm | None:
    """As `number_form`, but also for `<0.5`, `10+`, `about 40` and a spreadsheet's `="12.5"`."""
    if form := number_form(text):
        return form
    found = _QUALIFIED.fullmatch(text) if len(text) <= LONGEST_NUMBER else None
    if not found:
        return None
    # Spaces in their place keep every digit where it is.
    form = number_form(" " * found.start("number") + found["number"] + (found["unit"] or ""))
    words = [word for word in (found["before"], found["after"]) if word]
    if form is None or len(words) > 1:
        return None
    return form._replace(qualifier=_QUALIFIERS[words[0].lower()] if words else "")


def is_currency(unit: str) -> bool:
    return unit in _CURRENCIES or (len(unit) == 1 and unicodedata.category(unit) == "Sc")


def is_accounting_zero(text: str) -> bool:
    """Spreadsheets show no money as `$ -`."""
    return "-" in text and is_currency(text.strip("- "))


def is_known_unit(unit: str) -> bool:
    return is_currency(unit) or bool(_MEASURES.fullmatch(unit))


def _marks(digits: str) -> tuple[int, str, str] | None:
    """The count of decimals, the decimal mark and the grouping mark."""
    if digits.isdigit():
        return 0, "", ""
    if grouped := _GROUPED.fullmatch(digits):
        mark = grouped[1] or grouped[2]
        return (3, mark, mark) if mark in ".," and digits.count(mark) == 1 else (0, "", mark)
    head = digits.rstrip("0123456789")
    whole, mark, decimals = head[:-1], head[-1], len(digits) - len(head)
    if mark not in ".," or mark in whole:
        return None
    if not whole or whole.isdigit():
        return decimals, mark, ""
    grouped = _GROUPED.fullmatch(whole)
    return (decimals, mark, grouped[1] or grouped[2]) if grouped else None


def _affixes(before: str, after: str) -> tuple[int, int, str] | None:
    """The sign, the power of ten and the unit."""
    before = before.translate(_DASHES).strip(SPACES).removeprefix("'")
    after = after.translate(_DASHES).rstrip(SPACES).removesuffix(",-").removesuffix("/-")
    minuses = before.count("-")
    if "(" in before and ")" in after:
        before, after, minuses = before.replace("(", "", 1), after.replace(")", "", 1), 1
    if after.startswith("-") and not after[1:2].isalpha():
        after, minuses = after[1:], minuses + 1
    elif after.endswith("-"):
        after, minuses = after[:-1], minuses + 1
    money = _unit_name(before.strip("+- "))
    if minuses > 1 or (money and not is_currency(money) and money != "%"):
        return None
    power, after = _power(after, money=bool(money))
    unit = _unit_name(after)
    if unit and not is_currency(unit) and not _UNIT.fullmatch(unit):
        return None
    both = money if is_currency(unit) and money else f"{money} {unit}".strip()
    return -1 if minuses else 1, power, both


def _power(after: str, *, money: bool) -> tuple[int, str]:
    if after in _ATTACHED_POWERS:
        return _ATTACHED_POWERS[after], ""
    word, _, rest = after.strip().partition(" ")
    name = _unit_name(word)
    power = _POWERS.get(name) or (_MONEY_POWERS.get(name) if money or is_currency(rest) else None)
    return (power, rest) if power else (0, after)


def _unit_name(text: str) -> str:
    name = text.strip(SPACES).lower().rstrip(".")
    if len(name) > 2 and name[-2].isalpha() and name[-2] != "s":
        name = name.removesuffix("s")
    return _CURRENCIES.get(name, name)
