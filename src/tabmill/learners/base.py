"""What every model family offers the search."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tabmill.core import clock
from tabmill.core.errors import InputError, quoted, suggestion
from tabmill.core.links import Link, through_link
from tabmill.core.losses import LogLoss, Loss, PoissonDeviance, SquaredError, TweedieDeviance
from tabmill.core.tasks import BINARY, Task
from tabmill.learners.predictors.base import Matrix, Predictor
from tabmill.parameters import check_value
from tabmill.ranges import Choice, Search

WIDEST_LOG = 30.0
DEVIANCES = (PoissonDeviance, TweedieDeviance)


def mean_of_log(raw: np.ndarray) -> np.ndarray:
    """The mean that a log-link prediction stands for, kept finite and above 0."""
    return np.exp(raw.clip(-WIDEST_LOG, WIDEST_LOG))


class OutOfTime(Exception):
    """The deadline passed before a usable model existed."""


class Dataset(NamedTuple):
    """Features, targets and optional weights for the same rows."""

    features: Matrix
    target: np.ndarray
    """Numbers, 0 and 1, or class positions. A class may have no rows."""

    weights: np.ndarray | None = None

    def weights_or_ones(self) -> np.ndarray:
        return np.ones(len(self.target)) if self.weights is None else self.weights


@dataclass(frozen=True)
class Problem:
    """All that one fit is given besides its settings."""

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

    monotone: Mapping[int, int] = field(default_factory=dict, kw_only=True)
    """For a feature, 1 if the prediction may never fall as it rises, and -1 if never rise."""

    goal: Loss | None = None
    """The loss to minimise where the family can, if not the task's usual one. Only a learner with
    `log_link` is given a deviance, and its predictions are then the log of the mean."""

    seed: int = 0
    threads: int = 1
    deadline: float = math.inf
    """By `clock.now`."""

    soft_deadline: float = math.inf
    """Past it, a path ends at its next stop."""

    def expired(self) -> bool:
        return clock.now() > self.deadline

    def check_time(self) -> None:
        if self.expired():
            raise OutOfTime

    @property
    def link(self) -> Link:
        return self.task.link

    @property
    def loss(self) -> Loss:
        return self.goal or self.task.default_loss

    @property
    def power(self) -> float | None:
        return self.loss.power

    def slopes(self, raw: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The derivative by `raw` of half the deviance, which for a number is its squared error."""
        if self.power is None:
            return through_link(self.link, raw) - wanted
        means = mean_of_log(raw)
        return (means - wanted) * means ** (1 - self.power)

    def wanted(self, dtype: type = np.float64) -> np.ndarray:
        """The perfect predictions for the training rows."""
        return self.task.perfect_predictions(self.rows.target, self.width).astype(dtype)


@dataclass(frozen=True)
class Fit:
    """A family's path from simple to complex: boosting rounds, epochs or falling penalties.

    Choosing where to stop on the validation rows flatters the score on them, so a fit gives its
    predictions at every stop, and the search chooses for each row from the other rows.
    """

    predictor: Predictor
    """At `stop_at` if given, else where the validation rows did best."""

    stops: tuple[float, ...] = ()
    """A prefix of one rising sequence that depends on the settings alone. Empty without a path."""

    validation: np.ndarray | None = None
    """Predictions of shape (stops, validation rows, width), if there are both."""

    cut_short: bool = False
    """The deadline ended the path while it was still improving."""


class Workload(NamedTuple):
    """The size of one fit."""

    rows: int
    features: int
    width: int
    validation_rows: int = 0

    @property
    def cells(self) -> int:
        return self.rows * self.features


