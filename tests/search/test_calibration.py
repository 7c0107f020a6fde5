"""Thresholds, calibration and bounds, against brute force and scikit-learn."""

from functools import partial

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from tabmill.scoring.tree import calibrate
from tabmill.search.calibration import MOST_ERRORS, best_threshold, fit_bounds, fit_calibration


def rare_f1(target, chosen, sample_weight):
    rarer = np.bincount(target, sample_weight).argmin()
    return metrics.f1_score(target, chosen, pos_label=rarer, sample_weight=sample_weight)


GOALS = {
    "f1": metrics.f1_score,
    "rare_f1": rare_f1,
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
}


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("shift", [-1.5, 0, 1.5])
def test_no_cut_between_two_predictions_beats_the_threshold(goal, shift):
    rng = np.random.default_rng(0)
    chances, weights = expit(rng.normal(shift, 1.5, 150)).round(1), rng.uniform(0.2, 3, 150)
    target = (rng.random(150) < chances).astype(int)
    score = partial(GOALS[goal], target, sample_weight=weights)
    best = max(score(chances >= cut) for cut in np.unique(chances)[1:])
    assert score(chances >= best_threshold(goal, target, chances, weights)) == pytest.approx(best)


def test_of_equally_good_cuts_the_nearest_to_a_half_wins():
    target, chances = np.array([0, 0, 1, 1, 1]), np.array([0.1, 0.2, 0.3, 0.6, 0.9])
    assert best_threshold("precision", target, chances, np.ones(5)) == pytest.approx(0.45)


@pytest.mark.parametrize("goal", GOALS)
def test_a_threshold_exists_for_one_prediction_and_for_one_class(goal):
    assert best_threshold(goal, np.array([0, 1]), np.full(2, 0.2), np.ones(2)) == 0.5
    for target in (np.zeros(3, int), np.ones(3, int)):
        assert 0.1 < best_threshold(goal, target, np.array([0.1, 0.4, 0.8]), np.ones(3)) < 0.8


def two_classes(rows, slope=1.0, shift=0.0):
    """A target, and log odds that need this slope and shift to be true."""
    rng = np.random.default_rng(0)
    raw = rng.normal(0, 1.5, (rows, 1))
    return (rng.random(rows) < expit(slope * raw[:, 0] + shift)).astype(int), raw


@pytest.mark.parametrize(("slope", "shift"), [(1, 0), (0.5, 0), (1.6, -1), (1, 2)])
def test_on_many_rows_calibration_is_a_logistic_regression(slope, shift):
    target, raw = two_classes(20_000, slope, shift)
    weights = 1 + 0.5 * target
    reference = LogisticRegression(C=1e9).fit(raw, target, weights)
    found, (moved,) = fit_calibration(target, expit(raw), weights, resampled=False)
    expected = (reference.coef_.item(), reference.intercept_.item())
    assert (found, moved) == pytest.approx(expected, abs=0.03)


def test_calibration_restores_the_chances_of_several_classes():
    rng = np.random.default_rng(0)
    raw = rng.normal(size=(20_000, 3))
    target = (raw + rng.gumbel(size=raw.shape)).argmax(axis=1)
    distorted = softmax(2 * raw + [1, 0, -1], axis=1)
    fitted = fit_calibration(target, distorted, np.ones(len(raw)), resampled=False)
    np.testing.assert_allclose(calibrate(distorted, *fitted), softmax(raw, axis=1), atol=0.03)


def test_few_rows_move_a_model_little_unless_it_was_resampled():
    target, raw = two_classes(40, shift=-2)
    modest, free = (
        fit_calibration(target, expit(raw), np.ones(40), resampled=resampled)[1].item()
        for resampled in (False, True)
    )
    assert free < -1.2 < modest < 0


def test_calibration_never_reverses_the_ranking():
    target, raw = two_classes(5_000, slope=-2)
    assert fit_calibration(target, expit(raw), np.ones(5_000), resampled=False)[0] > 0


def amounts(rows, seed):
    """Skewed errors that grow with the prediction."""
    rng = np.random.default_rng(seed)
    predicted = rng.uniform(10, 100, rows)
    return predicted * rng.lognormal(0, 0.3, rows), predicted


@pytest.mark.parametrize("rows", [1_500, 10_000])
@pytest.mark.parametrize("coverage", [0.8, 0.95])
def test_bounds_cover_new_rows_of_small_and_of_large_predictions(rows, coverage):
    bounds, (target, predicted) = fit_bounds(*amounts(rows, 0)), amounts(20_000, 1)
    lower, upper = bounds.around(predicted, None, coverage)
    inside = (lower <= target) & (target <= upper)
    # Sizes of error have a floor, so bounds of the smallest predictions are a little wide.
    assert coverage - 0.02 < inside[predicted < 40].mean() < coverage + 0.08
    assert inside[predicted > 70].mean() == pytest.approx(coverage, abs=0.05)
    assert len(bounds.errors) == min(rows, MOST_ERRORS)


def test_bounds_fall_below_zero_only_if_the_target_has():
    target, predicted = np.tile([0.0, 10.0], 50), np.full(100, 5.0)
    small = np.array([1.0])
    assert fit_bounds(target, predicted).around(small, None, 0.9)[0] == 0
    assert fit_bounds(target - 1, predicted).around(small, None, 0.9)[0] < 0


def test_perfect_predictions_have_bounds_without_width():
    target = np.arange(300.0)
    np.testing.assert_array_equal(
        fit_bounds(target, target).around(target, None, 0.9), [target] * 2
    )
