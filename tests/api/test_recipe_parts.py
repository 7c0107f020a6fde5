"""A recipe is indexed as a scikit-learn pipeline is."""

import pickle

import numpy as np
import polars as pl
import pytest
from examples import loans
from polars.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tabmill import InputError, Recipe, steps

TABLE = loans(120)
X, Y = TABLE.drop("risk").with_columns(pl.col("age").replace(30, None)), TABLE["risk"]


def usual():
    return [steps.Impute(), steps.EncodeTarget(), steps.ScaleStandard(), steps.Impute()]


def test_the_parts_equal_those_of_a_pipeline():
    recipe = pickle.loads(pickle.dumps(Recipe(usual()).fit(X, Y)))
    pipeline = make_pipeline(*usual()).fit(X, Y)
    assert len(recipe) == len(list(recipe)) == 4
    for key in (0, -2, "encodetarget", "impute-2"):
        assert_frame_equal(recipe[key].learned_, pipeline[key].learned_)
    for cut in (1, 2, 3):
        assert_frame_equal(recipe[:cut].transform(X), pipeline[:cut].transform(X))
        assert list(recipe[cut:].named_steps) == list(pipeline[cut:].named_steps)
    assert_frame_equal(recipe.named_steps["impute-1"].transform(X), pipeline[0].transform(X))


@pytest.mark.parametrize("data", [X, X.to_pandas(), X.drop("home").to_numpy()], ids=type)
def test_any_two_halves_make_the_whole(data):
    inner = Recipe(
        [steps.Impute(), steps.EncodeOneHot([] if isinstance(data, np.ndarray) else None)]
    )
    recipe = Recipe([steps.Undersample(), inner, None, StandardScaler()])
    recipe.fit(data, Y)
    for cut in range(5):
        halves = recipe[cut:].transform(recipe[:cut].transform(data))
        np.testing.assert_allclose(halves, recipe.transform(data))
    assert recipe[1]["impute"].learned_.height == data.shape[1]
    assert recipe[2] is None
    assert "rows_after" in recipe[0].learned_.columns


def test_the_given_steps_stay_unfitted_and_a_changed_recipe_gives_them():
    given = usual()
    recipe = Recipe(given)
    assert recipe[0] is given[0]
    assert recipe.fit(X, Y)[0] is not given[0]
    assert recipe.set_params(**{"impute-1__strategy": "mode"})[0] is given[0]
    assert given[0].strategy == "mode"
    with pytest.raises(NotFittedError):
        recipe[:2].transform(X)


def test_a_part_that_does_not_exist():
    recipe = Recipe(usual())
    with pytest.raises(KeyError, match='Closest: "encodetarget"'):
        recipe["encode_target"]
    with pytest.raises(IndexError):
        recipe[4]
    with pytest.raises(InputError, match="in order"):
        recipe[::-1]
    assert Recipe([])
