import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import tabmill
from tabmill import steps
from tabmill.learners.predictors.dense import Linear
from tabmill.report.curves import Ranking
from tabmill.report.probing import Probe

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")


def facts_of(model):
    return json.loads(model.bundle.documents["facts"])


def importance_of(model):
    return {row["column"]: row["importance"] for row in model.summary["importance"]}


@pytest.fixture(scope="module")
def prices():
    rng = np.random.default_rng(0)
    area, age, noise = rng.normal(size=(3, 2000))
    garden = rng.choice(["none at all", "lawn"], 2000)
    price = 3 * area - age + 2 * (garden == "lawn") + rng.normal(0, 1, 2000)
    frame = pl.DataFrame(
        {"area": area, "age": age, "garden": garden, "noise": noise, "price": price}
    )
    return tabmill.train(frame, "price", learners=["linear"])


def test_importance_matches_theory_on_an_additive_model(prices):
    # Shuffling a term of variance v adds 2v to the squared error.
    variances = {"area": 9, "age": 1, "garden": 1, "noise": 0}
    expected = {name: np.sqrt(1 + 2 * variance) - 1 for name, variance in variances.items()}
    assert importance_of(prices) == pytest.approx(expected, rel=0.2, abs=0.02)


def test_effects_recover_slopes_and_steps(prices):
    effects = {effect["column"]: effect for effect in facts_of(prices)["effects"]}
    for name, slope in {"area": 3, "age": -1}.items():
        fitted = np.polyfit(effects[name]["values"], effects[name]["predicted"][0], 1)[0]
        assert fitted == pytest.approx(slope, abs=0.15)
    garden = dict(zip(effects["garden"]["values"], effects["garden"]["predicted"][0], strict=True))
    assert garden["lawn"] - garden["none at all"] == pytest.approx(2, abs=0.2)


def test_the_page_and_the_notebook_say_it_in_words(prices, tmp_path):
    prices.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Rises from" in page and "Falls from" in page
    assert facts_of(prices)["residuals"]["usual"] == pytest.approx(0.674, abs=0.06)
    card = prices._repr_html_()
    assert "clearly better" in card and "area" in card and "<script" not in card


def test_subgroups_cover_every_row(prices):
    groups = pl.DataFrame(prices.summary["subgroups"]).group_by("column").agg(pl.sum("rows"))
    assert set(groups["rows"]) == {2000}


def test_memorised_noise_is_not_important_and_is_no_success():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(1000, 3))).with_columns(y=rng.integers(0, 2, 1000))
    model = tabmill.train(frame, "y", learners=["extra_trees"], folds=2)
    assert max(importance_of(model).values(), default=0) < 0.08
    assert "is clearly better" not in model._repr_html_()


def test_a_sentinel_flag_counts_for_its_own_column():
    rng = np.random.default_rng(0)
    never = rng.random(600) < 0.4
    frame = pl.DataFrame(
        {
            "days": np.where(never, 999, rng.integers(1, 30, 600)),
            "noise": rng.normal(size=600),
            "y": rng.random(600) < np.where(never, 0.15, 0.85),
        }
    )
    importance = importance_of(tabmill.train(frame, "y", learners=["linear"]))
    assert importance.keys() <= {"days", "noise"}
    assert importance["days"] > 0.2


def test_among_many_columns_those_that_matter_are_measured():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 260))
    frame = pl.DataFrame(values).with_columns(y=values[:, 250] + values[:, 259])
    model = tabmill.train(frame, "y", learners=["tree"], folds=2)
    assert facts_of(model)["unmeasured_columns"] > 0
    assert set(list(importance_of(model))[:2]) == {"column_250", "column_259"}


def test_a_step_shows_what_it_learned_and_its_curve():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 2)) + rng.normal(0, 3, (300, 1))
    frame = pl.DataFrame(values).with_columns(y=values[:, 0] + rng.normal(0, 2, 300))
    recipe = tabmill.Recipe([steps.Impute(), steps.ProjectPCA()])
    impute, projection = facts_of(tabmill.train(frame, "y", recipe=recipe, learners=["linear"]))[
        "steps"
    ]
    assert len(impute["rows"]) == 2
    assert [sum(curve["chosen"]) for curve in projection["curves"]] == [1]


@pytest.mark.parametrize("chosen", [0.437, 0.0123])
def test_curves_and_thresholds_match_scikit_learn(chosen):
    rng = np.random.default_rng(0)
    probability, weights = rng.beta(1, 3, 3000).round(3), rng.uniform(0.5, 2, 3000)
    truth = rng.random(3000) < probability
    ranking = Ranking(truth, probability, weights)

    curves = ranking.curves("yes")
    area = metrics.roc_auc_score(truth, probability, sample_weight=weights)
    assert np.trapezoid(curves.recall, curves.false_alarms) == pytest.approx(area, abs=0.002)
    precision, recall, _ = metrics.precision_recall_curve(truth, probability, sample_weight=weights)
    gaps = np.hypot(np.c_[curves.recall] - recall, np.c_[curves.precision] - precision)
    assert gaps.min(axis=1).max() < 1e-5
    calibration = curves.calibration
    assert calibration.observed == pytest.approx(calibration.predicted, abs=0.07)

    table = ranking.thresholds(chosen)
    assert table.values[table.chosen] == chosen
    for at in (0, table.chosen, 25, -1):
        called = probability >= table.values[at]
        matrix = metrics.confusion_matrix(truth, called, sample_weight=weights)
        assert [table.mistaken[at], table.found[at]] == pytest.approx(matrix[:, 1])


def test_a_model_that_is_dear_to_score_is_probed_on_few_rows(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(6000, 4)), list("abcd"))
    frame = frame.with_columns(kind=pl.format("k{}", pl.col("a").rank("ordinal") // 20))
    predicted, predict = [], Probe._predict

    def counted(probe, swaps):
        predicted.extend(len(swap.rows) for swap in swaps)
        return predict(probe, swaps)

    monkeypatch.setattr(Probe, "_predict", counted)
    monkeypatch.setattr(Linear, "cost", lambda _: 5_000.0)
    model = tabmill.train(frame, "kind", learners=["lda"], folds=2)
    assert 0 < sum(predicted) <= 500
    assert model.summary["importance"][0]["column"] == "a"
