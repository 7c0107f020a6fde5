import datetime as dt

import numpy as np
import polars as pl
import pytest
from clocks import fake_clock
from examples import QUICK, findings, flowers, houses, loans
from sklearn.metrics import f1_score, roc_auc_score

import tabmill
from tabmill import InputError, Recipe, steps, tune
from tabmill import selectors as s


@pytest.mark.parametrize(
    ("table", "target", "task"),
    [(loans, "risk", "binary"), (flowers, "kind", "multiclass"), (houses, "price", "regression")],
)
def test_the_default_search_beats_the_baseline_and_repeats_itself(table, target, task):
    first, second = (tabmill.train(table(300), target=target, threads=n) for n in (2, 1))
    assert first.summary["task"] == task
    assert not findings(first, "baseline")
    assert first.predict_table(table(seed=1)).equals(second.predict_table(table(seed=1)))
    low, high = first.summary["interval"]
    assert low < first.summary["score"] < high


def test_all_learners_are_compared():
    board = tabmill.train(loans(), target="risk", learners="all", folds=3).summary["leaderboard"]
    scores = {row["name"]: row["score"] for row in board}
    assert scores.pop("baseline") == 0.5
    assert set(scores) - {"blend"} == {
        *("linear", "lda", "naive_bayes", "svm", "mlp", "tree"),
        *("random_forest", "extra_trees", "lightgbm", "xgboost", "additive", "scorecard"),
    }
    assert min(scores.values()) > 0.65


def test_a_test_file_gives_the_score_and_is_compared_with_training():
    test = loans(400, seed=1).with_columns(pl.col("age") + 25)
    model = tabmill.train(loans(), target="risk", test=test, **QUICK)
    with pytest.warns(tabmill.TabmillWarning, match="age"):
        chances = model.predict_proba(test)[:, 0]
    assert model.summary["score"] == pytest.approx(roc_auc_score(test["risk"] == "bad", chances))
    assert findings(model, "drift")[0]["column"] == "age"


def test_a_test_share_and_a_holdout_are_left_out():
    summary = tabmill.train(loans(), "risk", test=0.25, holdout=0.2, learners="linear").summary
    assert (summary["rows_used"], summary["test_rows"]) == (450, 150)
    assert "holdout" in summary["validation"]


