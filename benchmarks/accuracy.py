"""Held-out error, time, memory and model size of tabmill and its peers on real tables.

    python benchmarks/accuracy.py run DATA_FOLDER tabmill --budget 15 --out results.jsonl
    python benchmarks/accuracy.py compare results.jsonl

DATA_FOLDER holds the tables and a manifest.json that gives each one's name, file, target, task,
drop (columns to remove) and pandas_read_kwargs; entries marked "arena" run by default. Run each
system with a Python that has it, pandas, psutil and scikit-learn. Error is 1 - ROC AUC, log loss
or RMSE on a random 30% of the rows.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn import metrics
from sklearn.model_selection import train_test_split

METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}
PRESETS = {
    "autogluon-best": {"presets": "best_quality_v150", "dynamic_stacking": False},
    "autogluon-default": {"presets": "medium_quality"},
}


def write_split(entry, data, folder, seed):
    """Write train.csv and test.csv with cells as published; return the test labels."""
    source, options = data / entry["file"], entry["pandas_read_kwargs"]
    as_text = {"dtype": str, "keep_default_na": False}
    if source.suffix == ".xlsx":
        cells = pd.read_excel(source, **as_text, **options)
        labels = pd.read_excel(source, **options)[entry["target"]]
    else:
        cells = pd.read_csv(source, sep=options.get("sep", ","), **as_text)
        labels = pd.read_csv(source, low_memory=False, **options)[entry["target"]]
    cells = cells[labels.notna()].drop(columns=entry["drop"])
    strata = None if entry["task"] == "regression" else labels.dropna()
    train, test = train_test_split(cells, test_size=0.3, random_state=seed, stratify=strata)
    train.to_csv(folder / "train.csv", index=False)
    test.drop(columns=entry["target"]).to_csv(folder / "test.csv", index=False)
    return labels[test.index].to_numpy()


def as_frame(path):
    return pd.read_csv(path, low_memory=False)


def fit_tabmill(entry, folder, budget, **options):
    import tabmill

    options |= {"task": entry["task"], "metric": METRICS[entry["task"]], "budget": budget}
    model = tabmill.train(folder / "train.csv", entry["target"], **options)
    return model, Path, lambda: model.save(folder / "model" / "model.tabmill")


def fit_autogluon(entry, folder, budget, preset):
    from autogluon.tabular import TabularPredictor

    metric = METRICS[entry["task"]].replace("rmse", "root_mean_squared_error")
    model = TabularPredictor(
        entry["target"], entry["task"], metric, path=str(folder / "model"), verbosity=0
    )
    model.fit(as_frame(folder / "train.csv"), time_limit=budget, **preset)
    model.persist()
    return model, as_frame, lambda: (model.delete_models(models_to_keep="best"), model.save_space())


def fit_skrub(entry, folder, budget):
    import joblib
    import skrub

    table = as_frame(folder / "train.csv")
    labels = table.pop(entry["target"])
    kind = "regressor" if entry["task"] == "regression" else "classifier"
    model = skrub.tabular_pipeline(kind).fit(table, labels)
    return model, as_frame, lambda: joblib.dump(model, folder / "model" / "model.joblib")


def held_out_error(task, truth, predicted, classes):
    if task == "regression":
        return metrics.root_mean_squared_error(truth, predicted)

    def spelled(labels):
        return np.array([str(label).strip().lower().removesuffix(".0") for label in labels])

    is_class = spelled(truth)[:, None] == spelled(classes)
    if task == "binary":
        return 1 - metrics.roc_auc_score(is_class[:, 1], predicted[:, 1])
    given = (predicted * is_class).sum(axis=1) / predicted.sum(axis=1)
    return -np.log(np.maximum(given, np.finfo(float).eps)).mean()


def measure(entry, system, folder, budget):
    """Fit and score one system in this process, which has done nothing else."""
    (folder / "model").mkdir()
    if system == "tabmill":
        import tabmill  # noqa: F401

        fit, extra = fit_tabmill, ()
    elif system == "skrub":
        import skrub  # noqa: F401

        fit, extra = fit_skrub, ()
    else:
        import autogluon.tabular  # noqa: F401

        fit, extra = fit_autogluon, (PRESETS[system],)
    start = time.perf_counter()
    model, read, save = fit(entry, folder, budget, *extra)
    fitted = time.perf_counter()
    regression = entry["task"] == "regression"
    predict = model.predict if regression else model.predict_proba
    predicted = np.asarray(predict(read(folder / "test.csv")), dtype=float)
    scored = time.perf_counter()
    truth = np.load(folder / "truth.npy", allow_pickle=True)
    error = held_out_error(entry["task"], truth, predicted, None if regression else model.classes_)
    row = {"error": float(error), "fit_s": fitted - start, "predict_s": scored - fitted}
    (folder / "result.json").write_text(json.dumps(row))
    save()
    row["file_mb"] = sum(f.stat().st_size for f in (folder / "model").rglob("*")) / 1e6
    (folder / "result.json").write_text(json.dumps(row))


def peak_megabytes(command):
    """Run a command, and return the most memory that it and its workers held at once."""
    process, peak = psutil.Popen(command), 0
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            pass
        time.sleep(0.1)
    return peak // 2**20


def run(args):
    for entry in json.loads((args.data / "manifest.json").read_text()):
        if not (entry["name"] in args.only.split(",") if args.only else entry["arena"]):
            continue
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            np.save(folder / "truth.npy", write_split(entry, args.data, folder, args.seed))
            job = json.dumps([entry, args.system, name, args.budget])
            row = {"system": f"{args.system}@{args.budget:g}", "table": entry["name"]}
            row["seed"] = args.seed
            row["peak_mb"] = peak_megabytes([sys.executable, __file__, "measure", job])
            result = folder / "result.json"
            row |= json.loads(result.read_text()) if result.exists() else {"failed": True}
        print(json.dumps(row), flush=True)
        with args.out.open("a") as out:
            print(json.dumps(row), file=out)


def compare(args):
    rows = pd.concat(pd.read_json(path, lines=True) for path in args.results)
    rows = rows.drop_duplicates(["system", "table", "seed"], keep="last")
    rows = rows.set_index(["table", "seed"])
    costs = [name for name in ("error", "fit_s", "predict_s", "peak_mb", "file_mb") if name in rows]
    rivals = rows[rows.system.str.startswith(args.against)].sort_values("error")
    yardstick = rivals[~rivals.index.duplicated()][costs]
    ratios = {name: own[costs] / yardstick for name, own in rows.groupby("system")}
    print(pd.DataFrame({name: own.error for name, own in ratios.items()}).round(3).to_string())
    means = pd.DataFrame({name: np.exp(np.log(own).mean()) for name, own in ratios.items()}).T
    means["wins"] = [f"{(own.error < 1).sum()}/{own.error.count()}" for own in ratios.values()]
    print(f"\nGeometric mean of ratios to the best {args.against}\n{means.round(3).to_string()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    runner = commands.add_parser("run")
    runner.add_argument("data", type=Path)
    runner.add_argument("system", choices=["tabmill", "skrub", *PRESETS])
    runner.add_argument("--budget", type=float, default=60)
    runner.add_argument("--seed", type=int, default=0)
    runner.add_argument("--only", help="table names, separated by commas")
    runner.add_argument("--out", type=Path, required=True)
    runner.set_defaults(command=run)
    comparer = commands.add_parser("compare")
    comparer.add_argument("results", type=Path, nargs="+")
    comparer.add_argument("--against", default="autogluon")
    comparer.set_defaults(command=compare)
    worker = commands.add_parser("measure")
    worker.add_argument("job", type=json.loads)
    worker.set_defaults(command=lambda a: measure(a.job[0], a.job[1], Path(a.job[2]), a.job[3]))
    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    main()
