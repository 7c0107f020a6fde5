import numpy as np
import pandas as pd
import polars as pl
import pytest
from feature_engine.selection import DropCorrelatedFeatures
from scipy.stats import chi2_contingency
from sklearn import feature_selection as reference
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from tabmill import InputError, steps

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(300, 8)), columns=list("abcdefgh"))
AMOUNT = (2 * X["c"] - 1.5 * X["f"] + 0.5 * RNG.normal(size=300)).to_numpy()
BINARY, THREE = (AMOUNT > 0).astype(int), np.digitize(AMOUNT, [-1, 1])
HOLED = X.mask(RNG.random(X.shape) < 0.15)


def scores(step, frame, target, **extras):
    found = dict(step.fit(frame, target, **extras).learned_.select("column", "score").rows())
    return [found[name] for name in frame.columns]


@pytest.mark.parametrize(
    ("method", "target", "expected"),
    [
        ("anova", BINARY, reference.f_classif),
        ("anova", THREE, reference.f_classif),
        ("anova", AMOUNT, reference.f_regression),
        ("chi_square", BINARY, reference.chi2),
        ("chi_square", THREE, reference.chi2),
    ],
)
def test_scores_equal_scikit_learns_over_the_filled_cells(method, target, expected):
    step = steps.SelectByScore(method=method)
    assert scores(step, X + 5, target) == pytest.approx(expected(X + 5, target)[0])
    by_column = [
        expected(c.dropna().to_frame() + 5, target[c.notna()])[0][0] for _, c in HOLED.items()
    ]
    assert scores(step, HOLED + 5, target) == pytest.approx(by_column)


def test_fisher_score_far_from_zero_and_with_weights():
    weights = np.arange(300) % 3
    groups = X.loc[X.index.repeat(weights)].groupby(THREE.repeat(weights))
    between = ((groups.transform("mean") - groups.obj.mean()) ** 2).sum()
    within = ((groups.obj - groups.transform("mean")) ** 2).sum()
    found = scores(steps.SelectByScore(method="fisher"), X + 1e8, THREE, sample_weight=weights)
    assert found == pytest.approx(between / within, rel=1e-4)


def test_categories_are_scored_from_their_table():
    frame = pd.DataFrame({"level": np.array(list("xyz"))[THREE]})
    chance = 2 / (2 * 300)
    information = scores(steps.SelectByScore(method="mutual_information"), frame, BINARY)
    assert information == pytest.approx([mutual_info_score(THREE, BINARY) - chance])
    statistic = chi2_contingency(pd.crosstab(THREE, BINARY)).statistic
    assert scores(steps.SelectByScore(method="chi_square"), frame, BINARY) == pytest.approx(
        [statistic]
    )


def test_mutual_information_sees_a_curve_and_is_not_fooled_by_many_levels():
    frame = X.assign(key=[f"k{row // 2}" for row in range(300)])
    step = steps.SelectByScore(method="mutual_information", k=1)
    assert list(step.fit_transform(frame, X["d"].abs() > 1)) == ["d"]


SELECTORS = [
    steps.SelectByScore(k=2),
    steps.SelectByScore(k=0.25, method="mutual_information"),
    steps.SelectByModel(),
    steps.SelectByModel(model="random_forest", k=2),
    steps.SelectRecursive(k=2),
]


@pytest.mark.parametrize("step", SELECTORS, ids=repr)
@pytest.mark.parametrize("target", [BINARY, THREE, AMOUNT], ids=["binary", "three", "amount"])
def test_the_signal_is_found_among_gaps_and_constants(step, target):
    frame = HOLED.assign(same=0.1, empty=np.nan)
    assert list(step.fit_transform(frame, target)) == ["c", "f"]


