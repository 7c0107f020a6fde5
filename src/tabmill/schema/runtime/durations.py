"""Lengths of time as people and programs write them: `2h 30m`, `1 days 04:30:00`, `PT45M`."""

import re

from tabmill.schema.runtime.dates import hours_of

LONGEST_DURATION = 80
HOURS_IN_A_YEAR = 365.25 * 24
_UNITS = {
    ("y", "yr", "year"): HOURS_IN_A_YEAR,
    ("mo", "mon", "mth", "month"): HOURS_IN_A_YEAR / 12,
    ("w", "wk", "week"): 7 * 24,
    ("d", "day"): 24,
    ("h", "hr", "hour"): 1,
    ("m", "min", "minute"): 1 / 60,
    ("s", "sec", "second"): 1 / 3600,
}
_HOURS = {name: hours for names, hours in _UNITS.items() for name in names}
_HOURS |= {f"{name}s": hours for name, hours in _HOURS.items() if name[1:]}
_PART = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+)\.?(?:,? and |,? ?)", re.ASCII)
_ISO = re.compile(r"p((?:[\d.]+[ymwd])*)(?:t((?:[\d.]+[hms])+))?", re.ASCII)


def duration_parts(text: str) -> list[tuple[float, float]] | None:
    """Each amount in a folded text, with the hours in its unit, if the text is a duration."""
    if len(text) > LONGEST_DURATION:
        return None
    if iso := _ISO.fullmatch(text):
        text = iso[1].replace("m", "mo") + (iso[2] or "")
    sign, at, parts = -1 if text.startswith("-") else 1, text.startswith("-") + 0, []
    while (part := _PART.match(text, at)) and part[2] in _HOURS:
        parts.append((sign * float(part[1]), float(_HOURS[part[2]])))
        at = part.end()
    if not parts or at == len(text):
        return parts or None
    # After a negative number of days, Python and pandas count the clock forward.
    clock = hours_of(text[at:].removeprefix("+"))
    return None if clock is None else [*parts, (clock, 1.0)]
