"""Long columns take quicker paths than short ones, and must give the same results."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from tabmill import steps
from tabmill.plan.levels import factorize
from tabmill.plan.ops.numeric import Interpolate
from tabmill.steps.methods.weighted_sample import WeightedSample

ROWS = 70_001
RNG = np.random.default_rng(0)
AMOUNTS = np.where(RNG.random(ROWS) < 0.1, np.nan, RNG.standard_t(3, ROWS))
COUNTS = RNG.poisson(0.4, ROWS).astype(float)
NUMBERS = pd.DataFrame({"amount": AMOUNTS, "count": COUNTS})


@pytest.mark.parametrize("values", [AMOUNTS, COUNTS])
@pytest.mark.parametrize(
    "shares", [[0.5], [0, 1], [0.25, 0.5, 0.5, 0.75], [0, 1e-5, 2e-5, 0.99999]]
)
def test_quantiles_equal_numpys(values, shares):
    found = WeightedSample(pl.Series(values, nan_to_null=True)).quantiles(shares)
    assert_allclose(found, np.nanquantile(values, shares), atol=1e-12)


@pytest.mark.parametrize(
    "step",
    [
        steps.Impute(),
        steps.ScaleStandard(),
        steps.ClipOutliers(),
        steps.TransformLog(),
        steps.TransformPower(),
        steps.TransformQuantile(),
        steps.ProjectPCA(components=1),
        steps.Bin(),
        steps.Bin(strategy="kmeans"),
    ],
    ids=repr,
)
def test_numbers(step):
    whole = step.fit_transform(NUMBERS)
    some = slice(None, None, 97)
    assert_allclose(whole[some], step.transform(NUMBERS[some]), atol=1e-12)
    assert_allclose(whole, step.fit_transform(NUMBERS, sample_weight=np.ones(ROWS)), atol=1e-6)
    whole.iloc[0] = 0


@pytest.mark.parametrize("levels", [3, 2_000, 60_000])
def test_levels(levels):
    def column(seed, among):
        cells = np.array(["", None, *(f"a long level {i}" for i in range(among))], object)
        return pd.DataFrame({"c": np.random.default_rng(seed).choice(cells, ROWS)}, dtype=object)

    train, new = column(0, levels), column(1, 2 * levels)
    counts = train["c"].fillna("blank").value_counts()
    expected = new["c"].fillna("blank").map(counts).fillna(0)
    assert_array_equal(steps.EncodeCount("c").fit(train).transform(new)["c"], expected)


def test_a_class_that_first_appears_late_is_found():
    target = np.append(np.arange(ROWS - 1) % 2, 7)
    step = steps.EncodeTarget().fit(pl.DataFrame({"c": ["a"] * ROWS}), target)
    assert step.get_feature_names_out().tolist() == ["c_0", "c_1", "c_7"]


def test_cross_fitting_does_not_leak():
    rng = np.random.default_rng(1)
    keys, target = rng.integers(0, ROWS // 3, ROWS), rng.integers(0, 2, ROWS)
    encoded = steps.EncodeTarget(["key"]).fit_transform(pl.DataFrame({"key": keys}), target)
    assert roc_auc_score(target, encoded["key"]) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("late", [[], [None], ["new", None, "newer", "new"]])
def test_levels_that_first_appear_late_keep_their_order(late):
    cells = ["b", "a"] * 70_000 + late
    codes, levels = factorize(pl.Series(cells))
    assert levels.to_list() == [cell for cell in dict.fromkeys(cells) if cell]
    assert levels.extend_constant(None, 1).gather(codes).to_list() == cells


@pytest.mark.parametrize("spread", [0.1, 6.0])
def test_a_long_column_is_interpolated_as_numpy_does(spread):
    values = np.random.default_rng(0).lognormal(0, spread, 150_000)
    knots, heights = np.sort(values[:60]), np.arange(60.0) ** 2
    values[-3:] = np.nan, np.inf, -np.inf
    made = Interpolate("x", knots, heights).array(values)
    np.testing.assert_allclose(made, np.interp(values, knots, heights), rtol=1e-9)
