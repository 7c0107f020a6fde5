"""The steps for missing cells, scales and bins, against independent references."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from feature_engine.outliers import Winsorizer
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import preprocessing
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tabmill import InputError, steps


def numbers(rows=400, seed=0, missing=0.1):
    rng = np.random.default_rng(seed)
    columns = [
        rng.normal(5, 3, rows),
        rng.lognormal(size=rows),
        -rng.gamma(2, size=rows),
        rng.poisson(4, rows),
    ]
    matrix = np.column_stack(columns)
    matrix[rng.random(matrix.shape) < missing] = np.nan
    return matrix


def column(values):
    return pl.DataFrame({"x": values}, strict=False)


def outputs(step, values):
    return step.transform(column(values))["x"].to_list()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (steps.Impute(strategy="mean"), SimpleImputer()),
        (steps.Impute(), SimpleImputer(strategy="median")),
        (steps.Impute(strategy="mode"), SimpleImputer(strategy="most_frequent")),
        (steps.Impute(strategy="zero"), SimpleImputer(strategy="constant")),
        (
            steps.Impute(strategy="constant", value=-1),
            SimpleImputer(strategy="constant", fill_value=-1),
        ),
        (steps.ScaleStandard(), preprocessing.StandardScaler()),
        (steps.ScaleMinMax(), preprocessing.MinMaxScaler()),
        (steps.ScaleRobust(), preprocessing.RobustScaler()),
    ],
    ids=repr,
)
@pytest.mark.parametrize("rows", [41, 400])
def test_equal_to_scikit_learn(ours, theirs, rows):
    train, new = numbers(rows), numbers(seed=1)
    assert_allclose(ours.fit(train).transform(new), theirs.fit(train).transform(new), atol=1e-12)


def test_flags_equal_scikit_learns():
    train = numbers()
    train[:, 1] = 1
    flagged = steps.FlagMissing().fit(train)
    assert_array_equal(flagged.transform(train)[:, 4:], MissingIndicator().fit_transform(train))
    assert flagged.get_feature_names_out()[4:].tolist() == [f"x{i}_missing" for i in (0, 2, 3)]


@pytest.mark.parametrize(
    "step",
    [
        *[steps.Impute(strategy=strategy) for strategy in ("mean", "median", "mode")],
        *[steps.Bin(strategy=strategy) for strategy in ("uniform", "quantile", "kmeans", "tree")],
        *[steps.ClipOutliers(method=method, factor=1) for method in ("iqr", "std", "quantile")],
        steps.TransformQuantile(),
        steps.EncodePiecewise(),
    ],
    ids=repr,
)
def test_a_weight_counts_as_that_many_rows(step):
    train, rng = numbers(), np.random.default_rng(0)
    weights, target = rng.integers(0, 4, len(train)), rng.normal(size=len(train))
    weighted = step.fit(train, target, sample_weight=weights).transform(train)
    repeated = step.fit(train.repeat(weights, axis=0), target.repeat(weights)).transform(train)
    assert_allclose(weighted, repeated, atol=1e-9)


def test_small_equal_weights_change_nothing():
    train = numbers()
    weighted = steps.ScaleRobust().fit_transform(train, sample_weight=np.full(400, 1 / 400))
    assert_allclose(weighted, steps.ScaleRobust().fit_transform(train))


def test_infinity_takes_no_part_in_statistics():
    data = column([1.0, 3.0, None, np.inf, -np.inf])
    assert steps.Impute(strategy="mean").fit_transform(data)["x"][2] == 2
    assert steps.ScaleStandard().fit_transform(data)["x"].to_list()[:3] == [-1, 1, None]


def test_categories_take_the_mode_or_a_level_of_their_own():
    data = pl.DataFrame({"n": [1, None, 4, 4], "c": ["b", "missing", "b", None]})
    assert steps.Impute(strategy="mean").fit_transform(data).rows()[1::2] == [
        (3, "missing"),
        (4, "b"),
    ]
    filled = steps.Impute(strategy="constant").fit_transform(data)
    assert (filled["n"][1], filled["c"][3], filled["n"].dtype) == (0, "(missing)", pl.Int64)
    weighted = steps.Impute().fit_transform(data, sample_weight=[1, 5, 1, 1])
    assert weighted["c"][3] == "missing"


def test_the_mean_of_a_named_text_column_is_refused():
    with pytest.raises(InputError, match=r'^Impute: column "x" holds text.*"mode"'):
        steps.Impute(["x"], strategy="mean").fit(column(["a", None]))


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Int8, pl.Boolean, pl.String, pl.Null])
def test_an_empty_column_stays_and_is_filled(dtype):
    data = pl.DataFrame({"x": pl.Series([None, None], dtype=dtype), "y": [1.0, 2.0]})
    step = steps.Impute()
    trained = step.fit_transform(data)
    assert trained.columns == step.transform(data).columns == ["x", "y"]
    assert not trained["x"].has_nulls()


@pytest.mark.parametrize("later", [[2.5, None], ["a", None]])
def test_a_column_that_was_empty_may_hold_anything_later(later):
    for empty in ([None, None], [np.nan, np.nan]):
        step = steps.Impute().fit(pd.DataFrame({"x": empty}))
        filled = step.transform(pd.DataFrame({"x": later}))["x"]
        assert filled.notna().all()
        assert str(filled[0]) == str(later[0])


def test_a_constant_scales_to_zero():
    for step in (steps.ScaleStandard(), steps.ScaleRobust(), steps.TransformPower()):
        scaled = step.fit_transform(column([0.1] * 7 + [0.30000000000000004 - 0.2]))
        assert_allclose(scaled["x"], 0, atol=1e-12)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"factor": 1.5}, {"capping_method": "iqr", "fold": 1.5}),
        ({"method": "std", "factor": 2}, {"capping_method": "gaussian", "fold": 2}),
        ({"method": "quantile", "share": 0.05}, {"capping_method": "quantiles", "fold": 0.05}),
    ],
)
def test_clipping_equals_feature_engines(ours, theirs):
    train = pd.DataFrame(numbers(), columns=list("abcd"))
    reference = Winsorizer(tail="both", missing_values="ignore", **theirs)
    assert_allclose(steps.ClipOutliers(**ours).fit_transform(train), reference.fit_transform(train))


def test_clipping_keeps_a_rare_flag():
    step = steps.ClipOutliers().fit(column([0] * 30 + [1]))
    assert outputs(step, [0, 1, 50]) == [0, 1, 1]


def test_logarithms():
    step = steps.TransformLog().fit(column([0.0]))
    assert outputs(step, [0, 9, -9, None]) == pytest.approx([0, np.log(10), -np.log(10), None])
    plain = steps.TransformLog(plus_one=False)
    assert outputs(plain.fit(column([1])), [10, 0]) == pytest.approx([np.log(10), None])
    with pytest.raises(InputError, match=r'"x" holds -2.*plus_one=True'):
        plain.fit(column([1, -2]))


@pytest.mark.parametrize("rows", [400, 20_000])
def test_power_equals_scikit_learns(rows):
    train = numbers(rows)
    ours, theirs = steps.TransformPower(), preprocessing.PowerTransformer()
    assert_allclose(ours.fit_transform(train), theirs.fit_transform(train), atol=1e-3)
    assert_allclose(ours.learned_["power"], theirs.lambdas_, atol=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("counts", [(9, 5, 3, 2, 1), (1, 2, 3, 5, 9)])
def test_power_on_years_is_finite_and_bounded(sign, counts):
    years = sign * np.repeat([2010, 2011, 2012, 2013, 2014], counts)
    step = steps.TransformPower()
    trained = step.fit_transform(column(years))["x"]
    assert (trained.n_unique(), trained.std(ddof=0)) == (5, pytest.approx(1))
    strays = [-np.inf, -1e300, -20130, 0, 20130, 1e300, np.inf]
    far = outputs(step, strays)
    assert far == sorted(far)
    assert np.abs(far).max() <= 10


def test_quantiles_follow_the_ranks():
    values = np.random.default_rng(0).lognormal(size=5000)
    ranks = (stats.rankdata(values) - 0.5) / len(values)
    uniform = steps.TransformQuantile(distribution="uniform").fit_transform(column(values))
    assert_allclose(uniform["x"], ranks, atol=0.01)
    normal = steps.TransformQuantile().fit(column(values))
    inner = np.abs(ranks - 0.5) < 0.495
    assert_allclose(outputs(normal, values[inner]), stats.norm.ppf(ranks[inner]), atol=0.03)
    assert outputs(normal, [-1e9, np.inf]) == pytest.approx(stats.norm.ppf([1e-4, 1 - 1e-4]))


def test_tied_values_share_their_middle_rank():
    step = steps.TransformQuantile(distribution="uniform").fit(column([0] * 8 + [1, 9]))
    assert outputs(step, [0, 1, 9, None]) == pytest.approx([0.4, 0.85, 0.95, None])


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_bins_equal_scikit_learns(strategy):
    train, new = numbers(missing=0)[:, :3], numbers(seed=1, missing=0)[:, :3] * 2
    theirs = preprocessing.KBinsDiscretizer(
        7, encode="ordinal", strategy=strategy, quantile_method="linear"
    )
    ours = steps.Bin(strategy=strategy, bins=7)
    assert_array_equal(ours.fit(train).transform(new), theirs.fit(train).transform(new))


@pytest.mark.parametrize("seed", range(3))
def test_kmeans_bins_are_as_tight_as_scikit_learns(seed):
    train = numbers(2000, seed, missing=0)[:, :3]
    theirs = preprocessing.KBinsDiscretizer(6, encode="ordinal", strategy="kmeans")
    ours = steps.Bin(strategy="kmeans", bins=6)

    def inertia(step):
        pairs = zip(train.T, step.fit_transform(train).T, strict=True)
        return np.array([pd.Series(x).groupby(b).transform("var", ddof=0).sum() for x, b in pairs])

    assert (inertia(ours) <= inertia(theirs) * 1.002).all()


@pytest.mark.parametrize("tree", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_tree_bins_are_a_trees_leaves(tree):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 30, (900, 1)).astype(float)
    target = np.sin(values[:, 0] / 4) + rng.normal(0, 0.3, 900)
    target = np.digitize(target, [-0.5, 0.5]) if tree is DecisionTreeClassifier else target
    reference = tree(max_leaf_nodes=5, min_weight_fraction_leaf=0.02).fit(values, target).tree_
    edges = steps.Bin(strategy="tree").fit(values, target).learned_["low"][1:]
    assert edges.to_list() == sorted(reference.threshold[reference.feature >= 0])


def test_a_crowded_value_gets_a_bin_of_its_own():
    step = steps.Bin(strategy="quantile", bins=4).fit(column([0] * 18 + [1, 9]))
    assert outputs(step, [0, 9, 99, None]) == [0, 1, 1, None]
    assert step.learned_["rows"].to_list() == [18, 2]


@pytest.mark.parametrize("strategy", ["uniform", "quantile", "kmeans", "tree"])
@pytest.mark.parametrize("bins", [10, "auto"])
@pytest.mark.parametrize("stray", [1e15, -1e15])
def test_a_huge_stray_value_leaves_few_bins(strategy, bins, stray):
    values = np.append(np.linspace(0, 1, 200), stray)
    step = steps.Bin(strategy=strategy, bins=bins).fit(column(values), values > 0.5)
    assert 2 <= step.learned_.height <= 12
    assert step.learned_["rows"].sum() == 201


@pytest.mark.parametrize("clusters", [2, 3, 4, 5])
def test_the_elbow_finds_clusters(clusters):
    rng = np.random.default_rng(0)
    values = rng.integers(0, clusters, 600) * 10 + rng.normal(0, 0.5, 600)
    step = steps.Bin(strategy="kmeans", bins="auto").fit(column(values))
    assert step.learned_.height == clusters
    assert step.curves_.filter("chosen")["x"].to_list() == [clusters]


def test_given_edges_and_labels():
    step = steps.Bin(bins=[18, 65], labels=True).fit(column([20, 30]))
    assert outputs(step, [3, 18, 65, None]) == ["[-inf, 18)", "[18, 65)", "[65, inf)", None]
    with pytest.raises(InputError, match="must rise"):
        steps.Bin(bins=[65, 18]).fit(column([20]))


def test_pieces_rise_in_turn_and_add_up_to_the_value():
    data = pl.DataFrame({"x": range(9), "same": [4] * 9, "flag": [True] + [False] * 8})
    step = steps.EncodePiecewise(bins=2).fit(data)
    new = pl.DataFrame({"x": [-5, 1, 6, 99, None], "flag": [True, False, True, False, None]})
    result = step.transform(new)
    assert result.columns == ["x_piece1", "x_piece2", "flag_piece1"]
    assert result.rows() == [(0, 0, 1), (0.25, 0, 0), (1, 0.5, 1), (1, 1, 0), (None, None, None)]
