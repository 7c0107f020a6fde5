"""A task with a loss of its own, which only some learners have been taught."""

import numpy as np
import polars as pl
import pytest
from examples import QUICK, houses, messages
from sklearn.linear_model import Ridge

import tabmill
from tabmill import InputError
from tabmill.core.losses import AbsoluteError
from tabmill.core.tasks import TASKS
from tabmill.core.tasks.regression import Quantity
from tabmill.learners.lightgbm import LightGBM
from tabmill.validation.metrics import METRICS, loss_as_metric


class Distance(AbsoluteError):
    """To a learner, a loss that it has never heard of."""


class Typical(Quantity):
    default_loss, default_metric = Distance(), "distance"

    def baseline(self, target, weights, width, loss):
        return np.array([np.median(target)])

    def baseline_name(self, loss):
        return "always the median"


@pytest.fixture(autouse=True)
def typical(monkeypatch):
    monkeypatch.setitem(TASKS, "typical", Typical("typical"))
    monkeypatch.setitem(METRICS, "distance", loss_as_metric(TASKS["typical"]))


@pytest.fixture
def taught(monkeypatch):
    monkeypatch.setattr(LightGBM, "losses", (*LightGBM.losses, Distance))


def train(table=None, **options):
    table = houses(200) if table is None else table
    return tabmill.train(table, "price", task="typical", folds=2, **options)


@pytest.mark.parametrize("options", [{}, {"trials": 4}, {"learners": "all"}], ids=str)
def test_the_search_leaves_out_learners_that_lack_the_loss(taught, options):
    tried = {row["name"].partition(",")[0] for row in train(**options).summary["leaderboard"]}
    assert tried - {"blend", "baseline"} == {"lightgbm"}


@pytest.mark.parametrize("learner", ["linear", "tree", Ridge()], ids=str)
def test_naming_a_learner_that_lacks_the_loss_is_refused(taught, learner):
    with pytest.raises(InputError, match=r"does not fit a typical task.* choose from lightgbm\."):
        train(learners=[learner])


@pytest.mark.parametrize("options", [{}, {"trials": 4}, {"learners": "all"}], ids=str)
def test_a_loss_that_no_learner_has_is_refused(options):
    with pytest.raises(InputError, match="do not fit a typical task"):
        train(**options)


def test_the_loss_is_the_metric_of_its_task_and_of_no_other(taught):
    model, new = train(learners=["lightgbm"]), houses(100)
    expected = np.abs(model.predict(new) - new["price"].to_numpy()).mean()
    assert model.summary["metric"] == "distance"
    assert model.evaluate(new)["score"] == pytest.approx(expected)
    with pytest.raises(InputError, match="distance does not fit a regression task"):
        tabmill.train(new, "price", metric="distance")


def test_a_leak_is_judged_as_for_a_mean(taught):
    table = houses(200).with_columns(tax=pl.col("price") / 50)
    plain = tabmill.train(table, "price", **QUICK)
    assert "left out" in messages(plain, "leak")
    assert messages(train(table, learners=["lightgbm"]), "leak") == messages(plain, "leak")


def test_a_forecast_is_refused(taught):
    with pytest.raises(InputError, match="does not apply to a typical task"):
        train(houses(200).with_row_index("day"), time="day", horizon=3)
