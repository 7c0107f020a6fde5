"""Trains on a history, to forecast the periods after it."""

from collections.abc import Callable
from dataclasses import replace

from tabmill.forecast.train import train_forecaster
from tabmill.search.budget import Budget
from tabmill.training.columns import withheld_columns
from tabmill.training.reading import Source
from tabmill.training.tabular import TableFit

SHARE_FOR_CONCLUDING = 0.04


def fit_history(source: Source, deadline: float, progress: Callable[[str], None]) -> TableFit:
    aside, cleaned = withheld_columns(source), source.cleaned
    table = cleaned.table.select(name for name in cleaned.table if name not in aside)
    kinds = {name: cleaned.kinds[name] for name in table}
    kept = replace(cleaned, table=table, kinds=kinds, reading=cleaned.reading.pruned(table))
    budget = Budget(1, deadline).share(1 - SHARE_FOR_CONCLUDING)
    result = train_forecaster(
        kept, source.cells, source.target, source.values, source.options, budget, progress
    )
    assert result.forecast is not None
    return TableFit(result, table, aside | result.forecast.unused, [])
