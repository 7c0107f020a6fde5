"""Scores one raw record, without Polars."""

from collections.abc import Mapping
from typing import Any

from tabmill.errors import InputError
from tabmill.kinds import Task
from tabmill.plan.context import Context
from tabmill.scoring.inputs import match_names, record_notes
from tabmill.scoring.scorer import Scorer


class RecordScorer:
    def __init__(self, scorer: Scorer, sides: Mapping[str, Any]) -> None:
        self._scorer, self._sides = scorer, sides
        self._reading = scorer.reading.program
        self._needed = frozenset(self._reading.inputs)
        self._cleaned = tuple(self._reading.results[0].items())

    def __call__(self, record: Mapping[str, Any]) -> dict[str, Any]:
        if not hasattr(record, "keys"):
            raise InputError("predict_one takes one record, as a dict. For many, call predict.")
        if not self._needed.issubset(record.keys()):
            given = {str(name): record[name] for name in record.keys()}  # noqa: SIM118
            names = match_names(list(given), self._reading.inputs, "The record")
            record = {needed: given[name] for needed, name in names.items()}
        context = Context(self._sides)
        slots = self._reading.run_one(record, context)
        cleaned = {name: slots[slot] for name, slot in self._cleaned}
        predicted = self._scorer.runner.predict_one(cleaned, context)

        target, notes = self._scorer.target, record_notes(context.notes)
        if target.task is Task.REGRESSION:
            return {"prediction": predicted.item(), "probabilities": {}, "notes": notes}
        probabilities = target.probabilities(predicted)[0].tolist()
        return {
            "prediction": target.by_code[self._scorer.decide(predicted)[0]],
            "probabilities": dict(zip(target.classes, probabilities, strict=True)),
            "notes": notes,
        }
