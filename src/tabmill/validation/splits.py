"""Chooses the folds that validate a model."""

from dataclasses import dataclass, replace

import numpy as np

from tabmill.core.errors import InputError, counted
from tabmill.validation.folds import Fold, deal, folds_of, periods

DEFAULT_FOLDS = 5
FEWEST_KNOWN_ROWS = 5


@dataclass(frozen=True)
class SplitConstraints:
    """What a split must respect."""

    target: np.ndarray
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    seed: int = 0

    def dealt(self, parts: int, repeat: int = 0) -> np.ndarray:
        seed = self.seed + 7919 * repeat
        return deal(len(self.target), parts, seed, strata=self.target, groups=self.groups)


@dataclass(frozen=True)
class Splits:
    folds: list[Fold]
    parts: np.ndarray
    """For each row, a part. Choices that affect a row's score are made on the other parts."""

    description: str
    repeats: int = 1
    """The folds are this many rounds, end to end. No round holds a row out twice."""

    def of_known(self, entities: np.ndarray) -> "Splits | None":
        """Holding out only rows whose entity is learned from, unless a fold has hardly any."""
        folds = [
            Fold(fit, held[np.isin(entities[held], entities[fit])]) for fit, held in self.folds
        ]
        enough = min(len(fold.held) for fold in folds) >= FEWEST_KNOWN_ROWS
        return replace(self, folds=folds) if enough else None


def cross_validation(constraints: SplitConstraints, folds: int, repeats: int = 1) -> Splits:
    """Stratified folds that keep groups whole or, given times, folds that go forward in time."""
    _refuse_too_few(constraints, folds, f"{folds} folds", "Lower --folds")
    if constraints.times is not None:
        # Folds that had only the first sixth to learn from would say little of the final model.
        parts = periods(constraints.times, folds + (folds + 1) // 2)
        made = folds_of(parts, forward=True)[1:][-folds:]
        return _forward(constraints, made, f"{counted(len(made), 'fold')} forward in time")
    dealings = [constraints.dealt(folds, repeat) for repeat in range(repeats)]
    times = f", {repeats} times over" if repeats > 1 else ""
    return Splits(
        [fold for parts in dealings for fold in folds_of(parts)],
        dealings[0] if folds >= DEFAULT_FOLDS else constraints.dealt(DEFAULT_FOLDS),
        f"{folds}-fold cross-validation{times}",
        repeats,
    )


def holdout(constraints: SplitConstraints, share: float, count: int = 1) -> Splits:
    """`count` folds, each of which holds out a different `share` of the rows."""
    _refuse_too_few(constraints, 2, "a split", "Give more data")
    if constraints.times is not None:
        cut = np.quantile(constraints.times, 1 - share, method="higher")
        fold = Fold(
            np.flatnonzero(constraints.times < cut), np.flatnonzero(constraints.times >= cut)
        )
        return _forward(constraints, [fold], f"the latest {share:.0%} of rows")
    order = _even_order(constraints)
    folds = []
    for index in range(count):
        held = (order >= index * share) & (order < (index + 1) * share)
        folds.append(Fold(np.flatnonzero(~held), np.flatnonzero(held)))
    if min(len(rows) for fold in folds for rows in fold) < 2:
        raise InputError(
            f"A share of {share:g} leaves too few of the {len(order):,} rows on one side of the "
            "split. Choose a share nearer 0.5."
        )
    what = "a holdout" if count == 1 else f"{count} holdouts, each"
    return Splits(folds, _parts_within(constraints, folds), f"{what} of {share:.0%} of the rows")


def _even_order(constraints: SplitConstraints) -> np.ndarray:
    """A number in [0, 1) for each row or group, such that any stretch has every stratum."""
    rng = np.random.default_rng(constraints.seed)
    rows = len(constraints.target)
    member = (
        np.arange(rows) if constraints.groups is None else np.unique_inverse(constraints.groups)[1]
    )
    sizes = np.bincount(member)
    shuffled = rng.permutation(len(sizes))
    means = np.bincount(member, constraints.target) / sizes
    by_target = shuffled[np.argsort(means[shuffled], kind="stable")]
    # Multiples of the golden ratio spread neighbours in the target as evenly as can be.
    queue = by_target[np.argsort((np.arange(len(sizes)) * 0.6180339887498949 + rng.random()) % 1)]
    position = np.empty(len(sizes))
    position[queue] = (np.cumsum(sizes[queue]) - sizes[queue]) / rows
    return position[member]


def _forward(constraints: SplitConstraints, folds: list[Fold], description: str) -> Splits:
    if constraints.groups is not None:
        folds = _without_shared_groups(constraints, constraints.groups, folds)
    folds = [fold for fold in folds if min(map(len, fold)) >= 2]
    if not folds:
        raise InputError(
            "The --time column has too few distinct values to learn from earlier rows and "
            "validate on later ones. Give a finer date, or leave --time out."
        )
    return Splits(folds, _parts_within(constraints, folds), description)


def _without_shared_groups(
    constraints: SplitConstraints, groups: np.ndarray, folds: list[Fold]
) -> list[Fold]:
    purged = [Fold(fit[~np.isin(groups[fit], groups[held])], held) for fit, held in folds]
    if all(2 * len(new.fit) >= len(old.fit) for new, old in zip(purged, folds, strict=True)):
        return purged
    # The groups run through the whole period, so each fold judges only some of them.
    part = constraints.dealt(3)
    return [
        Fold(fit[part[fit] != index % 3], held[part[held] == index % 3])
        for index, (fit, held) in enumerate(folds)
    ]


def _parts_within(constraints: SplitConstraints, folds: list[Fold]) -> np.ndarray:
    held = np.concatenate([fold.held for fold in folds])
    groups = None if constraints.groups is None else constraints.groups[held]
    parts = np.zeros(len(constraints.target), np.intp)
    parts[held] = SplitConstraints(constraints.target[held], groups, None, constraints.seed).dealt(
        DEFAULT_FOLDS
    )
    return parts


def _refuse_too_few(constraints: SplitConstraints, needed: int, purpose: str, cure: str) -> None:
    groups = constraints.groups
    grouped = groups is not None
    units = len(constraints.target if groups is None else np.unique(groups))
    if units < needed:
        raise InputError(
            f"The table has {counted(units, 'group' if grouped else 'row')}, too few for "
            f"{purpose}. {cure}" + (", or name a finer column as --group." if grouped else ".")
        )
