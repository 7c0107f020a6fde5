"""Ways to cut rows into those that a model learns from and those that judge it."""

from typing import NamedTuple

import numpy as np

from tabmill.core.statistics import quantile_edges


class Fold(NamedTuple):
    """The positions of the rows to learn from, and of those held out."""

    fit: np.ndarray
    held: np.ndarray


def deal(
    rows: int,
    parts: int,
    seed: int,
    *,
    strata: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """A part for each row: even in size and in `strata` (classes or numbers), groups kept whole."""
    rng = np.random.default_rng(seed)
    if groups is None:
        return _dealt_in_order(_shuffled_by(rng, rows, strata), parts, rng)
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    means = None if strata is None else np.bincount(member, strata) / sizes
    order = _shuffled_by(rng, len(sizes), means)
    # A group that is large enough to unbalance a part is placed on its own, in the emptiest.
    large = sizes > max(1, rows / parts / 50)
    part_of = np.empty(len(sizes), np.intp)
    small = order[~large[order]]
    part_of[small] = _dealt_in_order(np.arange(len(small)), parts, rng)
    loads = np.bincount(part_of[small], sizes[small], minlength=parts)
    placed = order[large[order]]
    for group in placed[np.argsort(-sizes[placed], kind="stable")]:
        part_of[group] = loads.argmin()
        loads[part_of[group]] += sizes[group]
    return part_of[member]


def periods(times: np.ndarray, parts: int) -> np.ndarray:
    """A part for each row, in order of time. Rows of one moment share a part."""
    ordered = np.sort(times)
    cuts = quantile_edges(ordered, parts)
    return np.searchsorted(cuts[cuts > ordered[0]], times, side="right")


def folds_of(part_of: np.ndarray, *, forward: bool = False) -> list[Fold]:
    """Hold out each part in turn. Going `forward`, only earlier parts are learned from."""
    return [
        Fold(
            np.flatnonzero(part_of < part if forward else part_of != part),
            np.flatnonzero(part_of == part),
        )
        for part in np.flatnonzero(np.bincount(part_of))
    ]


def _shuffled_by(rng: np.random.Generator, count: int, strata: np.ndarray | None) -> np.ndarray:
    order = rng.permutation(count)
    return order if strata is None else order[np.argsort(strata[order], kind="stable")]


def _dealt_in_order(order: np.ndarray, parts: int, rng: np.random.Generator) -> np.ndarray:
    """Deal like cards, so that neighbours in `order` go to different parts."""
    part_of = np.empty(len(order), np.intp)
    part_of[order] = np.resize(rng.permutation(parts), len(order))
    return part_of
