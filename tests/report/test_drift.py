from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tabmill.audit.drift import DriftCounter, build_reference, find_drift
from tabmill.kinds import Kind
from tabmill.plan.table import Table

KINDS = {
    "age": Kind.NUMBER,
    "claims": Kind.NUMBER,
    "member": Kind.BOOLEAN,
    "plan": Kind.CATEGORY,
    "shop": Kind.CATEGORY,
    "town": Kind.CODE,
    "joined": Kind.DATE,
    "comment": Kind.TEXT,
    "key": Kind.IDENTIFIER,
}


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    days = pl.Series(rng.integers(0, 900, rows)) * timedelta(days=1)
    return pl.DataFrame(
        {
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(40, 10, rows)),
            "claims": rng.poisson(0.1, rows).astype(float),
            "member": rng.random(rows) < 0.3,
            "plan": rng.choice(["basic", "plus", "gold"], rows, p=[0.7, 0.29, 0.01]),
            "shop": rng.integers(0, 300, rows).astype(str),
            "town": rng.zipf(1.2, rows).astype(str),
            "joined": days + datetime(2020, 1, 1),
            "comment": np.char.add("secret remark ", rng.integers(0, 3, rows).astype(str)),
            "key": np.char.add(f"secret{seed}-", np.arange(rows).astype(str)),
        },
        nan_to_null=True,
    )


def changes(before, after, importance=None, kinds=KINDS):
    return find_drift(build_reference(Table.of(before), kinds), Table.of(after), importance or {})


@pytest.mark.parametrize("trained", [40, 400, 20_000])
def test_a_fresh_sample_of_any_size_is_quiet(trained):
    for seed in range(4):
        known = build_reference(Table.of(customers(trained, seed)), KINDS)
        for rows in (0, 1, 5, 25, 300, 12_000):
            assert find_drift(known, Table.of(customers(rows, 100 + seed)), {}) == []


def test_a_thousand_unchanged_columns_are_quiet():
    rng = np.random.default_rng(0)
    before, after = (pl.DataFrame(rng.exponential(size=(100, 1000))) for _ in range(2))
    assert changes(before, after, kinds=dict.fromkeys(before.columns, Kind.NUMBER)) == []


def test_a_trifle_is_quiet_however_certain():
    after = customers(30_000, 1).with_columns(pl.col("age") + 1)
    assert changes(customers(30_000, 0), after) == []


def every(nth, column, value):
    chosen = pl.int_range(pl.len()) % nth == 0
    return pl.when(chosen).then(pl.lit(value)).otherwise(column).alias(column)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (pl.col("age") + 8, "of values are"),
        ((pl.col("age") - 40) * 3 + 40, "of values are"),
        (every(14, "age", 4000.0), "outside the training range"),
        (every(3, "age", None), "missing"),
        (every(3, "comment", None), "missing"),
        (every(3, "claims", 1.0), "against 10% in training"),
        (~pl.col("member"), "against"),
        (every(2, "plan", "gold"), "against"),
        (every(10, "plan", "trial"), "10% of values are new levels"),
        (every(5, "shop", "online"), "new levels"),
        (pl.col("joined") + timedelta(days=2000), "100% of values are after 2022-06-18"),
    ],
)
def test_each_kind_of_change_names_its_column_alone(change, words):
    (found,) = changes(customers(4000, 0), customers(1000, 1).with_columns(change))
    assert (found.kind, found.column) == ("drift", change.meta.output_name())
    assert words in found.message


def test_new_levels_are_shown_as_examples_only():
    (found,) = changes(customers(4000, 0), customers(500, 1).with_columns(plan=pl.lit("trial")))
    assert "trial" in str(found)
    assert "trial" not in found.message


def test_what_the_model_depends_on_comes_first():
    before = customers(2000, 0)
    after = customers(2000, 1).with_columns(pl.col("age") + 6, pl.col("claims") + 5)
    assert [found.column for found in changes(before, after)] == ["claims", "age"]
    ranked = changes(before, after, {"age": 0.2, "claims": 0.01})
    assert [found.column for found in ranked] == ["age", "claims"]


def test_a_file_in_pieces_is_judged_as_a_whole():
    known = build_reference(Table.of(customers(2000, 0)), KINDS)

    def in_pieces(frame):
        tally = DriftCounter(known)
        for piece in frame.iter_slices(15):
            tally.add(Table.of(piece))
        return find_drift(known, tally, {})

    assert in_pieces(customers(900, 1).sort("age")) == []
    shifted = customers(900, 1).with_columns(pl.col("age") + 8)
    assert in_pieces(shifted) == find_drift(known, Table.of(shifted), {}) != []


def test_the_reference_holds_no_text_identifier_or_rare_level():
    frame = customers(500, 0).with_columns(every(400, "plan", "secret plan"))
    assert "secret" not in repr(build_reference(Table.of(frame), KINDS))
