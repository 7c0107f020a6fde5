"""What to try next, given the table's shape and the best models so far."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tabmill.kinds import Task
from tabmill.ranges import Choice
from tabmill.search.candidate import Candidate
from tabmill.search.feature_sets import BY_NEEDS, feature_count
from tabmill.search.shape import TableShape

SKEWED_FROM, RARE_BELOW = 1.0, 0.04
MOST_ROWS_FOR_NEIGHBOURS, MOST_ROWS_FOR_KERNELS = 25_000, 8_000
PATIENT = 2.5
FAR_FROM_LINEAR = 1.2
"""A linear model with this many times the booster's loss points to sharp, local structure."""


def is_skewed(target: np.ndarray, task: Task) -> bool:
    if task is not Task.REGRESSION or target.min() < 0:
        return False
    return bool(((target - target.mean()) ** 3).mean() > SKEWED_FROM * target.std() ** 3)


def openers(shape: TableShape, target: np.ndarray, blank: Candidate) -> list[Candidate]:
    """A linear model, which is ready almost at once, and a booster."""
    linear = replace(blank, name="linear", family="linear", features=BY_NEEDS["expanded"])
    booster = replace(blank, name="lightgbm", family="lightgbm", features=BY_NEEDS["gaps"])
    if shape.task is Task.BINARY and (rare := np.bincount(target).min()) < RARE_BELOW * shape.rows:
        # It is the rare class's rows that limit how much a tree can learn.
        leaves = int(np.clip(rare // 45, 6, 63))
        settings = {"num_leaves": leaves, "lambda_l2": 30.0, **_few_features(booster, shape)}
        booster = replace(booster, settings=settings, patience=PATIENT)
    return [linear, booster]


def _few_features(booster: Candidate, shape: TableShape) -> dict[str, float]:
    """Each tree sees a share of the features that falls as there are more of them."""
    share = 2 / max(feature_count(booster.features, shape), 1) ** 0.5
    return {"feature_fraction": round(float(np.clip(share, 0.1, 0.6)), 2)}


def _variant(parent: Candidate, label: str, *added: str, **settings: Any) -> Candidate:
    return replace(
        parent,
        name=f"{parent.family}, {label}",
        features=tuple(dict.fromkeys(parent.features + added)),
        settings={**parent.settings, **settings},
    )


def _of_family(parent: Candidate, family: str, *added: str) -> Candidate:
    features = (*added, *BY_NEEDS["scaled"])
    return replace(parent, name=family, family=family, features=features, settings={})


def planned(
    shape: TableShape, booster: Candidate, linear: Candidate, loss_ratio: float
) -> Iterator[Candidate]:
    """Likeliest gain for its cost first. Each builds on the best booster or linear model so far.

    `loss_ratio` is the linear model's loss over the booster's.
    """
    coded = len(shape.many) >= 3 and len(shape.levels) > len(shape.numbers) + len(shape.wordy)
    measured = len(shape.numbers) >= 4 and shape.rows <= MOST_ROWS_FOR_NEIGHBOURS
    sharp, small = loss_ratio > FAR_FROM_LINEAR, shape.rows <= MOST_ROWS_FOR_KERNELS
    named = bool(shape.wordy or shape.codes or shape.numbered)
    crosses = _variant(booster, "crosses", "cross_means")
    nearby = _variant(booster, "neighbours", "neighbours")
    prefixed = ("prefix_indicators",) if shape.codes and not coded else ()
    kernel = _of_family(booster, "svm", *prefixed)
    straight = ("ranked_numbers", *prefixed, *(f for f in linear.features if f != "curves"))
    by_codes = tuple(name.replace("level_means", "level_codes") for name in booster.features)
    native = _variant(booster, "native categories", min_data_per_group=10, cat_smooth=10.0)
    slow = replace(_variant(booster, "slow", **_few_features(booster, shape)), patience=PATIENT)
    ideas = [
        (coded, crosses),
        (measured and sharp and small, nearby),
        (small, kernel),
        (
            small and not sharp and bool(shape.numbers),
            replace(_variant(linear, "straight"), features=tuple(dict.fromkeys(straight))),
        ),
        (booster.log_target, replace(_variant(booster, "plain target"), log_target=False)),
        (not small and not coded, _of_family(booster, "mlp", "curves")),
        (bool(shape.wordy), _variant(linear, "letters", "spellings")),
        (coded, _variant(linear, "crosses", "cross_indicators")),
        (len(shape.numbers) >= 2, _variant(booster, "ratios", "ratios")),
        (named, _variant(booster, "prefixes", "prefixes")),
        (bool(shape.levels), replace(native, features=by_codes)),
        (True, _of_family(booster, "mlp", "curves")),
        (bool(shape.levels and shape.numbers), _variant(booster, "groups", "group_statistics")),
        (small, replace(kernel, name="svm, plain scale", features=_unranked(kernel.features))),
        (not small, slow),
        (True, _variant(booster, "shallow", num_leaves=5, feature_fraction=0.3)),
        (True, _variant(booster, "random splits", extra_trees=True, min_data_in_leaf=3)),
        (True, slow),
        (measured, nearby),
        (len(shape.levels) >= 2, crosses),
        (True, kernel),
        (True, _variant(booster, "deep", num_leaves=96, feature_fraction=0.3, min_data_in_leaf=5)),
    ]
    return (candidate for fitting, candidate in ideas if fitting)


def _unranked(features: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.replace("ranked_numbers", "scaled_numbers") for name in features)


def mutated(
    parent: Candidate, settings: Mapping[str, Any], number: int, rng: np.random.Generator
) -> Candidate:
    """A neighbour of `parent` in its learner's search space; `settings` includes the defaults."""
    space = {name: r for name, r in parent.learner.space.items() if name != "learning_rate"}
    changes: dict[str, Any] = {}
    for name in rng.permutation(list(space))[:3].tolist():
        bounds = space[name]
        if isinstance(bounds, Choice):
            changes[name] = bounds.options[rng.integers(len(bounds.options))]
            continue
        to_line, back = (np.log, np.exp) if bounds.log else (float, float)
        low, high = to_line(bounds.low), to_line(bounds.high)
        start = to_line(np.clip(settings.get(name, bounds.low), bounds.low, bounds.high))
        value = back(np.clip(start + rng.normal(0, 0.3) * (high - low), low, high))
        changes[name] = round(value) if isinstance(bounds.low, int) else float(f"{value:.2g}")
    return _variant(parent, f"variant {number}", **changes)
