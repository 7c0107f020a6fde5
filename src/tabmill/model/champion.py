"""Another model of the same target, which scores the same rows for comparison."""

from typing import Any

import msgspec
import numpy as np

from tabmill.core.errors import InputError, listed, quoted
from tabmill.facts.scores import Comparison
from tabmill.model.bundle import Bundle
from tabmill.model.labelled import Scored
from tabmill.model.session import ScoringInputs, Session
from tabmill.plan.levels import level_of
from tabmill.schema.runtime.target import Target
from tabmill.scoring.scorer import Scorer
from tabmill.tables.cells import Cells
from tabmill.tables.names import name_key
from tabmill.validation.intervals import lead_over
from tabmill.validation.metrics import Metric


class Champion:
    def __init__(self, bundle: Bundle, ours: Scorer, inputs: ScoringInputs) -> None:
        self._ours, theirs = ours, bundle.scorer
        if _subject(theirs.target) != _subject(ours.target):
            raise InputError(
                f"The model of --against predicts {_described(theirs.target)}, and this one "
                f"{_described(ours.target)}. Compare two models of the same target."
            )
        sides: dict[str, Any] = {} if theirs.sides else {"related": None, "history": None}
        self._session = Session(bundle, msgspec.structs.replace(inputs, threshold=None, **sides))
        labels = [level_of(label) for label in theirs.target.by_code]
        self._codes = [labels.index(level_of(label)) for label in ours.target.by_code]
        self._is_turned = theirs.target.task.has_threshold and self._codes[0] == 1

    def predict(self, cells: Cells) -> np.ndarray:
        """For the classes in our order."""
        predicted = self._session.score(cells).predicted
        if self._is_turned:
            return 1 - predicted
        return predicted[:, self._codes] if predicted.shape[1] > 1 else predicted

    def comparison(self, rows: Scored, metric: Metric) -> Comparison:
        """Each model decides at its own threshold."""
        rows, threshold = rows.take(rows.is_labelled), self._session.scorer.threshold
        if not len(rows.truth):
            raise InputError("--against needs rows whose target is known. Give labelled rows.")
        threshold = 1 - threshold if threshold is not None and self._is_turned else threshold
        ours = metric.on(rows.truth, rows.predicted, self._ours.threshold)
        return lead_over(metric, ours, metric.on(rows.truth, rows.rival, threshold), rows.weights)


def _subject(target: Target) -> tuple[Any, ...]:
    return name_key(target.name), target.task, {level_of(label) for label in target.classes}


def _described(target: Target) -> str:
    return f"{quoted(target.name)} ({listed(target.classes) if target.classes else 'a number'})"
