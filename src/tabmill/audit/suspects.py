"""Finds the columns that may give the answer away, and in what way."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from tabmill.audit.univariate import UnivariateScorer, chance_level
from tabmill.core.tasks import BINARY, MULTICLASS, Task
from tabmill.kinds import STRINGS, Kind

AGREEMENT_OF_A_RELABELLING = 0.99
LABELS_FOR_A_CLASS = 4

PURITY, LIKELIHOOD_RATIO = 0.97, 40.0
"""Values settle a class if nearly all their rows are of it, and others hardly ever hold them."""

MOST_OF_A_CLASS, NEARLY_ALL_OF_A_CLASS = 0.5, 0.85
TELLS_THE_REST = 0.65
FEWEST_SETTLED_ROWS, FEWEST_ROWS_OF_A_VALUE, MOST_SETTLING_VALUES = 15, 5, 12


class LeakKind(Enum):
    """How a column gives the answer away, the surest way first."""

    RELABELS = auto()
    """It is the target under other labels."""

    PREDICTS = auto()
    """It alone scores almost perfectly."""

    SETTLES = auto()
    """Some of its values mark most rows of one class, and hardly any others."""


class Suspect(NamedTuple):
    column: str
    leak_kind: LeakKind
    strength: float
    """Its score alone, or the share of a class's rows that it settles."""

    settled_class: int | None = None


def find_suspects(scorer: UnivariateScorer, kinds: dict[str, Kind], task: Task) -> list[Suspect]:
    """The columns among `kinds` that may be leaks, the weakest suspect first."""
    classes = len(np.unique(scorer.target)) if task.has_classes else 1
    # Settling half of one class lifts that class's AUC to 0.75 at least.
    least_score = 0.7 if classes <= 2 else 0.0
    found = []
    for name, kind in kinds.items():
        score = scorer.score(name, kind)
        is_candidate = task.has_classes and score >= least_score
        codings = list(_codings(scorer, name, kind)) if is_candidate else []
        relabels = any(_relabels(codes, scorer.target, classes) for codes in codings[:-1])
        if relabels or (not task.has_classes and _is_blank_at_zero(scorer, name)):
            found.append(Suspect(name, LeakKind.RELABELS, score))
        elif score >= task.suspect_skill:
            found.append(Suspect(name, LeakKind.PREDICTS, score))
        elif codings:
            shares = [_settled(codes, scorer.target) for codes in codings]
            if kind not in STRINGS:
                shares += _settled_by_an_end(scorer.numbers(name), scorer.target)
            share, code = max(shares)
            in_part = classes > 2 and 0 < share < NEARLY_ALL_OF_A_CLASS
            if share and not (in_part and _tells_other_classes(scorer, name, kind, code)):
                found.append(Suspect(name, LeakKind.SETTLES, share, code))
    return sorted(found, key=lambda suspect: (-suspect.leak_kind.value, suspect.strength))


def _codings(scorer: UnivariateScorer, name: str, kind: Kind) -> Iterator[np.ndarray]:
    """Ways to code a column from 0. The last tells only missing, commonest and other apart."""
    if kind in STRINGS:
        codings = scorer.codings(name, kind)
    else:
        codings = [np.unique(scorer.numbers(name), return_inverse=True)[1]]
    yield from codings
    present = scorer.table[name].is_not_null().to_numpy()
    commonest = np.bincount(codings[0], present).argmax()
    yield present * (1 + (codings[0] != commonest))


