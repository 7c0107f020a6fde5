"""Reads and cleans a dirty CSV file with tabmill, and with pandas' vectorised calls.

    python benchmarks/cleaning.py

pandas is told each column's repairs, which tabmill has to find. The two results must be equal.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import tabmill

SIZES = (100_000, 1_000_000)
REPEATS = 3
DATE_LAYOUTS = ("%Y-%m-%d", "%m/%d/%Y", "%m-%d-%Y")


def dirty_table(rows):
    rng = np.random.default_rng(0)

    def one_of(texts):
        return pl.Series(texts).gather(rng.integers(len(texts), size=rows))

    days = pd.date_range("2014-01-01", periods=3650)
    ratios = [f"{step / 1000:.3f}" for step in range(1000)]
    incomes = pl.Series(rng.lognormal(8, 0.4, rows).round(2)).cast(pl.String)
    return pl.DataFrame(
        {
            "customer_id": np.arange(rows) + 100_001,
            "age": rng.integers(19, 79, rows),
            "amount": [f"${value:,.2f}" for value in rng.lognormal(8, 1, rows).tolist()],
            "debt_ratio": one_of(ratios + [ratio.replace(".", ",") for ratio in ratios]),
            "distance": one_of([f"{km:,} km" for km in range(0, 2_000_000, 500)]),
            "income": incomes.scatter(np.flatnonzero(rng.random(rows) < 0.05), " "),
            "days_since_call": np.where(rng.random(rows) < 0.3, 999, rng.integers(0, 30, rows)),
            "opened": one_of([day.strftime(layout) for layout in DATE_LAYOUTS for day in days]),
            "housing": one_of(["own", "rent", "free"] * 4 + ["own   ", "Rent", "free."]),
            "zip": one_of([f"{code:05d}" for code in range(500, 99_000, 97)]),
            "risk": one_of(["good", "bad"] * 3 + ["G", "B"]),
        }
    )


def with_pandas(path):
    table = pd.read_csv(path, dtype={"zip": str}, na_values=[" "])
    opened = pd.to_datetime(table["opened"], format=DATE_LAYOUTS[0], errors="coerce")
    for layout in DATE_LAYOUTS[1:]:
        rest = table["opened"][opened.isna()]
        opened = opened.fillna(pd.to_datetime(rest, format=layout, errors="coerce"))
    never_called = table["days_since_call"] == 999
    return table.assign(
        amount=table["amount"].str.removeprefix("$").str.replace(",", "").astype(float),
        debt_ratio=table["debt_ratio"].str.replace(",", ".").astype(float),
        distance=table["distance"].str.removesuffix(" km").str.replace(",", "").astype(float),
        days_since_call=table["days_since_call"].mask(never_called),
        days_since_call_was_999=never_called,
        opened=opened,
        housing=table["housing"].str.strip(" .").str.lower(),
        risk=table["risk"].replace({"G": "good", "B": "bad"}),
    )


def best_time(read, path):
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        table = read(path)
        times.append(time.perf_counter() - start)
    return min(times), table


def main():
    print("| rows | tabmill, s | pandas, s | times faster |\n|---:|---:|---:|---:|")
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "dirty.csv")
            dirty_table(rows).write_csv(path)
            ours, table = best_time(tabmill.read, path)
            theirs, reference = best_time(with_pandas, path)
        pd.testing.assert_frame_equal(
            table.to_pandas(), reference, check_dtype=False, check_like=True
        )
        print(f"| {rows:,} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
