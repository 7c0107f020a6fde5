"""Generated tables of seven kinds, each with rows that are as new as real ones would be.

Every function takes a seed and returns the training rows and the new rows. The size, the columns,
the task and the strength of each effect are drawn at random. The target is `y`.
"""

import numpy as np
import polars as pl

NEW_ROWS = 20_000
WORDS = ["price", "slow", "moved", "router", "billing", "call", "speed", "offer", "email", "plan"]


def columns(rng, rows, prefix="x", most=7):
    """Some columns of mixed types, and a signal of standard deviation 1 that they give."""
    made, signal = {}, np.zeros(rows)
    for place in range(rng.integers(3, most + 1)):
        hidden = rng.normal(size=rows)
        form = rng.choice(["measure", "amount", "whole", "level"]) if place > 1 else "measure"
        made[f"{prefix}{place}"] = {
            "measure": (50 + 10 * hidden).round(rng.choice([1, 2, 3])),
            "amount": np.exp(6 + hidden).round(2),
            "whole": (40 + 12 * hidden).round(),
            "level": np.array(WORDS)[np.digitize(hidden, [-1, -0.3, 0.4, 1.2])],
        }[form]
        signal += rng.normal() * (np.abs(hidden) if rng.random() < 0.25 else hidden)
    return made, (signal - signal.mean()) / signal.std()


def outcome(rng, signal, noise=None):
    """A number or one of two classes. Rows that share their `noise` may share their outcome."""
    noise = rng.logistic(size=len(signal)) if noise is None else noise
    if rng.random() < 0.6:
        return (signal + noise > rng.choice([0, 1])).astype(int)
    return (100 + 10 * (signal + 0.5 * noise)).round(2)


def split(made, y, known):
    table = pl.DataFrame(made).with_columns(y=y)
    return table[:known], table[known:]


def independent(seed):
    """From pure noise to strong signal, with curves, interactions, categories and gaps."""
    rng = np.random.default_rng(seed)
    rows, width = int(rng.integers(200, 600)), int(rng.integers(4, 25))
    x = rng.normal(size=(rows + NEW_ROWS, width))
    levels = rng.integers(rng.choice([4, 12, 60]), size=len(x))
    signal = x @ (rng.normal(size=width) * (rng.random(width) < 0.4))
    signal += rng.normal() * x[:, 0] * x[:, 1] + rng.normal() * np.abs(x[:, 2])
    signal += rng.normal(0, 0.7, 60)[levels]
    signal = (signal - signal.mean()) / signal.std() * rng.choice([0, 0.5, 1, 1.5, 3])
    y = rng.logistic(size=len(x)) < signal + rng.choice([0, -1, -2])
    x[rng.random(x.shape) < rng.choice([0, 0.1])] = np.nan
    made = {f"x{place}": values for place, values in enumerate(x.T)}
    return split(made | {"kind": np.char.add("k", levels.astype(str))}, y, rows)


def _panel(rng, *, keyed):
    customers = int(rng.integers(60, 500))
    sizes = rng.poisson(rng.uniform(2, 11), customers) + 1
    who = np.append(
        rng.permutation(np.repeat(np.arange(customers), sizes)), customers + np.arange(NEW_ROWS)
    )
    traits, own = columns(rng, customers + NEW_ROWS, "trait")
    made, signal = columns(rng, len(who), most=4)
    signal = rng.uniform(0.3, 1.2) * signal
    if not keyed or rng.random() < 0.5:
        made |= {name: values[who] for name, values in traits.items()}
        signal += rng.uniform(0.3, 1.2) * own[who]
    if keyed:
        numbers = rng.permutation(90_000)[who] + 10_000
        name, keys = [
            ("customer_id", np.char.add("C", numbers.astype(str))),
            ("customer", numbers),
            ("contact", np.char.add(np.char.add("u", numbers.astype(str)), "@example.org")),
        ][rng.integers(3)]
        made[name] = keys
    habit = rng.logistic(size=customers + NEW_ROWS)[who]
    if rng.random() < 0.25:
        return split(made, outcome(rng, own[who], habit), sizes.sum())
    return split(made, outcome(rng, signal + rng.uniform(0.4, 1.3) * habit), sizes.sum())


def panel_with_a_key(seed):
    """Several rows for each customer, who has a habit that no column shows. New rows are new."""
    return _panel(np.random.default_rng([seed, 1]), keyed=True)


def panel_without_a_key(seed):
    """The same, where only a customer's constant traits tell whose row it is."""
    return _panel(np.random.default_rng([seed, 2]), keyed=False)