class Learner(ABC):
    """A model family: the features that it takes, its settings, its costs, and how it fits."""

    name: str
    accepts_missing: ClassVar[bool] = False
    needs_scaling: ClassVar[bool] = False
    accepts_sparse: ClassVar[bool] = False
    """Whether it takes thousands of indicator columns, as a sparse matrix."""

    accepts_monotone: ClassVar[bool] = False
    """Whether its models keep to `Problem.monotone`."""

    features: ClassVar[tuple[str, ...]] = ()
    """The sets of features that it needs, if those for what it accepts will not do."""

    bytes_a_cell: ClassVar[int] = 16
    """For the features in pieces and joined, as float32, and for its own copy."""

    valid: ClassVar[Mapping[str, Any]] = {}
    """For a setting, an annotation of its valid values, such as `Annotated[int, Between(1)]`.
    A setting without one takes any value of its default's type."""

    space: ClassVar[Mapping[str, Search | Choice]] = {}
    """The ranges of the settings that tuning searches."""

    worth_varying: ClassVar[bool] = True
    """Whether spare time should go to variants within that space."""

    losses: ClassVar[tuple[type[Loss], ...]] = (LogLoss, SquaredError)
    """Those that it can fit. A subclass is another loss, which must be listed itself."""

    stops_measure_work: ClassVar[bool] = False
    """Whether a fit's time grows in step with the stop that it runs to."""

    copies: ClassVar[str | None] = None
    """The setting that counts the random models whose mean it is, if more are always better."""

    readable: ClassVar[bool] = False
    """Whether people choose it to get a model that they can read, which a blend would not be."""

    is_drawn: ClassVar[bool] = False
    """Whether the report shows its model whole, so that no trend may be added to it."""

    @property
    def log_link(self) -> bool:
        """Whether it can minimise the deviances."""
        return all(loss in self.losses for loss in DEVIANCES)

    def supports(self, task: Task) -> bool:
        """Whether it can fit the task's own loss. If not, it would predict something else."""
        return type(task.default_loss) in self.losses

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        """Each setting and its value for a training table of this size."""
        return {}

    def for_rare_class(self, rows: int) -> dict[str, Any]:
        """Settings for a binary task whose rarer class has only so many rows."""
        return {}

    def for_many_features(self, features: int) -> dict[str, Any]:
        """Settings that look at a share of the features, which falls as there are more."""
        return {}

    def prolonged(
        self, settings: Mapping[str, Any], stop: float, times: float
    ) -> dict[str, Any] | None:
        """Settings that take so many times as long, if a fit that did best at `stop` would gain."""
        return None

    def seconds(self, work: Workload, settings: Mapping[str, Any]) -> float:
        """About how long a fit takes on one core. Timings correct it as a search goes on."""
        return 1e-6 * work.cells

    def working_bytes(self, work: Workload, settings: Mapping[str, Any]) -> int:
        """About the most memory that a fit holds besides its features and predictions."""
        return 0

    def stop_on_more_rows(self, stop: float, growth: float, settings: Mapping[str, Any]) -> float:
        """Where to stop on `growth` times as many rows as those on which `stop` was best."""
        return stop

    def check(self, settings: Mapping[str, Any]) -> None:
        """Raises `InputError` for a user's settings that would be ignored or cannot work."""
        defaults = self.defaults(1, 1, BINARY)
        known = [*defaults, *self.valid, *self.library_settings()]
        for name, value in settings.items():
            if name not in known:
                raise InputError(
                    f"{self.name} has no setting {quoted(name)}. {suggestion(name, known)}"
                )
            plain = type(defaults.get(name))
            annotation = self.valid.get(name, plain if plain in (bool, int, float, str) else Any)
            if not isinstance(value, Search | Choice):
                check_value(f"{self.name}'s setting {quoted(name)}", value, annotation)

    def library_settings(self) -> Collection[str]:
        """The names of further settings, which are handed to a library as they are."""
        return ()

    def unsavable(self) -> str | None:
        """The name of the user's own estimator, if a model file cannot hold what it fits."""
        return None

    @abstractmethod
    def fit(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        """`settings` holds the defaults, with any changes."""
