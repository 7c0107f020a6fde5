"""Finds the ways in which rows may belong together, and how much each could tell of the target."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import polars as pl

from tabmill.audit.constant_columns import constant_together
from tabmill.audit.near_copies import near_copies
from tabmill.audit.repeats import FEWEST_GROUPS, codes_of, is_spread_out, shared_codes
from tabmill.audit.univariate import ranks_of
from tabmill.core.errors import listed, quoted
from tabmill.kinds import STRINGS, Kind
from tabmill.plan.levels import factorize
from tabmill.plan.table import Table
from tabmill.schema.infer.names import Name
from tabmill.schema.privacy import PLENTY_OF_KEYS, are_coded, are_many, are_personal

MOST_COLUMNS = 120
ROWS_FOR_FINGERPRINTS = 8_000
FEWEST_NAMES = 60
MOST_UNEVEN, MOST_UNEVEN_AMONG_PLENTY = 3.0, 10.0
"""How many times larger a row's entity may be than the average one. Categories are more uneven."""

COMMON = 0.25
"""The share of the rows that must have another of their entity, for new rows often to be known."""

FIXED = 0.97
SIGMAS = 4.0


class Basis(Enum):
    """What the rows of an entity share: a key, some constant columns, or (nearly) every cell."""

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
        """Each row's entity, from 0. None for near copies in a table that has hardly any."""
        if self.basis is Basis.NEAR_COPIES:
            return near_copies(table.select(self.columns).matrix())
        if len(self.columns) == 1:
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
        values = "combinations" if self.columns[1:] else "values"
        return {
            Basis.KEY: f"new values of {quoted(self.columns[0])}",
            Basis.CONSTANTS: f"new {values} of {listed(self.columns, 4)}",
            Basis.COPIES: "rows that repeat no training row",
            Basis.NEAR_COPIES: "rows with no near copy in training",
        }[self.basis]


class IntraclassCorrelation(NamedTuple):
    """How alike some values are within groups of rows."""

    correlation: float
    """Between two rows of a group, or 0 if chance explains it."""

    gain: float
    """The share of the variance that the rest of a row's group would explain."""

    @classmethod
    def of(
        cls, values: np.ndarray, codes: np.ndarray, sampled: float = 1.0
    ) -> "IntraclassCorrelation":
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


class Grouping(NamedTuple):
    """Each row's entity, and whether an entity's rows all but share their target."""

    entities: Entities
    codes: np.ndarray
    fixes_target: bool


def share_in_groups(codes: np.ndarray) -> float:
    """The share of the rows whose group has another: about how many new rows will be known."""
    return float((np.bincount(codes)[codes] > 1).mean())


