import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from awkward import AWKWARD_TABLES
from rich.console import Console
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import tabmill


def column(values):
    (facts,) = tabmill.profile(pl.DataFrame({"x": values})).facts["columns"]
    return facts


def loans(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    amount = rng.lognormal(8, 0.5, rows).round()
    bad = rng.random(rows) < np.where(amount > 3000, 0.5, 0.1)
    return pl.DataFrame(
        {
            "amount": amount,
            "age": rng.normal(40, 9, rows).round(),
            "home": rng.choice(["own", "rent"], rows),
            "calls": bad * rng.integers(1, 6, rows),
            "risk": np.where(bad, "bad", "good"),
        }
    )


def kinds_of_problems(facts):
    return [(problem["kind"], problem["column"]) for problem in facts["problems"]]


def test_statistics_match_numpy_and_scipy():
    values = np.random.default_rng(0).lognormal(size=999)
    facts = column([*values.tolist(), None])
    lower, upper = np.quantile(values, [0.25, 0.75])
    expected = {
        "missing_share": 0.001,
        "mean": values.mean(),
        "median": np.median(values),
        "upper_quartile": upper,
        "deviation": values.std(ddof=1),
        "skew": stats.skew(values),
        "outliers": (values > upper + 1.5 * (upper - lower)).sum(),
    }
    assert {key: facts[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(8))
def test_a_histogram_counts_every_value_as_numpy_does(seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_t(2, 500) * 10.0 ** rng.integers(-8, 9)
    bins = column(values)["histogram"]
    edges = bins["start"] + bins["width"] * np.arange(len(bins["counts"]) + 1)
    assert bins["counts"] == np.histogram(values, edges)[0].tolist()
    assert sum(bins["counts"]) + bins["not_drawn"] == len(values)


def test_one_huge_value_does_not_flatten_a_histogram():
    bins = column([*np.linspace(0, 1, 200).tolist(), 1e15])["histogram"]
    assert bins["not_drawn"] == 1
    assert 10 < len(bins["counts"]) < 40
    assert max(bins["counts"]) < 20


def test_numbers_that_differ_by_rounding_are_one_bar():
    assert column([0.3, 0.30000000000000004] * 10)["levels"] == [{"level": "0.3", "rows": 20}]


def test_infinity_is_counted_and_not_drawn():
    facts = column([2.0, 5.0, np.inf])
    assert [level["level"] for level in facts["levels"]] == ["2", "5"]
    assert [(repair["kind"], repair["count"]) for repair in facts["repairs"]] == [("infinite", 1)]


def test_associations_match_scipy_for_every_mix_of_kinds():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 3, 3000)
    size = group + rng.normal(0, 0.3, 3000)
    falling = np.exp(-size + rng.normal(0, 0.2, 3000))
    colour = np.where(rng.random(3000) < 0.9, group, rng.integers(0, 3, 3000))
    frame = pl.DataFrame(
        {
            "group": np.array(["red", "green", "blue"])[group],
            "colour": np.array(["ant", "bee", "cat"])[colour],
            "size": size,
            "falling": np.where(np.arange(3000) < 2000, falling, np.nan),
            "noise": rng.normal(size=3000),
        }
    )
    pairs = tabmill.profile(frame).facts["associations"]["pairs"]
    found = {tuple(pair["columns"]): pair["value"] for pair in pairs}
    ranks = stats.rankdata(size)
    means = np.array([ranks[group == level].mean() for level in range(3)])
    crossed = stats.contingency.crosstab(group, colour).count
    expected = {
        ("size", "falling"): stats.spearmanr(size[:2000], falling[:2000]).statistic,
        ("group", "size"): means[group].std() / ranks.std(),
        ("group", "colour"): stats.contingency.association(crossed),
    }
    assert {pair: found[pair] for pair in expected} == pytest.approx(expected, abs=0.002)
    assert not any("noise" in pair for pair in found)


def test_many_levels_are_not_associated_by_chance():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({f"kind{i}": [f"k{k}" for k in rng.integers(0, 12, 40)] for i in range(9)})
    assert tabmill.profile(frame).facts["associations"]["pairs"] == []


def test_the_variance_curve_matches_scikit_learn():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 5)) @ rng.normal(size=(5, 5))
    kept = tabmill.profile(pl.DataFrame(values)).facts["pca"]["variance_kept"]
    expected = PCA().fit(scale(values)).explained_variance_ratio_.cumsum()
    assert kept == pytest.approx(expected, abs=1e-5)


