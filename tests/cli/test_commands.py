import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest
from examples import loans

import tabmill
from tabmill.cli import main

COMMAND = [sys.executable, "-m", "tabmill"]
TRAIN = ["train", "loans.csv", "--target", "risk", "--learners", "linear", "--folds", "3"]


@pytest.fixture(scope="module")
def model_bytes(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.tabmill"
    tabmill.train(loans(), target="risk", learners="linear", folds=3).save(path)
    return path.read_bytes()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, model_bytes):
    monkeypatch.chdir(tmp_path)
    loans().write_csv("loans.csv")
    loans(30, seed=1).drop("risk").write_csv("new.csv")
    Path("m.tabmill").write_bytes(model_bytes)


def test_the_demo_runs_the_main_job(capsys):
    assert main(["demo"]) == 0
    shown = capsys.readouterr().out
    for words in (
        '"Reminders sent" alone predicts',
        '"Loan ID"',
        "baseline 0.500",
        "tabmill predict",
    ):
        assert words in shown
    assert "\x1b" not in shown
    scored = pl.read_csv("tabmill-demo/scored.csv")
    assert set(scored["prediction"]) == {"Default", "Repaid"}
    assert 0.73 < tabmill.load("tabmill-demo/risk.tabmill").summary["score"] < 0.85


def test_json_is_alone_on_standard_output_and_inspect_repeats_it(capsys):
    assert main([*TRAIN, "-o", "out.tabmill", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert main(["inspect", "out.tabmill", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == summary == tabmill.load("out.tabmill").summary


def test_a_model_without_a_name_replaces_no_file():
    Path("loans.tabmill").write_text("mine")
    assert main(TRAIN) == 0
    assert Path("loans.tabmill").read_text() == "mine"
    assert tabmill.load("loans-2.tabmill").summary["target"] == "risk"


def test_the_command_line_wins_over_the_config(capsys):
    Path("c.toml").write_text(
        'target = "risk"\nmetric = "brier"\nlearners = ["lda"]\ndrop = ["age"]\n'
        '[[recipe]]\nstep = "Derive"\nformulas = { half = "amount / 2" }\n'
    )
    assert main(["train", "loans.csv", "--config", "c.toml", "--metric", "f1", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["metric"], summary["columns"]["age"]["used"]) == ("f1", False)


def test_predict_keeps_the_cells_and_renames_its_own_columns():
    Path("odd.csv").write_text('amount,age,home,noise,notes\n"$1,200",old,own,0.50,call back\n')
    assert main(["predict", "m.tabmill", "odd.csv", "-o", "out.csv"]) == 0
    (row,) = pl.read_csv("out.csv", infer_schema=False).to_dicts()
    assert list(row.values())[:5] == ["$1,200", "old", "own", "0.50", "call back"]
    assert list(row)[5:] == ["prediction", "probability_bad", "probability_good", "tabmill_notes"]
    assert '"old"' in row["tabmill_notes"]


def test_standard_input_to_standard_output():
    done = subprocess.run(
        [*COMMAND, "predict", "m.tabmill", "-"],
        input=Path("new.csv").read_bytes(),
        capture_output=True,
        check=True,
    )
    expected = tabmill.load("m.tabmill").predict("new.csv")
    assert pl.read_csv(done.stdout)["prediction"].to_list() == expected.tolist()


def test_evaluate_inspect_and_profile_print_their_facts(capsys):
    for command, words in (
        (["evaluate", "m.tabmill", "loans.csv"], "precision"),
        (["inspect", "m.tabmill"], "needed"),
        (["profile", "loans.csv", "--target", "risk"], "amount"),
    ):
        assert main(command) == 0
        assert words in capsys.readouterr().out


def test_clean_drops_only_rows_repeated_with_their_identifier(capsys):
    table = loans(50).with_row_index("loan_id", 1).with_columns(pl.format("${}", "amount"))
    pl.concat([table, table.head(3)]).rename({"literal": "amount"}, strict=False).write_csv("d.csv")
    assert main(["clean", "d.csv", "-o", "clean.parquet"]) == 0
    assert "Dropped 3 rows" in capsys.readouterr().err
    assert pl.read_parquet("clean.parquet")["amount"].to_list() == loans(50)["amount"].to_list()
    assert tabmill.read("d.csv").height == 53


def test_names_cannot_steer_the_terminal(capsys):
    loans().rename({"amount": "[red]a\x1b[2J[/]"}).write_csv("loans.csv")
    assert main(TRAIN) == 0
    assert "[red]a\\x1b[2J[/]" in capsys.readouterr().out


def newer_model():
    with zipfile.ZipFile("newer.tabmill", "w") as archive:
        archive.writestr("manifest.json", '{"format_version": 99}')


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train absent.csv --target risk -o m.tabmill", "absent.csv"),
        ("train empty.csv --target risk -o m.tabmill", "empty"),
        ("train loans.csv --target rsik -o m.tabmill", 'Closest: "risk"'),
        ("train loans.csv -o m.tabmill", "--target"),
        ("train loans.csv --target risk -o loans.csv", "also an input"),
        ("train loans.csv --target risk -o nowhere/m.tabmill", "nowhere"),
        ("train loans.csv --config loans.csv", "TOML"),
        ("predict m.tabmill short.csv -o old.csv", 'no column "amount"'),
        ("predict m.tabmill new.csv -o new.csv", "also an input"),
        ("predict m.tabmill", "Give the rows"),
        ("predict m.tabmill new.csv --interval 0.9", "for numbers"),
        ("predict cut.tabmill new.csv -o old.csv", "damaged"),
        ("predict newer.tabmill new.csv", "newer tabmill"),
        ("predict loans.csv new.csv", "not a tabmill model"),
        ("evaluate m.tabmill new.csv --against m.tabmill", "target is known"),
        ("inspect absent.tabmill", "absent.tabmill"),
    ],
)
def test_bad_input_gets_one_message_and_harms_no_file(command, words, capsys, model_bytes):
    Path("empty.csv").touch()
    Path("old.csv").write_text("earlier")
    Path("cut.tabmill").write_bytes(model_bytes[:-200])
    loans(30).drop("amount").write_csv("short.csv")
    newer_model()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(command.split()) == 2
    printed = capsys.readouterr()
    assert words in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
def test_a_full_disk_leaves_the_earlier_file_whole():
    Path("out.csv").write_text("earlier")
    limited = ["sh", "-c", 'ulimit -f 4; exec "$@"', "sh", *COMMAND]
    done = subprocess.run(
        [*limited, "predict", "m.tabmill", "loans.csv", "-o", "out.csv"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    assert Path("out.csv").read_text() == "earlier"
    assert len(list(Path().iterdir())) == 4


def test_help_and_scoring_import_no_more_than_they_need():
    script = """
import sys, contextlib, tabmill
from tabmill.cli import main
with contextlib.suppress(SystemExit):
    main(["--help"])
assert not {"polars", "numpy", "rich"} & set(sys.modules)
main(["predict", "m.tabmill", "new.csv", "--reasons", "1"])
heavy = {"sklearn", "optuna", "pandas", "lightgbm", "tabmill.search", "tabmill.steps"}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)
