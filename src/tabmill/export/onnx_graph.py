"""An exported model as an ONNX graph of standard operators, in double precision."""

import json
from functools import cache
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tabmill import __version__
from tabmill.core.names import unused_name
from tabmill.export.expression import Expr, P, walk
from tabmill.export.keys import Match, PlainKey, Steps
from tabmill.export.program import Exported, TreeArrays

OPSETS, IR_VERSION, ML = {"": 21, "ai.onnx.ml": 5}, 10, "ai.onnx.ml"
AT_MOST, IS_MEMBER = 0, 6
"""Modes of a `TreeEnsemble`'s nodes."""

OPERATORS = {
    **{P.ADD: "Add", P.SUBTRACT: "Sub", P.MULTIPLY: "Mul", P.DIVIDE: "Div", P.POWER: "Pow"},
    **{P.MAXIMUM: "Max", P.MINIMUM: "Min", P.ABS: "Abs", P.EXP: "Exp", P.LOG: "Log"},
    **{P.SQRT: "Sqrt", P.SIN: "Sin", P.TANH: "Tanh", P.FLOOR: "Floor", P.WHERE: "Where"},
    **{P.LESS: "Less", P.AT_MOST: "LessOrEqual", P.EQUAL: "Equal", P.IS_MISSING: "IsNaN"},
    **{P.AND: "And", P.OR: "Or"},
}


