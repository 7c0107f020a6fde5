"""A generated table of text cells with a column of every kind, and ways to spoil its rows."""

from datetime import date, timedelta

import numpy as np
import polars as pl

WORDS = ["late", "fee", "call", "paid", "moved", "new", "job", "loan", "car", "asked", "about"]
TAGS = ["car", "home", "pet", "boat", "bike"]
ODD_CELLS = [
    *(None, "", " ", "unknown", "NA", "inf", "-1e308", "1e39", "$1,200", "12%", "(45.00)", "999"),
    *("03/04/2021", "2021-04-03T09:00+02:00", "0001-01-01", "RENT ", "ünï", "a|b", "<b>", "yes"),
    *(float("nan"), float("inf"), 0, -7, 31.9, 10**30, True, ["car", "pet"]),
]


def applicants(rows=240, seed=0):
    """The inputs, and a number that depends on most of them."""
    rng = np.random.default_rng(seed)
    amount, age = rng.lognormal(8, 0.6, rows), rng.integers(19, 75, rows)
    home, day = rng.choice(["own", "rent", "free"], rows), rng.integers(0, 700, rows)
    notes = [" ".join(rng.choice(WORDS, 7)) for _ in range(rows)]
    tags = ["|".join(rng.choice(TAGS, rng.integers(1, 4), replace=False)) for _ in range(rows)]
    insured, minutes = rng.random(rows) < 0.4, rng.integers(0, 1440, rows)
    signal = np.log(amount) - 0.03 * age + (home == "rent") + day / 400 + 0.5 * insured - 8
    signal += [("late" in note) - ("boat" in own) for note, own in zip(notes, tags, strict=True)]
    columns = {
        "amount": [f"${value:,.2f}" for value in amount],
        "age": [None if rng.random() < 0.1 else str(value) for value in age],
        "months": rng.integers(6, 60, rows).astype(str),
        "home": [level.upper() if rng.random() < 0.1 else str(level) for level in home],
        "postcode": [f"N{rng.integers(3)}{rng.integers(9)}" for _ in range(rows)],
        "opened": [f"{date(2021, 1, 1) + timedelta(int(n)):%d/%m/%Y}" for n in day],
        "called at": [f"{n // 60:02}:{n % 60:02}" for n in minutes],
        "insured": np.where(insured, "true", "false"),
        "note": notes,
        "owns": tags,
    }
    return pl.DataFrame(columns), signal + rng.normal(0, 0.5, rows)


def labelled(task, rows=240, seed=0):
    table, signal = applicants(rows, seed)
    targets = {
        "binary": np.where(signal > np.quantile(signal, 0.7), "bad", "good"),
        "multiclass": np.digitize(signal, np.quantile(signal, [0.3, 0.7])) * 2,
        "regression": np.exp(0.4 * signal + 5).round(2),
    }
    return table.with_columns(y=targets[task])


def spoiled(rows, seed, cells=ODD_CELLS):
    """New records, in which about one cell in eight is odd."""
    rng = np.random.default_rng(seed)
    return [
        {
            name: cells[rng.integers(len(cells))] if rng.random() < 0.12 else cell
            for name, cell in record.items()
        }
        for record in applicants(rows, seed + 100)[0].to_dicts()
    ]
