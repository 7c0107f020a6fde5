"""Fits the validation, and the sample that candidates race on, to the budget."""

import math

import numpy as np

from tabmill.core.tasks import Task
from tabmill.options import Options
from tabmill.search.candidate import Candidate
from tabmill.search.cost_model import CostModel
from tabmill.search.portfolio import candidates, opener
from tabmill.validation.splits import (
    DEFAULT_FOLDS,
    SplitConstraints,
    Splits,
    cross_validation,
    holdout,
)

REPEATED_BELOW, MOST_REPEATS = 1_000, 4
SHARE_FOR_REPEATS = 0.4
"""Until a booster has run, its time can be misjudged several times over."""

FEWEST_CANDIDATES = 5
"""Folds are given up only when not even this many plain boosters could be validated on them."""

AMPLE_CANDIDATES, FEWEST_HELD_ROWS = 50, 5_000
"""With time for fewer plain boosters than this, a long table holds out only so many rows."""

ENOUGH_HELD_ROWS, ENOUGH_RARE_ROWS, MOST_HELD_CELLS = 10_000, 500, 100_000
FEWEST_RARE_ROWS = 200
"""However short the budget, so many rows of the rarer class judge the model, if it has them."""

FEWEST_PERIODS = 3
FEWEST_SAMPLED_ROWS = 500


def nominal_work(rows: int, columns: int) -> float:
    """What a search without a budget may spend, in predicted seconds of one core."""
    return min(7 + 1.2e-5 * rows * columns, 180.0)


def choose_splits(
    layout: SplitConstraints, options: Options, cost_model: CostModel, work: float
) -> Splits:
    rows, columns = len(layout.target), cost_model.shape.columns
    if options.holdout:
        return holdout(layout, options.holdout)
    if options.folds:
        return cross_validation(layout, options.folds)
    if options.is_tuned:
        # The config that tuning writes has no budget, and must lead to the same folds.
        work = nominal_work(rows, columns)
    fits = work / FEWEST_CANDIDATES / cost_model.fit(opener("booster"), rows)
    may_be_fewer = fits >= DEFAULT_FOLDS and options.is_automatic
    if may_be_fewer and (fewer := _fewer_folds(layout, cost_model.shape.task, fits)):
        return fewer
    if fits >= DEFAULT_FOLDS or rows < (3 if fits >= 1 else 1) * REPEATED_BELOW:
        repeats = 2 if rows < REPEATED_BELOW and fits >= 2 * DEFAULT_FOLDS else 1
        if options.is_automatic:
            # Another round of folds is worth less than any row of the portfolio.
            repeats = max(1, _affordable_repeats(cost_model, work))
        elif options.budget and not options.is_tuned and rows < 5 * REPEATED_BELOW:
            repeats = max(repeats, min(MOST_REPEATS, int(fits / 6 / DEFAULT_FOLDS)))
        return cross_validation(layout, DEFAULT_FOLDS, repeats)
    share = max(0.1, ENOUGH_HELD_ROWS / rows)
    most = max(MOST_HELD_CELLS / cost_model.shape.width, ENOUGH_HELD_ROWS / 2) / rows
    needed = 0.0
    if cost_model.shape.task.has_threshold:
        rare = max(np.bincount(layout.target).min(), 1)
        share, needed = max(share, ENOUGH_RARE_ROWS / rare), FEWEST_RARE_ROWS / rare
    share = min(max(min(share, most), needed), 1 / DEFAULT_FOLDS)
    count = max(2 if fits >= 2 and layout.times is None else 1, math.ceil(needed / share - 1e-9))
    if count >= DEFAULT_FOLDS - 1 or layout.times is not None:
        # Later periods differ by more than their rows show, so one of them is not enough.
        return cross_validation(layout, DEFAULT_FOLDS if count > 1 or fits >= 2 else FEWEST_PERIODS)
    return holdout(layout, share, count)


def _fewer_folds(layout: SplitConstraints, task: Task, fits: float) -> Splits | None:
    """Holdouts, where they judge enough rows and leave time for many more candidates."""
    rows, most_share = len(layout.target), 1 / DEFAULT_FOLDS
    has_entities = layout.groups is not None and 2 * len(np.unique(layout.groups)) < rows
    if layout.times is not None or has_entities:
        return None
    affordable = most_share * fits * FEWEST_CANDIDATES / AMPLE_CANDIDATES
    held = np.clip(affordable, FEWEST_HELD_ROWS / rows, ENOUGH_HELD_ROWS / rows)
    if task.has_classes:
        held = max(held, ENOUGH_RARE_ROWS / max(np.bincount(layout.target).min(), 1))
    count = max(math.ceil(held / most_share - 0.1), 2)
    return holdout(layout, most_share, count) if count < DEFAULT_FOLDS - 1 else None


def _affordable_repeats(cost_model: CostModel, work: float) -> int:
    shape = cost_model.shape
    if shape.rows >= 5 * REPEATED_BELOW:
        return 1
    every = candidates(shape, {"linear": opener("linear"), "booster": opener("booster")})
    once = DEFAULT_FOLDS * sum(cost_model.fit(candidate, shape.rows) for candidate in every)
    return min(MOST_REPEATS, int(SHARE_FOR_REPEATS * work / once))


def affordable_rows(
    candidate: Candidate, cost_model: CostModel, rows: int, seconds: float
) -> int | None:
    """The largest sample on which one fit takes this long, or None if every row is affordable."""
    sample = rows
    while sample > FEWEST_SAMPLED_ROWS and cost_model.fit(candidate, sample) > seconds:
        sample = int(sample / 1.25)
    return sample if sample < rows else None
