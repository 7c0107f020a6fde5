"""Time each step against the fastest of its peers, and print Markdown tables.

    python benchmarks/steps.py [--only Impute Bin] [--sizes small large wide]

Peers get a pandas frame. Each time is the best of as many runs as fit in a fraction of a second.
"""

import argparse
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from statistics import geometric_mean

import category_encoders as ce
import numpy as np
import polars as pl
from feature_engine import creation, discretisation, encoding, imputation, outliers, selection
from feature_engine import datetime as calendar
from feature_engine import transformation as reshaping
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from sklearn import feature_selection, impute, preprocessing
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression

from tabmill import steps

SIZES = {"small": (1_000, 1), "large": (1_000_000, 1), "wide": (1_000, 50)}
"""Rows, and how many times the usual number of columns."""

SECONDS_OF_REPEATS = {"small": 0.03, "large": 0.15, "wide": 0.05}
SECONDS_OF_A_SLOW_RUN = 0.5
LEVELS = (20, 1000)


def numbers(rng, rows, scale):
    return {f"n{i}": rng.lognormal(0, 0.5, rows) for i in range(4 * scale)}


def many_numbers(rng, rows, scale):
    shared = rng.lognormal(0, 0.5, rows)
    return {f"n{i}": rng.lognormal(0, 0.5, rows) + i % 4 * shared for i in range(8 * scale)}


def gaps(rng, rows, scale):
    columns = numbers(rng, rows, scale).items()
    return {name: np.where(rng.random(rows) < 0.1, np.nan, values) for name, values in columns}


def levels(rng, rows, scale, counts=LEVELS):
    def column(count):
        shares = 1 / np.arange(1, count + 1)
        names = pl.Series([f"level {i}" for i in range(count)])
        return names.gather(rng.choice(count, rows, p=shares / shares.sum()))

    return {f"c{i}": column(count) for i, count in enumerate(counts * scale)}


def few_levels(rng, rows, scale):
    return levels(rng, rows, scale, counts=(5, 20))


def mixed(rng, rows, scale):
    return {**numbers(rng, rows, scale), **few_levels(rng, rows, scale)}


def dates(rng, rows, scale):
    start = np.datetime64("2015-01-01", "us")
    return {f"d{i}": start + rng.integers(0, 3 * 10**14, rows) for i in range(scale)}


def prose(rng, rows, scale):
    words = [pl.DataFrame(levels(rng, rows, 6, counts=(100,))) for _ in range(scale)]
    text = pl.concat_str(pl.all().str.replace(" ", ""), separator=" ")
    return {f"t{i}": frame.select(text).to_series() for i, frame in enumerate(words)}


