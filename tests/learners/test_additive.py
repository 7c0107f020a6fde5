"""An additive model finds the curves and the pair that made its rows, and draws itself whole."""

import numpy as np
import polars as pl
import pytest

import tabmill
from tabmill.report.terms import drawn_model


def made(rows, seed):
    rng = np.random.default_rng(seed)
    wave, left, right, idle = rng.uniform(-2, 2, (4, rows))
    town = rng.choice(["a", "b", "c"], rows)
    target = np.sin(2 * wave) + left * right + 2 * (town == "b") + rng.normal(0, 0.5, rows)
    columns = {"wave": wave, "left": left, "right": right, "idle": idle, "town": town}
    return pl.DataFrame({**columns, "y": target})


@pytest.fixture(scope="module")
def model():
    return tabmill.train(made(3000, 0), "y", learners="additive", folds=3)


def test_it_finds_the_pair_and_comes_near_the_noise(model):
    terms = drawn_model(model.scorer.tree).terms
    columns = [{side.column for side in term.sides} for term in terms[:3]]
    assert columns == [{"left", "right"}, {"town"}, {"wave"}]
    assert model.evaluate(made(2000, 1))["score"] < 0.55


def test_the_bands_hold_the_true_curve(model):
    terms = {
        term.sides[0].column: term
        for term in drawn_model(model.scorer.tree).terms
        if not term.sides[1:]
    }
    wave, town = terms["wave"], terms["town"]
    starts = np.array(wave.sides[0].labels[1:-1], float)
    truth = np.sin(starts[1:] + starts[:-1])
    values, errors = wave.values[1:-2, 0], wave.errors[1:-2, 0]
    assert np.mean(np.abs(values - truth) < 2 * errors) > 0.85
    assert errors.mean() < 0.08
    levels = dict(zip(town.sides[0].labels, town.values[:, 0], strict=True))
    assert levels["b"] - levels["a"] == pytest.approx(2, abs=0.1)


def test_without_pairs_a_reason_is_exactly_what_its_column_changes():
    settings = {"additive": {"pairs": 0}}
    model = tabmill.train(made(500, 0), "y", learners="additive", folds=2, settings=settings)
    rows = made(100, 1)
    moved = rows.with_columns(pl.col("wave").reverse())
    change = model.explain(moved) - model.explain(rows)
    np.testing.assert_allclose(
        change["wave"], model.predict(moved) - model.predict(rows), atol=1e-9
    )
    np.testing.assert_allclose(change.drop("wave"), 0, atol=1e-9)
