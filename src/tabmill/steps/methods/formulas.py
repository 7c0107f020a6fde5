"""Reads the text of a formula into a `Formula` op. Nothing in it is ever run as code."""

import ast
import re
from collections.abc import Callable
from datetime import datetime
from typing import Literal, NamedTuple

from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.plan.ops.dates import elapsed_days_one
from tabmill.plan.ops.formula import Formula, Tree

ValueType = Literal["number", "truth", "date", "text"]

LONGEST_FORMULA = 5_000
DEEPEST_NESTING = 150
MOST_TERMS = 20_000
QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")
PLACEHOLDER = "_tabmill_column_"
SIGNS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "and",
    ast.Or: "or",
}
UNARY_FUNCTIONS = (
    "abs",
    "ceil",
    "cos",
    "exp",
    "floor",
    "log",
    "log10",
    "log1p",
    "missing",
    "sin",
    "sqrt",
)
ARGUMENTS = {
    **dict.fromkeys(UNARY_FUNCTIONS, (1, 1)),
    **dict.fromkeys(("coalesce", "max", "min"), (2, DEEPEST_NESTING)),
    "round": (1, 2),
    "where": (3, 3),
}
"""The fewest and the most that each function takes."""

DATE_ARITHMETIC: dict[tuple[str, str, str], ValueType] = {
    ("date", "-", "date"): "number",
    ("date", "-", "number"): "date",
    ("date", "+", "number"): "date",
    ("number", "+", "date"): "date",
}
LEAVES = {"number": "number", "truth": "number", "date": "days", "text": "column"}


class Term(NamedTuple):
    """A part of a formula: its tree, the type of its value, and its place in the source."""

    tree: Tree
    value_type: ValueType
    node: ast.expr


