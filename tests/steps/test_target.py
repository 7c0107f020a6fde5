from dataclasses import replace

import category_encoders as ce
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier
from statsmodels.genmod.bayes_mixed_glm import BinomialBayesMixedGLM
from statsmodels.regression.mixed_linear_model import MixedLM

from tabmill import InputError, steps
from tabmill.core.tasks import TASKS
from tabmill.plan.table import Table

NAMES = ["Target", "MEstimate", "WoE", "GLMM", "LeaveOneOut", "Ordered", "TermTarget"]
each_encoder = pytest.mark.parametrize("encoder", [getattr(steps, f"Encode{n}") for n in NAMES])


def sample(task, rows=600, levels=25):
    rng = np.random.default_rng(1)
    codes = np.minimum(rng.geometric(3 / levels, rows), 2 * levels)
    signal = rng.normal(size=2 * levels + 1)[codes] + rng.logistic(size=rows)
    y = {"regression": signal + 50, "binary": 1 * (signal > 0.5)}.get(task)
    frame = pd.DataFrame({"x": [f"v{code}" for code in codes]})
    return frame, np.digitize(signal, [-1, 1]) if y is None else y


def with_new_level(frame):
    return pd.concat([frame, pd.DataFrame({"x": ["new"]})], ignore_index=True)


def training_of(frame, y, task="binary", **more):
    table = Table.of(pl.from_pandas(frame))
    classes = () if task == "regression" else tuple(np.unique(y).tolist())
    return steps.Training(table, y, TASKS[task], classes, **more)


def trained_on(step, training):
    return step.prepare(training).training.table.matrix()


@pytest.mark.parametrize("smoothing", ["auto", 0.0, 7.0])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_target_equals_scikit_learn_in_and_out_of_fold(task, smoothing):
    frame, y = sample(task)
    training = training_of(frame, y, task)
    step = steps.EncodeTarget(smoothing=smoothing)
    reference = TargetEncoder(smooth=smoothing, cv=PredefinedSplit(training.parts))
    np.testing.assert_allclose(
        trained_on(step, training), reference.fit_transform(frame, y), atol=1e-9
    )
    later = with_new_level(frame)
    ours = step.fit(frame, y).transform(later)
    np.testing.assert_allclose(ours, reference.transform(later), atol=1e-9)
    assert list(ours) == list(reference.get_feature_names_out())


@pytest.mark.parametrize(
    ("step", "reference", "task"),
    [
        (steps.EncodeMEstimate(m=5), ce.MEstimateEncoder(m=5), "regression"),
        (steps.EncodeWoE(), ce.WOEEncoder(), "binary"),
        (steps.EncodeLeaveOneOut(), ce.LeaveOneOutEncoder(), "regression"),
        (steps.EncodeOrdered(), ce.CatBoostEncoder(), "binary"),
    ],
)
def test_new_rows_equal_category_encoders(step, reference, task):
    frame, y = sample(task)
    later = with_new_level(frame)
    expected = reference.fit(frame, y).transform(later)
    np.testing.assert_allclose(step.fit(frame, y).transform(later), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("step", "reference"),
    [
        (steps.EncodeLeaveOneOut(), ce.LeaveOneOutEncoder()),
        (steps.EncodeOrdered(shuffle=False), ce.CatBoostEncoder()),
    ],
)
def test_training_rows_equal_category_encoders(step, reference):
    frame, y = sample("regression")
    np.testing.assert_allclose(step.fit_transform(frame, y), reference.fit_transform(frame, y))


def test_linear_intercepts_equal_statsmodels():
    frame, y = sample("regression")
    fitted = MixedLM(y, np.ones(len(y)), frame["x"]).fit()
    expected = [fitted.random_effects[level].iloc[0] for level in frame["x"]]
    ours = steps.EncodeGLMM().fit(frame, y).transform(with_new_level(frame))["x"]
    np.testing.assert_allclose(ours, [*expected, 0], atol=1e-3)


