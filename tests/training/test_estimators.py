import numpy as np
from examples import houses, loans
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from tabmill import TabmillClassifier, TabmillRegressor

QUICK = {"learners": "linear", "folds": 2}
CANNOT_HOLD = {
    "check_sample_weight_equivalence_on_dense_data": "repeating a row changes the folds",
}


@parametrize_with_checks(
    [TabmillClassifier(**QUICK), TabmillRegressor(**QUICK)],
    expected_failed_checks=lambda _: CANNOT_HOLD,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_cross_val_score_on_frames_with_text():
    table = loans().to_pandas()
    classifier, target = TabmillClassifier(**QUICK), table.pop("risk")
    assert cross_val_score(classifier, table, target, cv=3, scoring="roc_auc").mean() > 0.7
    prices = houses()
    regressor = TabmillRegressor(**QUICK)
    assert cross_val_score(regressor, prices.drop("price"), prices["price"], cv=3).mean() > 0.7


def test_the_classifier_cuts_at_a_half_and_takes_weights():
    table = loans()
    features, bad = table.drop("risk"), (table["risk"] == "bad").to_numpy()
    plain = TabmillClassifier(**QUICK).fit(features, bad)
    assert (plain.predict(features) == (plain.predict_proba(features)[:, 1] > 0.5)).all()
    heavy = TabmillClassifier(**QUICK).fit(features, bad, sample_weight=np.where(bad, 9, 1))
    assert heavy.predict(features).mean() > 2 * plain.predict(features).mean()


def test_a_meta_estimator_passes_weights_on():
    table = loans()
    features, bad = table.drop("risk").to_pandas(), (table["risk"] == "bad").to_numpy()
    calibrated = CalibratedClassifierCV(TabmillClassifier(**QUICK), cv=2)
    calibrated.fit(features, bad, sample_weight=np.where(bad, 9, 1))
    inner = calibrated.calibrated_classifiers_[0].estimator
    assert inner.predict_proba(features)[:, 1].mean() > bad.mean() + 0.2
