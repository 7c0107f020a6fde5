"""How well exports agree with `predict`, and how quickly they are written and run.

    python benchmarks/export.py agree DATA_FOLDER --postgres URL
    python benchmarks/export.py speed DATA_FOLDER

`agree` trains a portable model on each of accuracy.py's tables. It runs each export on the held-out
rows, and on the same rows with gaps, unseen levels and values on the model's thresholds. `speed`
needs orbital, and times DuckDB on 1,000,000 rows.
"""

import argparse
import json
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from accuracy import fit_tabmill, write_split

import tabmill
from tabmill.learners.predictors.booster import Booster
from tabmill.learners.predictors.native import Nodes, model_text, tree_text
from tabmill.plan.plan import Plan
from tabmill.scoring.tree import Member

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import exports

ENGINES = ("sqlite", "duckdb", "postgres", "onnx")
MOST_ROWS, LONG = 1_000, 1_000_000
BOOSTERS = ((100, 3), (300, 6))
"""Trees, and their depth."""


def entries(data):
    return {entry["name"]: entry for entry in json.loads((data / "manifest.json").read_text())}


def timed(work, *arguments, **keywords):
    start = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - start


def agree(args, folder):
    engines = [engine for engine in ENGINES if engine != "postgres" or args.postgres]
    print("| table |", " | ".join(engines), "| SQL, MB | slowest export, s |")
    for name, entry in entries(args.data).items():
        if not entry.get("arena"):
            continue
        write_split(entry, args.data, folder, 0)
        model = fit_tabmill(entry, folder, None, portable=True)[0]
        held = tabmill.read(folder / "test.csv", like=model).head(MOST_ROWS)
        rows = pl.concat([held, exports.hard_rows(model, held)], how="vertical_relaxed")
        cleaned, wanted = tabmill.read(rows, like=model), model.predict_table(rows)
        errors, seconds = [], []
        for engine in engines:
            path = folder / ("model.onnx" if engine == "onnx" else "model.sql")
            seconds.append(timed(model.export, path, dialect=None if engine == "onnx" else engine))
            found = exports.run(path, cleaned, engine, model.summary["classes"], args.postgres)
            errors.append(f"{exports.largest_error(found, wanted):.0e}")
        size = (folder / "model.sql").stat().st_size / 1e6
        print(f"| {name} |", " | ".join(errors), f"| {size:.1f} | {max(seconds):.1f} |", flush=True)


def in_duckdb(sql, table):
    """The least seconds of three, and the rows. Planning counts."""
    with duckdb.connect() as database:
        database.register("given", table.sample(LONG, with_replacement=True, seed=0).to_arrow())
        database.execute("CREATE TABLE source AS SELECT * FROM given")
        statement = f"CREATE OR REPLACE TABLE scored AS {sql}"
        seconds = min(timed(database.execute, statement) for _ in range(3))
        return seconds, pl.DataFrame(database.execute("FROM scored").to_arrow_table())


def our_sql(model, folder):
    model.export(folder / "model.sql", dialect="duckdb")
    return (folder / "model.sql").read_text()


def with_trees_of(booster, model, names):
    """The model, scoring by the trees of scikit-learn's booster."""
    trees = [
        Nodes(
            *(own.feature, own.threshold, np.zeros(own.node_count, bool)),
            *(own.children_left, own.children_right, own.value.ravel()),
        )
        for own in (estimator.tree_ for estimator in booster.estimators_.ravel())
    ]
    text = model_text(map(tree_text, trees), len(names))
    predictor = Booster("identity", text, booster.init_.constant_[0], booster.learning_rate)
    member = Member((Plan.passing(names),), predictor, np.zeros(len(names)))
    return tabmill.Model(replace(model.bundle, scorer=replace(model.scorer, tree=member)))


def speed(args, folder):
    import orbital
    from sklearn.ensemble import GradientBoostingRegressor
    from sklearn.pipeline import Pipeline

    for name in ("german_credit", "telco_churn", "credit_default"):
        write_split(entry := entries(args.data)[name], args.data, folder, 0)
        card = fit_tabmill(entry, folder, 3, learners="scorecard", portable=True)[0]
        table = tabmill.read(folder / "test.csv", like=card)
        print(f"{name}, scorecard: {in_duckdb(our_sql(card, folder), table)[0]:.2f} s")

    write_split(entry := entries(args.data)["king_county"], args.data, folder, 0)
    table = tabmill.read(folder / "train.csv").select(pl.selectors.numeric().cast(pl.Float64))
    features = table.drop(entry["target"])
    model = tabmill.train(table, entry["target"], learners="linear", keep=features.columns)
    for trees, depth in BOOSTERS:
        booster = GradientBoostingRegressor(n_estimators=trees, max_depth=depth, max_features=0.3)
        pipeline = Pipeline([("trees", booster)]).fit(features.to_pandas(), table[entry["target"]])
        types = dict.fromkeys(features.columns, orbital.types.DoubleColumnType())
        start = time.perf_counter()
        theirs = orbital.export_sql("source", orbital.parse_pipeline(pipeline, types), "duckdb")
        written = time.perf_counter()
        ours = our_sql(with_trees_of(booster, model, features.columns), folder)
        print(f"{trees} trees of depth {depth}: written in {time.perf_counter() - written:.1f} s,")
        (own, found), (peer, rival) = (in_duckdb(sql, features) for sql in (ours, theirs))
        apart = np.median(np.abs(found["prediction"].to_numpy() / rival[:, -1].to_numpy() - 1))
        print(f"  orbital {written - start:.1f} s; run in {own:.2f} s, orbital {peer:.2f} s;")
        print(f"  predictions are a median of {apart:.0e} apart")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["agree", "speed"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--postgres", help="the URL of a database to make temporary tables in")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        {"agree": agree, "speed": speed}[args.command](args, Path(folder))


if __name__ == "__main__":
    main()
