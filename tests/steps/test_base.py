"""The chores that the base classes do for every step, shown on steps as a user would write them."""

from datetime import datetime
from typing import Annotated, Literal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tabmill import InputError, TabmillWarning, steps, tune
from tabmill import selectors as s
from tabmill.core.tasks import REGRESSION
from tabmill.kinds import CATEGORICAL, NUMERIC
from tabmill.plan.ops.fill import Fill
from tabmill.plan.ops.numeric import Affine
from tabmill.plan.table import Table
from tabmill.ranges import Between, Choice, Search


class Shift(steps.ColumnStep):
    times: Annotated[float, Between(0, 2), Search(0.5, 1.5)] = 1.0
    of: Literal["min", "max"] = "min"

    accepts = NUMERIC

    def learn(self, name, column, training):
        return Affine(name, self.times * getattr(column, self.of)(), 1.0)


class Remember(steps.ColumnStep):
    """Subtracts the total of the target, which tells a test what rows it learned from."""

    task: steps.TaskName = None

    needs_target = cross_fitted = True

    def learn(self, name, column, training):
        facts = {"task": str(training.task), "classes": str(training.classes)}
        return steps.Learned([Affine(name, -float(training.target.sum()), 1.0)], facts=[facts])


class Label(steps.ColumnStep):
    accepts = CATEGORICAL

    def learn(self, name, column, training):
        return Fill(name, "none")


class EveryOther(steps.RowStep):
    def resample(self, names, training):
        return training.take(np.arange(0, training.table.height, 2))


PEOPLE = pl.DataFrame(
    {
        "age": [30, 40, None],
        "city": ["a", None, "b"],
        "paid": [True, False, None],
        "born": [datetime(2000, 1, 1)] * 3,
        "income": [1.5, 2.5, 4.0],
    }
)


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        (s.numeric(), ["age", "income"]),
        (s.categorical() | s.boolean(), ["city", "paid"]),
        (s.numeric() - "age", ["income"]),
        (~s.numeric() & ~s.dates(), ["city", "paid"]),
        (s.starts_with("a") | s.ends_with("d") | s.contains("nco"), ["age", "paid", "income"]),
        (s.matching("^[bc]") & s.everything(), ["city", "born"]),
        (s.named("age", "absent"), ["age"]),
        ("age", ["age"]),
        ([4, "age"], ["income", "age"]),
    ],
    ids=repr,
)
def test_picking_columns(selector, names):
    flagged = steps.FlagMissing(selector, always=True).fit(PEOPLE)
    assert flagged.learned_["column"].to_list() == names


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (Shift(times=3), "Shift: times cannot be 3. Give a number from 0 to 2."),
        (Shift(times=True), "times cannot be True"),
        (Shift(times=np.nan), "times cannot be nan"),
        (Shift(of="mean"), 'Give "min" or "max".'),
        (Shift(times=tune()), "tabmill.train"),
        (steps.Bin(bins=2.5), 'a whole number from 2 to 1000, "auto" or a list'),
        (Shift(["agee"]), 'Shift: there is no column "agee". Closest: "age".'),
        (Shift(["city"]), 'Shift: column "city" holds text'),
        (Shift(s.everything()), 'Shift: column "city" holds text'),
        (Shift(["born"]), "DateParts"),
        (Shift(pl.col("age")), "tabmill.selectors"),
        (Label(["income"]), 'Label: column "income" holds fractional numbers'),
        (Remember(), "Call fit(X, y)."),
    ],
)
def test_a_fault_names_the_step_the_cause_and_the_cure(step, message):
    with pytest.raises(InputError) as caught:
        step.fit(PEOPLE)
    assert message in str(caught.value)


def test_faults_in_new_rows():
    step = Shift(["age"])
    with pytest.raises(NotFittedError):
        step.transform(PEOPLE)
    step.fit(PEOPLE)
    with pytest.raises(InputError, match=r'^Shift: there is no column "age".*"Age"'):
        step.transform(PEOPLE.rename({"age": "Age"}))
    with pytest.raises(InputError, match=r'^Shift: column "age" holds text.*Clean'):
        step.transform(PEOPLE.cast({"age": pl.String}))
    blank = PEOPLE.with_columns(age=pl.lit(None, pl.String))
    assert step.transform(blank)["age"].to_list() == [None] * 3


def test_parameters_give_ranges():
    assert Shift.ranges() == {"times": Search(0.5, 1.5), "of": Choice(("min", "max"))}
    assert Remember.ranges() == {}


def test_whole_numbers_and_booleans_are_levels_when_asked_for():
    for data in (PEOPLE, PEOPLE.to_pandas()):
        labelled = Label(["age", "paid"]).fit_transform(data)
        assert list(labelled["age"]) == ["30", "40", "none"]
        assert list(labelled["paid"]) == ["true", "false", "none"]
    assert Label().fit_transform(PEOPLE)["age"].equals(PEOPLE["age"])
    assert Label().fit_transform(np.array([[1.5], [np.nan]])).tolist() == [["1.5"], ["none"]]


