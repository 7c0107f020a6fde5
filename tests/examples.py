"""Generated tables whose truth is known."""

import numpy as np
import polars as pl

QUICK = {"learners": ["linear"], "folds": 3}


def loans(rows=600, seed=0):
    """`chance` is each row's true probability of `risk` being bad."""
    rng = np.random.default_rng(seed)
    amount, age = rng.lognormal(8, 0.6, rows).round(), rng.integers(19, 75, rows)
    home = rng.choice(["own", "rent", "free"], rows)
    log_odds = 1.6 * (np.log(amount) - 8) - 0.04 * (age - 45) + 0.9 * (home == "rent") - 1.3
    chance = 1 / (1 + np.exp(-log_odds))
    risk = np.where(rng.random(rows) < chance, "bad", "good")
    columns = {"amount": amount, "age": age, "home": home, "noise": rng.normal(size=rows)}
    return pl.DataFrame({**columns, "risk": risk})


def houses(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    area, town = rng.lognormal(4.6, 0.35, rows).round(1), rng.choice(["north", "south"], rows)
    price = 2_000 * area * np.where(town == "north", 1.3, 1) * rng.lognormal(0, 0.15, rows)
    return pl.DataFrame(
        {"area": area, "town": town, "rooms": rng.integers(1, 7, rows), "price": price}
    )


def flowers(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    kind = rng.integers(3, size=rows)
    columns = {
        "length": kind + rng.normal(0, 0.7, rows),
        "width": kind % 2 + rng.normal(0, 0.7, rows),
    }
    return pl.DataFrame({**columns, "kind": np.array(["iris", "lily", "rose"])[kind]})


def noise(rows, columns, positives, seed):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(
        rng.normal(size=(rows, columns)), [f"x{i}" for i in range(columns)], orient="row"
    )
    return table.with_columns(y=rng.permutation(np.arange(rows) < positives).astype(int))


def findings(model, kind):
    return [finding for finding in model.summary["findings"] if finding["kind"] == kind]


def messages(model, kind=None):
    chosen = model.summary["findings"] if kind is None else findings(model, kind)
    return " ".join(finding["message"] for finding in chosen)
