"""The steps' docstrings, from which the reference is built."""

import ast
import doctest
import inspect
from dataclasses import fields
from itertools import pairwise

import polars as pl
import pytest

from tabmill import steps

PUBLIC = [getattr(steps, name) for name in steps.__all__]
STEPS = [step for step in PUBLIC if inspect.isclass(step) and issubclass(step, steps.Step)]

every_step = pytest.mark.parametrize("step", STEPS, ids=lambda step: step.__name__)


@every_step
def test_it_has_an_example_that_gives_what_it_shows(step):
    text = inspect.cleandoc(step.__doc__)
    assert "\n\nExamples\n--------\n>>> " in text
    names = {"pl": pl, "steps": steps, "__name__": __name__}
    test = doctest.DocTestParser().get_doctest(text, names, step.__name__, None, None)
    assert any(example.want for example in test.examples)
    report = []
    assert not doctest.DocTestRunner(verbose=False).run(test, out=report.append).failed, report


def documented_attributes(owner):
    body = ast.parse(inspect.getsource(owner)).body[0].body
    return {
        statement.target.id
        for statement, following in pairwise(body)
        if isinstance(statement, ast.AnnAssign) and isinstance(following, ast.Expr)
    }


@every_step
def test_each_parameter_has_a_docstring(step):
    owners = [owner for owner in step.__mro__ if issubclass(owner, steps.Step)]
    documented = set().union(*map(documented_attributes, owners))
    assert {field.name for field in fields(step)} <= documented
