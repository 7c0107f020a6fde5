"""Errors and warnings name keywords in Python, and flags on the command line."""

import inspect
import pickle

import polars as pl
import pytest
from examples import QUICK, houses
from sklearn.pipeline import make_pipeline

import tabmill
from tabmill import InputError, Model, Recipe, TabmillWarning, steps
from tabmill.cli import main
from tabmill.core.keywords import KEYWORDS, with_keywords

AMBIGUOUS = pl.DataFrame({"day": ["01/02/2021", "03/04/2022", "05/11/2020", "09/07/2021"]})


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("Otherwise, pass --task regression.", 'Otherwise, pass task="regression".'),
        ("Raise --budget for a better model.", "Raise budget= for a better model."),
        ("Leave --task out.", "Leave task= out."),
        ("Pass --query a SELECT statement.", "Pass query= a SELECT statement."),
        ("If so, pass --header 3.", "If so, pass header=3."),
        ('Or pass --keep "a b".', 'Or pass keep="a b".'),
        ('Or pass --keep "--drop".', 'Or pass keep="--drop".'),
        ("--max-latency cannot be 0. Give its -o.", "max_latency= cannot be 0. Give its output=."),
        ('pass --format "a=b=%d/%m".', 'pass columns={"a=b": {"format": "%d/%m"}}.'),
        ("pass --kind COLUMN=date.", 'pass columns={"COLUMN": {"kind": "date"}}.'),
        ("with --related FILE, or related=[...] in Python.", "with related=[...]."),
        ('"5" pipe" needs --time, as "b" does.', '"5" pipe" needs time=, as "b" does.'),
    ],
)
def test_flags_become_keywords(flags, keywords):
    assert with_keywords(flags) == keywords


@pytest.mark.parametrize(
    "message",
    [
        'There is no column "--keep". Closest: "pass --task regression".',
        'The cell "5" --keep it" cannot be read.',
        "Cannot read data/--keep/a.csv, --keep.csv or a--keep.",
        "Pass --verbose, --keeps or --output-table.",
        "Give the file that tabmill train wrote with -o.",
    ],
)
def test_names_cells_commands_and_other_flags_stay(message):
    assert with_keywords(message) == message


def test_the_known_options_are_the_public_keywords():
    functions = (tabmill.train, tabmill.read, tabmill.profile)
    functions += (Model.predict_tables, Model.evaluate, Model.export)
    names = {name for function in functions for name in inspect.signature(function).parameters}
    assert names - {"self", "data", "path"} == KEYWORDS


def test_an_error_has_both_spellings(capsys):
    with pytest.raises(InputError, match=r"^budget= cannot be") as caught:
        tabmill.train("a.csv", "y", budget=-1)
    copied = pickle.loads(pickle.dumps(caught.value))
    assert (str(copied), copied.message) == (str(caught.value), caught.value.message)
    assert main(["train", "a.csv", "--target", "y", "--budget", "-1"]) == 2
    assert "tabmill: --budget cannot be" in capsys.readouterr().err


def test_the_command_prints_a_warning_with_flags(tmp_path, capsys):
    tabmill.train(houses(100), "price", **QUICK).save(tmp_path / "m.tabmill")
    (tmp_path / "a.csv").write_text("Homes\n\n" + houses(5).write_csv())
    with pytest.warns(TabmillWarning, match="pass header="):
        tabmill.load(tmp_path / "m.tabmill").predict(tmp_path / "a.csv")
    assert main(["predict", str(tmp_path / "m.tabmill"), str(tmp_path / "a.csv")]) == 0
    assert "pass --header" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "keyword"),
    [
        (lambda: tabmill.read(AMBIGUOUS), "columns"),
        (lambda: make_pipeline(Recipe([steps.Clean()]), "passthrough").fit(AMBIGUOUS), "rules"),
    ],
)
def test_a_warning_carries_its_finding_and_points_at_the_call(call, keyword):
    with pytest.warns(TabmillWarning, match=keyword + '={"day": {"format": ') as caught:
        call()
    assert (caught[0].filename, caught[0].lineno) == (__file__, call.__code__.co_firstlineno)
    (finding,) = pickle.loads(pickle.dumps(caught[0].message)).findings
    assert (finding.kind, finding.column) == ("ambiguous_format", "day")
    assert "--format" in finding.message


def test_scoring_warns_once_at_the_call():
    model = tabmill.train(houses(100), "price", **QUICK)
    new = houses(100).with_columns(town=pl.lit("east"))
    for method in (model.predict, model.predict_table, model.explain):
        with pytest.warns(TabmillWarning) as caught:
            method(new)
        assert [warning.filename for warning in caught] == [__file__]
        assert {finding.kind for finding in caught[0].message.findings} == {"cells", "drift"}
