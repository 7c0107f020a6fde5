"""A date on which the target depends: the score is for later rows, and nothing jumps."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from examples import dated, findings, logistic, scores_by_rows

import tabmill

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

TWO = {"learners": ["linear", "lightgbm"]}
LEVELS = {
    "trend": lambda day: 100 + 0.2 * day,
    "step at New Year": lambda day: 100 + 40 * (day >= 365),
    "December": lambda day: 100 + 0.05 * day + 15 * (day % 365 > 333),
    "trend and season": lambda day: 100 + 0.1 * day + 15 * np.sin(2 * np.pi * day / 365.25),
}


def on_days(*days):
    return pl.DataFrame({"date": np.datetime64("2021-01-01") + np.array(days), "x": 0.0})


@pytest.mark.parametrize("years", [1, 2])
@pytest.mark.parametrize("learner", ["linear", "lightgbm", "svm", "mlp", "tree", "extra_trees"])
def test_no_learner_falls_back_at_new_year(learner, years):
    end, level = 365 * years, LEVELS["trend"]
    model = tabmill.train(dated(level, 0, end), "y", learners=learner)
    days = np.array([end - 1, end, end + 60])
    assert model.predict(on_days(*days)) == pytest.approx(level(days), abs=5)


@pytest.mark.parametrize("told", [{}, {"time": "date"}])
@pytest.mark.parametrize("level", LEVELS)
def test_the_score_and_the_bounds_hold_in_the_next_quarter(level, told):
    model = tabmill.train(dated(LEVELS[level], 0, 730), "y", **TWO, **told)
    later = dated(LEVELS[level], 730, 820, seed=1)
    assert list(scores_by_rows(model)) == ["later", "like_training"][: 1 if told else 2]
    error = model.evaluate(later)["score"]
    assert error <= min(model.summary["interval"][1], 4.5)
    scored = model.predict_table(later, interval=0.9)
    assert scored["y"].is_between(scored["lower"], scored["upper"]).mean() > 0.85


def test_a_rising_rate_goes_on_past_new_year():
    table = dated(lambda day: 0, 0, 730, rows=6_000)
    day = (table["date"] - dt.date(2021, 1, 1)).dt.total_days().to_numpy()
    chance = logistic(table["x"].to_numpy() - 2 + day / 200)
    table = table.with_columns(y=np.random.default_rng(1).random(len(day)) < chance)
    model, rows = tabmill.train(table, "y", **TWO), on_days(729, 730)
    chances = model.predict_proba(rows)[:, 1]
    assert chances == pytest.approx(logistic(-2 + 730 / 200), abs=0.08)
    assert model.explain(rows).sum_horizontal().to_list() == pytest.approx(chances)
    assert model.predict_one(rows.row(1, named=True))["probabilities"][True] == pytest.approx(
        chances[1]
    )


def test_a_rule_that_changes_is_found_though_the_level_does_not():
    table = dated(lambda day: 0, 0, 900)
    flipped = pl.col("date") > dt.date(2022, 10, 1)
    table = table.with_columns(y=pl.when(flipped).then(-pl.col("y")).otherwise("y"))
    scores = scores_by_rows(tabmill.train(table, "y", **TWO))
    assert scores["later"] > 1.1 * scores["like_training"]


@pytest.mark.parametrize(
    "level", [lambda day: 0 * day, lambda day: 20 * np.sin(2 * np.pi * day / 365.25)]
)
def test_a_date_that_gives_nothing_or_only_the_season_changes_no_validation(level):
    model = tabmill.train(dated(level, 0, 1_100), "y", **TWO)
    assert list(scores_by_rows(model)) == ["like_training"]
    assert model.evaluate(dated(level, 1_100, 1_300, seed=1))["score"] < 4


def test_a_date_of_birth_is_no_time_and_keep_says_that_another_is_none():
    born = tabmill.train(dated(lambda day: day / 500, -22_000, -7_000), "y", learners="linear")
    kept = tabmill.train(dated(LEVELS["trend"], 0, 365), "y", learners="linear", keep="date")
    assert not findings(born, "time")
    assert not findings(kept, "time")


def test_rows_without_a_date_are_kept():
    table = dated(LEVELS["trend"], 0, 365)
    blank = pl.when(pl.row_index() % 20 > 0).then("date").alias("date")
    model = tabmill.train(table.with_columns(blank), "y", **TWO)
    assert (model.summary["rows_used"], len(findings(model, "time"))) == (1_200, 1)
    assert model.predict([{"date": None, "x": 0}]) == pytest.approx(136, abs=10)


def rmse(model, table):
    return model.evaluate(table)["score"]


@pytest.mark.parametrize("told", [{}, {"time": "date"}])
def test_a_date_that_gives_a_strong_trend_is_no_leak(told):
    table, later = (dated(lambda day: 100 + day, *days) for days in ((0, 400), (400, 450)))
    model = tabmill.train(table, "y", **TWO, **told)
    assert not findings(model, "leak")
    assert rmse(model, later) < 5


@pytest.mark.parametrize("labels", [(False, True), ("none", "sale"), (0.0, 20.0)])
def test_a_promotion_at_the_end_is_no_new_level(labels):
    table = dated(lambda day: 100 + 30 * (day % 100 >= 85), 0, 500, 2_000)
    on = (table["date"] - dt.date(2021, 1, 1)).dt.total_days() % 100 >= 85
    table = table.with_columns(promo=pl.Series([labels[flag] for flag in on]))
    model = tabmill.train(table, "y", learners="linear")
    predicted = model.predict(on_days(501, 501).with_columns(promo=pl.Series(labels)))
    assert predicted == pytest.approx([100, 130], abs=2)


@pytest.mark.parametrize("mistyped", [dt.date(1970, 1, 1), dt.date(2032, 3, 1)])
def test_one_mistyped_date_changes_nothing(mistyped):
    table = dated(LEVELS["trend"], 0, 400)
    table[100, "date"] = mistyped
    assert rmse(tabmill.train(table, "y", **TWO), dated(LEVELS["trend"], 400, 480, seed=1)) < 4


@pytest.mark.parametrize("months", [24, 60])
def test_a_row_for_each_month_shows_a_trend_and_noise_shows_none(months):
    count, rng = np.arange(months + 6), np.random.default_rng(0)
    month, noise = (np.datetime64("2019-01") + count).astype("M8[D]"), rng.normal(size=len(count))
    table = pl.DataFrame({"month": month, "x": rng.normal(size=len(count)), "y": 3 * count + noise})
    assert rmse(tabmill.train(table[:months], "y", **TWO), table[months:]) < 4
    assert not findings(tabmill.train(table.with_columns(y=noise), "y", **TWO), "time")


def test_quarters_are_a_time():
    count, rng = np.repeat(np.arange(14), 60), np.random.default_rng(0)
    periods = [f"{2020 + own // 4}-Q{1 + own % 4}" for own in count]
    table = pl.DataFrame({"period": periods, "y": 3 * count + rng.normal(size=len(count))})
    assert rmse(tabmill.train(table[:720], "y", **TWO), table[720:]) < 2


def test_growth_is_in_proportion_and_a_fall_stops_short_of_zero():
    rng = np.random.default_rng(0)
    day, big = rng.integers(0, 600, 1_500), rng.random(1_500) < 0.3
    size = np.where(big, 200, 20) * rng.lognormal(0, 0.05, 1_500)
    table = on_days(*day).with_columns(big=big, x=rng.normal(size=1_500))
    new = on_days(660, 660, 1_100).with_columns(big=np.array([False, True, False]))
    growing = tabmill.train(table.with_columns(y=size * (1 + day / 300)), "y", **TWO)
    assert growing.predict(new)[:2] == pytest.approx([64, 640], rel=0.1)
    falling = tabmill.train(table.with_columns(y=size * (1 - day / 700)), "y", **TWO)
    assert (falling.predict(new) > 0).all()


def test_bounds_of_a_fading_amount_stay_at_or_above_zero():
    model = tabmill.train(dated(lambda day: 100 - 0.14 * day, 0, 600), "y", **TWO)
    scored = model.predict_table(on_days(600, 800, 1_100), interval=0.99)
    assert scored["lower"].min() == 0
    assert (scored["upper"] > scored["prediction"]).all()
