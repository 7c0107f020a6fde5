"""What editors, `help` and type checkers see."""

import ast
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from examples import QUICK, houses

import tabmill
from tabmill import InputError, Model, steps
from tabmill.options import Options

ROOT = Path(__file__).parents[2]
READING = {"sheet", "header", "encoding", "query", "table"}
SCORING = ["predict", "predict_proba", "predict_table", "predict_tables", "explain", "evaluate"]
PROGRAM = """\
import tabmill
from tabmill import selectors, steps

reveal_type(steps.Impute)  # strategy: Literal
reveal_type(tabmill.train("a.csv", "y", folds=3, keep=["a"], task="binary"))  # Model
steps.Impute(["a"], strategy="mean").fit([[1]]).learned_.height
steps.Impute(selectors.numeric() - "id", strategy=tabmill.tune("mean", "median"))
tabmill.Recipe([tabmill.steps.Impute([0, 1])])[:1].transform([[1]])
steps.Impute(stratgy="mean")  # call-arg
steps.Impute(strategy="maen")  # arg-type
steps.Imput  # attr-defined
tabmill.foo  # attr-defined
tabmill.train("a.csv", "y", budjet=3)  # call-arg
tabmill.load("m").predict("a.csv", header="1")  # arg-type
"""


def parameters(function):
    return inspect.signature(function).parameters


def test_train_has_a_keyword_for_each_option():
    own = parameters(tabmill.train)
    assert set(own) == {"data", "config", *Options.__struct_fields__}
    # Any other default would override the config file.
    assert [name for name in own if own[name].default is not None] == ["data"]


@pytest.mark.parametrize("name", SCORING)
def test_scoring_methods_list_their_keywords(name):
    assert set(parameters(getattr(Model, name))) >= READING | {"related", "history"}


def test_keywords_win_over_the_config_and_none_is_not_given(tmp_path):
    config = tmp_path / "c.toml"
    config.write_text('target = "price"\nseed = 5\nfolds = 4')
    used = tabmill.train(houses(100), config=config, seed=None, **QUICK).summary["config"]
    assert (used["seed"], used["folds"]) == (5, 3)


@pytest.mark.parametrize("function", [tabmill.read, tabmill.profile, tabmill.train])
def test_a_misspelt_keyword_names_the_closest(function):
    assert set(parameters(function)) >= READING
    with pytest.raises(InputError, match=r'no option "shet"\. Closest: "sheet"'):
        function("a.xlsx", shet=1)


@pytest.mark.parametrize("package", [tabmill, steps])
def test_a_type_checker_sees_the_names_that_load_lazily(package):
    tree = ast.parse(inspect.getsource(package))
    block = next(node for node in tree.body if isinstance(node, ast.If))
    assert {alias.name for line in block.body for alias in line.names} == set(package.__all__)
    assert all(getattr(package, name) for name in package.__all__)


def test_mypy_checks_a_users_program(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    # Without the libraries' own types, this takes seconds and not a minute.
    command = [sys.executable, "-m", "mypy", "--no-site-packages", "--follow-imports=silent"]
    done = subprocess.run(
        [*command, "--ignore-missing-imports", "program.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(ROOT / "src")},
        capture_output=True,
        text=True,
    )
    said = dict(re.findall(r"^program\.py:(\d+): (?:error|note: Revealed)(.*)", done.stdout, re.M))
    lines = enumerate(PROGRAM.splitlines(), 1)
    expected = {str(number): line.split("# ")[1] for number, line in lines if "#" in line}
    assert said.keys() == expected.keys(), done.stdout + done.stderr
    assert all(expected[number] in said[number] for number in said), done.stdout
