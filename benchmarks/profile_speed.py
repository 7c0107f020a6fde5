"""Times a data profile, from a CSV file to a saved page, against skrub and ydata-profiling.

    python benchmarks/profile_speed.py PEER_PYTHON

PEER_PYTHON is the interpreter of an environment with fg-data-profiling, which is ydata-profiling's
present name; it needs one of its own because it pins older libraries. Every tool runs with its
defaults, in a fresh process, and imports are not timed.
Quick runs are repeated, and the best counts.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

REPEATS, QUICK_SECONDS = 3, 6
ROWS = (5_000, 1_000_000)
TOOLS = {
    "tabmill": (
        "import tabmill, tabmill.report.profile",
        "tabmill.profile(data).save(page)",
    ),
    "skrub TableReport": (
        "import pandas, skrub, matplotlib.pyplot",
        "skrub.TableReport(pandas.read_csv(data), verbose=0).write_html(page)",
    ),
    "ydata-profiling": (
        "import pandas, data_profiling",
        "data_profiling.ProfileReport(pandas.read_csv(data), progress_bar=False).to_file(page)",
    ),
}
TIMED = """
import sys, time
{imports}
data, page = sys.argv[1:]
print("ready", flush=True)
start = time.perf_counter()
{work}
print(time.perf_counter() - start)
"""


def orders(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    columns = {
        "order_id": np.arange(rows),
        "placed": np.datetime64("2020-01-01") + rng.integers(0, 1500, rows),
        "paid": rng.choice(["yes", "no"], rows),
    }
    for index in range(4):
        amounts = rng.lognormal(index, 1, rows).round(2)
        columns[f"amount_{index}"] = np.where(rng.random(rows) < 0.05 * index, np.nan, amounts)
        columns[f"count_{index}"] = rng.poisson(3**index, rows)
        levels = np.array([f"kind {level}" for level in range(4 ** (index + 1))])
        columns[f"group_{index}"] = rng.choice(levels, rows)
    return pl.DataFrame(columns, nan_to_null=True)


def seconds(python: str, tool: str, data: Path, limit: float) -> float | None:
    first = one_run(python, tool, data, limit)
    if first is None or first > QUICK_SECONDS:
        return first
    return min(first, *(one_run(python, tool, data, limit) or limit for _ in range(REPEATS - 1)))


def one_run(python: str, tool: str, data: Path, limit: float) -> float | None:
    """None if the tool was still at work after `limit` seconds."""
    imports, work = TOOLS[tool]
    script = TIMED.format(imports=imports, work=work)
    command = [python, "-W", "ignore", "-c", script, str(data), str(data.with_suffix(".html"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            if line.strip() == "ready":
                break
        try:
            if process.wait(limit):
                sys.exit(f"{tool} failed.")
        except subprocess.TimeoutExpired:
            process.kill()
            return None
        return float(process.stdout.read().split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer_python", help="an interpreter that can import data_profiling")
    parser.add_argument("--limit", type=float, default=45, help="seconds before a peer is stopped")
    arguments = parser.parse_args()
    os.environ["TQDM_DISABLE"] = "1"
    print("| rows | tool | seconds | times tabmill's |\n|---:|---|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        for rows in ROWS:
            data = Path(folder, "orders.csv")
            orders(rows).write_csv(data)
            ours = seconds(sys.executable, "tabmill", data, 600)
            print(f"| {rows:,} | tabmill | {ours:.2f} | 1 |", flush=True)
            for tool, python in zip(
                list(TOOLS)[1:], (sys.executable, arguments.peer_python), strict=True
            ):
                taken = seconds(python, tool, data, arguments.limit)
                more, taken = ("more than ", arguments.limit) if taken is None else ("", taken)
                figures = f"{more}{taken:.2f} | {more}{taken / ours:.1f}"
                print(f"| {rows:,} | {tool} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
