"""Budgets, alone and in whole runs, by a clock that the tests control."""

import math
from functools import cache

import numpy as np
import pytest
from clocks import fake_clock
from examples import findings, flowers, houses, loans
from histories import cut, kiosks, relative_error

import tabmill
from tabmill.search.budget import Budget
from tabmill.search.ensemble import GRACE_SECONDS

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

PAST, FUTURE = cut(kiosks(), 7)
RUNS = {
    "binary": (loans(400), {"target": "risk"}),
    "multiclass": (flowers(400), {"target": "kind"}),
    "regression": (houses(400), {"target": "price"}),
    "tuned": (loans(400), {"target": "risk", "trials": 200}),
    "forecast": (PAST, {"target": "sales", "time": "date", "entity": "kiosk", "horizon": 7}),
}
TABLES = ["binary", "multiclass", "regression"]
TINY, SHORT, LONG = 0.001, 1, 3


def test_a_deadline_counts_down_on_every_slot():
    with fake_clock(tick=0) as clock:
        budget = Budget(4, deadline=10, work=1)
        clock.advance(3)
        assert (budget.timed, budget.seconds_left(), budget.left()) == (True, 7, 28)
        assert budget.extended(2).seconds_left() == 9
        clock.advance(8)
        assert budget.left() == -4


def test_without_a_deadline_time_takes_nothing_away():
    with fake_clock(tick=1_000):
        budget = Budget(4, work=12)
        assert (budget.timed, budget.seconds_left(), budget.left()) == (False, math.inf, 12)
        assert not budget.share(0.5).timed
        assert not budget.extended(-5).timed


def test_a_share_is_of_the_time_that_is_left_and_the_rest_gets_what_it_did_not_use():
    with fake_clock(tick=0) as clock:
        budget = Budget(1, deadline=10)
        clock.advance(2)
        assert budget.share(0.25).seconds_left() == 2
        clock.advance(1)
        assert budget.rest(0.25).seconds_left() == 7


def test_a_share_and_the_rest_divide_the_work_and_the_trials():
    budget = Budget(2, work=12)
    assert budget.share(0.25) == Budget(2, work=3, trials=0.25)
    assert budget.rest(0.25) == Budget(2, work=9, trials=0.75)


@cache
def trained(name, budget):
    """A model, and the seconds that it took by the fake clock."""
    table, options = RUNS[name]
    with fake_clock() as clock:
        return tabmill.train(table, budget=budget, threads=1, **options), clock.elapsed


def finished(model):
    return {row["name"] for row in model.summary["leaderboard"] if row["status"] == "ok"}


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.parametrize("budget", [SHORT, LONG])
def test_a_run_ends_within_its_budget_and_the_grace_of_its_final_fits(name, budget):
    model, seconds = trained(name, budget)
    assert seconds <= budget + GRACE_SECONDS
    assert model.summary["seconds"] == pytest.approx(seconds, abs=0.02)


@pytest.mark.parametrize("name", [*TABLES, "tuned"])
def test_a_longer_budget_is_used_to_try_more(name):
    (short, _), (long, seconds) = trained(name, SHORT), trained(name, LONG)
    assert len(finished(long)) > len(finished(short))
    assert seconds > LONG / 2


@pytest.mark.parametrize("name", RUNS)
def test_the_same_clock_gives_the_same_model(name):
    (first, seconds), (second, again) = trained(name, SHORT), trained.__wrapped__(name, SHORT)
    assert seconds == again
    assert first.summary["leaderboard"] == second.summary["leaderboard"]
    new = FUTURE if name == "forecast" else RUNS[name][0]
    assert first.predict_table(new).equals(second.predict_table(new))


@pytest.mark.parametrize("name", [*TABLES, "tuned"])
def test_a_tiny_budget_gives_a_useful_model_and_a_finding(name):
    model, _ = trained(name, TINY)
    assert len(findings(model, "budget")) == 1
    assert not findings(model, "baseline")


def test_without_a_budget_the_speed_of_the_machine_changes_nothing():
    table, chances = loans(150), []
    for tick in (0, 100):
        with fake_clock(tick):
            chances.append(tabmill.train(table, "risk").predict_proba(table))
    np.testing.assert_array_equal(*chances)


@pytest.mark.parametrize("budget", [0.2, 0.3, 0.5])
def test_a_forecast_that_is_short_of_time_hurries_to_end_within_it(budget):
    model, seconds = trained("forecast", budget)
    assert seconds <= budget < trained("forecast", LONG)[1]
    assert "lightgbm" in finished(model)


def test_a_tiny_budget_gives_a_forecast_without_the_learners():
    hurried, usual = trained("forecast", TINY)[0], trained("forecast", LONG)[0]
    assert finished(usual) - finished(hurried) >= {"lightgbm", "linear"}
    assert relative_error(hurried.predict(), FUTURE["sales"]) < 0.08


def test_a_forecast_that_lost_its_learners_to_the_budget_has_a_finding():
    assert findings(trained("forecast", TINY)[0], "budget")
