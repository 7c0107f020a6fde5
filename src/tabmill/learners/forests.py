"""A decision tree, a random forest and extremely randomised trees, grown by scikit-learn."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tabmill.core.parallel import ROWS_WORTH_A_THREAD, each, limited_to
from tabmill.core.tasks import Task
from tabmill.learners.base import Fit, OutOfTime, Problem, Workload
from tabmill.learners.baseline import best_constant
from tabmill.learners.family import Family
from tabmill.learners.path import Stop, follow_path, geometric_stops, stop_with
from tabmill.learners.predictors.base import to_dense
from tabmill.learners.predictors.native import Nodes
from tabmill.learners.predictors.trees import Trees
from tabmill.parameters import PositiveFloat, PositiveInt, Share
from tabmill.ranges import Between, Search

MOST_LEAF_VALUES = 8_000
MOST_CELLS_IN_A_TREE = 800_000
FEWEST_ROWS_IN_A_SAMPLE = 500
"""A tree cannot be interrupted, so on a large table it grows on a sample of the rows."""


def read_nodes(fitted: Any) -> Nodes:
    """A scikit-learn tree, with thresholds that split float32 features exactly as its own do."""
    tree = fitted.tree_
    exact = np.minimum(tree.threshold, np.finfo(np.float32).max)
    near = exact.astype(np.float32)
    return Nodes(
        tree.feature.astype(np.int32),
        np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near),
        tree.missing_go_to_left.astype(bool),
        tree.children_left.astype(np.int32),
        tree.children_right.astype(np.int32),
        tree.value[:, 0].copy(),
    )


class _Grower:
    """Grows the trees of one fit, each from a seed of its own."""

    def __init__(self, problem: Problem, settings: Mapping[str, Any], splitter: str) -> None:
        self.problem = problem
        self.features = np.asfortranarray(to_dense(problem.rows.features), np.float32)
        self.weights = problem.rows.weights_or_ones()
        self.prior, self.smoothing = best_constant(problem), settings["smoothing"]
        tried = math.ceil(settings["feature_share"] * self.features.shape[1])
        self.most_rows = max(MOST_CELLS_IN_A_TREE // tried, FEWEST_ROWS_IN_A_SAMPLE)
        self.parameters = {
            "splitter": splitter,
            "max_features": tried,
            "min_samples_leaf": settings["min_leaf"],
            "max_leaf_nodes": max(min(settings["leaves"], MOST_LEAF_VALUES // problem.width), 2),
        }

    def grow(self, number: int, *, bootstrap: bool = False) -> Nodes:
        random = np.random.default_rng([self.problem.seed, number])
        rows, weights = len(self.weights), self.weights
        if bootstrap or rows > self.most_rows:
            drawn = random.choice(rows, min(rows, self.most_rows), replace=bootstrap)
            weights = weights * np.bincount(drawn, minlength=rows)
        # For two classes, squared error chooses the same splits as Gini impurity, with less ado.
        multiclass = self.problem.task.predicts_each_class
        kind = DecisionTreeClassifier if multiclass else DecisionTreeRegressor
        fitted = kind(**self.parameters, random_state=int(random.integers(2**31)))
        fitted.fit(self.features, self.problem.rows.target, weights, check_input=False)
        nodes = read_nodes(fitted)
        if not self.problem.task.has_classes:
            return nodes
        trust = self.smoothing / (fitted.tree_.weighted_n_node_samples[:, None] + self.smoothing)
        return nodes._replace(values=nodes.values + trust * (self.prior - nodes.values))


class _TreeFamily(Family):
    valid: ClassVar = {
        "leaves": Annotated[int, Between(2)],
        "min_leaf": PositiveInt,
        "feature_share": Share,
        "smoothing": PositiveFloat,
    }
    seconds_a_cell = 2e-7

    def seconds(self, work: Workload, settings: Mapping[str, Any]) -> float:
        cells = min(work.cells * settings["feature_share"], MOST_CELLS_IN_A_TREE)
        return settings.get("trees", 1) * (5e-4 + self.seconds_a_cell * cells + 1e-7 * work.rows)


class DecisionTree(_TreeFamily):
    """A stop is a number of leaves. `smoothing` adds that many rows of class shares to each."""

    name = "tree"
    readable = True
    space: ClassVar = {
        "min_leaf": Search(1, 100, log=True),
        "smoothing": Search(0.1, 20.0, log=True),
    }

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        least = min(max(rows // 50, 1), 10)
        return {"leaves": 512, "min_leaf": least, "feature_share": 1.0, "smoothing": 2.0}

    def learn(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        last = settings["leaves"] if problem.stop_at is None else round(problem.stop_at)
        whole = _Grower(problem, {**settings, "leaves": last}, "best").grow(0)

        def path() -> Iterator[Stop]:
            for leaves in geometric_stops(2, last, growth=1.4):
                tree = Trees.of([_first_splits(whole, leaves)], problem.rows.features.shape[1])
                yield stop_with(problem, leaves, tree)

        return follow_path(problem, path(), patience=5)


def _first_splits(whole: Nodes, leaves: int) -> Nodes:
    """A tree grown best split first begins with the nodes of every smaller tree."""
    kept = Nodes(*(array[: 2 * leaves - 1] for array in whole))
    return kept._replace(left=np.where(kept.left < len(kept.left), kept.left, -1))


class RandomForest(_TreeFamily):
    """The mean of trees grown on bootstrap samples, each split chosen among some features."""

    name = "random_forest"
    valid: ClassVar = {**_TreeFamily.valid, "trees": PositiveInt}
    space: ClassVar = {"min_leaf": Search(1, 30, log=True), "feature_share": Search(0.1, 1.0)}
    splitter, bootstrap = "best", True

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        share = 0.33 if not task.has_classes else max(features, 1) ** -0.5
        return {
            "trees": 100,
            "leaves": 1_000,
            "min_leaf": 2,
            "feature_share": share,
            "smoothing": 0.05,
        }

    def learn(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        grower = _Grower(problem, settings, self.splitter)

        def grow(number: int) -> Nodes | None:
            return None if problem.expired() else grower.grow(number, bootstrap=self.bootstrap)

        with limited_to(problem.threads):
            attempts = each(grow, range(settings["trees"]), ROWS_WORTH_A_THREAD)
        trees = [tree for tree in attempts if tree is not None]
        if not trees:
            raise OutOfTime
        return Fit(Trees.of(trees, grower.features.shape[1]), cut_short=len(trees) < len(attempts))


class ExtraTrees(RandomForest):
    """A forest without bootstrap samples, whose thresholds are drawn at random."""

    name = "extra_trees"
    splitter, bootstrap = "random", False
    seconds_a_cell = 6e-8

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        share = min(0.5, 3 / math.sqrt(max(features, 1)))
        return super().defaults(rows, features, task) | {"feature_share": share}
