"""What a column holds."""

from enum import StrEnum


class Kind(StrEnum):
    """What a column holds, which decides how it is read and which steps take it."""

    NUMBER = "number"
    BOOLEAN = "boolean"
    CATEGORY = "category"
    CODE = "code"
    DATE = "date"
    TEXT = "text"
    TAGS = "tags"
    IDENTIFIER = "identifier"


ANY_KIND = frozenset(Kind)
NUMERIC = frozenset({Kind.NUMBER, Kind.BOOLEAN})
CATEGORICAL = frozenset({Kind.CATEGORY, Kind.CODE})
STRINGS = CATEGORICAL | {Kind.TEXT, Kind.TAGS, Kind.IDENTIFIER}

TAG_SEPARATOR = "|"
"""Cleaning rewrites every tag list with this separator."""

SENTINEL_INFIX = "_was_"
"""Between a number's name and a code for unknown, it names the flag of that code."""

AS_LEVELS = ", as levels"
"""A column with this suffix stands in for the levels of the one without, whose words and digits
are still its own."""

UTC_OFFSET_SUFFIX = "_utc_offset"
"""A date with offsets is a UTC instant; the column with this suffix holds the minutes to add."""
