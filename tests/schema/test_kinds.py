import numpy as np
import polars as pl
import pytest
from columns import cleaned_column, column_file, read_column

import tabmill
from tabmill.schema.clean import clean
from tabmill.schema.output_types import to_output_types
from tabmill.schema.redundancy import find_uninformative, repeated_rows
from tabmill.tables.load import load_cells

RNG = np.random.default_rng(0)
ROWS = 1000
WORDS = [f"{a}{b}{c}" for a in ("ka", "lo", "mi", "ru") for b in "bdgmnpst" for c in "aeiou"]


def phrases(words, joiner=" ", vocabulary=WORDS):
    return [joiner.join(RNG.choice(vocabulary, words, replace=False)) for _ in range(ROWS)]


def skewed(levels):
    weights = 1 / np.arange(1, len(levels) + 1)
    return RNG.choice(levels, ROWS, p=weights / weights.sum())


def test_leading_zeros_make_a_code(tmp_path):
    assert read_column(tmp_path, ["00731", "731"], "zip") == ["00731", "731"]
    assert read_column(tmp_path, ["00731", "731", "NA"]) == ["00731", "731", None]


def test_long_integers_stay_distinct(tmp_path):
    cells = ["9007199254740993", "", "9007199254740992"]
    for name in ("id", "x"):
        assert read_column(tmp_path, cells, name) == [9007199254740993, None, 9007199254740992]


def test_na_and_none_are_levels_among_words(tmp_path):
    assert read_column(tmp_path, ["NA", "EU", "APAC", ""]) == ["NA", "EU", "APAC", None]
    assert read_column(tmp_path, ["None", "Matte", " ", "?"]) == ["None", "Matte", None, None]


@pytest.mark.parametrize(
    ("cells", "level"),
    [
        (["free   ", "Free", "free.", "free"], "free"),
        (["New York", "New York", "new-york", "NEW  YORK", "New\xa0York"], "New York"),
        (["café", "café", "cafe\u0301", "ＣＡＦÉ"], "café"),
        (["O'Neil", "O'Neil", "O’Neil", '"O\'Neil"'], "O'Neil"),
        (["US", "US", "U.S.", "us"], "US"),
        (["G", "G", "G", "good"], "good"),
        (["Yes", "Yes", "Y", "Y", "Y", "yes", "TRUE"], "Yes"),
    ],
)
def test_spellings_of_one_level_merge(tmp_path, cells, level):
    assert read_column(tmp_path, cells) == [level] * len(cells)


@pytest.mark.parametrize(
    "levels",
    [
        ["A+", "A-", "A"],
        ["C", "C++", "C#"],
        ["<5", ">5", "5 or so"],
        ["v1.5", "v15", "1.5", "15"],
        ["AA", "Aa", "aa"],
        ["*", "**", "-", "+"],
        ["A", "B", "C", "Absent"],
        ["M", "F", "Missing"],
        ["A", "AAA"],
        ["S", "Small", "Smart"],
    ],
)
def test_what_carries_meaning_stays_apart(tmp_path, levels):
    assert read_column(tmp_path, levels * 3) == levels * 3


def test_merging_can_be_turned_off(tmp_path):
    assert read_column(tmp_path, ["mW", "MW ", "MW"], merge=False) == ["mW", "MW", "MW"]


def test_true_and_false_are_booleans_and_yes_and_no_keep_their_spelling(tmp_path):
    assert read_column(tmp_path, ["TRUE", "false", " True", "NA"]) == [True, False, True, None]
    assert read_column(tmp_path, ["Yes", "No", "N", "NA"]) == ["Yes", "No", "No", None]


def test_tag_lists_get_one_separator(tmp_path):
    cells = ["tea, jam", "jam,bread", "bread , tea", "tea", "['jam', 'tea']"]
    assert read_column(tmp_path, cells) == ["tea|jam", "jam|bread", "bread|tea", "tea", "jam|tea"]


