"""What every learner promises."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from clocks import fake_clock
from problems import CASES, fit, generated, problem_of

from tabmill.core import clock
from tabmill.core.errors import InputError
from tabmill.core.losses import AbsoluteError
from tabmill.core.tasks import BINARY, MULTICLASS, REGRESSION
from tabmill.learners.base import Dataset, OutOfTime
from tabmill.learners.baseline import Baseline
from tabmill.learners.catalog import LEARNER_NAMES, learner_named
from tabmill.ranges import Choice
from tabmill.scoring.file import pack, unpack

pytestmark = pytest.mark.filterwarnings("error")
every_case = pytest.mark.parametrize(("name", "task"), CASES)
every_learner = pytest.mark.parametrize("name", LEARNER_NAMES)


@cache
def fitted(name, task):
    gaps = learner_named(name).accepts_missing
    validation = generated(task, seed=1, gaps=gaps)
    problem = problem_of(task, generated(task, gaps=gaps), validation=validation)
    return problem, fit(name, problem)


def squared_error(predictor, problem):
    wanted = replace(problem, rows=problem.validation).wanted()
    return np.mean((predictor.predict(problem.validation.features) - wanted) ** 2)


def mean_loss(predictor, problem):
    features, target, _ = problem.validation
    return problem.loss.of_rows(target, predictor.predict(features)).mean()


def assert_close(found, expected, tolerance):
    """Relative to the spread of the predictions, which for numbers is in the thousands."""
    scale = max(np.ptp(expected), 1)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale)


@every_case
def test_it_is_far_better_than_the_baseline(name, task):
    problem, found = fitted(name, task)
    baseline = fit("baseline", problem).predictor
    assert mean_loss(found.predictor, problem) < 0.62 * mean_loss(baseline, problem)


@every_case
def test_a_row_scores_alike_alone_in_a_batch_saved_and_pickled(name, task):
    problem, found = fitted(name, task)
    features = np.tile(problem.validation.features, (3, 1))
    batch = found.predictor.predict(features)
    assert batch.dtype == np.float64
    alone = np.concatenate([found.predictor.predict(row[None]) for row in features[-20:]])
    assert_close(alone, batch[-20:], 1e-11)
    assert_close(found.predictor.predict(np.asfortranarray(features)), batch, 1e-11)
    for copy in (unpack(pack(found.predictor)), pickle.loads(pickle.dumps(found.predictor))):
        assert_close(copy.predict(features), batch, 1e-12)
    assert found.predictor.predict(features[:0]).shape == (0, problem.width)
    assert 0 < found.predictor.cost() < 100


@every_case
def test_stopping_at_a_stop_gives_what_was_watched_there(name, task):
    problem, found = fitted(name, task)
    if not found.stops:
        assert found.validation is None
        return
    assert found.stops == tuple(sorted(set(found.stops)))
    middle = len(found.stops) // 2
    again = fit(name, replace(problem, validation=None, stop_at=found.stops[middle]))
    assert again.stops == found.stops[: middle + 1]
    assert_close(
        again.predictor.predict(problem.validation.features), found.validation[middle], 1e-4
    )
    chosen = found.predictor.predict(problem.validation.features)
    assert np.abs(found.validation - chosen).max(axis=(1, 2)).min() < 1e-4 * max(np.ptp(chosen), 1)


@every_case
def test_contributions_add_up_and_favour_the_strongest_feature(name, task):
    problem, found = fitted(name, task)
    features = problem.validation.features[:100]
    base, values = found.predictor.contributions(features, np.nanmean(features, axis=0))
    assert_close(base + values.sum(axis=2), found.predictor.raw(features), 1e-6)
    sizes = np.abs(values).mean(axis=(0, 1))
    assert sizes.argmax() == 0
    assert sizes[3:].max() < 0.25 * sizes[0]


@every_learner
def test_a_seed_gives_one_model_whatever_the_threads(name):
    problem, found = fitted(name, BINARY)
    with ThreadPoolExecutor(2) as pool:
        fits = list(pool.map(lambda _: fit(name, problem), range(2)))
    features = problem.validation.features
    for again in [*fits, fit(name, replace(problem, threads=2))]:
        assert_close(again.predictor.predict(features), found.predictor.predict(features), 1e-12)


@every_learner
def test_weights_decide_between_rows_that_disagree(name):
    features, target, _ = generated(BINARY)
    weights = np.repeat([0.02, 5.0], len(target))
    rows = Dataset(np.vstack([features, features]), np.append(1 - target, target), weights)
    predicted = fit(name, problem_of(BINARY, rows)).predictor.predict(features)
    assert np.mean((predicted[:, 0] > 0.5) == target) > 0.8


@pytest.mark.parametrize(("name", "task"), [case for case in CASES if case[1].has_classes])
def test_a_class_without_rows_is_unlikely_but_possible(name, task):
    features, target, _ = generated(task, rows=200)
    rows = Dataset(features[target != 1], target[target != 1])
    problem = problem_of(task, rows, validation=generated(task, rows=50, seed=1))
    predicted = fit(name, problem).predictor.predict(rows.features)
    absent = predicted[:, 1 if task is MULTICLASS else 0]
    assert absent.min() > 0
    assert absent.mean() < 0.05


@every_case
@pytest.mark.parametrize("columns", [0, 2])
def test_features_that_say_nothing_give_about_the_baseline(name, task, columns):
    rows = generated(task, rows=120)._replace(features=np.ones((120, columns), np.float32))
    problem = problem_of(task, rows, validation=rows)
    predictor = fit(name, problem).predictor
    expected = fit("baseline", problem).predictor.predict(rows.features)
    np.testing.assert_allclose(
        predictor.predict(rows.features), expected, atol=0.1 * problem.wanted().std() + 0.02
    )
    base, values = predictor.contributions(rows.features, np.ones(columns))
    assert_close(base + values.sum(axis=2), predictor.raw(rows.features), 1e-6)


@every_case
@pytest.mark.parametrize("rows", [1, 3])
def test_a_few_rows_and_extreme_features_give_finite_predictions(name, task, rows):
    problem = problem_of(task, generated(task, rows), validation=generated(task, 1, seed=1))
    extreme = np.float32([[1e30] * 5, [-1e30, 1e30, 0, 0, 0]])
    assert np.isfinite(fit(name, problem).predictor.predict(extreme)).all()


@every_learner
def test_the_ends_of_its_space_can_be_fitted(name):
    problem, _ = fitted(name, BINARY)
    ends = {
        key: values.options if isinstance(values, Choice) else (values.low, values.high)
        for key, values in learner_named(name).space.items()
    }
    assert ends or name == "scorecard"
    for end in (0, -1):
        settings = {key: values[end] for key, values in ends.items()}
        learner_named(name).check(settings)
        found = fit(name, problem, **settings)
        assert squared_error(found.predictor, problem) < 0.26


@every_learner
def test_nothing_starts_after_the_deadline(name):
    with pytest.raises(OutOfTime):
        fit(name, problem_of(BINARY, deadline=clock.now() - 1))


@pytest.mark.parametrize("name", ["linear", "svm", "mlp", "extra_trees", "lightgbm", "xgboost"])
def test_a_deadline_on_the_way_gives_the_model_so_far(name):
    problem, whole = fitted(name, BINARY)
    with fake_clock(tick=1):
        found = fit(name, replace(problem, deadline=37 if name == "svm" else 19))
    assert found.cut_short
    assert not whole.cut_short
    assert found.stops == whole.stops[: len(found.stops)]
    assert squared_error(found.predictor, problem) < 0.25


@pytest.mark.parametrize("name", ["baseline", "linear", "svm", "mlp", "lightgbm", "xgboost"])
def test_absolute_error_aims_for_the_median(name):
    rows = generated(REGRESSION)._replace(target=np.random.default_rng(0).exponential(size=400))
    rows.target[::10] += 10
    problem = problem_of(REGRESSION, rows, goal=AbsoluteError())
    middle = np.median(fit(name, problem).predictor.predict(rows.features))
    assert abs(middle - np.median(rows.target)) < 0.3 < abs(middle - rows.target.mean())


def test_no_learner_prints(capfd):
    for name in LEARNER_NAMES:
        rows = generated(BINARY, rows=30)
        fit(name, problem_of(BINARY, rows, validation=rows)).predictor.predict(rows.features)
    assert capfd.readouterr() == ("", "")


def test_a_wrong_name_gets_the_closest():
    with pytest.raises(InputError, match=r'no learner named "lightbgm"\. Closest: "lightgbm"'):
        learner_named("lightbgm")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(InputError, match=r'pip install "\.\[xgboost\]"'):
        learner_named("xgboost")


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("mlp", {"epoch": 3}, 'mlp has no setting "epoch". Closest: "epochs"'),
        ("mlp", {"dropout": 1}, "cannot be 1. Give a number of at least 0 and below 1"),
        ("extra_trees", {"trees": 0}, "cannot be 0. Give a whole number of at least 1"),
        ("lda", {"shrinkage": 0}, "Give a number above 0 and of at most 1"),
        ("lightgbm", {"num_leaves": 1}, "Give a whole number of at least 2"),
        ("svm", {"landmarks": "many"}, "Give a whole number"),
        ("lightgbm", {"min_child_samples": 5}, 'as "min_data_in_leaf"'),
        ("lightgbm", {"n_estimators": 5}, 'as "rounds"'),
        ("lightgbm", {"num_leafs": 5}, 'Closest: "num_leaves"'),
        ("lightgbm", {"boosting": "rf"}, "Leave it out"),
        ("xgboost", {"maxdepth": 5}, 'Closest: "max_depth"'),
    ],
)
def test_a_setting_that_would_be_ignored_or_cannot_work_is_refused(name, settings, message):
    with pytest.raises(InputError, match=message):
        learner_named(name).check(settings)


@every_learner
@pytest.mark.parametrize("rows", [1, 100_000])
def test_each_default_is_within_a_declared_range(name, rows):
    learner = learner_named(name)
    defaults = learner.defaults(rows, 10, BINARY)
    assert defaults.keys() == learner.valid.keys()
    learner.check(defaults)


def test_a_setting_without_a_range_takes_its_defaults_type():
    class Own(Baseline):
        def defaults(self, rows, features, task):
            return {"shift": 1.0, "solver": "exact"}

    Own().check({"shift": -2, "solver": "rough"})
    with pytest.raises(InputError, match=r'"solver" cannot be 3\. Give text'):
        Own().check({"solver": 3})
