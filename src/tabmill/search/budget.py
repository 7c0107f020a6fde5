"""What a search may still spend, and how far predicted times have been from real ones."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from tabmill.core import clock


@dataclass
class Budget:
    """With a deadline, the clock rules. Without one, predicted costs do, so runs repeat."""

    slots: int
    """How many jobs run at once."""

    deadline: float = math.inf
    work: float = math.inf
    """Predicted seconds of one core."""

    trials: float = 1.0
    """The share of the usual number of candidates that a search without a deadline may try."""

    @property
    def timed(self) -> bool:
        return self.deadline < math.inf

    def seconds_left(self) -> float:
        return self.deadline - clock.now()

    def left(self) -> float:
        """In seconds of one core."""
        return self.seconds_left() * self.slots if self.timed else self.work

    def share(self, fraction: float) -> "Budget":
        """That fraction of what is left."""
        deadline = clock.now() + fraction * self.seconds_left()
        return Budget(self.slots, deadline, fraction * self.work, fraction * self.trials)

    def rest(self, spent: float) -> "Budget":
        """What is left after a `share` of that size."""
        return replace(self, work=(1 - spent) * self.work, trials=(1 - spent) * self.trials)

    def extended(self, seconds: float) -> "Budget":
        return replace(self, deadline=self.deadline + seconds)


class Timings:
    """Corrects each learner's predicted seconds by those that its fits have taken here."""

    def __init__(self) -> None:
        self._predicted: dict[str, float] = defaultdict(float)
        self._actual: dict[str, float] = defaultdict(float)

    def add(self, learner: str, predicted: float, actual: float) -> None:
        self._predicted[learner] += predicted
        self._actual[learner] += actual

    def has_timed(self, learner: str) -> bool:
        return bool(self._predicted[learner])

    def correction(self, learner: str) -> float:
        """Actual over predicted seconds: the learner's own, or else that of all learners."""
        if self.has_timed(learner):
            return self._actual[learner] / self._predicted[learner]
        predicted = sum(self._predicted.values())
        return max(sum(self._actual.values()) / predicted, 0.8) if predicted else 1.0