def near_copies(seed):
    """Rows entered several times, with a little noise or with one cell changed."""
    rng = np.random.default_rng([seed, 3])
    originals = int(rng.integers(150, 900))
    copies = 1 + rng.integers(1, 5, originals) * (rng.random(originals) < rng.uniform(0.4, 1))
    source = np.append(
        rng.permutation(np.repeat(np.arange(originals), copies)), originals + np.arange(NEW_ROWS)
    )
    made, signal = columns(rng, originals + NEW_ROWS)
    made |= {f"z{place}": rng.normal(size=len(signal)).round(3) for place in range(2)}
    y = outcome(rng, rng.uniform(0.5, 1.5) * signal)[source]
    made = {name: values[source] for name, values in made.items()}
    fine = [
        name for name, values in made.items() if values.dtype.kind == "f" and (values % 1).any()
    ]
    jitter, changed = rng.choice([0, 0.002, 0.02]), rng.choice(fine, len(y))
    for name in fine:
        values = made[name]
        moved = values + jitter * values.std() * rng.normal(size=len(y))
        if not jitter:
            moved = np.where(changed == name, values * rng.uniform(0.9, 1.1, len(y)), values)
        made[name] = moved.round(4)
    return split(made, y, copies.sum())


def trends_and_steps(seed):
    """The level drifts, steps or wanders, and may have seasons. New rows are the next stretch."""
    rng = np.random.default_rng([seed, 4])
    rows, span = int(rng.integers(600, 4_000)), int(rng.choice([120, 365, 730, 1_200]))
    ahead = int(span * rng.uniform(0.05, 0.25))
    day = np.append(rng.integers(span, size=rows), span + rng.integers(ahead, size=NEW_ROWS))
    size, days = rng.uniform(1, 5) * rng.choice([-1, 1]), np.arange(span + ahead)
    level = [
        size * days / span,
        size * (days > rng.uniform(0.2, 0.95) * span),
        size * np.cumsum(rng.normal(size=len(days))) / span**0.5 / 2,
    ][rng.choice(3, p=[0.45, 0.35, 0.2])]
    level = level - level[:span].mean()
    level += rng.choice([0, 0.7]) * np.sin(2 * np.pi * days / 365.25 + rng.uniform(0, 6))
    level += rng.choice([0, 0.5]) * (days % 7 > 4)
    made, signal = columns(rng, len(day))
    made["date"] = np.datetime64("2020-01-01") + rng.integers(365) + day
    return split(made, outcome(rng, 1.2 * signal + level[day]), rows)


def leaks(seed):
    """A column is filled in after the outcome. In new rows the outcome has not yet happened."""
    rng = np.random.default_rng([seed, 5])
    rows = int(rng.integers(400, 3_000))
    made, signal = columns(rng, rows + NEW_ROWS)
    y = (rng.uniform(0.8, 1.6) * signal + rng.logistic(size=len(signal)) > 1).astype(int)
    known = y.astype(bool) & (np.arange(len(y)) < rows)
    most = known & (rng.random(len(y)) < rng.uniform(0.6, 1))
    words = [" ".join(own) for own in rng.choice(WORDS, (len(y), 5))]
    tags = ["|".join(own) for own in rng.choice(WORDS, (len(y), 3))]
    made["later"] = [
        np.char.add(np.where(most, "Account closed after ", "Account open after "), words),
        np.char.add(tags, np.where(most, "|refund", "")),
        np.where(most, rng.choice(WORDS, len(y)), ""),
        np.where(most, rng.lognormal(5, 1, len(y)).round(2), 0),
        np.where(known, rng.choice(["lost", "sued"], len(y)), "current"),
    ][rng.integers(5)]
    return split(made, y, rows)


def heavy_tails(seed):
    """Amounts with a few very large values: skewed, wild on both sides, or mostly zero."""
    rng = np.random.default_rng([seed, 6])
    rows = int(rng.integers(400, 4_000))
    made, signal = columns(rng, rows + 5 * NEW_ROWS)
    count = len(signal)
    y = [
        np.exp(5 + 0.7 * signal + rng.normal(0, rng.uniform(0.8, 1.7), count)),
        np.exp(5 + 0.5 * signal) * (1 + rng.pareto(rng.uniform(2.1, 4), count)),
        100 + 20 * signal + 15 * rng.standard_t(rng.uniform(2.3, 5), count),
        (signal + rng.logistic(size=count) > 2) * rng.lognormal(7, rng.uniform(0.7, 1.4), count),
    ][rng.integers(4)]
    return split(made, y.round(2), rows)


KINDS = {
    make.__name__: make
    for make in (
        *(independent, panel_with_a_key, panel_without_a_key, near_copies),
        *(trends_and_steps, leaks, heavy_tails),
    )
}
