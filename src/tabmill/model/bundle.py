"""Everything that a model file holds."""

from functools import cached_property
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from tabmill.audit.drift import Reference
from tabmill.core.errors import InputError
from tabmill.core.records import Record
from tabmill.scoring.file import unpack
from tabmill.scoring.scorer import Scorer

if TYPE_CHECKING:
    from tabmill.facts.summary import Summary

DIGITS_OF_AN_ID = 12


class Bundle(Record, tag="Bundle"):
    scorer: Scorer
    reference: Reference
    documents: dict[str, str]
    """The summary, the report's facts and the members' plans, as JSON."""

    scores: Reference | None = None
    """How the predictions of rows like those of training are spread."""

    def summary(self) -> "Summary":
        return msgspec.json.decode(self.documents["summary"])

    @cached_property
    def model_id(self) -> str:
        """A file that records none has that of its documents."""
        document = self.summary().get("document")
        return document["id"] if document else short_digest(*self.documents.values())

    @cached_property
    def wording(self) -> dict[str, str]:
        """The user's own words for a column that counts against a row."""
        return self.summary()["config"].get("reasons", {})

    @cached_property
    def importance(self) -> dict[str, float]:
        return {row["column"]: row["importance"] for row in self.summary()["importance"]}


def open_bundle(path: str | PathLike[str]) -> Bundle:
    bundle = unpack(Path(path).expanduser())
    if not isinstance(bundle, Bundle):
        raise InputError(f"{path} holds no model. Give the file that tabmill train wrote.")
    return bundle


def bundle_of(model: Any, option: str) -> Bundle:
    """That of a model or of a model file, which was given for the option."""
    if isinstance(model, str | PathLike):
        return open_bundle(model)
    if not isinstance(bundle := getattr(model, "bundle", None), Bundle):
        raise InputError(f"{option} takes a model, or the file that tabmill train wrote.")
    return bundle


def short_digest(*texts: str) -> str:
    return sha256("".join(texts).encode()).hexdigest()[:DIGITS_OF_AN_ID]


def as_json(value: Any) -> str:
    """Strict JSON: NumPy values become plain, and NaN and infinities become null."""
    return msgspec.json.encode(value, enc_hook=_plain).decode()


def as_builtins(value: Any) -> Any:
    """The value as it comes back from JSON."""
    return msgspec.json.decode(as_json(value))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
