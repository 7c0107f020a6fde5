"""Runs plans together, each shared op once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from tabmill.core.parallel import each
from tabmill.plan.context import Context
from tabmill.plan.op import ColumnOp, Op
from tabmill.plan.stacks import run_stacked
from tabmill.plan.table import Block, BlockColumn, Column, Deferred, Table, given_to


class Runnable(Protocol):
    """What a program needs of a plan."""

    @property
    def inputs(self) -> tuple[str, ...]: ...
    @property
    def ops(self) -> tuple[Op, ...]: ...
    @property
    def outputs(self) -> tuple[str, ...]: ...


class Call(NamedTuple):
    """An op, with the slots that it reads and those that it writes."""

    op: Op
    reads: tuple[int, ...]
    writes: slice

    @property
    def written(self) -> range:
        return range(self.writes.start, self.writes.stop)


class Program:
    """Numbers every value that the plans make, and groups independent ops into stages."""

    def __init__(self, plans: Sequence[Runnable]) -> None:
        self.inputs = tuple(dict.fromkeys(name for plan in plans for name in plan.inputs))
        self.stages: list[list[Call]] = []
        self.results: list[dict[str, int]] = []
        self._stage_after = [0] * len(self.inputs)
        given = {name: slot for slot, name in enumerate(self.inputs)}
        first_written: dict[tuple[Op, tuple[int, ...]], int] = {}
        for plan in plans:
            slots = dict(given)
            for op in plan.ops:
                reads, outputs = tuple([slots[name] for name in op.inputs]), op.outputs
                first = first_written.setdefault((op, reads), free := len(self._stage_after))
                if first == free:
                    self._schedule(op, reads, len(outputs))
                for name in outputs:
                    slots[name] = first
                    first += 1
            self.results.append({name: slots[name] for name in plan.outputs})

    def _schedule(self, op: Op, reads: tuple[int, ...], width: int) -> None:
        """Put the op in the earliest stage that it can run in, and give it the next slots."""
        stage = max(map(self._stage_after.__getitem__, reads)) if reads else 0
        first = len(self._stage_after)
        self._stage_after += [stage + 1] * width
        if stage == len(self.stages):
            self.stages.append([])
        self.stages[stage].append(Call(op, reads, slice(first, first + width)))

    @property
    def size(self) -> int:
        return len(self._stage_after)

    def keep_only(self, wanted: Iterable[int]) -> None:
        """Drop the ops that these slots do not need. What they would have made is zero."""
        needed = set(wanted)
        for stage in reversed(self.stages):
            stage[:] = [call for call in stage if not needed.isdisjoint(call.written)]
            needed.update(slot for call in stage for slot in call.reads)

    def columns(self, table: Table, context: Context) -> list[Column]:
        """Every value for a batch, by slot."""
        slots = [table.columns[name] for name in self.inputs]
        slots += [Zeros(table.height)] * (self.size - len(slots))

        def perform(call: Call) -> list[Column]:
            given = given_to(call.op.apply, [slots[slot] for slot in call.reads])
            return as_columns(call.op.apply(given, context))

        for stage in self.stages:
            calls = run_stacked(stage, slots, table.height)
            for call, made in zip(calls, each(perform, calls, table.height), strict=True):
                slots[call.writes] = made
        return slots

    def run(self, table: Table, context: Context) -> list[Table]:
        """Each plan's outputs for a batch."""
        slots = self.columns(table, context)
        return [
            Table({name: slots[slot] for name, slot in result.items()}, table.height)
            for result in self.results
        ]

    @cached_property
    def _for_records(self) -> "RecordProgram":
        return RecordProgram(self.inputs, self.stages, self.size)

    def run_one(self, record: Mapping[str, Any], context: Context) -> list[Any]:
        """Every value for one record; `results` says which slots hold each plan's outputs."""
        return self._for_records.run(record, context)


class RecordProgram:
    """Stages of calls, with everything looked up ahead that does not depend on the record."""

    def __init__(self, inputs: Sequence[str], stages: Iterable[list[Call]], size: int) -> None:
        self._given, self._blank = picker(inputs), [0.0] * (size - len(inputs))
        self._stages: list[tuple[list[Any], list[Any]]] = [
            (
                [
                    (op.cell, *reads, at.start)
                    for op, reads, at in stage
                    if isinstance(op, ColumnOp)
                ],
                [
                    (op.apply_one, picker(reads), writes)
                    for op, reads, writes in stage
                    if not isinstance(op, ColumnOp)
                ],
            )
            for stage in stages
        ]

    def run(self, record: Mapping[str, Any], context: Context) -> list[Any]:
        slots = [*self._given(record), *self._blank]
        for simple, others in self._stages:
            for cell, read, write in simple:
                slots[write] = cell(slots[read])
            for apply, pick, writes in others:
                slots[writes] = apply(pick(slots), context)
        return slots


def picker(keys: Sequence[Any]) -> Callable[[Any], Sequence[Any]]:
    """Like `itemgetter`, but it gives a sequence however few the keys are."""
    if len(keys) > 1:
        return itemgetter(*keys)
    if keys and isinstance(keys[0], int):
        return itemgetter(slice(keys[0], keys[0] + 1))
    return lambda held: [held[key] for key in keys]


class Zeros(Deferred):
    """Stands in a slot that no op has filled."""

    def __init__(self, height: int) -> None:
        self.height = height

    def load(self) -> pl.Series:
        return pl.Series(np.zeros(self.height))


def as_columns(made: Any) -> list[Column]:
    """What `Op.apply` returned, as one column for each output."""
    if isinstance(made, list | tuple):
        return list(made)
    block = Block(made)
    return [BlockColumn(block, index) for index in range(made.shape[1])]
