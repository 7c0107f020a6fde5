"""Decides in which order a column writes day, month and year, and the century of two digits."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date

import numpy as np

from tabmill.core.errors import quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.schema.infer.column import RawColumn
from tabmill.schema.infer.names import Name
from tabmill.schema.runtime.dates import (
    FIRST_YEAR_OF_TWO_DIGITS,
    ORDERS,
    DateForm,
    date_form,
    midnights,
    usual_order,
)
from tabmill.schema.runtime.parse_date import date_fields

SEPARATORS = "/-."
ANY = "any"
MOST_SLIPS, SHARE_OF_SLIPS = 2, 0.1
FEWEST_DATES_OF_A_RHYTHM, TIMES_AS_REGULAR = 6, 3
USUAL_AGE = 15
"""Dates in a table are about this many years old, more often than they lie as far ahead."""


def orders_of(layout: str) -> dict[str, str]:
    day, month, year = (layout.lower().find(f"%{part}") for part in "dmy")
    if min(day, month) < 0 or 0 <= year < day:
        return {}
    return dict.fromkeys(SEPARATORS, "dmy" if day < month else "mdy")


def proven_orders(column: RawColumn) -> dict[str, str]:
    """The order of day and month for each separator, unless the cells leave any doubt."""
    orders, doubts = infer_orders(column, by_rhythm=False)
    return {} if doubts else orders


def infer_orders(
    column: RawColumn, *, by_rhythm: bool = True
) -> tuple[dict[str, str], list[Finding]]:
    """For each separator, the order that makes dates of the most cells, or else regular ones."""
    valid = _valid_counts(column)
    if not valid:
        return {}, []
    overall = sum(valid.values(), Counter[str]())
    orders, unsettled = {}, []
    for separator in SEPARATORS:
        own = valid.get(separator, Counter())
        merit = {order: (own[order], overall[order]) for order in ORDERS}
        best = [order for order in ORDERS if merit[order] == max(merit.values())]
        orders[separator] = usual_order(separator) if usual_order(separator) in best else best[0]
        if _is_mixed(own):
            unsettled.append(separator)
        if not own.total() or len(best) == 1:
            continue
        if "ymd" in best and _starts_with_years(column, separator):
            orders[separator] = "ymd"
            unsettled.append(separator)
        elif "mdy" in best and "dmy" in best:
            regular = _regular_order(column, separator) if by_rhythm else None
            orders[separator] = regular or orders[separator]
            unsettled += [separator] * (regular is None)
    return orders, [_ambiguous_order(column.name, mark, orders[mark]) for mark in unsettled[:1]]


def _is_mixed(valid: Counter[str]) -> bool:
    """Whether some cells prove the day first and some the month, beyond a few slips."""
    fewer, more = sorted(valid[ANY] - valid[order] for order in ORDERS[:2])
    fits_no_order = all(valid[order] < valid[ANY] for order in ORDERS)
    return fits_no_order and fewer >= max(MOST_SLIPS + 1, SHARE_OF_SLIPS * more)


def _forms(column: RawColumn) -> Iterator[tuple[DateForm, dict[str, np.ndarray], np.ndarray]]:
    """Each way of writing a date, with the fields and the positions of the texts written so."""
    shapes = column.raw.shapes
    for shape, members in shapes:
        if form := date_form(shape):
            yield form, date_fields(shapes, shape, form), members


def _valid_counts(column: RawColumn) -> dict[str, Counter[str]]:
    """For each separator, how many cells are dates in each order, and in `ANY`."""
    valid = defaultdict[str, Counter[str]](Counter)
    shapes = column.raw.shapes
    if any((form := date_form(shape)) and form.separator for shape, _ in shapes):
        for form, fields, members in _forms(column):
            if form.separator:
                fits = {o: ~np.isnat(midnights(*form.day(fields, o))) for o in form.orders("ymd")}
                for order, is_date in (*fits.items(), (ANY, np.any([*fits.values()], axis=0))):
                    valid[form.separator][order] += int(column.raw.counts[members][is_date].sum())
    return valid


def _regular_order(column: RawColumn, separator: str) -> str | None:
    """Read the wrong way, the first of each month is twelve days of each January and no more."""
    forms = [(form, fields) for form, fields, _ in _forms(column) if form.separator == separator]
    longest_gaps = {}
    for order in ORDERS[:2]:
        days = np.concatenate([midnights(*form.day(fields, order)) for form, fields in forms])
        days = np.unique(days[~np.isnat(days)]).astype(np.int64)
        if len(days) < FEWEST_DATES_OF_A_RHYTHM:
            return None
        longest_gaps[order] = np.diff(days).max() / np.ptp(days)
    better, worse = sorted(longest_gaps, key=longest_gaps.__getitem__)
    return better if longest_gaps[worse] > TIMES_AS_REGULAR * longest_gaps[better] else None


def _starts_with_years(column: RawColumn, separator: str) -> bool:
    """`21-04-25` fits two orders. Of its two ends, the year is the one that varies far less."""
    ends = [(text[:2], text[6:8]) for text in column.sample if text[2:6:3] == separator * 2]
    firsts, lasts = ({pair[end] for pair in ends} for end in (0, 1))
    return firsts != {"01"} and 2 * len(firsts) < len(lasts)


def first_year(column: RawColumn, orders: dict[str, str]) -> int:
    """The start of the hundred years in which two-digit years run on unbroken, near the present.

    Nobody was born in the future.
    """
    found, today = [np.empty(0, np.int64)], date.today().year
    for shape, _ in column.raw.shapes:
        if form := date_form(shape):
            order = form.orders(orders.get(form.separator or "", "ymd"))[0]
            if form.has_short_year(order):
                found.append(form.day(date_fields(column.raw.shapes, shape, form), order)[0])
    years = np.unique(np.concatenate(found))
    if len(years) and Name(column.name).is_birth:
        return today - 99
    if len(years) < 2:
        return FIRST_YEAR_OF_TWO_DIGITS
    gaps = np.diff(years, prepend=years[-1] - 100)
    start, length = int(years[gaps.argmax()]), 100 - int(gaps.max())
    if gaps.max() < 1.5 * gaps[0] or gaps.max() < 5:
        return FIRST_YEAR_OF_TWO_DIGITS
    start = min(start, start - 100, key=lambda at: abs(at + length / 2 - today + USUAL_AGE))
    return start - int(gaps.max()) // 2


def _ambiguous_order(name: str, separator: str, order: str) -> Finding:
    taken = {"dmy": "day", "mdy": "month", "ymd": "year"}[order]
    other = {"dmy": "%m/%d/%Y", "mdy": "%d/%m/%Y", "ymd": "%d/%m/%y"}[order]
    option = quoted(f"{name}={other.replace('/', separator)}", 200)
    message = (
        f"The order of day and month in {quoted(name)} is ambiguous, and its dates were read "
        f"{taken} first. For the other order, pass --format {option}."
    )
    return Finding(FindingKind.AMBIGUOUS_FORMAT, name, message)
