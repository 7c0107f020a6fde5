"""A small saved model of one number, `size`, for tests of what surrounds a prediction."""

import numpy as np
import polars as pl
import pytest

import tabmill
from tabmill.cli import main


def sizes(name="size"):
    random = np.random.default_rng(5)
    size = random.uniform(0, 20, 150).round(2)
    return pl.DataFrame({name: size, "y": size + random.normal(0, 4, 150) > 10})


@pytest.fixture(scope="session")
def predict(tmp_path_factory):
    """Runs `tabmill predict` with the model, and gives its exit status."""
    path = tmp_path_factory.mktemp("sizes") / "sizes.tabmill"
    tabmill.train(sizes(), target="y", learners="linear").save(path)

    def run(*arguments):
        return main(["predict", str(path), *map(str, arguments)])

    run.model = tabmill.load(path)
    return run
