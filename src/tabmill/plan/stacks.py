"""Runs like ops on many short columns at once, which spares a call for each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from tabmill.plan.op import Op
from tabmill.plan.table import (
    LONGEST_STACKED,
    Column,
    holds_plain_numbers,
    stack_floats,
)

Item = TypeVar("Item")

CELLS_STACKED = 2**18
"""Enough to share the cost of a call, and few enough to stay in the processor's cache."""

FEWEST_STACKED = 6
"""Fewer ops do not repay the copy that stacks their columns."""


def run_stacked(
    calls: Sequence[tuple[Op, tuple[int, ...], slice]], slots: list[Column], height: int
) -> list[Any]:
    """Fill the slots of those independent calls that can be stacked, and return the others."""
    if height > LONGEST_STACKED or len(calls) < FEWEST_STACKED:
        return list(calls)
    by_type, done = defaultdict[Any, list[Any]](list), list[Any]()
    for call in calls:
        by_type[type(call[0])].append(call)
    for kind, alike in by_type.items():
        if len(alike) < FEWEST_STACKED or "apply_stacked" not in vars(kind):
            continue
        able = [c for c in alike if c.op.can_stack and holds_plain_numbers(slots[c.reads[0]])]
        for some in in_batches(able, height):
            values = stack_floats([slots[call.reads[0]] for call in some])
            made = kind.apply_stacked([call.op for call in some], values)
            for call, column in zip(some, made, strict=True):
                slots[call.writes.start] = column
        done += able
    if len(done) == len(calls):
        return []
    stacked = set(map(id, done))
    return [call for call in calls if id(call) not in stacked]


def in_batches(columns: Sequence[Item], height: int) -> Iterator[Sequence[Item]]:
    """As many columns at a time as fit the processor's cache."""
    count = max(CELLS_STACKED // max(height, 1), 1)
    return (columns[start : start + count] for start in range(0, len(columns), count))
