"""Scores one raw record, without Polars."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from tabmill.core.errors import InputError
from tabmill.plan.context import Context
from tabmill.plan.program import picker
from tabmill.schema.runtime.companions import companions_of, for_cleaned
from tabmill.schema.runtime.inputs import match_names, record_notes
from tabmill.scoring.scorer import Scorer


class RecordScorer:
    """Scores one record at a time. It changes nothing once made, so threads may share it."""

    def __init__(self, scorer: Scorer, sides: Mapping[str, Any]) -> None:
        self._scorer, self._sides = scorer, sides
        self._reading = scorer.reading.program
        self._needed = frozenset(self._reading.inputs)
        self._cleaned = self._reading.results[0]
        self._pick = picker(list(self._cleaned.values()))
        self._companions = companions_of(scorer.reading)

    @cached_property
    def _for_cleaned(self) -> "RecordScorer":
        reading = for_cleaned(self._scorer.reading)
        return RecordScorer(replace(self._scorer, reading=reading), self._sides)

    def __call__(self, record: Mapping[str, Any]) -> dict[str, Any]:
        if self._companions and self._companions.issubset(getattr(record, "keys", tuple)()):
            return self._for_cleaned(record)
        if type(record) is not dict or not record.keys() >= self._needed:
            record = under_known_names(record, self._reading.inputs, "The record")
        context = Context(self._sides, done={})
        cells = self._pick(self._reading.run_one(record, context))
        cleaned = dict(zip(self._cleaned, cells, strict=True))
        predicted = self._scorer.runner.predict_one(cleaned, context)

        target, notes = self._scorer.target, record_notes(context.notes)
        if not target.task.has_classes:
            return {"prediction": predicted.item(), "probabilities": {}, "notes": notes}
        probabilities = target.probabilities(predicted)[0].tolist()
        reply = {
            "prediction": target.by_code[self._scorer.decide(predicted)[0]],
            "probabilities": dict(zip(target.classes, probabilities, strict=True)),
            "notes": notes,
        }
        if card := self._scorer.card:
            reply["points"] = card.points.totals(predicted).item()
        return reply


def under_known_names(record: Any, needed: Sequence[str], source: str) -> dict[str, Any]:
    """The needed cells of a dict, or of anything else with keys, such as a pandas row."""
    if not hasattr(record, "keys"):
        raise InputError("predict_one takes one record, as a dict. For many, call predict.")
    keys = {str(key): key for key in record.keys()}  # noqa: SIM118
    return {name: record[keys[key]] for name, key in match_names(keys, needed, source).items()}