@cache
def problem(make, rows, scale):
    """A table in Polars and in pandas, and a target of which a fifth is positive."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(make(rng, rows, scale), nan_to_null=True)
    return frame, frame.to_pandas(), (rng.random(rows) < 0.2).astype(np.int64)


@dataclass
class Case:
    step: steps.Step
    data: Callable
    peers: list
    label: str = ""
    most_rows: int = 10**9
    most_scale: int = 50
    fits_a_model: bool = False

    @property
    def name(self):
        return f"{type(self.step).__name__} {self.label}".strip()


def each_text(frame):
    pairs = [(TfidfVectorizer(max_features=1000), name) for name in frame.columns]
    return make_column_transformer(*pairs)


def bins(strategy):
    return preprocessing.KBinsDiscretizer(5, encode="ordinal", strategy=strategy)


PARTS = ["year", "month", "day_of_month", "day_of_week", "hour"]
LOGISTIC = LogisticRegression()
# fmt: off
CASES = [
    Case(steps.FlagMissing(), gaps, [impute.MissingIndicator(), imputation.AddMissingIndicator()]),
    Case(steps.Impute(strategy="mean"), gaps,
         [impute.SimpleImputer(), imputation.MeanMedianImputer("mean")], "mean"),
    Case(steps.Impute(strategy="median"), gaps,
         [impute.SimpleImputer(strategy="median"), imputation.MeanMedianImputer()], "median"),
    Case(steps.DropSparseRows(max_missing=0.25), gaps,
         [imputation.DropMissingData(threshold=0.75)]),
    Case(steps.DropUninformative(), mixed, [selection.DropConstantFeatures(tol=0.99)]),
    Case(steps.ClipOutliers(), numbers,
         [outliers.Winsorizer(capping_method="iqr", tail="both", fold=3)]),
    Case(steps.ScaleStandard(), numbers, [preprocessing.StandardScaler()]),
    Case(steps.ScaleMinMax(), numbers, [preprocessing.MinMaxScaler()]),
    Case(steps.ScaleRobust(), numbers, [preprocessing.RobustScaler()]),
    Case(steps.TransformLog(), numbers, [reshaping.LogCpTransformer(C=1)]),
    Case(steps.TransformPower(), numbers,
         [preprocessing.PowerTransformer(), reshaping.YeoJohnsonTransformer()]),
    Case(steps.TransformQuantile(), numbers,
         [preprocessing.QuantileTransformer(n_quantiles=100, output_distribution="normal")]),
    Case(steps.Bin(strategy="uniform"), numbers,
         [bins("uniform"), discretisation.EqualWidthDiscretiser(bins=5)], "uniform"),
    Case(steps.Bin(strategy="quantile"), numbers,
         [bins("quantile"), discretisation.EqualFrequencyDiscretiser(q=5)], "quantile"),
    Case(steps.Bin(strategy="kmeans"), numbers, [bins("kmeans")], "kmeans"),
    Case(steps.Bin(strategy="tree", bins=4), numbers,
         [discretisation.DecisionTreeDiscretiser(
             cv=2, scoring="roc_auc", param_grid={"max_depth": [2]}, regression=False)],
         "tree", most_rows=200_000, most_scale=10),
    Case(steps.EncodePiecewise(bins=4), numbers,
         [preprocessing.SplineTransformer(degree=1, knots="quantile")]),
    Case(steps.GroupRare(), levels, [encoding.RareLabelEncoder(n_categories=1)]),
    Case(steps.EncodeOneHot(), few_levels,
         [preprocessing.OneHotEncoder(handle_unknown="ignore"), encoding.OneHotEncoder()],
         most_scale=20),
    Case(steps.EncodeOrdinal(), levels,
         [preprocessing.OrdinalEncoder(), encoding.OrdinalEncoder("arbitrary"),
          ce.OrdinalEncoder()]),
    Case(steps.EncodeCount(), levels, [encoding.CountFrequencyEncoder(), ce.CountEncoder()]),
    Case(steps.EncodeTarget(), levels,
         [preprocessing.TargetEncoder(), encoding.MeanEncoder(), ce.TargetEncoder()]),
    Case(steps.EncodeMEstimate(), levels,
         [encoding.MeanEncoder(smoothing=1), ce.MEstimateEncoder()]),
    Case(steps.EncodeWoE(), levels, [encoding.WoEEncoder(fill_value=0.5), ce.WOEEncoder()]),
    Case(steps.EncodeLeaveOneOut(), levels, [ce.LeaveOneOutEncoder()]),
    Case(steps.EncodeOrdered(), levels, [ce.CatBoostEncoder()]),
    Case(steps.EncodeGLMM(), few_levels, [ce.GLMMEncoder()], most_rows=2_000, most_scale=5),
    Case(steps.EncodeText(), prose, [each_text], most_rows=200_000, most_scale=10),
    Case(steps.DateParts(parts=["year", "month", "day", "weekday", "hour"]), dates,
         [calendar.DatetimeFeatures(features_to_extract=PARTS)]),
    Case(steps.Derive(formulas={"ratio": "n0 / n1", "other": "n2 / n1"}), numbers,
         [creation.RelativeFeatures(["n0", "n2"], ["n1"], ["div"])]),
    Case(steps.Interactions(max_pairs=1000), numbers,
         [preprocessing.PolynomialFeatures(interaction_only=True, include_bias=False)],
         most_scale=10),
    Case(steps.SelectByScore(k=4), many_numbers, [feature_selection.SelectKBest(k=4)], "anova"),
    Case(steps.SelectByScore(k=4, method="chi_square"), many_numbers,
         [feature_selection.SelectKBest(feature_selection.chi2, k=4)], "chi_square"),
    Case(steps.SelectByScore(k=4, method="mutual_information"), many_numbers,
         [feature_selection.SelectKBest(feature_selection.mutual_info_classif, k=4)],
         "mutual_information", most_rows=50_000),
    Case(steps.SelectUncorrelated(), many_numbers, [selection.DropCorrelatedFeatures()]),
    Case(steps.Undersample(), mixed, [RandomUnderSampler()]),
    Case(steps.Oversample(), mixed, [RandomOverSampler()]),
    Case(steps.Smote(), numbers, [SMOTE()]),
    Case(steps.ProjectPCA(components=3), many_numbers, [PCA(3)], fits_a_model=True),
    Case(steps.SelectByModel(model=LOGISTIC), many_numbers,
         [feature_selection.SelectFromModel(LOGISTIC)], fits_a_model=True),
    Case(steps.SelectRecursive(model=LOGISTIC, pace=2), many_numbers,
         [feature_selection.RFE(LOGISTIC, step=2)], most_scale=5, fits_a_model=True),
    Case(steps.ImputeWithModel(model="linear"), gaps,
         [impute.IterativeImputer(LinearRegression(), max_iter=1)],
         most_scale=10, fits_a_model=True),
]
# fmt: on


def best_time(work, budget):
    """A first run pays for fresh memory, so only a very slow one stands alone."""
    runs = []
    while sum(runs) < budget or (len(runs) < 3 and sum(runs) < SECONDS_OF_A_SLOW_RUN):
        start = time.perf_counter()
        work()
        runs.append(time.perf_counter() - start)
    return min(runs)


def times(template, data, target, budget):
    """Seconds for each method. A row step has only its one."""
    step = clone(template) if hasattr(template, "get_params") else template(data)
    if hasattr(step, "fit_resample"):
        return {"fit_transform": best_time(lambda: step.fit_resample(data, target), budget)}
    return {
        "fit_transform": best_time(lambda: step.fit_transform(data, target), budget),
        "transform": best_time(lambda: step.transform(data), budget),
    }


def measure(case, size):
    """For each method: the shape, the fastest peer, and its, Polars' and pandas' seconds."""
    rows, scale = SIZES[size]
    polars, pandas, target = problem(
        case.data, min(rows, case.most_rows), min(scale, case.most_scale)
    )
    budget = SECONDS_OF_REPEATS[size]
    peers = {peer_name(peer): times(peer, pandas, target, budget) for peer in case.peers}
    ours = [times(case.step, data, target, budget) for data in (polars, pandas)]
    for method in ours[0]:
        fastest = min(peers, key=lambda name: peers[name][method])
        yield method, polars.shape, fastest, peers[fastest][method], [own[method] for own in ours]


def peer_name(peer):
    if peer is each_text:
        return "sklearn TfidfVectorizer"
    return f"{type(peer).__module__.partition('.')[0]} {type(peer).__name__}"


def report(size, cases):
    print(f"\n## {size.capitalize()} tables\n")
    print(
        "| step | method | rows x columns | fastest peer | peer, ms | Polars, ms | pandas, ms "
        "| gain from Polars | gain from pandas |\n|---|---|---|---|--:|--:|--:|--:|--:|"
    )
    gains = defaultdict(list)
    for case in cases:
        for method, (rows, columns), peer, theirs, ours in measure(case, size):
            gain = [theirs / seconds for seconds in ours]
            if not case.fits_a_model:
                gains[method].append(gain)
                gains["both"].append(gain)
            cells = [case.name + " †" * case.fits_a_model, method, f"{rows:,} x {columns}", peer]
            cells += [f"{1000 * seconds:,.2f}" for seconds in (theirs, *ours)]
            print("|", " | ".join([*cells, *(f"{times:,.1f}x" for times in gain)]), "|", flush=True)
    for method in sorted(gains, key=lambda method: method == "both"):
        means = " | ".join(
            f"**{geometric_mean(g):.1f}x**" for g in zip(*gains[method], strict=True)
        )
        print(f"| **geometric mean** | {method} | | | | | | {means} |")
    problem.cache_clear()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", metavar="STEP", help="these steps only")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = [c for c in CASES if not options.only or type(c.step).__name__ in options.only]
    for size in options.sizes:
        report(size, cases)
    print(
        "\n† Its time is a library's model fit, so it stays outside the means. Where a table is "
        "smaller than the others, the peer would take too long on the full one."
    )


if __name__ == "__main__":
    main()
