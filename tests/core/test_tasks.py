"""What every task promises. A task that joins `TASKS` is tested here without further work."""

import copy
import pickle

import numpy as np
import pytest

from tabmill.core.links import through_link
from tabmill.core.losses import (
    AbsoluteError,
    PoissonDeviance,
    RelativeError,
    SquaredError,
    TweedieDeviance,
)
from tabmill.core.tasks import BINARY, MULTICLASS, REGRESSION, TASKS
from tabmill.validation.metrics import METRICS

ROWS = 300
every_task = pytest.mark.parametrize("task", TASKS.values())


def example(task):
    """The labels in the order of their codes, a target and the width of its predictions."""
    rng = np.random.default_rng(0)
    if not task.has_classes:
        return [], rng.lognormal(size=ROWS), task.width([])
    labels = ["c", "a", "b"] if task.predicts_each_class else ["b", "a"]
    return labels, rng.binomial(len(labels) - 1, 0.3, ROWS), task.width(labels)


def random_predictions(task, width):
    return through_link(task.link, np.random.default_rng(1).normal(size=(ROWS, width)))


@pytest.mark.parametrize("name", TASKS)
def test_a_task_is_its_name_and_stays_one_object(name):
    task = TASKS[name]
    assert task == name
    assert pickle.loads(pickle.dumps(task)) is task
    assert copy.deepcopy(task) is task


@every_task
def test_its_metrics_exist_and_suit_it(task):
    assert METRICS[task.default_metric].fits(task)
    assert METRICS[task.skill_metric].fits(task)
    assert task.chance_skill < task.suspect_skill < 1


@every_task
def test_perfect_predictions_lose_nothing_and_decide_on_the_target(task):
    _, target, width = example(task)
    perfect = task.perfect_predictions(target, width).astype(float)
    assert perfect.shape == (ROWS, width)
    np.testing.assert_allclose(task.default_loss.of_rows(target, perfect), 0, atol=1e-9)
    np.testing.assert_array_equal(task.decide(perfect, 0.5), target)
    assert METRICS[task.skill_metric](target, perfect) == pytest.approx(1)


@every_task
def test_the_mean_has_the_skill_of_chance(task):
    _, target, width = example(task)
    constant = np.tile(task.perfect_predictions(target, width).mean(axis=0), (ROWS, 1))
    assert METRICS[task.skill_metric](target, constant) == pytest.approx(task.chance_skill)


@every_task
def test_the_default_metric_keeps_the_default_loss(task):
    _, target, _ = example(task)
    assert task.loss(task.default_metric, target) == task.default_loss


@every_task
def test_its_loss_aims_at_the_mean_or_the_median_only_if_it_says_so(task):
    _, target, width = example(task)
    loss = task.default_loss
    best = task.baseline(target, None, width, loss)[0]
    assert loss.aims_at_mean == (not task.has_classes and best == pytest.approx(target.mean()))
    assert loss.aims_at_median == (np.mean(target <= best) == pytest.approx(0.5, abs=0.01))


@every_task
@pytest.mark.parametrize("weighted", [False, True])
def test_no_constant_beats_the_baseline(task, weighted):
    _, target, width = example(task)
    loss, weights = task.loss(task.default_metric, target), 1.0 + target if weighted else None

    def mean_loss(row):
        return np.average(loss.of_rows(target, np.tile(row, (ROWS, 1))), weights=weights)

    baseline = task.baseline(target, weights, width, loss)
    assert baseline.shape == (width,)
    assert task.baseline_name(loss)
    rivals = 0.9 * baseline + 0.1 * random_predictions(task, width)
    assert mean_loss(baseline) <= min(map(mean_loss, rivals))


@every_task
def test_the_output_has_the_decision_and_each_class_under_its_label(task):
    labels, _, width = example(task)
    predicted = random_predictions(task, width)
    columns, decided = task.output_columns(predicted, 0.5, labels), task.decide(predicted, 0.5)
    assert {len(column) for column in columns.values()} == {ROWS}
    if not task.has_classes:
        np.testing.assert_array_equal(columns["prediction"], decided)
        return
    assert list(columns) == ["prediction", *(f"probability_{label}" for label in sorted(labels))]
    assert columns["prediction"].to_list() == [labels[code] for code in decided]
    chances = np.column_stack([columns[f"probability_{label}"] for label in labels])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_array_equal(chances.argmax(axis=1), decided)


@every_task
def test_classes_are_kept_in_proportion(task):
    _, target, _ = example(task)
    np.testing.assert_array_equal(task.strata(target), target if task.has_classes else None)


def test_a_probability_at_the_threshold_is_positive():
    assert BINARY.decide(np.array([[0.19], [0.2], [0.21]]), 0.2).tolist() == [0, 1, 1]


def test_a_class_without_rows_keeps_a_small_chance():
    baseline = MULTICLASS.baseline(np.array([0, 1] * 20), None, 3, MULTICLASS.default_loss)
    assert 0 < baseline[2] < 1 / 40
    assert baseline.sum() == pytest.approx(1)


def test_the_baseline_of_absolute_error_is_the_weighted_median():
    target, weights = np.array([1, 2, 50]), np.array([1.0, 1, 3])
    assert REGRESSION.baseline(target, None, 1, AbsoluteError()).tolist() == [2]
    assert REGRESSION.baseline(target, weights, 1, AbsoluteError()).tolist() == [50]


@pytest.mark.parametrize(
    ("metric", "target", "loss"),
    [
        ("rmse", [-1, 0, 0, 0, 1, 5], SquaredError()),
        ("rmse", [1, 1, 1, 2, 3, 9], SquaredError()),
        ("rmse", [0, 1, 2, 3, 4, 5], SquaredError()),
        ("rmse", [0, 0, 1, 1, 2, 6], PoissonDeviance()),
        ("rmse", [0, 0, 0, 0, 80.5, 900], TweedieDeviance()),
        ("mae", [0, 0, 1, 1, 2, 6], AbsoluteError()),
        ("smape", [0, 0, 1, 1, 2, 6], RelativeError()),
    ],
)
def test_the_loss_of_a_number_follows_the_metric_and_the_target(metric, target, loss):
    assert REGRESSION.loss(metric, np.array(target, dtype=float)) == loss
