"""Tries a user's settings on a few made-up rows, since only the library knows all its rules."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tabmill.core.errors import InputError, listed
from tabmill.core.tasks import BINARY
from tabmill.learners.base import Dataset, Learner, Problem
from tabmill.ranges import Choice, Search

ROWS, FEATURES, ROUNDS = 200, 4, 3
FOR_EACH_FEATURE = re.compile(
    r"_constraints$|_by_feature$|^feature_(contri|weights)|_feature_(lazy|coupled)"
)
"""Settings that depend on the real features, and so cannot be tried."""

_PLACE_IN_SOURCE = re.compile(r"^\[[\d:]+\] \S+: | at \S+, line \d+ \.$")


def refuse_failing(learner: Learner, settings: Mapping[str, Any], failure: type[Exception]) -> None:
    """Raises `InputError` if a tiny fit with these settings raises `failure`."""
    features = np.random.default_rng(0).normal(size=(ROWS, FEATURES)).astype(np.float32)
    problem = Problem(Dataset(features, (features[:, 0] > 0).astype(np.float64)), BINARY, 1)
    defaults = learner.defaults(ROWS, FEATURES, BINARY)
    tried = {name: value for name, value in settings.items() if not FOR_EACH_FEATURE.search(name)}
    for variant in _variants(tried):
        try:
            learner.fit(problem, defaults | variant | {"rounds": ROUNDS})
        except failure as error:
            cause = _PLACE_IN_SOURCE.sub("", str(error).partition("\n")[0]).rstrip(". ")
            raise InputError(
                f"{learner.name} cannot work with the settings {listed(variant)}: {cause}. "
                "Change them, or leave them out."
            ) from None


def _variants(settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Settings among which each choice, and each end of a range, comes at least once."""
    values = {name: found for name, value in settings.items() if (found := _extremes(value))}
    for turn in range(max(map(len, values.values()), default=0)):
        yield {name: options[turn % len(options)] for name, options in values.items()}


def _extremes(value: Any) -> tuple[Any, ...]:
    if isinstance(value, Search):
        return value.low, value.high
    return tuple(value.options) if isinstance(value, Choice) else (value,)
