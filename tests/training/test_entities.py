"""Rows that belong together: the score is for new entities, and one model serves both kinds."""

import numpy as np
import polars as pl
import pytest
from examples import customer_months, findings, loans, logistic, scores_by_rows
from sklearn.metrics import log_loss, roc_auc_score

import tabmill
from tabmill import steps
from tabmill.report.verdict import verdict

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

TWO = {"learners": ["linear", "lightgbm"]}
FORMS = {
    "a code": lambda table: table.drop("age", "income", "town"),
    "a number": lambda table: table.select(
        "usage", "y", holder=pl.col("customer").str.tail(5).cast(int) * 7
    ),
    "no key": lambda table: table.drop("customer"),
    "coarse traits": lambda table: (
        table.with_columns(pl.col("income").log().round(1), plan=pl.col("customer").hash(1) % 12)
        .with_columns(kids=pl.col("customer").hash(2) % 5, car=pl.col("customer").hash(3) % 4)
        .drop("customer")
    ),
}


def auc(model, table):
    return roc_auc_score(table["y"], model.predict_proba(table)[:, 1])


@pytest.mark.parametrize("form", FORMS)
def test_each_score_holds_for_its_own_kind_of_row(form):
    table = FORMS[form](customer_months(250, 14))
    seen, later = table[:2_500], table[2_500:]
    strangers = FORMS[form](customer_months(4_000, 1, seed=1, first=1_000))
    model = tabmill.train(seen, "y", **TWO)
    new, usual = model.summary["scores"]
    assert (new["rows"], usual["rows"]) == ("new_entities", "like_training")
    assert new["score"] == model.summary["score"]
    assert new["interval"][0] <= auc(model, strangers) <= new["interval"][1]
    assert auc(model, later) == pytest.approx(usual["score"], abs=0.04)
    assert auc(model, later) > auc(model, strangers) + 0.1


def test_new_customers_are_served_as_well_as_with_group():
    table, strangers = customer_months(250, 10), customer_months(4_000, 1, seed=1, first=1_000)
    found, told = (tabmill.train(table, "y", **TWO, **more) for more in ({}, {"group": "customer"}))
    losses = [log_loss(strangers["y"], model.predict_proba(strangers)) for model in (found, told)]
    assert losses[0] < 1.01 * losses[1]
    assert list(scores_by_rows(told)) == ["new_entities"]


@pytest.mark.parametrize("form", ["a code", "no key"])
def test_a_saved_model_recognises_a_record_as_it_does_a_batch(form, tmp_path):
    table = FORMS[form](customer_months(120, 10))
    tabmill.train(table, "y", **TWO).save(tmp_path / "m.tabmill")
    model = tabmill.load(tmp_path / "m.tabmill")
    rows = pl.concat([table[:10], FORMS[form](customer_months(10, 1, seed=1, first=1_000))])
    singly = [model.predict_one(row)["probabilities"][1] for row in rows.iter_rows(named=True)]
    assert singly == pytest.approx(model.predict_proba(rows)[:, 1])
    assert model.explain(rows).sum_horizontal().to_list() == pytest.approx(singly)
    sentences = " ".join(verdict(model.summary).sentences)
    assert "On new entities" in sentences
    assert "like those of training" in sentences


def test_keep_says_that_no_new_customers_are_expected():
    model = tabmill.train(customer_months(200, 10), "y", keep="customer", **TWO)
    assert list(scores_by_rows(model)) == ["like_training"]
    assert model.summary["score"] > 0.78


def test_a_region_is_no_key_and_nor_is_one_that_says_nothing():
    rng = np.random.default_rng(0)
    region, x = rng.integers(12, size=2_400), rng.normal(size=2_400)
    table = pl.DataFrame({"region": [f"R{r}" for r in region], "x": x}).with_columns(
        customer_id=rng.integers(300, size=2_400), y=x + region % 5 + rng.normal(size=2_400)
    )
    model = tabmill.train(table, "y", **TWO)
    assert list(scores_by_rows(model)) == ["like_training"]
    assert not findings(model, "repeats")


@pytest.mark.parametrize("seed", range(5))
def test_independent_rows_are_left_alone(seed):
    model = tabmill.train(loans(1_500, seed), "risk", learners="linear")
    assert list(scores_by_rows(model)) == ["like_training"]


