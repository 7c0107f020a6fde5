"""Time reading against Polars' bare reader, and measure the memory that streaming takes.

Usage: python benchmarks/files.py [--rows N]
"""

import argparse
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import polars as pl

from tabmill.tables.load import load_cells
from tabmill.tables.stream import stream
from tabmill.tables.write import write

ROWS_PER_PART = 250_000


def made(rows: int) -> pl.DataFrame:
    chance = np.random.default_rng(0)
    towns = np.array(["Ely", "Rye", "St Ives", "Newcastle upon Tyne"])
    numbers = {f"x{n}": chance.normal(size=rows).round(3) for n in range(5)}
    levels = {f"c{n}": towns[chance.integers(4, size=rows)] for n in range(3)}
    return pl.DataFrame({"id": np.arange(rows), **numbers, **levels})


def best_of_three(work) -> float:
    return min(timeit.repeat(work, number=1, repeat=3))


def time_reading(folder: Path, rows: int) -> None:
    frame, path = made(rows), folder / "table"
    print(f"| {rows:,} rows | Polars, s | tabmill, s |\n|---|---|---|")
    for label, style in (("CSV", "necessary"), ("CSV, text quoted", "non_numeric")):
        frame.write_csv(path, quote_style=style)
        bare = best_of_three(lambda: pl.read_csv(path, infer_schema=False))
        print(f"| {label} | {bare:.2f} | {best_of_three(lambda: load_cells(path)):.2f} |")
    frame.write_parquet(path)
    bare = best_of_three(lambda: pl.read_parquet(path))
    print(f"| Parquet | {bare:.2f} | {best_of_three(lambda: load_cells(path)):.2f} |\n")


def measure_streaming(folder: Path, rows: int) -> None:
    part = made(ROWS_PER_PART)
    print(f"| copied in batches | peak MB, {rows:,} rows | peak MB, {10 * rows:,} rows |")
    print("|---|---|---|")
    for ending in ("csv", "parquet"):
        path, peaks = folder / f"long.{ending}", []
        for size in (rows, 10 * rows):
            write([part] * max(size // ROWS_PER_PART, 1), path)
            command = [sys.executable, __file__, "--copy", str(path)]
            peaks.append(subprocess.check_output(command, text=True).strip())
        print(f"| {ending} | {' | '.join(peaks)} |")


def copy(path: Path) -> None:
    write((cells.frame for cells in stream(path)), path.with_stem("copy"))
    # Unlike getrusage, this leaves out what the parent process held.
    status = Path("/proc/self/status").read_text()
    print(int(status.partition("VmHWM:")[2].split()[0]) // 1024)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--copy", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.copy:
        copy(arguments.copy)
    else:
        with tempfile.TemporaryDirectory() as name:
            time_reading(Path(name), arguments.rows)
            measure_streaming(Path(name), 2 * arguments.rows)
