"""Readable models against their peers, the cost of constraints, and the search for weak groups.

    python benchmarks/credit.py LADDER_FOLDER PEER_PYTHON [--only scorecard]

LADDER_FOLDER is as for ladder.py, and its fold 0 is held out. PEER_PYTHON has `interpret-core`
and `optbinning`.
"""

import argparse
import json
import os
import signal
import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import pandas as pd
import polars as pl
from accuracy import fit_tabmill
from generated import WORDS, columns
from ladder import error_of, write_split

import tabmill
from tabmill.core.tasks import BINARY
from tabmill.learners.base import Dataset, Problem
from tabmill.learners.scorecard import Scorecard

CREDIT_TABLES = ("credit-g", "credit_card_clients_default", "GiveMeSomeCredit")
RISES_WITH_RISK = (
    "RevolvingUtilizationOfUnsecuredLines",
    "NumberOfTime30-59DaysPastDueNotWorse",
    "NumberOfTime60-89DaysPastDueNotWorse",
    "NumberOfTimes90DaysLate",
)
PEER_PATIENCE = 4
"""An EBM is stopped once it has taken this many times as long as we did."""


def splits(args, names=None):
    for entry in json.loads((args.data / "manifest.json").read_text()):
        if names is None or entry["name"] in names:
            with tempfile.TemporaryDirectory() as scratch:
                yield entry, Path(scratch), write_split(entry, args.data, Path(scratch), 0)


def measured(entry, folder, truth, budget=None, **options):
    started = time.perf_counter()
    model = fit_tabmill(entry, folder, budget, **options)[0]
    seconds = time.perf_counter() - started
    return error_of(model, entry, folder, truth), seconds


def peer_seconds(args, peer, entry, folder, most=None):
    """None if it was stopped."""
    script = Path(__file__).with_name("credit_peers.py")
    command = [args.peer_python, script, peer, folder / "train.csv", entry["target"], entry["task"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        try:
            process.wait(most)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return None
        return float(process.stdout.readline())


def additive(args):
    published = pd.read_csv(args.data / "published.csv").set_index(["system", "table"]).error
    ratios, times, stopped = [], [], 0
    for entry, folder, truth in splits(args):
        error, seconds = measured(entry, folder, truth, learners="additive")
        theirs = peer_seconds(args, "ebm", entry, folder, PEER_PATIENCE * seconds)
        ratios.append(error / published["EBM (default)", entry["name"]])
        times.append(seconds)
        stopped += theirs is None
        peer = "stopped" if theirs is None else f"{theirs:.1f} s"
        print(f"{entry['name']}: error {ratios[-1]:.3f}, {seconds:.1f} s, EBM {peer}", flush=True)
    print(
        f"error {geometric_mean(ratios):.3f} of EBM's, lower on {sum(r < 1 for r in ratios)}, "
        f"median {median(times):.1f} s, EBM stopped on {stopped} of {len(ratios)}"
    )


def one_card_seconds(entry, folder):
    """Binning and regression once, with no validation, which is what the peer does."""
    features = pl.read_csv(folder / "train.csv", infer_schema_length=None)
    labels = pd.factorize(features.drop_in_place(entry["target"]).to_numpy())[0]
    started = time.perf_counter()
    evidence = tabmill.steps.BinByEvidence().fit_transform(features, labels).to_numpy()
    learner = Scorecard()
    problem = Problem(Dataset(evidence.astype(np.float32), labels.astype(float)), BINARY, 1)
    learner.fit(problem, learner.defaults(*evidence.shape, BINARY))
    return time.perf_counter() - started


def scorecard(args):
    for entry, folder, truth in splits(args, CREDIT_TABLES):
        error, seconds = measured(entry, folder, truth, learners="scorecard")
        ours, theirs = (
            one_card_seconds(entry, folder),
            peer_seconds(args, "optbinning", entry, folder),
        )
        print(
            f"{entry['name']}: AUC {1 - error:.4f}, train {seconds:.1f} s; one card {ours:.2f} s, "
            f"optbinning {theirs:.2f} s, {theirs / ours:.1f} times faster"
        )


def monotone(args):
    ways = dict.fromkeys(RISES_WITH_RISK, "up") | {"age": "down", "MonthlyIncome": "down"}
    for split in splits(args, ["GiveMeSomeCredit"]):
        free, bound = (measured(*split, 15, monotone=own)[0] for own in (None, ways))
        print(f"AUC {1 - free:.4f}, and {1 - bound:.4f} with {len(ways)} directions")


def flagged_groups(seed, planted):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(2_000, 6_000))
    made, strength = columns(rng, rows)
    channel = rng.choice(WORDS[:4], rows, p=[0.15, 0.25, 0.3, 0.3])
    strength = np.where(planted & (channel == WORDS[0]), rng.permutation(strength), strength)
    outcome = rng.uniform(1.5, 2.5) * strength - rng.uniform(0, 1.5) + rng.logistic(size=rows) > 0
    table = pl.DataFrame(made | {"channel": channel, "y": outcome})
    summary = tabmill.train(table, "y", learners=["linear", "lightgbm"], folds=3).summary
    return {(row["column"], row["level"]) for row in summary["subgroups"] if row["flag"]}


def groups(args):
    found = sum(("channel", WORDS[0]) in flagged_groups(seed, True) for seed in range(100, 140))
    alarms = sum(bool(flagged_groups(seed, False)) for seed in range(100))
    print(f"a planted group is flagged in {found} of 40 tables; a false flag in {alarms} of 100")


def main():
    parts = {part.__name__: part for part in (scorecard, monotone, groups, additive)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer_python", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts)
    args = parser.parse_args()
    warnings.simplefilter("ignore", tabmill.TabmillWarning)
    for name in args.only or parts:
        parts[name](args)


if __name__ == "__main__":
    main()