def test_untouched_pandas_columns_and_the_index_come_back_as_they_were():
    frame = pd.DataFrame(
        {
            "period": pd.period_range("2020-01", periods=3, freq="M"),
            "x": pd.array([1, None, 3], dtype="Int64"),
            "objects": [{"a": 1}, object(), None],
            "small": np.float32([1, 2, np.nan]),
            "size": pd.Categorical(["S", "L", None], ["S", "M", "L"], ordered=True),
        }
    ).set_axis(pd.MultiIndex.from_tuples([("a", 1), ("a", 1), ("b", 0)], names=["k", "n"]))
    result = Shift("x").fit_transform(frame)
    pd.testing.assert_frame_equal(result.drop(columns="x"), frame.drop(columns="x"))
    np.testing.assert_array_equal(result["x"], [0, np.nan, 2])


@pytest.mark.parametrize("dtype", ["str", "string", object, "category", "string[python]"])
def test_levels_come_back_in_their_pandas_type(dtype):
    frame = pd.DataFrame({"c": pd.Series(["a", "a", "b", None], dtype=dtype)})
    for step, cells in [
        (steps.Impute(), "aaba"),
        (steps.GroupRare(min_share=0.4, label="o"), "aao"),
    ]:
        result = step.fit_transform(frame)["c"]
        assert result.dtype.name == frame["c"].dtype.name
        assert "".join(result.dropna()) == cells


@pytest.mark.parametrize("dtype", [pl.String(), pl.Categorical(), pl.Enum(["a", "b"])])
def test_levels_come_back_in_their_polars_type(dtype):
    frame = pl.DataFrame({"c": pl.Series(["a", "a", "b", None], dtype=dtype)})
    for step in (steps.Impute(strategy="constant"), steps.GroupRare(min_share=0.4)):
        assert type(step.fit_transform(frame)["c"].dtype) is type(dtype)


def test_an_ordered_category_keeps_its_order_and_its_values():
    size = pd.Categorical(["S", "L", "L", None], ["S", "M", "L"], ordered=True)
    filled = steps.Impute().fit_transform(pd.DataFrame({"size": size}))["size"]
    assert (filled.dtype, filled.tolist()) == (size.dtype, list("SLLL"))


def test_a_category_of_numbers_is_a_category():
    frame = pd.DataFrame({"ward": pd.Categorical([7, 7, 12, None]), "x": [1.0, 2.0, 3.0, 4.0]})
    assert steps.ScaleStandard().fit(frame).learned_["column"].to_list() == ["x"]
    filled = steps.Impute().fit_transform(frame)["ward"]
    assert (filled.dtype, filled.tolist()) == (frame["ward"].dtype, [7, 7, 12, 7])


def test_a_matrix_of_mixed_cells():
    cells = np.array([[1, "a"], [np.nan, None], [3, "a"]], dtype=object)
    assert steps.Impute().fit_transform(cells).tolist() == [[1, "a"], [2, "a"], [3, "a"]]


def test_frames_without_names_match_by_position():
    frame = pd.DataFrame([[1.0, 5.0], [2.0, 7.0]])
    step = Shift([1]).fit(frame)
    assert step.transform(frame).to_dict("list") == {0: [1, 2], 1: [0, 2]}
    assert step.transform(frame.to_numpy()).tolist() == [[1, 0], [2, 2]]
    assert step.get_feature_names_out(["a", "b"]).tolist() == ["a", "b"]


def test_repeated_pandas_names_are_refused():
    with pytest.raises(InputError, match='several columns are named "w"'):
        Shift().fit(pd.DataFrame([[1, 2]], columns=["w", "w"]))


def test_clashing_outputs_get_distinct_names_in_their_sources_place():
    data = pl.DataFrame({"a": ["b_c", "d"], "a_d": [7, 8], "a_b": ["c", "e"]})
    step = steps.EncodeOneHot()
    result = step.fit_transform(data)
    assert result.to_dict(as_series=False) == {
        "a_b_c": [1, 0],
        "a_d_2": [0, 1],
        "a_d": [7, 8],
        "a_b_c_2": [1, 0],
        "a_b_e": [0, 1],
    }
    assert step.transform(data).equals(result)
    assert [step.plan_.sources[name] for name in ("a_b_c", "a_b_c_2")] == [("a",), ("a_b",)]


def test_a_flag_does_not_overwrite_a_column_of_its_name():
    data = pl.DataFrame({"a": [None, 1], "a_missing": [5, None]})
    assert steps.FlagMissing().fit_transform(data).to_dict(as_series=False) == {
        **data.to_dict(as_series=False),
        "a_missing_2": [True, False],
        "a_missing_missing": [False, True],
    }


