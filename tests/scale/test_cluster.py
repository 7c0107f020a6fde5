import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from clusters import Processes, closed_address
from examples import QUICK, findings, flowers, houses, loans

import tabmill
from tabmill.cli import main
from tabmill.training.config import options_from
from tabmill.training.run import run

pytest.importorskip("distributed")

SEARCH = {"target": "risk", "learners": ["lightgbm", "linear"], "folds": 3, "seed": 3}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    processes = Processes(tmp_path_factory.mktemp("dask"))
    try:
        processes.start()
        processes.staff(2)
        yield processes
    finally:
        processes.stop()


@pytest.fixture(scope="module")
def local():
    return tabmill.train(loans(), **SEARCH)


def assert_same(model, other):
    new = loans(seed=1)
    np.testing.assert_allclose(model.predict_proba(new), other.predict_proba(new), atol=1e-6)
    assert model.summary["score"] == pytest.approx(other.summary["score"], abs=1e-9)


def test_a_cluster_gives_the_local_model(cluster, local):
    assert_same(tabmill.train(loans(), scheduler=cluster.address, **SEARCH), local)


def test_parts_are_scored_as_on_one_machine(cluster, local, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    local.save("m.tabmill")
    Path("parts").mkdir()
    for number in range(7):
        part = loans(20 + 40 * (number % 2), seed=number).with_columns(pl.col("age").cast(str))
        part[3, "age"] = "unknown age"
        part.write_csv(f"parts/{number}.csv")
    command = ["predict", "m.tabmill", "parts", "--reasons", "1"]
    assert main(command) == 0
    expected = capsys.readouterr()
    assert main([*command, "--scheduler", cluster.address]) == 0
    assert capsys.readouterr() == expected
    assert "7 cells unreadable" in expected.err


@pytest.mark.parametrize(("make", "target"), [(houses, "price"), (flowers, "kind")])
def test_the_final_booster_learns_from_every_row(
    cluster, make, target, tmp_path, monkeypatch, capsys
):
    path, new = tmp_path / "long.parquet", make(2_000, seed=1)
    make(6_000).write_parquet(path)
    monkeypatch.setenv("TABMILL_MEMORY_LIMIT", "100KB")
    options = {"target": target, "learners": "lightgbm", "folds": 3}
    sampled = tabmill.train(path, **options)
    whole = tabmill.train(path, scheduler=cluster.address, **options)
    assert "learned from all 6,000" in findings(whole, "sample")[0]["message"]
    assert not capsys.readouterr().out
    assert whole.summary["rows_in_final_fit"] == 6_000
    assert whole.evaluate(new)["score"] < sampled.evaluate(new)["score"]


def test_losing_the_only_worker_with_the_data_changes_nothing(cluster, local):
    started = []

    def kill_midway(stage):
        started.append(stage.startswith("Trying"))
        if started[-1] and sum(started) == 4:
            who_has = cluster.client.who_has()
            holders = {w for key in who_has if key.startswith("shared") for w in who_has[key]}
            assert holders
            for pid in cluster.client.run(os.getpid, workers=list(holders)).values():
                cluster.kill(pid)
            cluster.staff(1)

    options = options_from({**SEARCH, "scheduler": cluster.address})
    assert_same(run(loans(), options, kill_midway).model, local)
    assert len(cluster.workers) == 1


def test_an_unreachable_scheduler_is_reported_before_the_table_is_read():
    with pytest.raises(tabmill.InputError, match=r"Cannot reach a Dask scheduler at .*127\.0"):
        tabmill.train("no such file.csv", target="risk", scheduler=closed_address(), **QUICK)


def test_a_forecast_refuses_a_scheduler():
    with pytest.raises(tabmill.InputError, match="scheduler= does not apply to a forecast"):
        tabmill.train(loans(), target="age", time="amount", horizon=2, scheduler=closed_address())
