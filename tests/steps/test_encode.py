import category_encoders as ce
import numpy as np
import pandas as pd
import polars as pl
import pytest
from feature_engine.encoding import RareLabelEncoder
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from tabmill import InputError, steps


def column(*cells, dtype=None):
    return pl.DataFrame({"x": pl.Series(cells, dtype=dtype)})


def skewed(levels, rows=2000):
    drawn = np.random.default_rng(0).zipf(1.3, rows) % levels
    return pd.DataFrame({"x": [f"v{code}" for code in drawn]})


@pytest.mark.parametrize("levels", [5, 90])
def test_one_hot_equals_scikit_learn(levels):
    frame = skewed(levels)
    reference = OneHotEncoder(sparse_output=False).set_output(transform="pandas")
    expected = reference.fit_transform(frame)
    step = steps.EncodeOneHot()
    for ours in step.fit_transform(frame), step.transform(frame):
        pd.testing.assert_frame_equal(ours, expected, check_dtype=False)


def test_one_hot_pools_rare_and_new_levels_apart_from_null():
    step = steps.EncodeOneHot(min_count=2).fit(column("a", "a", "b", None))
    made = step.transform(column("a", "b", "new", None))
    assert made.columns == ["x_a", "x_other", "x_missing"]
    assert made.rows() == [(1, 0, 0), (0, 1, 0), (0, 1, 0), (0, 0, 1)]


def test_one_hot_sets_nothing_for_what_training_never_held():
    step = steps.EncodeOneHot().fit(column("a", "b"))
    assert step.transform(column("new", None)).rows() == [(0, 0), (0, 0)]


def test_one_hot_keeps_a_level_called_missing_apart_from_null():
    made = steps.EncodeOneHot().fit_transform(column("missing", None))
    assert made.rows() == [(1, 0), (0, 1)]


def test_one_hot_can_give_two_levels_one_column():
    made = steps.EncodeOneHot(drop_binary=True).fit_transform(column("no", "yes", "no"))
    assert made.to_dict(as_series=False) == {"x_yes": [0, 1, 0]}


def test_one_hot_names_stay_distinct_across_columns():
    frame = pl.DataFrame({"a": ["b_c", "z"], "a_b": ["y", "c"]})
    made = steps.EncodeOneHot().fit_transform(frame)
    assert made.columns == ["a_b_c", "a_z", "a_b_c_2", "a_b_y"]
    assert made.rows() == [(1, 0, 0, 1), (0, 1, 1, 0)]


def test_one_hot_of_unique_strings_is_bounded():
    made = steps.EncodeOneHot().fit_transform(column(*(f"id{i}" for i in range(20_000))))
    assert made.width == 101
    assert made["x_other"].sum() == 19_900


def test_one_hot_of_an_empty_column_keeps_its_outputs():
    step = steps.EncodeOneHot(["x"])
    fitted = step.fit_transform(column(None, None, dtype=pl.String))
    assert step.transform(column("a", None)).to_dict(as_series=False) == {"x_missing": [0, 1]}
    assert fitted.columns == ["x_missing"]


@pytest.mark.parametrize(
    "name",
    ["EncodeOneHot", "EncodeOrdinal", "EncodeCount", "EncodeTarget", "GroupRare", "EncodeText"],
)
def test_unused_levels_of_an_enum_count_as_unseen(name):
    cells, later, y = ["bb", "cc", "bb", None] * 3, ["aa", "bb", "zz", None], [0, 1, 1] * 4
    enum = pl.Enum(["zz", "cc", "aa", "bb"])
    step = getattr(steps, name)
    plain = step(["x"]).fit(column(*cells), y).transform(column(*later))
    coded = step(["x"]).fit(column(*cells, dtype=enum), y).transform(column(*later, dtype=enum))
    assert coded.to_dicts() == plain.to_dicts()


def test_ordinal_equals_scikit_learn():
    frame = skewed(30)
    ours = steps.EncodeOrdinal().fit_transform(frame)
    np.testing.assert_array_equal(ours, OrdinalEncoder().fit_transform(frame))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 1, 2, -1, -2]),
        ({"order": "frequency"}, [1, 2, 0, -1, -2]),
        ({"order": [10, 2, 7, 1]}, [3, 1, 0, 2, -2]),
        ({"min_count": 2, "unseen": None, "missing": None}, [None, None, 0, None, None]),
    ],
)
def test_ordinal_orders(options, expected):
    step = steps.EncodeOrdinal(**options).fit(column("10", "2", "10", "1", None))
    assert step.transform(column("1", "2", "10", "7", None))["x"].to_list() == expected


def test_ordinal_names_a_level_that_the_order_leaves_out():
    with pytest.raises(InputError, match=r'"x" also holds "mid"'):
        steps.EncodeOrdinal(order=["low", "high"]).fit(column("low", "mid", "high"))


@pytest.mark.parametrize("shares", [False, True])
def test_count_equals_category_encoders(shares):
    frame = skewed(30)
    frame.loc[::9, "x"] = None
    step = steps.EncodeCount(shares=shares)
    expected = ce.CountEncoder(cols=["x"], normalize=shares).fit_transform(frame)
    np.testing.assert_allclose(step.fit_transform(frame), expected)
    assert step.transform(column("new"))["x"].to_list() == [0]


def test_group_rare_equals_feature_engine():
    frame = skewed(30)
    expected = RareLabelEncoder(tol=0.03, replace_with="other").fit_transform(frame)
    step = steps.GroupRare(min_share=0.03)
    assert list(step.fit_transform(frame)["x"]) == list(expected["x"])
    assert step.transform(column("v1", "new", None))["x"].to_list() == ["v1", "other", None]


def test_codes_fall_back_until_their_group_is_large_enough():
    codes = ["10001"] * 3 + ["10021", "10022", "10023", "10500", "11000", "19000", "90210"]
    step = steps.GroupByPrefix(min_count=3)
    grouped = step.fit_transform(column(*codes))["x"].to_list()
    assert grouped == ["10001"] * 3 + ["1002"] * 3 + ["1"] * 3 + ["other"]
    later = step.transform(column("10029", "10002", "7", None))["x"].to_list()
    assert later == ["1002", "1", "other", None]
