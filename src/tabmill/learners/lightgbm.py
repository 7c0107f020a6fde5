"""Gradient-boosted trees, by LightGBM."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np

from tabmill.core.losses import AbsoluteError, LogLoss, SquaredError
from tabmill.core.tasks import Task
from tabmill.learners.base import DEVIANCES, Problem, Workload
from tabmill.learners.boosting import BoostedTrees, TreeSize
from tabmill.learners.lightgbm_fit import Boosting, LightGBMError
from tabmill.learners.path import Stop
from tabmill.learners.predictors.booster import Booster
from tabmill.learners.predictors.native import setting_aliases
from tabmill.learners.settings_trial import refuse_failing
from tabmill.parameters import NonNegativeFloat, PositiveFloat, PositiveInt, Share
from tabmill.ranges import Between, Choice, Search

OBJECTIVES = {"logit": "binary", "softmax": "multiclass", "identity": "l2"}
ROWS_THAT_PLACE_BINS = 50_000
ROUNDED_CORNER = 0.2


class LightGBM(BoostedTrees):
    """Every setting but `rounds` is LightGBM's own."""

    name = "lightgbm"
    accepts_monotone = True
    bytes_a_cell = 10
    losses = (LogLoss, SquaredError, AbsoluteError, *DEVIANCES)
    fixed = (
        *("objective", "tweedie_variance_power", "num_class", "boosting", "linear_tree", "sigmoid"),
        *("reg_sqrt", "metric"),
    )
    valid: ClassVar = {
        "rounds": PositiveInt,
        "learning_rate": PositiveFloat,
        "num_leaves": Annotated[int, Between(2)],
        "min_data_in_leaf": PositiveInt,
        "feature_fraction": Share,
        "bagging_fraction": Share,
        "bagging_freq": Annotated[int, Between(0)],
        "lambda_l2": NonNegativeFloat,
        "max_bin": PositiveInt,
    }
    space: ClassVar = {
        "learning_rate": Search(0.02, 0.2, log=True),
        "num_leaves": Search(4, 128, log=True),
        "min_data_in_leaf": Search(2, 100, log=True),
        "feature_fraction": Search(0.2, 1.0),
        "bagging_fraction": Search(0.6, 1.0),
        "lambda_l2": Search(0.01, 30.0, log=True),
        "extra_trees": Choice((False, True)),
    }

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        leaves, rate = (12, 0.04) if rows <= 3_000 else (31, 0.07) if rows <= 12_000 else (63, 0.1)
        return {
            "rounds": 2_000,
            "learning_rate": rate,
            "num_leaves": leaves,
            "min_data_in_leaf": min(max(rows // 40, 2), 20),
            "feature_fraction": 0.5 if features >= 8 else 0.8,
            "bagging_fraction": 0.85,
            "bagging_freq": 1,
            "lambda_l2": 1.0,
            "max_bin": 63 if rows <= 4_000 else 127,
        }

    def for_rare_class(self, rows: int) -> dict[str, Any]:
        # It is the rare class's rows that limit how much a tree can learn.
        return {"num_leaves": int(np.clip(rows // 45, 6, 63)), "lambda_l2": 30.0}

    def for_many_features(self, features: int) -> dict[str, Any]:
        return {"feature_fraction": round(float(np.clip(2 / features**0.5, 0.1, 0.6)), 2)}

    def tree_size(self, settings: Mapping[str, Any]) -> TreeSize:
        names = ("num_leaves", "min_data_in_leaf", "feature_fraction", "max_bin", "extra_trees")
        return TreeSize(*map(settings.get, names, TreeSize()))

    def working_bytes(self, work: Workload, settings: Mapping[str, Any]) -> int:
        # A histogram of each feature for each leaf.
        return 16 * min(work.rows, 255) * work.features * settings["num_leaves"]

    def check(self, settings: Mapping[str, Any]) -> None:
        super().check(settings)
        refuse_failing(self, settings, LightGBMError)

    def library_settings(self) -> Collection[str]:
        return setting_aliases()

    def aliases(self) -> Mapping[str, str]:
        others = setting_aliases()
        main = {alias: name for name, aliases in others.items() for alias in aliases}
        return main | dict.fromkeys(["num_iterations", *others["num_iterations"]], "rounds")

    def path(
        self, problem: Problem, settings: Mapping[str, Any], stops: list[int]
    ) -> Iterator[Stop]:
        parameters = parameters_for(problem, settings)
        if len(problem.categorical):
            parameters["categorical_feature"] = sorted(problem.categorical)
        booster = Boosting(parameters, problem.rows, problem.validation)
        for done, stop in zip([0, *stops], stops, strict=False):
            for _ in range(done, stop):
                problem.check_time()
                booster.update()
            validation = None
            if problem.validation is not None:
                validation = (np.log if problem.power else np.copy)(
                    booster.validation(problem.width)
                )
            yield Stop(stop, validation, partial(predictor_of, booster, problem, booster.rounds()))


def parameters_for(problem: Problem, settings: Mapping[str, Any]) -> dict[str, Any]:
    """LightGBM's full parameters: the settings, and those that follow from the problem."""
    parameters = {
        **_objective(problem),
        "num_class": problem.width,
        "bin_construct_sample_cnt": ROWS_THAT_PLACE_BINS,
        "force_col_wise": not settings.get("force_row_wise"),
        "deterministic": True,
        "seed": problem.seed % 2**31,
        **settings,
        "metric": "None",
        "num_threads": problem.threads,
        "verbosity": -1,
    }
    if problem.monotone:
        features = range(problem.rows.features.shape[1])
        parameters["monotone_constraints"] = [problem.monotone.get(at, 0) for at in features]
    # LightGBM fails on an empty bag, and GOSS takes the place of bagging.
    if len(problem.rows.target) < 10 or str(settings.get("data_sample_strategy")).lower() == "goss":
        parameters["bagging_freq"] = 0
    return parameters


def _objective(problem: Problem) -> dict[str, Any]:
    if problem.power:
        # At a power of 1 this is Poisson's loss, without the damping of LightGBM's "poisson".
        return {"objective": "tweedie", "tweedie_variance_power": problem.power}
    if problem.loss.aims_at_median and problem.monotone:
        # "l1" sets each leaf again after the tree is grown, which would break the constraint.
        return {"objective": "huber", "alpha": ROUNDED_CORNER}
    return {"objective": "l1" if problem.loss.aims_at_median else OBJECTIVES[problem.link]}


def predictor_of(booster: Any, problem: Problem, trees: int | None = None) -> Booster:
    """From a `Boosting`, or from the `lightgbm.Booster` that a cluster gives."""
    text = booster.model_to_string(num_iteration=trees).partition("\nfeature_importances:")[0]
    return Booster(problem.link, text.encode(), np.zeros(problem.width))
