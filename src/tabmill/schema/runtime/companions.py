"""A cleaned table holds units, offsets and sentinels in columns of their own. These count too."""

from dataclasses import replace

from tabmill.kinds import Kind
from tabmill.plan.op import Op
from tabmill.plan.plan import Plan
from tabmill.schema.runtime.parse import Parse
from tabmill.schema.runtime.parse_level import ParseBoolean, ParseLevel
from tabmill.schema.runtime.parse_number import ParseNumber


def companions_of(plan: Plan) -> frozenset[str]:
    made = (name for op in plan.ops if isinstance(op, Parse) for name in op.companions)
    return frozenset(made).intersection(plan.outputs)


def for_cleaned(plan: Plan) -> Plan:
    """The plan, reading its companions from the table in place of deriving them."""
    given = companions_of(plan)
    ops: list[Op] = []
    for op in plan.ops:
        if not isinstance(op, Parse) or given.isdisjoint(op.companions):
            ops.append(op)
            continue
        # Names are trimmed, so none starts with a space.
        unused = tuple(f" {name}" if name in given else name for name in op.companions)
        kinds = zip(op.companions, op.kinds[1:], strict=True)
        ops += [replace(op, companions=unused), *(_reader(*k) for k in kinds if k[0] in given)]
    return Plan((*plan.inputs, *sorted(given)), tuple(ops), plan.outputs)


def _reader(name: str, kind: Kind) -> Parse:
    if kind is Kind.CATEGORY:
        return ParseLevel(name, kind, [], expects_unseen=True)
    return ParseBoolean(name, kind) if kind is Kind.BOOLEAN else ParseNumber(name, kind)
