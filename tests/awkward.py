"""Tables that are hard to show."""

from datetime import datetime

import numpy as np
import polars as pl

MARKUP_NAME = "R&D ≥ 5"
MARKUP_LEVELS = ["</script>", "<b>new</b>", "<img src=x onerror=alert(1)>", "'&amp;\""]
RIGHT_TO_LEFT = "גיל הלקוח"


def markup(rows=240):
    """The target, `<i>y</i>`, depends on every column."""
    rng = np.random.default_rng(0)
    level, numbers = rng.integers(0, 4, rows), rng.normal(size=(3, rows))
    outcome = level + numbers.sum(axis=0) > 1.5
    return pl.DataFrame(
        {
            MARKUP_NAME: np.array(MARKUP_LEVELS)[level],
            RIGHT_TO_LEFT: numbers[0],
            "long" * 300: numbers[1],
            "<u>{{ 7 * 7 }}</u>": numbers[2],
            "empty": [None] * rows,
            "<i>y</i>": np.where(outcome, "<a href=x>in</a>", "</title>out"),
        }
    )


AWKWARD_TABLES = {
    "markup": markup(),
    "one row": pl.DataFrame({"n": [1.5], "word": ["tea"], "day": [datetime(2024, 1, 2, 3, 4)]}),
    "all null": pl.DataFrame({"a": [None] * 30, "b": [np.nan] * 30}),
    "extremes": pl.DataFrame(
        {
            "infinite": [np.inf, -np.inf] * 20,
            "huge": np.linspace(-1, 1, 40) * 1.7e308,
            "tiny": np.arange(40) * 5e-324,
            "close": 1e16 + 2 * np.arange(40.0) ** 2,
            "days": [datetime(1, 1, 1), datetime(9999, 12, 31)] * 20,
            "^a$": [True, None] * 20,
            "*": ["\x1b[2J", "a\nb"] * 20,
        }
    ),
    "wide": pl.DataFrame(np.random.default_rng(0).normal(size=(25, 320))),
}
