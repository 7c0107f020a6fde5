"""The gains table: rows in ten bands, from the highest predictions to the lowest."""

import numpy as np

from tabmill.core.statistics import quantile_edges
from tabmill.facts.scores import GainsRow

BANDS = 10


def gains_table(
    target: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None, scale: float = 1.0
) -> list[GainsRow]:
    """Equal predictions share a band. Each row stands for `scale`. Several classes have none."""
    if predicted.shape[1] > 1 or not len(target):
        return []
    scores, weights = predicted[:, 0], np.ones(len(target)) if weights is None else weights
    ranks = quantile_edges(np.sort(-scores), BANDS, tops=True).searchsorted(-scores)
    total, rows, taken, found = weights @ target or np.nan, list[GainsRow](), 0.0, 0.0
    for rank in np.unique(ranks):
        inside = ranks == rank
        own = weights[inside] / weights[inside].sum()
        taken += weights[inside].sum() / weights.sum()
        found += weights[inside] @ target[inside] / total
        rows.append(
            {
                "band": len(rows) + 1,
                "rows": round(scale * inside.sum()),
                "lowest": float(scores[inside].min()),
                "expected": float(own @ scores[inside]),
                "actual": float(own @ target[inside]),
                "captured": float(found),
                "lift": float(found / taken),
            }
        )
    return rows
