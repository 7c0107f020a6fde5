"""Finds a target that a few columns give together."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from tabmill.audit.leaks import as_argument
from tabmill.core.errors import listed
from tabmill.core.findings import Finding, FindingKind
from tabmill.core.sampling import sample_rows
from tabmill.facts.summary import Importance
from tabmill.facts.values import Number
from tabmill.kinds import Kind
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.matrices import standardise

MOST_ROWS, MOST_NUMBERS, MOST_TERMS = 2_000, 150, 6
EXACT = 0.999
NEARLY_PERFECT = {"r2": 0.98, "roc_auc": 0.995}
FEW_COLUMNS, NEARLY_ALL_IMPORTANCE = 4, 0.95


def check_computed_target(training: Training) -> list[Finding]:
    """A finding if the target is a weighted sum of a few columns, or their product or ratio."""
    if not training.has_numeric_target or training.target is None:
        return []
    names = [name for name in training.table if training.kinds[name] is Kind.NUMBER][:MOST_NUMBERS]
    rows = sample_rows(len(training.target), MOST_ROWS)
    values = training.table.select(names).take(rows).matrix()
    values = np.column_stack([values, training.target[rows]])
    for scaled in (values, np.log(np.where(values > 0, values, np.nan))):
        if len(terms := _terms(scaled)) > 1:
            return [
                _finding([names[at] for at in sorted(terms)], "give the target all but exactly")
            ]
    return []


def _terms(values: np.ndarray) -> list[int]:
    """The fewest columns whose weighted sum is the last one, if any do."""
    usable = np.flatnonzero(np.isfinite(values[:, :-1]).mean(axis=0) > 0.8)
    values = values[:, [*usable, -1]]
    values = standardise(values[np.isfinite(values).all(axis=1)])
    if not len(usable) or len(values) < 20 + 3 * len(usable):
        return []
    gram = values.T @ values / len(values)
    products, gram = gram[:-1, -1], gram[:-1, :-1] + 1e-9 * np.eye(len(usable))
    order = np.argsort(-np.abs(np.linalg.solve(gram, products)))
    for count in range(1, MOST_TERMS + 1):
        own = order[:count]
        if products[own] @ np.linalg.solve(gram[np.ix_(own, own)], products[own]) >= EXACT:
            return usable[own].tolist()
    return []


def check_few_columns(
    metrics: Mapping[str, Number], importance: Sequence[Importance], innocent: Collection[str]
) -> list[Finding]:
    """A finding if a model is nearly perfect and rests on a few columns, whatever their formula.

    One that rests on a key or a date, which are `innocent`, has found an entity or a trend.
    """
    if not any((metrics.get(name) or 0) >= least for name, least in NEARLY_PERFECT.items()):
        return []
    sizes = np.array([row["importance"] for row in importance]).clip(0)
    count = int(np.searchsorted(sizes.cumsum(), NEARLY_ALL_IMPORTANCE * sizes.sum())) + 1
    names = [row["column"] for row in importance[:count]]
    few = 1 < count <= FEW_COLUMNS and set(names).isdisjoint(innocent)
    return [_finding(names, "together predict the target almost perfectly")] if few else []


def _finding(names: Sequence[str], evidence: str) -> Finding:
    message = (
        f"{listed(names, MOST_TERMS)} {evidence}, so it may have been computed from them. They "
        "stayed. For one that is only known after the outcome, pass "
        f"--drop {as_argument(names[0])}."
    )
    return Finding(FindingKind.LEAK, names[0], message)
