"""What every step promises, whatever it learns."""

import pickle
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import check_estimator

from tabmill import InputError, steps
from tabmill.plan.context import Context
from tabmill.plan.table import Table
from tabmill.ranges import Choice
from tabmill.scoring.file import pack, unpack

BASES = {"ColumnStep", "Learned", "RowStep", "Step", "TaskName", "Training"}
NEED_OTHER_TABLES = {"AggregateTable", "JoinTable", "Lags"}
NAMES = sorted(set(steps.__all__) - BASES - NEED_OTHER_TABLES)

AMOUNT, COUNT, CITY, NOTE = "^a$", "*", "size [cm]", "a b"
"""Names that Polars reads as patterns and other libraries refuse."""

ARGUMENTS = {
    "Derive": {"formulas": {"twice": "2 * score", "ratio": "score / rate"}},
    "ExtractNumbers": {"columns": [NOTE]},
    "ExtractWords": {"columns": [NOTE]},
    "GroupByClusters": {"columns": [CITY]},
    "GroupByPrefix": {"columns": ["postcode"], "min_count": 10},
    "GroupStatistics": {"columns": [AMOUNT, COUNT], "by": [CITY]},
    "SelectByScore": {"k": 3},
    "SelectUncorrelated": {"threshold": 0.05},
    "TransformLog": {"columns": [AMOUNT, "rate"]},
}
ON_A_MATRIX = {
    "Derive": {"formulas": {"twice": "2 * x0"}},
    "GroupByClusters": {"columns": ["x0"]},
    "GroupStatistics": {"by": ["x0"]},
    "SelectByModel": {"model": "linear"},
    "SelectRecursive": {"pace": 0.5},
}

NEED_CLASSES = ["EncodeWoE", "Oversample", "Smote", "Undersample"]
WEIGHTS_AS_REPEATS = [
    *("Bin", "ClipOutliers", "EncodeGLMM", "EncodeMEstimate", "EncodePiecewise", "EncodeTarget"),
    *("EncodeTermTarget", "GroupByClusters", "GroupStatistics", "Impute", "ScaleMinMax"),
    *("ScaleRobust", "ScaleStandard", "SelectByScore", "SelectUncorrelated", "TransformPower"),
    "TransformQuantile",
]
WEIGHTED = [
    *WEIGHTS_AS_REPEATS,
    *("BinByEvidence", "EncodeLeaveOneOut", "EncodeOrdered", "EncodeWoE"),
    *("ImputeWithModel", "SelectByModel", "SelectRecursive"),
]
"""These others use weights too, but treat a level of one row apart, or rescale the weights."""

WEIGHTS = "check_sample_weight_equivalence_on_dense_data"
EXCEPTIONS = [
    (
        "training rows are encoded from other rows, so fit_transform differs from transform",
        ["check_transformer_general", "check_transformer_data_not_an_array"],
        "EncodeGLMM EncodeLeaveOneOut EncodeMEstimate EncodeNeighbours EncodeOrdered EncodeTarget "
        "EncodeWoE",
    ),
    (
        "a weight changes means, but not which levels exist or how many rows each has",
        [WEIGHTS],
        "EncodeCount EncodeGLMM EncodeLeaveOneOut EncodeOneHot EncodeOrdered EncodeOrdinal "
        "EncodeWoE BinByEvidence",
    ),
    (
        "a library's model is fitted, which takes no weights or does not read them as repeats",
        [WEIGHTS],
        "ProjectPCA SelectByModel SelectRecursive",
    ),
    ("the nearest rows count alike, whatever their weights", [WEIGHTS], "EncodeNeighbours"),
    (
        "the outputs are labels, and the check subtracts one output from another",
        [
            WEIGHTS,
            "check_estimators_pickle",
            "check_fit_idempotent",
            "check_methods_sample_order_invariance",
            "check_methods_subset_invariance",
            "check_pipeline_consistency",
            "check_transformer_data_not_an_array",
            "check_transformer_general",
            "check_transformer_preserve_dtypes",
        ],
        "ExtractWords GroupByClusters GroupByPrefix GroupRare",
    ),
]
"""Each reason, the checks of scikit-learn's that it excuses, and the steps that it applies to."""


