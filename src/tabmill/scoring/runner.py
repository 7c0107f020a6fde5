"""Runs a model tree on cleaned rows."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tabmill.parallel import each, thread_count
from tabmill.plan.context import Context
from tabmill.plan.program import Program
from tabmill.plan.table import LARGEST_FEATURE, Table
from tabmill.scoring.tree import Features, Node

CELLS_IN_A_CHUNK = 8_000_000
MOST_ROWS_IN_A_CHUNK = 50_000


class Runner:
    def __init__(self, tree: Node) -> None:
        self.tree = tree
        self.plans = tree.all_plans()
        self.program = Program(self.plans)

    def features(self, table: Table, context: Context) -> Features:
        outputs = self.program.run(table, context)
        return {
            plan: output.matrix(np.float32, sparse=True)
            for plan, output in zip(self.plans, outputs, strict=True)
        }

    def chunks(self, table: Table) -> Iterator[Table]:
        """Slices of the table whose features fit in a modest amount of memory."""
        width = min(sum(len(plan.outputs) for plan in self.plans), 2_000)
        size = min(MOST_ROWS_IN_A_CHUNK, CELLS_IN_A_CHUNK // max(width, 1) // thread_count())
        needed = table.select(self.program.inputs)
        if table.height <= size:
            yield needed
            return
        for start in range(0, table.height, size):
            yield needed.take(slice(start, start + size))

    def predict(self, table: Table, context: Context) -> np.ndarray:
        def scored(chunk: Table) -> np.ndarray:
            return self.tree.predict(self.features(chunk, context))

        return np.concatenate(each(scored, list(self.chunks(table)), table.height))

    def predict_one(self, record: Mapping[str, Any], context: Context) -> np.ndarray:
        slots = self.program.run_one(record, context)
        features = {
            plan: np.array([[slots[slot] for slot in result.values()]], dtype=np.float64)
            .clip(-LARGEST_FEATURE, LARGEST_FEATURE)
            .astype(np.float32)
            for plan, result in zip(self.plans, self.program.results, strict=True)
        }
        return self.tree.predict(features)
