"""What the default search adds: formulas from residuals, and an allowance for more rows."""

import numpy as np
import polars as pl
import pytest

import tabmill
from tabmill.search.residual_features import FindFormulas


def measured(rows, seed, noise=0.05):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(rng.uniform(1, 9, (rows, 8)), list("abcdefgh"))
    signal = (3 * pl.col("c") / pl.col("f")).sin() + (pl.col("a") - pl.col("h")).sin()
    return table.with_columns(y=signal + rng.normal(0, noise, rows))


@pytest.mark.parametrize("seed", range(3))
def test_the_formulas_that_made_the_target_are_found_first(seed):
    table = measured(2000, seed)
    found = FindFormulas().fit_transform(table.drop("y"), table["y"])
    ranks = found["formula 1", "formula 2", "formula 3"].to_numpy().argsort(axis=0).argsort(axis=0)
    for truth in (table["c"] / table["f"], table["a"] - table["h"]):
        assert np.abs(np.corrcoef(truth.rank(), ranks.T)[0, 1:]).max() > 0.999


def test_the_score_allows_for_the_final_models_rows_unless_the_folds_were_given():
    table = measured(700, 0)
    summary = tabmill.train(table, "y").summary
    assert "sums, products and ratios" in summary["features"]
    assert summary["validation_score"] == summary["metrics"]["rmse"]
    assert 0.8**0.5 <= summary["score"] / summary["validation_score"] + 1e-9 < 1
    assert summary["interval"][0] < summary["score"] < summary["interval"][1]
    given = tabmill.train(table, "y", folds=2, budget=1).summary
    assert (given["score"], given.get("validation_score")) == (given["metrics"]["rmse"], None)
