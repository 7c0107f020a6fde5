"""A direction holds for the delivered model, whatever the rows say."""

import numpy as np
import polars as pl
import pytest
from examples import flowers, logistic

import tabmill
from tabmill import InputError, Recipe, steps

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")
WAYS = {"up": 1, "down": -1}


def wavy(task, rows=900, seed=0):
    """The target rises and falls along both columns, and with their ratio, over time."""
    rng = np.random.default_rng(seed)
    up, down, other = rng.uniform(1, 9, (3, rows))
    shop, day = rng.integers(30, size=rows), rng.integers(400, size=rows)
    signal = 0.3 * (up - down) + np.sin(2 * up) + np.cos(2 * down) + np.sin(3 * up / other)
    signal += rng.normal(size=30)[shop] + (day - 200) / 150
    target = {
        "binary": rng.random(rows) < logistic(signal),
        "amount": np.exp(signal / 2 + rng.normal(0, 0.3, rows)),
        "count": rng.poisson(np.exp(signal / 3)),
    }[task]
    return pl.DataFrame(
        {
            "up": pl.Series(up).set(pl.Series(rng.random(rows) < 0.05), None),
            "down": down,
            "other": other,
            "shop": [f"s{number}" for number in shop],
            "date": np.datetime64("2023-01-01") + day,
            "y": target,
        }
    )


def worst_breach(model, table):
    values, rows = np.append(np.linspace(0, 10, 60), [50, 1e6]), table.drop("y").head(60)
    worst = 0.0
    for name, sign in WAYS.items():
        swept = rows.drop(name).join(
            pl.DataFrame({name: values}), how="cross", maintain_order="left_right"
        )
        scores = (
            model.predict_proba(swept)[:, 1] if model.summary["classes"] else model.predict(swept)
        )
        moves = sign * np.diff(scores.reshape(len(rows), -1))
        assert moves.max() > 0
        worst = min(worst, moves.min())
    return worst


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("binary", {}),
        ("amount", {}),
        ("count", {"learners": "all", "folds": 2}),
        ("amount", {"metric": "mae", "learners": "lightgbm,additive", "folds": 2}),
        ("binary", {"learners": "additive", "folds": 2, "balance": "weights"}),
        ("binary", {"learners": "scorecard", "folds": 2, "budget": 3}),
        (
            "binary",
            {"trials": 4, "folds": 2, "recipe": Recipe([steps.Impute(), steps.Interactions()])},
        ),
    ],
)
def test_no_row_breaches_a_direction(task, options):
    model = tabmill.train(wavy(task), "y", monotone=["up=up", "down=down"], **options)
    assert worst_breach(model, wavy(task, seed=1)) >= -1e-12


def test_without_the_option_the_same_rows_breach_it():
    model = tabmill.train(wavy("binary"), "y", learners="lightgbm", folds=2)
    assert worst_breach(model, wavy("binary", seed=1)) < -0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": {"shop": "up"}}, 'needs a number, and "shop" is a category'),
        ({"monotone": {"upp": "up"}}, 'no column "upp".*Closest: "up"'),
        ({"monotone": {"up": "rising"}}, "COLUMN=up or COLUMN=down"),
        ({"learners": "mlp"}, 'mlp cannot promise.*"lightgbm"'),
        ({"drop": "up"}, "given to both"),
        ({"recipe": [steps.Derive(formulas={"up": "0 - up"})]}, 'recipe changes "up"'),
    ],
)
def test_a_direction_that_cannot_hold_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        tabmill.train(wavy("binary", 200), "y", **{"monotone": {"up": "up"}, **options})


def test_several_classes_have_no_direction():
    table = flowers()
    with pytest.raises(InputError, match="several classes"):
        tabmill.train(table, "kind", monotone={table.columns[0]: "up"})
