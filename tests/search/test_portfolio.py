"""The portfolio is data, so nothing but these tests finds a misspelling in a rarely used row."""

import ast
from pathlib import Path

import numpy as np
import pytest
from searches import shape_of

from tabmill import search
from tabmill.core.tasks import BINARY, MULTICLASS, REGRESSION, TASKS
from tabmill.learners.catalog import LEARNER_NAMES, learner_named
from tabmill.ranges import Choice
from tabmill.search import portfolio
from tabmill.search.candidate import Candidate
from tabmill.search.constraints import Constraints
from tabmill.search.feature_sets import FEATURE_SETS, feature_count, starting_features
from tabmill.search.portfolio import PORTFOLIO

OPENERS = {role: portfolio.opener(role) for role in PORTFOLIO.openers}
every_row = pytest.mark.parametrize("row", PORTFOLIO.rows, ids=lambda row: row.name)
SHAPES = {
    "numbers": shape_of(2_000),
    "long": shape_of(100_000, levels={"town": 8, "shop": 300}),
    "codes": shape_of(2_000, 0, levels=dict.fromkeys("abc", 200), codes=["a"]),
    "words": shape_of(2_000, 0, wordy=["review"]),
}


def learner_of(row):
    return learner_named(row.family)


def proposed(shape, best=OPENERS):
    return {c.name: c for c in portfolio.candidates(shape, best)}


@every_row
def test_a_row_names_a_learner_for_classes_and_means_and_settings_that_it_takes(row):
    learner = learner_of(row)
    assert all(map(learner.supports, (BINARY, MULTICLASS, REGRESSION)))
    learner.check(row.settings)


@pytest.mark.parametrize("task", TASKS.values())
def test_every_task_has_an_opener_and_only_candidates_that_support_it(task):
    assert portfolio.default_learners(task, Constraints())
    found = proposed(shape_of(2_000, task=task)).values()
    assert {candidate.learner.supports(task) for candidate in found} == {True}


@every_row
def test_a_row_names_real_feature_sets_and_conditions(row):
    added = [entry.partition(" if ") for entry in (*row.prepend, *row.append)]
    assert {name for name, _, _ in added} | set(row.swap.values()) <= set(FEATURE_SETS)
    assert {*row.remove, *row.swap} <= set(starting_features(learner_of(row)))
    asked = [*row.when, *(condition for _, _, condition in added if condition)]
    known = portfolio.conditions(shape_of(), OPENERS["booster"])
    assert {condition.removeprefix("not ") for condition in asked} <= set(known)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_candidate_has_features_and_is_a_model_of_its_own(shape):
    candidates = [*OPENERS.values(), *proposed(SHAPES[shape]).values()]
    assert len(candidates) > 5
    assert min(feature_count(c.features, SHAPES[shape]) for c in candidates) > 0
    assert len({repr((c.key, c.patience)) for c in candidates}) == len(candidates)


@pytest.mark.parametrize(
    ("name", "suited"),
    [
        ("linear, letters", ["words"]),
        ("linear, crosses", ["codes"]),
        ("lightgbm, formulas", ["numbers", "long"]),
        ("lightgbm, neighbours", ["numbers"]),
        ("lightgbm, groups", ["long"]),
    ],
)
def test_a_candidate_is_proposed_only_for_tables_that_suit_it(name, suited):
    assert [kind for kind, shape in SHAPES.items() if name in proposed(shape)] == suited


@pytest.mark.parametrize("order", portfolio.ORDERS.values())
def test_a_learned_order_names_only_rows_and_no_two_rows_share_a_name(order):
    names = [row.name for row in PORTFOLIO.rows]
    assert len(set(names)) == len(names)
    assert set(order) <= set(names)


def test_rows_come_in_the_order_for_the_tables_length_and_unnamed_ones_last(monkeypatch):
    orders = {"short": ["svm", "mlp"], "long": ["mlp", "lightgbm, deep"]}
    monkeypatch.setattr(portfolio, "ORDERS", orders)
    assert list(proposed(SHAPES["numbers"]))[:3] == ["svm", "mlp", "linear, straight"]
    assert list(proposed(SHAPES["long"]))[:3] == ["mlp", "lightgbm, deep", "linear, straight"]


def test_a_row_builds_on_the_best_so_far_but_another_learner_starts_afresh():
    best = Candidate.of("lightgbm", features=("numbers", "formulas"), settings={"lambda_l2": 9.0})
    found = proposed(SHAPES["numbers"], best=OPENERS | {"booster": best})
    assert found["lightgbm, shallow"].features == best.features
    assert found["lightgbm, shallow"].settings["lambda_l2"] == 9
    assert found["lightgbm, formulas"].features == best.features
    assert found["svm"].key == Candidate.of("svm").key


@pytest.mark.parametrize(
    ("shift", "may_log", "logged"), [(0, True, True), (0, False, False), (-1, True, False)]
)
def test_a_skewed_target_is_logged_unless_it_is_ever_negative(shift, may_log, logged):
    target = np.random.default_rng(0).lognormal(size=500) + shift
    found = portfolio.openers(shape_of(500, task=REGRESSION), target, may_log=may_log)
    assert {candidate.log_target for candidate in found.values()} == {logged}


@pytest.mark.parametrize(("rare", "careful"), [(50, True), (2_000, False)])
def test_a_rare_class_gets_a_careful_booster(rare, careful):
    target = (np.arange(5_000) < rare).astype(int)
    booster = portfolio.openers(shape_of(5_000), target, may_log=True)["booster"]
    assert (booster.patience > 1, bool(booster.settings)) == (careful, careful)


@pytest.mark.parametrize("name", [name for name in LEARNER_NAMES if learner_named(name).space])
def test_variants_differ_and_stay_within_the_learners_space(name):
    parent, rng = Candidate.of(name), np.random.default_rng(0)
    defaults = parent.learner.defaults(1_000, 10, BINARY)
    variants = [portfolio.mutate(parent, defaults, number, rng).settings for number in range(30)]
    assert len(set(map(repr, variants))) > 10
    for setting, value in (pair for settings in variants for pair in settings.items()):
        space = parent.learner.space[setting]
        if isinstance(space, Choice):
            assert value in space.options
        else:
            assert space.low <= value <= space.high
            assert type(value) is type(space.low)


def names_compared(source):
    """The learners' names in comparisons and in `case` patterns."""
    return [
        node.value
        for test in ast.walk(ast.parse(source))
        if isinstance(test, ast.Compare | ast.MatchValue)
        for node in ast.walk(test)
        if isinstance(node, ast.Constant) and node.value in LEARNER_NAMES
    ]


def test_the_search_never_asks_which_learner_it_has():
    assert names_compared('a.name == "svm" or b in ("mlp", "other")') == ["svm", "mlp"]
    modules = Path(search.__file__).parent.rglob("*.py")
    found = {path.name: names_compared(path.read_text("utf-8")) for path in modules}
    assert "explore.py" in found
    assert {module: names for module, names in found.items() if names} == {}
