"""Writes a small saved model of each kind, with records and the predictions that it gave.

    PYTHONPATH=tests python tests/model/make_fixtures.py [--replace]

The fixtures stand for users' files, so those of a release are never written again: without
`--replace`, only missing ones are made. Give a new record type a new fixture.
"""

import json
import sys
import warnings
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from examples import customer_months
from histories import kiosks
from messy import ODD_CELLS, labelled, spoiled

import tabmill
from tabmill import Model, Recipe, Related, steps
from tabmill.learners.predictors.dense import Constant
from tabmill.plan.plan import Plan
from tabmill.scoring.tree import Blend, Exponentiate, Member
from tabmill.search.residual_features import FindFormulas

FOLDER = Path(__file__).parent / "fixtures"
FEW_COLUMNS = ["amount", "age", "home", "y"]
FEW_ROUNDS = {"lightgbm": {"rounds": 12}}
RECORDS = spoiled(8, seed=1, cells=[cell for cell in ODD_CELLS if not isinstance(cell, float)])


def train(data, learner, target="y", **options):
    return tabmill.train(data, target=target, learners=[learner], folds=2, **options)


def booster():
    model = train(labelled("binary"), "lightgbm", balance="weights", settings=FEW_ROUNDS)
    return model, RECORDS


def linear():
    return train(labelled("regression"), "linear"), RECORDS


def network():
    table = labelled("multiclass")[FEW_COLUMNS]
    return train(table, "mlp", settings={"mlp": {"units": 32}}), RECORDS


def kernel():
    return train(labelled("regression", 100)[FEW_COLUMNS], "svm"), RECORDS


def gaussian():
    return train(labelled("multiclass")[FEW_COLUMNS], "naive_bayes"), RECORDS


def segmented_trees():
    return train(labelled("binary", 600)[FEW_COLUMNS], "tree", segment="home"), RECORDS


def blend_of_a_log_target():
    """Put together here, since a search may or may not choose these nodes."""
    table = labelled("regression")[FEW_COLUMNS].with_columns(pl.col("y").log())
    bundle = train(table, "linear").bundle
    constant = Member((Plan.passing(["age"]),), Constant("identity", np.array([5.0])), np.zeros(1))
    tree = Exponentiate(Blend((bundle.scorer.tree, constant), (0.8, 0.2)), 1.0, 1.02, 9.0)
    return Model(replace(bundle, scorer=replace(bundle.scorer, tree=tree))), RECORDS


def recipe_of_numbers():
    recipe = [
        steps.Derive(formulas={"monthly": "amount / months", "spare": "months - 30"}),
        steps.ImputeWithModel(["age"], model="linear"),
        steps.ClipOutliers(["amount"]),
        steps.TransformLog(["amount"], plus_one=False),
        steps.TransformLog(["spare"], plus_one=True),
        steps.TransformPower(["monthly"]),
        steps.ScaleStandard(["age"]),
        steps.Interactions(kind="cross", pairs=[("home", "insured")]),
        steps.GroupStatistics(["amount"], by=["home", "insured"]),
        steps.EncodeNeighbours(["amount", "age"]),
        steps.ProjectPCA(["monthly", "spare"]),
        steps.Bin(["months"]),
    ]
    table = labelled("binary")[[*FEW_COLUMNS, "months", "insured"]]
    return train(table, "lda", recipe=Recipe(recipe)), RECORDS


def recipe_of_words():
    recipe = [
        steps.ExtractNumbers(["postcode"]),
        steps.ExtractWords(["note"]),
        steps.GroupByPrefix(["postcode"], min_count=20),
        steps.GroupByClusters(["postcode"]),
        steps.GroupRare(["home"]),
        steps.GroupTags(["owns"]),
        steps.EncodeTags(["owns"]),
        steps.EncodeTermTarget(["note"]),
    ]
    table = labelled("regression")[[*FEW_COLUMNS, "postcode", "note", "owns"]]
    return train(table, "linear", recipe=Recipe(recipe)), RECORDS


