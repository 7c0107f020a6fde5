"""The model file: a zip of JSON and arrays, with a format version and checksums."""

import hashlib
import io
import zipfile
from pathlib import Path
from typing import IO, Any

import msgspec

from tabmill import __version__
from tabmill.core.errors import InputError
from tabmill.scoring.codec import Decoder, Encoder

FORMAT = 1
MANIFEST = "manifest.json"
MOST_UNPACKED_BYTES = 4 * 2**30


class Versioned(msgspec.Struct):
    """All that the manifests of every format have in common."""

    format_version: int


class Manifest(Versioned):
    written_by: str
    sha256: dict[str, str]


def pack(value: Any, *, compress: bool = True) -> bytes:
    """The bytes of a model file that holds `value`."""
    parts = Encoder().parts(value)
    _refuse_oversized(sum(map(len, parts.values())), "The model")
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in parts.items()}
    manifest = msgspec.json.encode(Manifest(FORMAT, f"tabmill {__version__}", checksums))
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in {MANIFEST: manifest, **parts}.items():
            # A bare ZipInfo has a fixed date, so that equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=4)
    return buffer.getvalue()


def unpack(source: bytes | Path) -> Any:
    """The packed value. Every checksum is verified before any part is interpreted."""
    name = "The model file" if isinstance(source, bytes) else str(source)
    try:
        stream = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    except OSError as failure:
        raise InputError(
            f"Cannot open the model {name}: {failure.strerror}. "
            "Give the file that tabmill train wrote with -o."
        ) from None
    try:
        with stream:
            return Decoder(_verified_parts(stream, name)).root()
    except (InputError, ImportError, MemoryError):
        raise
    # Damage surfaces from zipfile, zlib and the JSON parser as a dozen unrelated exceptions.
    except Exception as failure:
        raise _damaged(name) from failure


def _verified_parts(stream: IO[bytes], name: str) -> dict[str, bytes]:
    with zipfile.ZipFile(stream) as archive:
        _refuse_oversized(sum(entry.file_size for entry in archive.infolist()), name)
        text = _member(archive, MANIFEST)
        if (version := msgspec.json.decode(text, type=Versioned).format_version) > FORMAT:
            raise InputError(
                f"{name} was saved by a newer tabmill, in format {version}; "
                f"this one ({__version__}) reads up to format {FORMAT}. Upgrade tabmill."
            )
        manifest = msgspec.json.decode(text, type=Manifest)
        parts = {part: _member(archive, part) for part in manifest.sha256}
    if any(hashlib.sha256(parts[part]).hexdigest() != manifest.sha256[part] for part in parts):
        raise _damaged(name)
    return parts


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Unpacks no more than the declared size, which has been checked against the limit."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


def _damaged(name: str) -> InputError:
    return InputError(
        f"{name} is damaged, cut off, or not a tabmill model. "
        "Copy it again in binary mode, or train it again."
    )


def _refuse_oversized(size: int, name: str) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise InputError(
            f"{name} unpacks to {size / 2**30:,.1f} GiB; the limit is "
            f"{MOST_UNPACKED_BYTES // 2**30} GiB. Train with fewer learners or related columns."
        )
