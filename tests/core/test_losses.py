"""The losses, against scikit-learn's."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from tabmill.core.losses import (
    AbsoluteError,
    LogLoss,
    PoissonDeviance,
    RelativeError,
    SquaredError,
    TweedieDeviance,
)

REFERENCES = [
    (SquaredError(), metrics.mean_squared_error),
    (AbsoluteError(), metrics.mean_absolute_error),
    (PoissonDeviance(), metrics.mean_poisson_deviance),
    (TweedieDeviance(), partial(metrics.mean_tweedie_deviance, power=1.5)),
]
OF_NUMBERS = [loss for loss, _ in REFERENCES] + [RelativeError()]


def counts(rows=200):
    """Counts of which some are 0, and predictions of them."""
    rng = np.random.default_rng(0)
    means = rng.uniform(0.5, 4, rows)
    return rng.poisson(means).astype(float), means[:, None]


@pytest.mark.parametrize(("loss", "reference"), REFERENCES, ids=[str(r[0]) for r in REFERENCES])
def test_a_loss_of_numbers_equals_scikit_learns_in_every_row(loss, reference):
    target, predicted = counts(30)
    expected = [reference([true], guess) for true, guess in zip(target, predicted, strict=True)]
    np.testing.assert_allclose(loss.of_rows(target, predicted), expected)


@pytest.mark.parametrize("classes", [2, 4])
def test_log_loss_equals_scikit_learns(classes):
    rng = np.random.default_rng(0)
    target, chances = rng.integers(classes, size=200), rng.dirichlet([2] * classes, 200)
    weights, predicted = rng.random(200), chances[:, 1:] if classes == 2 else chances
    found = np.average(LogLoss().of_rows(target, predicted), weights=weights)
    assert found == pytest.approx(metrics.log_loss(target, chances, sample_weight=weights))


def test_relative_error_is_a_percentage_of_the_mean_size_and_zero_for_two_zeros():
    target, predicted = np.array([100.0, 0, 0, -1]), np.array([[60.0], [5], [0], [1]])
    assert RelativeError().of_rows(target, predicted).tolist() == [50, 200, 0, 200]


def test_a_sure_and_wrong_answer_has_a_large_but_finite_loss():
    losses = LogLoss().of_rows(np.array([0, 1]), np.array([[1.0], [0.0]]))
    assert np.isfinite(losses).all()
    assert losses.min() > 10


@pytest.mark.parametrize("loss", [PoissonDeviance(), TweedieDeviance()], ids=str)
@pytest.mark.parametrize("target", [[0.0, 3.0], [0.0, 0.0]])
@pytest.mark.parametrize("mean", [0.0, -2.0])
def test_a_deviance_is_finite_for_a_mean_that_is_not_above_zero(loss, target, mean):
    assert np.isfinite(loss.of_rows(np.array(target), np.full((2, 1), mean))).all()


@pytest.mark.parametrize("loss", [*OF_NUMBERS, LogLoss()], ids=str)
def test_a_stack_of_predictions_gets_the_losses_of_each(loss):
    rng = np.random.default_rng(0)
    target, stack = rng.integers(2, size=20), rng.uniform(0.1, 0.9, (3, 20, 1))
    expected = [loss.of_rows(target, predicted) for predicted in stack]
    np.testing.assert_array_equal(loss.of_rows(target, stack), expected)


@pytest.mark.parametrize("loss", [*OF_NUMBERS, LogLoss()], ids=str)
def test_the_terms_of_a_blend_are_the_blend_of_the_terms(loss):
    rng = np.random.default_rng(0)
    target, (one, other) = rng.integers(2, size=20), rng.uniform(0.1, 0.9, (2, 20, 1))
    expected = 0.3 * loss.blend_terms(target, one) + 0.7 * loss.blend_terms(target, other)
    np.testing.assert_allclose(loss.blend_terms(target, 0.3 * one + 0.7 * other), expected)


@pytest.mark.parametrize("loss", [loss for loss, _ in REFERENCES], ids=str)
def test_the_best_constant_is_the_median_or_the_mean_as_the_loss_says(loss):
    target, constants = np.array([0.0, 1, 2, 3, 14]), np.arange(1.0, 10)
    totals = [loss.of_rows(target, np.full((5, 1), constant)).sum() for constant in constants]
    assert constants[np.argmin(totals)] == (2 if loss.aims_at_median else 4)
    assert loss.aims_at_mean != loss.aims_at_median


@pytest.mark.parametrize("loss", OF_NUMBERS, ids=str)
def test_only_a_learner_with_a_log_link_is_given_a_deviance(loss):
    assert loss.for_learner(log_link=True).power == loss.power
    plain = loss.for_learner(log_link=False)
    assert plain.power is None
    assert plain.aims_at_median == loss.aims_at_median
