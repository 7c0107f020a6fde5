"""Contributions through links, blends, segments and plans, on models small enough to check."""

from datetime import datetime
from itertools import permutations
from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from problems import fit, generated, problem_of
from scipy import sparse
from sklearn.linear_model import BayesianRidge

from tabmill.core.tasks import BINARY, MULTICLASS, REGRESSION
from tabmill.forecast.runtime.history import Rescale
from tabmill.learners.predictors.dense import Linear
from tabmill.learners.predictors.network import Network
from tabmill.plan.context import Context
from tabmill.plan.op import MatrixOp
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.schema.runtime.target import Target
from tabmill.scoring.contributions import contributions
from tabmill.scoring.reasons import reasons
from tabmill.scoring.scorer import Scorer
from tabmill.scoring.tree import Blend, Calibrate, Exponentiate, Member, Route

NAMES = ("a", "b", "c", "d", "e")


class Summed(MatrixOp):
    def matrix(self, values):
        return values.sum(axis=1, keepdims=True)


class Joined(Summed):
    reads_side: ClassVar[bool] = True


def linear(link, weights, plan=None):
    weights = np.array(weights, float).reshape(len(weights), -1)
    predictor = Linear(link, weights, np.zeros(weights.shape[1]))
    return Member((plan or Plan.passing(NAMES[: len(weights)]),), predictor, np.zeros(len(weights)))


def explained(tree, rows, reading=None, outputs=None):
    """The base and the contributions, once they are seen to add up."""
    rows = np.array(rows, float)
    cells = Table(dict(zip(NAMES, map(pl.Series, rows.T), strict=False)), len(rows))
    reading = reading or Plan.passing(cells)
    task = REGRESSION if outputs is None else MULTICLASS
    scorer = Scorer(reading, tree, Target("y", task, Plan.passing(["y"]), (0, 1, 2)))
    table = reading.run(cells)
    base, values = contributions(scorer, table, Context(), outputs)
    predicted = scorer.runner.predict(table, Context())
    wanted = predicted[np.arange(len(rows)), 0 if outputs is None else outputs]
    np.testing.assert_allclose(base + sum(values.values()), wanted, rtol=0, atol=1e-6)
    return base, values


def first_row(values):
    return pytest.approx({name: column[0] for name, column in values.items()}, abs=1e-6)


def test_contributions_that_cancel_follow_the_links_slope():
    base, values = explained(linear("logit", [0.8, -0.8]), [[1, 1], [0, 0]])
    assert base == pytest.approx(0.5)
    assert first_row(values) == {"a": 0.2, "b": -0.2}
    assert values["a"][1] == 0


def test_a_saturated_link_keeps_signs_and_proportions():
    _, values = explained(linear("logit", [300, -100]), [[1, 1]])
    assert first_row(values) == {"a": 0.75, "b": -0.25}


def test_a_column_that_raises_a_rival_class_lowers_this_one():
    model = linear("softmax", [[1, 0, 0], [0, 1, 0], [5, 5, 5]])
    _, values = explained(model, [[1, 2, 1]], outputs=np.array([0]))
    assert values["a"][0] > 0.1
    assert values["b"][0] < -0.1
    assert abs(values["c"][0]) < 0.01


def test_blends_and_segments_explain_each_row_by_its_own_parts():
    blend = Blend((linear("identity", [1, 0]), linear("identity", [0, 4])), (0.75, 0.25))
    route = Route(Plan.passing(["c"]), (blend, linear("identity", [10, 20])))
    _, values = explained(route, [[1, 1, 1], [2, 3, 0], [2, 2, 1]])
    assert {name: list(column) for name, column in values.items()} == {
        "a": [10, 1.5, 20],
        "b": [20, 3, 40],
        "c": [0, 0, 0],
    }


def test_a_log_target_is_explained_in_the_targets_own_units():
    model = Exponentiate(linear("identity", np.log([4, 2])), 0, 1e6, 50)
    base, values = explained(model, [[1, 1], [1, -2]])
    assert base == pytest.approx(1e6)
    assert values["a"] == pytest.approx([7e6 * 2 / 3, 1e6 * np.log(4)], rel=1e-4)


def test_a_forecast_is_its_level_and_its_features_in_the_entitys_scale():
    model = Rescale(linear("identity", [0.5]), Plan.passing(["b", "c", "d"]), None, 100.0)
    base, values = explained(model, [[2, 130, 0, 10]])
    assert base == pytest.approx(100)
    assert first_row(values) == {"a": 10, "b": 30, "c": 0, "d": 0}


def test_a_feature_splits_among_its_sources_but_a_joined_one_keeps_its_name():
    ops = (Summed(("a", "b"), ("both",)), Joined(("c",), ("orders",)))
    reading = Plan(NAMES[:3], ops, ("a", "both", "orders"))
    model = linear("identity", [1, 1, 1], Plan.passing(reading.outputs))
    _, values = explained(model, [[1, 5, 7]], reading)
    assert first_row(values) == {"a": 4, "b": 3, "c": 0, "orders": 7}


