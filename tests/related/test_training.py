"""Related tables from training to scoring."""

import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from examples import messages

import tabmill
from tabmill import InputError, Related, TabmillWarning

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")


def train(data, related, **options):
    return tabmill.train(data, target="y", related=related, learners=["linear"], folds=2, **options)


def shopping(seed, first=0, count=300):
    """Baskets whose target follows their items and their shop."""
    rng = np.random.default_rng(seed)
    ids, shops = np.arange(first, first + count), rng.integers(0, 30, count)
    owner = np.repeat(np.arange(count), rng.integers(1, 4, count))
    prices, names = rng.uniform(1, 9, len(owner)), rng.choice(["tea", "jam", "gold"], len(owner))
    has_gold = np.bincount(owner, names == "gold") > 0
    y = np.bincount(owner, prices) + 8 * has_gold + shops % 7 + rng.normal(0, 2, count)
    baskets = pl.DataFrame({"id": ids, "shop": shops, "y": y})
    return baskets, pl.DataFrame({"basket": ids[owner], "price": prices, "item": names})


SHOPS = pl.DataFrame(
    {
        "code": [f"{number:03}" for number in range(40)],
        "size": np.arange(40) % 7 + 0.5,
        "owner": "a private name",
    }
)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("related")
    baskets, items = shopping(0)
    pl.concat([items, items.head(2).with_columns(basket=None)]).write_csv(folder / "items.csv")
    SHOPS.write_csv(folder / "shops.csv")
    model = train(baskets, [f"{folder}/items.csv:id=basket", f"{folder}/shops.csv:shop=code"])
    model.save(folder / "model.tabmill")
    return folder / "model.tabmill"


@pytest.fixture(scope="module")
def model(saved):
    return tabmill.load(saved)


def test_new_rows_are_scored_from_their_own_related_rows(model):
    baskets, items = shopping(1, first=1000)
    errors = model.predict(baskets.drop("y"), related=[items]) - baskets["y"].to_numpy()
    assert errors.std() < 2.6 < baskets["y"].std() / 2


def test_joins_are_reported(model):
    joins = [
        (join["name"], join["relation"], join["match_rate"]) for join in model.summary["joins"]
    ]
    assert joins == [("items", "one-to-many", 1), ("shops", "many-to-one", 1)]
    assert "no key: 2 rows" in messages(model)


def test_only_looked_up_columns_in_use_are_saved(model, saved):
    with zipfile.ZipFile(saved) as archive:
        assert not any(b"a private name" in archive.read(name) for name in archive.namelist())
    items, shops = model.summary["embedded"]
    assert 'no rows of "items"' in items
    assert shops == 'The model holds 40 rows of "shops": "code", "size".'


def test_a_one_to_many_table_must_be_passed_again(model):
    with pytest.raises(InputError, match=r'needs the rows of "items".*related='):
        model.predict(shopping(1)[0])


def test_a_table_that_is_passed_wins_for_that_call(model):
    baskets, items = shopping(1)
    usual = model.predict(baskets, related=[items])
    larger = SHOPS.select("code", size=pl.col("size") + 3)
    assert (model.predict(baskets, related=[larger, items.to_pandas()]) > usual).mean() > 0.8
    np.testing.assert_array_equal(model.predict(baskets, related=[items]), usual)


def test_a_record_is_scored_as_in_its_file(model):
    baskets, items = shopping(1)
    own = items.filter(basket=0).to_dicts()
    one = model.predict_one(baskets.row(0, named=True), related=[own])["prediction"]
    assert one == pytest.approx(model.predict(baskets, related=[items])[0], abs=1e-9)


def test_unknown_keys_and_bad_related_cells_get_notes(model):
    baskets = [{"id": 1, "shop": 3}, {"id": 2, "shop": 3}, {"id": 3, "shop": 77}]
    items = [{"basket": key, "price": price, "item": "tea"} for key, price in [(1, "x"), (3, "2")]]
    scored = model.predict_table(baskets, related=[items])
    assert scored["prediction"].is_finite().all()
    assert scored["notes"][0] == 'items.price: "x" is not a number'
    assert scored["notes"][1] == 'id: "2" has no row in "items"'
    assert 'shop: "77" has no row in "shops"' in scored["notes"][2]
    with pytest.warns(TabmillWarning):
        model.predict(baskets, related=[items])


@pytest.mark.parametrize("nothing", [[], shopping(1)[1].clear()])
def test_a_row_may_have_no_related_rows_at_all(model, nothing):
    scored = model.predict_one({"id": 1, "shop": 3}, related=[nothing])
    assert scored["notes"] == ['id: "1" has no row in "items"']


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (shopping(1)[1].drop("price"), 'no column "price"'),
        (pl.DataFrame({"other": [1]}), "none of those that the model knows"),
        (pl.DataFrame({"code": [1, 1], "size": [1, 2]}), 'one row for each "code"'),
    ],
)
def test_a_wrong_table_is_named(model, table, message):
    baskets, items = shopping(1)
    with pytest.raises(InputError, match=message):
        model.predict(baskets, related=[table] if "basket" in table else [table, items])


def test_contributions_of_related_features_add_up(model):
    baskets, items = shopping(1, count=20)
    shares = model.explain(baskets, related=[items])
    assert shares["items_price_sum"].abs().sum() > 0
    np.testing.assert_allclose(shares.sum_horizontal(), model.predict(baskets, related=[items]))


