"""Each predictor against an independent implementation of the same model."""

import subprocess
import sys

import lightgbm
import numpy as np
import pytest
import xgboost
from problems import fit, generated, problem_of
from scipy import sparse
from sklearn import ensemble, linear_model, tree
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import LinearSVC

from tabmill.core.errors import InputError
from tabmill.core.tasks import BINARY, MULTICLASS, REGRESSION
from tabmill.learners.base import Dataset
from tabmill.learners.catalog import LEARNER_NAMES, learner_named
from tabmill.learners.network.layers import Architecture, Passes, Weights
from tabmill.learners.predictors.booster import Booster
from tabmill.learners.xgboost import convert_booster
from tabmill.scoring.file import pack

CLASSES = [BINARY, MULTICLASS]


def predictions(estimator, features):
    if not hasattr(estimator, "predict_proba"):
        return estimator.predict(features)[:, None]
    chances = estimator.predict_proba(features)
    return chances[:, 1:] if chances.shape[1] == 2 else chances


def around(features, thresholds):
    """The rows, then rows made wholly of each threshold and of its float32 neighbours."""
    near = np.float32(thresholds).clip(-1e30, 1e30)
    values = np.concatenate([near, np.nextafter(near, -np.inf), np.nextafter(near, np.inf)])
    return np.vstack([features, np.tile(values[:, None], features.shape[1])])


def test_a_booster_gives_lightgbms_predictions_and_shapley_values():
    features, target, _ = generated(MULTICLASS, gaps=True)
    features[:, 4] = np.where(np.arange(400) % 2, target * 3, np.arange(400) % 7)
    settings = {"objective": "multiclass", "num_class": 3, "verbosity": -1, "num_threads": 1}
    rows = lightgbm.Dataset(features, target, categorical_feature=[4])
    reference = lightgbm.train(settings | {"min_data_per_group": 5}, rows, 20)
    booster = Booster("softmax", reference.model_to_string().encode(), np.zeros(3))
    np.testing.assert_allclose(booster.predict(features), reference.predict(features), atol=1e-12)
    expected = reference.predict(features, pred_contrib=True).reshape(400, 3, 6)[:, :, :5]
    np.testing.assert_array_equal(booster.contributions(features, np.zeros(5)).values, expected)
    assert set(booster.used_features()) == set(np.flatnonzero(reference.feature_importance()))


def test_lightgbm_splits_codes_as_levels():
    codes = np.arange(2_000) % 10
    rows = Dataset(np.float32(codes[:, None]), codes % 2 * 1.0)
    problem = problem_of(BINARY, rows, categorical=(0,))
    predicted = fit("lightgbm", problem, rounds=1, num_leaves=2).predictor.predict(rows.features)
    assert np.array_equal(predicted[:, 0] > 0.5, rows.target)


def test_xgboosts_trees_route_gaps_and_thresholds_as_its_own_do():
    features, target, _ = generated(BINARY, gaps=True)
    settings = {"objective": "binary:logistic", "base_score": 0.5, "nthread": 1}
    reference = xgboost.train(settings, xgboost.DMatrix(features, target), 15)
    booster = convert_booster(reference, 15, "logit", np.zeros(1))
    probes = around(features, reference.trees_to_dataframe()["Split"].dropna())
    expected = reference.predict(xgboost.DMatrix(probes), pred_contribs=True)
    np.testing.assert_allclose(booster.raw(probes)[:, 0], expected.sum(axis=1), atol=1e-5)
    values = booster.contributions(probes, np.zeros(5)).values
    np.testing.assert_allclose(values[:, 0], expected[:, :5], atol=1e-5)


@pytest.mark.parametrize(
    ("estimator", "task"),
    [
        (tree.DecisionTreeRegressor(random_state=0), REGRESSION),
        (tree.DecisionTreeClassifier(random_state=0, min_samples_leaf=400), BINARY),
        (ensemble.RandomForestClassifier(8, random_state=0), MULTICLASS),
        (ensemble.ExtraTreesClassifier(8, random_state=0), BINARY),
    ],
)
def test_scikit_learns_trees_route_gaps_and_thresholds_as_its_own_do(estimator, task):
    rows = generated(task, gaps=True)
    predictor = fit(estimator, problem_of(task, rows)).predictor
    estimator.fit(rows.features, rows.target)
    probes = around(
        rows.features, getattr(estimator, "estimators_", [estimator])[0].tree_.threshold
    )
    np.testing.assert_allclose(
        predictor.predict(probes), predictions(estimator, probes), atol=1e-12
    )
    assert predictor.unsavable() is learner_named(estimator).unsavable() is None