def onnx_bytes(exported: Exported) -> bytes:
    graph = _Graph(exported)
    inputs = [
        helper.make_tensor_value_info(
            own.name, TensorProto.STRING if own.is_text else TensorProto.DOUBLE, ["rows", 1]
        )
        for own in (node.data for node in exported.inputs)
    ]
    outputs = graph.outputs()
    model = helper.make_model(
        helper.make_graph(graph.nodes, "tabmill", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="tabmill",
        producer_version=__version__,
        doc_string=exported.title,
    )
    types = {node.data.name: node.data.type.value for node in exported.inputs}
    facts = {"classes": exported.classes, "inputs": types}
    helper.set_model_props(model, {key: json.dumps(value) for key, value in facts.items()})
    return model.SerializeToString()


class _Graph:
    def __init__(self, exported: Exported) -> None:
        self._exported = exported
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._taken = {node.data.name.casefold() for node in exported.inputs}
        self._fresh = (unused_name(f"t{number}", self._taken) for number in count())
        self._names: dict[Expr, str] = {}
        self._position = cache(self._find_position)
        self._rows = cache(self._zero_for_each_row)
        conditions = [condition for condition, _ in exported.choices]
        for node in walk([exported.predicted, *conditions]):
            self._names[node] = self._write(node)

    def outputs(self) -> list[Any]:
        exported, classes = self._exported, self._exported.classes
        predicted = self._in_full(exported.predicted)
        if not classes:
            return [self._output("prediction", self._flat(predicted), TensorProto.DOUBLE)]
        chosen = self._constant([[exported.otherwise]], np.int64)
        for condition, place in reversed(exported.choices):
            own = self._constant(place, np.int64)
            chosen = self._add("Where", self._names[condition], own, chosen)
        chosen = self._add("Add", chosen, self._add("Cast", self._rows(), to=TensorProto.INT64))
        labels = self._constant(classes, object if isinstance(classes[0], str) else None)
        kind = self.constants[-1].data_type
        return [
            self._output("prediction", self._add("Gather", labels, self._flat(chosen)), kind),
            self._output("probabilities", predicted, TensorProto.DOUBLE, len(classes)),
        ]

    def _output(self, name: str, value: str, kind: int, *more: int) -> Any:
        name = unused_name(name, self._taken)
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        return helper.make_tensor_value_info(name, kind, ["rows", *more])

    def _add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = next(self._fresh)
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def _constant(self, values: Any, dtype: Any = np.float64) -> str:
        name = next(self._fresh)
        self.constants.append(numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def _flat(self, column: str) -> str:
        return self._add("Squeeze", column, self._constant([1], np.int64))

    def _zero_for_each_row(self) -> str:
        shape = self._add("Shape", self._exported.inputs[0].data.name)
        return self._add("ConstantOfShape", shape, value=numpy_helper.from_array(np.zeros(1)))

    def _in_full(self, node: Expr) -> str:
        """With a row for each input row, even if it follows from constants alone."""
        has_rows = any(own.primitive is P.INPUT for own in walk([node]))
        return self._names[node] if has_rows else self._add("Add", self._names[node], self._rows())

    def _write(self, node: Expr) -> str:
        args, data = [self._names[arg] for arg in node.args], node.data
        match node.primitive:
            case P.INPUT:
                return data.name
            case P.CONSTANT:
                return self._constant(data[None])
            case P.SINGLE:
                single = self._add("Cast", *args, to=TensorProto.FLOAT)
                return self._add("Cast", single, to=TensorProto.DOUBLE)
            case P.COALESCE:
                return self._add("Where", self._add("IsNaN", args[0]), args[1], args[0])
            case P.STACK:
                return self._add("Concat", *map(self._in_full, node.args), axis=1)
            case P.TAKE:
                return self._add("Gather", *args, self._constant(data, np.int64), axis=1)
            case P.PRODUCT:
                return self._add("MatMul", *args, self._constant(data))
            case P.GREATEST:
                return self._add("ReduceMax", *args, self._constant([1], np.int64))
            case P.LOOKUP:
                return self._add("Gather", self._constant(data[1]), self._position(data[0]))
            case P.TREES:
                return self._add("TreeEnsemble", *args, domain=ML, **_ensemble(data, node.width))
        return self._add(OPERATORS[node.primitive], *args)

    def _find_position(self, key: PlainKey) -> str:
        value = self._flat(self._names[key.value])
        if isinstance(key, Match) and key.is_text:
            other = len(key.known)
            places = {"values_int64s": [*range(other), other + 1], "default_int64": other}
            return self._add(
                "LabelEncoder", value, domain=ML, keys_strings=[*key.known, ""], **places
            )
        if isinstance(key, Steps):
            found, missing = self._reached(value, key.edges), len(key.edges) + 1
        else:
            assert isinstance(key, Match)
            other, missing = len(key.known), len(key.known) + 1
            found = self._reached(value, key.known[1:])
            nearest = self._add("Gather", self._constant([*key.known, np.nan]), found)
            is_known = self._add("Equal", value, nearest)
            found = self._add("Where", is_known, found, self._constant(other, np.int64))
        is_missing = self._add("IsNaN", value)
        return self._add("Where", is_missing, self._constant(missing, np.int64), found)

    def _reached(self, value: str, edges: Any) -> str:
        """How many of the edges, by a binary search, which needs little memory."""
        bits = max(len(edges).bit_length(), 1)
        padded = np.full(2**bits, np.nan)
        padded[1 : len(edges) + 1] = edges
        table, found = self._constant(padded), self._constant([0], np.int64)
        for bit in reversed(range(bits)):
            further = self._add("Add", found, self._constant(2**bit, np.int64))
            reaches = self._add("GreaterOrEqual", value, self._add("Gather", table, further))
            found = self._add("Where", reaches, further, found)
        return found


def _ensemble(trees: TreeArrays, width: int) -> dict[str, Any]:
    # A root must be a split, so a tree of one leaf gets one whose sides are both that leaf.
    stumps, splits = trees.roots[trees.roots < 0], len(trees.feature)
    roots = trees.roots.copy()
    roots[roots < 0] = splits + np.arange(len(stumps))
    children = np.vstack([trees.children, np.column_stack([stumps, stumps])])
    feature, threshold, gaps_left = (
        np.pad(own, (0, len(stumps))) for own in (trees.feature, trees.threshold, trees.gaps_left)
    )
    modes = np.full(len(feature), AT_MOST, np.uint8)
    modes[list(trees.levels)] = IS_MEMBER
    attributes = {
        "n_targets": width,
        "tree_roots": roots.tolist(),
        "nodes_featureids": feature.tolist(),
        "nodes_splits": numpy_helper.from_array(threshold),
        "nodes_modes": numpy_helper.from_array(modes),
        "nodes_missing_value_tracks_true": gaps_left.astype(int).tolist(),
        "leaf_targetids": trees.leaf_outputs.tolist(),
        "leaf_weights": numpy_helper.from_array(trees.values),
    }
    for side, own in zip(("true", "false"), children.T, strict=True):
        attributes[f"nodes_{side}nodeids"] = np.where(own < 0, ~own, own).tolist()
        attributes[f"nodes_{side}leafs"] = (own < 0).astype(int).tolist()
    if trees.levels:
        members = [np.append(trees.levels[split], np.nan) for split in sorted(trees.levels)]
        attributes["membership_values"] = numpy_helper.from_array(np.concatenate(members))
    return attributes
