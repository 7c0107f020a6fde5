"""CSV and other delimited text, a block at a time, with every cell as it was typed."""

import codecs
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from tabmill.core.errors import InputError
from tabmill.tables.cells import Cells
from tabmill.tables.csv.dialect import decimal_comma, find_dialect
from tabmill.tables.csv.splitting import Splitter
from tabmill.tables.files import File, decode_chunks
from tabmill.tables.layout.body import Rereading, data_rows
from tabmill.tables.layout.header import HEAD_ROWS, Layout, find_layout
from tabmill.tables.limits import MAX_CELL_LENGTH, MAX_LINE_BYTES
from tabmill.tables.names import trim
from tabmill.tables.rows import all_that_fit, empty_rows, rows_of

BLOCK_BYTES = 8 * 2**20
HEAD_BYTES = 2**20
SNIFFED_LINES = 4 * HEAD_ROWS

Buffer = bytes | memoryview


def read_delimited(
    file: File,
    header: int | None,
    encoding: str | None,
    expected: Collection[str],
    keep_empty: bool,
    whole: bool,
) -> Iterator[Cells]:
    def every_row(drop_blank_lines: bool = False, only_foot: bool = False) -> _Rows:
        return _every_row(file, header, encoding, expected, drop_blank_lines, only_foot)

    def foot() -> Cells | None:
        # A fault in these lines is reported, with its place, when reading comes to them.
        with suppress(InputError):
            return next(every_row(only_foot=True).batches)
        return None

    layout, batches = every_row(keep_empty)
    if whole:
        return data_rows(all_that_fit(batches), layout, None, keep_empty)
    return data_rows(batches, layout, Rereading(lambda: every_row().batches, foot), keep_empty)


class _Rows(NamedTuple):
    layout: Layout
    batches: Iterator[Cells]


def _every_row(
    file: File,
    header: int | None,
    encoding: str | None,
    expected: Collection[str],
    drop_blank_lines: bool,
    only_foot: bool,
) -> _Rows:
    file.check_packing()
    blocks = _blocks(file, encoding)
    block, is_last = next(blocks)
    block = block.removeprefix(codecs.BOM_UTF8)
    head_size = block.find(b"\n", HEAD_BYTES) + 1 or len(block)
    lines = block[:head_size].splitlines(keepends=True)
    # Marks are all that matter here. Bytes that do not decode are refused when cells are split.
    sniffed = [line.decode(errors="replace") for line in lines[:SNIFFED_LINES]]
    splitter = Splitter(file, find_dialect(sniffed, expected))
    declared = int(splitter.dialect.declared)
    records = splitter.records(lines[declared:], 1 + declared, is_last and head_size == len(block))
    head: list[tuple[list[str], int]] = [([], 0)] * declared
    head += islice(records, HEAD_ROWS + (header or 0))
    rows = [row for row, _ in head]
    _check_is_text(file, rows)
    layout = find_layout(rows, file.name, header, expected)
    lines_above = declared + (head[layout.rows_above - 1][1] if layout.rows_above else 0)
    comma = decimal_comma(splitter.dialect, rows)

    def batches(blocks: Iterable[tuple[Buffer, bool]]) -> Iterator[Cells]:
        row, line = max(layout.rows_above, declared) + 1, lines_above + 1
        rest, notices = b"", layout.notices
        for new, is_last in blocks:
            block = memoryview(rest + new if rest else new)
            split = splitter.split(block, len(layout.names), line, is_last)
            split.frame.columns = layout.names
            cells = Cells(split.frame, file.name, row, comma, notices=notices)
            if drop_blank_lines and split.frame.width > 1 and len(empty_rows(split.frame)):
                cells = rows_of(cells, splitter.have_cells(block[: split.size], line))
            yield cells
            row, line = row + split.frame.height, line + split.lines
            rest, notices = bytes(block[split.size :]), ()

    below: Buffer = memoryview(block)[sum(map(len, lines[:lines_above])) :]
    body = chain[tuple[Buffer, bool]]([(below, is_last)], blocks)
    return _Rows(layout, batches([(_last_lines(body), True)] if only_foot else body))


def _last_lines(blocks: Iterable[tuple[Buffer, bool]]) -> bytes:
    end = b"".join(deque((bytes(block[-HEAD_BYTES:]) for block, _ in blocks), maxlen=2))
    return b"".join(end[-HEAD_BYTES:].splitlines(keepends=True)[1:])


def _check_is_text(file: File, rows: list[list[str]]) -> None:
    first = next((text for row in rows if (text := trim("".join(row)))), None)
    if first is None:
        raise file.empty()
    if "\0" in first:
        raise InputError(
            f"Line 1 of {file.name} is not plain text. If the file is a table in another "
            "encoding, name that with --encoding, such as utf-16-le."
        )


def _blocks(file: File, encoding: str | None) -> Iterator[tuple[bytes, bool]]:
    """Whole lines as UTF-8, and whether they are the last."""
    if encoding is None:
        chunks = file.chunks(BLOCK_BYTES)
    else:
        chunks = (text.encode() for text in decode_chunks(file, encoding, BLOCK_BYTES) if text)
    rest, chunk = b"", next(chunks, b"")
    for following in chunks:
        # A carriage return at the very end may be half of a line end.
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if end:
            yield rest + memoryview(chunk)[:end], False
            rest = b""
        rest, chunk = rest + chunk[end:], following
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(
                f"{file.name} has a line of over {MAX_LINE_BYTES >> 20} MB, which is the limit "
                f"(for one cell it is {MAX_CELL_LENGTH:,} characters). Check that it is a table."
            )
    yield rest + chunk, True
