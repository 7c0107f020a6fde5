"""Frozen plain data that a model file can hold."""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, dataclass_transform

REGISTRY: dict[str, type["Record"]] = {}


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Record:
    """Subclasses are frozen dataclasses, found by class name when a model file is opened.

    A field holds None, a boolean, number, string or bytes, a date, an enum of `tabmill.kinds`, a
    numeric NumPy array, a Polars series or frame, a record, or a tuple, list or string-keyed dict
    of those. Once released, a record's name, fields and meaning never change.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)
        known = REGISTRY.get(cls.__name__)
        if known and known.__module__.startswith("tabmill.") and known.__module__ != cls.__module__:
            raise TypeError(f"tabmill already has a record named {cls.__name__}; rename yours.")
        REGISTRY[cls.__name__] = cls

    def __getstate__(self) -> dict[str, Any]:
        # Cached properties hold closures and native handles, which are rebuilt on demand.
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def unsavable(self) -> str | None:
        """The name of the user's own object that this record wraps, if a file cannot hold it."""
        return None
