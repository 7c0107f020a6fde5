"""One scalar as SQL."""

from collections.abc import Mapping

from tabmill.export.expression import Expr, P
from tabmill.export.keys import Steps
from tabmill.export.sql.cases import match_case, steps_case, tree_cases
from tabmill.export.sql.dialects import Dialect
from tabmill.export.sql.syntax import SOURCE, bracketed, case


class Speller:
    """`names` has the column of each scalar that an earlier stage makes."""

    def __init__(self, dialect: Dialect, names: Mapping[Expr, str]) -> None:
        self.dialect, self.names = dialect, names
        self.read: dict[Expr, None] = {}
        """The named scalars that have been referred to."""

    def __call__(self, node: Expr) -> str:
        if (name := self.names.get(node)) is None:
            return self.definition(node)
        self.read[node] = None
        return name

    def definition(self, node: Expr) -> str:
        dialect, data = self.dialect, node.data
        if node.primitive is P.WHERE:
            return self._where(node)
        args = list(map(self, node.args))
        match node.primitive:
            case P.CONSTANT:
                return dialect.number(data.item())
            case P.INPUT:
                column = f"{SOURCE}.{dialect.identifier(data.name)}"
                return dialect.templates[data.type].format(column)
            case P.PRODUCT:
                weights = map(dialect.operand.format, map(dialect.number, data.tolist()))
                triples = zip(args, weights, (data == 1).tolist(), strict=True)
                return bracketed([a if is_one else f"{a} * {w}" for a, w, is_one in triples], " + ")
            case P.LOOKUP:
                key, values = data
                write = steps_case if isinstance(key, Steps) else match_case
                return write(args[0], key, values, dialect)
            case P.TREES:
                complete = [arg.complete for arg in node.args]
                return bracketed(list(tree_cases(data, args, complete, dialect)), "\n      + ")
        return dialect.templates[node.primitive].format(*args)

    def _where(self, node: Expr) -> str:
        branches: list[tuple[str, str]] = []
        while node.primitive is P.WHERE and not (branches and node in self.names):
            condition, then, node = node.args
            branches.append((self(condition), self(then)))
        is_constant = node.primitive is P.CONSTANT
        return case(branches, self.dialect.double(node.data.item()) if is_constant else self(node))
