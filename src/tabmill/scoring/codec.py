"""Records to and from JSON and binary parts, with equal things stored once."""

import datetime as dt
import io
import math
import pkgutil
from dataclasses import fields, replace
from functools import cache
from importlib import import_module
from typing import Any

import msgspec
import numpy as np
import polars as pl

from tabmill.core.errors import InputError, quoted
from tabmill.core.records import REGISTRY, Record
from tabmill.core.tasks import TASKS, Task
from tabmill.kinds import Kind

PACKAGES_WITH_RECORDS = (
    "tabmill.learners.predictors",
    "tabmill.plan.ops",
    "tabmill.schema.runtime",
    "tabmill.scoring",
    "tabmill.related.runtime",
    "tabmill.forecast.runtime",
)
LONGEST_INLINE_TEXT = 4096
SPELLED: dict[str, Any] = {
    "kind": Kind,
    "task": TASKS.__getitem__,
    "float": float,
    "datetime": dt.datetime.fromisoformat,
    "date": dt.date.fromisoformat,
}


class Encoder:
    """Turns a value into the parts of a model file."""

    def __init__(self) -> None:
        self._records: dict[bytes, int] = {}
        self._positions: dict[Record, int] = {}
        self._names: dict[bytes, str] = {}

    def parts(self, root: Any) -> dict[str, bytes]:
        """The files that hold `root`. A record refers only to records before it."""
        document = {"root": self._encode(root), "records": list(map(msgspec.Raw, self._records))}
        binary = {name: content for content, name in self._names.items()}
        return {"model.json": msgspec.json.encode(document), **binary}

    def _encode(self, value: Any) -> Any:
        if isinstance(value, Record):
            return {"record": self.position(value)}
        if isinstance(value, tuple):
            return [self._encode(item) for item in value]
        if isinstance(value, list):
            return {"list": [self._encode(item) for item in value]}
        if isinstance(value, dict):
            return {"dict": [[self._encode(k), self._encode(v)] for k, v in value.items()]}
        if stored := _as_file(value):
            tag, suffix, content = stored
            return {tag: self._names.setdefault(content, f"parts/{len(self._names)}.{suffix}")}
        return _as_scalar(value.item() if isinstance(value, np.generic) else value)

    def position(self, record: Record) -> int:
        if record not in self._positions:
            if foreign := record.unsavable():
                raise InputError(
                    f"The model holds your own {foreign}, which a model file cannot store. "
                    "Use a tabmill step or learner in its place, or keep the model in memory."
                )
            assert record._tag, f"{type(record).__name__} needs a tag to be saved"
            names = record.saved_names().items()
            values = {saved: self._encode(getattr(record, name)) for name, saved in names}
            text = msgspec.json.encode({"type": record._tag, "fields": values})
            self._positions[record] = self._records.setdefault(text, len(self._records))
        return self._positions[record]


def with_equal_parts_shared(root: Any) -> Any:
    """The same value with equal records made one, as they are in a model that was loaded."""
    encoder, first = Encoder(), dict[int, Record]()

    def shared(value: Any) -> Any:
        if type(value) is tuple and value and isinstance(value[0], Record):
            return tuple(map(shared, value))
        if not isinstance(value, Record):
            return value
        if (position := encoder.position(value)) not in first:
            parts = {entry.name: shared(getattr(value, entry.name)) for entry in fields(value)}
            first[position] = replace(value, **parts)
        return first[position]

    # A model that holds the user's own objects cannot be compared by content.
    try:
        return shared(root)
    except InputError:
        return root


def _as_file(value: Any) -> tuple[str, str, bytes] | None:
    if isinstance(value, bytes):
        return "bytes", "bin", value
    if isinstance(value, str) and len(value) > LONGEST_INLINE_TEXT:
        return "text", "txt", value.encode()
    buffer = io.BytesIO()
    if isinstance(value, np.ndarray):
        np.save(buffer, value, allow_pickle=False)
        return "array", "npy", buffer.getvalue()
    if isinstance(value, pl.Series | pl.DataFrame):
        frame = value.to_frame() if isinstance(value, pl.Series) else value
        # The oldest layout copies out only the strings in use; newer ones write whole buffers,
        # which a gathered column shares with the training rows that it came from.
        frame.rechunk().write_ipc(buffer, compat_level=pl.CompatLevel.oldest())
        return "series" if isinstance(value, pl.Series) else "frame", "arrow", buffer.getvalue()
    return None


def _as_scalar(value: Any) -> Any:
    if isinstance(value, Task):
        return {"task": str(value)}
    if isinstance(value, Kind | dt.date):
        return {type(value).__name__.lower(): str(value)}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise InputError(f"A model file cannot store a {type(value).__name__}: {quoted(value)}.")


class Decoder:
    """Rebuilds the value that `Encoder` turned into parts."""

    def __init__(self, parts: dict[str, bytes]) -> None:
        self._parts = parts
        self._records: list[Record] = []

    def root(self) -> Any:
        _register_every_record()
        document = msgspec.json.decode(self._parts["model.json"])
        for entry in document["records"]:
            if entry["type"] not in REGISTRY:
                raise InputError(
                    f"The model uses an op named {quoted(entry['type'])}, which is not defined. "
                    "Import the module that defines it before loading, or upgrade tabmill."
                )
            record = REGISTRY[entry["type"]]
            names = {saved: name for name, saved in record.saved_names().items()}
            values = {names[saved]: self._decode(value) for saved, value in entry["fields"].items()}
            self._records.append(record(**values))
            self._records[-1].verify()
        return self._decode(document["root"])

    def _decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple([self._decode(item) for item in value])
        if not isinstance(value, dict):
            return value
        ((tag, held),) = value.items()
        if tag == "record":
            return self._records[held]
        if tag in ("list", "dict"):
            return (list if tag == "list" else dict)(self._decode(held))
        return SPELLED[tag](held) if tag in SPELLED else _from_file(tag, self._parts[held])


def _from_file(tag: str, content: bytes) -> Any:
    if tag in ("bytes", "text"):
        return content if tag == "bytes" else content.decode()
    if tag == "array":
        return np.load(io.BytesIO(content), allow_pickle=False)
    frame = pl.read_ipc(io.BytesIO(content))
    return frame.to_series() if tag == "series" else frame


@cache
def _register_every_record() -> None:
    for package in PACKAGES_WITH_RECORDS:
        for module in pkgutil.iter_modules(import_module(package).__path__):
            import_module(f"{package}.{module.name}")
