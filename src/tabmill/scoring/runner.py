"""Runs a model tree on cleaned rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from tabmill.core.jit import expect_work, is_worth_loading
from tabmill.core.parallel import ROWS_WORTH_A_THREAD, each, one_blas_thread, thread_count
from tabmill.learners.predictors.tree_base import FEWEST_ROWS_TO_SUM
from tabmill.plan.context import Context
from tabmill.plan.ops.neighbours import Neighbours
from tabmill.plan.plan import Plan
from tabmill.plan.program import Program, RecordProgram, picker
from tabmill.plan.table import LARGEST_FEATURE, Table
from tabmill.scoring.tree import Blend, Features, Member, Node

CELLS_IN_A_CHUNK = 16_000_000
MOST_ROWS_IN_A_CHUNK = 50_000
MOST_DENSE_FEATURES = 1_000
"""A node with more has sparse ones."""

WIDEST_IN_SLOTS = 64
"""For one record, an op with more outputs writes them straight into the row of features."""


class TreeRunner:
    """Makes the features of a tree's nodes, each shared op once, and predicts from them."""

    def __init__(self, tree: Node) -> None:
        self.tree = tree
        self.plans = tree.all_plans()
        self.program = Program(self.plans)
        self._results = dict(zip(self.plans, self.program.results, strict=True))
        self.slots = {
            node: self._slots_of(node.own_plans()) for node in tree.walk() if node.own_plans()
        }
        self.program.keep_only(slot for node in self.slots for slot in self._used_by(node))

    def _slots_of(self, plans: Iterable[Plan]) -> list[int]:
        return [slot for plan in plans for slot in self._results[plan].values()]

    @cached_property
    def _joint_slots(self) -> dict[Node, list[int]]:
        """`slots`, with each outermost blend of several tree members in place of those."""
        blends = [node for node in self.tree.walk() if isinstance(node, Blend)]
        slots, uses = dict(self.slots), Counter(self.tree.walk())
        for blend in blends:
            members = blend.joint.members
            if len(members) > 1 and all(each in slots and uses[each] == 1 for each in members):
                slots = {node: own for node, own in slots.items() if node not in members}
                slots[blend] = self._slots_of(blend.joint.plans)
        return slots

    def _used_by(self, node: Node) -> list[int]:
        slots = self.slots[node]
        used = node.predictor.used_features() if isinstance(node, Member) else None
        return slots if used is None else [slots[position] for position in used.tolist()]

    def expect(self, rows: int, *, explain: bool = False) -> None:
        """Say that a user is about to have these rows scored, or explained."""
        predictors = [node.predictor for node in self.slots if isinstance(node, Member)]
        ops = {call.op for stage in self.program.stages for call in stage}
        work = sum(one.tree_work(explain=explain) for one in predictors)
        expect_work(rows, work + sum(op.work for op in ops if isinstance(op, Neighbours)))

    def features(self, table: Table, context: Context, *, joint: bool = False) -> Features:
        slots = self._joint_slots if joint else self.slots
        # Ops share work by a column's identity, and what they share must go with the chunk.
        given = Table({name: table[name] for name in self.program.inputs}, table.height)
        columns = self.program.columns(given, replace(context, done={}))

        def matrix(node: Node) -> Any:
            own = {str(place): columns[slot] for place, slot in enumerate(slots[node])}
            sparse = isinstance(node, Member) and node.sparse
            return Table(own, table.height).matrix(np.float32, sparse=sparse)

        return {node: matrix(node) for node in slots}

    def chunks(self, table: Table) -> Iterator[Table]:
        """Slices of the table whose features fit in a modest amount of memory."""
        width = sum(min(len(slots), MOST_DENSE_FEATURES) for slots in self.slots.values())
        at_once = thread_count() if table.height >= ROWS_WORTH_A_THREAD else 1
        size = min(MOST_ROWS_IN_A_CHUNK, CELLS_IN_A_CHUNK // max(width, 1) // at_once + 1)
        needed = table.select(self.program.inputs)
        if table.height <= size:
            yield needed
            return
        for start in range(0, table.height, size):
            yield needed.take(slice(start, start + size))

    def predict(self, table: Table, context: Context) -> np.ndarray:
        def scored(chunk: Table) -> np.ndarray:
            joint = chunk.height >= FEWEST_ROWS_TO_SUM and is_worth_loading()
            return self.tree.predict(self.features(chunk, context, joint=joint))

        with one_blas_thread:
            return np.concatenate(each(scored, list(self.chunks(table)), table.height))

    @cached_property
    def _record_features(self) -> "RecordFeatures":
        return RecordFeatures(self.program, self.slots)

    def predict_one(self, record: Mapping[str, Any], context: Context) -> np.ndarray:
        return self.tree.predict(self._record_features(record, context))


class RecordFeatures:
    """Makes every node's features for one record, as views of one row of numbers.

    A wide op that no other op reads writes straight into that row, so that the thousands of zeros
    of a one-hot or a text column never become Python floats.
    """

    def __init__(self, program: Program, slots: Mapping[Node, list[int]]) -> None:
        calls = [call for stage in program.stages for call in stage]
        read = {slot for call in calls for slot in call.reads}
        wanted = {slot for own in slots.values() for slot in own}
        direct = {
            call.writes.start: call
            for call in calls
            if len(call.written) > WIDEST_IN_SLOTS
            and read.isdisjoint(call.written)
            and wanted.issuperset(call.written)
        }
        stages = [[c for c in stage if c.writes.start not in direct] for stage in program.stages]
        self._program = RecordProgram(program.inputs, stages, program.size)

        order = sorted(wanted.difference(*(call.written for call in direct.values())))
        self._pick, self._picked = picker(order), len(order)
        self._direct = []
        for call in direct.values():
            span = slice(len(order), len(order) + len(call.written))
            self._direct.append((call.op.apply_one, picker(call.reads), span))
            order += call.written
        place = {slot: position for position, slot in enumerate(order)}
        self._width = len(order)
        self._places = np.array([[place[slot] for own in slots.values() for slot in own]], np.intp)
        ends = pairwise(accumulate(map(len, slots.values()), initial=0))
        self._spans = [(node, np.s_[:, a:b]) for node, (a, b) in zip(slots, ends, strict=True)]

    def __call__(self, record: Mapping[str, Any], context: Context) -> Features:
        slots = self._program.run(record, context)
        values = np.empty(self._width)
        values[: self._picked] = np.fromiter(self._pick(slots), np.float64, self._picked)
        for apply, pick, span in self._direct:
            values[span] = apply(pick(slots), context)
        values.clip(-LARGEST_FEATURE, LARGEST_FEATURE, out=values)
        row = values.astype(np.float32).take(self._places)
        return {node: row[span] for node, span in self._spans}
