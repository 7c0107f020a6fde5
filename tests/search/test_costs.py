"""Predicted seconds and bytes, and what the search does to stay within them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from searches import shape_of

from tabmill.core.tasks import BINARY
from tabmill.learners.base import Workload
from tabmill.learners.boosting import FASTEST_RATE, FEWEST_ROUNDS, MOST_ROUNDS, BoostedTrees
from tabmill.learners.catalog import LEARNER_NAMES, learner_named
from tabmill.search.budget import Timings
from tabmill.search.candidate import Candidate, JobResult
from tabmill.search.cost_model import CostModel
from tabmill.search.memory import ALWAYS_ALLOWED, Memory, TooLarge, bytes_needed
from tabmill.search.sizing import FEWEST_SAMPLED_ROWS, affordable_rows
from tabmill.search.trial import Trial

BOOSTERS = [name for name in LEARNER_NAMES if isinstance(learner_named(name), BoostedTrees)]
every_learner = pytest.mark.parametrize("name", LEARNER_NAMES)
every_booster = pytest.mark.parametrize("name", BOOSTERS)
ROWS, MEGABYTE = 5_000, 2**20


def costs(name, work, **changes):
    learner = learner_named(name)
    settings = learner.defaults(ROWS, 20, BINARY) | changes
    return np.array([learner.seconds(work, settings), learner.working_bytes(work, settings)])


@every_learner
@pytest.mark.parametrize("size", ["rows", "features", "width"])
def test_ten_times_the_work_never_costs_less_nor_much_more_than_ten_times(name, size):
    work = Workload(ROWS, 20, 1)
    small, large = costs(name, work), costs(name, work._replace(**{size: 10 * getattr(work, size)}))
    assert small[0] > 0
    assert (small <= large).all()
    assert (large <= 15 * small).all()


@every_learner
def test_more_rows_take_longer(name):
    seconds = [costs(name, Workload(10**power, 20, 1))[0] for power in range(8)]
    assert np.diff(seconds).min() > 0


@pytest.mark.parametrize(
    ("name", "setting"),
    [("lightgbm", "num_leaves"), ("svm", "landmarks"), ("mlp", "units"), ("mlp", "layers")],
)
def test_a_larger_model_needs_more_seconds_and_bytes(name, setting):
    small, large = (costs(name, Workload(ROWS, 20, 1), **{setting: size}) for size in (4, 40))
    assert (small < large).all()


def test_timings_correct_a_learner_by_its_own_fits_or_else_by_all():
    timings = Timings()
    assert timings.correction("a") == 1
    timings.add("a", predicted=1, actual=5)
    timings.add("a", predicted=3, actual=7)
    timings.add("b", predicted=4, actual=4)
    assert [timings.correction(name) for name in "abc"] == [3, 1, 2]
    assert [timings.has_timed(name) for name in "abc"] == [True, True, False]


def test_one_quick_learner_does_not_make_the_others_look_as_quick():
    timings = Timings()
    timings.add("a", predicted=10, actual=1)
    assert (timings.correction("a"), timings.correction("b")) == (0.1, 0.8)


def trial_of(candidate, seconds, stop=None):
    """Finished on two folds that each took so long, and ran on to twice the best stop."""
    fit = JobResult(stops=(stop, 2 * stop) if stop else ())
    return Trial(candidate, fits={0: fit, 1: fit}, seconds=2 * seconds, stop=stop)


@pytest.mark.parametrize("timed", [False, True])
def test_real_seconds_correct_the_price_only_under_a_budget(timed):
    model, candidate = CostModel(shape_of(), timed=timed), Candidate.of("linear")
    before = model.fit(candidate, ROWS)
    model.observe(trial_of(candidate, 3 * before), ROWS)
    assert model.fit(candidate, ROWS) == pytest.approx(3 * before if timed else before)


@every_booster
def test_a_booster_that_ran_long_raises_the_price_of_the_next(name):
    def price_after(stop):
        model = CostModel(shape_of(), timed=False)
        model.observe(trial_of(Candidate.of(name), 1.0, stop), ROWS)
        return model.fit(Candidate.of(name), ROWS)

    assert price_after(600) > 3 * price_after(30)


@every_learner
def test_a_sample_costs_what_a_table_of_its_size_does(name):
    model, candidate = CostModel(shape_of(), timed=False), Candidate.of(name)
    assert model.fit(replace(candidate, rows=700), ROWS) == model.fit(candidate, 700)
    assert model.fit(replace(candidate, rows=10 * ROWS), ROWS) == model.fit(candidate, ROWS)


def test_a_final_fit_is_priced_by_its_rows_and_a_booster_by_its_stop():
    model = CostModel(shape_of(), timed=True)
    assert model.refit(trial_of(Candidate.of("linear"), 2.0), 4_000, 5_000) == 2.5
    assert model.refit(trial_of(Candidate.of("linear", rows=500), 2.0), 4_000, 5_000) == 20
    assert 1.25 < model.refit(trial_of(Candidate.of("lightgbm"), 2.0, 100), 4_000, 5_000) < 2


@every_booster
@pytest.mark.parametrize("seed", range(10))
def test_a_paced_booster_fits_the_seconds_unless_even_the_fewest_rounds_do_not(name, seed):
    rng = np.random.default_rng(seed)
    rows, seconds = int(10 ** rng.uniform(3, 5.5)), 10 ** rng.uniform(-1, 1)
    model = CostModel(shape_of(rows, rng.integers(3, 60)), timed=True)
    line = Candidate.of("linear")
    model.observe(trial_of(line, rng.uniform(1, 4) * model.fit(line, rows)), rows)
    paced = model.paced(Candidate.of(name), rows, seconds, slowest=0.02)
    assert 0.02 <= paced.settings["learning_rate"] <= FASTEST_RATE
    assert FEWEST_ROUNDS <= paced.settings["rounds"] <= MOST_ROUNDS
    assert model.fit(paced, rows) <= seconds or paced.settings["rounds"] == FEWEST_ROUNDS


@every_booster
def test_with_more_time_a_booster_takes_more_and_smaller_steps(name):
    model = CostModel(shape_of(), timed=True)
    paces = [model.paced(Candidate.of(name), ROWS, s, 0.02).settings for s in (0, 0.3, np.inf)]
    hurried, usual, patient = ((pace["rounds"], pace["learning_rate"]) for pace in paces)
    assert (hurried, patient) == ((FEWEST_ROUNDS, FASTEST_RATE), (MOST_ROUNDS, 0.02))
    assert FEWEST_ROUNDS < usual[0] < MOST_ROUNDS
    assert 0.02 < usual[1] < FASTEST_RATE


def test_only_a_booster_is_paced():
    candidate = Candidate.of("mlp")
    assert CostModel(shape_of(), timed=True).paced(candidate, ROWS, 0, 0.02) is candidate


@every_learner
def test_a_sample_is_about_the_largest_that_fits_the_seconds(name):
    model, candidate, rows = CostModel(shape_of(10**6), timed=True), Candidate.of(name), 10**6
    seconds = model.fit(candidate, 50_000)
    sample = affordable_rows(candidate, model, rows, seconds)
    assert model.fit(candidate, sample) <= seconds < model.fit(candidate, round(1.3 * sample))
    assert affordable_rows(candidate, model, rows, model.fit(candidate, rows)) is None
    assert affordable_rows(candidate, model, rows, 0) >= 0.8 * FEWEST_SAMPLED_ROWS


@every_learner
def test_the_bytes_of_a_fit_cover_its_features_and_grow_with_the_table(name):
    def needed(rows, numbers):
        return bytes_needed(Candidate.of(name), shape_of(rows, numbers), numbers, rows)

    assert 4 * 10**5 * 20 < needed(10**5, 20) < min(needed(10**6, 20), needed(10**5, 200))


@pytest.fixture
def memory(monkeypatch):
    """With 100 MB left beside the table."""
    monkeypatch.setattr("tabmill.search.memory.room", lambda: 150 * MEGABYTE)
    return Memory(50 * MEGABYTE)


def test_a_job_larger_than_all_the_memory_is_refused_with_both_sizes(memory):
    with pytest.raises(TooLarge, match=r"101\.0 MB.*100\.0 MB"), memory.taken(101 * MEGABYTE):
        pass


def test_a_job_waits_until_the_others_leave_it_room_even_by_failing(memory):
    events, asking = [], Event()

    def job(name, megabytes):
        asking.set()
        with memory.taken(megabytes * MEGABYTE):
            events.append(name)

    with ThreadPoolExecutor(2) as pool:
        with pytest.raises(KeyError), memory.taken(60 * MEGABYTE):
            large = pool.submit(job, "large", 100)
            assert asking.wait(60)
            pool.submit(job, "small", 40).result(60)
            events.append("first ends")
            raise KeyError
        large.result(60)
    assert events == ["small", "first ends", "large"]


def test_a_small_job_runs_however_large_the_table():
    memory = Memory(table_bytes=2**60)
    with memory.taken(ALWAYS_ALLOWED), pytest.raises(TooLarge), memory.taken(ALWAYS_ALLOWED + 1):
        pass
