"""The extra rows of names that survey tools export: questions, answers and import tags."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from tabmill.tables.layout.row_types import Body, Row, count_filled, looks_like_units
from tabmill.tables.names import name_key

_TAG = re.compile(r"""\{\s*["']\w+["']\s*:.*\}""", re.DOTALL)
_QUESTION_MARKS = ("?", "？", "؟")


def are_tags(row: Row, below: Sequence[Row]) -> bool:
    """Whether each cell is a mapping such as {"ImportId":"QID1"}, unlike those of the data."""
    return _is_all_tags(row) and count_filled(row) > 1 and not any(map(_is_all_tags, below))


def _is_all_tags(row: Row) -> bool:
    return any(row) and all(_TAG.fullmatch(cell) for cell in row if cell)


def rewords(row: Row, names: Row, body: Body) -> bool:
    """Whether the row under the names says what each of them stands for."""
    if row == names or count_filled(row) < max(count_filled(names), 2):
        return False
    seen = body.compare(row)
    if seen.values or seen.known_levels:
        return False
    pairs = zip(row, names, strict=True)
    echoes = sum(bool(cell) and name_key(cell) == name_key(name) for cell, name in pairs)
    questions = sum(cell.endswith(_QUESTION_MARKS) for cell in row)
    strange = len(seen.words) + seen.new_levels
    return min(echoes + questions, strange) >= 2 or (echoes > 0 and len(seen.words) > 0)


def question_names(upper: Row, lower: Row, below: Sequence[Row]) -> list[str] | None:
    """Names from a row of questions above a row of their answers, if that is what these are.

    The respondent's columns have no answer under them. A question with one column has a label
    such as Response, and one with several has a column for each answer.
    """
    if not upper[0] or lower[0] or count_filled(upper) < 2 or looks_like_units(lower):
        return None
    rows = [row for row in below if any(row)]
    levels = [set(column) - {""} for column in zip(*rows, strict=True)]
    if not rows or not all(row[0] for row in rows):
        return None
    if any(seen and not (a or b) for a, b, seen in zip(upper, lower, levels, strict=True)):
        return None
    is_answer = [
        bool(cell) and not cell_above for cell_above, cell in zip(upper, lower, strict=True)
    ]
    is_grouped = [a or b for a, b in zip(is_answer, [*is_answer[1:], False], strict=True)]
    columns = list(zip(upper, lower, levels, is_grouped, strict=True))
    ticked = [grouped and len(seen) == 1 for _, _, seen, grouped in columns]
    others = Body(rows).compare(["" if tick else b for b, tick in zip(lower, ticked, strict=True)])
    if others.values or others.known_levels:
        return None
    alone = [(question, label) for question, label, _, grouped in columns if label and not grouped]
    if not (
        sum(ticked) > 1
        or (others.words and not lower[1] and not any(is_answer))
        or max(Counter(label for _, label in alone).values(), default=0) > 1
        or (any(is_answer) and any(question.endswith(_QUESTION_MARKS) for question, _ in alone))
    ):
        return None
    questions: Iterator[str] = accumulate(upper, lambda question, cell: cell or question)
    return [
        f"{question} {label}".strip() if grouped else cell
        for question, (cell, label, _, grouped) in zip(questions, columns, strict=True)
    ]