def table(rows, seed):
    rng = np.random.default_rng(seed)

    def holed(values, share=0.1):
        return [None if rng.random() < share else value for value in list(values)]

    words = ["red", "green", "old", "new", "fast", "slow", "car", "van", "12", "3.5"]
    return pl.DataFrame(
        {
            AMOUNT: holed(rng.lognormal(size=rows).tolist()),
            COUNT: holed(rng.integers(-3, 9, rows).tolist()),
            "score": rng.normal(size=rows),
            "rate": rng.integers(1, 40, rows),
            "member": holed((rng.random(rows) < 0.4).tolist()),
            CITY: holed(
                rng.choice(list("ABCDEFG"), rows, p=[0.3, 0.3, 0.2, 0.1, 0.06, 0.02, 0.02])
            ),
            "postcode": [f"N{rng.integers(3)}{rng.integers(9)}" for _ in range(rows)],
            NOTE: holed(" ".join(rng.choice(words, 5)) for _ in range(rows)),
            "tags": holed("|".join(rng.choice(words, 3, replace=False)) for _ in range(rows)),
            "day": holed(date(2021, 1, 1) + timedelta(int(n)) for n in rng.integers(0, 700, rows)),
            "same": [1.5] * rows,
            "rare": holed(rng.normal(size=rows).tolist(), 0.7),
        }
    ).with_columns(pl.col("day").cast(pl.Datetime("us")))


TRAIN = table(150, seed=0)
ROWS = np.arange(TRAIN.height)
TARGET = (TRAIN["score"].to_numpy() + np.random.default_rng(1).normal(size=150) > 0.7).astype(int)
STRANGERS = pl.DataFrame(
    [
        {},
        {AMOUNT: 1e9, COUNT: -500, CITY: "Z", "postcode": "", NOTE: "unheard of", "tags": "x|y"},
        {"score": -40.0, "rate": 0, "same": 7.0, "day": datetime(1999, 12, 31, 23, 59)},
    ],
    schema=TRAIN.schema,
)
NEW = pl.concat([table(25, seed=2), STRANGERS])


def in_pandas(frame):
    return pd.DataFrame({column.name: column.alias("").to_pandas() for column in frame})


def made(name, **changes):
    return getattr(steps, name)(**{**ARGUMENTS.get(name, {}), **changes})


def excused(name):
    return {c: why for why, checks, names in EXCEPTIONS if name in names.split() for c in checks}


def changes_rows(name):
    return issubclass(getattr(steps, name), steps.RowStep)


def trained(step, data, target=TARGET):
    """The training rows after the step."""
    if isinstance(step, steps.RowStep):
        return step.fit_resample(data, target)[0]
    return step.fit_transform(data, target)


def cells(values):
    return [None if pd.isna(cell) else cell for cell in values]


def assert_same_cells(left, right, name):
    numbers = all(isinstance(cell, int | float | None) for cell in left)
    assert cells(right) == (pytest.approx(cells(left), abs=1e-9) if numbers else cells(left)), name


def assert_same(left, right):
    assert list(left.columns) == list(right.columns)
    for name in left.columns:
        assert_same_cells(left[name].to_list(), right[name].to_list(), name)


every_step = pytest.mark.parametrize("name", NAMES)
other_tasks = pytest.mark.parametrize("task", ["multiclass", "regression"])


@pytest.fixture(scope="module", params=NAMES)
def fitted(request):
    if changes_rows(request.param):
        pytest.skip("a row step does nothing to new rows")
    return made(request.param).fit(TRAIN, TARGET)


@every_step
def test_scikit_learns_checks(name):
    step = getattr(steps, name)(**ON_A_MATRIX.get(name, {}))
    results = check_estimator(
        step, expected_failed_checks=excused(name), on_fail=None, on_skip=None
    )
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed


@every_step
def test_pandas_equals_polars_in_training(name):
    assert_same(trained(made(name), TRAIN), trained(made(name), in_pandas(TRAIN)))


@every_step
def test_the_callers_data_is_unchanged_and_not_shared(name):
    frame, target = in_pandas(TRAIN), TARGET.copy()
    result = trained(made(name), frame, target)
    for position in range(result.shape[1]):
        result.iloc[0, position] = result.iloc[:, position].dropna().iloc[-1]
    pd.testing.assert_frame_equal(frame, in_pandas(TRAIN))
    assert (target == TARGET).all()


@every_step
@pytest.mark.parametrize("rows", [0, 1, 2])
def test_very_few_training_rows(name, rows):
    step = made(name)
    result = trained(step, TRAIN.head(rows), np.array([0, 1])[:rows])
    if not changes_rows(name):
        assert result.height == rows
        assert step.transform(NEW).shape == (NEW.height, result.width)
    assert isinstance(step.learned_, pl.DataFrame)


