"""Scores what a request holds."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl
from starlette.responses import Response

from tabmill.core.errors import InputError, listed
from tabmill.model import Model
from tabmill.model.output import Extras, added_columns, output_frame
from tabmill.model.record import RecordScorer, under_known_names
from tabmill.model.session import Batch, ScoringInputs, Session, score_cells
from tabmill.plan.context import Note
from tabmill.schema.runtime.inputs import FEWEST_UNREADABLE_TO_REFUSE, record_notes
from tabmill.serve.guard import json_response, too_large
from tabmill.serve.request import PredictRequest
from tabmill.tables.cells import Cells
from tabmill.tables.csv.read import read_delimited
from tabmill.tables.files import File
from tabmill.tables.frames import frame_from_records
from tabmill.tables.rows import concat_cells
from tabmill.tables.write import encode_delimited

MOST_ROWS = 500_000
SOURCE = "the request"
MOST_NEVER_REFUSED = FEWEST_UNREADABLE_TO_REFUSE - 1


class PredictHandler:
    """Turns a request to /predict into its response."""

    def __init__(self, model: Model) -> None:
        self._bundle, self._scorer = model.bundle, model.scorer
        self._inputs = model.scorer.reading.inputs
        self._needed = frozenset(self._inputs)
        classes = model.scorer.target.classes
        self._keys = [json.dumps(label) for label in classes if not isinstance(label, str)]
        self._tables = [side.name for side in model.scorer.sides if side.must_be_passed]
        self._one = None
        if not self._tables:
            self._one = RecordScorer(self._scorer, Session(self._bundle).sides)
            # The first record parses the boosters, which no caller should have to wait for.
            with suppress(InputError):
                self._one(dict.fromkeys(self._inputs))

    def __call__(self, request: PredictRequest) -> Response:
        if self._one and request.is_one_plain_record():
            return json_response(self._with_text_keys(self._one(request.document)))
        extras = Extras.of(self._bundle, **request.extras())
        sides = self._sides(request.sides())
        if not request.is_csv:
            given = request.records()
            replies = self._reply_to_records(
                [given] if type(given) is dict else given, sides, extras
            )
            replies = list(map(self._with_text_keys, replies))
            return json_response(replies[0] if type(given) is dict else replies)
        batch = score_cells(self._scorer, sides, self._csv_cells(request))
        if not request.wants_csv:
            return json_response(
                list(map(self._with_text_keys, self._reply_to_batch(batch, extras)))
            )
        frame = output_frame(self._scorer, batch, extras)
        return Response(b"".join(encode_delimited(iter([frame]), ",")), media_type="text/csv")

    def _with_text_keys(self, reply: dict[str, Any]) -> dict[str, Any]:
        """JSON's keys are text, so a class such as true or 2.5 is spelled as its value is."""
        if self._keys:
            shares = reply["probabilities"].values()
            reply["probabilities"] = dict(zip(self._keys, shares, strict=True))
        return reply

    def _sides(self, sent: dict[str, Any]) -> dict[str, Any]:
        if self._tables and not sent.get("related"):
            raise InputError(
                f"The model needs each record's rows of {listed(self._tables)}. Send JSON of the "
                'form {"records": [...], "related": {NAME: [...]}}.'
            )
        return Session(self._bundle, ScoringInputs(**sent)).sides

    def _csv_cells(self, request: PredictRequest) -> Cells:
        file = File(SOURCE, request.text().encode(errors="replace"))
        batches, rows = [], 0
        for cells in read_delimited(file, None, None, self._inputs, keep_empty=True, whole=False):
            batches.append(cells)
            _check_rows(rows := rows + cells.frame.height)
        return concat_cells(batches)

    def _reply_to_records(self, given: Any, sides: Any, extras: Extras) -> list[Any]:
        """Each record is read as if it had come alone, since a request may gather many authors'."""
        _check_rows(len(given))
        records = [
            record
            if record.keys() >= self._needed
            else under_known_names(record, self._inputs, f"Record {place:,}")
            for place, record in enumerate(given, 1)
        ]
        replies: list[Any] = [None] * len(records)
        for places in _same_typed(records):
            answered = self._reply_to_same_typed(
                [records[place] for place in places], sides, extras
            )
            for place, reply in zip(places, answered, strict=True):
                replies[place] = reply
        return replies

    def _reply_to_same_typed(self, records: list[Any], sides: Any, extras: Extras) -> list[Any]:
        if len(records) > MOST_NEVER_REFUSED:
            # A batch is refused for a column that is mostly unreadable, but a few records are not.
            with suppress(InputError):
                return self._reply_as_batch(records, sides, extras)
        if extras == Extras():
            return list(map(RecordScorer(self._scorer, sides), records))
        pieces = (
            records[start : start + MOST_NEVER_REFUSED]
            for start in range(0, len(records), MOST_NEVER_REFUSED)
        )
        return [reply for piece in pieces for reply in self._reply_as_batch(piece, sides, extras)]

    def _reply_as_batch(self, records: list[Any], sides: Any, extras: Extras) -> list[Any]:
        # Unlike a file's, the cells of an unnamed table are never read in each other's style.
        cells = Cells(frame_from_records(records, SOURCE))
        return self._reply_to_batch(score_cells(self._scorer, sides, cells), extras)

    def _reply_to_batch(self, batch: Batch, extras: Extras) -> list[dict[str, Any]]:
        """What `predict_one` gives for each row, and what else was asked for."""
        added, classes = added_columns(self._scorer, batch, extras), self._scorer.target.classes
        height = batch.table.height
        shares = _rows([added[f"probability_{label}"] for label in classes], height)
        fields = {
            "prediction": added["prediction"].to_list(),
            "probabilities": [dict(zip(classes, row, strict=True)) for row in shares],
            "notes": _notes_by_row(batch.notes, height),
        }
        if extras.interval:
            fields |= {bound: added[bound].to_list() for bound in ("lower", "upper")}
        if "points" in added:
            fields["points"] = added["points"].to_list()
        if count := extras.reasons:
            texts = _rows([added[f"reason_{place + 1}"] for place in range(count)], height)
            fields["reasons"] = [list(filter(None, row)) for row in texts]
        return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]


def _same_typed(records: Sequence[dict[str, Any]]) -> Iterable[list[int]]:
    """The places of records that can share a frame, where a column of mixed types becomes text."""
    by_keys = defaultdict[tuple[str, ...], list[int]](list)
    for place, record in enumerate(records):
        by_keys[tuple(record)].append(place)
    for keys, places in by_keys.items():
        columns = zip(*(records[place].values() for place in places), strict=True)
        types = (set(map(type, column)) - {type(None)} for column in columns)
        mixed = [
            key
            for key, found in zip(keys, types, strict=True)
            if len(found) > 1 and found != {int, float}
        ]
        groups = defaultdict[tuple[type, ...], list[int]](list)
        for place in places:
            groups[tuple(type(records[place][key]) for key in mixed)].append(place)
        yield from groups.values()


def _check_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise too_large(f"{MOST_ROWS:,} rows")


def _rows(columns: Sequence[pl.Series], height: int) -> Any:
    return zip(*(column.to_list() for column in columns), strict=True) if columns else [()] * height


def _notes_by_row(notes: Sequence[Note], height: int) -> list[list[str]]:
    own = defaultdict[int, list[Note]](list)
    for note in notes:
        for row, cell in zip(note.rows, note.cells, strict=True):
            own[int(row)].append(replace(note, rows=(row,), cells=(cell,)))
    return [record_notes(own[row]) if row in own else [] for row in range(height)]
