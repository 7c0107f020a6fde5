"""The binning of a scorecard."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from scipy.optimize import isotonic_regression
from sklearn.utils import ClassifierTags, Tags

from tabmill.core.display import first_few
from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.core.parallel import each
from tabmill.core.statistics import quantile_edges
from tabmill.kinds import CATEGORICAL, NUMERIC, SENTINEL_INFIX, Kind
from tabmill.plan.levels import level_of, tally
from tabmill.plan.ops.evidence import Evidence
from tabmill.plan.table import as_floats
from tabmill.ranges import Between, Search
from tabmill.steps.bins import range_labels
from tabmill.steps.machinery.base import Learned, Step
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.coarse_classing import (
    PRICE_OF_A_BIN,
    coarse_cuts,
    log_odds_of,
    round_between,
)

DIRECTIONS = {"up": 1, "down": -1}
MISSING, OTHERS = "(missing)", "(all others)"
FINE_BINS, SHARE_ROUNDED_OVER = 32, 0.004
FEWEST_ROWS_OF_A_LEVEL, SMALLEST_LEVEL, MOST_LEVELS_NAMED = 5, 0.01, 100
TAILS = (0.012, 0.98, 0.988)
ENOUGH_ROWS, LEAST_SHARES = 200, (0.01, 0.05)
ROWS_TO_TRUST = 20
"""A bin of fewer rows, as that of missing cells may be, has its evidence shrunk."""


class BinByEvidence(Step):
    """Replace each column with the weight of evidence of a few coarse bins, as a scorecard does.

    A number's risk is monotone or turns once, and levels of like risk are joined. Missing cells
    have a bin of their own, as has each sentinel that cleaning flagged. The weight is the log of a
    bin's share of the negative rows over its share of the positive ones, so more is safer. The
    target needs two classes. Training rows get the same values as new ones, which flatters them.

    Examples
    --------
    >>> data = pl.DataFrame({"age": range(20, 60)})
    >>> step = steps.BinByEvidence().fit(data, [1, 1, 1, 0] * 5 + [0, 0, 0, 1] * 4 + [0] * 4)
    >>> step.learned_.columns
    ['column', 'bin', 'rows', 'rate', 'woe', 'iv']
    """

    max_bins: Annotated[int, Between(2, FINE_BINS), Search(3, 10)] = 8
    """The most bins for a column's values."""

    min_share: Annotated[float, Between(0, 0.5)] | None = None
    """The least share of the rows in such a bin. By default it is 5%, or 200 rows if that is
    fewer, but never under 1%."""

    monotone: Mapping[str, Literal["up", "down"]] | None = None
    """For a number's name, whether the positive class's share may only go up with it, or down."""

    bins: Mapping[str, Sequence[Any]] | None = None
    """For a column's name, the bins to use: a number's edges, or a list of levels for each bin."""

    labels: bool = False
    """Whether to give each bin's label as a category, in place of its weight."""

    accepts = NUMERIC | CATEGORICAL
    needs_target = overwrites = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if training.task is None or not training.task.has_threshold:
            raise InputError("weights of evidence need a target of two classes. Use Bin.")
        for name in {**(self.monotone or {}), **(self.bins or {})}:
            if name not in names:
                raise InputError(f"{quoted(name)} is not binned here. {suggestion(name, names)}")
        flags = _sentinel_flags(names, training)
        columns = [name for name in names if not any(name in own for own in flags.values())]
        rows = _Rows(training)
        ops = each(lambda n: self._op(n, flags.get(n, ()), rows), columns, training.table.height)
        facts = [
            {"column": op.names[0], "bin": op.labels, "rows": op.rows}
            | {"rate": op.rates, "woe": op.woe, "iv": op.information}
            for op in ops
        ]
        kinds = dict.fromkeys(columns, Kind.CATEGORY) if self.labels else {}
        return Learned(ops, [n for n in names if n not in columns], facts, kinds=kinds)

    def _op(self, name: str, flags: Sequence[str], rows: "_Rows") -> Evidence:
        table, fixed = rows.training.table, (self.bins or {}).get(name)
        direction = DIRECTIONS.get((self.monotone or {}).get(name, ""), 0)
        kind, edges, levels = rows.training.kind(name), list[float](), None
        if direction and kind not in NUMERIC:
            raise InputError(f"{quoted(name)} holds levels, which have no order to be monotone in.")
        if kind is Kind.NUMBER or direction:
            values = as_floats(table[name])
            edges = _given_edges(name, fixed) if fixed else self._edges(values, direction, rows)
            labels = list(range_labels([-np.inf, *edges, np.inf]))
        else:
            groups = _given_groups(name, fixed, table[name]) if fixed else None
            groups = groups or self._groups(table[name], rows)
            levels = {level: at for at, group in enumerate(groups) for level in group}
            named = [first_few(group[:MOST_LEVELS_NAMED], len(group)) for group in groups]
            labels = [*named[:-1], ", ".join(filter(None, [named[-1], OTHERS]))]
        codes = [flag.removeprefix(name + SENTINEL_INFIX).replace("minus_", "-") for flag in flags]
        labels += [MISSING, *(f"(code {code})" for code in codes)]
        sources, zeros = (name, *flags), np.zeros(len(labels))
        op = Evidence(sources, (name,), tuple(edges), levels, tuple(labels), zeros, zeros, zeros, 0)
        return replace(rows.weighed(op, direction), gives_labels=self.labels)

    def _edges(self, values: np.ndarray, direction: int, rows: "_Rows") -> list[float]:
        ordered = np.sort(values[np.isfinite(values)])
        if not len(ordered):
            return []
        # Both ends of a run of equal values are candidates, so that the run can be a bin.
        tops = np.append(quantile_edges(ordered, FINE_BINS, tops=True), np.quantile(ordered, TAILS))
        starts = np.union1d(*(ordered.searchsorted(tops, side) for side in ("left", "right")))
        starts = starts[(starts > 0) & (starts < len(ordered))]
        reach = int(SHARE_ROUNDED_OVER * len(ordered))
        below = ordered[np.maximum(starts - 1 - reach, 0)].tolist()
        above = ordered[np.minimum(starts + reach, len(ordered) - 1)].tolist()
        fine = np.unique(list(map(round_between, below, above)))
        bins = np.where(np.isnan(values), len(fine) + 1, fine.searchsorted(values, "right"))
        events, totals = (own[:-1] for own in rows.totals(bins, len(fine) + 2))
        cuts = coarse_cuts(events, totals, self._least(rows), self.max_bins, direction)
        return [float(fine[cut - 1]) for cut in cuts]

    def _groups(self, column: pl.Series, rows: "_Rows") -> list[list[str]]:
        """Levels of like risk. The last group also has the rare levels and any new one."""
        codes, levels, counts = tally(column)
        events, totals = (own[:-1] for own in rows.totals(codes, len(counts)))
        common = counts[:-1] >= max(FEWEST_ROWS_OF_A_LEVEL, SMALLEST_LEVEL * len(codes))
        names = [*levels.filter(common).to_list(), None]
        events, totals = (np.append(own[common], own[~common].sum()) for own in (events, totals))
        risks = (events + ROWS_TO_TRUST / 4 * rows.rate) / (totals + ROWS_TO_TRUST / 4)
        order = np.argsort(risks, kind="stable")
        # Levels that were put in order by their own risk differ by chance far more than numbers.
        price = PRICE_OF_A_BIN * max(1, len(names) / 6)
        cuts = coarse_cuts(events[order], totals[order], self._least(rows), self.max_bins, 1, price)
        groups = [[names[at] for at in own] for own in np.split(order, cuts)]
        groups.sort(key=lambda group: None in group)
        return [sorted(name for name in group if name is not None) for group in groups]

    def _least(self, rows: "_Rows") -> float:
        count, share = len(rows.weights), self.min_share
        share = (
            float(np.clip(ENOUGH_ROWS / max(count, 1), *LEAST_SHARES)) if share is None else share
        )
        return max(share * count, FEWEST_ROWS_OF_A_LEVEL)


