import numpy as np
import polars as pl
import pytest

from tabmill.core.duplicates import find_duplicates, find_first_rows, number_groups


@pytest.mark.parametrize("rows", [0, 50, 30_000])
@pytest.mark.parametrize("levels", [3, 200, 10**9])
def test_every_shortcut_finds_what_comparing_whole_rows_does(rows, levels):
    rng = np.random.default_rng(0)
    cells = rng.integers(levels, size=(rows, 3))
    cells[rng.integers(rows or 1, size=rows // 20)] = cells[: rows // 20]
    columns = [
        pl.Series("^a$", cells[:, 0]).cast(pl.String),
        pl.Series("*", np.where(cells[:, 1] % 3, cells[:, 1], np.nan), nan_to_null=True),
        pl.Series("*", cells[:, 2] % 200),
    ]
    seen = {}
    first = [seen.setdefault(row, at) for at, row in enumerate(zip(*columns, strict=True))]
    assert find_first_rows(columns).tolist() == first
    assert find_duplicates(columns).tolist() == [own != at for at, own in enumerate(first)]


def test_groups_are_numbered_in_order_of_appearance():
    first = find_first_rows([pl.Series(["z", "z", None, "a", None, "z"])])
    assert number_groups(first).tolist() == [0, 0, 1, 2, 1, 0]
