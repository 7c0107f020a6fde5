"""Describes a model in primitives, once, for every writer."""

from functools import cache

from tabmill.core.display import visible
from tabmill.core.links import through_link
from tabmill.export.expression import Expr, P, stack, traced, where
from tabmill.export.lowering.columns import Column, Date, Number, Text
from tabmill.export.lowering.features import Features, total
from tabmill.export.lowering.ops import lower_op, only_in_onnx
from tabmill.export.lowering.predictors import lower_predictor
from tabmill.export.lowering.terms import sum_of
from tabmill.export.program import Exported, Input, InputType, Term
from tabmill.export.refusal import Unportable
from tabmill.kinds import Kind
from tabmill.plan.program import Call
from tabmill.schema.runtime.parse import Parse
from tabmill.schema.runtime.parse_number import ParseNumber
from tabmill.scoring import tree
from tabmill.scoring.scorecard import own_name
from tabmill.scoring.scorer import Scorer

TYPE_OF_A_KIND = {
    Kind.NUMBER: InputType.NUMBER,
    Kind.BOOLEAN: InputType.BOOLEAN,
    Kind.DATE: InputType.DATE,
}


def lower(scorer: Scorer) -> Exported:
    lowering, target = _Lowering(scorer), scorer.target
    predicted = lowering.node(scorer.tree)
    exported = Exported(
        lowering.inputs,
        predicted,
        target.classes,
        terms=lowering.terms,
        too_wide_for_sql=lowering.too_wide_for_sql,
        taken=frozenset([*scorer.kinds, *scorer.reading.outputs, target.name]),
        title=f"Predicts {visible(target.name)}.",
    )
    if scorer.card:
        exported.points = sum_of(lowering.terms)
    if scorer.threshold is not None:
        predicted.named("probability")
        both = [1 - predicted, predicted]
        exported.predicted = stack(both if target.positive else both[::-1])
        exported.choices = [(predicted >= scorer.threshold, target.positive)]
        exported.otherwise = 1 - target.positive
    elif target.classes:
        greatest, last = predicted.named("probability").max(), predicted.width - 1
        exported.choices = [(predicted[:, [code]] >= greatest, code) for code in range(last)]
        exported.otherwise = last
    return exported


def input_types(scorer: Scorer) -> dict[str, InputType]:
    """Of the cleaned columns that the tree reads."""
    inputs = scorer.runner.program.inputs
    reading, types = scorer.reading.pruned(inputs), dict[str, InputType]()
    if any(op.reads_side for op in reading.ops):
        raise Unportable(
            "a related table or a history",
            cure="Make one table of its features, and train on that with --portable",
        )
    for op in reading.ops:
        if isinstance(op, Parse):
            types |= {
                name: TYPE_OF_A_KIND.get(kind, InputType.TEXT)
                for name, kind in zip(op.outputs, op.kinds, strict=True)
            }
        if isinstance(op, ParseNumber):
            types[op.source] = InputType.NUMBER
    return {name: types[name] for name in inputs}


class _Lowering:
    def __init__(self, scorer: Scorer) -> None:
        self._runner = scorer.runner
        self.inputs = [
            Expr(P.INPUT, data=Input(name, kind), complete=False).named(name)
            for name, kind in input_types(scorer).items()
        ]
        self._columns = dict(enumerate(map(_column_of, self.inputs)))
        calls = (call for stage in self._runner.program.stages for call in stage)
        self._calls: dict[int, Call] = {slot: call for call in calls for slot in call.written}
        self.terms: list[Term] = []
        self.too_wide_for_sql: list[str] = []
        self.node = cache(self._node)

    def _column(self, slot: int) -> Column:
        if slot not in self._columns:
            call = self._calls[slot]
            made = lower_op(call.op, [self._column(read) for read in call.reads])
            self._columns.update(zip(call.written, made, strict=True))
            self.too_wide_for_sql += filter(None, [only_in_onnx(call.op)])
        return self._columns[slot]

    def _features(self, node: tree.Node) -> Features:
        slots = self._runner.slots[node]
        names = [own_name(plan, name) for plan in node.own_plans() for name in plan.outputs]
        return Features(names, lambda position: self._column(slots[position]))

    def _node(self, node: tree.Node) -> Expr:
        match node:
            case tree.Member(predictor=predictor):
                raw = lower_predictor(predictor, self._features(node), self.terms)
                name = "estimate" if predictor.link == "identity" else "log odds"
                raw = raw if raw.is_shown else raw.named(name, shown=True)
                return traced(through_link, predictor.link, raw)
            case tree.Blend():
                parts = [w * self.node(p) for p, w in zip(node.parts, node.weights, strict=True)]
                return total(parts, parts[0].width).named("blend")
            case tree.Route():
                choice, found = self._features(node).matrix(), self.node(node.parts[0])
                for position, part in enumerate(node.parts[1:], 1):
                    found = where(choice == position, self.node(part), found)
                return found
            case tree.Adjustment():
                return traced(node.adjust, self.node(node.part))
            case tree.Offset():
                shifts = self._features(node).matrix()
                return traced(tree.offset, self.node(node.part), shifts, node.link)
        raise Unportable(type(node).__name__)


def _column_of(given: Expr) -> Column:
    match given.data.type:
        case InputType.TEXT:
            return Text(given)
        case InputType.DATE:
            return Date(given)
    return Number(given, given.data.type is InputType.BOOLEAN)
