import numpy as np
import polars as pl
import pytest
from columns import column_file

from tabmill import InputError
from tabmill.core.tasks import BINARY, MULTICLASS, REGRESSION
from tabmill.schema.infer.target import read_target
from tabmill.tables.load import load_cells

RNG = np.random.default_rng(0)


@pytest.fixture
def target_of(tmp_path):
    return lambda cells, name="y", **options: read_target(
        load_cells(column_file(tmp_path, list(cells), name)), name, **options
    )


@pytest.mark.parametrize(
    ("cells", "classes", "positive"),
    [
        (["good", "G", "good", "bad", "B"], ("bad", "good"), "bad"),
        (["True", "false", "TRUE"], (False, True), True),
        (["Yes ", "Yes", "no", "NA"], ("Yes", "no"), "Yes"),
        (["Y", "Y", "N"], ("N", "Y"), "Y"),
        (["1", "1.0", "0"], (0, 1), 1),
        (["-1", "1", "1"], (-1, 1), 1),
        (["2", "4", "4"], (2, 4), 2),
        (["01", "02", "02"], ("01", "02"), "01"),
        (["30 minutes", "60 minutes", "60 minutes"], ("30 minutes", "60 minutes"), "30 minutes"),
        (["good", "good", "bad", "NA"], ("bad", "good"), "bad"),
        (["NA", "EU", "EU"], ("EU", "NA"), "NA"),
    ],
)
def test_two_classes_keep_their_type(target_of, cells, classes, positive):
    target = target_of(cells * 5).target
    assert (target.task, repr(target.classes)) == (BINARY, repr(classes))
    assert target.by_code[1] == positive


@pytest.mark.parametrize("labels", [[0, 2, 3], [0.0, 1.0], ["0", "1"], ["False", "True"]])
def test_a_frame_keeps_its_own_types(labels):
    classes = read_target(load_cells(pl.DataFrame({"y": labels * 5})), "y").target.classes
    assert repr(classes) == repr(tuple(labels))


@pytest.mark.parametrize(
    ("name", "cells", "task"),
    [
        ("y", [0, 2, 3] * 9, MULTICLASS),
        ("y", list(range(26)) * 9, MULTICLASS),
        (
            "y",
            np.repeat(range(1, 13), [240, 40, 15, 15, 25, 3, 2, 9, 50, 4, 5, 22]),
            MULTICLASS,
        ),
        ("y", np.repeat(range(3), [700, 200, 100]), MULTICLASS),
        ("y", np.repeat(range(5), [600, 300, 80, 15, 5]), REGRESSION),
        ("grade", np.repeat(range(5), [600, 300, 80, 15, 5]), MULTICLASS),
        ("y", RNG.poisson(5, 2000), REGRESSION),
        ("y", RNG.integers(0, 100, 2000), REGRESSION),
        ("y", [1.5, 2.5, 4.0] * 9, REGRESSION),
        ("price", [150, 250, 400] * 9, REGRESSION),
        ("y", [f"{minutes} minutes" for minutes in range(60)], REGRESSION),
    ],
)
def test_the_task_is_inferred(target_of, name, cells, task):
    assert target_of(cells, name).target.task is task


def test_blank_and_unreadable_targets_leave_their_rows_out(target_of):
    read = target_of(["4,25,000", "", "Ask For Price", *range(100, 140)])
    np.testing.assert_array_equal(read.values[:4], [425000, np.nan, np.nan, 100])


@pytest.mark.parametrize("far", [-200, 999])
def test_a_far_value_is_kept_with_a_finding(target_of, far):
    kept = target_of([far] * 5 + RNG.uniform(1, 9, 100).round(2).tolist())
    assert (kept.values[0], [finding.kind for finding in kept.findings]) == (far, ["sentinel"])


def test_the_positive_class_may_be_named_in_any_spelling(target_of):
    assert target_of(["good", "good", "bad"], positive="Good").values.tolist() == [1, 1, 0]
    assert target_of([0, 1, 1], positive="0").values.tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["yes", "Yes", "Y"], {}, "only one class"),
        (["", " "], {}, "is empty"),
        (range(1500), {"task": MULTICLASS}, "1,500 classes, and the limit is 1,000"),
        (["2021-04-03", "2021-04-05"], {}, "holds dates"),
        ([f"a few words on case {n}" for n in range(50)], {}, "holds free text"),
        (["a", "b", "c"], {"task": BINARY}, "needs two classes"),
        (["low", "high"], {"task": REGRESSION}, "Regression needs numbers"),
        (["low", "high"], {"positive": "mid"}, 'Choose from "high", "low"'),
        (["a", "b", "c"], {"positive": "a"}, "positive= needs a target with two classes"),
    ],
)
def test_a_target_that_cannot_be_learned_is_refused(target_of, cells, options, message):
    with pytest.raises(InputError, match=message):
        target_of(cells, **options)
