"""A model that is one scorecard, and its card."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from tabmill.kinds import AS_LEVELS
from tabmill.learners.predictors.points import Points
from tabmill.plan.ops.evidence import Evidence
from tabmill.plan.plan import Plan
from tabmill.scoring.tree import Member, Node

BASE = "(base)"
SCHEMA = {
    **{"column": pl.String, "bin": pl.String, "rows": pl.Int64},
    **{"rate": pl.Float64, "woe": pl.Float64, "points": pl.Int64, "iv": pl.Float64},
}


class Card(NamedTuple):
    member: Member
    points: Points

    @classmethod
    def of(cls, tree: Node) -> "Card | None":
        """None unless the points alone give the prediction."""
        if isinstance(tree, Member) and isinstance(tree.predictor, Points):
            return cls(tree, tree.predictor)
        return None

    def trimmed(self) -> Member:
        """Without the columns that have no points, which scoring then does not ask for."""
        (plan,), used = self.member.plans, [bool(own.any()) for _, _, own in self._columns()]
        if not any(used):
            return self.member
        kept = plan.pruned(name for name, own in zip(plan.outputs, used, strict=True) if own)
        points = replace(self.points, weights=self.points.weights[used])
        return Member((kept,), points, self.member.typical[used])

    def _columns(self) -> list[tuple[str, Evidence, np.ndarray]]:
        (plan,) = self.member.plans
        ops = {op.outputs[0]: cast(Evidence, op) for op in plan.ops}
        return [
            (own_name(plan, name), ops[name], self.points.of_feature(place, ops[name].woe))
            for place, name in enumerate(plan.outputs)
        ]

    def table(self) -> pl.DataFrame:
        """The base, and then each column's bins, the column with the most information first."""
        columns = sorted(self._columns(), key=lambda column: -column[1].information)
        first = columns[0][1]
        rate = float(np.nansum(first.rows * first.rates) / first.rows.sum())
        rows: list[tuple] = [(BASE, "", first.rows.sum(), rate, None, self.points.base, None)]
        for name, op, points in columns:
            bins = zip(op.labels, op.rows, op.rates, op.woe, points.astype(int), strict=True)
            rows += [(name, *own, op.information) for own in bins]
        return pl.DataFrame(rows, SCHEMA, orient="row").fill_nan(None)


def own_name(plan: Plan, feature: str) -> str:
    """A feature's name, without the mark of a stand-in for a column's levels."""
    (source, *_) = plan.sources[feature] or (feature,)
    return source if feature == source + AS_LEVELS else feature
