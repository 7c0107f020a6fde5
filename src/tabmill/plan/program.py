"""Runs plans together, each shared op once."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from tabmill.parallel import each
from tabmill.plan.context import Context
from tabmill.plan.op import ColumnOp, Op
from tabmill.plan.table import Block, BlockColumn, Column, Table, as_series


class Runnable(Protocol):
    @property
    def inputs(self) -> tuple[str, ...]: ...
    @property
    def ops(self) -> tuple[Op, ...]: ...
    @property
    def outputs(self) -> tuple[str, ...]: ...


class Call(NamedTuple):
    op: Op
    reads: tuple[int, ...]
    writes: slice


class Program:
    """Numbers every value that the plans make, and groups independent ops into stages."""

    def __init__(self, plans: Sequence[Runnable]) -> None:
        self.inputs = tuple(dict.fromkeys(name for plan in plans for name in plan.inputs))
        self.stages: list[list[Call]] = []
        self.results: list[dict[str, int]] = []
        self._stage_after = [0] * len(self.inputs)
        given = {name: slot for slot, name in enumerate(self.inputs)}
        calls: dict[tuple[Op, tuple[int, ...]], Call] = {}
        for plan in plans:
            slots = dict(given)
            for op in plan.ops:
                key = (op, tuple([slots[name] for name in op.inputs]))
                call = calls.get(key) or calls.setdefault(key, self._scheduled(*key))
                written = range(call.writes.start, call.writes.stop)
                slots.update(zip(op.outputs, written, strict=True))
            self.results.append({name: slots[name] for name in plan.outputs})

    def _scheduled(self, op: Op, reads: tuple[int, ...]) -> Call:
        stage = max([self._stage_after[slot] for slot in reads], default=0)
        first = len(self._stage_after)
        self._stage_after += [stage + 1] * len(op.outputs)
        if stage == len(self.stages):
            self.stages.append([])
        self.stages[stage].append(Call(op, reads, slice(first, len(self._stage_after))))
        return self.stages[stage][-1]

    def _slots(self, given: Mapping[str, Any]) -> list[Any]:
        empty = [None] * (len(self._stage_after) - len(self.inputs))
        return [given[name] for name in self.inputs] + empty

    def run(self, table: Table, context: Context) -> list[Table]:
        """Each plan's outputs for a batch."""
        slots = self._slots(table.columns)

        def perform(call: Call) -> list[Column]:
            made = call.op.apply([as_series(slots[slot]) for slot in call.reads], context)
            return as_columns(made)

        for stage in self.stages:
            for call, made in zip(stage, each(perform, stage, table.height), strict=True):
                slots[call.writes] = made
        return [
            Table({name: slots[slot] for name, slot in result.items()}, table.height)
            for result in self.results
        ]

    def run_one(self, record: Mapping[str, Any], context: Context) -> list[Any]:
        """Every value for one record; `results` says which slots hold each plan's outputs."""
        slots = self._slots(record)
        for stage in self.stages:
            for op, reads, writes in stage:
                if isinstance(op, ColumnOp):
                    slots[writes.start] = op.cell(slots[reads[0]])
                else:
                    slots[writes] = op.apply_one([slots[slot] for slot in reads], context)
        return slots


def as_columns(made: Any) -> list[Column]:
    """What `Op.apply` returned, as one column for each output."""
    if isinstance(made, list | tuple):
        return list(made)
    block = Block(made)
    return [BlockColumn(block, index) for index in range(made.shape[1])]
