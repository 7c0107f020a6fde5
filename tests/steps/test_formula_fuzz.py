"""Generated formulas give a column or are refused with a message."""

from contextlib import suppress
from datetime import date

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from tabmill import InputError, steps

TABLE = pl.DataFrame(
    {
        "n": [2.5, 0, None, -1e300],
        "a b": [1, 2, 3, 4],
        "yes": [True, False, None, True],
        "town": ["Ely", None, "Rye", "Ely"],
        "day": [date(2020, 1, 2), date(1999, 5, 6), None, date(2031, 7, 8)],
    }
)
ATOMS = [
    *TABLE.columns,
    *("n", "`a b`", "0", "-1", "2.5", "400", "1e308", "1e999", "9" * 400, "True", "None", "1j"),
    *(
        "'Ely'",
        "''",
        r"'\ud800'",
        "'2020-01-02'",
        "'0001-01-01T00:00+09:00'",
        "b'x'",
        "``",
    ),
]
SIGNS = ["+", "-", "*", "/", "//", "%", "**", "<", "==", "!=", "and", "or", "in", "is", "@"]
FUNCTIONS = ["abs", "exp", "log", "floor", "missing", "round", "where", "max", "coalesce", ""]


def grown(inner):
    some = st.lists(inner, min_size=1, max_size=3).map(", ".join)
    return st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from(SIGNS), inner),
        st.builds("{}({})".format, st.sampled_from(FUNCTIONS), some),
        st.builds("({} if {} else {})".format, inner, inner, inner),
        st.builds("({} in [{}])".format, inner, some),
        st.builds("({} {})".format, st.sampled_from(["-", "not"]), inner),
    )


formulas = st.recursive(st.sampled_from(ATOMS), grown, max_leaves=5)
jumbles = st.lists(st.sampled_from([*ATOMS, *SIGNS, *"()[],`'\"\\#\n\0\fé\ud800"])).map("".join)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(formulas | formulas.map("n + {}".format) | jumbles)
def test_any_formula_is_computed_or_refused(formula):
    with suppress(InputError):
        made = steps.Derive(formulas={"x": formula}).fit_transform(TABLE)["x"]
        assert len(made) == TABLE.height
        assert made.cast(pl.Float64).is_finite().all()
