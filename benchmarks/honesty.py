"""Whether the reported score and its interval hold on new rows.

    python benchmarks/honesty.py [--tables 100] [--first-seed 0] [--kinds leaks] [--budget SECONDS]
                                 [--data FOLDER]

Each kind of table in generated.py is drawn many times and trained on with default options. The
true score is measured on 20,000 or more new rows. With a data folder, 90% prediction intervals are
also checked on its regression tables.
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
from accuracy import write_split
from generated import KINDS
from sklearn.metrics import roc_auc_score, root_mean_squared_error

import tabmill


def judged(kind, budget, seed):
    """Whether the interval held, then the optimism and the width, each as a share of the error."""
    warnings.simplefilter("ignore", tabmill.TabmillWarning)
    known, new = KINDS[kind](seed)
    model = tabmill.train(known, target="y", budget=budget, seed=seed, threads=1)
    (low, high), score = model.summary["interval"], model.summary["score"]
    if model.summary["task"] == "binary":
        truth = roc_auc_score(new["y"], model.predict_proba(new)[:, 1])
        error, optimism = 1 - truth, score - truth
    else:
        truth = error = root_mean_squared_error(new["y"], model.predict(new))
        optimism = truth - score
    return low <= truth <= high, optimism / error, (high - low) / error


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
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--budget", type=float)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--kinds", default=",".join(KINDS))
    args = parser.parse_args()
    warnings.simplefilter("ignore", tabmill.TabmillWarning)
    print(
        "| kind of table | the interval holds | median optimism | median width |\n|---|--:|--:|--:|"
    )
    seeds = range(args.first_seed, args.first_seed + args.tables)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for kind in args.kinds.split(","):
            results = np.array([*pool.map(partial(judged, kind, args.budget), seeds)])
            held, (_, optimism, width) = int(results[:, 0].sum()), np.median(results, axis=0)
            cells = [
                kind.replace("_", " "),
                f"{held} of {args.tables}",
                f"{optimism:+.1%}",
                f"{width:.0%}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
    if args.data:
        shares = list(interval_coverage(args.data))
        extent = f"{np.mean(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})"
        print(f"\nHeld-out rows inside 90% bounds, over {len(shares)} real tables: {extent}")


if __name__ == "__main__":
    main()