@pytest.mark.parametrize("leaves", [2, 7, 20])
def test_a_trees_stop_is_scikit_learns_tree_of_that_size(leaves):
    problem = problem_of(REGRESSION, validation=generated(REGRESSION, seed=1))
    found = fit("tree", problem, min_leaf=10, leaves=64)
    stop = np.searchsorted(found.stops, leaves)
    reference = tree.DecisionTreeRegressor(
        max_leaf_nodes=int(found.stops[stop]), min_samples_leaf=10
    )
    reference.fit(problem.rows.features, problem.rows.target - 1e6)
    expected = predictions(reference, problem.validation.features)
    np.testing.assert_allclose(found.validation[stop] - 1e6, expected, atol=1e-6)


@pytest.mark.parametrize("task", [*CLASSES, REGRESSION])
@pytest.mark.parametrize(
    ("columns", "form"), [(8, np.array), (150, np.array), (400, sparse.csr_array)]
)
def test_linear_is_scikit_learns_ridge_or_logistic_regression(task, columns, form):
    features, target, _ = generated(task, rows=120, columns=columns)
    features = np.where(np.abs(features) > 1, features + 0.5, 0)
    weights = np.tile([0.5, 1.5], 60)
    problem = problem_of(task, Dataset(form(features), target, weights), stop_at=0.1)
    reference = linear_model.LogisticRegression(C=0.1, tol=1e-9, max_iter=1_000)
    reference = linear_model.Ridge(10) if task is REGRESSION else reference
    expected = predictions(reference.fit(features.astype(float), target, weights), features)
    found = fit("linear", problem).predictor.predict(form(features))
    np.testing.assert_allclose(found, expected, atol=0.005 * np.ptp(expected))


def test_svm_is_ridge_regression_on_nystroem_features():
    features, target, _ = generated(REGRESSION, rows=100)
    problem = problem_of(REGRESSION, Dataset(features, target), stop_at=10)
    predictor = fit("svm", problem, landmarks=40, gamma=1.0, focus=0).predictor
    marks = predictor.landmarks.astype(float)
    mapped = Nystroem(gamma=1 / marks.var(axis=0).sum(), n_components=40).fit(marks)
    reference = linear_model.Ridge(0.1).fit(mapped.transform(features), target)
    expected = predictions(reference, mapped.transform(features))
    np.testing.assert_allclose(predictor.predict(features), expected, atol=5e-3 * target.std())


@pytest.mark.parametrize("task", CLASSES)
@pytest.mark.parametrize("columns", [5, 150])
def test_lda_is_scikit_learns(task, columns):
    rows = generated(task, rows=100, columns=columns)
    found = fit("lda", problem_of(task, rows), shrinkage=0.3).predictor.predict(rows.features)
    reference = LinearDiscriminantAnalysis("lsqr", 0.3).fit(
        rows.features.astype(float), rows.target
    )
    np.testing.assert_allclose(found, predictions(reference, rows.features), atol=1e-5)


@pytest.mark.parametrize("task", CLASSES)
def test_naive_bayes_is_scikit_learns(task):
    rows = generated(task, rows=20_000)
    found = fit("naive_bayes", problem_of(task, rows), smoothing=0).predictor.predict(rows.features)
    reference = GaussianNB().fit(rows.features, rows.target)
    np.testing.assert_allclose(found, predictions(reference, rows.features), atol=1e-3)


@pytest.mark.parametrize(("embedded", "width"), [([], 3), ([0, 2], 3), ([1], 1)])
def test_the_networks_gradient_is_the_numerical_one(embedded, width):
    random = np.random.default_rng(0)
    architecture = Architecture(2, 4, np.array(embedded, int), [6, 6, width])
    model, slopes = (Weights(architecture, np.float64) for _ in range(2))
    model.flat[:] = random.normal(0, 0.5, len(model.flat))
    features, kept = random.normal(size=(4, 9)), list(random.choice([0, 1.25, 1.25], (2, 6, 9)))
    passes = Passes(model, 9)
    passes.backward(passes.forward(features, kept), slopes)

    def loss(position, step):
        model.flat[position] += step
        value = np.sum(passes.forward(features, kept) ** 2) / 2
        model.flat[position] -= step
        return value

    numerical = [(loss(at, 1e-6) - loss(at, -1e-6)) / 2e-6 for at in range(len(model.flat))]
    np.testing.assert_allclose(slopes.flat, numerical, atol=1e-4)
    raw = model.network("identity").raw(features.T)
    np.testing.assert_allclose(raw, passes.forward(features).mean(axis=0).T, atol=1e-4)


