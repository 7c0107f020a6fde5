"""Refuses a direction, a bin or a scorecard that the table or the other options rule out."""

from tabmill.core.errors import InputError, listed, quoted
from tabmill.kinds import CATEGORICAL, NUMERIC
from tabmill.learners.catalog import learner_named, learners_for
from tabmill.options import Options
from tabmill.training.reading import Source

SCORECARD = "scorecard"


def check_scorecard_options(options: Options) -> None:
    if options.bins and SCORECARD not in options.learners:
        raise InputError("bins are for a scorecard. Pass --learners scorecard, or leave them out.")
    ruled_out = {
        "--segment": options.segment,
        "--balance": options.balance,
        "a recipe that resamples": options.recipe and options.recipe.resamples,
    }
    causes = [name for name, given in ruled_out.items() if given]
    if causes and options.learners == (SCORECARD,):
        raise InputError(
            f"With {causes[0]}, a scorecard's points would no longer give its probability. "
            "Leave that out. To flag more rows, pass --cost or --threshold."
        )


def check_constraints(source: Source, options: Options) -> None:
    """`options` are the source's, with `all` spelled out."""
    kinds, task = source.cleaned.kinds, source.target.task
    for name in options.bins:
        if kinds[name] not in NUMERIC | CATEGORICAL:
            raise InputError(
                f"bins names {quoted(name)}, which is a {kinds[name]} column. "
                "Only numbers and categories have bins."
            )
    if not options.monotone:
        return
    if task.predicts_each_class:
        raise InputError(
            f"--monotone needs one prediction to move, and {quoted(options.target)} has several "
            "classes. Leave it out or, if they are in order, pass --task regression."
        )
    keys = {key for join in source.joins for key in join.keys}
    for name in options.monotone:
        if kinds[name] not in NUMERIC or name in keys:
            held = "a join's key" if name in keys else f"a {kinds[name]} column"
            raise InputError(
                f"--monotone needs a number, and {quoted(name)} is {held}. Leave it out or, if "
                f"its cells are numbers, pass --kind {quoted(name + '=number', 200)}."
            )
    able = [name for name in learners_for(task) if learner_named(name).accepts_monotone]
    for learner in map(learner_named, (*options.learners, *options.settings)):
        if not learner.accepts_monotone:
            raise InputError(
                f"The learner {learner.name} cannot promise --monotone. Choose from {listed(able)}."
            )
