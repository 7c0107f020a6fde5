"""Two ways to split lines into cells: Polars where that is safe, and the csv module elsewhere."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, counted, quoted
from tabmill.tables.csv.dialect import Dialect
from tabmill.tables.files import File
from tabmill.tables.limits import MAX_CELL_LENGTH, TEXT_CELL_BYTES, cell_too_long, check_fits

WIDE = 100
BYTES_IN_CACHE = 2**18

_QUOTE, _CR, _LF = b'"\r\n'
_QUOTED = r' *"((?:\\"|""|[^"])*)" *'


@dataclass(frozen=True)
class Split:
    """The whole records at the start of a block. The rest waits for the next block."""

    frame: pl.DataFrame
    size: int
    lines: int


@dataclass(frozen=True)
class Splitter:
    file: File
    dialect: Dialect

    def split(self, block: memoryview, width: int, first_line: int, is_last: bool) -> Split:
        # The first line end keeps Polars from taking a cell such as x^ for a compressed stream.
        data = b"".join((b"\n", block, b"" if block[-1:] == b"\n" else b"\n"))
        if width > WIDE:
            # Short lines under many names take far more room than their bytes.
            cells = width * max(data.count(b"\n"), data.count(b"\r"))
            check_fits(TEXT_CELL_BYTES * cells, self.file.name, "Check its row of names.")
        quick = self._split_quickly(data, len(block), width, is_last)
        return quick or self._split_carefully(bytes(block), width, first_line, is_last)

    def have_cells(self, block: memoryview, first_line: int) -> np.ndarray:
        """For each record of a block that was split whole, whether it is more than a blank line."""
        records = self.records(bytes(block).splitlines(keepends=True), first_line, True)
        return np.array([len(row) > 1 or bool("".join(row).strip()) for row, _ in records], bool)

    def _split_quickly(self, data: bytes, size: int, width: int, is_last: bool) -> Split | None:
        """None unless the block is so regular that Polars must agree with the csv module."""
        separator, padded = self.dialect.separator, self.dialect.padded
        codes = np.frombuffer(data, np.uint8)
        quotes = _places_of(_QUOTE, codes) if b'"' in data else np.empty(0, np.intp)
        if (
            separator == " "
            or (len(quotes) and (padded or not _quotes_are_regular(codes, quotes, separator)))
            or (len(quotes) % 2 and (is_last or len(data) - quotes[-1] > MAX_CELL_LENGTH))
            or (b"\r" in data and (codes[_places_of(_CR, codes) + 1] != _LF).any())
            or _has_long_line(data)
        ):
            return None
        end = _end_of_records(data, quotes)
        frame = _read_with_polars(data[:end], separator, width)
        if frame is None:
            return None
        if padded:
            frame = frame.select(pl.all().str.strip_chars_start(" ").replace("", None))
        lines = sum(map(np.count_nonzero, _are(_LF, codes[1:end]))) if len(quotes) else frame.height
        return Split(frame, min(end - 1, size), int(lines))

    def _split_carefully(self, block: bytes, width: int, first_line: int, is_last: bool) -> Split:
        lines = block.splitlines(keepends=True)
        rows, used = [[""] * width], 0
        for row, end in self.records(lines, first_line, is_last):
            if len(row) > width and (extra := "".join(row[width:]).strip()):
                raise InputError(
                    f"Line {first_line + used:,} of {self.file.name} has {len(row):,} cells, but "
                    f"the table has {counted(width, 'column')}, so {quoted(extra)} belongs to "
                    f"none. Put quotes around any cell that holds "
                    f"{quoted(self.dialect.separator)}, or name the extra column."
                )
            rows.append(row[:width])
            used = end
        columns = dict(zip(_schema(width), zip_longest(*rows), strict=True))
        frame = pl.DataFrame(columns, _schema(width)).slice(1).select(pl.all().replace("", None))
        return Split(frame, sum(map(len, lines[:used])), used)

    def records(
        self, lines: Sequence[bytes], first_line: int, is_last: bool
    ) -> Iterator[tuple[list[str], int]]:
        """Each whole record, with the number of lines used so far."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
        used = 0
        while used < len(lines):
            start = used
            reader = csv.reader(
                (self._text(lines, at, first_line) for at in range(start, len(lines))),
                delimiter=self.dialect.separator,
                skipinitialspace=self.dialect.padded,
                strict=True,
            )
            try:
                for row in reader:
                    used = start + reader.line_num
                    yield row, used
            except csv.Error:
                if not is_last and start + reader.line_num == len(lines):
                    return
                row = self._with_stray_quotes(lines, used, first_line)
                used += 1
                yield row, used

    def _text(self, lines: Sequence[bytes], at: int, first_line: int) -> str:
        try:
            text = lines[at].decode()
        except UnicodeDecodeError as error:
            raise self.file.undecodable(error, first_line + at) from error
        if len(text) > MAX_CELL_LENGTH and (
            max(map(len, text.rstrip("\r\n").split(self.dialect.separator))) > MAX_CELL_LENGTH
        ):
            raise cell_too_long(f"Line {first_line + at:,} of {self.file.name}")
        return text

    def _with_stray_quotes(self, lines: Sequence[bytes], at: int, first_line: int) -> list[str]:
        """One line whose quotes break the rules. Those that enclose no whole cell are text."""
        line = self._text(lines, at, first_line)
        separator = re.escape(self.dialect.separator)
        cell = rf"(?:^|(?<={separator}))(?:{_QUOTED}|([^{separator}]*))(?={separator}|$)"
        found = re.findall(cell, line.rstrip("\r\n"))
        if any(len(inside) > MAX_CELL_LENGTH for inside, _ in found):
            raise cell_too_long(f"Line {first_line + at:,} of {self.file.name}")
        if any(bare.lstrip().startswith('"') and bare.count('"') == 1 for _, bare in found):
            # An open quote is text only if the line is a whole row as it stands.
            beside = self._text(lines, at + 1 if at + 1 < len(lines) else at - 1, first_line)
            is_whole = len(re.findall(cell, beside.rstrip("\r\n"))) == len(found)
            if not (is_whole and line.endswith(("\r", "\n"))):
                raise InputError(
                    f"Line {first_line + at:,} of {self.file.name} opens a quote that is not "
                    f"closed within the limit of {MAX_CELL_LENGTH:,} characters for a cell. "
                    "Close the quote, or copy the file again if it was cut off."
                )
        return [bare or re.sub(r'[\\"]"', '"', inside) for inside, bare in found]