def test_missing_values_by_row_and_together():
    values = np.random.default_rng(0).normal(size=(100, 4))
    values[:30, :2] = values[25:40, 2] = np.nan
    missing = tabmill.profile(pl.DataFrame(values, schema=list("abcd"))).facts["missing"]
    assert missing["together"] == [{"columns": ["a", "b"], "rows": 30}]
    assert {run["most"]: run["rows"] for run in missing["by_row"]} == {0: 60, 1: 10, 2: 25, 3: 5}


def test_a_leak_is_the_first_problem():
    frame = loans()
    facts = tabmill.profile(pl.concat([frame, frame.head(7)]), "Risk").facts
    assert kinds_of_problems(facts)[0] == ("leak", "calls")
    assert facts["repeated_rows"] == 7


def test_repeats_that_chance_explains_are_called_so():
    assert "chance" in str(tabmill.profile(loans().select("home", "risk")))
    assert "chance" not in str(tabmill.profile(pl.concat([loans(), loans().head(7)])))


def test_a_renamed_copy_of_the_target_is_a_leak():
    frame = loans().with_columns(calls=pl.col("risk").replace({"bad": "shut", "good": "open"}))
    assert tabmill.profile(frame, "risk").facts["target"]["leaks"] == ["calls"]


def test_each_column_against_the_target():
    frame = loans()
    target = tabmill.profile(frame, "risk").facts["target"]
    balance = {row["label"]: row["rows"] for row in target["classes"]}
    assert balance == dict(frame["risk"].value_counts().rows())
    groups = {row["column"]: row["groups"] for row in target["columns"]}
    rates = frame.group_by("home").agg((pl.col("risk") == "bad").mean())
    by_home = {group["group"]: group["means"][0] for group in groups["home"]}
    assert by_home == pytest.approx(dict(rates.rows()))
    assert groups["amount"][0]["means"][0] < 0.2 < 0.4 < groups["amount"][-1]["means"][0]


def test_a_fresh_file_without_its_target_is_represented():
    other = loans(seed=1).drop("risk").rename(str.upper)
    against = tabmill.profile(loans(), "risk", against=other).facts["against"]
    assert (against["represented"], against["shifted"]) == (True, [])


def test_a_shifted_file_is_not():
    other = loans(seed=1).with_columns(pl.col("age") + 12, home=pl.lit("boat")).drop("calls")
    facts = tabmill.profile(loans(), against=other).facts
    assert facts["against"]["represented"] is False
    assert kinds_of_problems(facts)[:3] == [("drift", name) for name in ("calls", "home", "age")]


def test_bad_input_names_its_cure(tmp_path):
    with pytest.raises(tabmill.InputError, match='Closest: "risk"'):
        tabmill.profile(loans(), "risks")
    with pytest.raises(tabmill.InputError, match="none of the columns"):
        tabmill.profile(loans(), against=pl.DataFrame({"other": [1, 2]}))
    with pytest.raises(tabmill.InputError, match=r"\.html or \.json"):
        tabmill.profile(loans()).save(tmp_path / "profile.pdf")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", AWKWARD_TABLES)
def test_every_view_of_an_awkward_table(name, tmp_path):
    frame = AWKWARD_TABLES[name]
    profile = tabmill.profile(frame, against=frame.reverse())
    profile.save(tmp_path / "facts.json")
    assert json.loads((tmp_path / "facts.json").read_bytes()) == profile.facts
    assert len(profile.facts["columns"]) == frame.width
    assert len(profile.html().encode()) < 3_000_000
    assert "<script" not in profile._repr_html_()
    assert "\x1b" not in str(profile)


def test_markup_stays_text_in_the_terminal():
    frame = pl.DataFrame({"[bold]x[/]": ["[/red]", ":smile:", "\x1b[2Jgone"] * 9})
    console = Console(force_terminal=True, width=200)
    with console.capture() as captured:
        console.print(tabmill.profile(frame))
    assert all(text in captured.get() for text in ("[bold]x[/]", "[/red]", ":smile:"))
    assert "\x1b[2J" not in captured.get()


def test_profiling_needs_no_training_library():
    script = """
import sys, tabmill
rows = [{"x": i % 7, "y": i % 2} for i in range(40)]
tabmill.profile(rows, "y", against=rows).html()
print(*{"sklearn", "optuna", "pandas", "plotly"}.intersection(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
