"""JSON and JSON Lines, in the shapes that programs save tables in."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from tabmill.core.errors import InputError, listed
from tabmill.tables.cells import Cells
from tabmill.tables.files import File, decode_chunks
from tabmill.tables.frames import columns_of_rows, frame_from_columns, frame_from_records
from tabmill.tables.limits import TEXT_CELL_BYTES, check_fits, check_nesting, check_width, too_deep
from tabmill.tables.names import distinct_names
from tabmill.tables.source_types import stored_columns

BYTES_A_CHARACTER, BYTES_A_VALUE = 3, 80
"""What the text, and Python's objects for it, take while a file is read."""

_CURE = "JSON is read whole, so save it as CSV or Parquet, or allow more memory."
_SPACE = re.compile(r"[\s\ufeff]*")


def read_json(file: File, encoding: str | None, as_stored: bool) -> Cells:
    try:
        documents = list(_documents(_text(file, encoding)))
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {error.lineno:,} of {file.name} is not valid JSON at character "
            f"{error.colno:,}: {error.msg}. Mend it, or copy the file again if it was cut off."
        ) from error
    except InputError:
        raise
    except RecursionError as error:
        raise too_deep(file.name) from error
    except ValueError as error:
        raise file.damaged("table in JSON", error) from error
    check_nesting(documents, file.name)
    in_lines = file.name.lower().endswith((".jsonl", ".ndjson"))
    is_one_table = len(documents) == 1 and (isinstance(documents[0], list) or not in_lines)
    table = _table(documents[0] if is_one_table else documents, file.name)
    frame = (_from_records if isinstance(table, list) else frame_from_columns)(table, file.name)
    if not frame.width:
        raise file.empty()
    return Cells(frame, file.name, stored=stored_columns(table, frame.columns) if as_stored else {})


def _text(file: File, encoding: str | None) -> str:
    pieces, size = [], 0
    for text in decode_chunks(file, encoding):
        pieces.append(text)
        size += BYTES_A_CHARACTER * len(text) + BYTES_A_VALUE * sum(map(text.count, ",{["))
        check_fits(size, file.name, _CURE)
    return "".join(pieces)


def _from_records(records: list[Any], name: str) -> pl.DataFrame:
    """Records that each have keys of their own make a table far larger than their text."""
    keys = {key for record in records if type(record) is dict for key in record}
    check_width(len(keys), name)
    check_fits(TEXT_CELL_BYTES * len(keys) * len(records), name, "Give its records the same keys.")
    return frame_from_records(records, name)


def _documents(text: str) -> Iterator[Any]:
    decode = json.JSONDecoder(strict=False).raw_decode
    end = 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        document, end = decode(text, space.end())
        yield document


def _table(document: Any, name: str) -> Any:
    """A list of records, or a mapping from names to columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if isinstance(document.get("columns"), list) and _is_list_of(list, document.get("data")):
        columns = columns_of_rows(document["data"], len(document["columns"]), name)
        return dict(zip(distinct_names(document["columns"]), columns, strict=True))
    tables = [key for key, value in document.items() if _is_list_of(dict, value)]
    if len(tables) > 1:
        raise InputError(f"{name} holds several tables: {listed(tables)}. Save one of them alone.")
    if tables:
        return document[tables[0]]
    values = list(document.values())
    if _is_list_of(list, values):
        return document
    if not _is_list_of(dict, values):
        return [document]
    # pandas saves each column as a mapping from row number to cell.
    rows = dict.fromkeys(row for cells in values for row in cells)
    if all(row.isdigit() for row in rows):
        return {key: [cells.get(row) for row in rows] for key, cells in document.items()}
    if all(key.isdigit() for key in document):
        return values
    return [{"": key} | record for key, record in document.items()]


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, kind) for v in value)
