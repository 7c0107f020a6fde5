import numpy as np
import pytest
from examples import QUICK, flowers, houses, loans
from scipy.stats import ks_2samp
from sklearn import metrics as reference

import tabmill
from tabmill.validation.metrics import METRICS
from tabmill.validation.splits import SplitConstraints, cross_validation, holdout


def test_evaluate_agrees_with_scikit_learn_on_two_classes():
    model, new = tabmill.train(loans(), target="risk", **QUICK), loans(seed=1)
    truth, chances = (new["risk"] == "bad").to_numpy(), model.predict_proba(new)[:, 0]
    given = model.predict(new) == "bad"
    scores = model.evaluate(new)
    assert scores["metrics"] == pytest.approx(
        {
            "roc_auc": reference.roc_auc_score(truth, chances),
            "gini": 2 * reference.roc_auc_score(truth, chances) - 1,
            "ks": ks_2samp(chances[truth], chances[~truth]).statistic,
            "average_precision": reference.average_precision_score(truth, chances),
            "log_loss": reference.log_loss(truth, chances),
            "brier": reference.brier_score_loss(truth, chances),
            "accuracy": reference.accuracy_score(truth, given),
            "balanced_accuracy": reference.balanced_accuracy_score(truth, given),
            "f1": reference.f1_score(truth, given),
            "precision": reference.precision_score(truth, given),
            "recall": reference.recall_score(truth, given),
        }
    )
    matrix = reference.confusion_matrix(new["risk"].to_list(), model.predict(new))
    assert scores["confusion"] == {"labels": ["bad", "good"], "matrix": matrix.tolist()}


def test_evaluate_agrees_with_scikit_learn_on_several_classes():
    model, new = tabmill.train(flowers(), target="kind", **QUICK), flowers(seed=1)
    truth, chances, given = new["kind"].to_list(), model.predict_proba(new), model.predict(new)
    scores = model.evaluate(new)
    expected = {
        "roc_auc": reference.roc_auc_score(truth, chances, multi_class="ovr"),
        "log_loss": reference.log_loss(truth, chances),
        "brier": reference.brier_score_loss(truth, chances),
        "f1": reference.f1_score(truth, given, average="macro"),
    }
    assert {name: scores["metrics"][name] for name in expected} == pytest.approx(expected)
    recalls = reference.recall_score(truth, given, average=None)
    assert [row["recall"] for row in scores["by_class"]] == pytest.approx(recalls)


def test_evaluate_agrees_with_scikit_learn_on_numbers():
    model, new = tabmill.train(houses(), target="price", **QUICK), houses(seed=1)
    truth, predicted = new["price"].to_numpy(), model.predict(new)
    assert model.evaluate(new)["metrics"] == pytest.approx(
        {
            "rmse": reference.root_mean_squared_error(truth, predicted),
            "mae": reference.mean_absolute_error(truth, predicted),
            "r2": reference.r2_score(truth, predicted),
            "smape": np.mean(200 * abs(truth - predicted) / (abs(truth) + abs(predicted))),
        }
    )


@pytest.mark.parametrize("seed", range(5))
def test_weighted_rankings_with_ties_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, chances, weights = rng.integers(2, size=80), rng.random(80).round(1), rng.random(80)
    for name in ("roc_auc", "average_precision"):
        expected = getattr(reference, f"{name}_score")(truth, chances, sample_weight=weights)
        assert METRICS[name](truth, chances[:, None], weights) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(20))
def test_no_fold_shares_a_group_or_looks_ahead(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(60, 400))
    groups = rng.integers(rng.integers(8, rows), size=rows) if seed % 2 else None
    times = rng.integers(40, size=rows) if seed % 4 > 1 else None
    layout = SplitConstraints(rng.integers(2, size=rows), groups, times, seed)
    for fit, held in cross_validation(layout, 4).folds + holdout(layout, 0.25).folds:
        assert len(held)
        assert not set(fit) & set(held)
        assert groups is None or not set(groups[fit]) & set(groups[held])
        assert times is None or times[fit].max() < times[held].min()


def test_every_row_is_held_once_and_rare_classes_are_spread():
    target = (np.arange(200) < 10).astype(int)
    folds = cross_validation(SplitConstraints(target), 5).folds
    assert sorted(np.concatenate([fold.held for fold in folds])) == list(range(200))
    assert [target[fold.held].sum() for fold in folds] == [2] * 5
