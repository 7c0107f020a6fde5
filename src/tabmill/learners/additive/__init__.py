"""A generalised additive model: a curve or a table for each feature, and a few pairs."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar

from tabmill.core.losses import AbsoluteError, LogLoss, SquaredError
from tabmill.core.tasks import Task
from tabmill.learners.additive.backfitting import Backfitter
from tabmill.learners.base import DEVIANCES, Fit, Problem, Workload
from tabmill.learners.family import Family
from tabmill.learners.path import Stop, follow_path, geometric_stops, stop_with
from tabmill.parameters import PositiveFloat
from tabmill.ranges import Between, Search

FIRST_PASSES, LATER_PASSES = 8, 4
GROWTH_OF_STOPS, PATIENCE, LEAST_GAIN = 2.5, 2, 5e-4


class AdditiveModel(Family):
    """A stop is one more than the number of pairs.

    Each term is shrunk as far as the rows leave it in doubt, so there is no penalty to choose. A
    curve's finer waves are expected to be smaller, by their frequency to the power `smoothness`.
    """

    name = "additive"
    accepts_missing = accepts_monotone = True
    readable = is_drawn = True
    worth_varying = False
    bytes_a_cell = 12
    losses = (LogLoss, SquaredError, AbsoluteError, *DEVIANCES)
    features = ("plain_numbers", "flag_codes", "level_codes", "term_means")
    valid: ClassVar = {
        "pairs": Annotated[int, Between(0)],
        "bins": Annotated[int, Between(2, 1_000)],
        "smoothness": PositiveFloat,
    }
    space: ClassVar = {"bins": Search(16, 128, log=True), "smoothness": Search(0.7, 2.0)}

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        return {"pairs": 49, "bins": 48 if rows <= 3_000 else 96, "smoothness": 1.2}

    def seconds(self, work: Workload, settings: Mapping[str, Any]) -> float:
        pairs = min(settings["pairs"], work.features * (work.features - 1) / 2)
        updates = (FIRST_PASSES + 2 * LATER_PASSES) * work.features + 1.5 * LATER_PASSES * pairs
        return 1e-7 * work.cells + updates * work.width * (3e-4 + 1.5e-8 * work.rows)

    def learn(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        return follow_path(problem, _path(problem, settings), PATIENCE, least_gain=LEAST_GAIN)


def _path(problem: Problem, settings: Mapping[str, Any]) -> Iterator[Stop]:
    fitter = Backfitter(problem, settings["bins"], settings["smoothness"])
    last = settings["pairs"] + 1 if problem.stop_at is None else round(problem.stop_at)
    stops = geometric_stops(1, last, GROWTH_OF_STOPS, least_step=2)
    for done, stop in zip([1, *stops], stops, strict=False):
        if stop > done and not fitter.add_pairs(stop - done):
            return
        fitter.run(LATER_PASSES if stop > 1 else FIRST_PASSES)
        yield stop_with(problem, stop, fitter.model())
