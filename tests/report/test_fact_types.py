"""The declared types hold all that is saved and shown. Converting drops any key that they lack."""

import json
import math
import re

import msgspec
import polars as pl
import pytest
from awkward import AWKWARD_TABLES
from messy import labelled
from saved import NAMES, opened

import tabmill
from tabmill.facts.model import ModelFacts, Subgroup
from tabmill.facts.profile import ProfileFacts
from tabmill.facts.scores import Evaluation
from tabmill.facts.summary import Summary, SummaryExtras
from tabmill.facts.values import plain
from tabmill.search.result import Details

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

TASKS = ["binary", "multiclass", "regression"]


def assert_declared(data, declared):
    assert msgspec.to_builtins(msgspec.convert(data, declared)) == data


def assert_documents_declared(model):
    assert_declared(json.loads(model.bundle.documents["summary"]), Summary)
    assert_declared(json.loads(model.bundle.documents["facts"]), ModelFacts)


@pytest.mark.parametrize("name", NAMES)
def test_a_file_of_an_earlier_version_gives_its_whole_report(name, tmp_path):
    model = opened(name)
    assert_documents_declared(model)
    model.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    sections = set(re.findall(r'<section id="(\w+)"', page))
    assert {"quality", "subgroups", "importance", "effects", "preparation"} <= sections
    assert ('"name":"backtest"' in page) == ("history" in model.summary)


@pytest.mark.parametrize("task", TASKS)
def test_a_new_model_and_its_evaluation(task):
    frame = labelled(task).select("amount", "home", "opened", "y")
    model = tabmill.train(frame, "y", learners=["linear"], folds=2)
    assert_documents_declared(model)
    assert_declared(model.evaluate(frame), Evaluation)


def test_the_summary_declares_every_detail_of_the_search():
    assert set(Details.__struct_fields__) <= SummaryExtras.__optional_keys__


def test_a_mean_that_is_not_finite_is_saved_as_null_and_an_absent_one_not_at_all():
    groups = plain([Subgroup("a", 20, math.nan), Subgroup("b", 20, 0.5, math.inf, 2.0)])
    assert msgspec.to_builtins(groups) == [
        {"group": "a", "rows": 20, "score": None},
        {"group": "b", "rows": 20, "score": 0.5, "actual": None, "predicted": 2.0},
    ]


@pytest.mark.parametrize("task", TASKS)
def test_a_profile_against_a_target_and_another_table(task):
    frame = labelled(task)
    other = frame.with_columns(home=pl.lit("boat"))
    assert_declared(tabmill.profile(frame, "y", against=other).facts, ProfileFacts)


@pytest.mark.parametrize("name", AWKWARD_TABLES)
def test_an_awkward_profile(name):
    assert_declared(tabmill.profile(AWKWARD_TABLES[name]).facts, ProfileFacts)
