import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from clusters import wait_until
from examples import QUICK, loans

import tabmill
from tabmill.cli import main
from tabmill.training.config import options_from
from tabmill.training.run import Interrupted, run

TRAIN = ["train", "loans.csv", "--target", "risk", "--learners"]
RUNS = Path("cache/tabmill/runs")
SAVED = {"target": "risk", "output": "m.tabmill", **QUICK}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    loans().write_csv("loans.csv")


@contextmanager
def searching(arguments, fits):
    """The command, once it has finished this many fits."""
    command = [sys.executable, "-m", "tabmill", *arguments]
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A suite that runs in the background would pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(lambda: len(list(RUNS.glob("*/" + "?" * 32))) >= fits or process.poll())
            yield process
        finally:
            process.kill()


def interrupted_at(stage, data="loans.csv", **options):
    def press_control_c(now):
        if now.startswith(stage):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        run(data, options_from(SAVED | options), press_control_c)
    return caught.value


def test_control_c_saves_the_best_model_so_far():
    Path("slow.toml").write_text("[settings.mlp]\nepochs = 5000000")
    arguments = [*TRAIN, "linear,lightgbm,mlp", "--folds=3", "--threads=1", "--config=slow.toml"]
    # A fit reaches the disk just before the search counts it, so wait for the next learner's.
    with searching(arguments, fits=6) as process:
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "Traceback" not in said
    assert {path.name for path in Path().glob("*.tabmill")} == {"loans-interrupted.tabmill"}
    model = tabmill.load("loans-interrupted.tabmill")
    assert model.evaluate(loans(seed=1))["score"] > 0.7


def test_control_c_during_the_final_fit_offers_the_models_of_the_folds():
    interruption = interrupted_at("Fitting the final model")
    assert isinstance(interruption, Interrupted)
    assert interruption.model.evaluate(loans(seed=1))["score"] > 0.7
    assert not Path("m.tabmill").exists()


def test_a_killed_run_resumes_to_the_same_model(capsys):
    arguments = [*TRAIN, "linear,lightgbm", "--folds", "12", "--threads", "1"]
    with searching(arguments, fits=13):
        pass
    assert not Path("loans.tabmill").exists()
    assert [folder.stat().st_mode & 0o077 for folder in RUNS.iterdir()] == [0]
    assert main([*arguments[:-2], "--resume"]) == 0
    assert int(re.search(r"reused (\d+) finished fits", capsys.readouterr().err)[1]) >= 13
    assert not list(RUNS.iterdir())
    unbroken = tabmill.train("loans.csv", target="risk", learners="linear,lightgbm", folds=12)
    resumed, new = tabmill.load("loans.tabmill"), loans(seed=1)
    np.testing.assert_array_equal(resumed.predict_proba(new), unbroken.predict_proba(new))


def test_resuming_refuses_other_data_or_options():
    interrupted_at("Measuring")
    with pytest.raises(tabmill.InputError, match="seed= changed"):
        tabmill.train("loans.csv", resume=True, seed=1, **SAVED)
    changed = loans()
    changed[500, "home"] = "free" if changed[500, "home"] == "own" else "own"
    changed.write_csv("other.csv")
    with pytest.raises(tabmill.InputError, match="the data changed"):
        tabmill.train("other.csv", resume=True, **SAVED)
    with pytest.warns(tabmill.TabmillWarning, match="reused 4 finished fits"):
        tabmill.train("loans.csv", resume=True, **SAVED)


def test_a_torn_entry_is_fitted_again():
    interrupted_at("Measuring")
    torn = next(RUNS.glob("*/" + "?" * 32))
    torn.write_bytes(torn.read_bytes()[:100])
    with pytest.warns(tabmill.TabmillWarning, match="reused 3 finished fits"):
        tabmill.train("loans.csv", resume=True, **SAVED)


def test_a_budget_keeps_its_folds_on_other_cores():
    options = SAVED | {"folds": None, "budget": 30}
    interrupted_at("Measuring", **options, threads=1)
    with pytest.warns(tabmill.TabmillWarning, match=r"reused \d\d finished fits"):
        tabmill.train("loans.csv", resume=True, threads=8, **options)


def test_with_nothing_to_resume_the_search_starts_and_old_journals_go():
    (RUNS / "old").mkdir(parents=True)
    os.utime(RUNS / "old", (0, 0))
    with pytest.warns(tabmill.TabmillWarning, match="nothing to resume"):
        tabmill.train("loans.csv", resume=True, **SAVED)
    assert Path("m.tabmill").exists()
    assert not list(RUNS.iterdir())


def test_training_needs_no_cache_folder():
    Path("cache").write_text("a file")
    assert tabmill.train("loans.csv", **SAVED).summary["score"] > 0.7
