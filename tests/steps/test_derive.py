from datetime import date, datetime
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from feature_engine.creation import RelativeFeatures
from feature_engine.datetime import DatetimeFeatures

from tabmill import InputError, Recipe, steps
from tabmill.plan.context import Context
from tabmill.plan.table import Table
from tabmill.scoring.file import pack, unpack

PARTS = {
    "year": "year",
    "quarter": "quarter",
    "month": "month",
    "week": "week",
    "day": "day_of_month",
    "day_of_year": "day_of_year",
    "weekday": "day_of_week",
    "weekend": "weekend",
    "month_end": "month_end",
    "hour": "hour",
    "minute": "minute",
    "second": "second",
}
LOANS = pl.DataFrame(
    {
        "amount": [1200.0, 300.0, None, 50.0],
        "months": [12, 0, 6, 5],
        "size [cm]": [1.0, 2.0, 3.0, 4.0],
        "city": ["Oslo", "Bergen", None, "Oslo"],
        "home": ["Oslo", "Oslo", "Oslo", None],
        "opened": [date(2021, 1, 1), date(2021, 3, 1), None, date(2020, 12, 25)],
        "closed": [datetime(2021, 1, 11, 12)] * 4,
    }
)


def outputs(step, frame):
    """The batch's outputs, which must equal those of each record alone."""
    batch = step.fit_transform(frame)
    program = step.plan_.program
    for record, row in zip(frame.to_dicts(), batch.to_dicts(), strict=True):
        slots = program.run_one(record, Context())
        for name, slot in program.results[0].items():
            value = row[name]
            assert slots[slot] == (pytest.approx(value) if isinstance(value, float) else value)
    return batch


@pytest.mark.parametrize("span", [10**7, 10**10], ids=["months", "centuries"])
def test_date_parts_equal_feature_engines(span):
    seconds = np.random.default_rng(0).integers(-span // 2, span // 2, 400)
    frame = pd.DataFrame({"at": seconds.astype("M8[s]").astype("M8[us]")})
    expected = DatetimeFeatures(features_to_extract=list(PARTS.values())).fit_transform(frame)
    made = outputs(steps.DateParts(parts=list(PARTS)), pl.from_pandas(frame))
    for ours, theirs in PARTS.items():
        assert made[f"at_{ours}"].to_list() == expected[f"at_{theirs}"].tolist(), ours


def test_default_parts_are_those_that_vary():
    days = pl.DataFrame({"at": [date(2021, 1, 4), None, date(2021, 2, 4)]})
    assert outputs(steps.DateParts(), days).to_dict(as_series=False) == {
        "at_month": [1, None, 2],
        "at_weekday": [0, None, 3],
        "at_day_of_year": [4, None, 35],
        "at_elapsed": [18631.0, None, 18662.0],
    }


def test_the_hour_is_local_under_both_offsets_and_elapsed_time_is_utc():
    typed = pl.DataFrame({"at": ["2022-01-10T09:00+01:00", "2022-07-10T09:00+02:00"]})
    made = outputs(Recipe([steps.Clean(), steps.DateParts(parts=["hour", "elapsed"])]), typed)
    assert made["at_hour"].to_list() == [9, 9]
    assert (made["at_elapsed"] % 1 * 24).to_list() == pytest.approx([8, 7])


def test_a_zoned_date_is_read_in_trainings_zone():
    at = pl.Series([datetime(2022, 1, 10, 9), datetime(2022, 7, 10, 9)])
    frame = pl.DataFrame({"at": at.dt.replace_time_zone("Europe/Oslo")})
    step = steps.DateParts(parts="hour")
    assert outputs(step, frame)["at_hour"].to_list() == [9, 9]
    in_utc = frame.with_columns(pl.col("at").dt.convert_time_zone("UTC"))
    assert step.transform(in_utc)["at_hour"].to_list() == [9, 9]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("amount / months", [100, None, None, 10]),
        ("1 / (amount / months)", [0.01, None, None, 0.1]),
        ("-`size [cm]` ** 2 + 7 // 2 % 2", [0, -3, -8, -15]),
        ("log(months) * 0", [0, None, 0, 0]),
        ("round(amount / 7, 1)", [171.4, 42.9, None, 7.1]),
        ("max(months, 5.5, `size [cm]`)", [12, 5.5, 6, 5.5]),
        ("coalesce(amount, months)", [1200, 300, 6, 50]),
        ("amount if months > 5 else 0", [1200, 0, None, 0]),
        ("0 < months <= 6", [False, False, True, True]),
        ("amount > 100 or months == 6", [True, True, True, False]),
        ("amount > 100 and months != 6", [True, True, False, False]),
        ("not amount > 100", [False, False, None, True]),
        ("missing(city) or missing(opened)", [False, False, True, False]),
        ("city == 'oslo'", [True, False, None, True]),
        ("city not in ('Bergen', '`x`')", [True, False, None, True]),
        ("city == home", [True, False, None, None]),
        ("closed - opened", [10.5, -48.5, None, 17.5]),
        ("opened + 7 >= '2021-01-02'", [True, True, None, False]),
    ],
)
def test_formulas(formula, expected):
    made = outputs(steps.Derive(formulas={"x": formula}), LOANS)["x"].to_list()
    assert made == pytest.approx(expected)