class EntityFinder:
    """Looks for entities in a sample of the rows, with their features and identifiers."""

    def __init__(
        self, table: Table, kinds: Mapping[str, Kind], outcomes: np.ndarray, sampled: float
    ) -> None:
        """`sampled` is the share of all rows that these are."""
        self._table, self._kinds, self._sampled = table, kinds, sampled
        # By rank, a few large values that repeat cannot make a column seem to fix the target.
        self._outcomes = np.column_stack([ranks_of(column) for column in outcomes.T])
        names = sorted(table, key=lambda name: kinds[name] not in STRINGS)[:MOST_COLUMNS]
        self._codes = {name: _dense(table[name]) for name in names}
        self._features = tuple(name for name in table if kinds[name] is not Kind.IDENTIFIER)

    def candidates(self, join_keys: Collection[str]) -> Iterator[Grouping]:
        """Each plausible grouping: by a key, then by constant columns, then by copies."""
        constants = list(self._constants())
        for name, codes in self._codes.items():
            kind = self._kinds[name]
            if kind in (Kind.DATE, Kind.BOOLEAN, Kind.TAGS) or codes.max() + 1 < FEWEST_GROUPS:
                continue
            missing = self._table[name].is_null().to_numpy()
            if missing.any():
                codes = np.unique_inverse(np.where(missing, -1 - np.arange(len(codes)), codes))[1]
            # A measurement can tell customers apart as well as a key, but is a feature too.
            measured = kind is Kind.NUMBER and (self._table[name] % 1 != 0).any()
            basis = Basis.CONSTANTS if measured else Basis.KEY
            for found in self._judged(Entities(basis, (name,)), codes):
                named = name in join_keys or kind is Kind.IDENTIFIER or Name(name).is_key
                if named or self._is_key(name, found, constants):
                    yield found
        yield from constants
        numbers = tuple(name for name in self._features if self._kinds[name] is Kind.NUMBER)
        for entities in (
            Entities(Basis.COPIES, self._features),
            Entities(Basis.NEAR_COPIES, numbers),
        ):
            if entities.columns:
                yield from self._judged(entities, entities.codes(self._table))

    def _judged(self, entities: Entities, codes: np.ndarray | None) -> Iterator[Grouping]:
        if (
            codes is not None
            and FEWEST_GROUPS <= codes.max() + 1 < len(codes)
            and is_spread_out(codes)
        ):
            yield Grouping(
                entities, codes, IntraclassCorrelation.of(self._outcomes, codes).correlation > FIXED
            )

    def _constants(self) -> Iterator[Grouping]:
        names = [name for name in self._codes if name in self._features]
        if len(names) < 2:
            return
        rows = np.random.default_rng(0).permutation(self._table.height)[:ROWS_FOR_FINGERPRINTS]
        matrix = np.array([self._codes[name][rows] for name in names], np.int32).T
        for positions in constant_together(matrix):
            entities = Entities(Basis.CONSTANTS, tuple(names[at] for at in positions))
            if len(positions) < len(self._features):
                found = self._judged(entities, entities.codes(self._table))
                yield from filter(self._is_a_fingerprint, found)

    def _is_a_fingerprint(self, found: Grouping) -> bool:
        groups, columns = found.codes.max() + 1, found.entities.columns
        # What a town or a date fixes is no more an entity than the town or the date is.
        labels = [self._codes[name] for name in columns if self._kinds[name] is not Kind.NUMBER]
        if any(codes.max() + 1 > 0.9 * groups for codes in labels):
            return False
        common = share_in_groups(found.codes) >= COMMON * self._sampled
        most = MOST_UNEVEN_AMONG_PLENTY if groups >= PLENTY_OF_KEYS else MOST_UNEVEN
        typical = are_many(groups, len(found.codes)) and _is_even(found.codes, most)
        return common and (typical or found.fixes_target)

    def _is_key(self, name: str, found: Grouping, constants: Sequence[Grouping]) -> bool:
        column = self._table[name].drop_nulls()
        levels = column.unique(maintain_order=True)
        many = are_many(len(levels), len(column) / self._sampled)
        if self._kinds[name] is Kind.NUMBER:
            # One of a customer's traits is no key, unless it alone is whole and tells them apart.
            sets = [each.codes.max() for each in constants if name in each.entities.columns]
            is_trait = sets and (
                found.entities.basis is not Basis.KEY or max(sets) > 1.05 * found.codes.max()
            )
            typical = (many or found.fixes_target) and _is_even(found.codes)
            return typical and not is_trait and self._is_unordered(name)
        if found.fixes_target:
            return True
        if are_coded(levels) or are_personal(levels):
            typical = many and (len(levels) >= PLENTY_OF_KEYS or _is_even(found.codes))
            counts = not levels.cast(pl.String).cast(pl.Float64, strict=False).has_nulls()
            return typical and not Name(name).is_place and (not counts or self._is_unordered(name))
        # Where many labels occur once, as job titles do, random folds already hold new ones.
        open_ended = (column.unique_counts() == 1).sum() > len(levels) / 4
        return many and len(levels) >= FEWEST_NAMES and _is_even(found.codes) and not open_ended

    def _is_unordered(self, name: str) -> bool:
        """Numbers whose neighbours say far less of the target than their own rows do are labels."""
        present = self._table[name].is_not_null().to_numpy()
        column = self._table[name].drop_nulls()
        numbers = column.cast(pl.String) if column.dtype == pl.Enum else column
        codes = _dense(numbers.cast(pl.Float64, strict=False))
        values = self._outcomes[present]
        values, sizes = values - values.mean(axis=0), np.bincount(codes)
        if 4 * (len(codes) - len(sizes)) < len(present) * self._sampled:
            return False
        means = np.column_stack([np.bincount(codes, own) for own in values.T]) / sizes[:, None]
        trust = np.minimum(sizes[1:], sizes[:-1])
        next_door = (means[1:] * means[:-1]).sum(axis=1) @ trust / trust.sum()
        own = IntraclassCorrelation.of(values, codes).correlation * values.var(axis=0).sum()
        return bool(own > 0 and next_door < 0.4 * own)


def _dense(column: pl.Series) -> np.ndarray:
    """Codes from 0, in order for numbers. Null is a value."""
    if column.dtype in (pl.String, pl.Enum):
        return np.unique_inverse(factorize(column)[0]).inverse_indices
    return np.unique(column.to_physical().cast(pl.Float64).to_numpy(), return_inverse=True)[1]


def _is_even(codes: np.ndarray, most: float = MOST_UNEVEN) -> bool:
    sizes = np.bincount(codes)
    return bool(sizes[codes].mean() <= most * sizes.mean())
