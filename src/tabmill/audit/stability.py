"""The population stability index (PSI): how far a column, or the score, has moved from training."""

import numpy as np
import polars as pl

from tabmill.audit.drift import DriftCounter, Reference, build_reference
from tabmill.kinds import Kind
from tabmill.plan.table import Table

SCORE = "score"
SMALLEST_BIN = 0.04
"""A smaller share of the training rows joins the next bin."""

HALF_A_ROW = 0.5
UNSTABLE = 0.25
BY_CHANCE = 30.0
"""Over the rows, a PSI that chance passes under once in a thousand times with ten bins."""


def as_scores(predicted: np.ndarray) -> Table:
    """The number, or the probability; of several classes, that of the likeliest."""
    # Rounded, a score that recurs falls on the same side of a cut however it was added up.
    scores = predicted.max(axis=1).astype(np.float32).astype(np.float64)
    return Table({SCORE: pl.Series(scores)}, len(scores))


def score_reference(predicted: np.ndarray) -> Reference:
    return build_reference(as_scores(predicted), {SCORE: Kind.NUMBER})


def stability(counter: DriftCounter) -> dict[str, float]:
    """Each column's PSI, over its deciles or common levels in training, and its missing cells."""
    known, found = counter.reference, {}
    for name, now in counter.counts.items():
        before = np.array(known.counts[name], np.float64)
        before *= (known.rows - known.missing[name]) / max(before.sum(), 1)
        if name in known.cuts:
            starts = _starts(before / before.sum())
            before, now = np.add.reduceat(before, starts), np.add.reduceat(now, starts)
        counts = np.array([[*before, known.missing[name]], [*now, counter.missing[name]]])
        counts = np.maximum(counts[:, counts.any(axis=0)], HALF_A_ROW)
        old, new = counts / counts.sum(axis=1, keepdims=True)
        found[name] = float((new - old) @ np.log(new / old))
    return found


def is_unstable(psi: float, counter: DriftCounter) -> bool:
    return psi > max(UNSTABLE, BY_CHANCE * (1 / counter.rows + 1 / counter.reference.rows))


def _starts(shares: np.ndarray) -> list[int]:
    """Where bins start, among the counts below, at and above each cut. A bin ends at a cut."""
    running, starts = np.append(0, shares.cumsum()), [0]
    for end in range(2, len(shares), 2):
        if min(running[end] - running[starts[-1]], 1 - running[end]) >= SMALLEST_BIN:
            starts.append(end)
    return starts
