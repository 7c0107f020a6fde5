"""A float matrix through boosted trees, on one core: tabmill's engine against LightGBM.

    python benchmarks/trees.py [--rows 100000] [--lleaves PYTHON]

The features are generated: skewed numbers, counts, flags, gaps and, where it says so, categories.
Times are the best of three for tabmill, after the trees are prepared, and of one for LightGBM.
lleaves needs `llvmlite<0.45`, so give the interpreter of an environment that has it. It is timed
after compiling, on the models that compile in under a minute.
"""

import argparse
import subprocess
import tempfile
import timeit

import lightgbm
import numpy as np

from tabmill.core import jit
from tabmill.core.parallel import limited_to
from tabmill.learners.predictors.booster import Booster

MODELS = [
    (100, 12, False),
    (100, 31, False),
    (300, 31, False),
    (300, 31, True),
    (300, 63, False),
    (3000, 12, False),
    (100, 1000, False),
]
COLUMNS, LEAVES_EXPLAINED = 20, 5_000_000
MOST_LEAVES_COMPILED = 20_000
LLEAVES = """
import timeit, lleaves, numpy
model, features = lleaves.Model("model.txt"), numpy.load("features.npy")
model.compile()
print(min(timeit.repeat(lambda: model.predict(features, n_jobs=1), number=1, repeat=3)))
"""


def generated(rows, rng):
    features = rng.lognormal(size=(rows, COLUMNS))
    features[:, :3] = rng.integers(0, 30, (rows, 3))
    features[:, 3:8] = rng.poisson([0.2, 0.5, 1, 3, 9], (rows, 5))
    target = np.sin(features).sum(axis=1) + np.log(features[:, 8] * features[:, 9]) ** 2 / 4
    features[:, -4:][rng.random((rows, 4)) < 0.1] = np.nan
    return features.astype(np.float32), target + rng.normal(size=rows)


def lleaves_seconds(python, model, features):
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(f"{folder}/model.txt")
        np.save(f"{folder}/features.npy", features.astype(np.float64))
        return float(subprocess.check_output([python, "-c", LLEAVES], cwd=folder))


def measured(trees, leaves, categories, rows, lleaves):
    rng = np.random.default_rng(0)
    data = lightgbm.Dataset(*generated(10_000, rng), categorical_feature=[0, 1, 2] * categories)
    settings = {"num_leaves": leaves, "min_data_in_leaf": 5, "max_bin": 127, "verbosity": -1}
    theirs = lightgbm.train(settings | {"learning_rate": 10 / trees}, data, trees)
    ours = Booster("identity", theirs.model_to_string().encode(), np.zeros(1))
    features = generated(rows, rng)[0]
    some = features[: max(LEAVES_EXPLAINED // (trees * leaves), 32)]

    def compared(own, **options):
        table = some if options else features
        started = timeit.default_timer()
        expected = theirs.predict(table, num_threads=1, **options)
        seconds = timeit.default_timer() - started
        found = own(table).reshape(len(table), -1)
        gap = np.abs(found - expected.reshape(len(table), -1)[:, :COLUMNS]).max()
        best = min(timeit.repeat(lambda: own(table), number=1, repeat=3))
        return [f"{1e6 * best / len(table):,.2f}", f"{seconds / best:.0f}x", f"{gap:.0e}"]

    with limited_to(1):
        sums = compared(ours.raw)
        shapley = compared(lambda t: ours.contributions(t, t[0]).values, pred_contrib=True)
    peer = ""
    if lleaves and trees * leaves <= MOST_LEAVES_COMPILED:
        peer = f"{1e6 * lleaves_seconds(lleaves, theirs, features) / rows / float(sums[0]):.1f}x"
    return [f"{trees:,}", f"{leaves:,}", "yes" if categories else "no", *sums, peer, *shapley]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--lleaves", metavar="PYTHON")
    given = parser.parse_args()
    jit.MICROSECONDS_WORTH_LOADING = 0
    print(
        "| trees | leaves | categories | µs a row | LightGBM | largest gap | lleaves "
        "| Shapley, µs a row | LightGBM | largest gap |\n|" + "--:|" * 10
    )
    for model in MODELS:
        print("|", " | ".join(measured(*model, given.rows, given.lleaves)), "|", flush=True)


if __name__ == "__main__":
    main()
