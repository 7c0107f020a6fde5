"""Where a table's bytes come from, and which format they are in."""

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import IO, Any, cast

from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.tables.folders import parts_in
from tabmill.tables.limits import MAX_PACKING, check_fits, check_packing

STANDARD_STREAM = "-"
CHUNK_BYTES = 8 * 2**20
READ_AHEAD = 2**17
"""The most that gzip has taken from a file and not yet unpacked."""

# One slash is enough, because that is what Path() leaves of a URL. Settings with a password,
# as libpq and ODBC spell them, name no file either.
_URL = re.compile(r"\s*[A-Za-z][\w+:]+:/|(?i:(?=[^/]*=.*[ ;]).*\b(password|pwd)\s*=)")
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*"')
_MARKUP_START = re.compile(rb"\s*<(!doctype|html|\?xml|table)", re.IGNORECASE)
_GZIP = b"\x1f\x8b"


class Format(Enum):
    DELIMITED = auto()
    EXCEL = auto()
    JSON = auto()
    PARQUET = auto()
    SQLITE = auto()


_SIGNATURES = {
    b"PAR1\x15": Format.PARQUET,
    b"PK\x03\x04": Format.EXCEL,
    b"\xd0\xcf\x11\xe0": Format.EXCEL,
    b"SQLite format 3\0": Format.SQLITE,
}


@dataclass(frozen=True)
class File:
    """Bytes that can be read more than once: a file on disk, or what a stream held."""

    name: str
    content: Path | bytes

    @contextmanager
    def stored(self) -> Iterator[IO[bytes]]:
        content = self.content
        try:
            with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as raw:
                yield raw
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.damaged("gzip file", error) from error
        except OSError as error:
            raise _unreadable(self.name, error) from error

    def chunks(self, size: int = CHUNK_BYTES) -> Iterator[bytes]:
        with self.stored() as raw:
            yield from self._unpacking(raw, size)

    def _unpacking(self, raw: IO[bytes], size: int) -> Iterator[bytes]:
        stream = unpack_gzip(raw)
        while chunk := stream.read(size):
            check_packing(stream.tell(), raw.tell(), self.name, "If it is a table, unpack it.")
            yield chunk

    def check_packing(self) -> None:
        """Refuses at once a file that is packed past the limit from its start."""
        with self.stored() as raw:
            for count, _ in enumerate(self._unpacking(raw, 2**20), 1):
                if count * 2**20 < MAX_PACKING * (raw.tell() - READ_AHEAD):
                    break

    def whole(self) -> bytes:
        pieces, size = [], 0
        for chunk in self.chunks():
            pieces.append(chunk)
            size += len(chunk)
            check_fits(2 * size, self.name, "Unpack it, or allow more memory.")
        return b"".join(pieces)

    def path_or_bytes(self) -> Path | bytes:
        """The content, for a library that reads either but does not unpack gzip."""
        with self.stored() as raw:
            return self.content if unpack_gzip(raw) is raw else self.whole()

    def format(self) -> Format:
        """Judged by content, since exports are often named .xls whatever they hold."""
        start = next(self.chunks(256), b"").removeprefix(codecs.BOM_UTF8)
        for signature, found in _SIGNATURES.items():
            if start.startswith(signature):
                return found
        ending = self.name.lower().removesuffix(".gz")
        if ending.endswith((".json", ".jsonl", ".ndjson")) or _JSON_START.match(start):
            return Format.JSON
        if _MARKUP_START.match(start):
            raise InputError(
                f"{self.name} holds a web page or XML, not a table. Save the table as CSV or xlsx."
            )
        return Format.PARQUET if start and ending.endswith(".parquet") else Format.DELIMITED

    def damaged(self, kind: str, error: BaseException) -> InputError:
        detail = quoted(str(error).partition("\n")[0], 120)
        return InputError(
            f"{self.name} is damaged, cut off or no {kind} ({detail}). Save or copy it again."
        )

    def empty(self) -> InputError:
        return InputError(f"{self.name} is empty. It needs a row of column names and rows of data.")

    def undecodable(self, error: UnicodeDecodeError, first_line: int = 1) -> InputError:
        """`first_line` is the line on which the bytes that were being decoded begin."""
        before = error.object[: error.start]
        line = first_line + before.count(b"\n")
        return InputError(
            f"Line {line:,} of {self.name} is not valid {error.encoding.upper()} text. Name the "
            "file's encoding with --encoding (such as cp1252 or utf-16), or save it as UTF-8."
        )


def unpack_gzip(raw: IO[bytes]) -> IO[bytes]:
    is_packed = raw.read(len(_GZIP)) == _GZIP
    raw.seek(0)
    return cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if is_packed else raw


def is_url(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and _URL.match(str(source)) is not None


def as_path(source: object) -> Path | None:
    if not isinstance(source, str | os.PathLike) or is_url(source):
        return None
    return None if str(source) == STANDARD_STREAM else Path(os.path.expanduser(source))  # noqa: PTH111


def is_folder(path: Path | None) -> bool:
    # Path.is_dir raises for a name that is too long or out of reach; opening it says so better.
    return path is not None and os.path.isdir(path)  # noqa: PTH112


def parts(source: object) -> list[Path]:
    """The files behind a source: a folder's CSV and Parquet files in order, one file, or none."""
    path = as_path(source)
    if path is None or not is_folder(path):
        return [path] if path and os.path.isfile(path) else []  # noqa: PTH113
    return parts_in(path)


def file_of(source: Any) -> File:
    """The file behind a path, "-", bytes or an open file."""
    if path := as_path(source):
        return _file_at(path)
    if isinstance(source, bytes | bytearray):
        return File("the data", bytes(source))
    if isinstance(source, str | os.PathLike):
        return File("standard input", _read(getattr(sys.stdin, "buffer", sys.stdin)))
    if hasattr(source, "read"):
        return File("the data", _read(source))
    raise InputError(
        f"A table cannot be read from a value of type {type(source).__name__}. "
        "Pass a path, a Polars or pandas DataFrame, or a list of dicts."
    )


def _read(stream: IO[Any]) -> bytes:
    content = stream.read()
    return content.encode() if isinstance(content, str) else content


def _file_at(path: Path) -> File:
    try:
        # A pipe can be read only once.
        return File(path.name, path if path.is_file() else path.read_bytes())
    except FileNotFoundError as error:
        hint = suggestion(path.name, [near.name for near in path.parent.glob("*")])
        cure = hint if hint.startswith("Closest") else "Check the path."
        raise InputError(f"There is no file {quoted(path, 300)}. {cure}") from error
    except OSError as error:
        raise _unreadable(quoted(path, 300), error) from error


def _unreadable(name: str, error: OSError) -> InputError:
    return InputError(
        f"Cannot read {name}: {error.strerror or error}. Check the path and its permissions."
    )


def decode_chunks(file: File, encoding: str | None, size: int = CHUNK_BYTES) -> Iterator[str]:
    """The file's text, a chunk at a time."""
    try:
        "".encode(encoding or "utf-8")
        decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
    except LookupError as error:
        raise InputError(
            f"There is no encoding {quoted(encoding)}. Try --encoding cp1252, latin-1 or utf-16."
        ) from error
    line = 1
    try:
        for chunk in file.chunks(size):
            yield (text := decoder.decode(chunk))
            line += text.count("\n")
        yield decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        raise file.undecodable(error, line) from error
    except UnicodeError as error:
        raise InputError(f"{file.name} cannot be decoded: {error}. Check --encoding.") from error