@pytest.mark.parametrize("change", ["jitter", "one cell"])
def test_near_copies_do_not_flatter_the_score(change):
    def entered(originals, times, seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(originals, 5)).round(3)
        y = (rng.random(originals) < logistic(x[:, 0])).astype(int).repeat(times)
        x = x.repeat(times, axis=0)
        if change == "jitter":
            x += rng.normal(0, 0.01, x.shape)
        else:
            x[np.arange(len(x)), rng.integers(1, 5, len(x))] = rng.normal(size=len(x))
        return pl.DataFrame(x).with_columns(y=y)

    model = tabmill.train(entered(400, 4, 0), "y", **TWO)
    low, high = model.summary["interval"]
    assert low <= auc(model, entered(5_000, 1, 1)) <= high < 0.85


def test_the_key_of_a_join_is_an_entity():
    def tables(count, months, first):
        rng = np.random.default_rng(first)
        main = customer_months(count, months, first, first).select("customer", "usage", "y")
        who = rng.choice(main["customer"].unique().sort().to_list(), 5 * count)
        events = pl.DataFrame({"customer": who, "paid": rng.lognormal(3, 1, len(who)).round(2)})
        return main, [tabmill.Related(events, "customer", "events")]

    (main, events), (new, their_events) = tables(250, 8, 0), tables(2_000, 1, 1_000)
    model = tabmill.train(main, "y", related=events, **TWO)
    low, high = model.summary["interval"]
    assert low <= model.evaluate(new, related=their_events)["score"] <= high


def test_rows_that_recur_get_the_outcome_that_they_had():
    rng = np.random.default_rng(0)
    x = rng.integers(30, size=(300, 4))
    y = x[:, 0] + rng.normal(0, 10, 300)
    drawn = pl.DataFrame(x).with_columns(y=y)[rng.integers(300, size=1_500)]
    model = tabmill.train(drawn[:1_000], "y", **TWO)
    assert model.summary["score"] > 9
    assert model.evaluate(drawn[1_000:])["score"] < 5


def test_a_key_that_fixes_a_price_gives_it_back_and_narrows_its_bounds():
    rng = np.random.default_rng(0)
    item, price = rng.integers(50, size=1_000), rng.normal(50, 10, 50)
    table = pl.DataFrame({"sku": [f"s{n}" for n in item], "y": price[item]})
    table = table.with_columns(x=price[item] + rng.normal(0, 10, 1_000))
    model = tabmill.train(table, "y", **TWO)
    assert model.evaluate(table)["score"] < 1 < 5 < model.summary["score"]
    scored = model.predict_table([{"sku": sku, "x": 50} for sku in ("s1", "new")], interval=0.9)
    known, new = scored["upper"] - scored["lower"]
    assert known < new / 4


def test_an_encoder_says_nothing_of_levels_that_keep_to_one_group():
    rng = np.random.default_rng(0)
    item = rng.integers(40, size=400)
    frame, y = pl.DataFrame({"sku": [f"s{n}" for n in item]}), item + 0.5
    encoder = steps.EncodeTarget()
    assert encoder.fit_transform(frame, y, groups=item)["sku"].n_unique() == 1
    assert encoder.transform(frame)["sku"].to_list() == pytest.approx([y.mean()] * 400)


def test_customers_of_very_uneven_size_are_told_by_all_their_traits():
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 1.4, 400)
    who, x = rng.choice(400, 2_500, p=sizes / sizes.sum()), rng.normal(size=2_500)
    traits = {
        name: rng.integers(1, top, 400)[who] for name, top in (("a", 60), ("b", 300), ("c", 99))
    }
    table = pl.DataFrame({**traits, "x": x, "y": rng.normal(0, 2, 400)[who] + x})
    model = tabmill.train(table, "y", learners="linear")
    assert 'agree on "a", "b", "c"' in findings(model, "repeats")[0]["message"]


def test_a_recipe_may_name_the_key_and_test_rows_may_have_new_ones():
    recipe = tabmill.Recipe([tabmill.steps.EncodeTarget(["customer"])])
    model = tabmill.train(customer_months(150, 8), "y", learners="linear", recipe=recipe, test=0.2)
    assert findings(model, "repeats")
    assert not findings(model, "drift")
    scores = scores_by_rows(model)
    assert scores["like_training"] > scores["new_entities"] + 0.05
