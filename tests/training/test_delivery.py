"""The model is what was asked for, and what was reported."""

import json

import numpy as np
import polars as pl
import pytest
from examples import QUICK, findings, flowers, houses, loans, logistic, messages
from sklearn.metrics import mean_squared_error, roc_auc_score

import tabmill
from tabmill import Recipe, steps
from tabmill.plan.ops.numeric import Affine
from tabmill.report.terminal import evaluation_view
from tabmill.report.verdict import verdict

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")


@pytest.mark.parametrize("budget", [0.001, 2])
@pytest.mark.parametrize("learner", ["tree", "linear"])
def test_a_readable_learner_gives_one_model(learner, budget):
    model = tabmill.train(loans(), "risk", learners=learner, budget=budget, threads=1)
    assert sum(hasattr(node, "predictor") for node in model.scorer.tree.walk()) == 1


@pytest.mark.parametrize(("learner", "given"), [("mlp", {"units": 8}), ("tree", {"leaves": 4})])
def test_settings_bring_their_learner_into_the_search(learner, given):
    board = tabmill.train(loans(200), "risk", settings={learner: given}).summary["leaderboard"]
    assert [row["status"] for row in board if row["name"].startswith(learner)] == ["ok"]


def test_a_booster_that_runs_out_of_time_keeps_its_rounds_and_says_so():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4_000, 6))
    table = pl.DataFrame(x).with_columns(y=x[:, 0] * x[:, 1] + rng.normal(0, 0.2, 4_000) > 0)
    endless = {"lightgbm": {"learning_rate": 0.0005, "rounds": 100_000, "feature_fraction": 1.0}}
    options = {"learners": ["linear", "lightgbm"], "settings": endless, "budget": 3, "threads": 1}
    model = tabmill.train(table, "y", **options)
    assert model.summary["score"] > 0.8
    assert "stopped lightgbm" in messages(model, "budget")


def test_a_rare_class_is_judged_on_all_its_rows_however_short_the_budget():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30_000, 10))
    y = rng.random(30_000) < logistic(x[:, 0] - 6.3)
    summary = tabmill.train(pl.DataFrame(x).with_columns(y=y), "y", budget=0.5, threads=1).summary
    assert summary["by_class"][1]["rows"] == y.sum()
    clear = "is clearly better" in verdict(summary).headline
    assert clear == (summary["interval"][0] > 0.5)


class SpoiledOnAllRows(steps.ColumnStep):
    """Learns from the column as it is, but in the final fit turns it round for new rows."""

    def learn(self, name, column, training):
        sign = -1.0 if len(column) == 600 else 1.0
        return steps.Learned([Affine(name, 0.0, sign)], values={name: column})


def test_a_final_fit_that_went_wrong_is_not_delivered():
    recipe = Recipe([SpoiledOnAllRows("area")])
    model = tabmill.train(houses(600), "price", recipe=recipe, **QUICK)
    assert findings(model, "delivery")
    assert model.evaluate(houses(seed=1))["score"] < 1.2 * model.summary["score"]


@pytest.mark.parametrize("options", [{}, {"metric": "f1"}, {"weight": "w"}, QUICK])
def test_one_set_of_figures_appears_everywhere(options):
    table = loans(400).with_columns(w=1 + pl.row_index() % 3)
    model = tabmill.train(table, "risk", **{"learners": ["linear", "lda"], **options})
    summary, slider = model.summary, json.loads(model.bundle.documents["facts"])["thresholds"]
    (found, missed), (mistaken, _) = summary["confusion"]["matrix"]
    at = slider["chosen"]
    assert (slider["found"][at], slider["mistaken"][at]) == pytest.approx((found, mistaken))
    assert summary["metrics"]["recall"] == pytest.approx(found / (found + missed))
    assert summary["by_class"][0]["recall"] == pytest.approx(summary["metrics"]["recall"])
    assert summary["by_class"][0]["rows"] == round(found + missed)
    assert summary["metrics"][summary["metric"]] == pytest.approx(summary["score"])
    board = summary["leaderboard"]
    (own,) = [row for row in board if row["name"] == "blend" or row["weight"] == 1]
    assert own["score"] == summary["score"]


def test_a_segment_that_does_not_help_uses_the_shared_model():
    table = loans(700).with_columns(side=pl.row_index() % 2)
    model = tabmill.train(table, "risk", segment="side", **QUICK)
    unhelpful = [row for row in model.summary["segments"] if not row["own_model"]]
    assert {row["reason"] for row in unhelpful} == {"its own model did no better"}


def test_a_segment_without_time_says_that_and_not_that_it_is_small():
    table = loans(3_000).with_columns(side=pl.row_index() % 2)
    segments = tabmill.train(table, "risk", segment="side", budget=0.001).summary["segments"]
    assert {row["reason"] for row in segments} == {"the budget ran out"}


def kinds(scores):
    return [finding["kind"] for finding in scores["findings"]]


def test_evaluate_says_when_a_model_has_decayed_or_its_rate_is_off():
    model, new = tabmill.train(loans(2_000), "risk", **QUICK), loans(2_000, seed=1)
    assert kinds(model.evaluate(new)) == []
    assert "decay" in kinds(model.evaluate(new.with_columns(pl.col("risk").shuffle(0))))
    worse = new.filter((pl.col("risk") == "bad") | (pl.row_index() % 2 == 0))
    assert "calibration" in kinds(model.evaluate(worse))
    lines = (
        evaluation_view(model.evaluate(new), model.summary).renderables[2].renderable.renderables
    )
    assert any("In validation it scored" in str(line) for line in lines)


@pytest.mark.parametrize(("make", "target"), [(houses, "price"), (flowers, "kind")])
def test_evaluate_raises_no_alarm_on_rows_like_those_of_training(make, target):
    model = tabmill.train(make(800), target, **QUICK)
    alarms = [kinds(model.evaluate(make(500, seed))) for seed in range(1, 11)]
    assert not [kind for found in alarms for kind in found if kind in ("decay", "calibration")]


def test_evaluate_weighs_rows_as_training_did():
    weighted = {"weight": "w", **QUICK}
    weights = pl.when(pl.row_index() % 4 == 0).then(9).otherwise(1).alias("w")
    risks, prices = loans(seed=1).with_columns(weights), houses(seed=1).with_columns(weights)
    model = tabmill.train(loans().with_columns(weights), "risk", **weighted)
    chances = model.predict_proba(risks)[:, 0]
    expected = roc_auc_score(risks["risk"] == "bad", chances, sample_weight=risks["w"])
    assert model.evaluate(risks)["score"] == pytest.approx(expected)
    assert "weight" in kinds(model.evaluate(risks.drop("w")))
    model = tabmill.train(houses().with_columns(weights), "price", **weighted)
    squared = mean_squared_error(prices["price"], model.predict(prices), sample_weight=prices["w"])
    assert model.evaluate(prices)["score"] == pytest.approx(squared**0.5)
