"""Inputs on which a careless validation prints a high score for noise."""

import numpy as np
import polars as pl
import pytest
from examples import QUICK, findings, loans, noise
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.metrics import roc_auc_score

import tabmill
from tabmill import Recipe, steps, tune

SEEDS = range(10)
FLEXIBLE = {"learners": ["lightgbm", "linear"], "folds": 5}


def mean_score(make, seeds=SEEDS, **options):
    return np.mean([tabmill.train(make(s), target="y", **options).summary["score"] for s in seeds])


def test_noise_with_five_positives_scores_near_chance():
    assert 0.35 < mean_score(lambda seed: noise(100, 5, 5, seed), **FLEXIBLE) < 0.62


def test_the_default_search_stays_at_chance_on_noise():
    assert 0.38 < mean_score(lambda seed: noise(150, 6, 60, seed), range(4)) < 0.6


def test_leave_one_out_encoding_then_a_tree_stays_at_chance():
    def keys(seed):
        rng = np.random.default_rng(seed)
        return pl.DataFrame({"key": rng.choice(["a", "b"], 200), "y": rng.integers(2, size=200)})

    recipe = Recipe([steps.EncodeLeaveOneOut()])
    assert mean_score(keys, recipe=recipe, learners="tree", folds=5) < 0.6


def test_selection_happens_inside_the_fold():
    recipe = Recipe([steps.SelectByScore(k=20)])
    assert mean_score(lambda s: noise(100, 1_000, 50, s), range(3), recipe=recipe, **QUICK) < 0.65


@pytest.mark.parametrize("balance", ["weights", "undersample", "oversample", "smote"])
def test_balancing_neither_flatters_nor_inflates_probabilities(balance):
    scores, means = [], []
    for seed in range(4):
        model = tabmill.train(noise(200, 5, 20, seed), target="y", balance=balance, **FLEXIBLE)
        scores.append(model.summary["score"])
        means.append(model.predict_proba(noise(500, 5, 50, 99))[:, 1].mean())
    assert np.mean(scores) < 0.65
    assert np.mean(means) == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("numbered", [False, True])
def test_repeated_rows_share_a_fold(numbered):
    def thrice(seed):
        table = pl.concat([noise(200, 5, 100, seed)] * 3).sample(fraction=1, shuffle=True, seed=0)
        return table.with_row_index("row") if numbered else table

    settings = {"lightgbm": {"rounds": 100}}
    assert mean_score(thrice, range(3), learners="lightgbm", settings=settings) < 0.65


@pytest.mark.parametrize("key", [lambda n: f"p{n}", lambda n: 100 + 7 * n])
def test_a_key_that_fixes_the_target_is_not_split_across_folds(key):
    rng = np.random.default_rng(0)
    patient = rng.integers(60, size=600)
    table = noise(600, 3, 0, 0).with_columns(
        patient=pl.Series([key(int(n)) for n in patient]), y=rng.integers(2, size=60)[patient]
    )
    model = tabmill.train(table, target="y", learners="lightgbm")
    assert model.summary["score"] < 0.7
    assert findings(model, "repeats")[0]["column"] == "patient"


def test_a_class_of_two_rows_keeps_a_chance():
    table = noise(120, 4, 0, 0).with_columns(y=pl.Series(["a"] * 59 + ["b"] * 59 + ["c"] * 2))
    model = tabmill.train(table, target="y")
    assert np.isfinite([model.summary["score"], *model.summary["interval"]]).all()
    chances = model.predict_proba(table)
    assert chances.shape == (120, 3)
    assert chances.min() > 0
    assert chances[:, 2].mean() == pytest.approx(2 / 120, rel=0.5)
    assert '"c"' in findings(model, "small_class")[0]["message"]
    assert findings(model, "baseline")


