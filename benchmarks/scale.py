"""Measure the time and the peak memory of the command on long tables. Needs Linux.

Usage: python benchmarks/scale.py [--fraction 0.1] [--only scoring|training]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from tabmill.tables.write import write

SCORED_ROWS, TRAINED_ROWS, TRAINED_COLUMNS = 20_000_000, 5_000_000, 30
ROWS_IN_A_PIECE = 200_000
BUDGET = 40
# Unlike getrusage, VmHWM leaves out what the parent process held.
MEASURED = """
import sys
from tabmill.cli import main
code = main(sys.argv[1:])
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0], file=sys.stderr)
sys.exit(code)
"""


def made(rows: int, columns: int, seed: int = 0) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(columns, rows)).round(3)
    log_odds = x[0] + x[1] * x[2] - np.abs(x[3])
    table = pl.DataFrame({f"x{place}": values for place, values in enumerate(x)})
    return table.with_columns(y=(rng.logistic(size=rows) < log_odds).astype(int))


def save(path: Path, rows: int, columns: int) -> None:
    sizes = np.diff([*range(0, rows, ROWS_IN_A_PIECE), rows])
    write((made(size, columns, seed) for seed, size in enumerate(sizes)), path)


def command(*arguments: object) -> tuple[float, float, str]:
    """Its seconds, its peak in MB and its output."""
    started = time.perf_counter()
    words = [sys.executable, "-c", MEASURED, *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, int(done.stderr.split()[-1]) / 1024, done.stdout


def scoring(folder: Path, rows: int) -> None:
    model, data = folder / "model.tabmill", folder / "rows.csv"
    save(data, 2_000, 6)
    command("train", data, "--target", "y", "--learners", "linear", "--folds", 2, "-o", model)
    runs = {
        "predict": ("predict", model, data, "-o", "/dev/null"),
        "evaluate": ("evaluate", model, data),
    }
    found: dict[str, list] = {name: [] for name in runs}
    for size in (rows // 10, rows):
        save(data, size, 6)
        for name, arguments in runs.items():
            found[name].append(command(*arguments))
    print(f"| CSV of 7 columns | {rows // 10:,} rows | {rows:,} rows | ratio of peaks |")
    print("|---|---|---|---|")
    for name, (short, long) in found.items():
        cells = " | ".join(f"{seconds:.1f} s, {peak:,.0f} MB" for seconds, peak, _ in (short, long))
        print(f"| {name} | {cells} | {long[1] / short[1]:.2f} |")
    print()


def training(folder: Path, rows: int, budget: float) -> None:
    size = 8 * rows * (TRAINED_COLUMNS + 1) / 2**20
    print(
        f"| {rows:,} x {TRAINED_COLUMNS}, {size:,.0f} MB as floats | budget, s | after reading, s "
        "| in all, s | peak MB | peak over table | AUC |\n|---|---|---|---|---|---|---|"
    )
    options = ("--target", "y", "--budget", budget, "--json", "-o", folder / "long.tabmill")
    for ending in ("parquet", "csv"):
        data = folder / f"long.{ending}"
        save(data, rows, TRAINED_COLUMNS)
        seconds, peak, output = command("train", data, *options)
        summary = json.loads(output)
        print(
            f"| {ending} | {budget:g} | {summary['seconds']:.1f} | {seconds:.1f} | {peak:,.0f} "
            f"| {peak / size:.2f} | {summary['score']:.4f} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fraction", type=float, default=1.0, help="of the rows and the budget")
    parser.add_argument("--only", choices=("scoring", "training"))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if given.only != "training":
            scoring(Path(name), round(given.fraction * SCORED_ROWS))
        if given.only != "scoring":
            training(Path(name), round(given.fraction * TRAINED_ROWS), given.fraction * BUDGET)
