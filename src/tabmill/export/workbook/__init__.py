"""A scorecard or an additive model as a workbook, whose formulas score one row."""

import io
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_range_abs, xl_rowcol_to_cell

from tabmill.audit.drift import Reference
from tabmill.core.errors import InputError
from tabmill.core.time_units import EPOCH
from tabmill.export.expression import Expr
from tabmill.export.program import Exported, InputType, Term
from tabmill.export.samples import special_values, usual_values
from tabmill.export.scalars import Outputs, worth_naming
from tabmill.export.workbook.formulas import FormulaSpeller, Range
from tabmill.learners.predictors.additive import Additive
from tabmill.scoring.scorer import Scorer
from tabmill.scoring.tree import Adjustment, Member
from tabmill.tables.excel.write import AllDigits, write_text

ADVICE = "Type in the shaded cells, as cleaned values. A blank cell is a missing value."
FIRST_ROW = 3
MOST_CHOICES, LONGEST_FORMULA = 500, 8_192


def refuse_unreadable(scorer: Scorer) -> None:
    tree = scorer.tree
    while isinstance(tree, Adjustment):
        tree = tree.part
    if not scorer.card and not (isinstance(tree, Member) and isinstance(tree.predictor, Additive)):
        raise InputError(
            "A workbook holds one scorecard or one additive model, and this is neither. Export it "
            "to .sql or .onnx, or train it with --portable and --learners scorecard or additive."
        )


def workbook_bytes(exported: Exported, scorer: Scorer, reference: Reference) -> bytes:
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        _Workbook(book, exported, scorer).write(reference)
    return buffer.getvalue()


class _Sheet:
    def __init__(self, book: Any, name: str, widths: Sequence[int]) -> None:
        self.name, self.sheet = name, book.add_worksheet(name)
        for place, width in enumerate(widths):
            self.sheet.set_column(place, place, width)

    def put(self, row: int, column: int, value: Any, *style: Any) -> None:
        if isinstance(value, str):
            write_text(self.sheet, row, column, value, self.name, *style)
        elif value is not None and value == value:
            self.sheet.write_number(row, column, AllDigits(value), *style)

    def put_row(self, row: int, values: Sequence[Any], *style: Any) -> None:
        for column, value in enumerate(values):
            self.put(row, column, value, *style)

    def formula(self, row: int, column: int, text: str, style: Any = None) -> None:
        if len(text) >= LONGEST_FORMULA:
            raise InputError(
                "This model has too many terms for a spreadsheet's formulas. "
                "Export it to .sql or .onnx, or train it on fewer columns."
            )
        # With no stored result, every spreadsheet program computes one on opening.
        self.sheet.write_formula(row, column, f"={text}", style, "")

    def cell(self, row: int, column: int) -> str:
        return f"{self.name}!{xl_rowcol_to_cell(row, column, True, True)}"

    def range(self, row: int, column: int, count: int) -> str:
        return f"{self.name}!{xl_range_abs(row, column, row + count - 1, column)}"


