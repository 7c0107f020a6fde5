"""Each column's share in each prediction."""

from typing import Any

import numpy as np
import polars as pl

from tabmill.core.errors import InputError, listed, quoted
from tabmill.model.session import Batch
from tabmill.plan.context import Context
from tabmill.plan.levels import level_of
from tabmill.scoring.contributions import contributions
from tabmill.scoring.scorer import Scorer

BASE = "tabmill_base"


def explain(scorer: Scorer, batch: Batch, label: Any = None) -> pl.DataFrame:
    base, shares = shares_of(scorer, batch, label)
    nothing = np.zeros(len(base))
    ordered = dict.fromkeys(scorer.kinds, nothing) | shares
    name = BASE
    while name in ordered:
        name = f"tabmill_{name}"
    return pl.DataFrame({name: base, **ordered})


def shares_of(
    scorer: Scorer, batch: Batch, label: Any = None
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    code = None if label is None else _code_of(scorer, label)
    outputs = None
    if scorer.target.task.predicts_each_class:
        chosen = batch.predicted.argmax(axis=1)
        outputs = chosen if code is None else np.full_like(chosen, code)
    base, shares = contributions(scorer, batch.table, Context(batch.sides), outputs)
    if scorer.target.task.has_threshold and code == 0:
        return 1 - base, {name: -values for name, values in shares.items()}
    return base, shares


def _code_of(scorer: Scorer, label: Any) -> int:
    if not scorer.target.task.has_classes:
        raise InputError("A regression model has no classes, so leave label out.")
    known = [level_of(name) for name in scorer.target.by_code]
    if level_of(label) not in known:
        classes = listed(scorer.target.classes)
        raise InputError(f"The model has no class {quoted(label)}. Choose from {classes}.")
    return known.index(level_of(label))
