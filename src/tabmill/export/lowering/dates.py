"""The parts of a date by arithmetic, which every database does alike."""

from functools import cached_property

import numpy as np

from tabmill.export.expression import Expr, as_expr, where
from tabmill.plan.ops.dates import WEEKDAY_OF_EPOCH

DAYS_FROM_MARCH_OF_YEAR_ZERO = 719_468
DAYS_FROM_MARCH_TO_JANUARY = 306


def _first_of_march(year: Expr) -> Expr:
    return 365 * year + year // 4 - year // 100 + year // 400 - DAYS_FROM_MARCH_OF_YEAR_ZERO


class Calendar:
    """An attribute for each of `LOCAL_PARTS`. Years are counted from March, to end on leap days."""

    def __init__(self, seconds: Expr) -> None:
        self._seconds, self._days = seconds, seconds // 86_400

    @cached_property
    def _march_year(self) -> Expr:
        guess = (self._days + DAYS_FROM_MARCH_OF_YEAR_ZERO + 2) // 365.2425
        return guess - (self._days < _first_of_march(guess))

    @cached_property
    def _since_march(self) -> Expr:
        return self._days - _first_of_march(self._march_year)

    @cached_property
    def _march_month(self) -> Expr:
        return (5 * self._since_march + 2) // 153

    @cached_property
    def year(self) -> Expr:
        return self._march_year + (self._march_month >= 10)

    @cached_property
    def month(self) -> Expr:
        return where(self._march_month < 10, self._march_month + 3, self._march_month - 9)

    @property
    def quarter(self) -> Expr:
        return (self.month + 2) // 3

    @property
    def day(self) -> Expr:
        return self._since_march - (153 * self._march_month + 2) // 5 + 1

    @property
    def day_of_year(self) -> Expr:
        return self._days - _first_of_march(self.year - 1) - (DAYS_FROM_MARCH_TO_JANUARY - 1)

    @cached_property
    def weekday(self) -> Expr:
        return (self._days + WEEKDAY_OF_EPOCH) % 7

    @property
    def weekend(self) -> Expr:
        return self.weekday // 5

    @property
    def week(self) -> Expr:
        thursday = Calendar(86_400 * (self._days - self.weekday + 3))
        return (thursday.day_of_year + 6) // 7

    @property
    def month_end(self) -> Expr:
        tomorrow = Calendar(self._seconds + 86_400).day
        return where(np.isnan(tomorrow), np.nan, as_expr(tomorrow == 1))

    @property
    def hour(self) -> Expr:
        return self._seconds // 3_600 % 24

    @property
    def minute(self) -> Expr:
        return self._seconds // 60 % 60

    @property
    def second(self) -> Expr:
        return np.floor(self._seconds) % 60
