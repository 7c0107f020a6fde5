"""The block engine gives what LightGBM and scikit-learn give, and damaged trees are refused."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import lightgbm
import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import ExtraTreesRegressor

import tabmill
from tabmill.core import jit
from tabmill.learners.forests import read_nodes
from tabmill.learners.predictors.booster import Booster
from tabmill.learners.predictors.trees import Trees
from tabmill.plan.context import Context
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.scoring import runner
from tabmill.scoring.file import pack, unpack
from tabmill.scoring.tree import Blend, Member

AWKWARD = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-35, -1e-35, 2e-35, -1, -0.5, 2.5, 32, 64, 3e38]


@pytest.fixture
def engine(monkeypatch):
    monkeypatch.setattr(jit, "MICROSECONDS_WORTH_LOADING", 0)


def random_model(seed, **settings):
    rng = np.random.default_rng(seed)
    rows, columns, width = 3000, int(rng.integers(3, 14)), int(rng.choice([1, 1, 3]))
    features = rng.normal(size=(rows, columns)).astype(np.float32)
    features[:, 0] = rng.integers(0, rng.choice([3, 40, 200]), rows)
    features[:, 1] = rng.integers(-2, 3, rows)
    signal = np.sin(features[:, 0] * 7) + np.sin(features[:, 1:] * 3).sum(axis=1)
    features[(rng.random(features.shape) < 0.1) & (rng.random(columns) < 0.6)] = np.nan
    target = signal if width == 1 else np.digitize(signal, np.quantile(signal, [0.3, 0.6]))
    parameters = {
        "objective": "l2" if width == 1 else "multiclass",
        "num_class": width,
        "num_leaves": int(rng.choice([2, 5, 31, 256, 300])),
        "max_bin": int(rng.choice([15, 255, 2000])),
        "min_data_in_leaf": 2,
        "min_data_in_bin": 1,
        "min_data_per_group": 5,
        "zero_as_missing": seed % 5 == 4,
        "use_missing": seed % 7 != 6,
        "num_threads": 1,
        "verbosity": -1,
    }
    data = lightgbm.Dataset(features, target, categorical_feature=[0] if seed % 2 else [])
    theirs = lightgbm.train(parameters | settings, data, 8)
    return theirs, Booster("identity", theirs.model_to_string().encode(), np.zeros(width)), features


def with_awkward_values(features, thresholds, seed):
    rng = np.random.default_rng(seed)
    with np.errstate(over="ignore"):
        on = np.float32(thresholds)
        near = [np.nextafter(on, np.float32(side)) for side in (-np.inf, np.inf)]
    rows = features[:700].copy()
    for values in (np.concatenate([on, *near]), AWKWARD):
        hit = rng.random(rows.shape) < 0.25
        rows[hit] = rng.choice(values, hit.sum())
    return rows


@pytest.mark.parametrize("seed", range(30))
def test_sums_and_shapley_values_are_those_of_lightgbm(engine, seed):
    theirs, ours, features = random_model(seed)
    thresholds = b" ".join(re.findall(rb"\nthreshold=(.*)", ours.text)).split()
    rows = with_awkward_values(features, list(map(float, thresholds)), seed)
    expected = theirs.predict(rows, raw_score=True).reshape(len(rows), -1)
    np.testing.assert_array_equal(ours.raw(rows), expected)
    np.testing.assert_array_equal(ours.raw(np.asfortranarray(rows)), expected)

    some = rows[:260]
    shapley = theirs.predict(some, pred_contrib=True).reshape(len(some), len(ours.shifts), -1)
    base, values = ours.contributions(some, some[0])
    np.testing.assert_allclose(values, shapley[:, :, :-1], rtol=0, atol=1e-10)
    np.testing.assert_allclose(base, shapley[:, :, -1], rtol=0, atol=1e-10)


def test_trees_of_one_leaf_count_beside_others(engine):
    features = np.random.default_rng(0).normal(size=(600, 2)).astype(np.float32)
    parameters = {"objective": "multiclass", "num_class": 3, "verbosity": -1}
    theirs = lightgbm.train(parameters, lightgbm.Dataset(features, features[:, 0] > 0), 3)
    ours = Booster("identity", theirs.model_to_string().encode(), np.zeros(3))
    assert b"num_leaves=1\n" in ours.text
    ours.verify()
    expected = theirs.predict(features, raw_score=True)
    base, values = ours.contributions(features, features[0])
    np.testing.assert_array_equal(ours.raw(features), expected)
    np.testing.assert_allclose(base + values.sum(axis=2), expected, atol=1e-10)


@pytest.mark.parametrize("leaves", [40, 2000])
def test_a_forest_predicts_as_scikit_learn_does(engine, leaves):
    rng = np.random.default_rng(leaves)
    features = rng.normal(size=(3000, 3)).astype(np.float32)
    target = np.sin(features[:, :2] * 2)
    features[rng.random(features.shape) < 0.1] = np.nan
    theirs = ExtraTreesRegressor(30, max_leaf_nodes=leaves, random_state=0).fit(features, target)
    trees = [read_nodes(one)._replace(values=one.tree_.value[:, :, 0]) for one in theirs]
    found = Trees.of(trees, 3).raw(features * np.float32(1.1))
    np.testing.assert_allclose(found, theirs.predict(features * np.float32(1.1)), atol=1e-12)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        (b"left_child", b"0"),
        (b"left_child", b"99"),
        (b"right_child", b"-99"),
        (b"right_child", b"1"),
        (b"split_feature", b"500"),
        (b"split_feature", b"-1"),
        (b"split_feature", b"x"),
        (b"num_leaves", b"900"),
        (b"num_cat", b"0"),
        (b"cat_boundaries", b"7000"),
        (b"leaf_value", b"1 2"),
        (b"num_tree_per_iteration", b"2"),
    ],
)
def test_an_inconsistent_booster_is_refused_when_loading(key, value):
    _, ours, _ = random_model(1, num_leaves=31)
    assert unpack(pack(ours)).text == ours.text
    text = re.sub(rb"\n%b=\S+" % key, b"\n%b=%b" % (key, value), ours.text)
    with pytest.raises(tabmill.InputError, match="damaged"):
        unpack(pack(replace(ours, text=text)))


@pytest.mark.parametrize(("name", "value"), [("left", 0), ("right", 10**6), ("feature", 3)])
def test_an_inconsistent_forest_is_refused_when_loading(name, value):
    features = np.random.default_rng(0).normal(size=(50, 3))
    ours = Trees.of([read_nodes(ExtraTreesRegressor(1).fit(features, features[:, 0])[0])], 3)
    damaged = getattr(ours, name).copy()
    damaged[0] = value
    with pytest.raises(tabmill.InputError, match="damaged"):
        unpack(pack(replace(ours, **{name: damaged})))


def test_only_long_work_loads_the_compiler_and_it_needs_no_folder(tmp_path):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(1000, 3)), schema=["a", "b", "c"])
    table = table.with_columns(y=(pl.col("a") * pl.col("b")).sin() + pl.col("c"))
    tabmill.train(table, "y", learners=["lightgbm"], folds=2, output=tmp_path / "m.tabmill")
    program = """
