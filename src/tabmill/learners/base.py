"""What every model family offers the search."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from tabmill.kinds import Task
from tabmill.learners.predictors.base import Link, Matrix, Predictor, through_link
from tabmill.learners.settings import check_values, refuse_unknown
from tabmill.ranges import Choice, Search

Needs = Literal["gaps", "filled", "scaled", "expanded"]
"""The features that a family takes: numbers with NaN for gaps; numbers with the gaps filled;
standardised numbers; or those with many indicator columns, perhaps as a sparse matrix."""

LINKS: dict[Task, Link] = {
    Task.BINARY: "logit",
    Task.MULTICLASS: "softmax",
    Task.REGRESSION: "identity",
}


WIDEST_LOG = 30.0


def mean_of_log(raw: np.ndarray) -> np.ndarray:
    return np.exp(raw.clip(-WIDEST_LOG, WIDEST_LOG))


class OutOfTime(Exception):
    """The deadline passed before a usable model existed."""


class Dataset(NamedTuple):
    features: Matrix
    target: np.ndarray
    """Numbers, 0 and 1, or class positions. A class may have no rows."""

    weights: np.ndarray | None = None

    def weights_or_ones(self) -> np.ndarray:
        return np.ones(len(self.target)) if self.weights is None else self.weights


@dataclass(frozen=True)
class Problem:
    rows: Dataset
    task: Task
    width: int
    """Columns of a prediction: the number of classes if multiclass, else 1."""

    validation: Dataset | None = None
    """Rows on which to follow the path and stop when it turns worse. Never learned from."""

    stop_at: float | None = None
    """One of an earlier fit's `stops`: fit exactly that."""

    categorical: tuple[int, ...] = ()
    """Features that hold level codes 0, 1, 2…, for families that can use them so."""

    absolute_error: bool = False
    """Regression is judged by absolute error, so aim for the median where the family can."""

    seed: int = 0
    threads: int = 1
    deadline: float = math.inf
    """On the clock of `time.monotonic`."""

    power: float | None = None
    """The target is a count or an amount with this Tweedie power, and a prediction is the log of
    its mean. Only a learner with `log_link` is given one."""

    soft_deadline: float = math.inf
    """Past it, a path ends at its next stop."""

    def expired(self) -> bool:
        return time.monotonic() > self.deadline

    def check_time(self) -> None:
        if self.expired():
            raise OutOfTime

    @property
    def link(self) -> Link:
        return LINKS[self.task]

    @property
    def classes(self) -> int:
        return max(self.width, 2)

    def slopes(self, raw: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The derivative by `raw` of half the deviance, which for a number is its squared error."""
        if self.power is None:
            return through_link(self.link, raw) - wanted
        means = mean_of_log(raw)
        return (means - wanted) * means ** (1 - self.power)

    def wanted(self, dtype: type = np.float64) -> np.ndarray:
        """The perfect predictions for the training rows."""
        if self.task is Task.MULTICLASS:
            return (self.rows.target[:, None] == np.arange(self.width)).astype(dtype)
        return self.rows.target[:, None].astype(dtype)


@dataclass(frozen=True)
class Fit:
    """A family's path from simple to complex: boosting rounds, epochs or falling penalties.

    Choosing where to stop on the watched rows flatters the score on them, so a fit gives its
    predictions at every stop, and the search chooses for each row from the other rows.
    """

    predictor: Predictor
    """At `stop_at` if given, else where the watched rows did best."""

    stops: tuple[float, ...] = ()
    """A prefix of one rising sequence that depends on the settings alone. Empty without a path."""

    validation: np.ndarray | None = None
    """Predictions of shape (stops, watched rows, width), if there is a path and rows to watch."""

    cut_short: bool = False
    """The deadline ended the path while it was still improving."""


class Learner(ABC):
    name: str
    needs: ClassVar[Needs]
    tasks: frozenset[Task] = frozenset(Task)
    space: ClassVar[Mapping[str, Search | Choice]] = {}
    log_link: ClassVar[bool] = False
    """Whether it can minimise a Poisson or Tweedie deviance."""

    readable: ClassVar[bool] = False
    """Whether people choose it to get a model that they can read, which a blend would not be."""

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        return {}

    def check(self, settings: Mapping[str, Any]) -> None:
        """Raises `InputError` for a user's settings that would be ignored or cannot work."""
        defaults = self.defaults(1, 1, Task.BINARY)
        self.check_names(settings, defaults)
        check_values(self.name, settings, defaults)

    def check_names(self, names: Collection[str], own: Collection[str]) -> None:
        refuse_unknown(self.name, names, own)

    def unsavable(self) -> str | None:
        """The name of the user's own estimator, if a model file cannot hold what it fits."""
        return None

    @abstractmethod
    def fit(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        """`settings` holds the defaults, with any changes."""
