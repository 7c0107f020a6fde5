"""Fits one peer of credit.py, in the peers' environment. It prints a line, and then its seconds.

python benchmarks/credit_peers.py ebm|optbinning TRAIN.csv TARGET TASK
"""

import sys
import time

import pandas as pd


def ebm(features, task):
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    return (
        ExplainableBoostingRegressor if task == "regression" else ExplainableBoostingClassifier
    )()


def optbinning(features, task):
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    scale = {"pdo": 20, "odds": 50, "scorecard_points": 600}
    return Scorecard(BinningProcess(list(features)), LogisticRegression(), "pdo_odds", scale)


def main():
    peer, path, target, task = sys.argv[1:]
    features = pd.read_csv(path)
    labels = features.pop(target)
    labels = labels if task == "regression" else pd.factorize(labels)[0]
    model = {"ebm": ebm, "optbinning": optbinning}[peer](features, task)
    print("ready", flush=True)
    started = time.perf_counter()
    model.fit(features, labels)
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main()
