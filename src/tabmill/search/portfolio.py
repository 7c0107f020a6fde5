"""Turns the rows of `portfolio.toml` into candidates for a table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.resources import files
from typing import Any, Literal

import msgspec
import numpy as np

from tabmill.core.errors import InputError, listed
from tabmill.core.tasks import Task
from tabmill.learners.catalog import learner_named
from tabmill.ranges import Choice
from tabmill.search.candidate import Candidate
from tabmill.search.constraints import Constraints
from tabmill.search.feature_sets import feature_count, starting_features
from tabmill.search.shape import TableShape

SKEWED_FROM, RARE_BELOW = 1.0, 0.04
MOST_ROWS_FOR_NEIGHBOURS = 25_000
MOST_ROWS_OF_A_SHORT_TABLE = 5_000
PATIENT = 2.5

Role = Literal["linear", "booster"]


class Row(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One candidate, as a change to the best model so far in the role `base`."""

    label: str | None = None
    """Follows the learner's name on the leaderboard."""

    base: Role = "booster"
    learner: str | None = None
    """Another learner, which starts from its own features and settings."""

    when: tuple[str, ...] = ()
    """Conditions that must all hold, each perhaps after "not"."""

    prepend: tuple[str, ...] = ()
    """Names of feature sets, each perhaps followed by "if" and a condition."""

    append: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    swap: dict[str, str] = {}
    settings: dict[str, Any] = {}
    slow: bool = False
    """Learn at a lower rate, and from fewer features at a time."""

    plain_target: bool = False
    """Learn the target itself, and not its log."""

    @property
    def family(self) -> str:
        return self.learner or PORTFOLIO.openers[self.base]

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.family, self.label]))


class Portfolio(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    openers: dict[Role, str]
    rows: tuple[Row, ...]


PORTFOLIO = msgspec.toml.decode(
    (files("tabmill.search") / "portfolio.toml").read_bytes(), type=Portfolio
)
ORDERS = msgspec.json.decode(
    (files("tabmill.search") / "orders.json").read_bytes(), type=dict[str, list[str]]
)
"""For short tables and for long ones, the rows' names by their gain for their seconds.
`benchmarks/portfolio.py` learns them."""


def opener(role: Role) -> Candidate:
    """The learner that plays this role, as it comes."""
    return Candidate.of(PORTFOLIO.openers[role])


def default_learners(task: Task, constraints: Constraints) -> tuple[str, ...]:
    """The openers' learners that support the task, the booster first."""
    names = (PORTFOLIO.openers["booster"], PORTFOLIO.openers["linear"])
    if able := tuple(name for name in names if learner_named(name).supports(task)):
        return tuple(name for name in able if constraints.allow(learner_named(name)))
    raise InputError(
        f"The search starts from {listed(names)}, which do not fit a {task} task. "
        "Name a learner that does with --learners."
    )


def openers(shape: TableShape, target: np.ndarray, *, may_log: bool) -> dict[Role, Candidate]:
    """A linear model, which is ready almost at once, and a booster."""
    skewed = may_log and not shape.task.has_classes and _is_skewed(target)
    found = {role: replace(opener(role), log_target=skewed) for role in PORTFOLIO.openers}
    if shape.task.has_threshold and (rare := np.bincount(target).min()) < RARE_BELOW * shape.rows:
        booster = found["booster"]
        settings = booster.learner.for_rare_class(int(rare))
        found["booster"] = _slow(replace(booster, settings=settings), shape)
    return found


def _is_skewed(target: np.ndarray) -> bool:
    third_moment = ((target - target.mean()) ** 3).mean()
    return bool(target.min() >= 0 and third_moment > SKEWED_FROM * target.std() ** 3)


def length_of(shape: TableShape) -> str:
    """The key of `ORDERS` for this table."""
    return "short" if shape.rows <= MOST_ROWS_OF_A_SHORT_TABLE else "long"


def conditions(shape: TableShape, booster: Candidate) -> dict[str, bool]:
    """What a row may ask of the table."""
    coded = len(shape.many) >= 3 and len(shape.levels) > len(shape.numbers) + len(shape.wordy)
    return {
        "short": length_of(shape) == "short",
        "portable": shape.portable,
        "log_target": booster.log_target,
        "a_number": bool(shape.numbers),
        "two_numbers": len(shape.numbers) >= 2,
        "measurements": len(shape.numbers) >= 4 and shape.rows <= MOST_ROWS_FOR_NEIGHBOURS,
        "a_category": bool(shape.levels),
        "two_categories": len(shape.levels) >= 2,
        "mostly_codes": coded,
        "some_codes": bool(shape.codes) and not coded,
        "words": bool(shape.wordy),
        "names": feature_count(["prefixes"], shape) > 0,
    }


def candidates(shape: TableShape, best: Mapping[Role, Candidate]) -> Iterator[Candidate]:
    """The rows that suit the table and its task, in the learned order, and then any others."""
    facts, order = conditions(shape, best["booster"]), ORDERS[length_of(shape)]
    for row in sorted(PORTFOLIO.rows, key=lambda row: [*order, row.name].index(row.name)):
        is_able = learner_named(row.family).supports(shape.task)
        if is_able and all(_holds(word, facts) for word in row.when):
            yield _candidate(row, best[row.base], shape, facts)


def _holds(condition: str, facts: Mapping[str, bool]) -> bool:
    return facts[condition.removeprefix("not ")] != condition.startswith("not ")


def _candidate(
    row: Row, base: Candidate, shape: TableShape, facts: Mapping[str, bool]
) -> Candidate:
    if row.learner:
        features = starting_features(learner_named(row.learner))
        base = replace(base, family=row.learner, features=features, settings={})
    entries = (entry.partition(" if ") for entry in (*row.prepend, *base.features, *row.append))
    names = [name for name, _, condition in entries if not condition or _holds(condition, facts)]
    candidate = replace(
        base,
        name=row.name,
        features=tuple(dict.fromkeys(row.swap.get(n, n) for n in names if n not in row.remove)),
        settings={**base.settings, **row.settings},
        log_target=base.log_target and not row.plain_target,
    )
    return _slow(candidate, shape) if row.slow else candidate


def _slow(candidate: Candidate, shape: TableShape) -> Candidate:
    sampling = candidate.learner.for_many_features(max(feature_count(candidate.features, shape), 1))
    return replace(candidate, settings={**candidate.settings, **sampling}, patience=PATIENT)


def mutate(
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
    name = f"{parent.learner.name}, variant {number}"
    return replace(parent, name=name, settings={**parent.settings, **changes})