class _Rows:
    """The training rows' weights, which average 1, and those of the positive class."""

    def __init__(self, training: Training) -> None:
        self.training, given = training, training.weights
        self.weights = np.ones(training.table.height) if given is None else given / given.mean()
        self._events = self.weights * training.targets[:, 0]
        self.rate = float(self._events.sum()) / max(len(self._events), 1)

    def totals(self, bins: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        return np.bincount(bins, self._events, count), np.bincount(bins, self.weights, count)

    def weighed(self, op: Evidence, direction: int) -> Evidence:
        """The op with the evidence of its bins."""
        bins = op.bins([self.training.table[name] for name in op.sources])
        events, totals = self.totals(bins, len(op.labels))
        woe = log_odds_of(events.sum(), totals.sum()) - log_odds_of(events, totals)
        woe *= np.minimum(totals / ROWS_TO_TRUST, 1)
        if direction:
            own, rising = slice(len(op.edges) + 1), direction < 0
            woe[own] = isotonic_regression(
                woe[own], weights=totals[own] + 1e-9, increasing=rising
            ).x
        others = totals - events
        information = (others / (others.sum() or 1) - events / (events.sum() or 1)) @ woe
        rates = events / np.where(totals > 0, totals, np.nan)
        rows = np.bincount(bins, minlength=len(woe))
        return replace(op, woe=woe + 0.0, rows=rows, rates=rates, information=float(information))


def _sentinel_flags(names: Sequence[str], training: Training) -> dict[str, list[str]]:
    flags: dict[str, list[str]] = {}
    for name in names:
        number = name.rpartition(SENTINEL_INFIX)[0]
        is_flag = number in names and training.kind(name) is Kind.BOOLEAN
        if is_flag and training.kind(number) is Kind.NUMBER:
            flags.setdefault(number, []).append(name)
    return flags


def _given_edges(name: str, given: Sequence[Any]) -> list[float]:
    are_numbers = all(isinstance(edge, int | float | np.number) for edge in given)
    if not are_numbers or not (np.diff(given) > 0).all():
        raise InputError(f"the bins of {quoted(name)} must be rising edges, such as [25, 35, 50].")
    return [float(edge) for edge in given if np.isfinite(edge)]


def _given_groups(name: str, given: Sequence[Any], column: pl.Series) -> list[list[str]]:
    groups = [
        [level_of(level) or "" for level in (own if isinstance(own, list | tuple) else [own])]
        for own in given
    ]
    named = [level for group in groups for level in group]
    if len(set(named)) < len(named) or set(named).isdisjoint(tally(column).levels):
        raise InputError(
            f"the bins of {quoted(name)} must be lists of its levels, each named once, "
            'such as [["own"], ["rent", "free"]].'
        )
    return [*groups, []]
