"""One record at a time: the batch's answer, in threads, in forks and without training code."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from messy import labelled, spoiled
from saved import NAMES, assert_alike, case_of, opened, replies_in

import tabmill
from tabmill import InputError

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")


@pytest.fixture(scope="module", params=["binary", "multiclass", "regression"])
def model(request):
    return tabmill.train(labelled(request.param, seed=3), target="y")


def assert_records_equal_their_batch(model, records):
    replies = [model.predict_one(record) for record in records]
    rows = replies_in(model.predict_table(records), model.scorer.target.classes)
    assert_alike(replies, rows)
    assert [len(reply["notes"]) for reply in replies] == [
        len(row["notes"].split("; ")) if row["notes"] else 0 for row in rows
    ]


def test_a_record_equals_its_row_in_a_batch(model):
    for seed in range(2):
        assert_records_equal_their_batch(model, spoiled(100, seed))


@pytest.mark.parametrize("name", [n for n in NAMES if "amount" in case_of(n)["records"][0]])
def test_that_holds_for_every_kind_of_model(name):
    assert_records_equal_their_batch(opened(name), spoiled(100, seed=5))


def test_that_holds_for_thousands_of_sparse_features_and_a_batch_in_chunks():
    rng = np.random.default_rng(0)
    shop, words = rng.integers(0, 150, 1_500), rng.integers(0, 300, (1_500, 6))
    columns = {"shop": [f"s{n}" for n in shop], "text": [" w".join(map(str, w)) for w in words]}
    table = pl.DataFrame(columns | {"y": shop % 5 + (words % 7 == 0).sum(axis=1) + 0.5})
    model = tabmill.train(table, target="y", task="regression", learners=["linear"], folds=2)
    rows = rng.integers(0, 1_500, 60_000)
    alone = np.array([model.predict_one(record)["prediction"] for record in table.to_dicts()])
    assert np.allclose(model.predict(table[rows]), alone[rows], rtol=1e-9)
    assert np.corrcoef(alone, table["y"])[0, 1] > 0.9


def test_pickled_and_saved_models_answer_alike_and_run_as_few_ops(model, tmp_path):
    records = spoiled(20, seed=7)
    expected = list(map(model.predict_one, records))
    model.save(tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), tabmill.load(tmp_path / "model")):
        assert list(map(copy.predict_one, records)) == expected
        assert copy.scorer.runner.program.size == model.scorer.runner.program.size


def test_threads_share_a_fresh_model():
    records = spoiled(50, seed=8) * 8
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(opened("booster").predict_one, records))
    assert replies == list(map(opened("booster").predict_one, records))


def test_a_record_may_be_a_pandas_row_or_spell_names_another_way():
    model, record = opened("gaussian"), {"amount": 900, "age": 31, "home": "rent"}
    shouted = {f" {name.upper()}": cell for name, cell in record.items()} | {3: "spare"}
    expected = model.predict_one(record)
    assert model.predict_one(pd.Series(record)) == model.predict_one(shouted) == expected
    with pytest.raises(InputError, match=r'no column "amount".*Closest: "amont"'):
        model.predict_one({"amont": 900, "age": 31, "home": "rent"})
    with pytest.raises(InputError, match="one record"):
        model.predict_one([record])


FORKING = """
import os, signal, sys, warnings
from saved import NAMES, assert_alike, case_of, opened
from tabmill import InputError
from tabmill.core import parallel

warnings.simplefilter("ignore")
parallel.SECONDS_FOR_POLARS_TO_ANSWER = 0.5
for name in NAMES:
    model, case = opened(name), case_of(name)
    related = list(case["related"].values())
    model.predict(case["records"] * (3000 if name == "booster" else 1), related=related)
    if not (child := os.fork()):
        signal.alarm(20)
        try:
            replies = [model.predict_one(record, related=related) for record in case["records"]]
            assert_alike(replies, case["expected"], 1e-6)
        except InputError as fault:
            assert related and "spawn" in str(fault)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0, name
print(*sys.modules)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_scores_after_a_batch_and_nothing_imports_training_code():
    folder = Path(__file__).parents[1]
    run = subprocess.run(
        [sys.executable, "-c", FORKING], cwd=folder, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    ours = ("steps", "learners.base", "search", "training", "report", "recipe", "forecast.train")
    heavy = {"sklearn", "optuna", "pandas", "lightgbm", *(f"tabmill.{name}" for name in ours)}
    assert heavy & set(run.stdout.split()) == set()
