"""Training and scoring on tables of awkward shapes, through each door.

    python benchmarks/shapes.py [--budget 10] [--only wide,text]

The peer is skrub's `tabular_pipeline`, which has no budget and no validation.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import skrub

import tabmill

rng = np.random.default_rng(0)


def numbers(rows, columns, classes=2):
    x = rng.normal(size=(rows, columns))
    signal = x[:, :5] @ rng.normal(size=(5, classes)) + np.outer(
        x[:, 0] * x[:, 1], np.arange(classes) % 2
    )
    y = (signal + rng.gumbel(size=signal.shape)).argmax(axis=1)
    return pl.DataFrame(x.round(4), orient="row").with_columns(y=np.char.add("c", y.astype(str)))


def text(rows=20_000):
    words = np.minimum(rng.zipf(1.2, size=(rows, 40)), 30_000)
    tone = rng.normal(size=30_001)[words].mean(axis=1)
    reviews = [" ".join(row) for row in np.char.add("w", words.astype(str))]
    return pl.DataFrame({"review": reviews, "y": tone + rng.normal(0, 0.1, rows) > np.median(tone)})


def many_levels(rows=2_000_000):
    user, x = rng.integers(1_200_000, size=rows), rng.normal(size=rows)
    y = rng.logistic(size=rows) < x + rng.normal(0, 1.5, 1_200_000)[user]
    return pl.DataFrame({"user": user, "x": x, "y": y}).with_columns(user=pl.format("u{}", "user"))


SHAPES = {
    "tiny": lambda: numbers(60, 5),
    "usual": lambda: numbers(30_000, 20),
    "long": lambda: numbers(300_000, 20),
    "wide": lambda: numbers(1_250, 5_000),
    "text": text,
    "100 classes": lambda: numbers(20_000, 20, classes=100),
    "a million levels": many_levels,
}


def timed(work, *arguments, **options):
    started = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - started


def shape_row(name, budget, with_peer):
    table = SHAPES[name]()
    known, new = table[: table.height * 4 // 5], table[table.height * 4 // 5 :]
    model, training = timed(tabmill.train, known, target="y", budget=budget)
    predicted, scoring = timed(lambda: model.classes_[model.predict_proba(new).argmax(axis=1)])
    cells = [
        f"{known.height:,} x {known.width - 1:,}",
        f"{training:.1f}",
        f"{model.summary['seconds']:.1f}",
    ]
    cells += [f"{scoring:.2f}", f"{np.mean(predicted == new['y'].to_numpy()):.3f}"]
    if with_peer:
        peer, training = timed(
            skrub.tabular_pipeline("classifier").fit, known.drop("y"), known["y"]
        )
        predicted, scoring = timed(peer.predict, new.drop("y"))
        cells += [
            f"{training:.1f}",
            f"{scoring:.2f}",
            f"{np.mean(predicted == new['y'].to_numpy()):.3f}",
        ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def door_rows(folder):
    """One table of 20,000 rows, with one linear model, so that only the doors differ."""
    table, quick = numbers(20_000, 20), {"learners": "linear", "folds": 3}
    sources = {"Polars": table, "pandas": table.to_pandas()}
    for suffix, write in (
        ("csv", table.write_csv),
        ("parquet", table.write_parquet),
        ("xlsx", table.write_excel),
    ):
        sources[suffix] = folder / f"table.{suffix}"
        write(sources[suffix])
    print("\n| door | train, s | score, s |\n|---|---|---|")
    for name, source in sources.items():
        model, training = timed(tabmill.train, source, target="y", **quick)
        print(f"| `train`, {name} | {training:.2f} | {timed(model.predict, source)[1]:.3f} |")
    features = sources["pandas"].drop(columns="y")
    estimator, training = timed(tabmill.TabmillClassifier(**quick).fit, features, table["y"])
    print(f"| estimator, pandas | {training:.2f} | {timed(estimator.predict, features)[1]:.3f} |")

    def command(*words):
        run = [sys.executable, *words]
        return timed(subprocess.run, run, cwd=folder, check=True, capture_output=True)[1]

    train = "train table.csv --target y --learners linear --folds 3 -o m.tabmill"
    seconds = [
        command("-m", "tabmill", *line.split()) for line in (train, "predict m.tabmill table.csv")
    ]
    print(f"| command, csv | {seconds[0]:.2f} | {seconds[1]:.3f} |")
    starts = [
        min(command(*words) for _ in range(5))
        for words in (("-m", "tabmill", "--help"), ("-c", "import polars"))
    ]
    print(f"\n`tabmill --help`: {starts[0]:.3f} s; `import polars`: {starts[1]:.3f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=10)
    parser.add_argument("--only", help="shapes, separated by commas")
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    tabmill.train(numbers(60, 5), target="y")
    print(
        "| shape | size | train, s | after reading | score, s | accuracy "
        "| skrub: train | score | accuracy |"
    )
    print("|---" * 9 + "|")
    for name in args.only.split(",") if args.only else SHAPES:
        shape_row(name, args.budget, not args.no_peer)
    if not args.only:
        with tempfile.TemporaryDirectory() as folder:
            door_rows(Path(folder))


if __name__ == "__main__":
    main()
