"""The steps that follow the user's recipe for every candidate."""

from tabmill import steps
from tabmill.kinds import Kind
from tabmill.steps.base import Learned, Step
from tabmill.steps.training import Training

MOST_NUMBERS = 500


class _DateDifferences(Step):
    """Runs before dates are split into parts, which would lose them."""

    accepts = steps.DateParts.accepts

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if len(names) < 2:
            return Learned()
        return steps.Interactions(kind="difference", max_pairs=10).learn_columns(names, training)


class _Narrow(Step):
    """Of thousands of numbers, keeps those that score best alone in the fold's training rows."""

    accepts = frozenset({Kind.NUMBER})

    def learn_columns(self, names: list[str], training: Training) -> Learned:
        if len(names) <= 2 * MOST_NUMBERS:
            return Learned()
        return steps.SelectByScore(k=MOST_NUMBERS).learn_columns(names, training)


def common_steps(balance: str | None) -> list[Step]:
    samplers = {"undersample": "Undersample", "oversample": "Oversample", "smote": "Smote"}
    sampler = [getattr(steps, samplers[balance])()] if balance in samplers else []
    return [_Narrow(), *sampler, _DateDifferences(), steps.DateParts()]
