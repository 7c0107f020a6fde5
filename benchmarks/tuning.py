"""Trials a minute of one joint search: ours, and Optuna over the same scikit-learn pipeline.

    python benchmarks/tuning.py CSV TARGET [--trials 40]

Both use every core, five folds, the TPE sampler and the same ranges. The peer stops LightGBM early,
and has Optuna's default pruner, by the median.
"""

import argparse
import time

import lightgbm
import numpy as np
import optuna
import pandas as pd
from sklearn import preprocessing
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline

import tabmill
from tabmill import Recipe, selectors, steps, tune
from tabmill.learners.lightgbm import LightGBM
from tabmill.ranges import Choice


def ours(table, target, trials):
    recipe = Recipe(
        [
            steps.Impute(selectors.numeric(), strategy=tune("mean", "median")),
            tune(steps.ScaleStandard(), None),
            tune(steps.EncodeOneHot(), steps.EncodeTarget()),
        ]
    )
    tabmill.train(table, target=target, recipe=recipe, learners="lightgbm", trials=trials, folds=5)


def suggested(trial, name, space):
    if isinstance(space, Choice):
        return trial.suggest_categorical(name, space.options)
    suggest = trial.suggest_int if isinstance(space.low, int) else trial.suggest_float
    return suggest(name, space.low, space.high, log=space.log)


def peer(table, target, trials):
    features, labels = table.drop(columns=target), pd.factorize(table[target])[0]
    numbers = list(features.select_dtypes("number"))
    categories = [name for name in features if name not in numbers]
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(features, labels))

    def objective(trial):
        fill = SimpleImputer(strategy=trial.suggest_categorical("fill", ["mean", "median"]))
        scale = (
            preprocessing.StandardScaler() if trial.suggest_categorical("scale", [0, 1]) else None
        )
        encode = preprocessing.OneHotEncoder(handle_unknown="ignore", max_categories=100)
        if trial.suggest_categorical("encoder", ["one-hot", "target"]) == "target":
            encode = preprocessing.TargetEncoder()
        prepare = make_column_transformer(
            (make_pipeline(fill, scale), numbers), (encode, categories)
        )
        settings = {name: suggested(trial, name, space) for name, space in LightGBM.space.items()}
        losses = []
        for fit, held in folds:
            learned = prepare.fit_transform(features.iloc[fit], labels[fit])
            watched = prepare.transform(features.iloc[held])
            model = lightgbm.LGBMClassifier(
                n_estimators=2_000, subsample_freq=1, n_jobs=1, verbosity=-1, **settings
            )
            stop = lightgbm.early_stopping(30, verbose=False)
            model.fit(learned, labels[fit], eval_X=watched, eval_y=labels[held], callbacks=[stop])
            losses.append(log_loss(labels[held], model.predict_proba(watched)))
            trial.report(np.mean(losses), len(losses))
            if trial.should_prune():
                raise optuna.TrialPruned
        return np.mean(losses)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=8)
    optuna.create_study(sampler=sampler).optimize(objective, n_trials=trials, n_jobs=-1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    parser.add_argument("target")
    parser.add_argument("--trials", type=int, default=40)
    args = parser.parse_args()
    table = tabmill.read(args.csv).to_pandas()
    table = table.loc[:, table.nunique() < len(table)]
    rates = []
    for search in (ours, peer):
        search(table.head(200), args.target, 1)  # so that neither is timed importing
        started = time.perf_counter()
        search(table, args.target, args.trials)
        rates.append(60 * args.trials / (time.perf_counter() - started))
    print("| tabmill, trials a minute | Optuna and scikit-learn | ratio |\n|---|---|---|")
    print(f"| {rates[0]:.0f} | {rates[1]:.0f} | {rates[0] / rates[1]:.1f} |")


if __name__ == "__main__":
    main()
