"""The op that reads numbers."""

import math
import re
import sys
import unicodedata
from dataclasses import field
from typing import Any

import numpy as np
import polars as pl

from tabmill.core.errors import listed, quoted
from tabmill.kinds import Kind
from tabmill.plan.levels import from_codes, level_of
from tabmill.schema.runtime.markers import TRUTH, fold_case
from tabmill.schema.runtime.numbers import (
    NumberForm,
    is_accounting_zero,
    is_currency,
    is_known_unit,
    number_form,
    qualified_form,
)
from tabmill.schema.runtime.parse import (
    CellOutcome,
    OutcomeCollector,
    Parse,
    Parsed,
    RepairKind,
    unreadable,
)
from tabmill.schema.runtime.raw import Raw, Shapes

DIGITS_A_FLOAT_HOLDS = 15
NOT_A_NUMBER = unreadable("a number")
INFINITE = CellOutcome(RepairKind.INFINITE, "infinite, read as missing", "is not a finite number")
FORMATTED = CellOutcome(
    RepairKind.NUMBER, "with spaces, symbols, units or separators, read as numbers"
)
SHARE = CellOutcome(
    RepairKind.NUMBER, "holding a share, read as percents", "was read as a share of 100%"
)
_INFINITIES = ("inf", "infinity", "∞")


