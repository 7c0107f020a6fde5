"""What a model's summary says of each join."""

from enum import StrEnum

import msgspec

from tabmill.related.times import Times


class Relation(StrEnum):
    """How many main rows go with how many rows of the related table."""

    MANY_TO_ONE = "many-to-one"
    ONE_TO_MANY = "one-to-many"
    MANY_TO_MANY = "many-to-many"


class JoinSummary(msgspec.Struct, frozen=True):
    name: str
    keys: dict[str, str]
    """Each key column of the main table, with the related table's."""

    relation: Relation
    rows: int
    """Of the related table."""

    match_rate: float
    """The share of the main rows whose key is in the related table."""

    time: Times | None