def test_one_table_serves_two_joins():
    rng = np.random.default_rng(0)
    start, end = rng.integers(0, 30, (2, 300))
    trips = pl.DataFrame(
        {"start": start, "end": end, "y": start % 7 - end % 7 + rng.normal(size=300)}
    )
    joins = [Related(SHOPS, {key: "code"}, name="shops") for key in ("start", "end")]
    model = train(trips, joins, drop=["start", "end"])
    assert [join["name"] for join in model.summary["joins"]] == ["shops_start", "shops_end"]
    record = {"start": "34", "end": 35.0}
    assert model.predict_one(record)["prediction"] == pytest.approx(6, abs=1)
    level = SHOPS.with_columns(size=3.5)
    assert model.predict_one(record, related=[level])["prediction"] == pytest.approx(0, abs=1)


def test_keys_are_matched_before_cleaning_changes_them():
    keys = [str(number % 9) for number in range(290)] + ["999"] * 9 + ["A7"]
    table = pl.DataFrame({"k": sorted(set(keys)), "size": np.arange(11) + 0.5})
    rows = pl.DataFrame({"k": keys, "y": np.random.default_rng(0).normal(size=300)})
    assert train(rows, [Related(table, "k")]).summary["joins"][0]["match_rate"] == 1


def test_the_target_does_not_come_back_through_a_related_table():
    baskets, items = shopping(0)
    items = items.join(baskets.select(basket="id", Y="y", total=pl.col("y") * 2), on="basket")
    model = train(baskets, [Related(items, {"id": "basket"}, name="items")])
    assert '"Y", named like the target' in messages(model)
    assert "items_total_" in messages(model)
    assert model.summary["score"] > 2
    model.predict(baskets, related=[items.drop("Y", "total")])


@pytest.mark.parametrize("name", ["price", "items.price", "items_price"])
def test_a_related_column_can_be_dropped(name):
    baskets, items = shopping(0)
    model = train(baskets, [Related(items, {"id": "basket"}, name="items")], drop=[name])
    assert np.isfinite(model.predict(baskets, related=[items.drop("price")])).all()


def test_later_rows_do_not_count_and_a_notice_names_the_dates():
    baskets, items = shopping(0)
    baskets = baskets.with_columns(asked=pl.lit("2024-05-10"))
    items = items.with_columns(sent=pl.lit("2024-05-02"))
    later = items.with_columns(price=1000.0, sent=pl.lit("2024-05-10"))
    model = train(baskets, [Related(pl.concat([later, items]), {"id": "basket"})])
    assert 'its "sent" is earlier than "asked"; 100%' in messages(model)
    both = model.predict(baskets, related=[pl.concat([items, later])])
    np.testing.assert_array_equal(both, model.predict(baskets, related=[items]))


def test_a_row_saved_twice_leaves_a_table_looked_up():
    model = train(shopping(0)[0], [Related(pl.concat([SHOPS, SHOPS.head(1)]), {"shop": "code"})])
    assert model.summary["joins"][0]["relation"] == "many-to-one"


def test_a_join_that_would_explode_is_refused():
    rows = pl.DataFrame({"k": ["a", "b"] * 100, "y": np.arange(200) / 3})
    with pytest.raises(InputError, match=r'"big" on "k" is many-to-many.*"a" is in rows 1, 3, 5'):
        train(rows, [Related(rows.rename({"y": "v"}), "k", name="big")])


@pytest.mark.parametrize("text", ["items.csv", "items.csv:", "items.csv:a=", r"C:\items.csv"])
def test_the_command_form_needs_a_key(text):
    with pytest.raises(InputError, match=r"items\.csv:order_id"):
        train(shopping(0)[0], [text])


def test_a_key_may_come_from_an_earlier_join():
    shops = SHOPS.select("code", region=pl.format("r{}", "size"))
    regions = pl.DataFrame({"region": [f"R{n}.5" for n in range(7)], "wealth": np.arange(7) / 3})
    joins = [
        Related(shops, {"shop": "code"}, "shops"),
        Related(regions, {"shops_region": "region"}),
    ]
    model = train(shopping(0)[0], joins, drop=["shop"])
    poor, rich = (model.predict_one({"shop": shop})["prediction"] for shop in (35, 34))
    assert rich - poor == pytest.approx(6, abs=3)


def test_a_key_called_na_survives_pandas(tmp_path):
    regions = pl.DataFrame({"region": ["NA", "EU", "APAC"], "wealth": [9.5, 1.5, 4.5]})
    rows = regions.sample(120, with_replacement=True, seed=0)
    noise = np.random.default_rng(0).normal(0, 2, 120)
    rows.select("region", y=pl.col("wealth") + noise).write_csv(path := tmp_path / "rows.csv")
    model = train(path, [Related(regions, "region")], drop=["region"])
    np.testing.assert_array_equal(model.predict(pd.read_csv(path)), model.predict(path))


def test_a_test_table_finds_its_related_rows_among_those_given():
    (baskets, items), (held, held_items) = shopping(0), shopping(1, first=1000)
    model = train(baskets, [Related(pl.concat([items, held_items]), {"id": "basket"})], test=held)
    assert model.summary["score"] < baskets["y"].std() / 2