class ParseNumber(Parse, tag="ParseNumber"):
    """Its companions are a flag for each sentinel if `flagged`, then perhaps each cell's unit."""

    grouping: str = ","
    """The marks that group thousands where a cell does not settle it: `1,200`, `1.200`."""

    units: tuple[str, ...] = ()
    fractions: bool = False
    """The plain numbers lie within ±1, so `12%` is 0.12 rather than 12."""

    percents: bool = False
    """Every number had a percent sign, so a bare 0.12 is a spreadsheet's way to hold 12%."""

    binary: bool = False
    """The plain numbers are 0 and 1, so `yes` and `true` are 1."""

    sentinels: tuple[float, ...] = ()
    flagged: bool = False
    missing_means: float | None = None
    """The sentinel whose flag any missing cell raises, where training saw no other kind."""

    qualified: bool = False
    """Whether `<0.5` is read as 0.5, and a unit that training never saw gets a note."""

    powers: dict[str, int] = field(default_factory=dict)
    """Suffixes that are powers of ten here, such as the `m` of `1.5m` beside `800k`."""

    @property
    def companion_kinds(self) -> tuple[Kind, ...]:
        return (Kind.BOOLEAN,) * len(self._flags) + (Kind.CATEGORY,) * self.keeps_unit

    @property
    def _flags(self) -> tuple[float, ...]:
        return self.sentinels if self.flagged else ()

    @property
    def keeps_unit(self) -> bool:
        return self.own_companions > len(self._flags)

    def form_of(self, text: str) -> NumberForm | None:
        form = qualified_form(text) if self.qualified else number_form(text)
        if form and form.unit in self.powers:
            return form._replace(power=self.powers[form.unit], unit="")
        return form

    def _outcome(self, form: NumberForm) -> CellOutcome:
        if form.qualifier:
            description = f"marked {quoted(form.qualifier)}, read as their number"
            return CellOutcome(
                RepairKind.BOUND, description, "is not exact, but was read so", form.qualifier
            )
        if self.qualified and form.unit and not self.units and not self._expects(form.unit):
            problem = "has a unit, but training had none. It was read as the bare number"
            return FORMATTED._replace(problem=problem)
        return FORMATTED

    def _expects(self, unit: str) -> bool:
        named = unit in re.findall(r"%|[a-z]+?(?=s?(?![a-z]))", self.source.lower())
        return named or is_currency(unit) or (unit == "%" and self.fractions)

    def parse_one(self, cell: Any, from_pandas: bool) -> tuple[list[Any], CellOutcome | None]:
        value, unit, outcome = self._number(cell)
        if self.percents and value and not unit and abs(value) < 1:
            value, outcome = value * 100, SHARE
        if not self.companions and not self.sentinels:
            return [value], outcome
        code = self.missing_means if value is None else value
        flags = [code == sentinel for sentinel in self._flags]
        value = None if value in self.sentinels else value
        return [value, *flags, *[unit if unit in self.units else None] * self.keeps_unit], outcome

    def _number(self, cell: Any) -> tuple[float | None, str, CellOutcome | None]:
        if cell is None:
            return None, "", None
        if isinstance(cell, str):
            try:
                plain = cell.isascii() and "_" not in cell and "." not in self.grouping
                if plain and math.isfinite(value := float(cell)):
                    return value, "", None
            except ValueError:
                pass
            return self._written(unicodedata.normalize("NFKC", cell))
        if not isinstance(cell, float | int) or (isinstance(cell, bool) and not self.binary):
            return None, "", NOT_A_NUMBER
        finite = abs(cell) <= sys.float_info.max
        return (float(cell), "", None) if finite else (None, "", INFINITE)

    def _written(self, text: str) -> tuple[float | None, str, CellOutcome | None]:
        if absence := self.absence(text):
            return None, "", absence
        form = self.form_of(text)
        if form is None:
            word = fold_case(text)
            if self.binary and word in TRUTH:
                return float(TRUTH[word]), "", FORMATTED
            if is_accounting_zero(word):
                return 0.0, "", FORMATTED
            return None, "", INFINITE if word.lstrip("+-") in _INFINITIES else NOT_A_NUMBER
        if refusal := self._refusal(form.unit):
            return None, "", refusal
        value = form.value(text, form.scale(self.grouping, self.fractions))
        finite = math.isfinite(value)
        return (value, form.unit, self._outcome(form)) if finite else (None, "", INFINITE)

    def _refusal(self, unit: str) -> CellOutcome | None:
        if not unit or unit in self.units:
            return None
        if self.units:
            return unreadable(f"a number in {listed(self.units)}")
        return None if is_known_unit(unit) else NOT_A_NUMBER

    def parse(self, raw: Raw) -> Parsed:
        if raw.series.dtype == pl.Boolean and not self.binary:
            raw = Raw(raw.series.cast(pl.String))
        point_groups = "." in self.grouping and raw.is_text
        values, outcomes = raw.floats, {}
        needs_units = self.keeps_unit or self.percents
        units = np.full(len(values) if needs_units else 0, len(self.units))
        if point_groups or not raw.is_plain:
            rows, odd = raw.odd(point_groups=point_groups)
            numbers = values.to_numpy(writable=True)
            odd_numbers, odd_units, odd_outcomes = self._parse_odd(odd)
            numbers[rows] = odd_numbers.take(odd.codes)
            if needs_units:
                units[rows] = odd_units.take(odd.codes)
            values = pl.Series(numbers, nan_to_null=True)
            outcomes = {outcome: rows[held] for outcome, held in odd_outcomes.rows().items()}
        if self.percents:
            is_share = (values.abs() < 1) & (values != 0) & pl.Series(units == len(self.units))
            if is_share.any():
                outcomes[SHARE] = is_share.arg_true().to_numpy()
                values = (values * 100).zip_with(is_share.fill_null(False), values)
        parsed = self._without_sentinels(values, outcomes)
        if self.keeps_unit:
            parsed.columns.append(from_codes(units, pl.Series([*self.units, None])))
        return parsed

    def _parse_odd(self, odd: Raw) -> tuple[np.ndarray, np.ndarray, OutcomeCollector]:
        """The number, the position in `units` and the outcome of each of `odd.texts`."""
        numbers = np.full(len(odd.texts) + 1, np.nan)
        units = np.full(len(numbers), len(self.units))
        outcomes = OutcomeCollector(odd)
        for shape, members in odd.shapes:
            form = self.form_of(shape)
            if form and form.unit in self.units:
                units[members] = self.units.index(form.unit)
            if form and self._is_regular(form):
                numbers[members] = self._collected(odd.shapes, shape, form)
                outcomes.set(members, self._outcome(form))
                continue
            for member, text in zip(members, odd.shapes.texts.gather(members), strict=True):
                numbers[member], _, outcome = self._written(text)
                outcomes.set(member, outcome)
        return numbers, units, outcomes

    def _is_regular(self, form: NumberForm) -> bool:
        short = form.span[1] - form.span[0] <= DIGITS_A_FLOAT_HOLDS
        return short and not form.exponent and not self._refusal(form.unit)

    def _collected(self, shapes: Shapes, shape: str, form: NumberForm) -> np.ndarray:
        digits = shapes.digits(shape, form.span) * float(form.sign)
        scale = form.scale(self.grouping, self.fractions)
        return digits * 10.0**scale if scale >= 0 else digits / 10.0**-scale

    def _without_sentinels(
        self, values: pl.Series, outcomes: dict[CellOutcome, np.ndarray]
    ) -> Parsed:
        if not self.sentinels:
            return Parsed([values], outcomes)
        numbers, flags = values.to_numpy(writable=True), []
        missing = np.isnan(numbers)
        for sentinel in self.sentinels:
            hit = numbers == sentinel
            numbers[hit] = np.nan
            flags.append(pl.Series(hit | missing if sentinel == self.missing_means else hit))
            if hit.any():
                action = "read as missing and flagged" if self.flagged else "read as missing"
                description = f"holding the code {level_of(sentinel)}, {action}"
                outcomes[CellOutcome(RepairKind.SENTINEL, description)] = np.flatnonzero(hit)
        return Parsed([pl.Series(numbers, nan_to_null=True), *flags[: len(self._flags)]], outcomes)
