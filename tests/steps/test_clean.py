import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.impute import SimpleImputer

import tabmill
from tabmill import selectors, steps


def test_clean_reads_as_read_does_and_keeps_the_formats():
    typed = pl.DataFrame(
        {
            "price": ["$1,200.50", "900", "(45.00)", ""] * 5,
            "plan": ["free  ", "Free", "Free", "Paid"] * 5,
            "opened": ["25/04/2021", "03/05/2021", "14/01/2021", None] * 5,
        }
    )
    step = steps.Clean()
    made = step.fit_transform(typed)
    assert made.cast({"opened": pl.Date}).equals(tabmill.read(typed))
    later = step.transform(
        pl.DataFrame({"price": [30], "plan": ["FREE"], "opened": ["03/04/2021"]})
    )
    assert later.row(0)[:2] == (30, "Free") and later["opened"].dt.month()[0] == 4


def test_clean_follows_rules():
    step = steps.Clean(rules={"zip": {"kind": "category"}})
    assert step.fit_transform(pl.DataFrame({"zip": ["10", "20"]}))["zip"].to_list() == ["10", "20"]


def test_uninformative_columns_go_unless_kept():
    price = np.random.default_rng(0).lognormal(12, size=400).round()
    frame = pd.DataFrame(
        {
            "customer_id": np.arange(400),
            "price": price,
            "copy": price,
            "same": "x",
            "nearly": [1] + [0] * 399,
            "empty": np.nan,
        }
    )
    step = steps.DropUninformative()
    assert list(step.fit_transform(frame)) == ["price"]
    assert dict(step.learned_.rows())["copy"] == 'a copy of "price"'
    assert list(steps.DropUninformative(keep=["copy", "same"]).fit_transform(frame)) == [
        "copy",
        "same",
    ]


@pytest.mark.parametrize(
    ("options", "kept"),
    [({}, "ab"), ({"max_missing": 0.1}, "a"), ({"keep": selectors.named("c")}, "abc")],
)
def test_sparse_columns_go(options, kept):
    gaps = {"a": 0, "b": 3, "c": 4}
    frame = pl.DataFrame({name: [None] * n + [1] * (10 - n) for name, n in gaps.items()})
    assert steps.DropSparse(**options).fit_transform(frame).columns == list(kept)


def related_columns(rows, seed):
    rng = np.random.default_rng(seed)
    base = rng.normal(size=rows)
    whole = pd.DataFrame(
        {
            "base": base,
            "double": 2 * base + 0.1 * rng.normal(size=rows),
            "band": np.array(["low", "mid", "high"])[np.digitize(base, [-0.5, 0.5])],
            "flag": (base > 0).astype(float),
        }
    )
    return whole, whole.mask(rng.random(whole.shape) < [0, 0.3, 0.2, 0.1])


@pytest.mark.parametrize("model", ["lightgbm", "linear"])
def test_a_model_fills_numbers_categories_and_flags(model):
    step = steps.ImputeWithModel(model=model).fit(related_columns(500, 0)[1])
    whole, holed = related_columns(300, 1)
    made, gaps = step.transform(holed), holed.isna()
    pd.testing.assert_frame_equal(made.mask(gaps), holed)
    by_mean = SimpleImputer().fit_transform(holed[["double"]])[:, 0]
    assert (made["double"] - whole["double"]).std() < 0.25 * (by_mean - whole["double"]).std()
    for name in ("band", "flag"):
        assert (made[name] == whole[name])[gaps[name]].mean() > 0.85
    assert step.learned_["column"].to_list() == ["base", "flag", "band", "double"]
    assert not step.transform(holed.assign(base=np.nan)).isna().any(axis=None)


def test_in_a_wide_table_the_right_column_is_used():
    rng = np.random.default_rng(0)
    whole = pd.DataFrame(rng.normal(size=(300, 200))).add_prefix("x")
    whole["copy"] = whole["x150"]
    holed = whole.assign(copy=whole["copy"].mask(rng.random(300) < 0.2))
    made = steps.ImputeWithModel(model="linear").fit_transform(holed)
    assert (made["copy"] - whole["copy"]).std() < 0.05