def test_the_network_follows_waves_more_closely_than_scikit_learns():
    features = np.random.default_rng(0).normal(size=(4_000, 4)).astype(np.float32)
    target = np.sin(3 * features[:, 0]) * features[:, 1] + np.cos(3 * features[:, 2])
    problem = problem_of(REGRESSION, Dataset(features[:3_000], target[:3_000]))
    ours = fit("mlp", problem).predictor.predict(features[3_000:])[:, 0]
    reference = MLPRegressor(
        hidden_layer_sizes=(64, 64), learning_rate_init=0.01, early_stopping=True, random_state=0
    )
    theirs = reference.fit(*problem.rows[:2]).predict(features[3_000:])
    assert np.std(ours - target[3_000:]) < 0.6 * np.std(theirs - target[3_000:])


def test_the_network_is_as_good_as_scikit_learns():
    rows, validation, test = (generated(MULTICLASS, 1_000, 12, seed) for seed in range(3))
    ours = fit("mlp", problem_of(MULTICLASS, rows, validation=validation)).predictor
    reference = MLPClassifier(
        (32, 32), learning_rate_init=0.01, early_stopping=True, random_state=0
    )
    theirs = reference.fit(rows.features, rows.target).predict_proba(test.features)
    assert log_loss(test.target, ours.predict(test.features)) < log_loss(test.target, theirs)


@pytest.mark.parametrize(
    ("estimator", "task", "unsavable"),
    [
        (linear_model.Lasso(30), REGRESSION, None),
        (linear_model.LogisticRegression(), BINARY, None),
        (linear_model.LogisticRegression(), MULTICLASS, None),
        (linear_model.BayesianRidge(), REGRESSION, "BayesianRidge"),
        (KNeighborsClassifier(), MULTICLASS, "KNeighborsClassifier"),
    ],
)
def test_a_users_estimator_gives_its_own_predictions(estimator, task, unsavable):
    problem = problem_of(task)
    predictor = fit(estimator, problem).predictor
    assert not hasattr(estimator, "n_features_in_")
    features = problem.rows.features.astype(float)
    expected = predictions(estimator.fit(features, problem.rows.target), features)
    np.testing.assert_allclose(predictor.predict(problem.rows.features), expected, atol=1e-9)
    assert predictor.unsavable() == learner_named(estimator).unsavable() == unsavable


@pytest.mark.parametrize(
    "estimator", [linear_model.LogisticRegression(), LinearSVC(), tree.DecisionTreeClassifier()]
)
def test_a_users_estimator_keeps_the_classes_apart_when_one_is_absent(estimator):
    features, target, _ = generated(BINARY)
    problem = problem_of(MULTICLASS, Dataset(features, 2 * target))
    predicted = fit(estimator, problem).predictor.predict(features)
    assert np.mean(predicted.argmax(axis=1) == 2 * target) > 0.85
    assert 0 < predicted[:, 1].min() <= predicted[:, 1].max() < 0.01


def test_what_cannot_be_a_learner_is_refused():
    for wrong in (linear_model.Ridge, 3):
        with pytest.raises(InputError, match="is not a learner"):
            learner_named(wrong)
    weighted = generated(BINARY)._replace(weights=np.arange(400.0))
    with pytest.raises(InputError, match="KNeighborsClassifier cannot weight rows"):
        fit(KNeighborsClassifier(), problem_of(BINARY, weighted))


FORKING = """
import os, signal, sys, pathlib, numpy as np
from tabmill.scoring.file import unpack
predictors = unpack(pathlib.Path(sys.argv[1]))
unparsed = unpack(pathlib.Path(sys.argv[1]))
rows = np.random.default_rng(0).normal(size=(21_000, 5)).astype(np.float32)
expected = [predictor.predict(rows)[:1] for predictor in predictors]
assert not {"sklearn", "pandas", "lightgbm", "xgboost", "scipy"} & set(sys.modules)
if hasattr(os, "fork"):
    if os.fork() == 0:
        signal.alarm(60)
        found = [predictor.predict(rows[:1]) for predictor in predictors + unparsed]
        os._exit(0 if np.allclose(found, expected * 2, atol=1e-12) else 1)
    assert os.wait()[1] == 0
"""


def test_scoring_needs_no_training_library_and_survives_a_fork(tmp_path):
    predictors = [fit(name, problem_of(BINARY)).predictor for name in LEARNER_NAMES]
    (tmp_path / "predictors").write_bytes(pack(predictors))
    subprocess.run([sys.executable, "-c", FORKING, tmp_path / "predictors"], check=True)