def _shopping():
    rng = np.random.default_rng(0)
    owner, shop = rng.integers(0, 150, 400), rng.integers(0, 20, 150)
    price = rng.uniform(1, 9, 400).round(2)
    items = pl.DataFrame({"basket": owner, "price": price, "item": rng.choice(["tea", "jam"], 400)})
    sizes = [*map(str, np.arange(29) % 7 + 0.5), "pending"]
    shops = pl.DataFrame({"shop": np.arange(30), "size": sizes})
    total = np.bincount(owner, price, 150) + shop % 7 + rng.normal(0, 2, 150)
    baskets = pl.DataFrame({"id": np.arange(150), "shop": shop, "y": total})
    records = [*baskets.drop("y").head(4).to_dicts(), {"id": 900, "shop": 29}]
    return baskets, items, Related(shops, "shop", "shops"), records


def joined():
    baskets, _, shops, records = _shopping()
    return train(baskets, "linear", related=[shops]), records


def related():
    baskets, items, shops, records = _shopping()
    tables = [Related(items, {"id": "basket"}, "items"), shops]
    passed = {"items": items.filter(pl.col("basket") < 4).to_dicts()}
    return train(baskets, "linear", related=tables), records, passed


def _later_days(first):
    days = [str(first + timedelta(days)) for days in (0, 3, 6)]
    return [{"date": day, "kiosk": kiosk} for day in days for kiosk in ("K0", "K2", "new")]


def history():
    table = kiosks(3, 400).with_columns(
        seats=pl.col("kiosk").str.tail(1).cast(int) * 7 + 3, visitors=pl.col("sales").sqrt()
    )
    options = {"time": "date", "entity": "kiosk", "horizon": 7, "holidays": "US"}
    model = train(table, "lightgbm", "sales", settings=FEW_ROUNDS, **options)
    return model, _later_days(table["date"].max() + timedelta(1))


def growing_history():
    table = kiosks(3, 70, noise=0).with_columns(pl.col("sales") + 3 * (pl.row_index() % 70))
    model = train(table, "linear", "sales", time="date", entity="kiosk", horizon=7)
    return model, _later_days(table["date"].max() + timedelta(1))


def lags():
    recipe = Recipe([steps.Lags(["sales"], time="date", entity="kiosk")])
    table = kiosks(3, 60).with_columns(y=pl.col("sales").log())
    records = [record | {"sales": 50} for record in _later_days(date(2023, 2, 20))]
    return train(table, "linear", recipe=recipe, keep=["sales"]), records


def known_shops_in_time():
    rng = np.random.default_rng(0)
    shop, day, x = rng.integers(40, size=400), rng.integers(200, size=400), rng.normal(size=400)
    table = pl.DataFrame(
        {
            "shop": [f"s{number}" for number in shop],
            "date": np.datetime64("2023-01-01") + day,
            "x": x,
            "y": 0.1 * day + 3 * rng.normal(size=40)[shop] + x + rng.normal(0, 0.5, 400),
        }
    )
    model = tabmill.train(table, "y", learners=["linear", "lightgbm"], folds=2, settings=FEW_ROUNDS)
    days = ("2023-03-01", "2023-09-01", None)
    return model, [{"shop": s, "date": d, "x": 1} for s in ("s1", "S2", "new", None) for d in days]


def known_traits():
    table = customer_months(40, 10).drop("customer")
    table = table.with_columns(
        pl.col("income").alias("joined").cast(int).cast(pl.Date) - timedelta(20_000)
    )
    table = table.with_columns(pl.col("joined").cast(pl.String))
    recipe = Recipe([steps.EncodeNeighbours(["usage"], prototypes=True)])
    model = tabmill.train(table, "y", learners=["linear", "lda"], folds=2, recipe=recipe)
    records = table.head(4).to_dicts()
    return model, [*records, records[0] | {"age": 30}, records[1] | {"town": None}]


