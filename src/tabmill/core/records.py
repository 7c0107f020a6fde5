"""Frozen plain data that a model file can hold."""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, dataclass_transform

REGISTRY: dict[str, type["Record"]] = {}
"""The class for each tag, of the modules imported so far."""

SAVED_AS = "saved_as"
"""The key of a field's metadata that holds its name in a file, if that is not its own."""


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Record:
    """Subclasses are frozen dataclasses, found by their tag when a model file is opened.

    Give the tag with the bases, as in `class Clip(NumberOp, tag="Clip")`. One of tabmill's own
    classes that has none cannot be saved. A user's class that has none goes by its name.

    A field holds None, a boolean, number, string or bytes, a date, an enum of `tabmill.kinds`, a
    numeric NumPy array, a Polars series or frame, a record, or a tuple, list or string-keyed dict
    of those. Once released, a record's tag, saved field names and meaning never change.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    _tag: ClassVar[str | None] = None

    def __init_subclass__(cls, tag: str | None = None) -> None:
        dataclass(frozen=True, eq=False)(cls)
        cls._tag = tag or (None if _is_ours(cls) else cls.__name__)
        if cls._tag is None:
            return
        known = REGISTRY.get(cls._tag)
        if known and _is_ours(known) and known.__module__ != cls.__module__:
            raise TypeError(f"tabmill already has a record named {cls._tag}; rename yours.")
        REGISTRY[cls._tag] = cls

    @classmethod
    def saved_names(cls) -> dict[str, str]:
        """Each field's name in a file, by its name in the class."""
        return {entry.name: entry.metadata.get(SAVED_AS, entry.name) for entry in fields(cls)}

    def __getstate__(self) -> dict[str, Any]:
        # Cached properties hold closures and native handles, which are rebuilt on demand.
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def verify(self) -> None:
        """Raise if fields that were read from a file contradict each other."""

    def unsavable(self) -> str | None:
        """The name of the user's own object that this record wraps, if a file cannot hold it."""
        return None


def _is_ours(record: type[Record]) -> bool:
    return record.__module__.startswith("tabmill.")