@every_step
def test_columns_that_are_empty_in_training(name):
    empty = [AMOUNT, "member", NOTE, "tags", "day"]
    data = pl.DataFrame(
        {n: c.clear(len(c)) if n in empty else c for n, c in Table.of(TRAIN).items()}
    )
    step = made(name)
    result = trained(step, data)
    if not changes_rows(name):
        assert step.transform(NEW).columns == result.columns


def target_for(name, task):
    if task == "regression" and name in NEED_CLASSES:
        pytest.skip("the step needs classes")
    if name == "BinByEvidence":
        pytest.skip("the step needs two classes")
    score = TRAIN["score"].to_numpy()
    return score if task == "regression" else np.array(list("abc"))[np.digitize(score, [0, 1])]


def fitted_outputs(name, data, target, weights=None):
    """What the fitted step makes of new rows."""
    step = made(name, columns=[NOTE, "tags"]) if name == "EncodeTermTarget" else made(name)
    return step.fit(data, target, sample_weight=weights).transform(NEW.head(25))


@pytest.mark.parametrize("name", NEED_CLASSES)
def test_a_step_for_classes_refuses_amounts(name):
    with pytest.raises(InputError, match=f"^{name}: .*class"):
        trained(made(name), TRAIN, TRAIN["score"].to_numpy())


@pytest.mark.parametrize("name", WEIGHTS_AS_REPEATS)
@pytest.mark.parametrize("weights", [1 + ROWS % 3, np.sign(ROWS % 3)], ids=["1 to 3", "0 or 1"])
@other_tasks
def test_a_whole_weight_acts_as_that_many_rows(name, weights, task):
    # Prose that repeats would be taken for a category.
    data = TRAIN if name == "EncodeTermTarget" else TRAIN.drop(NOTE, "tags")
    target, repeated = target_for(name, task), ROWS.repeat(weights)
    assert_same(
        fitted_outputs(name, data[repeated], target[repeated]),
        fitted_outputs(name, data, target, weights),
    )


@pytest.mark.parametrize("name", [name for name in WEIGHTED if made(name).needs_target])
@other_tasks
def test_the_target_of_a_row_of_weight_zero_does_not_count(name, task):
    target, weights = target_for(name, task), ROWS % 3
    changed = np.where(weights > 0, target, target[::-1])
    assert_same(
        fitted_outputs(name, TRAIN, target, weights), fitted_outputs(name, TRAIN, changed, weights)
    )


@pytest.mark.parametrize("name", [n for n in NAMES if n not in WEIGHTED and not changes_rows(n)])
@other_tasks
def test_the_other_steps_ignore_weights(name, task):
    target = target_for(name, task)
    assert_same(fitted_outputs(name, TRAIN, target), fitted_outputs(name, TRAIN, target, ROWS % 3))


@pytest.mark.parametrize("name", [name for name in NAMES if changes_rows(name)])
@other_tasks
def test_a_resampled_row_keeps_its_target_and_weight(name, task):
    target = target_for(name, task)
    data, after, weights = made(name).fit_resample(TRAIN, target, sample_weight=ROWS + 1)
    origins = weights.astype(int) - 1
    assert data["postcode"].to_list() == TRAIN["postcode"].gather(origins).to_list()
    assert list(after) == list(target[origins])


@pytest.mark.parametrize("name", [n for n in NAMES if not changes_rows(n)])
@other_tasks
def test_a_rows_training_value_never_draws_on_its_own_groups_targets(name, task):
    if name.startswith("Select"):
        pytest.skip("the step picks columns, and makes no values")
    target, groups = target_for(name, task), ROWS // 10
    own = groups == 7
    # Reordering them keeps each group's mean, by which groups are dealt into parts.
    changed = target.copy()
    changed[own] = np.roll(target[own], 1)
    before, after = (
        made(name).fit_transform(TRAIN, y, sample_weight=1 + groups % 3, groups=groups)
        for y in (target, changed)
    )
    assert_same(before.filter(own), after.filter(own))
    assert before.filter(~own).equals(after.filter(~own)) != made(name).needs_target


@every_step
def test_a_missing_column_is_named(name):
    with pytest.raises(InputError, match=f'^{name}: .*"scroe".*"score"'):
        trained(made(name, columns=["scroe"]), TRAIN)


@every_step
def test_every_value_that_tuning_tries_is_valid(name):
    for parameter, span in made(name).ranges().items():
        for value in span.options if isinstance(span, Choice) else (span.low, span.high):
            assert len(trained(made(name, **{parameter: value}), TRAIN))


