"""Columns that give the answer away, in whatever form a learner could find it."""

import numpy as np
import polars as pl
import pytest
from examples import QUICK, findings, flowers, houses, loans, logistic, messages

import tabmill

WORDS = ["fee", "late", "moved", "slow", "rate", "call", "branch", "app", "card", "form"]
TABLE = loans(1_500)
BAD = (TABLE["risk"] == "bad").to_numpy()


def chatter(rng, count, separator=" "):
    return [separator.join(words) for words in rng.choice(WORDS, (len(BAD), count))]


def most(rng):
    return BAD & (rng.random(len(BAD)) < 0.7)


LEAKS = {
    "a word": lambda rng: np.char.add(np.where(BAD, "written off ", "open "), chatter(rng, 7)),
    "a word in most": lambda rng: np.char.add(np.where(most(rng), "sued ", ""), chatter(rng, 7)),
    "a tag": lambda rng: np.char.add(chatter(rng, 3, "|"), np.where(BAD, "|bailiff", "")),
    "a reason for most": lambda rng: np.where(most(rng), rng.choice(WORDS, len(BAD)), ""),
    "an amount for most": lambda rng: most(rng) * rng.lognormal(5, 1, len(BAD)).round(2),
    "a date for the others": lambda rng: np.where(
        ~BAD & (rng.random(len(BAD)) < 0.93), "2020-01-05", ""
    ),
    "days beyond a limit": lambda rng: (
        rng.integers(90, size=len(BAD)) + 90 * (BAD & (rng.random(len(BAD)) < 0.9))
    ),
    "a prefix": lambda rng: np.char.add(
        np.where(BAD, "W", "A"), rng.integers(500, size=len(BAD)).astype(str)
    ),
}


def unused(model):
    return [name for name, facts in model.summary["columns"].items() if not facts["used"]]


@pytest.mark.parametrize("form", LEAKS)
def test_a_leak_is_named_and_left_out(form):
    table = TABLE.with_columns(after=LEAKS[form](np.random.default_rng(0)))
    model = tabmill.train(table, "risk", **QUICK)
    assert ([finding["column"] for finding in findings(model, "leak")], unused(model)) == (
        ["after"],
        ["after"],
    )
    assert model.summary["score"] < 0.85


def test_a_leak_in_a_related_table():
    rng, rows = np.random.default_rng(0), np.arange(len(BAD))
    loan = np.concatenate([rows, rng.choice(rows, 4 * len(rows)), rows[BAD]])
    event = [*rng.choice(WORDS, 5 * len(rows)), *["collection"] * BAD.sum()]
    events = tabmill.Related(pl.DataFrame({"loan": loan, "event": event}), "loan", "events")
    model = tabmill.train(TABLE.with_columns(loan=rows), "risk", related=[events], **QUICK)
    assert "events_event" in messages(model, "leak")
    assert model.summary["score"] < 0.87


def test_a_leak_of_one_class_among_three():
    table = flowers(900)
    thorns = (table["kind"] == "rose").to_numpy() * np.random.default_rng(0).uniform(1, 9, 900)
    model = tabmill.train(table.with_columns(thorns=thorns), "kind", **QUICK)
    assert unused(model) == ["thorns"]
    assert 'class "rose"' in messages(model, "leak")


def test_a_price_quoted_in_a_text():
    table = houses()
    note = pl.format("Sold by the agent for {} in the end", pl.col("price").round())
    assert unused(tabmill.train(table.with_columns(note=note), "price", **QUICK)) == ["note"]


def test_a_relabelled_target_goes_and_a_strong_honest_column_stays():
    rng = np.random.default_rng(0)
    test, other = rng.normal(size=(2, 2_000))
    y = rng.random(2_000) < logistic(9 * test)
    table = pl.DataFrame({"test": test, "other": other, "y": y, "ward": np.where(y, "B", "A")})
    model = tabmill.train(table, "y", **QUICK)
    assert unused(model) == ["ward"]
    assert 0.97 < model.summary["score"] < 0.995


def test_a_strong_column_and_a_value_that_only_rules_out_are_no_leaks():
    rng = np.random.default_rng(0)
    score, other, has_loan = *rng.normal(size=(2, 3_000)), rng.random(3_000) < 0.5
    y = has_loan & (rng.random(3_000) < logistic(4 * score + other - 1))
    table = pl.DataFrame({"score": score, "other": other, "has_loan": has_loan, "y": y})
    assert not findings(tabmill.train(table, "y", **QUICK), "leak")


@pytest.mark.parametrize(
    "formula",
    [
        pl.col("units") - pl.col("rate"),
        pl.col("units") * pl.col("rate"),
        pl.col("units") > pl.col("rate"),
    ],
)
def test_a_target_computed_from_two_columns_names_them(formula):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.lognormal(3, 0.5, (1_500, 4)).round(2), ["units", "rate", "a", "b"])
    said = messages(tabmill.train(table.with_columns(y=formula), "y", **QUICK), "leak")
    assert ('"units"' in said, '"rate"' in said, '"a"' in said) == (True, True, False)


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("turnover", 3 * 10**9, 8 * 10**9), ("time_on_phone", 1, 40_000), ("staff_no", 1, 90_000)],
)
def test_a_quantity_is_no_identifier(name, low, high):
    rng = np.random.default_rng(0)
    value = rng.integers(low, high, 1_000)
    table = pl.DataFrame({name: value, "account": rng.integers(2 * 10**9, 9 * 10**9, 1_000)})
    model = tabmill.train(
        table.with_columns(y=value / high + rng.normal(0, 0.3, 1_000)), "y", **QUICK
    )
    assert unused(model) == ["account"]
    lowest, highest = model.predict([{name: f"{low:,}"}, {name: high}])
    assert highest - lowest == pytest.approx(1 - low / high, abs=0.2)


def test_a_column_that_is_filled_only_where_an_amount_is_not_zero():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1_000)
    claimed = x + rng.normal(size=1_000) > 1
    kinds = [rng.choice(["fire", "theft"]) if own else None for own in claimed]
    table = pl.DataFrame({"x": x, "claim": kinds, "y": claimed * rng.lognormal(5, 1, 1_000)})
    assert not tabmill.train(table, "y", learners="linear").summary["columns"]["claim"]["used"]
    is_open = table.with_columns(claim=claimed)
    assert tabmill.train(is_open, "y", learners="linear").summary["columns"]["claim"]["used"]


def test_an_answer_that_tells_every_class_is_no_leak_though_it_is_sure_of_one():
    rng = np.random.default_rng(0)
    region, is_sure = rng.integers(5, size=1_500), rng.random(1_500) < 0.6
    answer = np.where(is_sure, region, rng.integers(1, 5, 1_500))
    names = np.array(["north", "south", "east", "west", "middle"])
    table = pl.DataFrame(
        {"answer": names[answer], "x": region + rng.normal(0, 3, 1_500), "y": names[region]}
    )
    assert not findings(tabmill.train(table, "y", learners="linear"), "leak")
