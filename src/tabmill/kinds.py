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

UTC_OFFSET_SUFFIX = "_utc_offset"
"""A date with offsets is a UTC instant; the column with this suffix holds the minutes to add."""
