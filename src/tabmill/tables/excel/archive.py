"""What a workbook's own parts say and fastexcel does not, and repairs that let it be read."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from xml.etree import ElementTree

import numpy as np
import polars as pl
from python_calamine import CalamineWorkbook

from tabmill.core.errors import InputError, quoted
from tabmill.core.memory import in_units
from tabmill.tables.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, check_fits, check_packing

BYTES_A_CELL = 80
"""Each cell of the used range is held, filled or not: as it was saved, as text and as a number."""

SMALL_RANGE, MOST_EMPTY_COLUMNS = 1_000_000, 100
FAR, MOST_STRAYS = 20, 10
SLICE_BYTES = 4 * 2**20

_CURE = "Save the table as CSV instead."
_FILLED = re.compile(rb'r="([A-Z]{1,3}[0-9]{1,9})"[^<>/]*>(?!</)')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})([0-9]{1,7}):[A-Z]{1,3}([0-9]{1,7})"')
_CELL = rb'<(?:\w+:)?c\s[^<>]*?r="(?:%s)"[^<>/]*>.*?</(?:\w+:)?c>'
_FORMULA = rb"<(?:\w+:)?f(?:\s[^<>]*)?(?:/>|>[^<]*</(?:\w+:)?f>)"
_UNSAVED = re.compile(
    rb'r="([A-Z]+[0-9]+)"([^<>]*)>\s*%s\s*(<(?:\w+:)?v\s*(?:/>|></(?:\w+:)?v>))?\s*</' % _FORMULA
)
# The reader knows only the errors of Excel 2007, and fails on a later one such as #SPILL!.
_NEW_ERROR = re.compile(
    rb'(t="e"[^<>]*>\s*(?:%s)?\s*<(?:\w+:)?v>)' % _FORMULA
    + rb"(?!#(?:N/A|DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)<)[^<]*"
)


@dataclass(frozen=True)
class SheetFacts:
    merged: list[tuple[int, int, int]] = field(default_factory=list)
    """The column, first row and last row of each merged range, counting from 0."""

    unsaved: list[str] = field(default_factory=list)
    """The cells, such as C2, whose formulas have no saved result."""

    strays: list[str] = field(default_factory=list)
    """The cells that were removed, because they would make the sheet too large to read."""


def check_size(content: bytes, name: str) -> None:
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(part.file_size for part in archive.infolist())
    if size > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{name} unpacks to {in_units(size)}, and the limit for a workbook is "
            f"{in_units(MAX_WORKBOOK_BYTES)}. {_CURE}"
        )
    check_packing(size, len(content), name, _CURE)
    check_fits(2 * size, name, _CURE)


def inspect_sheets(
    content: bytes, sheets: Collection[str], name: str
) -> tuple[bytes | None, dict[str, SheetFacts]]:
    """The workbook repaired, if it needs that, and the facts of its sheets."""
    if not content.startswith(b"PK"):
        return None, _facts_of_xls(content, sheets)
    facts, repaired = {}, {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for sheet, path in _sheet_paths(archive):
            if sheet in sheets:
                saved = _part(archive, path)
                xml, facts[sheet] = _inspected(saved, f"the sheet {quoted(sheet)} of {name}")
                if xml != saved:
                    repaired[path] = xml
        if not repaired:
            return None, facts
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as new:
            for path in dict.fromkeys(archive.namelist()):
                new.writestr(path, repaired.get(path) or _part(archive, path))
    return copy.getvalue(), facts


def _facts_of_xls(content: bytes, sheets: Collection[str]) -> dict[str, SheetFacts]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    facts = {}
    for sheet in sheets:
        ranges = book.get_sheet_by_name(sheet, load_merged_cells=True).merged_cell_ranges or ()
        facts[sheet] = SheetFacts([(column, first, last) for (first, column), (last, _) in ranges])
    return facts


def _part(archive: zipfile.ZipFile, path: str) -> bytes:
    """No more than the size that the archive states, which has been checked."""
    with archive.open(path) as part:
        return part.read(archive.getinfo(path).file_size)


def _sheet_paths(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    paths = {path.lower(): path for path in archive.namelist()}
    book, links = paths.get("xl/workbook.xml"), paths.get("xl/_rels/workbook.xml.rels")
    if not (book and links):
        return
    targets = {
        link.get("Id"): str(PurePosixPath("/xl", link.get("Target", ""))).lstrip("/").lower()
        for link in ElementTree.fromstring(_part(archive, links))
    }
    for sheet in ElementTree.fromstring(_part(archive, book)).iterfind(".//{*}sheet"):
        key = next((value for name, value in sheet.items() if name.endswith("}id")), None)
        if path := paths.get(targets.get(key, "")):
            yield sheet.get("name", ""), path


def _inspected(xml: bytes, name: str) -> tuple[bytes, SheetFacts]:
    strays = _strays(xml, name)
    if strays:
        xml = re.sub(_CELL % "|".join(strays).encode(), b"", xml, flags=re.DOTALL)
    merged = [
        (_column_number(column.decode()), int(first) - 1, int(last) - 1)
        for column, first, last in _MERGED.findall(xml)
    ]
    formulas = _UNSAVED.findall(xml) if b"</f>" in xml or b":f>" in xml else []
    # A result that is empty text is saved as an empty value of type str.
    unsaved = [cell.decode() for cell, kind, value in formulas if not (value and b'"str"' in kind)]
    return _NEW_ERROR.sub(rb"\1#N/A", xml), SheetFacts(merged, unsaved, strays)


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(letters))) - 1


def _filled_cells(xml: bytes) -> pl.Series:
    pieces, start = [pl.Series(dtype=pl.Binary)], 0
    while start < len(xml):
        end = xml.find(b"row>", start + SLICE_BYTES) + 1 or len(xml)
        pieces.append(pl.Series(_FILLED.findall(xml, start, end), dtype=pl.Binary))
        start = end
    return pl.concat(pieces).cast(pl.String)


def _strays(xml: bytes, name: str) -> list[str]:
    """The few cells that make a used range huge. Refuses one that is too large without them."""
    cells = _filled_cells(xml)
    if cells.is_empty():
        return []
    letters = cells.str.strip_chars_end("0123456789")
    numbers = {column: _column_number(column) for column in letters.unique()}
    columns = letters.replace_strict(numbers).to_numpy()
    rows = cells.str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").cast(pl.Int64).to_numpy()
    is_stray = np.zeros(len(cells), bool)
    is_sparse = rows.max() * (np.ptp(columns) + 1) > max(SMALL_RANGE, 2 * len(cells))
    if is_sparse or np.ptp(columns) > len(numbers) + MOST_EMPTY_COLUMNS:
        is_stray = _is_apart(rows) | _is_apart(columns)
        if is_stray.all() or is_stray.sum() > MOST_STRAYS:
            is_stray[:] = False
    height, width = int(rows[~is_stray].max()), int(np.ptp(columns[~is_stray])) + 1
    cure = "Clear the cells outside the table, choose another with --sheet, or save it as CSV."
    if height * width > MAX_SHEET_CELLS:
        raise InputError(
            f"The cells of {name} span {height:,} rows and {width:,} columns, and the limit is "
            f"{MAX_SHEET_CELLS:,} cells. {cure}"
        )
    check_fits(BYTES_A_CELL * height * width, name, cure)
    return cells.filter(pl.Series(is_stray)).to_list()


def _is_apart(places: np.ndarray) -> np.ndarray:
    """Cells in a run of rows or columns that is far from the others, and has one cell in each."""
    used, at, counts = np.unique(places, return_inverse=True, return_counts=True)
    runs = np.cumsum(np.diff(used, prepend=used[0]) > FAR)
    sizes = np.bincount(runs, counts)
    is_apart = (sizes == np.bincount(runs)) & (sizes < sizes.max())
    return is_apart[runs][at]
