"""Checking a model on later rows, and training it again."""

import hashlib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from examples import QUICK, logistic
from sklearn.metrics import mean_pinball_loss, roc_auc_score

import tabmill
from tabmill import InputError
from tabmill.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")


def loans(rows=1500, seed=0, strength=1.0, shift=0.0):
    rng = np.random.default_rng(seed)
    debt, income = rng.normal(shift, 1, rows), rng.normal(size=rows)
    risk = strength * (1.5 * debt - income) - 1
    return pl.DataFrame(
        {
            "debt": debt,
            "income": income,
            "town": rng.choice(["north", "south"], rows),
            "opened": np.datetime64("2024-01-01") + rng.integers(91, size=rows),
            "risk": np.where(rng.random(rows) < logistic(risk), "bad", "good"),
        }
    )


@pytest.fixture(scope="module")
def model():
    return tabmill.train(loans(), "risk", **QUICK)


def auc(model, table):
    return roc_auc_score(table["risk"] == "bad", model.predict_proba(table)[:, 0])


def test_each_month_is_scored_with_its_expected_and_actual_rate(model):
    later = loans(seed=1).with_columns(period=pl.col("opened").dt.to_string("%Y-%m"))
    by = model.evaluate(later, by="month")["by"]
    assert (
        by == model.evaluate(later, by="period")["by"] == model.evaluate(later, by="opened")["by"]
    )
    assert [row["level"] for row in by] == ["2024-01", "2024-02", "2024-03"]
    for row in by:
        own = later.filter(period=row["level"])
        assert (row["rows"], row["score"]) == (len(own), pytest.approx(auc(model, own)))
        assert row["actual"] == pytest.approx((own["risk"] == "bad").mean())
        assert row["expected"] == pytest.approx(model.predict_proba(own)[:, 0].mean())


def test_the_gains_table_cuts_the_rows_in_tenths(model):
    later = loans(seed=1)
    gains = pl.DataFrame(model.evaluate(later)["gains"])
    bad = (later["risk"] == "bad").to_numpy()[np.argsort(-model.predict_proba(later)[:, 0])]
    assert gains["rows"].to_list() == [150] * 10
    np.testing.assert_allclose(gains["actual"], bad.reshape(10, -1).mean(axis=1))
    np.testing.assert_allclose(gains["captured"], bad.cumsum()[149::150] / bad.sum())


def test_stability_needs_no_labels_and_is_the_textbook_index(model):
    moved = loans(seed=1, shift=1.0).drop("risk")
    scores = model.evaluate(moved)
    edges = np.quantile(loans()["debt"], np.arange(1, 10) / 10, method="lower")
    old, new = (np.bincount(edges.searchsorted(t["debt"])) / len(t) for t in (loans(), moved))
    assert scores["psi"]["debt"] == pytest.approx((new - old) @ np.log(new / old))
    assert scores["psi"]["income"] < 0.05 < 0.25 < scores["psi"]["score"]
    assert (scores["score"], scores["rows"], scores["decayed"]) == (None, 1500, True)


def test_a_model_with_few_distinct_scores_is_stable_on_like_rows():
    def coarse(seed):
        return loans(seed=seed).select(pl.col("debt") > 0, "town", "risk")

    model = tabmill.train(coarse(0), "risk", **QUICK)
    assert model.evaluate(coarse(1))["psi"]["score"] < 0.05


def test_a_champion_is_compared_on_the_same_rows_whichever_class_it_detects(model):
    champion, later = (
        tabmill.train(loans(), "risk", drop="income", positive="good", **QUICK),
        loans(seed=1),
    )
    against = model.evaluate(later, against=champion)["against"]
    assert against["score"] == pytest.approx(auc(champion, later))
    assert against["difference"] == pytest.approx(auc(model, later) - auc(champion, later))
    assert 0 < against["interval"][0] < against["difference"] < against["interval"][1]
    assert model.evaluate(later, against=model)["against"]["interval"] == [0, 0]


