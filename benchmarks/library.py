"""Fits every row of the portfolio on many tables, and keeps its out-of-fold predictions.

    python benchmarks/library.py LIBRARY_FOLDER --ladder LADDER_FOLDER --data DATA_FOLDER

The folders are as for ladder.py and accuracy.py, whose test rows are never read. What the library
already holds is not fitted again. portfolio.py learns the search's order from it.
"""

import argparse
import json
import math
import pickle
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import accuracy
import ladder
from threadpoolctl import threadpool_limits

from tabmill.core.sampling import sample_rows
from tabmill.search import portfolio
from tabmill.search.budget import Budget
from tabmill.search.cost_model import CostModel
from tabmill.search.fold_runner import FoldRunner, Setup
from tabmill.search.pool import threads
from tabmill.search.race import Race
from tabmill.search.shape import TableShape
from tabmill.training.checks import check_against_task
from tabmill.training.columns import audit_columns
from tabmill.training.config import options_from
from tabmill.training.known_entities import with_key_as_levels
from tabmill.training.reading import read_source
from tabmill.training.rows import usable_rows
from tabmill.validation.out_of_fold import OutOfFold
from tabmill.validation.splits import DEFAULT_FOLDS, SplitConstraints, holdout

MOST_ROWS, ENOUGH_HELD_ROWS = 15_000, 4_000


def training_of(entry, data, write_split):
    """The rows as a search gets them, to be split at random."""
    with tempfile.TemporaryDirectory() as folder:
        write_split(entry, data, Path(folder), 0)
        options = options_from({"target": entry["target"], "task": entry["task"]})
        source = read_source(Path(folder, "train.csv"), options)
    source = replace(source, options=check_against_task(source))
    training, entities, *_ = audit_columns(source, usable_rows(source).training).structure
    if entities:
        training = replace(with_key_as_levels(training, entities), groups=None)
    return replace(training, times=None).take(sample_rows(len(training.target), MOST_ROWS))


def fill(path, entry, data, write_split):
    warnings.simplefilter("ignore")
    training, metric = training_of(entry, data, write_split), accuracy.METRICS[entry["task"]]
    target, shape = training.target, TableShape.of(training)
    count = min(math.ceil(DEFAULT_FOLDS * ENOUGH_HELD_ROWS / len(target)), DEFAULT_FOLDS)
    splits = holdout(SplitConstraints(target, training.groups), 1 / DEFAULT_FOLDS, count)
    runner = FoldRunner(training, splits, Setup(loss := training.task.loss(metric, target)))
    out_of_fold, pool = OutOfFold.of(splits, target, None, loss), threads(1)
    openers = portfolio.openers(shape, target, may_log=not loss.power)
    fits = pickle.loads(path.read_bytes())["fits"] if path.exists() else {}
    with pool.opened(runner) as submit, threadpool_limits(1):
        race = Race(
            runner, out_of_fold, pool, submit, Budget(1), CostModel(shape, timed=False), str
        )
        for candidate in [*openers.values(), *portfolio.candidates(shape, openers)]:
            if candidate.name in fits:
                continue
            if candidate.patience > 1:
                rate = race.cost_model.settings(candidate, race.fold_rows)["learning_rate"]
                slow = {"learning_rate": rate / candidate.patience}
                candidate = replace(candidate, settings={**candidate.settings, **slow})
            (trial,) = race.run([candidate], insist=True)
            if trial.fits:
                fits[candidate.name] = {
                    "predicted": trial.predicted,
                    "family": candidate.family,
                    "seconds": trial.seconds / count,
                    "cost": trial.scoring_cost,
                }
            else:
                print(f"{entry['name']}: {candidate.name}: {trial.reason}")
    length = portfolio.length_of(shape)
    held = {"length": length, "metric": metric, "out_of_fold": out_of_fold, "fits": fits}
    path.write_bytes(pickle.dumps(held))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--ladder", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    args.library.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
        futures = [
            pool.submit(fill, args.library / f"{entry['name']}.pickle", entry, data, write_split)
            for data, write_split in (
                (args.ladder, ladder.write_split),
                (args.data, accuracy.write_split),
            )
            for entry in json.loads((data / "manifest.json").read_text())
            if entry.get("arena", True)
        ]
        for future in futures:
            future.result()


if __name__ == "__main__":
    main()