class Crashing(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError("out of cheese")

    def predict_proba(self, X):
        return X


def test_a_candidate_that_crashes_is_listed_and_never_ranked():
    with pytest.warns(tabmill.TabmillWarning, match="cannot be saved"):
        model = tabmill.train(loans(), target="risk", learners=[Crashing(), "linear"], folds=3)
    last = model.summary["leaderboard"][-1]
    assert (last["status"], last["score"]) == ("failed", None)
    assert "out of cheese" in last["reason"]
    assert model.summary["score"] > 0.7


def test_the_best_of_many_trials_is_not_reported_as_the_score():
    recipe = Recipe([steps.SelectByScore(k=tune(low=1, high=10))])
    options = {"recipe": recipe, "learners": "tree", "trials": 12, "folds": 5}
    summaries = [tabmill.train(noise(120, 12, 60, s), "y", **options).summary for s in range(4)]
    best = np.mean([summary["best_single"]["score"] for summary in summaries])
    assert np.mean([summary["score"] for summary in summaries]) < min(best, 0.58)


def test_the_interval_covers_the_score_on_new_rows():
    new, covered = loans(10_000, seed=99), 0
    for seed in SEEDS:
        model = tabmill.train(loans(300, seed), target="risk", **FLEXIBLE)
        low, high = model.summary["interval"]
        covered += (
            low <= roc_auc_score(new["risk"] == "bad", model.predict_proba(new)[:, 0]) <= high
        )
    assert covered >= 8


def test_the_interval_widens_when_rows_come_in_groups():
    table = pl.concat([loans(60).with_columns(shop=pl.int_range(60) % 30)] * 10)
    table = table.select("shop", "risk", noise=np.random.default_rng(0).normal(size=600))
    table = table.with_columns(pl.col("noise") + (pl.col("shop") % 7) / 2)
    plain = tabmill.train(table, target="risk", drop="shop", **QUICK).summary["interval"]
    grouped = tabmill.train(table, target="risk", group="shop", **QUICK).summary["interval"]
    assert np.diff(grouped) > 2 * np.diff(plain)


def with_leak(table):
    calls = np.random.default_rng(1).poisson(5, table.height)
    return table.with_columns(calls=calls * (table["risk"] == "bad").to_numpy())


def test_a_leak_is_set_aside_and_named_first():
    summary = tabmill.train(with_leak(loans()), target="risk", **QUICK).summary
    assert (summary["findings"][0]["kind"], summary["findings"][0]["column"]) == ("leak", "calls")
    assert "--keep calls" in summary["findings"][0]["message"]
    assert not summary["columns"]["calls"]["used"]
    assert summary["score"] < 0.87


def test_two_leaks_do_not_cover_for_each_other():
    table = with_leak(loans())
    table = table.with_columns(status=table["risk"].replace({"bad": "sued", "good": "closed"}))
    columns = tabmill.train(table, target="risk", **QUICK).summary["columns"]
    assert [name for name, facts in columns.items() if not facts["used"]] == ["calls", "status"]


def test_keep_overrides_a_leak_and_the_only_signal_stays():
    kept = tabmill.train(with_leak(loans()), target="risk", keep="calls", **QUICK)
    alone = tabmill.train(with_leak(loans()).select("noise", "calls", "risk"), "risk", **QUICK)
    for model in (kept, alone):
        assert model.summary["score"] > 0.97
        assert model.summary["findings"][0]["kind"] == "leak"


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_an_easy_task_loses_no_column(load):
    table = load(as_frame=True).frame
    columns = tabmill.train(table, target="target", **QUICK).summary["columns"]
    assert {name for name, facts in columns.items() if facts["used"]} == set(table) - {"target"}


def test_a_price_that_one_honest_column_explains_keeps_it_and_a_copy_goes():
    rng = np.random.default_rng(0)
    area, age = rng.uniform(30, 300, 800), rng.uniform(0, 80, 800)
    price = 3_000 * area - 900 * age + rng.normal(0, 30_000, 800)
    table = pl.DataFrame({"area": area, "age": age, "price": price})
    assert tabmill.train(table, target="price", **QUICK).summary["columns"]["area"]["used"]
    columns = tabmill.train(table.with_columns(tax=0.2 * price), "price", **QUICK).summary[
        "columns"
    ]
    assert (columns["area"]["used"], columns["tax"]["used"]) == (True, False)


def test_an_identifier_that_predicts_the_target_suggests_time():
    model = tabmill.train(loans().sort("risk").with_row_index("loan_id"), target="risk", **QUICK)
    assert not model.summary["columns"]["loan_id"]["used"]
    assert any("--time" in finding["message"] for finding in findings(model, "identifier"))


def test_a_memorising_learner_gets_a_finding_on_the_gap():
    model = tabmill.train(loans(300), target="risk", learners="random_forest", folds=3)
    assert findings(model, "overfit")
