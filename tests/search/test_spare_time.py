"""What the default search does with time: fewer folds, longer networks and more copies."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from clocks import fake_clock
from searches import shape_of

import tabmill
from tabmill.core.tasks import BINARY, REGRESSION
from tabmill.learners.base import Workload
from tabmill.learners.catalog import learner_named
from tabmill.learners.predictors.network import Network
from tabmill.scoring.tree import Member
from tabmill.search import portfolio
from tabmill.search.cost_model import CostModel
from tabmill.search.sizing import choose_splits
from tabmill.training.config import options_from
from tabmill.validation.splits import SplitConstraints

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")


def smooth(rows, seed):
    a, b, c = np.random.default_rng(seed).uniform(-2, 2, (3, rows))
    return pl.DataFrame({"a": a, "b": b, "c": c, "y": np.sin(a * b + c) * (a - b)})


@cache
def trained(**options):
    """On a portfolio of one network, by a clock on which its steps take as long as predicted."""
    rows = tuple(row for row in portfolio.PORTFOLIO.rows if row.name == "mlp")
    with pytest.MonkeyPatch.context() as patch, fake_clock():
        patch.setattr(
            portfolio, "PORTFOLIO", portfolio.Portfolio(portfolio.PORTFOLIO.openers, rows * 6)
        )
        return tabmill.train(smooth(600, 0), "y", holdout=0.25, threads=1, **options)


def networks_in(model):
    members = [node for node in model.scorer.tree.walk() if isinstance(node, Member)]
    return [member.predictor for member in members if isinstance(member.predictor, Network)]


def error_of(model):
    new = smooth(2_000, 1)
    return np.std(model.predict(new) - new["y"].to_numpy())


def test_a_network_halves_a_boosters_error_on_a_smooth_table():
    assert error_of(trained()) < 0.5 * error_of(trained(learners="lightgbm"))


def test_the_final_fit_averages_several_networks_unless_the_user_chose_the_learner():
    searched, named = (
        max(len(network.weights[0]) for network in networks_in(model))
        for model in (trained(), trained(learners="mlp"))
    )
    assert searched > named == 1


def test_a_network_that_was_still_improving_is_prolonged():
    model = trained(budget=8)
    weights = {
        row["name"]: row["weight"] for row in model.summary["leaderboard"] if row.get("weight")
    }
    assert weights["mlp, longer"] > 0.1


def test_a_prolonged_network_takes_the_time_that_it_was_given_and_errs_less():
    learner, work, table = learner_named("mlp"), Workload(4_000, 3, 1), smooth(4_000, 0)
    usual = learner.defaults(work.rows, work.features, REGRESSION) | {"length": 0.2}
    longer = usual | learner.prolonged(usual, stop=1.0, times=4)
    assert learner.prolonged(usual, stop=0.25, times=4) is None
    assert 3 < learner.seconds(work, longer) / learner.seconds(work, usual) < 5
    before, after = (
        error_of(tabmill.train(table, "y", holdout=0.2, learners="mlp", settings={"mlp": given}))
        for given in (usual, longer)
    )
    assert after < 0.9 * before


def splits_for(target, work, groups=None, **options):
    task = REGRESSION if target.dtype == float else BINARY
    cost_model = CostModel(shape_of(len(target), task=task), timed=True)
    options = options_from({"target": "y", "budget": 15} | options)
    return choose_splits(SplitConstraints(target, groups), options, cost_model, work)


@pytest.mark.parametrize("rows", [3_000, 9_000, 20_000, 60_000])
def test_a_long_table_has_fewer_folds_but_enough_rows_to_judge(rows):
    folds = splits_for(np.random.default_rng(0).normal(size=rows), work=30).folds
    held = np.concatenate([fold.held for fold in folds])
    assert len(set(held)) == len(held) >= min(rows, 5_000)
    assert (len(folds) < 5) == (rows > 3_000)


def test_a_rare_class_few_groups_or_named_learners_keep_every_fold():
    rows = np.arange(20_000)
    common, rare = rows % 2, (rows % 50 == 0).astype(int)
    assert len(splits_for(common, 30).folds) < 5
    assert len(splits_for(rare, 30).folds) == 5
    assert len(splits_for(common, 30, groups=rows // 100).folds) == 5
    assert len(splits_for(common, 30, learners="linear,lightgbm").folds) == 5


def test_a_short_tables_folds_are_repeated_only_with_time_for_the_whole_portfolio():
    target = np.arange(800) % 2
    assert [splits_for(target, work).repeats for work in (8, 1_000)] == [1, 4]
