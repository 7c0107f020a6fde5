"""JSON and JSON Lines, in the shapes that programs save tables in."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from tabmill.errors import InputError, listed
from tabmill.tables.files import File, decoded
from tabmill.tables.frames import frame_from_columns, frame_from_records, frame_from_rows

_SPACE = re.compile(r"[\s\ufeff]*")


def read_json(file: File, encoding: str | None) -> pl.DataFrame:
    try:
        documents = list(_documents("".join(decoded(file, encoding))))
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {error.lineno:,} of {file.name} is not valid JSON at character "
            f"{error.colno:,}: {error.msg}. Mend it, or copy the file again if it was cut off."
        ) from error
    except InputError:
        raise
    except (RecursionError, ValueError) as error:
        raise file.damaged("table in JSON", error) from error
    in_lines = file.name.lower().endswith((".jsonl", ".ndjson"))
    is_one_table = len(documents) == 1 and (isinstance(documents[0], list) or not in_lines)
    frame = _table(documents[0] if is_one_table else documents, file.name)
    if not frame.width:
        raise file.empty()
    return frame


def _documents(text: str) -> Iterator[Any]:
    decode = json.JSONDecoder(strict=False).raw_decode
    end = 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        document, end = decode(text, space.end())
        yield document


def _table(document: Any, name: str) -> pl.DataFrame:
    if not isinstance(document, dict):
        return frame_from_records(document if isinstance(document, list) else [document], name)
    if isinstance(document.get("columns"), list) and _is_list_of(list, document.get("data")):
        return frame_from_rows(document["data"], document["columns"], name)
    tables = [key for key, value in document.items() if _is_list_of(dict, value)]
    if len(tables) > 1:
        raise InputError(f"{name} holds several tables: {listed(tables)}. Save one of them alone.")
    if tables:
        return frame_from_records(document[tables[0]], name)
    values = list(document.values())
    if _is_list_of(list, values):
        return frame_from_columns(document, name)
    if not _is_list_of(dict, values):
        return frame_from_records([document], name)
    # pandas saves each column as a mapping from row number to cell.
    rows = dict.fromkeys(row for cells in values for row in cells)
    if all(row.isdigit() for row in rows):
        columns = {key: [cells.get(row) for row in rows] for key, cells in document.items()}
        return frame_from_columns(columns, name)
    if all(key.isdigit() for key in document):
        return frame_from_records(values, name)
    return frame_from_records([{"": key} | record for key, record in document.items()], name)


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, kind) for v in value)
