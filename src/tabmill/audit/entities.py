"""Finds the ways in which rows may belong together, and how much each could tell of the target."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.audit.fingerprints import chance_of_agreeing, constant_together
from tabmill.audit.near_copies import near_copies
from tabmill.audit.repeats import FEWEST_GROUPS, codes_of, is_spread_out, shared_codes
from tabmill.cleaning.names import Name
from tabmill.cleaning.privacy import are_coded, are_many, are_personal
from tabmill.errors import listed, quoted
from tabmill.kinds import STRINGS, Kind
from tabmill.plan.levels import factorize
from tabmill.plan.table import Table

MOST_COLUMNS = 120
ROWS_FOR_FINGERPRINTS = 8_000
FEWEST_NAMES = 100
MOST_UNEVEN = 3.0
"""How many times larger a row's entity may be than the average one. Categories are more uneven."""

FIXED = 0.9
SIGMAS = 4.0


class Basis(Enum):
    KEY = auto()
    CONSTANTS = auto()
    COPIES = auto()
    NEAR_COPIES = auto()


class Entities(NamedTuple):
    """One way for rows to belong together."""

    basis: Basis
    columns: tuple[str, ...]
    """Those on which the rows of an entity agree, or nearly so."""

    def codes(self, table: Table) -> np.ndarray | None:
        if self.basis is Basis.NEAR_COPIES:
            return near_copies(table.select(self.columns).matrix())
        if self.basis is Basis.KEY:
            return codes_of(table[self.columns[0]])
        return shared_codes(table.select(self.columns))

    @property
    def alike(self) -> str:
        """What follows "rows that" to say how they belong together."""
        return {
            Basis.KEY: f"have the same {quoted(self.columns[0])}",
            Basis.CONSTANTS: f"agree on {listed(self.columns, 4)}",
            Basis.COPIES: "agree on every column",
            Basis.NEAR_COPIES: "are near copies of each other",
        }[self.basis]

    @property
    def new(self) -> str:
        """The rows that the model has seen nothing of."""
        return {
            Basis.KEY: f"new values of {quoted(self.columns[0])}",
            Basis.CONSTANTS: f"new combinations of {listed(self.columns, 4)}",
            Basis.COPIES: "rows that repeat no training row",
            Basis.NEAR_COPIES: "rows with no near copy in training",
        }[self.basis]


class Likeness(NamedTuple):
    """How alike some values are within groups of rows."""

    correlation: float
    """Between two rows of a group, or 0 if chance explains it."""

    gain: float
    """The share of the variance that the rest of a row's group would explain."""

    @classmethod
    def of(cls, values: np.ndarray, codes: np.ndarray, sampled: float = 1.0) -> "Likeness":
        """`sampled` is the share of each group's rows that is here."""
        values, sizes = values - values.mean(axis=0), np.bincount(codes)
        shared, variance = sizes > 1, (values**2).sum() / len(values)
        if shared.sum() < 2 or not variance:
            return cls(0.0, 0.0)
        squares = np.bincount(codes, (values**2).sum(axis=1))
        products = sum(np.bincount(codes, column) ** 2 for column in values.T) - squares
        covariances = products[shared] / (sizes[shared] - 1)
        noise = np.sqrt((2 * (squares[shared] / sizes[shared]) ** 2).sum())
        if covariances.sum() < SIGMAS * noise:
            return cls(0.0, 0.0)
        correlation = min(covariances.sum() / squares[shared].sum(), 1 - 1e-9)
        others = sizes[codes] - 1.0
        others = others if sampled == 1 else others.mean(keepdims=True) / sampled
        known = others * correlation / (1 + (others - 1) * correlation)
        return cls(
            float(correlation),
            float(covariances.sum() / sizes[shared].sum() / variance * known.mean()),
        )


class Candidate(NamedTuple):
    entities: Entities
    codes: np.ndarray
    fixes_target: bool


