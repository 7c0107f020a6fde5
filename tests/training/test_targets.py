"""Counts, amounts that are mostly zero, real extremes and heavy tails."""

import numpy as np
import polars as pl
import pytest
from examples import QUICK, logistic, messages
from sklearn.linear_model import TweedieRegressor

import tabmill
from tabmill.core.losses import PoissonDeviance, TweedieDeviance
from tabmill.core.tasks import REGRESSION
from tabmill.learners.base import Dataset, Problem
from tabmill.learners.catalog import learner_named
from tabmill.validation.intervals import interval_of
from tabmill.validation.metrics import METRICS


def claims(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    chance = logistic(-2.5 + 0.8 * x)
    y = (rng.random(rows) < chance) * rng.gamma(2, 500, rows)
    return pl.DataFrame({"x": x, "other": rng.normal(size=rows), "y": y.round(2)}), 1_000 * chance


@pytest.mark.parametrize("learner", ["linear", "lightgbm", "svm", "mlp"])
def test_amounts_that_are_mostly_zero_get_a_right_total_and_low_end(learner):
    model, (new, truth) = (
        tabmill.train(claims(6_000, 0)[0], "y", learners=learner),
        claims(20_000, 1),
    )
    predicted, safest = model.predict(new), truth < np.quantile(truth, 0.2)
    assert predicted.min() > 0
    assert predicted.sum() == pytest.approx(truth.sum(), rel=0.2)
    assert predicted[safest].sum() == pytest.approx(truth[safest].sum(), rel=0.6)


@pytest.mark.parametrize("mean", [0.15, 0.6, 2.5])
def test_a_small_count_is_a_quantity(mean):
    rng = np.random.default_rng(0)
    x = rng.normal(size=2_000)
    table = pl.DataFrame({"x": x, "y": rng.poisson(mean * np.exp(0.3 * x))})
    model = tabmill.train(table, "y", **QUICK)
    assert model.summary["task"] == "regression"
    assert model.predict(table).sum() == pytest.approx(table["y"].sum(), rel=0.03)


@pytest.mark.parametrize("loss", [PoissonDeviance(), TweedieDeviance()])
def test_the_linear_model_is_scikit_learns_tweedie_regression(loss):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 3)).astype(np.float32)
    y = rng.poisson(np.exp(x @ [0.5, -0.3, 0]))
    y = y / y.mean()
    problem = Problem(Dataset(x, y), REGRESSION, 1, stop_at=1.0, goal=loss)
    learner = learner_named("linear")
    found = learner.fit(problem, learner.defaults(500, 3, REGRESSION)).predictor
    reference = TweedieRegressor(power=loss.power, alpha=1 / 500, link="log", tol=1e-8).fit(x, y)
    np.testing.assert_allclose(np.exp(found.predict(x)[:, 0]), reference.predict(x), rtol=0.02)


@pytest.mark.parametrize(
    ("code", "others", "kept"),
    [(-100, 1, True), (-200, 2, False), (-999, 1, False), (-999, 0, True)],
)
def test_a_far_target_is_a_code_only_if_other_columns_use_it_so(code, others, kept):
    rng = np.random.default_rng(0)
    values = rng.uniform(3, 15, (600, 4)).round(2)
    values[:, : 1 + others][rng.random((600, 1 + others)) < 0.1] = code
    model = tabmill.train(pl.DataFrame(values, ["y", "a", "b", "c"]), "y", **QUICK)
    assert model.summary["rows_used"] == 600 - (0 if kept else (values[:, 0] == code).sum())


def test_minus_one_is_a_class():
    rng = np.random.default_rng(0)
    y = rng.choice([-1, 1, 2], 300)
    model = tabmill.train(pl.DataFrame({"x": y + rng.normal(size=300), "y": y}), "y", **QUICK)
    assert (model.classes_.tolist(), model.summary["rows_used"]) == ([-1, 1, 2], 300)


@pytest.mark.parametrize("metric", ["rmse", "mae"])
@pytest.mark.parametrize("tail", ["normal", "lognormal", "pareto"])
def test_the_interval_holds_on_heavy_tails_and_stays_narrow_on_light_ones(tail, metric):
    rng = np.random.default_rng(0)
    draw = {
        "normal": lambda count: rng.normal(size=count),
        "lognormal": lambda count: rng.lognormal(0, 1.5, count) - np.exp(1.125),
        "pareto": lambda count: rng.pareto(2.5, count) - 2 / 3,
    }[tail]
    truth = METRICS[metric](draw(1_000_000), np.zeros((1_000_000, 1)))
    bounds = np.array(
        [
            interval_of(METRICS[metric], draw(800), np.zeros((800, 1)), np.ones(800), None)
            for _ in range(80)
        ]
    )
    assert ((bounds[:, 0] <= truth) & (truth <= bounds[:, 1])).mean() >= 0.85
    assert np.median(np.diff(bounds)) < (0.15 if tail == "normal" else 4) * truth


def test_a_metric_that_aims_at_zero_says_what_becomes_of_totals():
    table = claims(1_500, 0)[0]
    assert "--metric rmse" in messages(tabmill.train(table, "y", metric="mae", **QUICK), "totals")