@pytest.mark.parametrize(
    "step",
    [
        steps.SelectByScore(k=3),
        steps.SelectByModel(k=4),
        steps.SelectRecursive(k=4, model="extra_trees", pace=3),
        steps.SelectUncorrelated(),
    ],
    ids=repr,
)
def test_order_and_names_do_not_change_what_is_kept(step):
    frame = X.assign(mirror=-X["c"], twin=-X["f"])
    new_names = dict(zip(frame, "zyxwvutsrq", strict=True))
    kept = {new_names[name] for name in step.fit_transform(frame, BINARY)}
    assert set(step.fit_transform(frame.rename(columns=new_names).iloc[:, ::-1], BINARY)) == kept


def test_selection_on_noise_stays_at_chance():
    rng = np.random.default_rng(0)
    model = make_pipeline(steps.SelectByScore(k=20), LogisticRegression())
    noise, target = rng.normal(size=(100, 1000)), np.arange(100) % 2
    assert cross_val_score(model, noise, target, scoring="roc_auc", cv=3).mean() < 0.65


def test_an_estimator_selects_as_in_scikit_learn():
    model = LogisticRegression()
    for ours, theirs in [
        (steps.SelectByModel(model=model), reference.SelectFromModel(model)),
        (steps.SelectRecursive(model=model, k=5), reference.RFE(model, n_features_to_select=5)),
    ]:
        expected = theirs.fit(X, THREE).get_feature_names_out().tolist()
        assert list(ours.fit_transform(X, THREE)) == expected


def test_an_estimator_without_importances_is_judged_by_shuffling():
    step = steps.SelectByModel(model=KNeighborsClassifier(), k=2)
    assert list(step.fit_transform(X, BINARY)) == ["c", "f"]


@pytest.mark.parametrize("frame", [X, HOLED], ids=["complete", "holed"])
def test_correlated_columns_go_as_in_feature_engine(frame):
    frame = frame.assign(x=0.5 * X["a"] + 0.1 * X["b"], y=-0.5 * X["c"], z=0.3 * (X["d"] + X["e"]))
    frame[["x", "y"]] = frame[["x", "y"]].mask(frame[["a", "c"]].isna().to_numpy())
    step = steps.SelectUncorrelated()
    assert list(step.fit_transform(frame)) == list(DropCorrelatedFeatures().fit_transform(frame))
    for name, _, like, correlation in step.learned_.filter(~pl.col("kept")).rows():
        assert correlation == pytest.approx(frame[name].corr(frame[like]))


def test_of_two_alike_the_one_closer_to_the_target_stays():
    frame = pd.DataFrame({"rough": 9 * (X["c"] + 0.4 * X["a"]), "exact": X["c"]})
    assert list(steps.SelectUncorrelated().fit_transform(frame, AMOUNT)) == ["exact"]


def test_twins_are_found_across_a_wide_table():
    wide = np.random.default_rng(0).normal(size=(80, 400))
    assert steps.SelectUncorrelated().fit_transform(np.hstack([wide, 2 * wide])).shape == (80, 400)


@pytest.mark.parametrize("components", [3, 0.7, None])
@pytest.mark.parametrize("scaled", [False, True])
def test_components_equal_scikit_learns(components, scaled):
    frame = X * np.arange(1, 9) + 10
    expected = PCA(components).fit_transform(scale(frame) if scaled else frame)
    step = steps.ProjectPCA(components=components, scale=scaled)
    np.testing.assert_allclose(step.fit_transform(frame), expected, atol=1e-8)
    np.testing.assert_allclose(step.transform(frame), expected, atol=1e-8)
    assert step.curves_.filter("chosen")["x"].to_list() == [expected.shape[1]]


def test_a_gap_is_projected_as_the_mean():
    step = steps.ProjectPCA(components=2).fit(HOLED)
    np.testing.assert_allclose(step.transform(HOLED), step.transform(HOLED.fillna(HOLED.mean())))


def test_chi_square_refuses_negative_numbers():
    with pytest.raises(InputError, match=r'"a" has negative.*ScaleMinMax'):
        steps.SelectByScore(method="chi_square").fit(X, BINARY)
