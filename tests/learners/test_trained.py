"""Every learner through `train`, `save`, `load` and `explain`."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import tabmill
from tabmill.core.errors import InputError
from tabmill.learners.catalog import LEARNER_NAMES


def loans(rows, seed):
    random = np.random.default_rng(seed)
    months, savings = random.integers(6, 60, rows), random.choice(["none", "some", "lots"], rows)
    risk = (months - 40) / 6 + 2 * (savings == "none") + random.logistic(size=rows)
    return pl.DataFrame(
        {
            "months": pl.Series(months).scatter(np.arange(0, rows, 25), None),
            "savings": savings,
            "noise": random.normal(size=rows),
            "bad": risk > 0,
        }
    )


@pytest.mark.parametrize("name", LEARNER_NAMES)
def test_a_learner_trains_saves_and_explains(name, tmp_path):
    trained = tabmill.train(loans(400, 0), target="bad", learners=[name], holdout=0.25)
    trained.save(tmp_path / "model.tabmill")
    model, new = tabmill.load(tmp_path / "model.tabmill"), loans(200, 1)
    chances = model.predict_proba(new)[:, 1]
    np.testing.assert_allclose(chances, trained.predict_proba(new)[:, 1], atol=1e-9)
    assert roc_auc_score(new["bad"], chances) > 0.82
    one = model.predict_one(new.row(3, named=True))
    assert one["probabilities"][True] == pytest.approx(chances[3], abs=1e-9)

    shares = model.explain(new)
    np.testing.assert_allclose(shares.sum_horizontal(), chances, atol=1e-6)
    assert shares["noise"].abs().mean() < 0.3 * shares["months"].abs().mean()
    longer, shorter = (shares["months"].filter(new["months"] // 20 == n).mean() for n in (2, 0))
    assert longer > 0 > shorter


def test_a_users_estimator_scores_and_explains_but_is_not_saved(tmp_path):
    with pytest.warns(UserWarning, match="KNeighborsClassifier"):
        model = tabmill.train(loans(400, 0), target="bad", learners=[KNeighborsClassifier(15)])
    new = loans(50, 1)
    chances = model.predict_proba(new)[:, 1]
    np.testing.assert_allclose(model.explain(new).sum_horizontal(), chances, atol=1e-6)
    with pytest.raises(InputError, match="KNeighborsClassifier"):
        model.save(tmp_path / "model.tabmill")
