"""Views of a column as typed, which let logic run once for many cells."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from tabmill.core.parallel import cached_unlocked
from tabmill.plan.levels import factorize
from tabmill.tables.frames import plain_series

ROWS_ALWAYS_FACTORIZED = 20_000
SAMPLE_SIZE = 200
POINT_MAY_GROUP = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"


class Raw:
    """One column. Deciding its format and reading it share these views."""

    def __init__(self, series: pl.Series, *, from_pandas: bool = False) -> None:
        self.series, self.from_pandas = plain_series(series), from_pandas
        self.is_text = self.series.dtype == pl.String
        self.filled = len(series) - self.series.null_count()
        self._odd: dict[bool, tuple[np.ndarray, Raw]] = {}

    @cached_unlocked
    def _distinct(self) -> tuple[np.ndarray, pl.Series]:
        series = self.series
        large = self.is_text and self.filled > ROWS_ALWAYS_FACTORIZED
        if not large or 2 * series.approx_n_unique() < self.filled:  # type: ignore[operator]
            return factorize(series)
        codes = np.full(len(series), self.filled)
        codes[series.is_not_null().to_numpy()] = np.arange(self.filled)
        return codes, series.drop_nulls()

    @property
    def texts(self) -> pl.Series:
        """The cells without their repeats, unless there are too few repeats for that to pay."""
        return self._distinct[1]

    @property
    def codes(self) -> np.ndarray:
        """Each row's position in `texts`, and `len(texts)` for null."""
        return self._distinct[0]

    @cached_unlocked
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.texts) + 1)[:-1]

    @cached_unlocked
    def sample(self) -> list[str]:
        """Some of `texts`, from top to bottom."""
        return self.texts.gather_every(max(1, len(self.texts) // SAMPLE_SIZE)).to_list()

    @cached_unlocked
    def shapes(self) -> "Shapes":
        return Shapes(self.texts)

    @cached_unlocked
    def floats(self) -> pl.Series:
        """The cells that a plain cast reads."""
        if self.series.dtype == pl.Float64:
            return self.series
        if self.is_text or self.series.dtype.is_numeric() or self.series.dtype == pl.Boolean:
            return self.series.cast(pl.Float64, strict=False)
        return pl.Series(dtype=pl.Float64).extend_constant(None, len(self.series))

    @cached_unlocked
    def is_plain(self) -> bool:
        """Whether the cast read every cell as a finite number."""
        complete = self.floats.null_count() == self.series.null_count()
        return complete and math.isfinite(self.floats.sum())

    def odd(self, *, point_groups: bool = False) -> tuple[np.ndarray, "Raw"]:
        """The rows, and the cells, that the cast does not read or may misread."""
        if point_groups not in self._odd:
            odd = ~self.floats.is_finite().fill_null(False) & self.series.is_not_null()
            if point_groups and self.is_text:
                odd |= self.series.str.contains(POINT_MAY_GROUP).fill_null(False)
            rows = np.flatnonzero(odd.to_numpy())
            whole = len(rows) == len(self.series)
            self._odd[point_groups] = rows, self if whole else Raw(self.series.filter(odd))
        return self._odd[point_groups]


class Shapes:
    """Texts grouped by what is left when their digits are masked: `$1,111.11`, `1111-01-11`.

    A million amounts or timestamps have few shapes. Python parses each shape once, and NumPy
    collects the digits from the places that it found.
    """

    def __init__(self, texts: pl.Series) -> None:
        joined = _joined(texts)
        if not joined.isascii() or joined.count(0) >= len(texts):
            texts = texts.str.normalize("NFKC").str.replace_all("\0", "\ufffd", literal=True)
            joined = _joined(texts)
        self.texts = texts
        self._bytes = np.frombuffer(joined, np.uint8)
        self._starts = np.append(0, np.flatnonzero(self._bytes == 0) + 1)
        masked = pl.Series([_masked(self._bytes)]).cast(pl.String).str.split("\0")[0]
        codes, shapes = factorize(masked.head(len(texts)))
        order = np.argsort(codes.astype(np.min_scalar_type(len(shapes))), kind="stable")
        members = np.split(order, np.cumsum(np.bincount(codes)))[:-1]
        self._groups = dict(zip(shapes.to_list(), members, strict=True))

    def __iter__(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each shape, with the positions of the texts that have it."""
        return iter(self._groups.items())

    def digits(self, shape: str, span: Sequence[int]) -> np.ndarray:
        """The whole number that the digits within `span` spell, for each text of this shape."""
        encoded, starts = shape.encode(), self._starts[self._groups[shape]]
        number = np.zeros(len(starts), np.int64)
        for place in range(*(len(shape[:end].encode()) for end in span)):
            if encoded[place : place + 1].isdigit():
                number *= 10
                number += self._bytes[place:].take(starts) - ord("0")
        return number


def _joined(texts: pl.Series) -> bytes:
    return texts.str.join("\0").cast(pl.Binary).item()


def _masked(text: np.ndarray) -> bytes:
    """Each digit as 1, except those that parsing looks at: a leading zero, and the 2 of `m2`."""
    before = np.append(np.uint8(0), text[:-1])
    leading_zero = (text == ord("0")) & (before - ord("0") > 9)
    masked = (text - ord("0") <= 9) & ~leading_zero & (before - ord("a") >= 26)
    return (text - (text - ord("1")) * masked).tobytes()
