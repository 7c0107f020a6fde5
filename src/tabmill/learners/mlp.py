"""Small neural networks with periodic embeddings of numbers, in the line of RealMLP."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Annotated, Any, ClassVar

from tabmill.core.losses import AbsoluteError, LogLoss, SquaredError
from tabmill.core.tasks import Task
from tabmill.learners.base import DEVIANCES, Fit, Problem, Workload
from tabmill.learners.family import Family
from tabmill.learners.network.layers import EMBEDDING_SIZE
from tabmill.learners.network.soap import LONGEST_AXIS
from tabmill.learners.network.training import MOST_EMBEDDED, Trainer, steps_of
from tabmill.learners.path import Stop, follow_path, stop_with
from tabmill.learners.predictors.base import ROWS_IN_A_BLOCK
from tabmill.parameters import Below, NonNegativeFloat, PositiveFloat, PositiveInt
from tabmill.ranges import Between, Choice, Search

STOPS = (0.02, 0.04, 0.07, 0.11, 0.17, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.87, 1.0)
PATIENCE, LEAST_DISTANCE, LATE_STOP = 4, 0.3, 0.75
ROWS_FOR_FINE_WAVES = 1_500
USUAL_STEPS, USUAL_BATCH, MOST_EPOCHS = 500, 192, 90.0


class Perceptron(Family):
    """A stop is a share of the schedule, along which the weight decay falls `decay_fall` times.

    So a table with much noise stops early, and one with little runs to the end. The prediction is
    the mean of `members` networks, which learn from the same batches. The default `epochs` make
    about the same number of steps on any table, and `length` multiplies them.
    """

    name = "mlp"
    needs_scaling = stops_measure_work = True
    copies = "members"
    losses = (LogLoss, SquaredError, AbsoluteError, *DEVIANCES)
    valid: ClassVar = {
        "epochs": PositiveFloat,
        "length": PositiveFloat,
        "batch": PositiveInt,
        "learning_rate": PositiveFloat,
        "units": PositiveInt,
        "layers": PositiveInt,
        "members": PositiveInt,
        "frequency": NonNegativeFloat,
        "weight_decay": NonNegativeFloat,
        "decay_fall": Annotated[float, Between(1)],
        "dropout": Annotated[float, Between(0), Below(1)],
    }
    space: ClassVar = {
        "learning_rate": Search(0.01, 0.04, log=True),
        "units": Search(32, 128, log=True),
        "layers": Search(1, 3),
        "frequency": Search(0.03, 1.0, log=True),
        "weight_decay": Search(0.1, 3.0, log=True),
        "dropout": Choice((0.0, 0.1, 0.25)),
    }

    def defaults(self, rows: int, features: int, task: Task) -> dict[str, Any]:
        return {
            "epochs": round(min(max(USUAL_STEPS * USUAL_BATCH / max(rows, 1), 1), MOST_EPOCHS), 1),
            "length": 1.0,
            "batch": USUAL_BATCH,
            "learning_rate": 0.03,
            "units": 64,
            "layers": 2,
            "members": 1,
            "frequency": round(0.25 * min(max(rows / ROWS_FOR_FINE_WAVES, 0.1), 1) ** 0.5, 2),
            "weight_decay": 2.0,
            "decay_fall": 40.0,
            "dropout": 0.0,
        }

    def prolonged(
        self, settings: Mapping[str, Any], stop: float, times: float
    ) -> dict[str, Any] | None:
        if stop < LATE_STOP:
            return None
        units = 8 * round(settings["units"] * times**0.25 / 8)
        return {"length": round(settings["length"] * times**0.65, 1), "units": units}

    def seconds(self, work: Workload, settings: Mapping[str, Any]) -> float:
        """Fitted to timings of 40 shapes, nearly all of which it gives to within a tenth."""
        rows, layers = min(settings["batch"], work.rows), _layer_shapes(work, settings)
        passes = rows * (8.5e-11 * sum(map(math.prod, layers)) + 7.4e-8 * _embedded(work))
        turns = 1e-10 * sum(math.prod(layer) * sum(_turned(layer)) for layer in layers)
        return steps_of(work.rows, settings) * (2e-4 + settings["members"] * (passes + turns))

    def working_bytes(self, work: Workload, settings: Mapping[str, Any]) -> int:
        layers = _layer_shapes(work, settings)
        weights = sum(6 * math.prod(layer) + 2 * sum(_turned(layer)) ** 2 for layer in layers)
        values = 3 * max(settings["batch"], ROWS_IN_A_BLOCK) * sum(map(max, layers))
        return 4 * settings["members"] * (weights + values)

    def learn(self, problem: Problem, settings: Mapping[str, Any]) -> Fit:
        return follow_path(problem, _path(problem, settings), PATIENCE, LEAST_DISTANCE)


def _embedded(work: Workload) -> int:
    return min(work.features, MOST_EMBEDDED)


def _layer_shapes(work: Workload, settings: Mapping[str, Any]) -> list[tuple[int, int]]:
    inputs = work.features + EMBEDDING_SIZE * _embedded(work)
    return list(pairwise([inputs, *[settings["units"]] * settings["layers"], work.width]))


def _turned(layer: tuple[int, int]) -> list[int]:
    return [side for side in layer if side <= LONGEST_AXIS]


def _path(problem: Problem, settings: Mapping[str, Any]) -> Iterator[Stop]:
    trainer = Trainer(problem, settings)
    for share in (stop for stop in STOPS if stop <= (problem.stop_at or 1)):
        while trainer.done < math.ceil(trainer.steps * share):
            problem.check_time()
            trainer.step()
        yield stop_with(problem, share, trainer.network())