def test_a_calibrated_blend_of_every_form_adds_up_over_many_chunks():
    problem = problem_of(MULTICLASS)
    members = [
        Member((Plan.passing(NAMES),), fit(name, problem, **more).predictor, np.zeros(5))
        for name, more in [
            ("lightgbm", {"rounds": 10}),
            *((name, {}) for name in ("svm", "mlp", "extra_trees", "naive_bayes")),
        ]
    ]
    model = Calibrate(Blend(tuple(members), (0.2,) * 5), 1.3, np.array([0.1, 0, -0.2]))
    rows = generated(MULTICLASS, 2_100, seed=2).features
    _, values = explained(model, rows, outputs=np.full(2_100, 2))
    assert np.corrcoef(values["a"], rows[:, 0])[0, 1] > 0.8
    assert np.abs(values["e"]).mean() < 0.1 * np.abs(values["a"]).mean()
    _, alone = explained(model, rows[-1:], outputs=np.array([2]))
    assert first_row(alone) == {name: column[-1] for name, column in values.items()}
    assert len(explained(model, rows[:0], outputs=np.array([], int))[0]) == 0


def shapley(predictor, row, background):
    """By the definition: each feature's mean gain over every order of arrival."""
    orders = list(permutations(range(len(row))))
    values = np.zeros(len(row))
    for order in orders:
        mixed = background.copy()
        for feature in order:
            before = predictor.raw(mixed).mean()
            mixed[:, feature] = row[feature]
            values[feature] += predictor.raw(mixed).mean() - before
    return values / len(orders)


@pytest.mark.parametrize("name", ["linear", "naive_bayes", "network", "foreign", "stumps"])
def test_an_additive_model_gets_its_exact_shapley_values(name):
    task = BINARY if name == "naive_bayes" else REGRESSION
    problem = problem_of(task, generated(task, columns=3))
    features = problem.rows.features
    background = features.mean(axis=0, keepdims=True)
    typical = background[0]
    if name == "network":
        layers = (np.hstack([np.eye(3), -np.eye(3)]), np.arange(6.0)[:, None])
        predictor = Network("identity", layers, (np.full(6, 0.3), np.ones(1)))
    elif name == "stumps":
        predictor = fit("lightgbm", problem, num_leaves=2, bagging_freq=0).predictor
        background = features
    else:
        predictor = fit(BayesianRidge() if name == "foreign" else name, problem).predictor
    found = predictor.contributions(features[:4], typical).values[:, 0]
    expected = [shapley(predictor, row, background) for row in features[:4]]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_sparse_features_are_pooled_as_dense_ones_are():
    features = sparse.random_array((30, 40), density=0.1, rng=0, format="csr", dtype=np.float32)
    shares = sparse.csr_array(np.eye(4)[np.arange(40) % 4])
    predictor = Linear("softmax", np.random.default_rng(0).normal(size=(40, 3)), np.zeros(3))
    typical = features.mean(axis=0)
    expected = predictor.contributions(features, typical).values @ shares.toarray()
    found = predictor.pooled_contributions(features, typical, shares).values
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_reasons_give_the_largest_contributions_in_the_users_own_terms():
    cells = pl.DataFrame(
        {
            "Credit amount": [9000.0, None, 2019.0, 1234567.8],
            "^R&D$": pl.Series(["<b>\n new", "x" * 50, None, "x"], dtype=pl.Categorical),
            "opened": [datetime(2021, 4, 3)] * 4,
        }
    )
    values = {
        "Credit amount": np.array([0.123, -0.1, 12345.6, 9.99]),
        "^R&D$": np.array([-0.00456, 0.5, 3, 0]),
        "opened": np.array([0.001, 0, 0, 0]),
        "orders": np.array([0, 0, -1.26, 0]),
    }
    assert list(zip(*reasons(values, Table.of(cells), 3), strict=True)) == [
        (
            "Credit amount = 9,000: +0.12",
            "^R&D$ = <b> new: -0.0046",
            "opened = 2021-04-03: +0.0010",
        ),
        (f"^R&D$ = {'x' * 39}…: +0.50", "Credit amount = missing: -0.10", None),
        ("Credit amount = 2019: +12,346", "^R&D$ = missing: +3.0", "orders: -1.3"),
        ("Credit amount = 1,234,568: +10", None, None),
    ]


@pytest.mark.parametrize("dtype", [pl.Float64, pl.String, pl.Boolean, pl.Enum(["a"]), pl.Datetime])
def test_a_wholly_blank_column_reads_as_missing(dtype):
    cells = Table({"a": pl.Series([None], dtype=dtype)}, 1)
    assert reasons({"a": np.ones(1)}, cells, 1)[0].to_list() == ["a = missing: +1.0"]
