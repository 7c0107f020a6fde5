"""What a model's reviewers ask first: which data, when, by which version, and under which id."""

from datetime import UTC, datetime
from hashlib import file_digest, sha256
from pathlib import PurePath
from typing import Any, NamedTuple

from tabmill import __version__
from tabmill.facts.summary import Document
from tabmill.model.bundle import short_digest
from tabmill.options import Options
from tabmill.tables.cells import Cells
from tabmill.tables.files import as_path, parts
from tabmill.tables.write import encode_delimited


class Provenance(NamedTuple):
    name: str
    checksum: str


def provenance_of(data: Any, cells: Cells, options: Options) -> Provenance:
    """The SHA-256 of a file, or of a folder's parts' own; of anything else, that of it as CSV."""
    path, digest = as_path(data), sha256()
    files = [] if path is None or options.query or options.table else parts(data)
    if not files or not all(file.is_file() for file in files):
        for chunk in encode_delimited(iter([cells.frame]), ","):
            digest.update(chunk)
        return Provenance(PurePath(cells.name).name if path else cells.name, digest.hexdigest())
    for file in files:
        with file.open("rb") as stream:
            own = file_digest(stream, "sha256")
        digest.update(own.digest())
    assert path is not None
    return Provenance(path.name, (digest if path.is_dir() else own).hexdigest())


def document_of(provenance: Provenance, options: Options, *evidence: str) -> Document:
    """The id follows from the data and the `evidence`, so a run that repeats has the same one."""
    return {
        "id": short_digest(provenance.checksum, *evidence),
        "trained": f"{datetime.now(UTC):%Y-%m-%d}",
        "version": __version__,
        "data": provenance.name,
        "checksum": provenance.checksum,
        "seed": options.seed,
        "like": options.like and options.like.model_id,
        "notes": options.notes,
    }
