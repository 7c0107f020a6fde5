"""tabmill among the published results of the TabArena benchmark.

    python benchmarks/ladder.py run LADDER_FOLDER --budget 15 --out results.jsonl [--fold 1]
    python benchmarks/ladder.py rank LADDER_FOLDER results.jsonl

LADDER_FOLDER holds manifest.json (each table's name, target and task), tables/NAME.csv.gz with a
last column `fold`, and published.csv (system, table, error, fit_s), whose errors are on fold 0.
"""

import argparse
import json
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import fit_tabmill, held_out_error

YARDSTICK, RATED_1000 = "AutoGluon 1.4 (best, 4h)", "RF (default)"


def write_split(entry, data, folder, fold):
    """Write train.csv and test.csv with cells as published; return the test labels."""
    source = data / "tables" / f"{entry['name']}.csv.gz"
    cells = pd.read_csv(source, dtype=str, keep_default_na=False)
    tested = cells.pop("fold") == str(fold)
    cells[~tested].to_csv(folder / "train.csv", index=False)
    cells[tested].drop(columns=entry["target"]).to_csv(folder / "test.csv", index=False)
    labels = cells[entry["target"]][tested].str.strip(" '")
    return labels.to_numpy(float if entry["task"] == "regression" else object)


def error_of(model, entry, folder, truth):
    is_number = entry["task"] == "regression"
    predicted = (model.predict if is_number else model.predict_proba)(folder / "test.csv")
    classes = None if is_number else [str(label).strip(" '") for label in model.classes_]
    return held_out_error(entry["task"], truth, predicted, classes)


def promised(summary):
    """The error that training expects on rows like its own, as the held-out ones are."""
    like = (row for row in summary.get("scores", ()) if row["rows"] == "like_training")
    own = next(like, summary)
    scores = np.array([own["score"], *own["interval"]])
    expected, *ends = (1 - scores if summary["metric"] == "roc_auc" else scores).tolist()
    return {"expected": expected, "least": min(ends), "most": max(ends)}


def measure(entry, data, fold, budget, portable=False):
    import tabmill

    warnings.simplefilter("ignore", tabmill.TabmillWarning)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        truth = write_split(entry, data, folder, fold)
        started = time.perf_counter()
        model = fit_tabmill(entry, folder, budget, portable=portable)[0]
        seconds = time.perf_counter() - started
        error = error_of(model, entry, folder, truth)
    system = f"tabmill@{budget or 0:g}" + ", portable" * portable
    return {
        "system": system,
        "table": entry["name"],
        "fold": fold,
        "error": error,
        "fit_s": seconds,
        **promised(model.summary),
    }


def run(args):
    # Each table has a process of its own, which pays for its imports as a user's would.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for entry in json.loads((args.data / "manifest.json").read_text()):
            given = (entry, args.data, args.fold, args.budget, args.portable)
            row = pool.submit(measure, *given).result()
            with args.out.open("a") as file:
                print(json.dumps(row), file=file)


def ratings(errors):
    """Elo ratings under which each system's expected wins, table by table, are those it has."""
    values = errors.to_numpy()
    wins = (0.5 + 0.5 * np.sign(values[:, None, :] - values[:, :, None])).mean(axis=0).sum(axis=1)
    strength = np.ones(len(wins))
    for _ in range(2_000):
        strength = wins / (1 / (strength[:, None] + strength)).sum(axis=1)
    points = pd.Series(400 * np.log10(strength), errors.columns)
    return points + 1000 - points[RATED_1000]


def rank(args):
    ours = pd.read_json(args.results, lines=True)
    for (name, fold), own in ours.groupby(["system", "fold"]):
        print(
            f"{name}, fold {fold}: mean log error {np.log(own.error).mean():.4f}; expected "
            f"{(own.expected / own.error).median():.3f} of it; better than its interval on "
            f"{(own.error < own.least).sum()}, worse on {(own.error > own.most).sum()}"
        )
    published = pd.read_csv(args.data / "published.csv")
    for name, own in ours.query("fold == 0").groupby("system"):
        rows = pd.concat([published[published.table.isin(own.table)], own])
        errors = rows.pivot_table("error", "table", "system", "last").dropna(axis=1)
        logs, elo = np.log(errors[name] / errors[YARDSTICK]), ratings(errors)
        print(
            f"{name}: place {(elo >= elo[name]).sum()} of {len(elo)}, Elo {elo[name]:.0f}, error "
            f"{np.exp(logs.mean()):.3f}, worst {np.exp(logs.max()):.2f}, {own.fit_s.median():.0f} s"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    runner, ranker = commands.add_parser("run"), commands.add_parser("rank")
    for command, work in (runner, run), (ranker, rank):
        command.add_argument("data", type=Path)
        command.set_defaults(work=work)
    runner.add_argument("--budget", type=float)
    runner.add_argument("--fold", type=int, default=0)
    runner.add_argument("--portable", action="store_true")
    runner.add_argument("--out", type=Path, required=True)
    ranker.add_argument("results", type=Path)
    args = parser.parse_args()
    args.work(args)


if __name__ == "__main__":
    main()
