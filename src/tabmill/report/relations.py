"""How the columns of a table go together: in their values, and in where they are missing."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from tabmill.facts.profile import (
    Associations,
    MissingInRows,
    MissingTogether,
    MissingValues,
    PrincipalComponents,
)
from tabmill.kinds import NUMERIC, Kind
from tabmill.plan.table import Table, sample_table
from tabmill.report.groups import GROUPABLE, ORDERED, groups_of, positions

MOST_COLUMNS = 300
MOST_ROWS = 20_000
FEWEST_SAMPLED_ROWS = 2_000
MOST_CELLS = 400_000
FEWEST_ROWS = 5
FEWEST_SHARED_ROWS = 20
MOST_LEVELS = 20
STRONG = 0.8
MOST_PAIRS = 200
MOST_DRAWN_COLUMNS = 24
MOST_COLUMNS_MISSING_TOGETHER = 100
MISSING_TOGETHER = 0.7
MOST_COUNTS_BY_ROW = 10


def measure_associations(table: Table, kinds: Mapping[str, Kind]) -> Associations | None:
    """From 0 to 1 for columns of any kind, with the pairs above `STRONG`."""
    every = [name for name in table if kinds[name] in GROUPABLE]
    if len(every) < 2 or table.height < FEWEST_ROWS:
        return None
    sample = _sample(table, every)
    names = list(sample)
    ordered = np.array([kinds[name] in ORDERED for name in names])
    signed = _association_matrix(sample, kinds, ordered)
    np.fill_diagonal(signed, np.nan)
    strengths = np.nan_to_num(np.abs(signed))
    firsts, seconds = np.nonzero(np.triu(strengths) > STRONG)
    strongest = np.argsort(-strengths[firsts, seconds], kind="stable")[:MOST_PAIRS]
    measures = ("Cramér's V", "correlation ratio", "Spearman")
    drawn = np.sort(np.argsort(-strengths.max(axis=1), kind="stable")[:MOST_DRAWN_COLUMNS])
    return {
        "rows": sample.height,
        "compared": len(names),
        "left_out": len(every) - len(names),
        "strong_pairs": len(firsts),
        "pairs": [
            {
                "columns": [names[first], names[second]],
                "value": round(signed[first, second], 4),
                "measure": measures[ordered[[first, second]].sum()],
            }
            for first, second in zip(firsts[strongest], seconds[strongest], strict=True)
        ],
        "columns": [names[position] for position in drawn],
        "matrix": np.abs(signed[np.ix_(drawn, drawn)]).round(3).tolist(),
    }


def associations_with(table: Table, kinds: Mapping[str, Kind], name: str) -> dict[str, float]:
    """Each other column's association with this one, from 0 to 1."""
    sample = _sample(table, [name, *(other for other in table if other != name)])
    ordered = np.array([kinds[own] in ORDERED for own in sample])
    strengths = np.nan_to_num(np.abs(_association_matrix(sample, kinds, ordered)[0]))
    return dict(zip(list(sample)[1:], strengths[1:].round(4).tolist(), strict=True))


