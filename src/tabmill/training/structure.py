"""Finds what new rows may differ by: their entity, or their time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tabmill.audit.entities import (
    COMMON,
    Basis,
    Entities,
    EntityFinder,
    Grouping,
    IntraclassCorrelation,
    share_in_groups,
)
from tabmill.audit.repeats import Tie, merge_ties
from tabmill.audit.timing import change_over_time, time_columns, without_strays
from tabmill.audit.univariate import outcomes_of
from tabmill.core.errors import quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.core.sampling import sample_rows
from tabmill.kinds import Kind
from tabmill.plan.table import Table, as_floats
from tabmill.search.covariates import covariates, small_categories, standardise_numbers
from tabmill.search.quick_score import errors_on_new_groups
from tabmill.steps.machinery.training import Training
from tabmill.training.reading import Source

MOST_CELLS, MOST_ROWS, FEWEST_ROWS = 1_000_000, 40_000, 2_000
MOST_NUMBERS, MOST_CATEGORIES, FEW_LEVELS = 100, 30, 16
MOST_CONFIRMED = 3
MATTERS, MATTERS_AT_LEAST, SHARE_OF_THE_SIGNAL = 0.02, 0.003, 0.1
"""The share of the error that an entity or a period must explain. Less will do where the columns
themselves explain little, since a little then changes the ranking a lot."""

TARGET_MOVES = 0.1
"""A target that moves this much depends on the time, even if a column follows it."""

PREFERENCE = {Basis.KEY: 1.3, Basis.CONSTANTS: 1.0, Basis.COPIES: 1.0, Basis.NEAR_COPIES: 0.5}
"""A key is the plainest account of why rows are alike. Near copies share a fold in any case,
and a model cannot recognise them."""


class Structure(NamedTuple):
    training: Training
    """With the groups and times that keep validation rows as new as new rows may be."""

    entities: Entities | None
    """Those that were found, if they matter."""

    time: str | None
    """The column behind the times, given or found."""

    findings: list[Finding]


class StructureFinder:
    """A sample of the rows, and the ways in which they may belong together."""

    def __init__(self, source: Source, training: Training, identifiers: Table) -> None:
        assert training.target is not None and training.task is not None
        self._options, self._training = source.options, training
        self._table = training.table.with_columns(identifiers.columns)
        size = int(np.clip(MOST_CELLS // len(self._table), FEWEST_ROWS, MOST_ROWS))
        self._rows = sample_rows(len(training.target), size)
        self._share = len(self._rows) / len(training.target)
        self._sample = replace(training, table=self._table).take(self._rows)
        self._outcomes = outcomes_of(training.target[self._rows], training.task)
        if training.has_numeric_target:
            self._outcomes = _tamed(self._outcomes)
        keys = {key for join in source.joins for key in join.keys}
        own = self._sample.table.select(n for n in self._table if n not in source.joined)
        found = list(
            EntityFinder(own, training.kinds, self._outcomes, self._share).candidates(keys)
        )
        self._candidates = [each for each in found if not self._is_expected(each, found)]

    def _is_expected(self, candidate: Grouping, found: list[Grouping]) -> bool:
        """--keep says that a key has no new values, and so neither has anything that it fixes."""
        kept = set(self._options.keep)
        basis, columns = candidate.entities
        if basis in (Basis.KEY, Basis.CONSTANTS) and kept.intersection(columns):
            return True
        keys = [
            e.codes
            for e in found
            if e.entities.basis is Basis.KEY and kept >= {*e.entities.columns}
        ]
        return any(
            len(np.unique([key, candidate.codes], axis=1).T) < 1.1 * key.max() for key in keys
        )

    def with_fixing_ties(self) -> tuple[Training, list[Finding]]:
        """Rows whose entity all but fixes the target share a fold, however else they are split."""
        ties: list[Tie] = []
        for entities, codes, fixes_target in self._candidates:
            if fixes_target and entities.basis is not Basis.COPIES:
                message = (
                    f"The target hardly varies among rows that {entities.alike}, so those share a "
                    f"validation fold: the score is for {entities.new}."
                )
                finding = Finding(FindingKind.REPEATS, entities.columns[0], message)
                ties.append((self._all_codes(entities, codes), [finding]))
        groups, findings = merge_ties(ties, self._training.groups)
        return replace(self._training, groups=groups), findings[:1]

    def structure(self) -> Structure:
        options, training = self._options, self._training
        if options.group or options.time:
            training, findings = self.with_fixing_ties()
            if training.times is not None:
                training = replace(training, times=without_strays(training.times))
            return Structure(training, None, options.time, findings)
        chosen, entities, findings = self._entities(), None, []
        if chosen is not None:
            codes = self._all_codes(chosen.entities, chosen.codes)
            others: list[Tie] = [] if training.groups is None else [(training.groups, [])]
            groups = merge_ties([(codes, []), *others, *self._near_copies(chosen)], None)[0]
            training = replace(training, groups=groups)
            if share_in_groups(codes) >= COMMON:
                entities = chosen.entities
                key = entities.columns if entities.basis is Basis.KEY else ()
                names = [name for name in self._table if name in training.table or name in key]
                training = replace(training, table=self._table.select(names))
            elif chosen.entities.basis is not Basis.COPIES or not others:
                message = f"Rows that {chosen.entities.alike} share a validation fold."
                findings.append(Finding(FindingKind.REPEATS, None, message))
        time = self._time(None if training.groups is None else training.groups[self._rows])
        if time is None:
            return Structure(training, entities, None, findings)
        if entities and entities.basis is Basis.COPIES:
            # A later row is no copy of an earlier one.
            entities = None
        times = without_strays(as_floats(training.table[time].to_physical()))
        training = replace(training, times=np.nan_to_num(times, nan=np.nanmedian(times)))
        message = (
            f"The target changes with {quoted(time)}, so the model was chosen and scored on rows "
            f"later than those that it learned from. If new rows will not be later, pass --keep "
            f"{quoted(time)}."
        )
        return Structure(
            training, entities, time, [*findings, Finding(FindingKind.TIME, time, message)]
        )

    def _near_copies(self, chosen: Grouping) -> Iterator[Tie]:
        """A copy in which a cell of the key was changed must stay with its original too."""
        for each in self._candidates:
            is_near = each.entities.basis is Basis.NEAR_COPIES and each is not chosen
            if is_near and IntraclassCorrelation.of(self._errors, each.codes).gain:
                yield self._all_codes(each.entities, each.codes), []

    def _all_codes(self, entities: Entities, sampled: np.ndarray) -> np.ndarray:
        codes = sampled if self._share == 1 else entities.codes(self._table)
        return np.arange(self._table.height) if codes is None else codes

    @cached_property
    def _errors(self) -> np.ndarray:
        """What a linear model leaves of the target. It is too rigid to learn entities by heart."""
        numbers = standardise_numbers(self._sample, MOST_NUMBERS)
        errors = self._outcomes - self._outcomes.mean(axis=0)
        gram = numbers.T @ numbers + (10 + 2 * numbers.shape[1]) * np.eye(numbers.shape[1])
        errors = errors - numbers @ np.linalg.solve(gram, numbers.T @ errors)
        for codes, _ in small_categories(self._sample, MOST_CATEGORIES, FEW_LEVELS):
            sums = np.column_stack([np.bincount(codes, column) for column in errors.T])
            errors = errors - (sums / (np.bincount(codes)[:, None] + 10))[codes]
        return errors

    def _entities(self) -> Grouping | None:
        """Of those that a linear model's errors follow, the one that a booster's follow best."""

        def worth(gain: float, candidate: Grouping) -> float:
            return gain * PREFERENCE[candidate.entities.basis]

        if not self._candidates:
            return None
        least = _least_gain(self._errors, self._outcomes)
        gains = [
            (IntraclassCorrelation.of(self._errors, c.codes, self._share).gain, c)
            for c in self._candidates
        ]
        likely = [pair for pair in gains if pair[0] >= least or self._is_a_panel(pair[1])]
        likely.sort(key=lambda pair: -worth(*pair))
        best, most = None, 0.0
        for gain, each in likely[:MOST_CONFIRMED]:
            if best and gain and worth(gain, each) <= most:
                break
            # A few rows that merely share a fold cost nothing if that was needless.
            few = share_in_groups(each.codes) < COMMON * self._share
            if (own := worth(gain if few else self._confirmed_gain(each), each)) > most:
                best, most = each, own
        return best

    def _is_a_panel(self, candidate: Grouping) -> bool:
        """A curve that a linear model misses can hide entities that are plain in the target."""
        whole = share_in_groups(candidate.codes) > 0.5
        return whole and IntraclassCorrelation.of(self._outcomes, candidate.codes).gain >= MATTERS

    def _confirmed_gain(self, candidate: Grouping) -> float:
        key = candidate.entities.columns if candidate.entities.basis is Basis.KEY else ()
        kinds = self._sample.kinds
        names = [n for n in self._training.table if n not in key or kinds[n] is Kind.NUMBER]
        sample = replace(
            self._sample, table=self._sample.table.select(names), groups=candidate.codes
        )
        if sample.has_numeric_target:
            sample = replace(sample, target=self._outcomes[:, 0])
        groups, wanted, errors = errors_on_new_groups(sample)
        gain = IntraclassCorrelation.of(errors, groups, self._share).gain
        return gain if gain >= _least_gain(errors, wanted) else 0.0

    def _time(self, groups: np.ndarray | None) -> str | None:
        """The date with which the target, or what a column says of it, changes most."""
        table = self._sample.table
        dates = table.select(n for n in self._training.table if n not in self._options.keep)
        changes = {}
        for name, days in time_columns(dates, self._sample.kinds):
            errors, width = self._errors, self._errors.shape[1]
            slopes = covariates(self._sample, name) * errors[:, :1]
            found = change_over_time(days, np.hstack([errors, self._outcomes, slopes]), groups)
            least = _least_gain(errors, self._outcomes)
            changes[name] = max(
                found[:width].mean() / least,
                found[width : 2 * width].mean() / TARGET_MOVES,
                found[2 * width :].max(initial=0) / (2 * MATTERS),
            )
        return max((n for n in changes if changes[n] >= 1), key=changes.__getitem__, default=None)


def _tamed(values: np.ndarray) -> np.ndarray:
    """Without the few far values that would hide everything else."""
    low, high = np.quantile(values, [0.01, 0.99])
    return values.clip(low, high) if low < high else values


def _least_gain(errors: np.ndarray, wanted: np.ndarray) -> float:
    explained = 1 - errors.var(axis=0).sum() / max(wanted.var(axis=0).sum(), 1e-300)
    return float(np.clip(SHARE_OF_THE_SIGNAL * explained, MATTERS_AT_LEAST, MATTERS))