def test_logistic_intercepts_are_near_statsmodels_variational_fit():
    frame, y = sample("binary", rows=3000)
    design = pd.get_dummies(frame["x"], dtype=float)
    model = BinomialBayesMixedGLM(y, np.ones((len(y), 1)), design, np.zeros(design.shape[1], int))
    starts = {"mean": np.zeros(design.shape[1] + 2), "sd": np.full(design.shape[1] + 2, 0.5)}
    expected = design.to_numpy() @ model.fit_vb(**starts).vc_mean
    ours = steps.EncodeGLMM().fit(frame, y).transform(frame)["x"]
    np.testing.assert_allclose(ours, expected, atol=0.1)


@each_encoder
def test_a_level_of_one_class_is_finite(encoder):
    frame = pd.DataFrame({"x": ["aa"] * 10 + ["bb"] * 10})
    step = encoder(["x"])
    assert np.isfinite(step.fit_transform(frame, [1] * 10 + [0] * 10).to_numpy()).all()
    values = step.transform(frame).to_numpy()[:, 0]
    assert np.inf > values[0] > values[-1] > -np.inf


def test_weight_of_evidence_refuses_a_quantity():
    with pytest.raises(InputError, match=r"EncodeWoE.*Use EncodeTarget"):
        steps.EncodeWoE().fit(*sample("regression"))


@each_encoder
def test_unique_keys_say_nothing_of_a_random_target(encoder):
    frame = pd.DataFrame({"x": [f"key{i}" for i in range(200)]})
    targets = np.random.default_rng(0).integers(0, 2, (10, 200))
    scores = [roc_auc_score(y, encoder(["x"]).fit_transform(frame, y).iloc[:, 0]) for y in targets]
    assert 0.4 < np.mean(scores) < 0.6


def test_leave_one_out_fools_a_tree_but_not_its_validation():
    rng = np.random.default_rng(0)
    frame, y = pd.DataFrame({"x": rng.choice(["a", "b"], 1000)}), rng.integers(0, 2, 1000)
    model = make_pipeline(steps.EncodeLeaveOneOut(), DecisionTreeClassifier())
    assert cross_val_score(model, frame, y).mean() == pytest.approx(0.5, abs=0.06)


def test_ordered_learns_nothing_from_a_table_sorted_by_its_target():
    frame = pd.DataFrame({"x": np.random.default_rng(0).choice(list("abcdefgh"), 1000)})
    y = np.repeat([0, 1], 500)
    assert 0.4 < roc_auc_score(y, steps.EncodeOrdered().fit_transform(frame, y)["x"]) < 0.6


@each_encoder
def test_a_key_that_is_the_group_says_nothing_of_its_target(encoder):
    groups = np.repeat(np.arange(200), 4)
    y = np.random.default_rng(0).integers(0, 2, 200)[groups]
    training = training_of(pd.DataFrame({"x": [f"g{g}" for g in groups]}), y, groups=groups)
    assert 0.4 < roc_auc_score(y, trained_on(encoder(["x"]), training)[:, 0]) < 0.6


@each_encoder
def test_later_targets_change_no_earlier_value(encoder):
    frame, y = sample("binary")
    times = np.random.default_rng(0).integers(0, 60, len(y)).astype(float)
    training = training_of(frame, y, times=times)
    changed = replace(training, target=np.where(times >= 30, 1 - y, y))
    before, after = (trained_on(encoder(["x"]), rows) for rows in (training, changed))
    np.testing.assert_allclose(before[times <= 30], after[times <= 30], atol=1e-9)
    assert not np.allclose(before, after)


@each_encoder
def test_a_weight_counts_as_repeated_rows(encoder):
    frame, y = sample("binary")
    frame["x"] = frame["x"].str[:2]
    weights = np.random.default_rng(0).integers(1, 4, len(y))
    repeated = np.repeat(np.arange(len(y)), weights)
    weighted = encoder(["x"]).fit(frame, y, sample_weight=weights).transform(frame)
    expected = encoder(["x"]).fit(frame.iloc[repeated], y[repeated]).transform(frame)
    np.testing.assert_allclose(weighted, expected, atol=1e-5)


def test_a_large_offset_costs_no_precision():
    frame, y = sample("regression")
    near, far = (steps.EncodeTarget().fit_transform(frame, y + shift) for shift in (0, 1e9))
    np.testing.assert_allclose(far - 1e9, near, atol=1e-5)
