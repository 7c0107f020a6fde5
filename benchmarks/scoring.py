"""Time to score one raw record and a long CSV file: tabmill against skrub's `tabular_pipeline`.

    python benchmarks/scoring.py DATA_FOLDER [--only telco_churn] [--rows 500000] [--budget 15]

DATA_FOLDER is as for accuracy.py. Both learn from the same file. The long file repeats its rows at
random, and its time includes reading. skrub's record is a dict made into a one-row pandas frame.
"""

import argparse
import json
import tempfile
import time
import warnings
from pathlib import Path
from statistics import median

import pandas as pd
import polars as pl
import skrub

import tabmill

TABLES = "telco_churn,ames_housing,hmeq,employee_salaries"
RECORDS = {"tabmill": 1_000, "skrub": 20}
ROWS_EXPLAINED = 10_000


def cells_of(data, name):
    """The manifest's entry, and the table's cells as text."""
    entries = json.loads((data / "manifest.json").read_text())
    entry = next(entry for entry in entries if entry["name"] == name)
    separator = entry["pandas_read_kwargs"].get("sep", ",")
    cells = pl.read_csv(data / entry["file"], separator=separator, infer_schema=False)
    return entry, cells.drop(entry["drop"])


def trained(entry, cells, folder, budget):
    """Each system's model, and the training rows as records."""
    cells.write_csv(folder / "train.csv")
    options = {"target": entry["target"], "task": entry["task"], "budget": budget}
    tabmill.train(folder / "train.csv", **options, output=folder / "model.tabmill")
    table = pd.read_csv(folder / "train.csv", low_memory=False)
    labels = table.pop(entry["target"])
    kind = "regressor" if entry["task"] == "regression" else "classifier"
    pipeline = skrub.tabular_pipeline(kind).fit(table, labels)
    return tabmill.load(folder / "model.tabmill"), pipeline, table.to_dict("records")


def seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def measured(entry, cells, folder, budget, rows):
    model, pipeline, records = trained(entry, cells, folder, budget)
    long = folder / "long.csv"
    cells.drop(entry["target"]).sample(rows, with_replacement=True, seed=0).write_csv(long)
    method = "predict" if entry["task"] == "regression" else "predict_proba"
    theirs = getattr(pipeline, method)
    one = {"tabmill": model.predict_one, "skrub": lambda record: theirs(pd.DataFrame([record]))}
    record = [
        1e6 * median(seconds(one[system], record) for record in records[:count])
        for system, count in RECORDS.items()
    ]
    file = [
        seconds(getattr(model, method), long),
        seconds(lambda: theirs(pd.read_csv(long, low_memory=False))),
    ]
    some = pl.read_csv(long, infer_schema=False, n_rows=ROWS_EXPLAINED)
    reasons = min(seconds(lambda: model.predict_table(some, reasons=3)) for _ in range(2))
    return [
        *(f"{microseconds:,.0f}" for microseconds in record),
        f"{record[1] / record[0]:.0f}x",
        *(f"{taken:.2f}" for taken in file),
        f"{file[1] / file[0]:.1f}x",
        f"{reasons:.2f}",
        f"{(folder / 'model.tabmill').stat().st_size / 1e3:,.0f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default=TABLES, help="table names, separated by commas")
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--budget", type=float, default=15)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    print(
        f"| table | record, µs | skrub | ratio | {given.rows:,} rows, s | skrub | ratio "
        f"| reasons for {ROWS_EXPLAINED:,} rows, s | model, kB |\n|---|" + "--:|" * 8
    )
    for name in given.only.split(","):
        with tempfile.TemporaryDirectory() as folder:
            row = measured(*cells_of(given.data, name), Path(folder), given.budget, given.rows)
        print("|", " | ".join([name, *row]), "|", flush=True)


if __name__ == "__main__":
    main()
