"""Finds a date on which the target depends, other than by the season."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.special import chdtrc

from tabmill.audit.periods import Periods, weighted_fit
from tabmill.kinds import Kind
from tabmill.plan.ops.dates import elapsed_days
from tabmill.plan.table import Table
from tabmill.schema.infer.names import Name

FEWEST_ROWS, FEWEST_DATES = 24, 6
NEARLY_ALL_DATED = 0.9
A_GENERATION = 25 * 365.25
FAR_FROM_THE_REST = 0.25
FALSE_ALARMS = 1e-4


def time_columns(table: Table, kinds: Mapping[str, Kind]) -> Iterator[tuple[str, np.ndarray]]:
    """The dates that new rows could have later values of, with their days since 1970.

    A date of birth or of hiring is not one: it spans decades, and the rows are in no order of it.
    """
    for name in table:
        if kinds[name] is not Kind.DATE or Name(name).is_birth:
            continue
        days = without_strays(elapsed_days(table[name]))
        known = days[~np.isnan(days)]
        if len(known) < max(FEWEST_ROWS, NEARLY_ALL_DATED * len(days)):
            continue
        steps = np.diff(known)
        in_order = max((steps >= 0).mean(), (steps <= 0).mean()) > 0.9
        lately = np.ptp(np.quantile(known, [0.01, 0.99])) < A_GENERATION
        if (in_order or lately) and len(np.unique(known)) >= FEWEST_DATES:
            yield name, days


def without_strays(times: np.ndarray) -> np.ndarray:
    """A mistyped year would stretch the periods. Such a row counts as one of the earliest."""
    known = np.sort(times[~np.isnan(times)])
    if len(known) < FEWEST_ROWS:
        return times
    outer = max(len(known) // 200, 1)
    reach = FAR_FROM_THE_REST * (known[-1 - outer] - known[outer])
    strays = (times < known[outer] - reach) | (times > known[-1 - outer] + reach)
    return np.where(strays, known[outer], times) if reach else times


def change_over_time(days: np.ndarray, values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """For each column of `values`, the share of its variance that lies between periods.

    What repeats each cycle does not count, nor what chance explains. The rows of one group count
    as no more evidence than they are.
    """
    dated = ~np.isnan(days)
    periods, values = Periods.of(days[dated], in_days=True), values[dated]
    sizes, phases = np.bincount(periods.of_row), periods.phases()
    means, freedom = periods.sums(values) / sizes[:, None], len(sizes) - phases.shape[1]
    if freedom < 1:
        return np.zeros(values.shape[1])
    levels = means - phases @ weighted_fit(phases, means, sizes)
    between = sizes @ levels**2
    within = values - means[periods.of_row]
    noise = (within**2).sum(axis=0) / max(len(values) - len(sizes), 1)
    if periods.are_thin:
        noise = (np.diff(levels, axis=0) ** 2).mean(axis=0) / 2 * len(values) / freedom
    chance = noise
    if groups is not None:
        cells = np.unique_inverse(groups[dated] * len(sizes) + periods.of_row).inverse_indices
        together = (Periods(cells, None).sums(within) ** 2).sum(axis=0) / len(values)
        # Where a period has few groups, its own mean has taken up much of their variance.
        chance = np.maximum(noise, together / max(1 - len(sizes) / (cells.max() + 1), 0.01))
    surprise = chdtrc(freedom, between / np.maximum(chance, 1e-300))
    excess = np.maximum(between - freedom * chance, 0) / len(values)
    return excess / np.maximum(excess + noise, 1e-300) * (surprise < FALSE_ALARMS / len(noise))
