"""Joins and aggregates, through the steps."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone

from tabmill import InputError, steps
from tabmill.plan.context import Context

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

START = datetime(2024, 1, 1)


def aggregate(main, table, **options):
    step = steps.AggregateTable(table=pl.DataFrame(table), name="t", **options)
    return step.fit_transform(pl.DataFrame(main))


def join(main, table, **options):
    step = steps.JoinTable(table=pl.DataFrame(table), name="t", **options)
    return step.fit_transform(pl.DataFrame(main))


def events(seed, rows=300):
    """Loans and payments of a few customers, with ties, gaps and unmatched keys."""
    rng = np.random.default_rng(seed)

    def with_gaps(values):
        return [None if rng.random() < 0.05 else value for value in values]

    def table(count, first, **columns):
        keys = [f"c{number}" for number in rng.integers(first, first + 12, count)]
        times = [START + timedelta(hours=12 * int(n)) for n in rng.integers(0, 120, count)]
        columns = {"who": keys, "at": times, **columns}
        return pl.DataFrame({name: with_gaps(values) for name, values in columns.items()})

    amounts, kinds = 7.5 * rng.integers(1, 30, rows), rng.choice(["card", "cash", "wire"], rows)
    return table(60, 0), table(rows, 2, amount=amounts.tolist(), kind=kinds.tolist())


def expected_row(seen, cutoff):
    """The features of one main row, from the related rows that it may see."""
    amount, kind = seen["amount"], seen["kind"]
    row = {
        "count": len(seen),
        **{f"amount_{how}": amount.agg(how) for how in ("sum", "mean", "min", "max", "std")},
        "kind_distinct": kind.nunique(),
        "kind_commonest": kind.mode().min(),
        "kind_at_max_amount": kind[amount == amount.max()].dropna().min(),
    }
    if cutoff is None:
        return row | {"kind_tags": "|".join(sorted(set(kind.dropna()))) or None}
    days = (cutoff - seen["at"]) / pd.Timedelta(days=1)
    latest = seen.sort_values(["at", "kind"]).tail(20)["kind"].dropna()
    return row | {
        "days_since_last": days.min(),
        "days_since_first": days.max(),
        "count_7d": (days <= 7).sum(),
        "amount_sum_30d": amount[days <= 30].sum(),
        "amount_last": amount[days == days.min()].min(),
        "kind_tags": "|".join(sorted(set(latest))) or None,
    }


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_aggregates_equal_pandas_row_by_row(seed, timed):
    loans, payments = events(seed)
    made = aggregate(loans, payments, on="who", time=None if timed else False)
    assert_frame_equal(made.select(loans.columns), loans)
    payments = payments.to_pandas()
    for loan, ours in zip(loans.to_pandas().itertuples(), made.to_dicts(), strict=True):
        seen = payments[payments["who"] == loan.who]
        seen = seen[seen["at"] < loan.at] if timed else seen
        expected = expected_row(seen, loan.at if timed else None)
        expected = {name: None if pd.isna(value) else value for name, value in expected.items()}
        assert {name: ours[f"t_{name}"] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_nothing_from_the_cutoff_on_changes_a_feature(seed):
    loans, payments = events(seed)
    cutoff = START + timedelta(days=30)
    future = events(seed + 100, 500)[1].filter(pl.col("at") >= cutoff)
    future = future.with_columns(pl.col("amount") * 1e9, kind=pl.lit("a new kind"))
    changed = pl.concat([future, payments.filter(pl.col("at") < cutoff)])
    before, after = (
        aggregate(loans, table, on="who").filter(pl.col("at") <= cutoff)
        for table in (payments, changed)
    )
    assert before["t_count"].sum() > 0
    assert before.to_dicts() == after.to_dicts()


@pytest.mark.parametrize("time", [None, False])
def test_the_order_of_related_rows_changes_nothing(time):
    loans, payments = events(0)
    made = [aggregate(loans, rows, on="who", time=time) for rows in (payments, payments.reverse())]
    assert_frame_equal(*made)


@pytest.mark.parametrize("time", [None, False])
@pytest.mark.parametrize("kind", [steps.AggregateTable, steps.JoinTable])
def test_a_record_equals_its_row_in_a_batch(kind, time):
    loans, payments = events(0)
    if kind is steps.JoinTable:
        payments = payments.unique("who", keep="first", maintain_order=True)
        payments = payments.with_columns(closed=pl.col("at") + timedelta(days=9))
    step = kind("who", table=payments, time=time).fit(loans)
    program = step.plan_.program
    for record, row in zip(loans.to_dicts(), step.transform(loans).rows(), strict=True):
        slots = program.run_one(record, Context())
        assert tuple(slots[slot] for slot in program.results[0].values()) == row
    assert step.transform(loans.clear()).shape == (0, len(row))


def test_a_key_whose_rows_have_no_date_has_none_that_count():
    main = {"k": ["a", "b", "c"], "when": ["2024-05-10"] * 3}
    table = {"k": ["a", "a", "b"], "on": ["2024-05-01", "2024-05-02", None], "paid": [1, 5, 9]}
    made = aggregate(main, table).select("t_count", "t_paid_mean")
    assert made.rows() == [(2, 3), (0, None), (0, None)]


def test_blank_keys_match_nothing():
    made = aggregate({"basket": ["B1", None]}, {"basket": ["B1", None, " "], "price": [1, 2, 3]})
    assert made.select("basket", "t_count").rows() == [("B1", 1), (None, 0)]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["007", "012"], [7, 12]),
        ([7, 12], ["007", "012"]),
        ([7.0, 12.0], ["7", " 12.0"]),
        (["new york", "Paris "], ["New-York", "PARIS"]),
        (["NA", "FR"], ["NA", "FR"]),
        (["007", "7"], ["007", "7"]),
        (["aB3", "Ab3"], ["aB3", "Ab3"]),
        ([2**53 + 1, 2**53], [str(2**53 + 1), str(2**53)]),
        ([datetime(2024, 5, 1, 13), datetime(2024, 5, 13, 9)], ["01/05/2024", "13/05/2024"]),
    ],
)
def test_keys_match_across_spellings_and_types(ours, theirs):
    step = steps.JoinTable(table=pl.DataFrame({"shop": theirs, "size": [1.5, 2.5]}), name="t")
    assert step.fit_transform(pl.DataFrame({"shop": ours}))["t_size"].to_list() == [1.5, 2.5]
    program = step.plan_.program
    slot = program.results[0]["t_size"]
    assert [program.run_one({"shop": cell}, Context())[slot] for cell in ours] == [1.5, 2.5]


def test_a_key_of_several_columns():
    table = {"x": ["a", "a", "ab"], "y": ["bc", "1", "c"], "size": [1.5, 2.5, 3.5]}
    main = {"a": ["ab", "a", "a", "a"], "b": ["c", "01", None, "bc"]}
    assert join(main, table, on={"a": "x", "b": "y"})["t_size"].to_list() == [3.5, 2.5, None, 1.5]


@pytest.mark.parametrize("when", ["2024-05-10", "2024-05-10 15:00", datetime(2024, 5, 10)])
def test_only_strictly_earlier_rows_count(when):
    days = ["2024-05-12", "2024-05-02", "2024-05-10"]
    made = aggregate(
        {"k": ["a"], "when": [when]}, {"k": ["a"] * 3, "on": days, "paid": [900, 5, 70]}
    )
    assert made.select("when", "t_count", "t_paid_sum").row(0) == (when, 1, 5)


def test_of_several_dates_the_cautious_ones_decide():
    main = {"k": ["a"], "born": ["1980-01-01"], "closed": ["2024-09-01"], "asked": ["2024-05-10"]}
    table = {"k": ["a"] * 2, "due": ["2024-05-01"] * 2, "paid": ["2024-05-02", "2024-05-20"]}
    assert aggregate(main, table)["t_count"].to_list() == [1]
    assert aggregate(main, table, time={"asked": "due"})["t_count"].to_list() == [2]


def test_the_day_that_a_key_began_is_not_taken_for_the_cutoff():
    main = {"k": ["a", "b"], "since": ["2020-01-01", "2023-01-01"], "asked": ["2024-05-10"] * 2}
    table = {"k": ["a", "a", "b"], "on": ["2020-02-01", "2020-03-01", "2023-02-01"]}
    assert aggregate(main, table)["t_count"].to_list() == [2, 1]


def test_a_join_hides_rows_and_dates_from_after_the_cutoff():
    main = {"k": ["a"] * 3, "when": ["2024-01-01", "2024-03-01", "2024-06-01"]}
    table = {"k": ["a"], "joined": ["2024-02-01"], "left": ["2024-04-01"], "size": [1.5]}
    made = join(main, table).select("t_size", "t_left")
    assert made.rows() == [(None, None), (1.5, None), (1.5, datetime(2024, 4, 1))]


@pytest.mark.parametrize("items", ["tea jam tea jam", "jam tea jam tea", "tea tea jam jam"])
def test_a_tie_for_the_commonest_level_always_ends_alike(items):
    made = aggregate({"k": [1]}, {"k": [1] * 4, "item": items.split()})
    assert made["t_item_commonest"].to_list() == ["jam"]


def test_recurring_amounts_are_also_tags():
    made = aggregate({"k": [1, 2]}, {"k": [1, 1, 1, 2, 2], "price": [9.5, 20, 9.5, 20, 20]})
    assert made["t_price_tags"].to_list() == ["20|9.5", "20"]


def test_the_related_table_is_cleaned():
    table = {
        "k": [1, 1, 1],
        "price": ["$1,200", "$30.50", "n/a"],
        "tier": ["Gold", "gold ", "Gold"],
    }
    made = aggregate({"k": [1]}, table)
    assert made.select("t_price_sum", "t_tier_distinct").row(0) == (1230.5, 1)


def test_pandas_keeps_its_index_and_a_name_in_use_is_not_overwritten():
    main = pd.DataFrame({"k": ["b", "a"], "related_size": [0, 0]}, index=[9, 4])
    step = steps.JoinTable("k", table=pd.DataFrame({"k": ["a", "b"], "size": [1.5, 2.5]}))
    expected = main.assign(related_size_2=[2.5, 1.5])
    pd.testing.assert_frame_equal(clone(step).fit_transform(main), expected)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"k": ["x", "y"]}, {}, r'No row of "t" matches.*"k" holds "x", "y".*"k" holds "a", "b"'),
        ({"k": ["a", "b", "a"], "v": [1, 2, 3]}, {}, r'one row for each "k".*"a" is in rows 1, 3'),
        ({"key": ["a"]}, {"on": "k"}, r'"t" needs a column "k"'),
        ({"key": ["a"]}, {}, "share no column"),
        ({"k": ["a"], "d": ["2024-01-01"]}, {"time": {"k": "d"}}, "must be one date column"),
    ],
)
def test_bad_joins_are_named(table, options, message):
    with pytest.raises(InputError, match=f"JoinTable.*{message}"):
        join({"k": ["a", "b"]}, table, **options)