class _Workbook:
    def __init__(self, book: Any, exported: Exported, scorer: Scorer) -> None:
        self.exported, self.scorer, self.book = exported, scorer, book
        self.front = _Sheet(book, "Applicant", [36, 28, 16])
        self.points = _Sheet(book, "Points", [36, 36, *[14] * 5])
        self.working = _Sheet(book, "Working", [36, 20])
        self.lookups = _Sheet(book, "Lookups", [36])
        self.bold = book.add_format({"bold": True})
        terms = [own for term in exported.terms for own in (term.value, term.position)]
        self.outputs, self.scalars = Outputs.of(exported, terms)
        self.spell = FormulaSpeller(self._listed)
        self._lookup_rows = 0

    def write(self, reference: Reference) -> None:
        exported, outputs, front, spell = self.exported, self.outputs, self.front, self.spell
        front.put(0, 0, exported.title, self.bold)
        front.put(1, 0, ADVICE)
        results = FIRST_ROW + len(exported.inputs) + 2
        first_term = results + len(outputs.numbers) + bool(outputs.choices) + 2
        self._inputs(reference)

        values = [self.scalars[term.value] for term in exported.terms]
        for row, own in enumerate(values, first_term):
            spell.cells |= {node: front.cell(row, at) for at, node in enumerate(own, 2)}
        positions = [
            self.scalars[term.position][0].named(f"{term.name}: bin", shown=True)
            for term in exported.terms
        ]
        self._working([*positions, *outputs.roots])
        self._terms(first_term, positions)

        front.put(results - 1, 0, "Result", self.bold)
        formulas = {name: spell(node) for name, node in outputs.numbers.items()}
        if outputs.choices:
            decided = spell.choice(outputs.choices, outputs.otherwise)
            formulas = {outputs.prediction: decided, **formulas}
        for row, (name, formula) in enumerate(formulas.items(), results):
            front.put(row, 0, name)
            front.formula(row, 1, formula, self.book.add_format({"bold": True, "align": "right"}))

    def _inputs(self, reference: Reference) -> None:
        front, levels = self.front, special_values(self.exported)
        front.put_row(FIRST_ROW - 1, ["Column", "Value"], self.bold)
        layouts = {InputType.TEXT: "@", InputType.DATE: "yyyy-mm-dd"}
        for row, node in enumerate(self.exported.inputs, FIRST_ROW):
            name, kind = node.data
            look = {"bg_color": "#FFF4CC", "border": 1, "align": "right"}
            style = self.book.add_format(look | {"num_format": layouts.get(kind, "General")})
            front.put(row, 0, name)
            self.spell.given[node] = front.cell(row, 1)
            if kind is InputType.BOOLEAN:
                front.sheet.write_boolean(row, 1, False, style)
            elif kind is InputType.TEXT:
                front.put(row, 1, [*reference.levels.get(name, ()), *levels[node], ""][0], style)
                if 0 < len(levels[node]) <= MOST_CHOICES:
                    cells = self._listed(levels[node]).cells
                    choices = {"validate": "list", "source": f"={cells}", "show_error": False}
                    front.sheet.data_validation(row, 1, row, 1, choices)
            else:
                usual = usual_values(node, reference)
                middle = usual[len(usual) // 2]
                if kind is InputType.DATE:
                    day = (EPOCH + timedelta(seconds=middle)).date()
                    front.sheet.write_datetime(row, 1, day, style)
                else:
                    front.put(row, 1, middle, style)

    def _working(self, roots: Sequence[Expr]) -> None:
        """The terms' values are not worked out here: they come from the sheet of points."""
        named = worth_naming(roots, given=self.spell.cells)
        self.spell.cells |= {node: self.working.cell(row, 1) for row, node in enumerate(named)}
        for row, node in enumerate(named):
            self.working.put(row, 0, node.name or "")
            self.working.formula(row, 1, self.spell.definition(node))

    def _terms(self, first: int, positions: Sequence[Expr]) -> None:
        front, points, terms = self.front, self.points, self.exported.terms
        headings, starts = self._card(terms) if self.scorer.card else self._tables(terms)
        points.sheet.freeze_panes(1, 0)
        front.put_row(first - 1, ["Term", "Bin", *headings], self.bold)
        for place, (term, position) in enumerate(zip(terms, positions, strict=True)):
            front.put(first + place, 0, term.name)
            for column in range(1, len(headings) + 2):
                cells = points.range(starts[place], column, len(term.labels))
                # As text, a blank label is not 0.
                formula = f"INDEX({cells},{self.spell(position)}+1)" + '&""' * (column == 1)
                front.formula(first + place, column, formula)

    def _card(self, terms: Sequence[Term]) -> tuple[list[str], list[int]]:
        """Writes the points. Gives the headings of their values, and each term's first row."""
        assert self.scorer.card is not None
        card = self.scorer.card.table().select(
            "column", "bin", "points", "rows", "rate", "woe", "iv"
        )
        self.points.put_row(0, card.columns, self.bold)
        for row, values in enumerate(card.iter_rows(), 1):
            self.points.put_row(row, values)
        names = card["column"].to_list()
        return ["points"], [1, *(names.index(term.name, 1) + 1 for term in terms[1:])]

    def _tables(self, terms: Sequence[Term]) -> tuple[list[str], list[int]]:
        several = self.scorer.target.task.predicts_each_class
        headings = [f"effect_{label}" for label in self.exported.classes] if several else ["effect"]
        self.points.put_row(0, ["term", "bin", *headings], self.bold)
        starts, row = [], 1
        for term in terms:
            starts.append(row)
            for label, values in zip(term.labels, term.values.tolist(), strict=True):
                self.points.put_row(row, [term.name, label, *values])
                row += 1
        return headings, starts

    def _listed(self, values: Sequence[Any] | np.ndarray) -> Range:
        first, self._lookup_rows = self._lookup_rows, self._lookup_rows + len(values) + 1
        for row, value in enumerate(values, first):
            if isinstance(value, bool):
                self.lookups.sheet.write_boolean(row, 0, value)
            elif value != value:
                self.lookups.formula(row, 0, "NA()")
            else:
                self.lookups.put(row, 0, value)
        return Range(self.lookups.range(first, 0, len(values)), first)
