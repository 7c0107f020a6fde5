"""Protected columns, and groups that a model serves badly."""

import numpy as np
import polars as pl
import pytest
from examples import QUICK, findings, logistic, messages
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import tabmill
from tabmill import InputError

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")


def people(rows=2500, seed=0, planted=False, task="binary"):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, rows))
    sex = rng.choice(["female", "male"], rows)
    channel = rng.choice(["web", "branch", "broker"], rows, p=[0.45, 0.4, 0.15])
    signal = rng.uniform(0.5, 3) * a + b + 0.7 * (sex == "male") - 1
    signal = np.where(planted & (channel == "broker"), rng.permutation(signal), signal)
    noisy = signal + rng.logistic(size=rows)
    targets = {"binary": noisy > 0, "regression": noisy}
    targets["multiclass"] = np.array(["low", "mid", "top"])[np.digitize(noisy, [-2, 0])]
    height = 165 + 13 * (sex == "male") + rng.normal(0, 5, rows)
    columns = {"a": a, "b": b, "c": c, "who": sex, "height": height, "channel": channel}
    return pl.DataFrame({**columns, "y": targets[task]})


def flagged(model):
    return [(row["column"], row["level"]) for row in model.summary["subgroups"] if row["flag"]]


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("options", [{}, {"drop": "channel"}])
def test_a_group_that_is_served_at_chance_is_flagged_whether_or_not_it_is_used(task, options):
    model = tabmill.train(people(planted=True, task=task), "y", **QUICK, **options)
    assert flagged(model) == [("channel", "broker")]
    assert '"channel" = "broker" badly' in messages(model, "subgroup")
    assert "badly" in model._repr_html_()


@pytest.mark.parametrize("seed", range(9))
def test_no_group_is_flagged_where_all_are_served_alike(seed):
    table = people(seed=seed, task=["binary", "multiclass", "regression"][seed % 3])
    assert flagged(tabmill.train(table, "y", **QUICK)) == []


def test_a_protected_column_is_never_used_and_always_audited():
    table = people().with_columns(
        who=pl.when(pl.row_index() < 9).then(pl.lit("x")).otherwise("who")
    )
    model = tabmill.train(table, "y", protect="who", cost=(1, 2), **QUICK)
    assert model.summary["columns"]["who"]["reason"] == "protected with --protect"
    assert (model.predict_proba(table.drop("who")) == model.predict_proba(table)).all()
    assert (model.explain(table)["who"] == 0).all()
    rows = model.validation_predictions.with_columns(table["who"])
    groups = {row["level"]: row for row in model.summary["subgroups"] if row["column"] == "who"}
    own, women = rows.filter(who="female"), groups["female"]
    assert women["score"] == pytest.approx(roc_auc_score(own["y"], own["probability_True"]))
    assert women["flagged_share"] == pytest.approx(own["prediction"].mean())
    assert women["false_alarms"] == pytest.approx(own.filter(~pl.col("y"))["prediction"].mean())
    missed = ~own.filter("y")["prediction"]
    wilson = binomtest(missed.sum(), len(missed)).proportion_ci(method="wilson")
    assert women["misses_interval"] == pytest.approx(list(wilson))
    assert (groups["x"]["flag"], np.ptp(groups["x"]["flagged_interval"]) > 0.4) == (False, True)
    assert [proxy["column"] for proxy in model.summary["proxies"]] == ["height"]
    assert '"height" stands in for "who"' in messages(model, "protected")
    later = model.evaluate(people(seed=1))["subgroups"]
    assert {row["level"] for row in later} == {"female", "male"}


def test_a_group_that_passes_far_less_often_is_a_finding():
    table = people().with_columns(pl.col("a") + 2 * (pl.col("who") == "male"))
    rng = np.random.default_rng(0)
    table = table.with_columns(y=rng.random(len(table)) < logistic(2 * table["a"].to_numpy() - 2))
    model = tabmill.train(table, "y", protect="who", **QUICK)
    assert "under four fifths" in messages(model, "protected")


def test_a_column_that_looks_like_sex_or_age_is_shown_with_the_option():
    rng = np.random.default_rng(0)
    table = people().with_columns(
        Age=rng.integers(18, 80, 2500), account_age=rng.integers(0, 400, 2500)
    )
    model = tabmill.train(table, "y", **QUICK)
    (finding,) = findings(model, "protected")
    assert finding["message"].startswith('"who", "Age" may hold')
    assert "--protect who" in finding["message"]
    assert {"who", "Age"} <= {row["column"] for row in model.summary["subgroups"]}


@pytest.mark.parametrize("role", ["keep", "segment", "target"])
def test_a_protected_column_has_no_other_role(role):
    with pytest.raises(InputError, match="given to both"):
        tabmill.train(people(100), **{"target": "y", "protect": "who", role: "who"})
