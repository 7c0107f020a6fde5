"""Columns that are handled together give what each gives alone."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.feature_selection import f_classif
from sklearn.preprocessing import StandardScaler

from tabmill import steps
from tabmill.plan.ops.numeric import Affine

ROWS = 900
STEPS = [
    steps.FlagMissing(always=True),
    steps.Impute(strategy="mean"),
    steps.Impute(strategy="zero"),
    steps.ScaleStandard(),
    steps.ScaleMinMax(),
    steps.ClipOutliers(factor=0.5),
    steps.TransformLog(),
    steps.TransformPower(),
    steps.Bin(),
    steps.Bin(labels=True),
    steps.EncodePiecewise(bins=2),
]


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    columns = {}
    for place in range(80):
        values = rng.normal(place, 1 + place % 3, ROWS)
        columns[f"n{place}"] = np.where(rng.random(ROWS) < place % 2 / 10, np.nan, values)
    columns |= {
        "whole": rng.integers(0, 3, ROWS),
        "^text$": rng.choice(["a", "b"], ROWS),
        "empty": np.full(ROWS, np.nan),
        "same": np.ones(ROWS),
        "single": rng.random(ROWS).astype(np.float32),
    }
    return pl.DataFrame(columns, nan_to_null=True)


@pytest.mark.parametrize("step", STEPS, ids=repr)
def test_each_column_gives_what_it_gives_alone(step, wide):
    together = clone(step).fit(wide).transform(wide)
    for column in wide.get_columns()[::7] + wide.get_columns()[-5:]:
        for alone in clone(step).fit_transform(pl.DataFrame([column])).get_columns():
            assert together[alone.name].dtype == alone.dtype
            assert together[alone.name].to_list() == alone.to_list()


@pytest.mark.parametrize("step", STEPS, ids=repr)
def test_pandas_gives_what_polars_gives(step, wide):
    made = clone(step).set_output(transform="polars").fit_transform(wide.to_pandas())
    expected = clone(step).fit_transform(wide)
    assert_frame_equal(made.drop(pl.selectors.string()), expected.drop(pl.selectors.string()))


def test_nan_in_a_polars_frame_is_missing(wide):
    numbers = wide.select(pl.selectors.starts_with("n"))
    step = steps.Impute(strategy="mean")
    assert_frame_equal(step.fit_transform(numbers.fill_null(np.nan)), step.fit_transform(numbers))


@pytest.mark.parametrize("order", "CF")
def test_a_wide_matrix_scales_as_in_scikit_learn(order):
    matrix = np.asarray(np.random.default_rng(0).normal(3, 2, (ROWS, 700)), order=order)
    made = steps.ScaleStandard().fit_transform(matrix)
    np.testing.assert_allclose(made, StandardScaler().fit_transform(matrix), atol=1e-12)


@pytest.mark.parametrize("rows", [50, 30_000])
@pytest.mark.parametrize("step", [steps.Impute(), steps.Derive(formulas={"a2": "a"})], ids=repr)
def test_writing_to_the_output_leaves_the_input_alone(step, rows):
    frame = pd.DataFrame(np.ones((rows, 8)), columns=list("abcdefgh"))
    made = clone(step).fit_transform(frame)
    made.iloc[0, -1] = 7.0
    frame.iloc[1, 0] = 5.0
    assert (frame.iloc[0] == 1).all()
    assert (made.iloc[1] == 1).all()


def test_anova_of_unlike_columns_equals_scikit_learns(wide):
    numbers = wide.select("n0", "n1", "n2", "n3", far=pl.col("n4") + 1e4)
    y = np.arange(ROWS) % 3
    scores = dict(steps.SelectByScore().fit(numbers, y).learned_.select("column", "score").rows())
    for column in numbers.get_columns():
        known = column.is_not_null().to_numpy()
        values = column.to_numpy()[known, None]
        assert scores[column.name] == pytest.approx(f_classif(values - values.mean(), y[known])[0])


def test_subclasses_keep_their_own_methods_and_get_series(wide):
    class Negated(Affine):
        def array(self, values):
            return -super().array(values)

    class FromHighest(steps.ScaleStandard):
        def learn(self, name, column, training):
            return Negated(name, column.max(), 1.0)

    numbers = wide.select(pl.selectors.starts_with("n"))
    expected = numbers.select(pl.all().max() - pl.all())
    assert_frame_equal(FromHighest().fit_transform(numbers), expected)


@pytest.mark.parametrize(
    "step",
    [steps.ScaleStandard(), steps.ScaleMinMax(), steps.ScaleRobust(), steps.Impute(), steps.Bin()],
    ids=repr,
)
def test_stacked_statistics_equal_those_of_a_weighted_column(step, wide):
    odd = wide.with_columns(pl.col("n1").fill_null(np.inf), tenth=pl.lit(0.1))
    weighted = clone(step).fit(odd, sample_weight=np.ones(ROWS))
    assert_frame_equal(clone(step).fit_transform(odd), weighted.transform(odd), abs_tol=1e-9)


@pytest.mark.parametrize("spread", [1, 1e6])
def test_components_equal_those_of_a_full_decomposition(spread):
    matrix = np.random.default_rng(0).normal(size=(300, 60))
    matrix[:, :2] *= spread
    expected = PCA(4, svd_solver="full").fit_transform(matrix)
    made = steps.ProjectPCA(components=4).fit_transform(matrix)
    np.testing.assert_allclose(made, expected, rtol=1e-7, atol=1e-7)


def test_logarithms_keep_their_digits():
    values = np.append(10.0 ** np.arange(-300, 300, 0.37), [0, np.inf, np.nan])
    made = steps.TransformLog().fit_transform(np.array([values, -values]).T)
    np.testing.assert_allclose(made.T, [np.log1p(values), -np.log1p(values)], rtol=1e-15)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_long_table_is_oversampled_with_copies_of_its_rows(library):
    rows = np.arange(30_000)
    frame = library.DataFrame({"row": rows, "text": rows.astype(str)})
    made, y = steps.Oversample().fit_resample(frame, rows % 5 == 0)
    assert list(made["row"][: len(rows)]) == list(rows)
    assert list(made["text"]) == list(map(str, made["row"]))
    assert (y == (made["row"].to_numpy() % 5 == 0)).all()
    assert y.mean() == 0.5


def test_scattered_long_columns_keep_their_index_and_are_not_shared():
    x = np.random.default_rng(0).random((2, 30_000))
    frame = pd.DataFrame({"a": x[0], "same": 1.0, "b": x[1]}, index=np.arange(30_000) // 2)
    before, step = frame.copy(), steps.DropUninformative()
    made = step.fit_transform(frame)
    pd.testing.assert_frame_equal(made, before[["a", "b"]])
    made.iloc[0], made.columns.name = 7.0, "renamed"
    pd.testing.assert_frame_equal(frame, before)
    assert step.transform(frame).columns.name is None
