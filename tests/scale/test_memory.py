from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from examples import QUICK, findings, flowers, houses, loans
from polars.testing import assert_frame_equal

import tabmill
from tabmill.cli import main
from tabmill.core import memory
from tabmill.options import Options
from tabmill.training.sampling import load_or_sample

LIMIT = "TABMILL_MEMORY_LIMIT"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def in_parts(table, count=5):
    Path("parts").mkdir()
    for number, part in enumerate(table.iter_slices(table.height // count)):
        part.write_csv(f"parts/{number}.csv")
    return "parts"


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 2**28}),
        ("0::/pod/task", {"pod/task/memory.max": "max", "pod/memory.max": 2**28}),
        ("4:cpu:/a\n3:memory:/docker/a", {"memory/memory.limit_in_bytes": 2**28}),
    ],
)
def test_the_limit_is_the_containers(membership, files, tmp_path, monkeypatch):
    for name, content in {**files, "membership": membership}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")
    assert memory.memory_limit() == 2**28


def test_a_limit_that_is_no_size_is_refused(monkeypatch):
    monkeypatch.setenv(LIMIT, "plenty")
    with pytest.raises(tabmill.InputError, match="such as 4GB"):
        tabmill.train(loans(), target="risk", **QUICK)


@pytest.mark.parametrize("learners", ["svm,linear", "svm"])
def test_a_candidate_that_does_not_fit_is_skipped(learners, monkeypatch):
    monkeypatch.setenv(LIMIT, "1GB")
    settings = {"svm": {"landmarks": 9_000}}
    options = {"learners": learners, "settings": settings, "holdout": 0.2, "output": "m.tabmill"}
    tabmill.train(loans(10_000), target="risk", **options)
    summary = tabmill.load("m.tabmill").summary
    (svm,) = [row for row in summary["leaderboard"] if row["name"] == "svm"]
    assert (svm["status"], svm["score"]) == ("skipped", None)
    assert "the limit of 1.0 GB" in svm["reason"]
    assert summary["score"] > 0.7


def test_a_table_that_does_not_fit_is_sampled_with_every_class(monkeypatch):
    table = flowers(10_000).sort("kind")
    table[[9_000, 9_001, 9_002, 9_003], "kind"] = "orchid"
    monkeypatch.setenv(LIMIT, "500KB")
    model = tabmill.train(in_parts(table), target="kind", **QUICK)
    assert list(model.classes_) == ["iris", "lily", "orchid", "rose"]
    assert model.summary["rows"] == 10_000
    assert 200 < model.summary["rows_used"] < 1_000
    assert "all 10,000 rows" in findings(model, "sample")[0]["message"]


@pytest.mark.parametrize(("groups", "whole"), [(2_000, True), (4, False)])
def test_a_sample_takes_whole_groups_unless_they_are_huge(groups, whole, monkeypatch):
    table = houses(10_000).with_columns(street=pl.int_range(10_000) % groups)
    monkeypatch.setenv(LIMIT, "1MB")
    cells, _ = load_or_sample(in_parts(table), Options(target="price", group="street"))
    sizes = cells.frame["street"].unique_counts()
    assert 200 < cells.frame.height < 1_500
    assert (sizes == 10_000 // groups).all() == whole
    rows = np.asarray(cells.source_rows) - 1
    assert cells.frame["area"].cast(float).to_list() == table["area"][rows].to_list()


@pytest.mark.parametrize(
    ("make", "target"), [(loans, "risk"), (houses, "price"), (flowers, "kind")]
)
def test_scores_added_up_over_batches_are_those_of_all_rows(make, target, monkeypatch):
    model = tabmill.train(make(), target=target, **QUICK)
    parts = in_parts(make(5_000, seed=1).sort(target))
    exact = model.evaluate(parts)
    monkeypatch.setattr(import_module("tabmill.model.labelled"), "MOST_KEPT_PREDICTIONS", 1_500)
    added = model.evaluate(parts)
    assert added.pop("metrics") == pytest.approx(exact.pop("metrics"), rel=1e-4)
    assert np.ptp(added.pop("interval")) == pytest.approx(np.ptp(exact.pop("interval")), rel=0.3)
    for name in ("score", "baseline", "actual", "expected"):
        assert (added.pop(name) or 0) == pytest.approx(exact.pop(name) or 0, rel=1e-6)
    sampled, whole = ([band["captured"] for band in own.pop("gains")] for own in (added, exact))
    assert sampled == pytest.approx(whole, abs=0.06)
    assert added == exact


def test_cleaning_in_batches_gives_what_cleaning_whole_does(monkeypatch, capsys):
    rows = 10_000
    table = loans(rows).with_columns(
        pl.format("${}", pl.col("amount").cast(int)).alias("amount"),
        pl.col("age").cast(str),
        pl.Series("customer id", [f"C{number:05}" for number in range(rows)]),
        pl.Series("opened", [f"{1 + number % 28:02}/03/2021" for number in range(rows)]),
        pl.Series("^rooms$", [str(number % 5) for number in range(rows)]),
    )
    table[9_999, "^rooms$"], table[[250, 7_777], "age"] = "2.5", "ask"
    table[8_300, "home"] = " RENT"
    parts = in_parts(pl.concat([table, table[[3, 5_000, 3]]]))
    assert main(["clean", parts, "-o", "whole.parquet"]) == 0
    whole = capsys.readouterr().err
    monkeypatch.setenv(LIMIT, "1MB")
    assert main(["clean", parts, "-o", "batches.parquet"]) == 0
    batches = capsys.readouterr().err
    cleaned = [pl.read_parquet(f"{name}.parquet") for name in ("batches", "whole")]
    assert_frame_equal(*(frame.rename({"^rooms$": "rooms"}) for frame in cleaned))
    assert "cleaned in batches" in batches
    assert "cleaned in batches" not in whole
    for said in (whole, batches):
        assert "Dropped 3 rows repeated" in said
        assert '"amount": 10,003 with' in said
