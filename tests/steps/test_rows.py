from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from tabmill import InputError, Recipe, steps


def imbalanced(*sizes, width=3):
    target = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(0).normal(size=(len(target), width)) + target[:, None], target


@pytest.mark.parametrize("rows", [60, 12_000])
def test_duplicates_are_those_that_pandas_finds(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "c": rng.choice(["a", None], rows)})
    frame.loc[::7, "x"] = np.nan if rows < 100 else frame["x"][::7]
    frame = frame.sample(frac=1, replace=True, random_state=0)
    target = pd.Series(rng.integers(0, 2, rows), frame.index)
    kept, labels = steps.DropDuplicateRows().fit_resample(frame, target)
    pd.testing.assert_frame_equal(
        kept.assign(y=labels.values), frame.assign(y=target.values).drop_duplicates()
    )
    kept, _ = steps.DropDuplicateRows(["c"]).fit_resample(frame, target)
    pd.testing.assert_frame_equal(kept, frame.drop_duplicates("c"))


def test_sparse_rows_go_with_their_targets():
    frame = pl.DataFrame({"a": [1, None, None], "b": ["x", "y", None]})
    kept, target = steps.DropSparseRows().fit_resample(frame, [7, 8, 9])
    assert kept["b"].to_list() == ["x", "y"] and target.tolist() == [7, 8]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (steps.Undersample, RandomUnderSampler),
        (steps.Oversample, RandomOverSampler),
        (steps.Smote, SMOTE),
    ],
)
@pytest.mark.parametrize(("sizes", "ratio"), [((203, 17), 0.4), ((90, 12, 30), 1.0)])
def test_class_sizes_equal_imbalanced_learns(ours, theirs, sizes, ratio):
    features, target = imbalanced(*sizes)
    _, expected = theirs(sampling_strategy="auto" if ratio == 1 else ratio).fit_resample(
        features, target
    )
    made, labels = ours(ratio=ratio).fit_resample(features, target)
    assert np.bincount(labels).tolist() == np.bincount(expected).tolist()
    assert np.array_equal(made, ours(ratio=ratio).fit_resample(features, target)[0])
    assert not np.array_equal(made, ours(ratio=ratio, seed=1).fit_resample(features, target)[0])


def test_synthetic_rows_lie_between_a_row_and_one_of_its_nearest():
    features, target = imbalanced(200, 40)
    features[:, 0] *= 1000
    made = steps.Smote(neighbours=3).fit_resample(features, target)[0]
    assert np.array_equal(made[:240], features)
    few = features[200:]
    near = NearestNeighbors(n_neighbors=3).fit(scale(few)).kneighbors(return_distance=False)
    starts, steps_to = np.repeat(few, 3, axis=0), few[near.ravel()] - np.repeat(few, 3, axis=0)
    along = (made[240:, None] - starts) / steps_to
    on_a_segment = (np.ptp(along, axis=2) < 1e-6) & (along[..., 0] >= 0) & (along[..., 0] <= 1)
    assert on_a_segment.any(axis=1).all()


def test_a_large_minority_keeps_its_shape():
    features, target = imbalanced(9000, 3000, width=2)
    features[9000::2] += 50
    added = steps.Smote().fit_resample(features, target)[0][12_000:]
    assert (np.abs(added - 26) > 15).mean() > 0.99
    assert added.std(axis=0) == pytest.approx(features[9000:].std(axis=0), rel=0.02)


def test_smote_on_a_minority_of_three_with_every_kind_of_column():
    frame = pl.DataFrame(
        {
            "amount": [1.5, None, 9.0] + [20.0] * 300,
            "visits": [1, 5, 9] + [0] * 300,
            "flag": [1, 0, 0] + [0, 1] * 150,
            "city": ["a", "b", None] + ["c"] * 300,
            "day": [date(2021, 1, day) for day in (1, 2, 3)] + [date(2020, 1, 1)] * 300,
        }
    )
    target, weights = ["yes"] * 3 + ["no"] * 300, [2.0, 3.0, 4.0] + [1.0] * 300
    made, labels, weighted = steps.Smote().fit_resample(frame, target, weights)
    few = made.filter(labels == "yes")
    assert made.schema == frame.schema and few.height == 300
    assert few["flag"].value_counts(sort=True).rows() == [(0, 200), (1, 100)]
    assert few["amount"].null_count() == few["city"].null_count() == 100
    assert few["amount"].drop_nulls().is_between(1, 9).all() and few["amount"].n_unique() > 50
    assert weighted[labels == "yes"].tolist() == (few["day"].dt.day() + 1).to_list()


def test_a_class_of_one_is_copied():
    features, target = imbalanced(5, 1)
    assert np.array_equal(steps.Smote().fit_resample(features, target)[0][5:], features[[5] * 5])


@pytest.mark.parametrize("sampler", [steps.Oversample(), steps.Smote(), RandomOverSampler()])
def test_copies_do_not_leak_into_a_later_target_encoding(sampler):
    frame = pl.DataFrame({"key": [f"k{row}" for row in range(400)], "x": np.arange(400.0)})
    target = np.random.default_rng(0).random(400) < 0.15
    made, labels = Recipe([sampler, steps.EncodeTarget("key")]).fit_resample(frame, target)
    assert 0.35 < roc_auc_score(labels, made["key"]) < 0.65


def test_amounts_cannot_be_balanced():
    features, _ = imbalanced(30)
    with pytest.raises(InputError, match=r"^Smote: .*classes"):
        steps.Smote().fit_resample(features, features[:, 0])
