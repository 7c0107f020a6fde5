"""LightGBM and XGBoost as guests in someone else's process, and with unusual settings."""

import subprocess
import sys

import pytest
from sizes import sizes

import tabmill
from tabmill.core.errors import InputError
from tabmill.ranges import Choice

BESIDE_AN_APPLICATION = """
import threading, lightgbm, numpy as np, polars as pl, tabmill
from lightgbm.basic import _LIB

cells = np.random.default_rng(0).normal(size=(600, 3))
table = pl.DataFrame(cells, schema=["a", "b", "c"]).with_columns(y=np.sin(3 * cells[:, 0]))
own = lightgbm.train({"verbosity": -1}, lightgbm.Dataset(cells, cells[:, 0]), 10)
expected, done = own.predict(cells, num_threads=3), threading.Event()
model = tabmill.train(table, target="y", learners="lightgbm", folds=2, threads=2,
                      settings={"lightgbm": {"rounds": 20}})
ours = model.predict(table)
assert _LIB.OMP_NUM_THREADS() == 3

def application():
    while not done.is_set():
        assert (own.predict(cells, num_threads=4) == expected).all()

thread = threading.Thread(target=application, daemon=True)
thread.start()
for _ in range(60):
    assert (model.predict(table) == ours).all()
assert thread.is_alive()
done.set()
thread.join()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="the library does not export its thread count")
def test_the_applications_own_lightgbm_keeps_its_thread_count():
    subprocess.run([sys.executable, "-c", BESIDE_AN_APPLICATION], check=True, timeout=200)


def trained(learner, settings):
    pytest.importorskip(learner)
    own = {learner: {"rounds": 30, **settings}}
    return tabmill.train(sizes(), target="y", learners=learner, folds=2, settings=own)


@pytest.mark.parametrize(
    ("learner", "settings"),
    [
        ("lightgbm", {"data_sample_strategy": "goss"}),
        ("xgboost", {"tree_method": "exact", "gamma": 2.0}),
    ],
)
def test_goss_and_pruned_trees_work(learner, settings):
    model = trained(learner, settings)
    assert model.predict({"size": [1, 19]}).tolist() == [False, True]
    assert model.explain({"size": [19]})["size"][0] > 0


@pytest.mark.parametrize(
    ("learner", "settings"),
    [
        ("lightgbm", {"data_sample_strategy": "goss", "top_rate": 0.9, "other_rate": 0.9}),
        ("lightgbm", {"max_bin": Choice((63, 1))}),
        ("xgboost", {"tree_method": "guess"}),
    ],
)
def test_what_the_library_would_refuse_is_refused_before_reading(learner, settings):
    pytest.importorskip(learner)
    with pytest.raises(InputError, match=f"{learner} cannot work with"):
        tabmill.train("absent.csv", target="y", settings={learner: settings})