def test_later_formulas_use_earlier_ones_and_may_replace_a_column():
    step = steps.Derive(formulas={"months": "months + 1", "twice": "2 * months"})
    assert outputs(step, LOANS)["twice"].to_list() == [26, 2, 14, 12]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("amont / 2", 'no column "amont". Closest: "amount"'),
        ("size [cm] + 1", "not allowed"),
        ("amount +", "backticks"),
        ("amount ^ 2", r"\*\*"),
        ("lg(amount)", 'Closest: "log"'),
        ("log(amount, 2)", "takes 1"),
        ("city + 1", '"city" is not a number'),
        ("opened * 2", "Subtract one date"),
        ("opened + 1", "not dates"),
        ("opened > 'soon'", "not a date"),
        ("1 + 2", "no column"),
        ("amount.real", "not allowed"),
        ("__import__('os')", "no function"),
        ("+".join(["months"] * 400), "Split it"),
        ("(" * 40 + "months" + " in (1, 2))" * 40, "Split it"),
        (r"city == '\ud800'", "half of a character"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_formula_is_explained(formula, message):
    with pytest.raises(InputError, match=f'^Derive: in "x" = .*{message}'):
        steps.Derive(formulas={"x": formula}).fit(LOANS)


@pytest.mark.parametrize("by", [["atm"], ["atm", "quarter"]])
def test_group_statistics_equal_pandas(by):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "atm": rng.choice(list("abc"), 300),
            "quarter": rng.integers(1, 5, 300),
            "cash": np.where(rng.random(300) < 0.1, np.nan, rng.normal(1e6, 1, 300)),
        }
    )
    statistics = ["mean", "median", "std", "min", "max", "count"]
    step = steps.GroupStatistics("cash", by=by, statistics=statistics, relative="difference")
    made, ending = outputs(step, pl.from_pandas(frame)), "_and_".join(by)
    unseen = step.transform(pl.DataFrame({"atm": ["z"], "quarter": [1], "cash": [1.0]}))
    for statistic in statistics:
        expected = frame.groupby(by)["cash"].transform(statistic)
        name = f"{statistic}_by_{ending}"
        np.testing.assert_allclose(made[f"cash_{name}"], expected)
        np.testing.assert_allclose(made[f"cash_minus_{name}"], frame["cash"] - expected, atol=1e-6)
        overall = 0 if statistic == "count" else frame["cash"].agg(statistic)
        assert unseen[f"cash_{name}"][0] == pytest.approx(overall)


