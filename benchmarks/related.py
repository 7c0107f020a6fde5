"""Related tables: accuracy on credit_fraud, a five-table join, and speed beside featuretools.

    python benchmarks/related.py DATA_FOLDER [--peer-python PATH]

The folder holds credit_fraud/ and nycflights13/. featuretools needs an older pandas, so it runs in
the interpreter that --peer-python names, which needs nothing else.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

NUMBERS = ("cash_price", "Nbr_of_prod_purchas")
LEVELS = ("item", "make", "model", "goods_code")
OF_NUMBERS = {"sum": "sum", "mean": "mean", "min": "min", "max": "max", "std": "std"}
OF_LEVELS = {"num_unique": "distinct", "mode": "commonest"}
KNOWN_AFTER_DEPARTURE = ["dep_time", "dep_delay", "arr_time", "air_time"]


def baskets_and_products(folder):
    baskets = pd.read_csv(folder / "credit_fraud/baskets.csv")
    products = pd.read_csv(folder / "credit_fraud/products.csv.gz", dtype={"goods_code": str})
    return baskets, products


def fraud_rows(folder, splits, budget):
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import train_test_split

    import tabmill

    baskets, products = baskets_and_products(folder)
    scores = []
    for seed in range(splits):
        known, held = train_test_split(
            baskets, test_size=0.3, random_state=seed, stratify=baskets["fraud_flag"]
        )
        theirs = products["basket_ID"].isin(known["ID"])
        related = tabmill.Related(products[theirs], {"ID": "basket_ID"})
        model = tabmill.train(known, target="fraud_flag", related=[related], budget=budget)
        chances = model.predict_proba(held, related=[products[~theirs]])[:, 1]
        scores.append(roc_auc_score(held["fraud_flag"], chances))
    each = ", ".join(f"{score:.4f}" for score in scores)
    yield f"credit_fraud, held-out AUC, budget {budget:g} s", f"{np.mean(scores):.4f} ({each})"


def flight_rows(folder, budget):
    import tabmill

    folder = folder / "nycflights13"
    joins = ("airlines.csv:carrier", "planes.csv:tailnum", "weather.csv:origin,time_hour")
    joins += ("airports.csv:origin=faa", "airports.csv:dest=faa")
    started = time.perf_counter()
    summary = tabmill.train(
        folder / "flights.csv.gz",
        target="arr_delay",
        related=[f"{folder / join}" for join in joins],
        drop=KNOWN_AFTER_DEPARTURE,
        budget=budget,
    ).summary
    yield f"nycflights13, seconds with budget {budget:g}", f"{time.perf_counter() - started:.1f}"
    scores = f"{summary['score']:.2f} (baseline {summary['baseline']:.2f})"
    yield f"nycflights13, {summary['metric']}", scores
    rates = (f"{join['name']} {join['match_rate']:.1%}" for join in summary["joins"])
    yield "nycflights13, rows matched", ", ".join(rates)


def run_featuretools(folder, output):
    import featuretools

    baskets, products = baskets_and_products(folder)
    started = time.perf_counter()
    tables = featuretools.EntitySet()
    tables.add_dataframe(baskets[["ID"]].copy(), "baskets", index="ID")
    types = dict.fromkeys(LEVELS, "Categorical")
    tables.add_dataframe(products, "products", index="row", make_index=True, logical_types=types)
    tables.add_relationship("baskets", "ID", "products", "basket_ID")
    features, _ = featuretools.dfs(
        entityset=tables,
        target_dataframe_name="baskets",
        agg_primitives=["count", *OF_NUMBERS, *OF_LEVELS],
        trans_primitives=[],
        max_depth=1,
    )
    seconds = time.perf_counter() - started
    features.loc[baskets["ID"]].assign(seconds=seconds).to_csv(output)


def speed_rows(folder, peer_python):
    """tabmill's time includes cleaning, and more features than the ones that both make."""
    from tabmill import steps

    baskets, products = baskets_and_products(folder)
    step = steps.AggregateTable(table=products, on={"ID": "basket_ID"}, name="products")
    timings = []
    for _ in range(3):
        started = time.perf_counter()
        ours = step.fit_transform(baskets[["ID"]])
        timings.append(time.perf_counter() - started)
    seconds = float(np.median(timings))
    yield f"tabmill, {ours.shape[1] - 1} features of {len(baskets):,} baskets", f"{seconds:.3f} s"

    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "features.csv"
        subprocess.run([peer_python, __file__, folder, "--as-peer", output], check=True)
        theirs = pd.read_csv(output, index_col="ID", low_memory=False)
    for column in NUMBERS:
        for primitive, statistic in OF_NUMBERS.items():
            expected = theirs[f"{primitive.upper()}(products.{column})"]
            np.testing.assert_allclose(ours[f"products_{column}_{statistic}"], expected, atol=1e-6)
    peer_seconds = theirs.pop("seconds").iloc[0]
    yield f"featuretools, {theirs.shape[1]} of those features", f"{peer_seconds:.3f} s"
    yield "times faster", f"{peer_seconds / seconds:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--only", choices=["speed", "fraud", "flights"])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--budget", type=float, default=15)
    parser.add_argument("--as-peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.as_peer:
        run_featuretools(options.folder, options.as_peer)
        return
    parts = {
        "speed": speed_rows(options.folder, options.peer_python),
        "fraud": fraud_rows(options.folder, options.splits, options.budget),
        "flights": flight_rows(options.folder, options.budget),
    }
    print("| measure | result |\n|---|---|")
    for name in [options.only] if options.only else parts:
        for measure, result in parts[name]:
            print(f"| {measure} | {result} |", flush=True)


if __name__ == "__main__":
    main()
