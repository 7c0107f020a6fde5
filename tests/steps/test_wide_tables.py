"""Columns that are handled together give what each gives alone."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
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
