"""An exported model as one `SELECT`, in stages."""

import csv
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tabmill.core.errors import InputError, quoted
from tabmill.export.expression import Expr, P, walk
from tabmill.export.program import Exported
from tabmill.export.refusal import Unportable
from tabmill.export.scalars import Outputs, worth_naming
from tabmill.export.sql.dialects import Dialect
from tabmill.export.sql.expressions import Speller
from tabmill.export.sql.frames import Parts
from tabmill.export.sql.syntax import SOURCE, case, select

LONGEST_NAME = 40
FEW_LITERALS = 2_000


class Query:
    """What all dialects share: the scalars, and the names of those that get a column."""

    def __init__(self, exported: Exported) -> None:
        if exported.too_wide_for_sql:
            cure = "Export it to ONNX, or train it with --portable"
            raise Unportable(exported.too_wide_for_sql[0], " to SQL", cure)
        self.title, self.has_points = exported.title, exported.points is not None
        self.outputs = Outputs.of(exported)[0]
        named = worth_naming(self.outputs.roots)
        self._is_large = sum(map(_literals, walk(self.outputs.roots))) > FEW_LITERALS
        self.inputs = [node for node in named if node.primitive is P.INPUT]
        self.names = _names([*self.inputs, *(n for n in named if n.primitive is not P.INPUT)])

    def sql(self, dialect: Dialect, source: str) -> str:
        dialect = replace(dialect, **dialect.when_large) if self._is_large else dialect
        definitions, reads = {}, {}
        for node in self.names:
            spell = Speller(dialect, self.names)
            definitions[node], reads[node] = spell.definition(node), list(spell.read)
        spell, frame = Speller(dialect, self.names), dialect.frame
        self._results(spell)
        stages = _stages(reads, [*spell.read, *self.inputs * frame.keeps_inputs], dialect)

        table, texts = f"{_table(source, dialect)} AS {SOURCE}", list[str]()
        for number, (carried, made) in enumerate(stages, 1):
            columns = [f"{definitions[node]} AS {self.names[node]}" for node in made]
            if number == 1:
                text = frame.first_stage(columns, table)
            else:
                passed = _wrapped([*frame.carried, *(self.names[node] for node in carried)])
                text = select(passed + columns, f"tabmill_{number - 1}", "  ")
            texts.append(f"tabmill_{number} AS (\n{f'{text} {dialect.fence}'.rstrip()}\n)")

        last = f"tabmill_{len(stages)}"
        qualified = {node: f"{last}.{name}" for node, name in self.names.items()}
        parts = Parts(
            table,
            "WITH " + ",\n".join(texts),
            last,
            self._results(Speller(dialect, qualified if frame.keeps_inputs else self.names)),
            {self.names[node]: definitions[node] for node in self.inputs},
        )
        heading = f"-- {self.title}\n-- For {dialect.title}. It takes cleaned, typed columns."
        return f"{heading}\n{frame.query(parts)}\n"

    def _results(self, spell: Speller) -> dict[str, str]:
        outputs, dialect = self.outputs, spell.dialect
        results = {name: spell(node) for name, node in outputs.numbers.items()}
        if self.has_points:
            name, points = results.popitem()
            results[name] = dialect.templates["whole"].format(points)
        if outputs.choices:
            branches = [(spell(test), dialect.literal(label)) for test, label in outputs.choices]
            decided = case(branches, dialect.literal(outputs.otherwise))
            results = {outputs.prediction: decided, **results}
        return {dialect.identifier(name): sql for name, sql in results.items()}


def _literals(node: Expr) -> int:
    if node.primitive is P.TREES:
        return len(node.data.threshold)
    return len(node.data[1] if node.primitive is P.LOOKUP else node.args)


def _names(nodes: Iterable[Expr]) -> dict[Expr, str]:
    """Each ends in a number, so none is a keyword."""
    names, counts = {}, Counter[str]()
    for node in nodes:
        plain = unicodedata.normalize("NFKD", node.name or "").encode("ascii", "ignore").decode()
        words = re.findall(r"[a-z][a-z0-9]*", plain.lower())
        stem = "_".join(words)[:LONGEST_NAME].removeprefix("tabmill") or "value"
        counts[stem] += 1
        names[node] = f"{stem}_{counts[stem]}"
    return names


def _stages(
    reads: Mapping[Expr, Sequence[Expr]], kept: Sequence[Expr], dialect: Dialect
) -> list[tuple[list[Expr], list[Expr]]]:
    """The columns that each stage passes on, and those that it makes.

    A column is made as early as it can be, unless the stage would be too wide for the database.
    """
    readers = Counter([*kept, *(read for own in reads.values() for read in own)])
    stage_of: dict[Expr, int] = {}
    first = width = 0
    for node, own in reads.items():
        if width >= dialect.most_columns - 1:
            first, width = max(stage_of.values()) + 1, sum(readers[n] > 0 for n in stage_of)
        if width >= dialect.most_columns - 1:
            part = f"more than {dialect.most_columns:,} columns at once"
            raise Unportable(part, f" to {dialect.title}", "Export it to ONNX, or --drop columns")
        least = 0 if node.primitive is P.INPUT else max(first, 1)
        stage_of[node] = max([least, *(stage_of[read] + 1 for read in own)])
        readers.subtract(own)
        width += 1

    count = max(stage_of.values(), default=0) + 1
    last_read = dict.fromkeys(kept, count)
    for node, own in reads.items():
        last_read |= {read: max(last_read.get(read, 0), stage_of[node]) for read in own}
    stages: list[tuple[list[Expr], list[Expr]]] = [([], []) for _ in range(count)]
    for node, stage in stage_of.items():
        stages[stage][1].append(node)
        for later in range(stage + 1, last_read.get(node, 0)):
            stages[later][0].append(node)
    return stages


def _wrapped(names: Sequence[str]) -> list[str]:
    return ["\n    ".join(textwrap.wrap(", ".join(names), 96))] if names else []


def _table(source: str, dialect: Dialect) -> str:
    """Dots part a schema from its table, unless they are within double quotes."""
    parts = next(csv.reader([source], delimiter=".")) if source.isprintable() else []
    if not parts or not all(parts):
        raise InputError(f"--source cannot be {quoted(source)}. Name a table, as in risk.loans.")
    return ".".join(map(dialect.identifier, parts))
