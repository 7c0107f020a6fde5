"""Judges each column that may give the answer away against what the others can tell."""

from collections.abc import Callable, Collection, Sequence
from enum import Enum
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.audit.suspects import LeakKind, Suspect, find_suspects
from tabmill.audit.univariate import UnivariateScorer, chance_level
from tabmill.core.errors import listed, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.core.tasks import BINARY, Task
from tabmill.plan.table import Table
from tabmill.steps.machinery.training import Training

TIMES_THE_ERROR = 3
UNSURE_ROWS = 5
"""On a small table a nearly perfect score is unsure by about this many rows."""

EASY_CLASS = 0.95
"""The AUC from which the other columns tell a class well enough to make a suspect plausible."""

MOST_COMPARISONS = 8

ScoreOf = Callable[[Sequence[str], int | None], float]
"""Validates a quick model of these columns: on the target, or on one class against the rest."""


class ReasonToKeep(Enum):
    """Why a suspect column stays. Each value completes "It stayed, because"."""

    ONLY_COLUMN = "there is no other column"
    ONLY_SIGNAL = "there is no other signal"
    EASY_TASK = "the task looks easy"
    USER_KEPT = "you passed --keep"


class LeakVerdict(NamedTuple):
    """The columns to leave out of the model, and a finding on each suspect."""

    set_aside: list[str]
    findings: list[Finding]


def judge_leaks(
    training: Training,
    score_of: ScoreOf,
    roots: Callable[[str], Sequence[str]],
    kept: Collection[str] = (),
    above_suspicion: Collection[str | None] = (),
) -> LeakVerdict:
    """Each suspect is compared with the columns that are none, and the weaker ones that stayed.

    `roots` gives the user's columns behind a column. A leak taints all that share one with it.
    """
    assert training.target is not None and training.task is not None
    table, task = training.table, training.task
    scorer = UnivariateScorer(table, training.target, task, training.groups)
    kinds = {name: training.kinds[name] for name in table if name not in above_suspicion}
    suspects = find_suspects(scorer, kinds, task)
    strongest = {tuple(roots(suspect.column)[-1:]): suspect for suspect in suspects}
    suspects = [suspect for suspect in suspects if suspect in strongest.values()]

    def untainted(by: Sequence[Suspect]) -> tuple[str, ...]:
        tainted = {root for suspect in by for root in roots(suspect.column)}
        return tuple(name for name in table if tainted.isdisjoint(roots(name)))

    @cache
    def without(rest: tuple[str, ...], code: int | None) -> float:
        return score_of(rest, code) if rest else task.chance_skill

    gone: list[Suspect] = []
    by_finding: dict[tuple[str, ReasonToKeep | None], list[str]] = {}
    rest = untainted(suspects)
    for place, suspect in enumerate(suspects):
        if place < MOST_COMPARISONS:
            rest = untainted(gone + suspects[place:])
        code = suspect.settled_class if without.cache_info().currsize < MOST_COMPARISONS else None
        others = without(rest, code)
        why = _why_it_stays(suspect, others, training, alone=not untainted([*gone, suspect]))
        if why is None and suspect.column in kept:
            why = ReasonToKeep.USER_KEPT
        if why is None:
            gone.append(suspect)
        if suspect.leak_kind is not LeakKind.SETTLES or why is not ReasonToKeep.EASY_TASK:
            by_finding.setdefault((_evidence(suspect, others, training), why), []).append(
                suspect.column
            )
    findings = [_finding(names, *words) for words, names in reversed(by_finding.items())]
    remaining = set(untainted(gone))
    return LeakVerdict([name for name in table if name not in remaining], findings)


def _why_it_stays(
    suspect: Suspect, others: float, training: Training, *, alone: bool
) -> ReasonToKeep | None:
    """`others` is the score without the suspect. `alone` says that no column would be left."""
    assert training.target is not None and training.task is not None
    target, task = training.target, training.task
    if suspect.leak_kind is LeakKind.RELABELS:
        return ReasonToKeep.ONLY_COLUMN if alone else None
    if suspect.leak_kind is LeakKind.SETTLES:
        target, task = target == suspect.settled_class, BINARY
    if others <= chance_level(target, task, sigmas=2):
        return ReasonToKeep.ONLY_SIGNAL
    if suspect.leak_kind is LeakKind.SETTLES:
        is_easy = others >= EASY_CLASS
    else:
        allowance = UNSURE_ROWS / len(target) if task.has_classes else 0.0
        is_easy = 1 - others < TIMES_THE_ERROR * (1 - suspect.strength + allowance)
    return ReasonToKeep.EASY_TASK if is_easy else None


def _evidence(suspect: Suspect, others: float, training: Training) -> str:
    unit = "R²" if training.has_numeric_target else "AUC"
    if suspect.leak_kind is LeakKind.RELABELS:
        if training.has_numeric_target:
            return "is filled just where the target is not 0"
        return "is the target under other labels"
    if suspect.settled_class is None:
        return (
            f"alone predicts the target almost perfectly ({unit} {suspect.strength:.3f}; the other "
            f"columns together {others:.3f})"
        )
    return (
        f"settles {suspect.strength:.0%} of the rows of class "
        f"{quoted(training.classes[suspect.settled_class])}, with values that other rows almost "
        f"never have (the other columns together reach {unit} {others:.3f})"
    )


def _finding(names: Sequence[str], evidence: str, why: ReasonToKeep | None) -> Finding:
    subject = listed(names) if len(names) == 1 else f"Each of {listed(names)}"
    if why:
        ending = (
            f". It stayed, because {why.value}. If it is only known after the outcome, pass "
            f"--drop {as_argument(names[0])}."
        )
    else:
        ending = (
            ", so it was left out. If it is known before the outcome, pass "
            f"--keep {as_argument(names[0])}."
        )
    return Finding(FindingKind.LEAK, names[0], f"{subject} {evidence}{ending}")


def as_argument(name: str) -> str:
    """A column's name as it is typed after an option."""
    return name if name.isidentifier() else quoted(name)


def _order_scores(table: Table, target: np.ndarray, task: Task) -> dict[str, float]:
    """Those of these identifier columns whose order predicts the target, with their scores."""
    scorer, scores = UnivariateScorer(table, target, task), {}
    for name, column in scorer.table.items():
        text = column.cast(pl.String)
        numbers = text.cast(pl.Float64, strict=False)
        order = numbers if numbers.count() == text.count() else text.rank("dense")
        scores[name] = scorer.by_number(order.cast(pl.Float64).to_numpy())
    least = chance_level(target, task, sigmas=4)
    return {name: score for name, score in scores.items() if score > least}


def check_identifier_order(table: Table, target: np.ndarray, task: Task) -> list[Finding]:
    """A finding for each of these identifier columns whose order clearly predicts the target."""
    unit, least = ("AUC", 0.6) if task.has_classes else ("R²", 0.1)
    return [
        Finding(
            FindingKind.IDENTIFIER,
            name,
            f"The order of the identifier {quoted(name)} predicts the target ({unit} {score:.2f}), "
            "so the target may change over time. If it counts rows as they came, pass it as --time "
            "to validate forward.",
        )
        for name, score in _order_scores(table, target, task).items()
        if score > least
    ]