KINDS = {
    "a running number": ("x", np.arange(ROWS), "identifier"),
    "a sample of one, with repeats": (
        "x",
        [*RNG.permutation(ROWS)[:700], *range(40)],
        "identifier",
    ),
    "a named id": ("customerID", RNG.integers(0, 10**6, ROWS), "identifier"),
    "distinct codes": ("x", [f"{n:x}-Q" for n in RNG.integers(10**9, size=ROWS)], "identifier"),
    "links": ("x", [f"https://example.org/{n % 700}" for n in range(ROWS)], "identifier"),
    "distinct prices": ("x", RNG.permutation(10**6)[:ROWS], "number"),
    "a run of years": ("year", np.arange(1900, 2000), "number"),
    "list prices": ("x", skewed(np.arange(10, 200) * 1000 - 1), "number"),
    "a measurement": ("x", RNG.normal(40_000, 15, ROWS).round(), "number"),
    "a word that ends in id": ("paid", RNG.integers(0, 10**6, ROWS), "number"),
    "a count of code": ("lines_of_code", RNG.integers(0, 90, ROWS), "number"),
    "a key that repeats": ("manager_id", RNG.integers(0, 40, ROWS), "code"),
    "rare postcodes": ("zip", RNG.integers(10_000, 99_999, ROWS), "code"),
    "unnamed codes": ("x", skewed(RNG.integers(100_000, 300_000, 80)), "code"),
    "people": (
        "x",
        [f"{a.title()}, Mr. {b}" for a, b in zip(phrases(1), phrases(2), strict=True)],
        "text",
    ),
    "prose": ("x", phrases(12), "text"),
    "towns": (
        "x",
        skewed([f"{town}, {'TX' if town < 'l' else 'OH'}" for town in WORDS]),
        "category",
    ),
    "income bands": ("x", ["$0 - $24,999", "$25,000 - $49,999", "$50,000+"] * 9, "category"),
    "tags with bars": ("x", phrases(3, "|"), "tags"),
    "tags with semicolons": ("x", phrases(3, "; ", WORDS[:12]), "tags"),
    "compact dates": ("x", [20210101 + 100 * m + d for m in range(9) for d in range(9)], "date"),
}


@pytest.mark.parametrize(("name", "cells", "kind"), KINDS.values(), ids=KINDS)
def test_kinds_are_the_same_from_a_file_and_a_frame(tmp_path, name, cells, kind):
    cells = np.asarray(cells).tolist()
    assert cleaned_column(tmp_path, cells, name).kinds[name] == kind
    assert clean(load_cells(pl.DataFrame({name: cells}))).kinds[name] == kind


def test_the_plan_holds_no_identifier_or_prose():
    frame = pl.DataFrame({"id": [f"secret{n}" for n in range(ROWS)], "x": phrases(12)})
    saved = repr(clean(load_cells(frame)).reading.ops)
    assert "secret" not in saved and frame["x"][0] not in saved


def test_names_that_look_like_patterns_are_kept():
    names = ["size [cm]", "age<30", "a b", "a_b", "*", "^a$"]
    frame = pl.DataFrame({name: [f"${place}", "$9"] for place, name in enumerate(names)})
    assert tabmill.read(frame).to_dicts()[0] == {name: names.index(name) for name in names}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"colur": {"kind": "text"}}, 'no column "colur". Closest: "colour"'),
        ({"colour": {"kind": "date"}}, 'read as a date: row 2 holds "red"'),
        ({"colour": {"format": "dd/mm"}}, 'The format "dd/mm" does not fit "colour"'),
        ({"colour": {"format": "%d/%d"}}, 'The format "%d/%d" does not fit "colour"'),
    ],
)
def test_a_rule_that_does_not_fit_is_refused(tmp_path, columns, message):
    with pytest.raises(tabmill.InputError, match=message):
        tabmill.read(column_file(tmp_path, ["red", "blue"], "colour"), columns=columns)


def test_wide_types_do_not_depend_on_the_batch():
    first = clean(load_cells(pl.DataFrame({"x": ["1", "2"], "day": ["2021-04-03"] * 2})))
    later = pl.DataFrame({"x": ["1.5"], "day": ["2021-04-03 10:00"]})
    assert to_output_types(first).dtypes == [pl.Int64, pl.Date]
    second = to_output_types(clean(load_cells(later), like=first.reading), narrow=False)
    assert second.schema == to_output_types(first, narrow=False).schema


def test_columns_that_add_nothing_are_named_with_their_reason():
    levels, numbers = RNG.integers(0, 3, ROWS), RNG.normal(size=ROWS)
    frame = pl.DataFrame(
        {
            "id": np.arange(ROWS),
            "empty": [None] * ROWS,
            "same": ["US", "us "] * (ROWS // 2),
            "stray": np.arange(ROWS) == 5,
            "rare": np.arange(ROWS) % 100 == 0,
            "dept": np.array(["PO", "FI", "HE"])[levels],
            "department": np.array(["Police", "Fire", "Health"])[levels],
            "x": numbers,
            "x_again": numbers,
            "x_but_the_last": np.append(numbers[:-1], 0),
        }
    )
    cleaned = clean(load_cells(frame))
    assert find_uninformative(cleaned.table, cleaned.kinds) == {
        "id": "an identifier",
        "empty": "empty",
        "same": "constant",
        "stray": "constant but for 1 row",
        "dept": 'a copy of "department"',
        "x_again": 'a copy of "x"',
    }


def test_only_rows_repeated_with_their_identifier_are_repeats():
    frame = pl.DataFrame(
        {
            "id": ["1", "2", "1", "2", "3", "4", "5", None, None],
            "paid": ["$5", "6", "5", "7", "5", "5", "5", "5", "5"],
        }
    )
    cleaned = clean(load_cells(frame))
    assert np.flatnonzero(repeated_rows(cleaned.table, cleaned.kinds)).tolist() == [2]
    assert not repeated_rows(cleaned.table.select(["paid"]), cleaned.kinds).any()