def new_level():
    table = kiosks(3, 70)
    doubled = (pl.col("kiosk") == "K0") & (pl.row_index() % 70 >= 62)
    table = table.with_columns(pl.col("sales") * (1 + doubled))
    model = train(table, "linear", "sales", time="date", entity="kiosk", horizon=7)
    return model, _later_days(table["date"].max() + timedelta(1))


def doubts_and_words():
    rng = np.random.default_rng(0)
    size, wait, day = rng.uniform(1, 90, 200), rng.integers(5, 300, 200), rng.integers(0, 12, 200)
    table = pl.DataFrame(
        {
            "size": ["<5" if v < 5 else "ask" if v > 80 else f"{v:.1f}" for v in size],
            "wait": [f"{minutes // 60}h {minutes % 60}m" for minutes in wait],
            "quarter": [f"{2020 + count // 4}-Q{1 + count % 4}" for count in day],
            "note": [
                f"{'late' if n % 2 else 'paid'} invoice, please call 07700 900{n:03} about it"
                for n in range(200)
            ],
            "y": (size + wait / 9 + 30 * (np.arange(200) % 2))
            * (1 + day)
            * rng.lognormal(0, 0.2, 200),
        }
    )
    model, records = train(table, "linear", "y"), table.head(4).to_dicts()
    odd = [{"size": "<5"}, {"size": "ask"}, {"size": "900"}, {"quarter": "Q3 2023"}]
    return model, [*records, *(records[0] | cells for cells in odd), dict.fromkeys(table.columns)]


def embedded_network():
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(150, 9)), list("abcdefghi"))
    table = table.with_columns(y=(3 * pl.col("a")).sin() + pl.col("b") * pl.col("c"))
    settings = {"mlp": {"units": 4, "members": 2}}
    model = train(table, "mlp", settings=settings, recipe=Recipe([steps.Interactions()]))
    return model, [*table.head(5).to_dicts(), dict.fromkeys(table.columns, 1e9)]


def additive():
    return train(labelled("multiclass")[FEW_COLUMNS], "additive"), RECORDS


def scorecard():
    return train(labelled("binary"), "scorecard", budget=2), RECORDS


def formulas():
    table = pl.DataFrame(np.random.default_rng(0).uniform(1, 9, (150, 3)), list("abc"))
    table = table.with_columns(y=pl.col("a") / pl.col("b") + (pl.col("b") - pl.col("c")).sin())
    model = train(table, "linear", recipe=Recipe([FindFormulas()]))
    return model, [*table.head(5).to_dicts(), dict.fromkeys(table.columns, 0)]


MAKERS = [
    *(booster, linear, network, kernel, gaussian, segmented_trees, blend_of_a_log_target),
    *(recipe_of_numbers, recipe_of_words, joined, related, history, growing_history, lags),
    *(known_shops_in_time, known_traits, new_level, doubts_and_words, embedded_network),
    *(additive, scorecard, formulas),
]


def write(name, model, records, passed=None):
    model.save(FOLDER / f"{name}.tabmill")
    needed = model.scorer.reading.inputs
    records = [{column: record[column] for column in needed} for record in records]
    tables = list((passed or {}).values())
    expected = [model.predict_one(record, related=tables) for record in records]
    case = {"records": records, "related": passed or {}, "expected": expected}
    if model.scorer.bounds is not None:
        bounds = model.predict_table(records, related=tables, interval=0.8)
        case["bounds"] = bounds.select("lower", "upper").rows()
    (FOLDER / f"{name}.json").write_text(json.dumps(case) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", tabmill.TabmillWarning)
    FOLDER.mkdir(exist_ok=True)
    for make in MAKERS:
        if "--replace" in sys.argv or not (FOLDER / f"{make.__name__}.tabmill").exists():
            write(make.__name__, *make())