@pytest.mark.parametrize(
    ("target", "task", "read_as", "classes"),
    [
        (["no", "yes"] * 15, None, "binary", ("no", "yes")),
        (pd.Series([True, False] * 15), None, "binary", (False, True)),
        (pl.Series([3.0, 0.0, 2.0] * 10), None, "multiclass", (0.0, 2.0, 3.0)),
        (pd.Series(list("bca") * 10, dtype="category"), None, "multiclass", ("a", "b", "c")),
        (np.arange(30)[:, None], None, "regression", ()),
        ([0.5, 1.5] * 15, None, "regression", ()),
        ([3, 0, 2] * 10, "regression", "regression", ()),
        (np.arange(30), "multiclass", "multiclass", tuple(range(30))),
    ],
)
def test_reading_the_target(target, task, read_as, classes):
    step = Remember(task=task).fit(np.zeros((30, 1)), target)
    assert step.learned_.row(0) == (read_as, str(classes))


@pytest.mark.parametrize(("target", "message"), [([1, None], "missing"), ([1], "each row")])
def test_a_faulty_target(target, message):
    with pytest.raises(InputError, match=f"^Remember: y .*{message}"):
        Remember().fit(np.zeros((2, 1)), target)


def rows_learned_from(totals):
    return [{row for row in range(20) if int(total) >> row & 1} for total in totals]


def test_cross_fitting_never_learns_from_a_rows_own_group():
    groups = np.arange(20) // 2
    totals = Remember().fit_transform(np.zeros((20, 1)), 2.0 ** np.arange(20), groups=groups)
    for row, seen in enumerate(rows_learned_from(totals[:, 0])):
        assert len(seen) == 16
        assert groups[row] not in groups[list(seen)]


def test_cross_fitting_in_time_learns_only_from_earlier_rows():
    times = np.random.default_rng(0).permutation(20)
    table = Table.of(pl.DataFrame({"x": np.zeros(20)}))
    training = steps.Training(table, 2.0 ** np.arange(20), REGRESSION, times=times)
    totals = Remember().prepare(training).training.table["x"]
    assert sorted(times[totals.is_null()]) == [0, 1]
    for row, seen in enumerate(rows_learned_from(totals.fill_null(0))):
        assert all(times[other] < times[row] for other in seen)


def test_fit_alone_makes_no_training_values():
    class Costly(steps.ColumnStep):
        def learn(self, name, column, training):
            return steps.Learned([Affine(name, 0.0, 1.0)], values=lambda: 1 / 0)

    assert Costly().fit(np.ones((2, 1))).transform(np.ones((1, 1))).tolist() == [[1]]
    with pytest.raises(ZeroDivisionError):
        Costly().fit_transform(np.ones((2, 1)))


def test_a_row_step_keeps_the_index_and_works_in_a_sampling_pipeline():
    frame = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6]}, index=list("abcdef"))
    target = pd.Series(list("nnyyyy"), index=frame.index, name="bought")
    rows, labels = EveryOther().fit_resample(frame, target)
    pd.testing.assert_frame_equal(rows, frame[::2])
    pd.testing.assert_series_equal(labels, target[::2])
    pipeline = make_sampling_pipeline(Shift(), EveryOther(), LogisticRegression())
    assert len(pipeline.fit(frame, target).predict(frame)) == 6
    with pytest.raises(AttributeError, match="fit_resample"):
        EveryOther().fit_transform(frame)


def test_inside_scikit_learns_containers():
    frame = PEOPLE.to_pandas()
    both = make_column_transformer(
        (make_pipeline(steps.Impute(), steps.ScaleMinMax()), ["age"]),
        (steps.EncodeOneHot(), ["city"]),
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    result = both.fit_transform(frame)
    assert list(result) == ["age", "city_a", "city_b", "city_missing"]
    assert result["age"].tolist() == [0, 1, 0.5]
    with sklearn.config_context(transform_output="polars"):
        assert Shift().fit_transform(np.ones((1, 2))).columns == ["x0", "x1"]


def test_the_notebook_view_shows_users_text_as_text():
    step = steps.Impute(s.categorical()).fit(pl.DataFrame({"<b>": ["<script>x", None]}))
    view = step._repr_mimebundle_()["text/html"]
    assert "&lt;script&gt;x" in view
    assert "<script>x" not in view


def test_unreadable_cells_in_new_rows_give_one_warning():
    step = steps.Clean().fit(pl.DataFrame({"age": ["31", "45", "45", "27"]}))
    with pytest.warns(TabmillWarning, match='^Clean: 2 cells of "age".*"old"') as caught:
        read = step.transform(pl.DataFrame({"age": ["old", "30", "young"]}))
    assert (read["age"].to_list(), len(caught)) == ([None, 30, None], 1)
