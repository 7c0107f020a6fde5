"""What holds for any cells, tried on generated ones."""

import datetime as dt
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabmill

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")


def tried(count):
    return settings(max_examples=count, derandomize=True, deadline=None, database=None)


AMOUNTS = [f"{value:.2f}" for value in np.random.default_rng(0).uniform(5, 900, 60)]
DAYS = [f"{dt.date(2021, 1, 1) + dt.timedelta(7 * week)}" for week in range(60)]
DURATIONS = [f"{1 + count % 9}h {count}m" for count in range(60)]
PERCENTS = [f"{count / 20}%" for count in range(60)]
WORDS = ["ask", "see note 4", "see note 5", "pending", "V57", "V58", "refused"]

# No two of these are spelled alike under an equivalence that the manual lists.
amounts = st.builds(
    "{}{:.2f}{}".format,
    st.sampled_from(["", "", "<", ">", "~"]),
    st.sampled_from([0.5, 7, 50.9, 120]),
    st.sampled_from(["", "", " CR", " DR", " kg", " lb", "*", " (est.)"]),
)
dates = st.dates(dt.date(2019, 1, 1), dt.date(2023, 1, 1)).map(str)
durations = st.builds("{}h {}m".format, st.integers(0, 30), st.integers(0, 59))
columns = st.one_of(
    st.tuples(st.just(usual), st.lists(odd | st.sampled_from(WORDS), min_size=2, max_size=12))
    for usual, odd in (
        (AMOUNTS, amounts),
        (DAYS, dates),
        (DURATIONS, durations),
        (PERCENTS, amounts),
    )
)
scraps = st.lists(
    st.sampled_from(
        [*"0123456789012.,:/-+ %$€()<>'eEkmhdTQZ", "Jan", "PM", "2021", "٣", "²", "\0"]
    ),
    max_size=12,
).map("".join)


def read(cells):
    return tabmill.read(pl.DataFrame({"x": cells}, {"x": pl.String}))


def trained(cells):
    y = np.arange(len(cells)) % 7 + np.array([len(cell) for cell in cells]) * 1.5
    table = pl.DataFrame({"x": cells, "other": np.arange(len(cells)) % 3, "y": y})
    return tabmill.train(table, "y", learners="linear", folds=2, keep=["x"]), table


@tried(200)
@given(columns)
def test_cells_that_differ_never_read_alike(column):
    usual, odd = column
    odd = sorted(set(odd))
    assert len(set(read(odd + usual).head(len(odd)).rows())) == len(odd)


@tried(15)
@given(columns)
def test_a_cleaned_table_scores_as_its_source(column):
    model, table = trained(column[1] * 2 + column[0])
    np.testing.assert_allclose(model.predict(tabmill.read(table)), model.predict(table))


@pytest.fixture(scope="module", params=[AMOUNTS, DAYS, DURATIONS, PERCENTS], ids=lambda c: c[0])
def model(request):
    return trained(request.param + WORDS[:2] * 3)[0]


@tried(40)
@given(st.lists(scraps | amounts | dates | durations, min_size=1, max_size=19))
def test_a_record_scores_as_its_row_does_in_a_batch(model, cells):
    records = [{"x": cell, "other": 1} for cell in cells]
    rows = model.predict_table(pl.DataFrame(records)).to_dicts()
    for record, row in zip(records, rows, strict=True):
        alone = model.predict_one(record)
        assert alone["prediction"] == pytest.approx(row["prediction"])
        assert bool(alone["notes"]) == bool(row["notes"])


@tried(300)
@given(st.lists(scraps, min_size=1, max_size=12), st.sampled_from([[], AMOUNTS, DAYS, DURATIONS]))
def test_any_cells_are_read(cells, usual):
    assert read(cells * 2 + usual).height == 2 * len(cells) + len(usual)


@tried(100)
@given(
    st.lists(st.integers(-(10**9), 10**9).map(lambda n: Decimal(n) / 100), min_size=1, max_size=9),
    st.sampled_from([("", "."), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
    st.sampled_from(["{}", "${}", "{} €", " {} "]),
)
def test_numbers_read_back_in_any_style(numbers, marks, frame):
    numbers = [*numbers, *map(Decimal, AMOUNTS)]
    style = str.maketrans(dict(zip(",.", marks, strict=True)))
    cells = [frame.format(f"{number:,.2f}".translate(style)) for number in numbers]
    table = tabmill.read(pl.DataFrame({"x": cells}), columns={"x": {"missing": []}})
    assert table["x"].to_list() == list(map(float, numbers))


@tried(100)
@given(
    st.lists(st.dates(dt.date(1950, 1, 1), dt.date(2035, 1, 1)), max_size=9, unique=True),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"]),
)
def test_dates_read_back_in_any_layout(days, layout):
    days = [*days, dt.date(2021, 4, 25)]
    assert read([f"{day:{layout}}" for day in days])["x"].to_list() == days