def test_forward_validation_sees_that_the_rule_changed():
    rng = np.random.default_rng(0)
    x, day = rng.normal(size=900), np.arange(900)
    y = x * np.where(day // 150 % 2, 1, -1) + rng.normal(0, 0.3, 900) > 0
    dates = [dt.date(2020, 1, 1) + dt.timedelta(days=int(n)) for n in day]
    table = pl.DataFrame({"day": dates, "x": x, "y": y})
    assert tabmill.train(table, target="y", learners="lightgbm", keep="day").summary["score"] > 0.8
    assert tabmill.train(table, target="y", learners="lightgbm", time="day").summary["score"] < 0.72


def test_weights_reach_the_learner_and_the_metric():
    rng = np.random.default_rng(0)
    x, trusted = rng.normal(size=600), rng.random(600) < 0.4
    table = pl.DataFrame({"x": x, "w": np.where(trusted, 999, 0.01), "y": np.where(trusted, x, -x)})
    table = table.with_columns(pl.col("y") + rng.normal(0, 0.2, 600))
    model = tabmill.train(table, target="y", weight="w", **QUICK)
    assert model.predict([{"x": 1.0}]) == pytest.approx(1, abs=0.15)
    assert model.summary["score"] < 0.3


def test_thresholds():
    new = loans(3_000, seed=1)
    bad = (new["risk"] == "bad").to_numpy()

    def flagged(**options):
        return tabmill.train(loans(1_500), target="risk", **QUICK, **options).predict(new) == "bad"

    def cost(given):
        return (given & ~bad).sum() + 8 * (~given & bad).sum()

    half = flagged(threshold=0.5)
    assert f1_score(bad, flagged(threshold="f1")) > f1_score(bad, half)
    assert cost(flagged(cost=(1, 8))) < 0.7 * cost(half)


def test_the_positive_class_can_be_named():
    model = tabmill.train(loans(), target="risk", positive="good", threshold=0.9, **QUICK)
    assert ((model.predict(loans()) == "good") == (model.predict_proba(loans())[:, 1] >= 0.9)).all()


def test_segments_get_models_of_their_own():
    rng = np.random.default_rng(0)
    x, region = rng.normal(size=830), np.repeat(["east", "west", "isle"], [400, 400, 30])
    y = np.where(region == "east", x, -x) + rng.normal(0, 0.3, 830)
    table = pl.DataFrame({"x": x, "region": region, "y": y})
    model = tabmill.train(table, target="y", segment="region", **QUICK)
    facts = {row["segment"]: (row["own_model"], row["helped"]) for row in model.summary["segments"]}
    assert facts == {"east": (True, True), "west": (True, True), "isle": (False, False)}
    new = [{"x": 1.0, "region": name} for name in ("west", "east", "moon")]
    predicted = model.predict_table(new)["prediction"].to_list()
    assert predicted == pytest.approx([-1, 1, 0], abs=0.3)
    assert [model.predict_one(row)["prediction"] for row in new] == pytest.approx(predicted)


def test_intervals_cover_cheap_and_dear_rows_alike():
    model, new = tabmill.train(houses(1_500), target="price", **QUICK), houses(4_000, seed=1)
    scored = model.predict_table(new, interval=0.9).sort("prediction")
    inside = scored["price"].is_between(scored["lower"], scored["upper"]).to_numpy()
    assert [inside[:2_000].mean(), inside[2_000:].mean()] == pytest.approx([0.9, 0.9], abs=0.04)


def test_tuning_writes_a_config_that_trains_the_winner_again(tmp_path):
    recipe = Recipe(
        [
            steps.Impute(s.numeric(), strategy=tune("mean", "median")),
            tune(steps.ClipOutliers(factor=tune()), None),
            tune(steps.EncodeOneHot(), steps.EncodeTarget()),
        ]
    )
    model = tabmill.train(loans(), target="risk", recipe=recipe, trials=12)
    assert {"impute__strategy", "learner"} <= set(model.summary["tuning"]["choices"])
    assert model.summary["tuning"]["pruned"] > 0
    model.save_config(tmp_path / "best.toml")
    again = tabmill.train(loans(), config=tmp_path / "best.toml")
    assert again.predict(loans(seed=1)).tolist() == model.predict(loans(seed=1)).tolist()
    assert again.predict_proba(loans(seed=1)) == pytest.approx(model.predict_proba(loans(seed=1)))


def test_a_budget_too_short_for_any_model_still_gives_one():
    model = tabmill.train(loans(3_000), target="risk", budget=0.001)
    assert findings(model, "budget")
    assert model.summary["score"] > 0.7


def test_a_latency_that_nothing_meets_gives_one_member_and_says_so():
    model = tabmill.train(loans(), "risk", learners=["lightgbm", "linear", "svm"], max_latency=0.1)
    assert sum(bool(row["weight"]) for row in model.summary["leaderboard"]) == 1
    assert findings(model, "latency")


def test_a_candidate_cut_short_is_never_ranked():
    class Slow(steps.ColumnStep):
        def learn(self, name, column, training):
            clock.advance(0.2)
            return []

    recipe = Recipe([Slow("age")])
    options = {"recipe": recipe, "learners": ["linear", "svm"], "budget": 0.4, "threads": 1}
    with fake_clock() as clock:
        board = tabmill.train(loans(), target="risk", folds=3, **options).summary["leaderboard"]
    unfinished = [row for row in board if row["status"] == "cut short"]
    assert unfinished
    assert all(row["score"] is None for row in unfinished)
    assert board[-len(unfinished) :] == unfinished


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "rsik"}, 'Closest: "risk"'),
        ({"folds": 3, "holdout": 0.2}, "exclude each other"),
        ({"metric": "rmse"}, "does not fit a binary task"),
        ({"metric": "auc"}, "roc_auc"),
        ({"threshold": 2.0}, "between 0 and 1"),
        ({"cost": "1"}, "two numbers"),
        ({"budget": -1}, "budget="),
        ({"learners": "lightgmb"}, 'Closest: "lightgbm"'),
        ({"weight": "noise"}, "negative in row"),
        ({"group": "home"}, "3 groups, too few for 5 folds"),
        ({"time": "home"}, "neither dates nor numbers"),
        ({"keep": "age", "drop": "age"}, "both keep= and drop="),
        ({"entity": "home"}, "needs horizon="),
        ({"drop": ["amount", "age", "home", "noise"]}, "no usable column"),
        ({"target": "amount", "balance": "smote"}, "regression task"),
        ({"budjet": 3}, 'Closest: "budget"'),
    ],
)
def test_options_that_cannot_work_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        tabmill.train(loans(), **{"target": "risk", **options})


def test_too_little_data_is_refused():
    with pytest.raises(InputError, match="too few"):
        tabmill.train(
            loans().gather_every(100).with_columns(risk=pl.Series(["a", "b"] * 3)), "risk"
        )
    with pytest.raises(InputError, match="good"):
        tabmill.train(loans().filter(risk="good"), target="risk")


def test_a_misspelled_setting_is_refused_when_it_is_tuned_too():
    with pytest.raises(InputError, match='Closest: "units"'):
        tabmill.train(loans(), target="risk", settings={"mlp": {"unitz": tune(8, 16)}})


def test_a_test_file_is_weighted_however_it_spells_the_weight():
    table, test = (houses(200, seed).with_columns(w=pl.col("rooms") ** 3) for seed in (0, 1))
    first, second = (
        tabmill.train(table, target="price", weight="w", test=rows, **QUICK).summary["score"]
        for rows in (test, test.rename({"w": "W"}))
    )
    assert first == second