def test_weights_count_in_a_group_mean():
    frame = pl.DataFrame({"atm": ["a", "a"], "cash": [0.0, 4.0]})
    made = steps.GroupStatistics(by="atm").fit_transform(frame, sample_weight=[1, 3])
    assert made["cash_mean_by_atm"].to_list() == [3, 3]


@pytest.mark.parametrize(
    ("kind", "word", "theirs"),
    [("ratio", "per", "div"), ("difference", "minus", "sub"), ("product", "times", "mul")],
)
def test_interactions_equal_feature_engines(kind, word, theirs):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["a", "b"])
    expected = RelativeFeatures(["a"], ["b"], [theirs]).fit_transform(frame)
    made = steps.Interactions(kind=kind).fit_transform(frame)
    np.testing.assert_allclose(made[f"a_{word}_b"], expected[f"a_{theirs}_b"])


def test_interactions_follow_the_columns_kinds():
    pairs = [("city", "home", "months"), ("closed", "opened"), ("amount", "months")]
    made = outputs(steps.Interactions(pairs=pairs), LOANS)
    assert made["city_x_home_x_months"][2] == "(missing) × Oslo × 6"
    assert made["closed_minus_opened"][0] == 10.5
    assert made["amount_times_months"].to_list() == [14400, 0, None, 250]


def test_a_cross_of_many_levels_tells_exactly_the_pairs_apart():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: rng.integers(0, 3000, 5000).astype(str) for name in "ab"})
    made = steps.Interactions(kind="cross").fit_transform(frame)
    assert made["a_x_b"].equals(frame["a"] + " × " + frame["b"])


def test_the_number_of_pairs_is_bounded():
    made = steps.Interactions(max_pairs=3).fit_transform(pl.DataFrame(np.ones((2, 2000))))
    assert made.width == 2003


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (steps.DateParts(parts=["wekday"]), 'Closest: "weekday"'),
        (steps.GroupStatistics(by="cty"), 'by names "cty".*"city"'),
        (steps.Interactions(kind="ratio", pairs=[("amount", "city")]), '"city" is not'),
        (steps.Interactions(pairs=[("amount",)]), "two or three"),
        (steps.Interactions(["amount", "city"]), 'kind="cross"'),
    ],
)
def test_bad_parameters_are_explained(step, message):
    with pytest.raises(InputError, match=message):
        step.fit(LOANS)


def awkward_numbers():
    cells = np.random.default_rng(0).choice([0, 1.5, -2, 1e300, np.inf, np.nan], (9, 40))
    frame = pl.DataFrame(dict(zip("abcdefghi", cells, strict=True)), nan_to_null=True)
    return frame.with_columns(whole=np.arange(40))


@pytest.mark.parametrize("kind", ["auto", "ratio", "difference"])
def test_many_pairs_give_what_each_gives_alone(kind):
    frame, step = awkward_numbers(), steps.Interactions(kind=kind)
    together = outputs(step, frame)
    assert len(step.plan_.ops) == 1
    for pair in combinations(frame.columns, 2):
        alone = steps.Interactions(kind=kind, pairs=[pair]).fit_transform(frame)[:, -1]
        assert together[alone.name].equals(alone)
        assert step.plan_.sources[alone.name] == pair


def test_many_pairs_are_pruned_to_the_columns_in_use_and_saved():
    frame, step = awkward_numbers(), steps.Interactions(kind="ratio")
    wanted = ["b_per_e", "b_per_h", "e_per_h"]
    expected = step.fit_transform(frame).select(wanted)
    plan = unpack(pack(step.plan_.pruned(wanted)))
    assert plan.inputs == ("b", "e", "h")
    assert plan.run(Table.of(frame.select(plan.inputs))).frame().equals(expected)


def test_many_pairs_overwrite_no_column():
    frame = awkward_numbers().rename({"i": "a_times_b"})
    made = steps.Interactions().fit_transform(frame)
    assert made.select(frame.columns).equals(frame)
    assert "a_times_b_2" in made.columns
