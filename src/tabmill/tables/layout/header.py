"""Where the names and the data are among the first rows of a file or a sheet."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress

from tabmill.core.errors import InputError, counted
from tabmill.core.findings import Finding, FindingKind
from tabmill.tables.layout.row_types import (
    ROWS_TO_KNOW_LEVELS,
    Body,
    Row,
    count_filled,
    is_unit,
    is_value,
    looks_like_units,
)
from tabmill.tables.layout.survey import are_tags, question_names, rewords
from tabmill.tables.limits import check_width
from tabmill.tables.names import distinct_names, name_key, trim

HEAD_ROWS = 100
"""How many rows the layout is judged on."""

MAX_TITLE_ROWS = 40
MAX_NOTE_ROWS = 5
CELLS_PER_NOTE = 5
"""A row of notes under the names says the same thing about many columns."""

PAIR = 2
"""A row of metadata fills two cells: a key and its value."""

_NUMBERED = re.compile(r"(\D{1,8}?)\d+")
_DEFAULT_NAME = re.compile(r"column_\d+")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    rows_above: int
    """How many rows come before the first row of data, empty ones included."""

    header: Row = ()
    """The row of names as typed, to know it if it comes again."""

    notices: tuple[Finding, ...] = ()


def layout_notice(message: str) -> Finding:
    return Finding(FindingKind.LAYOUT, None, message)


def matches(row: Sequence[str], expected: Collection[str]) -> int:
    """How many of the expected names are in the row, whatever their case and spacing."""
    return len({*map(name_key, expected)} & {*map(name_key, row)} - {""}) if expected else 0


def find_layout(
    head: Sequence[Sequence[str | None]], name: str, header: int | None, expected: Collection[str]
) -> Layout:
    """`head` is the top of the source, and holds something. `header` counts from 1; 0 is none."""
    width = max(map(len, head))
    check_width(width, name)
    rows = [[*map(trim, row), *[""] * (width - len(row))] for row in head]
    top = _Top(rows, expected)
    if header == 0:
        return Layout(top.default_names(0), 0)
    if header is not None and (header > len(rows) or not count_filled(rows[header - 1])):
        raise InputError(
            f"Row {header:,} of {name} is empty, so it cannot hold the column names. "
            "Give --header their row, counting from 1, or 0 if there is none."
        )
    found = _usual_layout(top, head, name, header)
    survey = None if header else _survey_layout(top, name)
    if survey is None:
        return found
    if matches(survey.names, expected) >= matches(found.names, expected):
        return survey
    if found.rows_above >= survey.rows_above:
        return found
    notices = top.skipped(0, found.rows_above, survey.rows_above, name)
    return Layout(found.names, survey.rows_above, found.header, (*found.notices, *notices))


def _survey_layout(top: "_Top", name: str) -> Layout | None:
    for at in top.used[:-2][:MAX_NOTE_ROWS]:
        if labels := question_names(top.rows[at], top.rows[at + 1], top.rows[at + 2 :]):
            notice = layout_notice(
                f"Took the column names of {name} from the questions in row {at + 1} and the "
                f"answers in row {at + 2}. To take them from one row, pass --header."
            )
            notices = (*top.skipped(at, at, at, name), notice)
            return Layout(distinct_names(labels), at + 2, (), notices)
    return None


def _usual_layout(
    top: "_Top", head: Sequence[Sequence[str | None]], name: str, header: int | None
) -> Layout:
    at = header - 1 if header else top.first_of_table()
    if header is None and top.is_data(at):
        notice = layout_notice(
            f"{name} seems to have no row of names, so its columns are called column_1, column_2 "
            f"and so on. If row {at + 1} does hold the names, pass --header {at + 1}."
        )
        skipped = top.skipped(at, at, at, name)
        return Layout(top.default_names(at), at, (), (notice, *skipped))
    if header is None and top.names_are_below(at):
        at += 1
    start = top.first_of_data(at)
    labels = top.rows[at] if header else top.labels(at)
    names = distinct_names(labels[: max(len(head[at]), _extent(labels))])
    notices = top.skipped(0 if header else at, at + 1, start, name)
    return Layout(names, start, top.rows[at][: len(names)], notices)


def _extent(row: Row) -> int:
    return max((place + 1 for place, cell in enumerate(row) if cell), default=0)


class _Top:
    """The first rows, all of one width. A row is known by its place, counting from 0."""

    def __init__(self, rows: list[list[str]], expected: Collection[str]) -> None:
        self.rows = rows
        self.expected = expected
        self.used = [at for at, row in enumerate(rows) if count_filled(row)]
        self._bodies: dict[int, Body] = {}

    def body_below(self, at: int) -> Body:
        if at not in self._bodies:
            below = [self.rows[i] for i in self.used if i > at and self.rows[i] != self.rows[at]]
            self._bodies[at] = Body(below)
        return self._bodies[at]

    def hits(self, at: int) -> int:
        return matches(self.rows[at], self.expected)

    def first_of_table(self) -> int:
        """The first row that is no title and no metadata."""
        candidates = self.used[:MAX_TITLE_ROWS]
        widest = max(count_filled(self.rows[at]) for at in self.used)
        first = next((at for at in candidates if self._spans(at, widest)), self.used[0])
        later = (at for at in candidates if at > first and self._ends_preamble(first, at))
        found = next(later, first)
        if self.hits(found) == len(self.expected):
            return found
        best = max(
            candidates, key=lambda at: (self.hits(at), at == found, count_filled(self.rows[at]))
        )
        if best == found or (best < found and count_filled(self.rows[best]) <= PAIR < widest):
            return found
        seen = self.body_below(best).compare(self.rows[best])
        is_data = seen.known_levels or len(seen.values) > len(seen.words)
        return found if is_data and best > found else best

    def _spans(self, at: int, widest: int) -> bool:
        row = self.rows[at]
        beside_an_index = widest == PAIR and not row[0] and len(row) == PAIR
        return 2 * count_filled(row) > widest or beside_an_index

    def _ends_preamble(self, first: int, at: int) -> bool:
        """Whether rows that are wide enough to be a table are only metadata above names at `at`."""
        row, above = self.rows[at], [self.rows[i] for i in self.used if first <= i < at]
        is_set_apart = not count_filled(self.rows[at - 1])
        most = PAIR if is_set_apart else min(PAIR, count_filled(row) - 1)
        if row in above or not all(
            count_filled(other) <= most or other[0].startswith("#") or other[0].endswith(":")
            for other in above
        ):
            return False
        seen = self.body_below(at).compare(row)
        is_wider = is_set_apart and all(_extent(other) < _extent(row) for other in above)
        is_whole = count_filled(row) >= max(map(count_filled, above))
        return (seen.is_labels and is_whole) or (is_wider and not any(map(is_value, row)))

    def is_data(self, at: int) -> bool:
        row = self.rows[at]
        if self.hits(at):
            return False
        if self.expected and all(map(_DEFAULT_NAME.fullmatch, self.expected)):
            return not self.body_below(at).compare(row).is_labels
        if at == self.used[-1]:
            return 2 * sum(map(is_value, row)) >= count_filled(row) and Body([row]).is_like(row)
        return self.body_below(at).is_like(row)

    def names_are_below(self, at: int) -> bool:
        """Whether row `at` holds groups or mere numbers (X1, X2) above the true names."""
        if at + 1 >= self.used[-1] or self._are_tags(at + 2):
            return False
        upper, lower = self.rows[at], self.rows[at + 1]
        if self.hits(at) > self.hits(at + 1) and count_filled(upper) >= count_filled(lower):
            return False
        stems = Counter(found[1] for cell in upper if (found := _NUMBERED.fullmatch(cell)))
        is_numbered = 2 * max(stems.values(), default=0) > count_filled(upper)
        has_groups = len({*upper[1:]} - {""}) < count_filled(lower[1:])
        if looks_like_units(lower) or not (is_numbered or has_groups) or any(map(is_value, lower)):
            return False
        seen = self.body_below(at + 1).compare(lower)
        return seen.is_labels and len(set(seen.words)) + seen.new_levels >= 2

    def labels(self, at: int) -> list[str]:
        """The names in row `at`, with the group above each where it is blank or repeated."""
        row = self.rows[at]
        if at == 0 or count_filled(upper := self.rows[at - 1]) < 2 or _extent(upper) <= PAIR:
            return row
        counts = Counter(row)
        groups: Iterator[str] = accumulate(upper, lambda group, cell: cell or group)
        return [
            f"{group} {cell}".strip() if cell and counts[cell] > 1 else cell or above
            for cell, above, group in zip(row, upper, groups, strict=True)
        ]

    def first_of_data(self, at: int) -> int:
        """The row after the names, and after any units or notes under them."""
        start = next((row + 1 for row in (at + 2, at + 1) if self._are_tags(row)), at + 1)
        while start <= min(at + MAX_NOTE_ROWS, self.used[-1] - 1) and self._is_note(start, at):
            start += 1
        return start

    def _are_tags(self, at: int) -> bool:
        return at < self.used[-1] and are_tags(self.rows[at], self.rows[at + 1 :])

    def _is_note(self, at: int, names_at: int) -> bool:
        row = self.rows[at]
        if at == names_at + 1 and rewords(row, self.rows[names_at], self.body_below(at)):
            return True
        is_uniform = 0 < CELLS_PER_NOTE * len({*row[1:]} - {""}) <= count_filled(row[1:])
        if not is_uniform and (at > names_at + 1 or any(map(is_value, row))):
            return False
        body = self.body_below(at)
        seen = body.compare(row)
        has_body = len(self.used) > ROWS_TO_KNOW_LEVELS
        if is_uniform and has_body and seen.words[:1] == [row[0]] and row[0] != row[1]:
            return not body.has_any_of(row)
        if seen.known_levels or seen.values:
            return False
        is_described = has_body and len(set(seen.words)) >= 3
        has_units = any(map(is_unit, compress(row, body.of_values)))
        return is_described or (has_units and looks_like_units(row))

    def default_names(self, at: int) -> list[str]:
        """column_1 and so on, but none for the empty column that a last separator leaves."""
        extent = max(map(_extent, self.rows[at:]))
        numbered = (f"column_{place + 1}" for place in range(len(self.rows[at])))
        return distinct_names(
            name if place < extent or name in self.expected else ""
            for place, name in enumerate(numbered)
        )

    def skipped(self, titles_end: int, notes: int, start: int, name: str) -> tuple[Finding, ...]:
        messages = []
        if titles := sum(at < titles_end for at in self.used):
            messages.append(
                f"Skipped {counted(titles, 'row')} above the table, which starts in row "
                f"{titles_end + 1} of {name}. To take the names from another row, pass --header."
            )
        if start > notes:
            messages.append(
                f"Skipped {counted(start - notes, 'row')} of units or notes under the column "
                f"names in {name}. The data starts in row {start + 1}."
            )
        return tuple(map(layout_notice, messages))
