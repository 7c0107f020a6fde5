"""Which trials end after their first folds. The learners here err by a known amount."""

import numpy as np
import polars as pl
import pytest

import tabmill
from tabmill.learners.base import Fit, Learner
from tabmill.learners.predictors.dense import Linear
from tabmill.ranges import Search
from tabmill.search import explore, portfolio, tuning
from tabmill.search.candidate import Candidate

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")
FOLDS = 5


class Biased(Learner):
    """Least squares, plus a bias. It logs the bias of each fold that it is fitted on."""

    name = "biased"

    def __init__(self):
        self.folds = []

    def defaults(self, rows, features, task):
        return {"bias": 0.0}

    def fit(self, problem, settings):
        if problem.validation is not None:
            self.folds.append(settings["bias"])
        features, target, _ = problem.rows
        line = np.linalg.lstsq(np.column_stack([features, np.ones(len(target))]), target)[0]
        return Fit(Linear("identity", line[:-1, None], line[-1:] + settings["bias"]))


def table(rows):
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    return pl.DataFrame({"x": x, "y": x + noise})


@pytest.fixture
def explored(monkeypatch):
    def run(rows, first, **biases):
        """After a learner with the bias `first`, the search is offered these in one wave."""
        learner = Biased()
        wave = [Candidate.of(learner, name=n, settings={"bias": b}) for n, b in biases.items()]
        monkeypatch.setattr(portfolio, "candidates", lambda *_: iter(wave))
        monkeypatch.setattr(learner, "defaults", lambda *_: {"bias": first})
        model = tabmill.train(
            table(rows), "y", learners=[learner], folds=FOLDS, budget=60, threads=1
        )
        board = {row["name"]: row for row in model.summary["leaderboard"]}
        return {name: (board[name]["status"], learner.folds.count(b)) for name, b in biases.items()}

    return run


ENOUGH_ROWS = 3 * explore.FEWEST_ROWS_TO_RACE_ON


def test_a_trial_that_adds_nothing_stops_after_two_folds(explored):
    found = explored(ENOUGH_ROWS, first=0.3, worse=2.0, better=0.0)
    assert found == {"worse": ("pruned", 2), "better": ("ok", FOLDS)}


def test_a_worse_trial_goes_on_if_it_would_join_the_blend(explored):
    assert explored(ENOUGH_ROWS, first=0.5, opposite=-1.0) == {"opposite": ("ok", FOLDS)}
    assert explored(ENOUGH_ROWS, first=0.5, alike=1.0) == {"alike": ("pruned", 2)}


def test_a_trial_about_as_good_as_the_best_goes_on(explored):
    assert explored(ENOUGH_ROWS, first=0.5, twin=0.501) == {"twin": ("ok", FOLDS)}


def test_few_rows_are_no_ground_for_pruning(explored):
    assert explored(300, first=0.3, worse=2.0) == {"worse": ("ok", FOLDS)}


@pytest.mark.parametrize(("rows", "opening"), [(600, 2), (FOLDS * tuning.ROWS_TO_PRUNE_ON, 1)])
def test_tuning_finishes_only_the_trials_among_the_best_so_far(rows, opening):
    learner = Biased()
    learner.space = {"bias": Search(1.0, 9.0)}
    model = tabmill.train(table(rows), "y", learners=[learner], trials=16, folds=FOLDS, threads=1)
    biases = list(dict.fromkeys(learner.folds))
    assert len(biases) == 16
    for position, bias in enumerate(biases):
        seen = biases[: (position // tuning.BATCH + 1) * tuning.BATCH]
        better = sum(other < bias for other in seen)
        kept = better < tuning.SHARE_KEPT * (len(seen) - 1) + 1
        assert learner.folds.count(bias) == (FOLDS if kept else opening)
    board = model.summary["leaderboard"]
    pruned = [row["score"] for row in board if row["status"] == "pruned"]
    assert pruned == [None] * sum(learner.folds.count(bias) < FOLDS for bias in biases)
    (winner,) = [row["name"] for row in board if row["weight"]]
    assert winner == f"biased, trial {np.argmin(biases) + 1}"