def test_pandas_equals_polars_on_new_rows(fitted):
    frame = in_pandas(NEW).set_axis([f"r{row % 9}" for row in range(NEW.height)])
    result = fitted.transform(frame)
    assert_same(fitted.transform(NEW), result)
    assert result.index.equals(frame.index)


def test_batch_equals_row_by_row(fitted):
    program, batch = fitted.plan_.program, fitted.transform(NEW)
    records = [
        {name: float(cell) if type(cell) is int else cell for name, cell in row.items()}
        for row in NEW.iter_rows(named=True)
    ]
    rows = [program.run_one(record, Context()) for record in records]
    for name, slot in program.results[0].items():
        assert_same_cells(batch[name].to_list(), [row[slot] for row in rows], name)


def test_a_row_does_not_depend_on_its_batch(fitted):
    whole = fitted.transform(NEW)
    for first, rows in [(0, 0), (3, 1), (25, 1), (26, 1)]:
        assert_frame_equal(fitted.transform(NEW.slice(first, rows)), whole.slice(first, rows))
        assert_same(whole.slice(first, rows), fitted.transform(in_pandas(NEW.slice(first, rows))))


def test_saved_equals_live(fitted):
    live = fitted.plan_.run(Table.of(NEW)).frame()
    assert_frame_equal(
        unpack(pack(fitted.plan_)).run(Table.of(NEW)).frame(), live, check_exact=True
    )


def test_pickled_equals_live(fitted):
    copy = pickle.loads(pickle.dumps(fitted))
    assert_frame_equal(copy.transform(NEW), fitted.transform(NEW), check_exact=True)
    assert_frame_equal(copy.learned_, fitted.learned_)


def test_a_clone_learns_the_same_from_fit_transform(fitted):
    twin = clone(fitted)
    training = twin.fit_transform(TRAIN, TARGET)
    assert_frame_equal(twin.transform(NEW), fitted.transform(NEW))
    assert training.schema == fitted.transform(NEW).schema
    if not fitted.needs_target:
        assert_frame_equal(training, fitted.transform(TRAIN))


def test_feature_names_match_the_output_in_any_column_order(fitted):
    result = fitted.transform(NEW[:, ::-1])
    assert result.columns == fitted.get_feature_names_out().tolist()
    assert_frame_equal(result, fitted.transform(NEW))
    assert fitted.feature_names_in_.tolist() == TRAIN.columns


def test_nan_is_missing_and_no_output_is_nan(fitted):
    floats = {n: c.fill_null(np.nan) for n, c in Table.of(NEW).items() if c.dtype.is_float()}
    with_nan = Table.of(NEW).with_columns(floats).frame()
    assert_same(fitted.transform(NEW), fitted.transform(with_nan))
    outputs = Table.of(fitted.transform(NEW)).values()
    assert not any(column.dtype.is_float() and column.is_nan().any() for column in outputs)


def test_set_output(fitted):
    expected = fitted.transform(NEW)
    to_pandas = pickle.loads(pickle.dumps(fitted)).set_output(transform="pandas")
    result = to_pandas.transform(NEW)
    assert isinstance(result, pd.DataFrame)
    assert_same(expected, result)
    as_polars = clone(to_pandas.set_output(transform="polars")).fit(TRAIN, TARGET)
    result = as_polars.transform(in_pandas(NEW))
    assert isinstance(result, pl.DataFrame)
    assert_same(expected, result)


def test_it_does_something_and_shows_what(fitted):
    result = fitted.transform(TRAIN)
    assert not result.equals(TRAIN) or isinstance(fitted, steps.Clean)
    assert fitted.learned_.height
    assert "learned" in fitted._repr_html_()


def test_every_step_is_searched_alike_by_two_workers():
    def total(pipeline, data, target):
        return float(np.nansum(pipeline[0].transform(data).select_dtypes("number").to_numpy(float)))

    candidates = [made(name) for name in NAMES if not changes_rows(name)]
    pipeline = Pipeline([("step", "passthrough"), ("model", DummyClassifier())])
    scores = [
        GridSearchCV(pipeline, {"step": candidates}, scoring=total, cv=2, n_jobs=jobs, refit=False)
        .set_params(error_score="raise")
        .fit(in_pandas(TRAIN), TARGET)
        .cv_results_["mean_test_score"]
        for jobs in (1, 2)
    ]
    assert scores[1] == pytest.approx(scores[0])
