"""One scalar as a spreadsheet's formula. A missing value is `#N/A`."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tabmill.export.expression import Expr, P
from tabmill.export.keys import Match, Steps
from tabmill.export.program import InputType

COMPARISONS = {P.LESS: "<", P.AT_MOST: "<=", P.EQUAL: "="}
TEMPLATES = {
    **{P.ADD: "({0}+{1})", P.SUBTRACT: "({0}-{1})", P.MULTIPLY: "({0}*{1})"},
    **{P.DIVIDE: "({0}/{1})", P.POWER: "POWER({0},{1})", P.SINGLE: "{0}"},
    **{P.MAXIMUM: "MAX({0},{1})", P.MINIMUM: "MIN({0},{1})", P.ABS: "ABS({0})"},
    **{P.EXP: "EXP({0})", P.LOG: "LN({0})", P.SQRT: "SQRT({0})", P.SIN: "SIN({0})"},
    **{P.TANH: "TANH({0})", P.FLOOR: "INT({0})", P.IS_MISSING: "ISNA({0})"},
    **{P.AND: "AND({0},{1})", P.OR: "OR({0},{1})", P.WHERE: "IF({0},{1},{2})"},
    P.COALESCE: "_xlfn.IFNA({0},{1})",
}
READINGS = {
    InputType.NUMBER: 'IF({0}="",NA(),{0}+0)',
    InputType.BOOLEAN: 'IF({0}="",NA(),IF({0},1,0))',
    InputType.DATE: 'IF({0}="",NA(),ROUND(({0}-DATE(1970,1,1))*86400,3))',
    InputType.TEXT: 'IF({0}="",NA(),{0}&"")',
}
"""Text in a number's cell gives `#VALUE!`, which nothing takes for a missing value."""


class Range(NamedTuple):
    cells: str
    first_row: int
    """From 0."""


class FormulaSpeller:
    """`listed` writes values down a column, and says where."""

    def __init__(self, listed: Callable[[Any], Range]) -> None:
        self._listed, self._keys = listed, cache(self._listed_keys)
        self.given: dict[Expr, str] = {}
        """The cell in which each input is typed."""

        self.cells: dict[Expr, str] = {}
        """The cell of each scalar that has one."""

    def __call__(self, node: Expr) -> str:
        return self.cells.get(node) or self.definition(node)

    def definition(self, node: Expr) -> str:
        args, data = list(map(self, node.args)), node.data
        match node.primitive:
            case P.CONSTANT:
                return _number(data.item())
            case P.INPUT:
                return READINGS[data.type].format(self.given[node])
            case P.PRODUCT:
                pairs = zip(args, data.tolist(), strict=True)
                return f"({'+'.join(a if w == 1 else f'{a}*{_number(w)}' for a, w in pairs)})"
            case P.LOOKUP:
                return f"INDEX({self._listed(data[1]).cells},{self._position(data[0], args[0])}+1)"
            case P.LESS | P.AT_MOST | P.EQUAL:
                test = COMPARISONS[node.primitive].join(args)
                return test if all(a.complete for a in node.args) else f"_xlfn.IFNA({test},FALSE)"
        return TEMPLATES[node.primitive].format(*args)

    def choice(self, choices: Sequence[tuple[Expr, Any]], otherwise: Any) -> str:
        """The labels are cells, so that no text of the user's is part of a formula."""
        labels = self._listed([*(label for _, label in choices), otherwise])
        places = (
            f"IF({self(test)},{at},{len(choices) + 1})" for at, (test, _) in enumerate(choices, 1)
        )
        return f"INDEX({labels.cells},MIN({','.join(places)}))"

    def _listed_keys(self, key: Steps | Match) -> Range:
        return self._listed(key.edges if isinstance(key, Steps) else key.known)

    def _position(self, key: Steps | Match, cell: str) -> str:
        count = len(key.edges if isinstance(key, Steps) else key.known)
        if not count:
            found = "0"
        elif isinstance(key, Steps):
            found = f"SUMPRODUCT(--({self._keys(key).cells}<={cell}))"
        else:
            # MATCH would ignore case, and take * and ? for patterns.
            cells, first = self._keys(key)
            is_same = f"EXACT({cells},{cell})" if key.is_text else f"({cells}={cell})"
            found = f"{count}+SUMPRODUCT({is_same}*(ROW({cells})-{first + 1 + count}))"
        return f"IF(ISNA({cell}),{count + 1},{found})"


def _number(value: float) -> str:
    return "NA()" if value != value else repr(float(np.clip(value, -1e300, 1e300))).upper()
