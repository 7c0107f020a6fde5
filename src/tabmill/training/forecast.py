"""Trains on a history, to forecast the periods after it."""

import time
from collections.abc import Callable
from dataclasses import replace

from tabmill.forecast.train import train_forecaster
from tabmill.training.columns import withheld_columns
from tabmill.training.reading import Source
from tabmill.training.tabular import TableFit
from tabmill.validation.scores import all_scores

SHARE_FOR_CONCLUDING = 0.04


def fit_history(source: Source, deadline: float, progress: Callable[[str], None]) -> TableFit:
    aside, cleaned = withheld_columns(source), source.cleaned
    table = cleaned.table.select(name for name in cleaned.table if name not in aside)
    kinds = {name: cleaned.kinds[name] for name in table}
    kept = replace(cleaned, table=table, kinds=kinds, reading=cleaned.reading.pruned(table))
    now = time.monotonic()
    until = now + (1 - SHARE_FOR_CONCLUDING) * (deadline - now)
    outcome = train_forecaster(
        kept, source.cells, source.target, source.values, source.options, until, progress
    )
    outcome.details |= all_scores(source.target.task, (), *outcome.judged[1:], None)
    return TableFit(outcome, table, aside | outcome.details.pop("columns", {}), [])