class FormulaReader:
    """Reads one formula. `spellings` gives the levels of a column that some text stands for."""

    def __init__(
        self,
        name: str,
        text: str,
        types: dict[str, ValueType],
        spellings: Callable[[str, str], list[str]],
    ) -> None:
        self.name, self.text, self.types, self.spellings = name, text, types, spellings
        self.sources: list[str] = []
        self.terms = 0
        self.backticked: dict[str, str] = {}
        self.code = QUOTED.sub(self._replace_backticks, " ".join(text.splitlines())).strip()

    def _replace_backticks(self, found: re.Match[str]) -> str:
        if found[1] is not None:
            return found[1]
        placeholder = f"{PLACEHOLDER}{len(self.backticked)}_"
        self.backticked[placeholder] = found[2]
        return f" {placeholder} "

    def read(self) -> Formula:
        term = self.term(self._parsed())
        if term.value_type in ("date", "text"):
            cure = "Subtract another date to get days." if term.value_type == "date" else "Use ==."
            raise self.fault(
                f"a formula gives a number or a truth value, not {term.value_type}s. {cure}"
            )
        if not self.sources:
            raise self.fault("it uses no column.")
        return Formula(tuple(self.sources), (self.name,), term.tree, term.value_type == "truth")

    def _parsed(self) -> ast.expr:
        if len(self.text) > LONGEST_FORMULA:
            raise self.fault(
                f"it is longer than {LONGEST_FORMULA:,} characters. Split it into several."
            )
        try:
            root = ast.parse(self.code, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self.fault(
                "it cannot be read. Check its brackets, write == to compare, and put a name that "
                "has spaces or signs, or is a Python keyword, in `backticks`."
            ) from None
        layer: list[ast.AST] = [root]
        for _ in range(DEEPEST_NESTING):
            layer = [child for node in layer for child in ast.iter_child_nodes(node)]
            if not layer:
                return root
        raise self.fault(
            f"it has over {DEEPEST_NESTING} operations in a row. Split it into several."
        )

    def fault(self, problem: str) -> InputError:
        return InputError(f"in {quoted(self.name)} = {quoted(self.text)}, {problem}")

    def written(self, node: ast.expr) -> str:
        # Unlike `ast.Name.id`, the source keeps a name's own Unicode form.
        text = ast.get_source_segment(self.code, node) or ""
        return re.sub(rf"{PLACEHOLDER}\d+_", lambda found: self.backticked.get(found[0], ""), text)

    def term(self, node: ast.expr) -> Term:
        # `in` and a < b < c repeat a term, so nesting them doubles the work at each level.
        self.terms += 1
        if self.terms > MOST_TERMS:
            raise self.fault("it nests too many comparisons. Split it into several.")
        return Term(*self._meaning(node), node)

    def _meaning(self, node: ast.expr) -> tuple[Tree, ValueType]:
        match node:
            case ast.Name():
                return self._column(self.written(node))
            case ast.Constant(str(text)):
                if re.search("[\ud800-\udfff]", text):
                    raise self.fault("its text holds half of a character. Type the whole one.")
                return ("text", text), "text"
            case ast.Constant(int(value) | float(value)) if abs(value) < 1e308:
                return ("constant", float(value)), "truth" if type(value) is bool else "number"
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                factor = -1.0 if isinstance(sign, ast.USub) else 1.0
                return ("*", ("constant", factor), self.number(operand)), "number"
            case ast.UnaryOp(ast.Not(), operand):
                return ("not", self.number(operand)), "truth"
            case ast.BoolOp(word, values):
                return _chain(SIGNS[type(word)], [self.number(v) for v in values]), "truth"
            case ast.BinOp(left, sign, right) if type(sign) in SIGNS:
                return self._arithmetic(self.term(left), SIGNS[type(sign)], self.term(right))
            case ast.Compare(left, signs, rights):
                tests = map(self._comparison, [left, *rights], signs, rights)
                return _chain("and", list(tests)), "truth"
            case ast.IfExp(test, body, otherwise):
                return self._call("where", [test, body, otherwise])
            case ast.Call(ast.Name(function), arguments, []):
                return self._call(function, arguments)
        raise self.fault(
            f"{quoted(self.written(node))} is not allowed. Use columns, numbers, + - * / // % **, "
            f"comparisons, and, or, not, and the functions {', '.join(sorted(ARGUMENTS))}."
        )

    def _column(self, name: str) -> tuple[Tree, ValueType]:
        if name not in self.types:
            raise self.fault(f"there is no column {quoted(name)}. {suggestion(name, self.types)}")
        if name not in self.sources:
            self.sources.append(name)
        value_type = self.types[name]
        return (LEAVES[value_type], self.sources.index(name)), value_type

    def number(self, node: ast.expr) -> Tree:
        return self._numeric(self.term(node))

    def _numeric(self, term: Term) -> Tree:
        if term.value_type in ("date", "text"):
            cure = (
                "Subtract one date from another to get days."
                if term.value_type == "date"
                else "Text can only be compared, with ==, != or in."
            )
            raise self.fault(f"{quoted(self.written(term.node))} is not a number. {cure}")
        return term.tree

    def _dated(self, term: Term, other: Term) -> Term:
        """Beside a date, quoted text is a date too."""
        if other.value_type != "date" or term.tree[0] != "text":
            return term
        try:
            days = elapsed_days_one(datetime.fromisoformat(term.tree[1]))
        except ValueError:
            raise self.fault(
                f"{quoted(term.tree[1])} is not a date. Write it like '2021-04-03'."
            ) from None
        return Term(("constant", days), "date", term.node)

    def _arithmetic(self, left: Term, sign: str, right: Term) -> tuple[Tree, ValueType]:
        left, right = self._dated(left, right), self._dated(right, left)
        value_type = DATE_ARITHMETIC.get((left.value_type, sign, right.value_type))
        if value_type is not None:
            return (sign, left.tree, right.tree), value_type
        return (sign, self._numeric(left), self._numeric(right)), "number"

    def _comparison(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> Tree:
        if isinstance(sign, ast.In | ast.NotIn):
            if not isinstance(right, ast.Tuple | ast.List | ast.Set) or not right.elts:
                raise self.fault("in takes a list of values, such as city in ('Oslo', 'Bergen').")
            tree = _chain("or", [self._comparison(left, ast.Eq(), one) for one in right.elts])
            return ("not", tree) if isinstance(sign, ast.NotIn) else tree
        if type(sign) not in SIGNS:
            raise self.fault("is cannot be used. Compare with ==, or ask missing(column).")
        first, second = self.term(left), self.term(right)
        first, second = self._dated(first, second), self._dated(second, first)
        if first.value_type == second.value_type == "date":
            return (SIGNS[type(sign)], first.tree, second.tree)
        if isinstance(sign, ast.Eq | ast.NotEq) and "column" in (first.tree[0], second.tree[0]):
            pair = (first, second) if first.tree[0] == "column" else (second, first)
            tree = self._text_equality(*pair)
            return ("not", tree) if isinstance(sign, ast.NotEq) else tree
        return (SIGNS[type(sign)], self._numeric(first), self._numeric(second))

    def _text_equality(self, column: Term, other: Term) -> Tree:
        position = column.tree[1]
        if other.tree[0] == "column":
            return ("same", position, other.tree[1])
        if not isinstance(other.node, ast.Constant):
            self._numeric(column)
        text = other.tree[1] if other.value_type == "text" else self.written(other.node)
        return ("among", position, tuple(self.spellings(self.sources[position], text)))

    def _call(self, function: str, arguments: list[ast.expr]) -> tuple[Tree, ValueType]:
        if function not in ARGUMENTS:
            raise self.fault(
                f"there is no function {quoted(function)}. {suggestion(function, ARGUMENTS)}"
            )
        fewest, most = ARGUMENTS[function]
        if not fewest <= len(arguments) <= most:
            wanted = fewest if fewest == most else f"{fewest} to {most}"
            raise self.fault(f"{function}() takes {wanted} values, not {len(arguments)}.")
        terms = [self.term(argument) for argument in arguments]
        if function == "missing":
            tree = terms[0].tree
            if tree[0] == "column":
                return ("blank", tree[1]), "truth"
            return (
                "missing",
                tree if terms[0].value_type == "date" else self._numeric(terms[0]),
            ), "truth"
        if most < DEEPEST_NESTING:
            return (function, *map(self._numeric, terms)), "number"
        if all(term.value_type == "date" for term in terms):
            return _chain(function, [term.tree for term in terms]), "date"
        return _chain(function, [self._numeric(term) for term in terms]), "number"


def _chain(operation: str, trees: list[Tree]) -> Tree:
    """Join trees pairwise, in order, so that a long list stays shallow."""
    if len(trees) == 1:
        return trees[0]
    half = len(trees) // 2
    return (operation, _chain(operation, trees[:half]), _chain(operation, trees[half:]))