def _counts(codes: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair of a code and a class that occurs: the code, the class and its rows."""
    width = int(target.max()) + 1
    pairs, rows = np.unique(codes * width + target.astype(np.intp), return_counts=True)
    return *np.divmod(pairs, width), rows


def _relabels(codes: np.ndarray, target: np.ndarray, classes: int) -> bool:
    sizes = np.bincount(codes)
    common = sizes >= FEWEST_ROWS_OF_A_VALUE
    if common.sum() > LABELS_FOR_A_CLASS * classes or sizes[common].sum() < 0.9 * len(codes):
        return False
    code, label, rows = _counts(codes, target)
    agree = np.bincount(label, rows * (2 * rows > sizes[code]))
    totals = np.bincount(label, rows)
    recalls = agree[totals > 0] / totals[totals > 0]
    return bool(
        agree.sum() >= AGREEMENT_OF_A_RELABELLING * len(codes)
        and recalls.mean() >= AGREEMENT_OF_A_RELABELLING - 0.01
    )


def _tells_other_classes(scorer: UnivariateScorer, name: str, kind: Kind, settled: int) -> bool:
    """A trace of one outcome is silent on the rest. A strong honest column speaks of them all."""
    rows = np.flatnonzero(scorer.target != settled)
    labels, target = np.unique_inverse(scorer.target[rows])
    task = BINARY if len(labels) == 2 else MULTICLASS
    score = UnivariateScorer(scorer.table.select([name]).take(rows), target, task).score(name, kind)
    return score > max(TELLS_THE_REST, chance_level(target, task, sigmas=4))


def _is_blank_at_zero(scorer: UnivariateScorer, name: str) -> bool:
    """Whether a column is blank just where the target is 0, as a claim's type is by its amount."""
    filled, happened = scorer.table[name].is_not_null().to_numpy(), scorer.target != 0
    sides = np.bincount(filled, minlength=2)
    agreeing = np.bincount(filled, filled == happened, minlength=2)
    return bool(
        sides.min() >= FEWEST_SETTLED_ROWS
        and (agreeing >= AGREEMENT_OF_A_RELABELLING * sides).all()
        and agreeing[1] >= AGREEMENT_OF_A_RELABELLING * happened.sum()
    )


def _settled(codes: np.ndarray, target: np.ndarray) -> tuple[float, int]:
    """The largest share of a class that a few codes settle, or 0, and that class."""
    sizes = np.bincount(codes)
    if sizes.max() < FEWEST_ROWS_OF_A_VALUE:
        return 0.0, 0
    code, label, rows = _counts(codes, target)
    pure = np.flatnonzero((rows >= FEWEST_ROWS_OF_A_VALUE) & (rows >= PURITY * sizes[code]))
    totals, best = np.bincount(label, rows), (0.0, 0)
    enough = np.bincount(label[pure], rows[pure], len(totals)) >= MOST_OF_A_CLASS * totals
    for own in np.flatnonzero(enough & (totals >= FEWEST_SETTLED_ROWS)).tolist():
        chosen = pure[label[pure] == own]
        chosen = chosen[np.argsort(-rows[chosen])[:MOST_SETTLING_VALUES]]
        share = _share(rows[chosen].sum(), sizes[code[chosen]].sum(), totals[own], len(codes))
        best = max(best, (share, own))
    return best


def _settled_by_an_end(values: np.ndarray, target: np.ndarray) -> Iterator[tuple[float, int]]:
    """A cut beyond which lies nearly all of a class. An honest column has no such sharp edge."""
    present = np.flatnonzero(~np.isnan(values))
    ordered = target[present[np.argsort(values[present])]].astype(np.intp)
    for labels in (ordered, ordered[::-1]) if len(ordered) > FEWEST_SETTLED_ROWS else ():
        own = int(np.bincount(labels[:FEWEST_SETTLED_ROWS]).argmax())
        inside, total = labels == own, int((target == own).sum())
        end = int(np.cumsum(np.where(inside, 1 - PURITY, -PURITY)).argmax()) + 1
        beyond, found = inside[end : end + max(10, end // 10)], int(inside[:end].sum())
        usual = (total - found) / max(len(target) - end, 1)
        if found >= NEARLY_ALL_OF_A_CLASS * total and beyond.sum() <= (usual + 0.25) * len(beyond):
            yield _share(found, end, total, len(target)), own


def _share(found: float, marked: float, total: float, rows: int) -> float:
    """`found` of a class's `total` rows are among those `marked`. 0 unless that settles it."""
    share, false_alarms = found / total, (marked - found + 1) / max(rows - total, 1)
    # That something cannot happen to many of the rows, such as to all without a loan, is common.
    needed = NEARLY_ALL_OF_A_CLASS if 2 * total > rows else MOST_OF_A_CLASS
    settles = share >= max(needed, LIKELIHOOD_RATIO * false_alarms) and found >= FEWEST_SETTLED_ROWS
    return float(share) * bool(settles)
