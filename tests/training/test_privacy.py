"""A default model file can be handed to another team."""

import io
import re
import zipfile

import numpy as np
import polars as pl
import pytest
from examples import QUICK

import tabmill
from tabmill import Recipe, steps
from tabmill.learners.prototypes import GROUP_SIZE, Neighbourhoods

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

KEYS = {
    "email": lambda n: f"person{n}@example.org",
    "phone": lambda n: f"+1 (555) 01{n // 10:02}-{n:04}",
    "account": lambda n: f"AC-{7 * n:05}",
}


def contents(model, folder):
    """The file's text, and its arrays."""
    model.save(folder / "m.tabmill")
    texts, arrays = [], []
    with zipfile.ZipFile(folder / "m.tabmill") as archive:
        for name in archive.namelist():
            part = archive.read(name)
            if name.endswith(".npy"):
                arrays.append(np.load(io.BytesIO(part)))
            elif name.endswith(".arrow"):
                texts.append(pl.read_ipc(io.BytesIO(part)).write_json())
            else:
                texts.append(part.decode())
    return " ".join(texts), arrays


@pytest.mark.parametrize("effect", [0, 3])
@pytest.mark.parametrize("key", KEYS)
def test_no_key_is_in_the_file_and_a_known_one_still_counts(key, effect, tmp_path):
    rng = np.random.default_rng(0)
    who, x = rng.integers(100, 220, 1_200), rng.normal(size=1_200)
    y = x + effect * rng.normal(size=220)[who] + rng.normal(size=1_200)
    table = pl.DataFrame({"who": [KEYS[key](n) for n in who], "x": x, "y": y})
    model = tabmill.train(table, "y", learners=["linear", "lightgbm"])
    text, _ = contents(model, tmp_path)
    assert not [value for value in table["who"].unique() if value in text]
    shouted = model.predict_table(table.with_columns(pl.col("who").str.to_uppercase()))
    assert (shouted["prediction"] - table["y"]).std() < 1.3
    assert shouted["notes"].null_count() == len(table)


def test_no_level_or_word_that_one_row_has_is_in_the_file(tmp_path):
    rng = np.random.default_rng(0)
    jobs = [
        f"{level} {trade}" for level in ("head", "new", "old", "lead") for trade in "abcdefghij"
    ]
    job = [*rng.choice(jobs, 797), "royal astronomer", "lighthouse keeper", "harpsichord tuner"]
    town = ["Ultima Thule", *rng.choice(["York", "Bath", "Hull"], 799)]
    y = [len(a) + len(b) for a, b in zip(job, town, strict=True)] + rng.normal(size=800)
    table = pl.DataFrame({"job": job, "town": town, "y": y})
    model = tabmill.train(table, "y")
    text = contents(model, tmp_path)[0].lower()
    assert not [
        word for word in ("astronomer", "lighthouse", "harpsichord", "thule") if word in text
    ]
    notes = model.predict_table([table.row(0, named=True), {"job": job[0], "town": "Oz"}])["notes"]
    assert notes.is_null().to_list() == [True, False]


@pytest.mark.parametrize(
    ("options", "embeds"),
    [
        ({"learners": "svm"}, False),
        ({"recipe": Recipe([steps.EncodeNeighbours(prototypes=True)]), **QUICK}, False),
        ({"recipe": Recipe([steps.EncodeNeighbours()]), **QUICK}, True),
    ],
)
def test_only_a_step_that_is_asked_to_holds_rows_and_says_so(options, embeds, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 3))
    table = pl.DataFrame(x).with_columns(y=np.sin(2 * x[:, 0]) * x[:, 1] + rng.normal(0, 0.1, 500))
    model = tabmill.train(table, "y", **options)
    assert model.summary["score"] < 0.5
    assert ["targets" in line for line in model.summary["embedded"]] == [True] * embeds
    member = next(node for node in model.scorer.tree.walk() if hasattr(node, "predictor"))
    prepared = model.scorer.runner.features(*_read(model, table))[member]
    rows = prepared if options["learners"] == "svm" else x
    matrices = [a for a in contents(model, tmp_path)[1] if a.ndim == 2 and a.shape[1] == 3]
    nearest = min(np.abs(a[:, None] - rows).max(axis=2).min() for a in matrices)
    assert (nearest < 1e-4) == embeds


def _read(model, table):
    from tabmill.plan.context import Context
    from tabmill.plan.table import Table

    return model.scorer.reading.run(Table.of(table)), Context()


@pytest.mark.parametrize("seed", range(10))
def test_every_prototype_stands_for_enough_rows_of_one_class(seed):
    rng = np.random.default_rng(seed)
    points, strata = rng.integers(4, size=(200, 3)), rng.choice(4, 200, p=[0.6, 0.3, 0.09, 0.01])
    rows = np.flatnonzero(rng.random(200) < 0.7)
    groups = Neighbourhoods(points, strata).groups(rows)
    assert set(np.flatnonzero(groups >= 0)) <= set(rows)
    assert (groups >= 0).sum() > 0.8 * len(rows)
    assert np.bincount(groups[groups >= 0]).min() >= GROUP_SIZE
    assert all(len(set(strata[groups == group])) == 1 for group in range(groups.max() + 1))


CONTACTS = {
    "whole numbers": lambda n: 447_700_900_000 + 7_919 * n,
    "in a text": lambda n: f"please call 0770{7_919 * n:07} or write to user{n}q@example.org today",
    "among teams": lambda n: f"user{n}q@example.org" if n < 105 else f"team {'abcdefg'[n % 7]}",
}


@pytest.mark.parametrize("form", CONTACTS)
def test_no_contact_is_in_the_file_however_it_is_written(form, tmp_path):
    rng = np.random.default_rng(0)
    who, x = rng.integers(100, 220, 1_200), rng.normal(size=1_200)
    cells = [CONTACTS[form](n) for n in who]
    table = pl.DataFrame(
        {"contact": cells, "x": x, "y": x + (who % 7 < 3) + rng.normal(size=1_200)}
    )
    text, arrays = contents(tabmill.train(table, "y", learners=["linear", "lightgbm"]), tmp_path)
    secrets = {found for cell in cells for found in re.findall(r"\d{9,}|user\d+q", str(cell))}
    assert secrets
    assert not [secret for secret in secrets if secret in text]
    numbers = [float(secret) for secret in secrets if secret.isdigit()]
    assert not any(np.isin(numbers, array).any() for array in arrays)
