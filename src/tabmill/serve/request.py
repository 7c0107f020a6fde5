"""What a request to /predict asks for."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from functools import cached_property
from typing import Any

from starlette.exceptions import HTTPException

from tabmill.core.errors import InputError, listed, quoted, suggestion
from tabmill.options import Related
from tabmill.serve.guard import too_large
from tabmill.tables.limits import MAX_CELL_LENGTH, cell_too_long

PARAMETERS = {"reasons": (int, "a whole number"), "interval": (float, "a share such as 0.9")}
ENVELOPE = ("records", "related", "history")
MOST_CONTAINERS = 3_000_000
DEEPEST = 32


@dataclass
class PredictRequest:
    """The body, headers and query of a request to /predict, parsed on demand."""

    body: bytes
    headers: Mapping[str, str]
    query: Mapping[str, str]

    @property
    def is_csv(self) -> bool:
        return "csv" in self.headers.get("content-type", "").lower()

    @property
    def wants_csv(self) -> bool:
        return self.is_csv and "json" not in self.headers.get("accept", "").lower()

    def is_one_plain_record(self) -> bool:
        return not (self.query or self.is_csv or self._is_envelope) and type(self.document) is dict

    def extras(self) -> dict[str, Any]:
        """The keywords `reasons` and `interval`."""
        found: dict[str, Any] = {"reasons": 0, "interval": None}
        for name, text in self.query.items():
            if name not in PARAMETERS:
                hint = suggestion(name, PARAMETERS)
                raise InputError(f"There is no parameter {quoted(name)}. {hint}")
            convert, expected = PARAMETERS[name]
            try:
                found[name] = convert(text)
            except ValueError:
                raise InputError(f"{name} is {quoted(text)}, but must be {expected}.") from None
        return found

    def text(self) -> str:
        header = Message()
        header["content-type"] = self.headers.get("content-type", "")
        try:
            return self.body.decode(header.get_content_charset("utf-8"))
        except (ValueError, LookupError):
            message = "The body is not text in UTF-8, or in the charset that Content-Type names."
            raise HTTPException(400, message) from None

    @cached_property
    def document(self) -> Any:
        # Each takes some hundred bytes of memory, for as few as three in the body.
        containers = self.body.count(b"{") + self.body.count(b"[")
        if containers > MOST_CONTAINERS:
            raise too_large(f"{MOST_CONTAINERS:,} records and lists")
        try:
            document = json.loads(self.body)
        except (ValueError, RecursionError) as fault:
            raise HTTPException(
                400,
                f"The body is not valid JSON ({fault}). Send a record, a list of records, or a "
                "CSV with Content-Type: text/csv.",
            ) from None
        if containers > DEEPEST or len(self.body) > MAX_CELL_LENGTH:
            _check_limits(document)
        return document

    @property
    def _is_envelope(self) -> bool:
        document = self.document
        return type(document) is dict and _holds_records(document.get("records"))

    def records(self) -> dict[str, Any] | list[dict[str, Any]]:
        given = self.document["records"] if self._is_envelope else self.document
        return given if isinstance(given, dict) else _table(given, "The body")

    def sides(self) -> dict[str, Any]:
        """The keywords `related` and `history`. They hold rows, and so can never name a file."""
        if self.is_csv or not self._is_envelope:
            return {}
        if unknown := [key for key in self.document if key not in ENVELOPE]:
            raise InputError(f"The body has {listed(unknown)}. It may have {listed(ENVELOPE)}.")
        related, history = self.document.get("related") or {}, self.document.get("history")
        if not isinstance(related, dict):
            raise InputError('"related" must map each table\'s name to a list of records.')
        return {
            "related": [Related(_table(rows, quoted(n)), [], n) for n, rows in related.items()],
            "history": _table(history, '"history"') if history else None,
        }


def _check_limits(document: Any) -> None:
    level: list[Any] = [[document]]
    for _ in range(DEEPEST + 1):
        deeper = []
        for container in level:
            for item in container.values() if type(container) is dict else container:
                if type(item) is str:
                    if len(item) > MAX_CELL_LENGTH:
                        raise cell_too_long("The body")
                elif type(item) is dict or type(item) is list:
                    deeper.append(item)
        if not (level := deeper):
            return
    raise InputError(f"The body is nested over {DEEPEST} levels deep. Send flat records.")


def _holds_records(value: Any) -> bool:
    """Tells an envelope from a record of a model that has a column named `records`."""
    return isinstance(value, list) and (not value or isinstance(value[0], dict))


def _table(value: Any, name: str) -> list[dict[str, Any]]:
    if not isinstance(value, list):
        raise InputError(f'{name} must hold records, such as [{{"age": 31}}], not {quoted(value)}.')
    for place, record in enumerate(value, 1):
        if not isinstance(record, dict):
            raise InputError(
                f"{name} has {quoted(record)} as record {place:,}, but each record must map "
                'column names to cells, such as {"age": 31}.'
            )
    return value
