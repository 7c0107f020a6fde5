"""Values for a model's inputs, from its own ranges, thresholds and levels."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from tabmill.audit.drift import Reference
from tabmill.export.expression import Expr, P, walk
from tabmill.export.keys import Steps
from tabmill.export.program import Exported, InputType
from tabmill.plan.table import LARGEST_FEATURE

ROWS, MISSING_SHARE, SPECIAL_SHARE = 100, 0.08, 0.5
UNSEEN_LEVEL = 'it\'s nöt a "level"'
USUAL_RANGES = {InputType.DATE: (0, 2e9), InputType.NUMBER: (0, 100)}


def special_values(exported: Exported) -> dict[Expr, list[Any]]:
    """For each input, the levels, edges and thresholds with which it is compared as it is."""
    found: dict[Expr, list[Any]] = defaultdict(list)
    for node in walk([exported.predicted]):
        if node.primitive is P.LOOKUP:
            key = node.data[0]
            found[_origin(key.value)].append(key.edges if isinstance(key, Steps) else key.known)
        elif node.primitive is P.TREES:
            (given,), trees = node.args, node.data
            for place, column in enumerate(given.args if given.primitive is P.STACK else [given]):
                found[_origin(column)].append(trees.threshold[trees.feature == place])
    return {node: sorted({x for own in found[node] for x in own}) for node in exported.inputs}


def _origin(node: Expr) -> Expr:
    return _origin(node.args[0]) if node.primitive in (P.SINGLE, P.COALESCE) else node


def generated_column(
    node: Expr, special: list[Any], reference: Reference, rng: np.random.Generator
) -> pl.Series:
    name, kind = node.data
    if kind is InputType.TEXT:
        common = np.array([*reference.levels.get(name, ()), UNSEEN_LEVEL], object)
        usual = rng.choice(common, ROWS)
    elif kind is InputType.BOOLEAN:
        usual, special = rng.integers(2, size=ROWS).astype(float), []
    else:
        deciles = usual_values(node, reference)
        usual = np.quantile(deciles, rng.random(ROWS))
        special = [*(own for own in special if abs(own) < LARGEST_FEATURE), *deciles]
    if special:
        drawn = rng.choice(np.array(special, usual.dtype), ROWS)
        usual = np.where(rng.random(ROWS) < SPECIAL_SHARE, drawn, usual)
    values = pl.Series(usual.tolist(), dtype=pl.String if node.data.is_text else pl.Float64)
    values = values.round() if kind is InputType.DATE else values
    return values.scatter(np.flatnonzero(rng.random(ROWS) < MISSING_SHARE), None)


def usual_values(node: Expr, reference: Reference) -> list[float]:
    """The deciles of a number, or of a date in seconds."""
    name, kind = node.data
    unit = 1e-6 if kind is InputType.DATE else 1
    return [unit * cut for cut in reference.cuts.get(name, ())] or list(USUAL_RANGES[kind])
