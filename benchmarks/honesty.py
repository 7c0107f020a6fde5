"""Whether the reported score and its interval hold on new rows.

    python benchmarks/honesty.py [--tables 100] [--budget SECONDS] [--data DATA_FOLDER]

Each generated table has 200 to 600 training rows, and 20,000 more on which the true AUC is
measured. With a data folder, 90% prediction intervals are also checked on its regression tables.
"""

import argparse
import json
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import write_split
from sklearn.metrics import roc_auc_score

import tabmill

NEW_ROWS = 20_000


def generated(seed):
    """From pure noise to strong signal, with curves, interactions, categories and gaps."""
    rng = np.random.default_rng(seed)
    rows, width = int(rng.integers(200, 600)), int(rng.integers(4, 25))
    x = rng.normal(size=(rows + NEW_ROWS, width))
    levels = rng.integers(rng.choice([4, 12, 60]), size=len(x))
    signal = x @ (rng.normal(size=width) * (rng.random(width) < 0.4))
    signal += rng.normal() * x[:, 0] * x[:, 1] + rng.normal() * np.abs(x[:, 2])
    signal += rng.normal(0, 0.7, 60)[levels]
    signal = (signal - signal.mean()) / signal.std() * rng.choice([0, 0.5, 1, 1.5, 3])
    y = rng.logistic(size=len(x)) < signal + rng.choice([0, -1, -2])
    x[rng.random(x.shape) < rng.choice([0, 0.1])] = np.nan
    table = pl.DataFrame(x, orient="row").with_columns(
        kind=np.char.add("k", levels.astype(str)), y=y
    )
    return table[:rows], table[rows:]


def judged(seed, budget):
    warnings.simplefilter("ignore", tabmill.TabmillWarning)
    known, new = generated(seed)
    model = tabmill.train(known, target="y", budget=budget, seed=seed, threads=1)
    truth = roc_auc_score(new["y"], model.predict_proba(new)[:, 1])
    low, high = model.summary["interval"]
    return low <= truth <= high, model.summary["score"] - truth, high - low


def interval_coverage(data):
    for entry in json.loads((data / "manifest.json").read_text()):
        if entry["arena"] and entry["task"] == "regression":
            with tempfile.TemporaryDirectory() as name:
                truth = write_split(entry, data, Path(name), 0)
                model = tabmill.train(f"{name}/train.csv", target=entry["target"], budget=3)
                scored = model.predict_table(f"{name}/test.csv", interval=0.9)
            yield np.mean(
                (scored["lower"].to_numpy() <= truth) & (truth <= scored["upper"].to_numpy())
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--budget", type=float)
    parser.add_argument("--data", type=Path)
    args = parser.parse_args()
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        results = list(pool.map(partial(judged, budget=args.budget), range(args.tables)))
    covered, optimism, width = np.mean(results, axis=0)
    print("| measure | result |\n|---|---|")
    print(f"| 95% interval holds the true AUC, of {args.tables} tables | {covered:.0%} |")
    print(f"| mean optimism, AUC | {optimism:+.4f} |\n| mean width of the interval | {width:.3f} |")
    if args.data:
        shares = list(interval_coverage(args.data))
        extent = f"{np.mean(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})"
        print(f"| held-out rows inside 90% bounds, over {len(shares)} real tables | {extent} |")


if __name__ == "__main__":
    main()
