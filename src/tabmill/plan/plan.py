"""A sequence of ops between named inputs and named outputs."""

from collections.abc import Iterable
from functools import cached_property

from tabmill.core.records import Record
from tabmill.plan.context import Context
from tabmill.plan.op import Op
from tabmill.plan.program import Program
from tabmill.plan.table import Table


class Plan(Record, tag="Plan"):
    """An op sees the latest column of each name, so it may replace its own input."""

    inputs: tuple[str, ...]
    ops: tuple[Op, ...]
    outputs: tuple[str, ...]

    @classmethod
    def passing(cls, names: Iterable[str]) -> "Plan":
        """A plan that gives these columns back unchanged."""
        kept = tuple(names)
        return cls(kept, (), kept)

    def then(self, later: "Plan") -> "Plan":
        return Plan(self.inputs, self.ops + later.ops, later.outputs)

    def pruned(self, outputs: Iterable[str] | None = None) -> "Plan":
        """The plan with only the ops and inputs that these outputs need."""
        kept = self.outputs if outputs is None else tuple(outputs)
        needed, ops = set(kept), []
        for whole in reversed(self.ops):
            if not needed.isdisjoint(whole.outputs):
                op = whole.narrowed(needed)
                needed.difference_update(op.outputs)
                needed.update(op.inputs)
                ops.append(op)
        return Plan(tuple(name for name in self.inputs if name in needed), tuple(ops[::-1]), kept)

    @cached_property
    def lean(self) -> "Plan":
        """The plan pruned to its own outputs."""
        return self.pruned()

    @cached_property
    def sources(self) -> dict[str, tuple[str, ...]]:
        """The inputs behind each output."""
        behind: dict[str, tuple[str, ...]] = {name: (name,) for name in self.inputs}
        for op in self.ops:
            lineage = op.lineage()
            merged = {
                parents: tuple(dict.fromkeys(root for name in parents for root in behind[name]))
                for parents in set(lineage)
            }
            behind.update(zip(op.outputs, map(merged.__getitem__, lineage), strict=True))
        return {name: behind[name] for name in self.outputs}

    @cached_property
    def program(self) -> Program:
        return Program([self])

    def run(self, table: Table, context: Context | None = None) -> Table:
        return self.program.run(table, context or Context())[0]