import sys, numpy as np, tabmill
model, rows = tabmill.load("m.tabmill"), np.random.default_rng(1).normal(size=(3, 1000))
short = model.predict(dict(zip("abc", rows)))
assert "numba" not in sys.modules
long = model.predict(dict(zip("abc", np.tile(rows, 500))))
assert "numba" in sys.modules and (long[:1000] == short).all()
"""
    # This locator accepts only files in a zip archive, so no cache can be placed.
    nowhere = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "ZipCacheLocator"}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=nowhere, check=True)


def test_a_long_table_is_explained_as_its_rows_are_alone(engine, monkeypatch):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"a": rng.normal(size=3000), "b": rng.choice(list("pqrstu"), 3000)})
    table = table.with_columns(y=pl.col("a").sin() * (pl.col("b") > "r"))
    model = tabmill.train(table[:400], "y", learners=["lightgbm"], folds=2)
    monkeypatch.setattr(runner, "MOST_ROWS_IN_A_CHUNK", 1300)
    rows = [0, 1023, 1024, 1299, 1300, 2999]
    np.testing.assert_allclose(model.explain(table)[rows], model.explain(table[rows]), atol=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_members_that_share_their_bins_predict_as_they_do_apart(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(2000, 4)).astype(np.float32)
    values[:, 3] = rng.integers(0, 40, len(values))
    target = np.sin(3 * values).sum(axis=1)
    values[rng.random(values.shape) < 0.1] = np.nan
    plans, members = [Plan.passing([name]) for name in "abcd"], []
    for own, leaves in (([0, 1, 3], 9), ([3, 2, 1], 31), ([2, 0], 300), ([1, 0], 5)):
        coded = [own.index(3)] if 3 in own else []
        rows = lightgbm.Dataset(values[:, own], target, categorical_feature=coded)
        settings = {"num_leaves": leaves, "max_bin": 100 * leaves, "min_data_in_leaf": 2}
        fitted = lightgbm.train(settings | {"verbosity": -1, "num_threads": 1}, rows, 20)
        booster = Booster("identity", fitted.model_to_string().encode(), rng.normal(size=1), 0.5)
        members.append(Member(tuple(plans[at] for at in own), booster, np.zeros(len(own))))
    tree = Blend((members[0], Blend(tuple(members[1:]), (0.2, 0.3, 0.5))), (0.4, 0.6))
    table = Table({n: pl.Series(v) for n, v in zip("abcd", values.T, strict=True)}, len(values))
    apart = runner.TreeRunner(tree).predict(table, Context())
    monkeypatch.setattr(jit, "MICROSECONDS_WORTH_LOADING", 0)
    scoring = runner.TreeRunner(tree)
    assert set(scoring.features(table, Context(), joint=True)) == {tree, members[2]}
    np.testing.assert_allclose(scoring.predict(table, Context()), apart, rtol=0, atol=1e-12)


def test_a_few_trees_are_priced_low_and_very_many_in_full():
    _, few, _ = random_model(0, num_leaves=31)
    head, _, rest = few.text.partition(b"\nTree=")
    trees = b"\nTree=" + rest.partition(b"\nend of trees")[0]
    many = replace(few, text=head + trees * 2000 + b"\nend of trees\n")
    assert few.cost() == pytest.approx(few.tree_work(explain=False) / 4)
    assert many.cost() == pytest.approx(2000 * few.tree_work(explain=False))


@pytest.mark.parametrize("prototypes", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_compiled_neighbours_equal_those_of_numpy(monkeypatch, prototypes, classes):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(3000, 3)).round(1), ["a", "b", "c"])
    step = tabmill.steps.EncodeNeighbours(prototypes=prototypes)
    step.fit(table[:1000], rng.integers(classes, size=1000))
    table[5, "a"], table[6, "b"] = None, 1e300
    plain = step.transform(table)
    monkeypatch.setattr(jit, "MICROSECONDS_WORTH_LOADING", 0)
    np.testing.assert_allclose(step.transform(table), plain, rtol=1e-10)
