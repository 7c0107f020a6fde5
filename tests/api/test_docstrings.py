"""Runs the examples in docstrings, with the names that the API reference sets up."""

import doctest
import inspect
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

import tabmill
from tabmill import api, ranges, selectors, steps

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/api.md").read_text("utf-8")
MODULES = [
    "api",
    "core.errors",
    "demo",
    "estimators",
    "model",
    "options",
    "ranges",
    "recipe.foreign",
    "recipe.recipe",
    "selectors",
    "serve.app",
    "steps.machinery.base",
    "steps.machinery.learned",
    "steps.machinery.training",
]
NAMES = [name for name in tabmill.__all__ if not inspect.ismodule(getattr(tabmill, name))]
FUNCTIONS = [
    value
    for owner in (api, ranges, selectors, tabmill.Model)
    for name, value in vars(owner).items()
    if inspect.isfunction(value)
    and not name.startswith("_")
    and value.__module__ == inspect.getmodule(owner).__name__
]


@pytest.fixture(scope="module")
def names():
    found = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], found)
    return found


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_run(module, names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = doctest.testmod(import_module(f"tabmill.{module}"), globs=dict(names), verbose=False)
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("name", NAMES)
def test_a_public_name_has_an_example_and_is_in_the_reference(name):
    assert ">>> " in getattr(tabmill, name).__doc__
    assert f"::: tabmill.{name}\n" in PAGE


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__qualname__)
def test_every_parameter_is_described(function):
    text = inspect.getdoc(function)
    headings = re.findall(r"^\**(\w+(?:, \w+)*)\n    \S", text, re.MULTILINE)
    described = {name for heading in headings for name in heading.split(", ")}
    assert set(inspect.signature(function).parameters) - {"self"} <= described
    assert ">>> " in text


def test_the_reference_lists_every_step_with_inherited_parameters():
    hook = runpy.run_path(str(ROOT / "scripts/step_reference.py"))
    page = hook["on_page_markdown"](PAGE)
    assert [name for name in steps.__all__ if f"::: tabmill.steps.{name}\n" not in page] == []
    assert re.search(r"steps\.Oversample\n.*\n.*'ratio'", page)
