"""How much each of the user's columns adds to each prediction."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tabmill.core.links import through_link
from tabmill.core.parallel import each, one_blas_thread
from tabmill.learners.predictors.base import Contributions
from tabmill.plan.context import Context
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.scoring.scorer import Scorer
from tabmill.scoring.tree import Adjustment, Blend, Features, Member, Node, Route, Shifted

if TYPE_CHECKING:
    from scipy.sparse import csr_array

CELLS_IN_A_PIECE = 2_000_000
MOST_ROWS_IN_A_PIECE = 1_024
MOST_DENSE_FEATURES = 5_000
TIMES_DEARER_THAN_SCORING = 100
STEPS_AMONG_CLASSES = 8
LEAST_STEP = 1e-8


def contributions(
    scorer: Scorer, table: Table, context: Context, outputs: np.ndarray | None = None
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each row's base, and what each column adds to it to reach the prediction.

    `table` is what `scorer.reading` made. With several classes, `outputs` picks each row's class.
    """
    explainer = _Explainer(scorer)
    scorer.runner.expect(table.height, explain=True)
    picked = np.zeros(table.height, np.intp) if outputs is None else outputs
    base, values = np.empty(table.height), np.empty((len(explainer.columns), table.height))
    size = explainer.rows_in_a_piece(scorer.target.width)

    def explain(features: Features, first: int, start: int) -> None:
        own = {node: matrix[start : start + size] for node, matrix in features.items()}
        predicted = scorer.tree.predict(own)
        found = explainer.explain_node(scorer.tree, own)
        rows = slice(first + start, first + start + len(predicted))
        wanted = (np.arange(len(predicted)), picked[rows])
        base[rows], values.T[rows] = _make_additive(
            found.base[wanted], found.values[wanted], predicted[wanted]
        )

    first = 0
    with one_blas_thread:
        for chunk in scorer.runner.chunks(table):
            work = partial(explain, scorer.runner.features(chunk, context), first)
            each(work, range(0, chunk.height, size), chunk.height * TIMES_DEARER_THAN_SCORING)
            first += chunk.height
    return base, dict(zip(explainer.columns, values, strict=True))


def origins(plan: Plan) -> dict[str, tuple[str, ...]]:
    """The inputs behind each output. What a related table or a history gave stands for itself."""
    joins = {op: None for op in plan.ops if op.reads_side}
    if not joins:
        return plan.sources
    joined = tuple(name for op in joins for name in op.outputs)
    others = tuple(op for op in plan.ops if op not in joins)
    return Plan(plan.inputs + joined, others, plan.outputs).sources


class _Explainer:
    """Explains each node of a tree in the same columns, for every output at once."""

    def __init__(self, scorer: Scorer) -> None:
        self.tree = scorer.tree
        self.read_from = origins(scorer.reading)
        self.columns = {name: position for position, name in enumerate(scorer.reading.inputs)}
        self.behind = {plan: self._columns_behind(plan) for plan in scorer.runner.plans}
        members = [node for node in self.tree.walk() if isinstance(node, Member)]
        self.shares = {member: self._shares(member.plans) for member in members}

    def _columns_behind(self, plan: Plan) -> list[list[int]]:
        """For each output, the positions of its columns. A name new to `columns` joins them."""
        sources = origins(plan)
        positions = {}
        for inputs in dict.fromkeys(sources.values()):
            names = dict.fromkeys(root for n in inputs for root in self.read_from.get(n, (n,)))
            positions[inputs] = [self.columns.setdefault(n, len(self.columns)) for n in names]
        return [positions[sources[name]] for name in plan.outputs]

    def _shares(self, plans: Sequence[Plan]) -> "csr_array":
        """A row for each feature, split equally among its columns."""
        from scipy.sparse import csr_array

        behind = [positions for plan in plans for positions in self.behind[plan]]
        counts = np.array([len(positions) for positions in behind], np.intp)
        columns = np.array([position for positions in behind for position in positions], np.intp)
        starts = np.append(0, counts.cumsum())
        shape = (len(behind), len(self.columns))
        return csr_array((1 / counts.repeat(counts), columns, starts), shape=shape)

    def rows_in_a_piece(self, width: int) -> int:
        widest = max(min(len(member.typical), MOST_DENSE_FEATURES) for member in self.shares)
        cells = width * max(widest, len(self.columns), width)
        return min(max(CELLS_IN_A_PIECE // cells, 1), MOST_ROWS_IN_A_PIECE)

    def explain_node(self, node: Node, features: Features) -> Contributions:
        match node:
            case Member():
                return self._member(node, features)
            case Blend():
                return self._blend(node, features)
            case Route():
                return self._route(node, features)
            case Adjustment():
                return _pass_through(node.adjust, self.explain_node(node.part, features))
            case Shifted():
                return self._shifted(node, features)
        raise TypeError(f"No way is known to explain a {type(node).__name__}.")

    def _member(self, member: Member, features: Features) -> Contributions:
        predictor, matrix = member.predictor, features[member]
        raw = predictor.pooled_contributions(matrix, member.typical, self.shares[member])
        if predictor.link == "identity":
            return raw
        return _pass_through(partial(through_link, predictor.link), raw)

    def _blend(self, blend: Blend, features: Features) -> Contributions:
        base, values = np.zeros(()), np.zeros(())
        for part, weight in zip(blend.parts, blend.weights, strict=True):
            found = self.explain_node(part, features)
            base, values = base + weight * found.base, values + weight * found.values
        return Contributions(base, values)

    def _route(self, route: Route, features: Features) -> Contributions:
        """A row is measured from the base of its own segment."""
        pieces = [
            (rows, *self.explain_node(part, own)) for part, rows, own in route.split(features)
        ]
        rows, base, values = map(np.concatenate, zip(*pieces, strict=True))
        order = rows.argsort()
        return Contributions(base[order], values[order])

    def _shifted(self, node: Shifted, features: Features) -> Contributions:
        base, values = node.carry_over(self.explain_node(node.part, features), features)
        rest = node.predict(features) - base - values.sum(axis=2)
        columns = self.behind[node.plan][0]
        values[:, :, columns] += rest[:, :, None] / len(columns)
        return Contributions(base, values)


def _pass_through(
    change: Callable[[np.ndarray], np.ndarray], found: Contributions
) -> Contributions:
    """Contributions to a smooth function of the outputs.

    It walks from the base to the prediction one output at a time, and scales the contributions
    to each output by the function's mean slope on the way. Where they cancel, that is the slope
    at the base.
    """
    rows, width = found.base.shape
    steps = STEPS_AMONG_CLASSES if width > 1 else 1
    distances = found.values.sum(axis=2)
    distances[np.abs(distances) < LEAST_STEP] = LEAST_STEP
    point, rises = found.base.copy(), np.zeros((rows, width, width))
    base = before = change(found.base)
    for step in range(steps):
        for output in reversed(range(width)) if step % 2 else range(width):
            point[:, output] += distances[:, output] / steps
            after = change(point)
            rises[:, :, output] += after - before
            before = after
    return Contributions(base, (rises / distances[:, None]) @ found.values)


def _make_additive(
    base: np.ndarray, values: np.ndarray, predicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Spreads what rounding left over in proportion to the contributions, or moves the base."""
    sizes = np.abs(values)
    totals = sizes.sum(axis=1, keepdims=True)
    left_over = (predicted - base - values.sum(axis=1))[:, None]
    values = values + left_over * np.divide(sizes, totals, out=sizes, where=totals > 0)
    return np.where(totals[:, 0] > 0, base, predicted), values