def _sample(table: Table, names: Sequence[str]) -> Table:
    kept = table.select(names[:MOST_COLUMNS])
    return sample_table(kept, int(np.clip(MOST_CELLS // len(kept), FEWEST_SAMPLED_ROWS, MOST_ROWS)))


def _association_matrix(table: Table, kinds: Mapping[str, Kind], ordered: np.ndarray) -> np.ndarray:
    """All three measures from one matrix product.

    Each column becomes centred features of unit length: its ranks, or an indicator for each level.
    The squared products of two columns' features then add up to the squared correlation, the
    squared correlation ratio or the chi-squared statistic a row, according to their kinds.
    """
    ranks = {name: _centred_ranks(table[name]) for name in table if kinds[name] in ORDERED}
    blocks = [
        _unit_length(ranks[name])[None, :] if name in ranks else _indicators(column, kinds[name])
        for name, column in table.items()
    ]
    widths = np.array([len(block) for block in blocks])
    starts, features = widths.cumsum() - widths, np.concatenate(blocks, dtype=np.float32)
    squares = np.add.reduceat(np.add.reduceat((features @ features.T) ** 2, starts), starts, axis=1)
    freedom, spare = np.where(ordered, 1, widths - 1), table.height - 1
    # Bergsma's correction: levels agree somewhat by chance, and more so if there are many.
    beyond_chance = squares - np.outer(freedom, freedom) / spare
    smaller, larger = np.minimum.outer(freedom, freedom), np.maximum.outer(freedom, freedom)
    most = smaller * (1 - larger / spare)
    matrix = np.sqrt((beyond_chance / np.where(most > 0, most, np.nan)).clip(0, 1))
    if ranks:
        matrix[np.ix_(ordered, ordered)] = _correlations(np.array(list(ranks.values())))
    return matrix


def _centred_ranks(column: pl.Series) -> np.ndarray:
    ranks = column.to_physical().rank("average").to_numpy()
    return ranks - (column.count() + 1) / 2


def _unit_length(centred: np.ndarray) -> np.ndarray:
    filled = np.nan_to_num(centred)
    return filled / (np.linalg.norm(filled) or 1.0)


def _indicators(column: pl.Series, kind: Kind) -> np.ndarray:
    groups = groups_of(column, kind, MOST_LEVELS, fewest_rows=2)
    rows = groups.sums().astype(np.float32)[:, None]
    indicators = groups.codes == np.arange(len(rows))[:, None]
    return (indicators - rows / len(column)) / np.sqrt(rows)


def _correlations(values: np.ndarray) -> np.ndarray:
    """Of each pair of rows of `values`, over the places where neither is NaN."""
    present, filled = (~np.isnan(values)).astype(np.float64), np.nan_to_num(values)
    shared, sums = present @ present.T, filled @ present.T
    shared[shared < min(FEWEST_SHARED_ROWS, values.shape[1])] = np.nan
    spread = filled**2 @ present.T - sums**2 / shared
    # Ranks that differ at all have a spread of at least a half.
    spread[spread < 0.25] = np.nan
    return ((filled @ filled.T - sums * sums.T / shared) / np.sqrt(spread * spread.T)).clip(-1, 1)


def principal_components(table: Table, kinds: Mapping[str, Kind]) -> PrincipalComponents | None:
    """The variance that the first components keep, of standardised, mean-filled numbers."""
    every = [name for name in table if kinds[name] in NUMERIC]
    if len(every) < 2 or table.height < FEWEST_ROWS:
        return None
    sample = _sample(table, every)
    varying = []
    for values in map(positions, sample.values()):
        present = values[~np.isnan(values)]
        if (present != present[:1]).any():
            scaled = values / np.nanmax(np.abs(values))
            varying.append(_unit_length(scaled - np.nanmean(scaled)))
    if len(varying) < 2:
        return None
    matrix = np.array(varying)
    variances = np.linalg.eigvalsh(matrix @ matrix.T)[::-1].clip(0)
    kept = variances.cumsum() / variances.sum()
    return {
        "rows": sample.height,
        "columns": len(varying),
        "left_out": len(every) - len(sample),
        "variance_kept": kept.round(6).tolist(),
        "components_for_90_percent": int(kept.searchsorted(0.9)) + 1,
    }


def missing_values(table: Table) -> MissingValues:
    """Missing cells by row, and the columns that tend to be missing in the same rows."""
    counts = {name: column.null_count() for name, column in table.items()}
    gappy = sorted(filter(counts.__getitem__, counts), key=lambda name: -counts[name])
    in_each_row = np.zeros(table.height, np.int32)
    masks: dict[str, np.ndarray] = {}
    for name in gappy:
        mask = table[name].is_null().to_numpy()
        in_each_row += mask
        if 1 < counts[name] < table.height and len(masks) < MOST_COLUMNS_MISSING_TOGETHER:
            masks[name] = np.packbits(mask)
    return {
        "cells": sum(counts.values()),
        "by_column": [{"column": name, "share": counts[name] / table.height} for name in gappy],
        "by_row": _by_row(in_each_row),
        "together": _together(masks, counts, table.height),
    }


def _by_row(in_each_row: np.ndarray) -> list[MissingInRows]:
    rows = np.bincount(in_each_row)
    counts = np.flatnonzero(rows)
    gaps = counts[counts > 0]
    runs = np.array_split(gaps, min(len(gaps), MOST_COUNTS_BY_ROW)) if len(gaps) else []
    return [
        {"fewest": run[0], "most": run[-1], "rows": rows[run].sum()}
        for run in [counts[counts == 0], *runs]
        if len(run)
    ]


def _together(
    masks: Mapping[str, np.ndarray], counts: Mapping[str, int], height: int
) -> list[MissingTogether]:
    def correlation(first: str, second: str) -> float:
        both = int(np.bitwise_count(masks[first] & masks[second]).sum())
        one, other = counts[first], counts[second]
        return (both * height - one * other) / (
            one * (height - one) * other * (height - other)
        ) ** 0.5

    groups: list[MissingTogether] = []
    waiting = list(masks)
    while waiting:
        leader, *rest = waiting
        group = [leader, *(name for name in rest if correlation(leader, name) >= MISSING_TOGETHER)]
        waiting = [name for name in rest if name not in group]
        if len(group) > 1:
            in_all = np.bitwise_and.reduce([masks[name] for name in group])
            groups.append({"columns": group, "rows": np.bitwise_count(in_all).sum()})
    return groups
