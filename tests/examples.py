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


def logistic(log_odds):
    return 1 / (1 + np.exp(-log_odds))


def customer_months(customers, months, seed=0, first=0):
    """Each customer has fixed traits and a habit that no column shows."""
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.repeat(np.arange(customers), months))
    age, habit = rng.integers(18, 80, customers), rng.normal(0, 2, customers)
    usage = rng.normal(size=len(who))
    chance = logistic(habit[who] + 0.7 * usage + (age[who] - 50) / 30)
    columns = {
        "customer": [f"C{first + number:05}" for number in who],
        "age": age[who],
        "income": rng.lognormal(10, 0.5, customers).round(2)[who],
        "town": rng.choice(list("abcdef"), customers)[who],
        "usage": usage,
    }
    return pl.DataFrame({**columns, "y": (rng.random(len(who)) < chance).astype(int)})


def dated(level, first, last, rows=1_200, seed=0):
    """`level` gives the target's mean on each day, counted from 1 January 2021."""
    rng = np.random.default_rng(seed)
    day, x = rng.integers(first, last, rows), rng.normal(size=rows)
    y = level(day) + 5 * x + rng.normal(0, 3, rows)
    return pl.DataFrame({"date": np.datetime64("2021-01-01") + day, "x": x, "y": y})


def scores_by_rows(model):
    return {own["rows"]: own["score"] for own in model.summary["scores"]}
