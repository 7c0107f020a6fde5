"""The names and the order of a step's outputs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from tabmill.core.errors import InputError, listed
from tabmill.plan.op import ColumnOp, Op, WideOp
from tabmill.steps.machinery.learned import Learned


class Namer:
    """Keeps outputs from overwriting a column or one another, by adding `_2`, `_3` and so on.

    An op may still write to a column that it was made from: that is how a column is replaced.
    """

    def __init__(self, columns: Iterable[str]) -> None:
        self.given = frozenset(columns)
        self.taken = set(self.given)

    def distinct(self, learned: Learned, *, chained: bool = False) -> Learned:
        """With `chained`, an op that reads an earlier output's name always means that output."""
        if self.claim_as_named(learned.ops):
            return learned
        renamed: dict[str, str] = {}
        behind: dict[str, frozenset[str]] = {}
        ops = []
        for op in learned.ops:
            inputs = tuple([renamed.get(name, name) for name in op.inputs])
            if not chained:
                pairs = zip(op.inputs, inputs, strict=True)
                inputs = tuple([old if old in self.given else new for old, new in pairs])
            own = frozenset(inputs).union(*[behind[name] for name in inputs if name in behind])
            outputs = self._claimed(op.outputs, own)
            behind.update(dict.fromkeys(outputs, own))
            if outputs != op.outputs:
                renamed.update(_changes(op.outputs, outputs))
            ops.append(_rewired(op, inputs, outputs))
        if all(new is old for new, old in zip(ops, learned.ops, strict=True)):
            return learned
        return _following(replace(learned, ops=ops), renamed, self.given)

    def claim_as_named(self, ops: Iterable[Op]) -> bool:
        """The usual case, in short: each op replaces its one input, or its names are free."""
        new: list[str] = []
        for op in ops:
            if len(outputs := op.outputs) != 1 or outputs != op.inputs:
                new += outputs
        if len(fresh := set(new)) < len(new) or not self.taken.isdisjoint(fresh):
            return False
        self.taken |= fresh
        return True

    def _claimed(self, wanted: tuple[str, ...], own: frozenset[str]) -> tuple[str, ...]:
        claimed: dict[str, None] = {}
        for stem in wanted:
            name, attempt = stem, 1
            while name in claimed or (name in self.taken and (attempt > 1 or name not in own)):
                attempt += 1
                name = f"{stem}_{attempt}"
            claimed[name] = None
        self.taken.update(claimed)
        return tuple(claimed)


def _changes(wanted: Sequence[str], claimed: Sequence[str]) -> dict[str, str]:
    first = dict(zip(reversed(wanted), reversed(claimed), strict=True))
    return {old: new for old, new in first.items() if old != new}


def _rewired(op: Op, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Op:
    if inputs == op.inputs and outputs == op.outputs:
        return op
    if isinstance(op, ColumnOp):
        return replace(op, source=inputs[0], output=outputs[0])
    if isinstance(op, WideOp):
        return replace(op, sources=inputs, names=outputs)
    clashes = [old for old, _ in _changes(op.inputs + op.outputs, inputs + outputs).items()]
    raise InputError(f"it would overwrite {listed(clashes)}. Rename that column first.")


def _following(learned: Learned, renamed: dict[str, str], given: frozenset[str]) -> Learned:
    def values() -> dict:
        return {renamed.get(n, n): column for n, column in learned.training_values().items()}

    return replace(
        learned,
        drop=[name if name in given else renamed.get(name, name) for name in learned.drop],
        values=values if learned.values else {},
        kinds={renamed.get(name, name): kind for name, kind in learned.kinds.items()},
    )


def arrange_outputs(
    columns: Collection[str], learned: Learned, replaced: Iterable[str]
) -> list[str]:
    """A step's outputs. A new one stands where its source stood if that is gone, or else last."""
    made = {name: None for op in learned.ops for name in op.outputs}
    gone = {name for name in (*learned.drop, *replaced) if name not in made or name not in columns}
    new = [name for name in made if name not in columns and name not in gone]
    if not (gone and new):
        return [name for name in columns if name not in gone] + new
    source: dict[str, str | None] = {}
    for op in learned.ops:
        for name, parents in zip(op.outputs, op.lineage(), strict=True):
            source[name] = source.get(parents[0], parents[0]) if parents else None
    heirs = defaultdict(list)
    for name in new:
        heirs[source[name] if source[name] in gone else None].append(name)
    kept = [out for name in columns for out in (heirs[name] if name in gone else [name])]
    return kept + heirs[None]
