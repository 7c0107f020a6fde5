"""A quick fit of one of tabmill's learners, for steps that lean on a model."""

from dataclasses import replace

from tabmill.core.errors import InputError
from tabmill.core.parallel import thread_count
from tabmill.learners.base import Learner, Problem
from tabmill.learners.catalog import learners_for
from tabmill.learners.predictors.base import Predictor

QUICK_SETTINGS = {"rounds": 100, "learning_rate": 0.1}


def quick_fit(learner: Learner, problem: Problem) -> Predictor:
    """Fits with the learner's defaults, except that a booster gets few and large steps."""
    if not learner.supports(problem.task):
        raise InputError(
            f"the model {learner.name} cannot do {problem.task} prediction. "
            f"Choose from {', '.join(learners_for(problem.task))}."
        )
    rows, features = problem.rows.features.shape
    defaults = learner.defaults(rows, features, problem.task)
    settings = defaults | QUICK_SETTINGS if "rounds" in defaults else defaults
    return learner.fit(replace(problem, threads=thread_count()), settings).predictor