def candidates(
    table: Table,
    kinds: Mapping[str, Kind],
    outcomes: np.ndarray,
    join_keys: Collection[str],
    sampled: float,
) -> Iterator[Candidate]:
    """`table` holds the features and identifiers of the share `sampled` of the rows."""
    names = sorted(table, key=lambda name: kinds[name] not in STRINGS)[:MOST_COLUMNS]
    features = [name for name in table if kinds[name] is not Kind.IDENTIFIER]
    by_column = {name: _dense(table[name]) for name in names}

    def judged(entities: Entities, codes: np.ndarray | None) -> Iterator[Candidate]:
        if (
            codes is not None
            and FEWEST_GROUPS <= codes.max() + 1 < len(codes)
            and is_spread_out(codes)
        ):
            yield Candidate(entities, codes, Likeness.of(outcomes, codes).correlation > FIXED)

    for name in names:
        present = table[name].is_not_null().to_numpy()
        codes = np.where(present, by_column[name], len(present) + np.arange(len(present)))
        if kinds[name] in (Kind.DATE, Kind.BOOLEAN, Kind.TAGS) or by_column[name].max() < 19:
            continue
        for found in judged(Entities(Basis.KEY, (name,)), np.unique_inverse(codes)[1]):
            named = name in join_keys or kinds[name] is Kind.IDENTIFIER or Name(name).is_key
            if named or _is_key(table[name], name, kinds[name], found, outcomes, sampled):
                yield found

    compared = [name for name in names if kinds[name] is not Kind.IDENTIFIER]
    for columns in _constants([by_column[name] for name in compared], compared, kinds):
        if len(columns) < len(features):
            entities = Entities(Basis.CONSTANTS, columns)
            for found in judged(entities, entities.codes(table)):
                if found.fixes_target or _is_even(found.codes):
                    yield found
    numbers = tuple(name for name in features if kinds[name] is Kind.NUMBER)
    for entities in Entities(Basis.COPIES, tuple(features)), Entities(Basis.NEAR_COPIES, numbers):
        yield from judged(entities, entities.codes(table) if entities.columns else None)


def _dense(column: pl.Series) -> np.ndarray:
    """Codes from 0, in order for numbers. Null is a value."""
    if column.dtype in (pl.String, pl.Enum):
        return np.unique_inverse(factorize(column)[0]).inverse_indices
    return np.unique(column.to_physical().cast(pl.Float64).to_numpy(), return_inverse=True)[1]


def _constants(
    codes: Sequence[np.ndarray], names: Sequence[str], kinds: Mapping[str, Kind]
) -> Iterator[tuple[str, ...]]:
    if len(codes) < 2:
        return
    rows = np.random.default_rng(0).permutation(len(codes[0]))[:ROWS_FOR_FINGERPRINTS]
    matrix = np.array([own[rows] for own in codes], np.int32).T
    for found in constant_together(matrix):
        together = np.unique(matrix[:, found], axis=0, return_inverse=True)[1]
        finest = min(found, key=lambda at: chance_of_agreeing(matrix[:, at]))
        # What a town or a date fixes is no more an entity than the town or the date is.
        follows = chance_of_agreeing(together) > 0.9 * chance_of_agreeing(matrix[:, finest])
        many = are_many(together.max() + 1, len(rows))
        if many and not (follows and kinds[names[finest]] is not Kind.NUMBER):
            yield tuple(names[at] for at in found)


def _is_key(
    column: pl.Series, name: str, kind: Kind, found: Candidate, outcomes: np.ndarray, sampled: float
) -> bool:
    levels = column.drop_nulls().unique(maintain_order=True)
    many = are_many(len(levels), column.count() / sampled)
    if kind is Kind.NUMBER:
        enough = found.fixes_target or many
        return enough and _is_even(found.codes) and _unordered(column, found.codes, outcomes)
    if found.fixes_target:
        return True
    if are_coded(levels) or are_personal(levels):
        return many and not Name(name).is_place
    return many and len(levels) >= FEWEST_NAMES and _is_even(found.codes)


def _is_even(codes: np.ndarray) -> bool:
    sizes = np.bincount(codes)
    return bool(sizes[codes].mean() <= MOST_UNEVEN * sizes.mean())


def _unordered(column: pl.Series, codes: np.ndarray, outcomes: np.ndarray) -> bool:
    """Numbers whose neighbours say less of them than their own rows do are labels."""
    present = np.flatnonzero(column.is_not_null().to_numpy())
    order = present[np.argsort(codes[present], kind="stable")]
    same = np.diff(codes[order]) == 0
    if 4 * same.sum() < len(column):
        return False
    steps = (np.diff(outcomes[order], axis=0) ** 2).sum(axis=1)
    return bool(steps[~same].mean() > 1.05 * steps[same].mean())
