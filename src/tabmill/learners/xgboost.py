"""Gradient-boosted trees, by XGBoost. They are saved in a form that scores without it."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

import msgspec
import numpy as np

from tabmill.core.errors import import_extra
from tabmill.core.links import Link, through_link
from tabmill.core.losses import AbsoluteError, LogLoss, SquaredError
from tabmill.core.tasks import Task
from tabmill.learners.base import Problem
from tabmill.learners.baseline import raw_constant
from tabmill.learners.boosting import BoostedTrees
from tabmill.learners.path import Stop
from tabmill.learners.predictors.base import to_dense
from tabmill.learners.predictors.booster import Booster
from tabmill.learners.predictors.native import Nodes, model_text, tree_text
from tabmill.learners.settings_trial import refuse_failing
from tabmill.parameters import NonNegativeFloat, PositiveFloat, PositiveInt, Share
from tabmill.ranges import Search

OBJECTIVES = {
    "logit": "binary:logistic",
    "softmax": "multi:softprob",
    "identity": "reg:squarederror",
}
ALIASES = {
    "eta": "learning_rate",
    "lambda": "reg_lambda",
    "alpha": "reg_alpha",
    "n_estimators": "rounds",
}
ROOT_COUNT = 10**9


class XGBoost(BoostedTrees):
    """Every setting but `rounds` is XGBoost's own."""

    name = "xgboost"
    bytes_a_cell = 12
    losses = (LogLoss, SquaredError, AbsoluteError)
    fixed = (
        "objective",
        "booster",
        "base_score",
        "num_parallel_tree",
        "multi_strategy",
        "eval_metric",
    )
    valid: ClassVar = {
        "rounds": PositiveInt,
        "learning_rate": PositiveFloat,
        "max_depth": PositiveInt,
        "min_child_weight": NonNegativeFloat,
        "colsample_bytree": Share,
        "subsample": Share,
    }
    space: ClassVar = {
        "learning_rate": Search(0.02, 0.3, log=True),
        "max_depth": Search(2, 10),
        "min_child_weight": Search(0.1, 30.0, log=True),
        "colsample_bytree": Search(0.2, 1.0),
        "subsample": Search(0.6, 1.0),
        "reg_lambda": Search(0.01, 30.0, log=True),
    }

    def __init__(self) -> None:
        import_extra("xgboost", "xgboost")

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        depth, rate = (4, 0.05) if rows <= 3_000 else (6, 0.07) if rows <= 12_000 else (7, 0.1)
        return {
            "rounds": 2_000,
            "learning_rate": rate,
            "max_depth": depth,
            "min_child_weight": min(rows / 200, 1.0),
            "colsample_bytree": 0.5 if features >= 8 else 1.0,
            "subsample": 0.85,
        }

    def check(self, settings: Mapping[str, Any]) -> None:
        from xgboost.core import XGBoostError

        super().check(settings)
        refuse_failing(self, settings, XGBoostError)

    def library_settings(self) -> Collection[str]:
        import xgboost

        return xgboost.XGBModel().get_xgb_params()

    def aliases(self) -> Mapping[str, str]:
        return ALIASES

    def path(
        self, problem: Problem, settings: Mapping[str, Any], stops: list[int]
    ) -> Iterator[Stop]:
        import xgboost

        start = raw_constant(problem)
        median = problem.loss.aims_at_median
        parameters = {
            "objective": "reg:absoluteerror" if median else OBJECTIVES[problem.link],
            "num_class": problem.width if problem.task.predicts_each_class else 0,
            "tree_method": "hist",
            "seed": problem.seed,
            **settings,
            "nthread": problem.threads,
            "verbosity": 0,
        }
        rows, *validation = (
            xgboost.DMatrix(
                to_dense(part.features),
                part.target,
                weight=part.weights,
                base_margin=np.tile(start, (len(part.target), 1)),
                nthread=problem.threads,
            )
            for part in (problem.rows, problem.validation)
            if part is not None
        )
        booster = xgboost.Booster(parameters, [rows, *validation])
        for done, stop in zip([0, *stops], stops, strict=False):
            for number in range(done, stop):
                problem.check_time()
                booster.update(rows, number)
            predicted = None
            if validation:
                raw = booster.predict(validation[0], output_margin=True, strict_shape=True)
                predicted = through_link(problem.link, raw.astype(np.float64))
            yield Stop(
                stop, predicted, partial(convert_booster, booster, stop, problem.link, start)
            )


def convert_booster(booster: Any, rounds: int, link: Link, start: np.ndarray) -> Booster:
    """The first `rounds` of an XGBoost model whose margins began at `start`."""
    saved = msgspec.json.decode(booster[:rounds].save_raw("json"))
    trees = map(_tree_text, saved["learner"]["gradient_booster"]["model"]["trees"])
    return Booster(link, model_text(trees, booster.num_features(), len(start)), start)


def _tree_text(tree: Mapping[str, Any]) -> bytes:
    kept = _reachable(tree["left_children"], tree["right_children"])
    # The extra last place keeps a leaf's -1 as it is.
    places = np.full(len(tree["left_children"]) + 1, -1)
    places[kept] = np.arange(len(kept))

    def field(name: str) -> np.ndarray:
        return np.array(tree[name])[kept]

    # A leaf keeps its value where a split keeps its threshold, below which a row goes left.
    numbers = field("split_conditions").astype(np.float32)
    nodes = Nodes(
        field("split_indices"),
        np.nextafter(numbers, np.float32(-np.inf)),
        field("default_left"),
        places[field("left_children")],
        places[field("right_children")],
        numbers,
    )
    cover = field("sum_hessian")
    return tree_text(nodes, np.ceil(cover / (cover[0] or 1) * ROOT_COUNT).astype(int).clip(1))


def _reachable(left: list[int], right: list[int]) -> list[int]:
    """Nodes that were pruned stay in XGBoost's arrays."""
    found = [0]
    for node in found:
        if left[node] >= 0:
            found += (left[node], right[node])
    return sorted(found)
