import numpy as np
import pytest
from searches import out_of_fold
from sklearn.metrics import roc_auc_score

from tabmill.core.losses import LogLoss
from tabmill.core.status import Status
from tabmill.search.candidate import Candidate, JobResult
from tabmill.search.leaderboard import (
    MOST_FAILURES,
    MOST_ROWS,
    Entry,
    leaderboard,
    rank,
    trial_entry,
)
from tabmill.search.trial import Trial
from tabmill.validation.metrics import METRICS

AUC = METRICS["roc_auc"]
BLEND, BASELINE = Entry("blend", 0.85), Entry("baseline", 0.5)


def names(entries):
    return [entry.name for entry in entries]


@pytest.mark.parametrize(("metric", "order"), [("roc_auc", "cba"), ("rmse", "abc")])
def test_the_best_come_first_then_those_without_a_score_and_last_the_pruned(metric, order):
    entries = [
        Entry("pruned", None, status=Status.PRUNED),
        Entry("undefined", np.nan),
        Entry("b", 0.6),
        Entry("failed", None, status=Status.FAILED),
        Entry("a", 0.0),
        Entry("c", 0.9),
    ]
    assert names(rank(entries, METRICS[metric])) == [*order, "undefined", "failed", "pruned"]


def test_a_blend_has_its_own_row_with_the_seconds_of_its_members():
    entries = [
        Entry("a", 0.8, seconds=1, weight=0.5),
        Entry("b", 0.7, seconds=2, weight=0.5),
        Entry("c", 0.9, seconds=4),
    ]
    board = leaderboard(entries, BLEND, BASELINE, AUC)
    assert names(board) == ["c", "blend", "a", "b", "baseline"]
    assert board[1].seconds == 3


def test_a_lone_member_takes_the_score_of_the_model():
    board = leaderboard([Entry("a", 0.9, weight=1), Entry("b", 0.7)], BLEND, BASELINE, AUC)
    assert [(row.name, row.score) for row in board] == [("a", 0.85), ("b", 0.7), ("baseline", 0.5)]


def test_a_long_board_keeps_its_members_its_baseline_and_some_failures():
    good = [Entry(f"good {n}", 0.99 - n / 1_000) for n in range(MOST_ROWS + 20)]
    failed = [Entry(f"failed {n}", None, status=Status.FAILED) for n in range(MOST_FAILURES + 3)]
    board = leaderboard([*failed, Entry("member", 0.6, weight=1), *good], BLEND, BASELINE, AUC)
    expected = [*names(good[:MOST_ROWS]), "member", "baseline", *names(failed[:MOST_FAILURES])]
    assert names(board) == expected


def finished_trial(chances):
    fit = JobResult(own_target=np.array([0, 1]), own=np.array([[0.0], [1.0]]))
    candidate = Candidate.of("linear")
    return Trial(candidate, fits={0: fit}, status=Status.OK, predicted=chances[:, None])


def test_a_trial_is_scored_on_held_rows_and_on_its_own():
    rng = np.random.default_rng(0)
    chances = rng.random(200)
    held = out_of_fold(LogLoss(), (rng.random(200) < chances).astype(int))
    entry = trial_entry(finished_trial(chances), held, AUC, weight=0.4)
    assert entry.score == pytest.approx(roc_auc_score(held.target, chances))
    assert (entry.train_score, entry.weight) == (1, 0.4)


def test_each_part_is_cut_where_the_other_parts_would_cut():
    # Either half has a perfect threshold, which gives all the other half one class.
    held = out_of_fold(LogLoss(), np.array([0, 1, 0, 1]), folds=2)
    trial = finished_trial(np.array([0.1, 0.2, 0.8, 0.9]))
    assert trial_entry(trial, held, METRICS["accuracy"], weight=0).score == 0.5


@pytest.mark.parametrize("status", [Status.FAILED, Status.CUT_SHORT, Status.SKIPPED])
def test_one_lost_fold_ends_a_trial_which_has_a_reason_and_no_score(status):
    trial = Trial(Candidate.of("linear"))
    trial.record(0, JobResult(seconds=1))
    trial.record(1, JobResult(seconds=2, failure=status, reason="why"))
    trial.record(2, JobResult(seconds=4))
    entry = trial_entry(trial, out_of_fold(LogLoss(), np.arange(10) % 2), AUC, weight=0)
    assert entry == Entry("linear", None, seconds=7, status=status, reason="why")