def test_a_check_fails_only_once_the_model_has_decayed(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m.tabmill")
    tabmill.train(loans(), "town", **QUICK).save("other.tabmill")
    loans(seed=1).with_columns(year=2024).write_csv("same.csv")
    loans(seed=1, strength=0.2).write_csv("worse.csv")
    for status, command in [
        (0, "same.csv --check --by month --against m.tabmill"),
        (0, "worse.csv"),
        (1, "worse.csv --check --report check.html"),
        (2, "same.csv --by year"),
        (2, "same.csv --by nothing"),
        (2, "same.csv --against other.tabmill"),
        (2, "same.csv --report m.tabmill"),
        (2, "same.csv --report same.csv"),
        (2, "same.csv --threshold 7"),
    ]:
        assert main(["evaluate", "m.tabmill", *command.split()]) == status, command
    assert "has decayed" in Path("check.html").read_text("utf-8")


def test_a_threshold_moves_decisions_through_every_method(model):
    later = loans(200, seed=1)
    wanted = np.where(model.predict_proba(later)[:, 0] >= 0.8, "bad", "good").tolist()
    assert model.predict(later, threshold=0.8).tolist() == wanted != model.predict(later).tolist()
    assert model.predict_table(later, threshold=0.8)["prediction"].to_list() == wanted
    assert [model.predict_one(r, threshold=0.8)["prediction"] for r in later.to_dicts()] == wanted
    accuracy = model.evaluate(later, threshold=0.8)["metrics"]["accuracy"]
    assert accuracy == pytest.approx((later["risk"] == pl.Series(wanted)).mean())


def test_validation_predictions_point_at_their_rows_and_are_never_saved(tmp_path):
    table = loans().with_columns(risk=pl.when(pl.row_index() % 7 > 0).then("risk"))
    paths = {"output": tmp_path / "m.tabmill", "validation_output": tmp_path / "v.parquet"}
    model = tabmill.train(table, "risk", **QUICK, **paths)
    rows = pl.read_parquet(paths["validation_output"])
    assert rows.equals(model.validation_predictions)
    assert rows["row"].to_list() == table["risk"].is_not_null().arg_true().to_list()
    truth = table["risk"].gather(rows["row"]) == "bad"
    assert roc_auc_score(truth, rows["probability_bad"]) == pytest.approx(model.summary["score"])
    assert tabmill.load(paths["output"]).validation_predictions is None


def test_your_own_metric_scores_and_chooses(tmp_path):
    def pinball(truth, predicted):
        return mean_pinball_loss(truth, predicted, alpha=0.8) - 5

    table = loans().with_columns(y=pl.col("debt") ** 2 + pl.col("income")).drop("risk", "income")
    model = tabmill.train(table, "y", metric=pinball, learners="linear,tree", folds=3)
    rows, summary = model.validation_predictions, model.summary
    assert summary["score"] == pytest.approx(pinball(rows["y"], rows["prediction"]))
    assert summary["interval"][0] < summary["score"] < summary["interval"][1] < summary["baseline"]
    assert model.evaluate(table)["score"] == pytest.approx(
        pinball(table["y"], model.predict(table))
    )
    model.save(tmp_path / "m.tabmill")
    loaded = tabmill.load(tmp_path / "m.tabmill")
    loaded.report(tmp_path / "m.html")
    assert (loaded.summary["metric"], loaded.evaluate(table)["metric"]) == ("pinball", "rmse")
    with pytest.raises(InputError, match="must take the truth and the predictions"):
        tabmill.train(table, "y", metric=lambda truth: 0, **QUICK)


def test_like_fits_the_same_members_with_the_same_options(tmp_path):
    def members(model):
        return {row["name"]: row["weight"] for row in model.summary["leaderboard"] if row["weight"]}

    first = tabmill.train(loans(600), "risk", cost=(1, 4), protect="town", output=tmp_path / "m")
    newer = loans(seed=2, strength=-1.0).with_columns(novel=pl.col("debt").sin())
    again = tabmill.train(newer, like=tmp_path / "m")
    assert members(again) == pytest.approx(members(first))
    tried = {row["name"] for row in again.summary["leaderboard"]} - {"blend", "baseline"}
    assert tried == members(first).keys()
    assert again.summary["threshold"] == 0.2
    assert not any(again.summary["columns"][name]["used"] for name in ("town", "novel"))
    assert auc(again, loans(seed=3, strength=-1.0)) > 0.8
    assert again.summary["document"]["like"] == first.summary["document"]["id"]
    with pytest.raises(InputError, match='lacks "debt"'):
        tabmill.train(newer.drop("debt"), like=first)
    with pytest.raises(InputError, match="does not list its members"):
        tabmill.train(newer, like=Path(__file__).parent / "fixtures" / "linear.tabmill")


def test_the_report_is_a_model_document(tmp_path):
    loans().write_csv(data := tmp_path / "loans.csv")
    options = {"notes": "Signed <b>off</b>", "cost": (1, 7), "seed": 41, **QUICK}
    model = tabmill.train(data, "risk", report=tmp_path / "m.html", **options)
    page, document = (tmp_path / "m.html").read_text("utf-8"), model.summary["document"]
    recorded = [hashlib.sha256(data.read_bytes()).hexdigest(), "loans.csv", tabmill.__version__]
    recorded += [
        "seed 41",
        "7 for a miss",
        "Signed &lt;b&gt;off",
        document["id"],
        document["trained"],
    ]
    assert [text for text in recorded if text not in page] == []
    assert set(model.predict_table(data, model_id=True)["model_id"]) == {document["id"]}
    assert tabmill.train(data, "risk", **options).summary["document"]["id"] == document["id"]
    assert tabmill.train(data, "risk", **QUICK).summary["document"]["id"] != document["id"]


def test_a_refit_drops_a_column_whose_name_is_now_in_capitals():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(300, 2)), ["size", "barred"])
    table = table.with_columns(y=pl.col("size") + pl.col("barred") + rng.normal(size=300))
    first = tabmill.train(table, "y", drop="barred", learners="linear")
    again = tabmill.train(table.rename(str.upper), like=first)
    assert [name for name, own in again.summary["columns"].items() if own["used"]] == ["SIZE"]
