"""Every op and predictor that exports gives, in each engine, what tabmill gives."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from exports import exported, hard_rows, largest_error, mixed_table
from postgres import postgres  # noqa: F401

import tabmill
from tabmill import Model, steps
from tabmill.export.lowering.ops import LOWERINGS
from tabmill.learners.predictors.dense import Linear
from tabmill.plan.ops.dates import ELAPSED, LOCAL_PARTS, SplitDate
from tabmill.plan.ops.fill import Fill
from tabmill.plan.plan import Plan
from tabmill.scoring.tree import Member

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

ENGINES = ["sqlite", "duckdb", "postgres", "onnx"]
NUMBERS, LEVELS = ["income", 'größe "cm"'], ["town", "plan"]
FORMULAS = [
    "income / debt",
    "sqrt(debt - 3) + log(debt - 2) + log10(debt) + log1p(debt - 4)",
    "(debt - 3) ** 0.5 + (debt - 3) ** -2 + exp(debt / 9)",
    "income // 7 + income % 3 + round(debt / 2) + ceil(debt / 3) + floor(-debt / 3)",
    "min(debt, income / 9000) + max(debt, 2) + abs(debt - 4) + sin(debt) * cos(debt)",
    "(debt > 3 and income <= 30000) or not debt != 2",
    "where(town == 'rent', debt, coalesce(income, 5) / 1000) + missing(town) + missing(debt)",
]
FEW = {"folds": 2, "portable": True}
SMALL = {
    "lightgbm": {"rounds": 25},
    "xgboost": {"rounds": 10},
    "mlp": {"epochs": 4, "units": 6, "members": 2},
    "random_forest": {"trees": 3},
    "extra_trees": {"trees": 2, "leaves": 2_000, "min_leaf": 1},
}


def options(*learners, **more):
    settings = {name: SMALL[name] for name in learners if name in SMALL}
    return {"learners": list(learners), "settings": settings, **FEW, **more}


MODELS = {
    "scorecard": ("risk", options("scorecard", monotone={"income": "down"})),
    "additive": ("risk", options("additive")),
    "additive classes": ("grade", options("additive")),
    "blend": ("risk", options("linear", "lightgbm", cost=[1, 5], positive="good")),
    "balanced": ("risk", options("lightgbm", balance="weights")),
    "segments": ("price", options("linear", segment="plan")),
    "boosted classes": ("grade", options("lightgbm", "xgboost")),
    "forest classes": ("grade", options("random_forest")),
    "deep forest": ("price", options("extra_trees")),
    "network": ("price", options("mlp")),
    "network classes": ("grade", options("mlp")),
    "kernel": ("risk", options("svm")),
    "bayes": ("grade", options("naive_bayes")),
    "counts": ("debt", options("lightgbm", task="regression")),
    "trend": ("sales", options("linear", time="opened")),
    "formulas": (
        "price",
        options(
            "linear", recipe=[steps.Derive(formulas={f"f{at}": f for at, f in enumerate(FORMULAS)})]
        ),
    ),
    "pairs": (
        "risk",
        options("lightgbm", recipe=[steps.DateParts(), steps.Interactions(kind="ratio")]),
    ),
    "numbers": (
        "price",
        options(
            "linear",
            recipe=[
                steps.TransformLog("debt"),
                steps.TransformLog("months", plus_one=False),
                steps.TransformPower(NUMBERS),
                steps.ClipOutliers(NUMBERS),
                steps.ProjectPCA(NUMBERS, components=2),
            ],
        ),
    ),
    "levels": (
        "risk",
        options(
            "linear",
            recipe=[
                steps.Impute(LEVELS),
                steps.GroupRare("plan", min_share=0.31),
                steps.Bin("income"),
                steps.GroupByClusters("town"),
                steps.Interactions(LEVELS, kind="cross"),
                steps.GroupStatistics("debt", by=LEVELS),
            ],
        ),
    ),
}


@cache
def trained(name):
    target, given = MODELS[name]
    others = [own for own in ("risk", "grade", "price", "sales") if own != target]
    return tabmill.train(mixed_table(), target, drop=others, **given)


@pytest.fixture
def run(request, tmp_path):
    def in_engine(model, rows, engine):
        url = request.getfixturevalue("postgres").url if engine == "postgres" else None
        return exported(model, tabmill.read(rows, like=model), engine, tmp_path, url)

    return in_engine


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", MODELS)
def test_an_export_predicts_as_its_model(name, engine, run):
    model = trained(name)
    rows = hard_rows(model, mixed_table(300, seed=1))
    wanted, found = model.predict_table(rows), run(model, rows, engine)
    assert wanted["prediction"].n_unique() > 1
    assert largest_error(found, wanted) < 1e-6
    if engine != "onnx":
        given = tabmill.read(rows, like=model).columns
        assert found.columns == [*given, *wanted.columns[rows.width : -1]]
        assert found["id"].to_list() == rows["id"].to_list()
    if "points" in found:
        assert found["points"].to_list() == wanted["points"].to_list()


@pytest.mark.parametrize("engine", ENGINES)
def test_each_part_of_a_date_is_right_over_centuries(engine, run):
    rng, parts = np.random.default_rng(0), (*LOCAL_PARTS, ELAPSED)
    years = np.arange("1899", "2102", dtype="M8[Y]").astype("M8[D]")
    days = (years[:, None] + [-3, -1, 0, 2, 58, 59, 60, 200]).ravel()
    moments = days.astype("M8[us]") + rng.integers(86_400, size=len(days)) * 1_000_000
    ops = (SplitDate(("opened",), parts, parts), *(Fill(part, -1.0) for part in parts))
    weights = rng.uniform(1, 2, (len(parts), 1))
    member = Member(
        (Plan(("opened",), ops, parts),),
        Linear("identity", weights, np.zeros(1)),
        0 * weights[:, 0],
    )
    usual = trained("trend")
    model = Model(replace(usual.bundle, scorer=replace(usual.scorer, tree=member)))
    rows = mixed_table(len(days)).with_columns(opened=pl.Series(moments).scatter(5, None))
    assert largest_error(run(model, rows, engine), model.predict_table(rows)) < 1e-12


def test_similar_rows_export_to_onnx_alone(run, tmp_path):
    recipe = [steps.Impute(), steps.ScaleStandard(), steps.EncodeNeighbours(prototypes=True)]
    table = mixed_table().select(*NUMBERS, "debt", "risk")
    model = tabmill.train(table, "risk", learners=["linear"], folds=2, recipe=recipe)
    assert largest_error(run(model, table, "onnx"), model.predict_table(table)) < 1e-6
    with pytest.raises(tabmill.InputError, match=r"to SQL: it uses the rows that are most alike"):
        model.export(tmp_path / "m.sql")


def test_the_models_hold_nearly_every_op_that_exports():
    plans = [plan for name in MODELS for plan in trained(name).scorer.tree.all_plans()]
    held = {type(op) for plan in plans for op in plan.ops}
    elsewhere = {"Neighbours", "Prototypes", "Combine"}
    assert {kind.__name__ for kind in set(LOWERINGS) - held} <= elsewhere