def _schema(width: int) -> dict[str, type[pl.DataType]]:
    return {f"column_{place}": pl.String for place in range(1, width + 1)}


def _read_with_polars(data: bytes, separator: str, width: int) -> pl.DataFrame | None:
    """The lines after the first. Each may end in one separator too many."""
    for columns in (width, width + 1):
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=separator,
                schema=_schema(columns),
                null_values="" if b'"' in data else None,
                missing_columns="insert",
                raise_if_empty=False,
            ).slice(1)
        except pl.exceptions.PolarsError:
            continue
        if columns == width:
            return frame
        if frame.to_series(width).null_count() == frame.height:
            return frame[:, :width]
    return None


def _are(byte: int, codes: np.ndarray) -> Iterator[np.ndarray]:
    """`codes == byte`, in pieces that stay in the cache."""
    for start in range(0, len(codes) + 1, BYTES_IN_CACHE):
        yield codes[start : start + BYTES_IN_CACHE] == byte


def _places_of(byte: int, codes: np.ndarray) -> np.ndarray:
    pieces = map(np.flatnonzero, _are(byte, codes))
    return np.concatenate([at * BYTES_IN_CACHE + places for at, places in enumerate(pieces)])


def _quotes_are_regular(codes: np.ndarray, quotes: np.ndarray, separator: str) -> bool:
    """Whether each quote opens a cell, closes one or is doubled, and no such cell is too long."""
    is_edge = np.zeros(256, bool)
    is_edge[[ord(separator), _QUOTE, _CR, _LF]] = True
    opening, closing = quotes[::2], quotes[1::2]
    return bool(
        is_edge.take(codes.take(opening - 1)).all()
        and is_edge.take(codes[1:].take(closing)).all()
        and (closing - opening[: len(closing)]).max(initial=0) <= MAX_CELL_LENGTH
    )


def _has_long_line(data: bytes) -> bool:
    step = MAX_CELL_LENGTH // 2
    return any(data.find(b"\n", at, at + step) < 0 for at in range(0, len(data), step))


def _end_of_records(data: bytes, quotes: np.ndarray) -> int:
    """Just after the last line end that is outside quotes."""
    end, count = len(data), len(quotes)
    while count % 2:
        end = data.rfind(b"\n", 0, quotes[count - 1]) + 1
        count = int(np.searchsorted(quotes, end))
    return end
