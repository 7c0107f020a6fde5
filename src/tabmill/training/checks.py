"""Refuses options that cannot work, before any time is spent."""

from pathlib import Path
from typing import Any

import msgspec

from tabmill.core.errors import InputError, listed, quoted, suggestion
from tabmill.core.tasks import TASKS
from tabmill.forecast.models import LEARNERS
from tabmill.learners.catalog import LEARNER_NAMES, learner_named, learners_for
from tabmill.options import Options, flag
from tabmill.search.constraints import Constraints
from tabmill.tables.atomic import check_writable, refuse_overwriting
from tabmill.tables.write import check_destination
from tabmill.training.constraints import check_constraints, check_scorecard_options
from tabmill.training.reading import Source
from tabmill.validation.own_metric import chosen_metric

ONLY_FOR = {"threshold": "has_threshold", "cost": "has_threshold", "balance": "has_classes"}
"""The options that need a task to have one of its attributes."""

NOT_FOR_FORECASTS = (
    *("holdout", "test", "group", "weight", "related", "balance", "recipe"),
    *("trials", "max_latency", "portable", "scheduler", "resume"),
    *("monotone", "protect", "bins", "reasons", "validation_output"),
)


def check_before_reading(data: Any, options: Options) -> None:
    refuse_overwriting(options.outputs, [data, *options.inputs])
    for path in options.outputs:
        check_writable(Path(path))
    if options.validation_output:
        check_destination(options.validation_output)
    for family in options.learners:
        if family != "all":
            learner_named(family)
    for name in options.settings:
        if name not in LEARNER_NAMES:
            hint = suggestion(name, LEARNER_NAMES)
            raise InputError(f"The settings name a learner {quoted(name)}, which is none. {hint}")
        learner_named(name).check(options.settings[name])
    check_scorecard_options(options)
    if options.horizon:
        _check_forecast(options)
    if options.portable:
        _check_portable(options)
    if options.resume and options.output is None:
        raise InputError("--resume goes on with the run that was writing a model. Give its -o.")
    if options.output is not None and (foreign := foreign_parts(options)):
        raise InputError(f"A model with your own {foreign} cannot be saved. Leave output out.")


def _check_forecast(options: Options) -> None:
    for name in filter(options.gives, NOT_FOR_FORECASTS):
        raise InputError(
            f"{flag(name)} does not apply to a forecast. Leave it out, or leave out --horizon."
        )
    if callable(options.metric):
        raise InputError("A forecast cannot use your own metric. Give one by name, such as mae.")
    for name in (*options.learners, *options.settings):
        if name not in LEARNERS:
            raise InputError(
                f"A forecast cannot use {quoted(name)}. Choose from {listed(LEARNERS)}."
            )


def _check_portable(options: Options) -> None:
    if options.related:
        raise InputError(
            "An export reads one table, so --portable excludes --related. Join the tables first."
        )
    if foreign := foreign_parts(options):
        raise InputError(f"Your own {foreign} cannot be exported. Leave that or --portable out.")


def foreign_parts(options: Options) -> str:
    """The user's own objects that a model file cannot hold."""
    own = [learner_named(f).unsavable() for f in options.learners if not isinstance(f, str)]
    return ", ".join(filter(None, [*own, *(options.recipe.foreign() if options.recipe else ())]))


def check_against_task(source: Source) -> Options:
    """The options, once the task is known, with `all` spelled out as learners."""
    options, task = source.options, source.target.task
    chosen_metric(task, options.metric)
    for name, attribute in ONLY_FOR.items():
        tasks = [each for each in TASKS.values() if getattr(each, attribute)]
        if getattr(options, name) is not None and task not in tasks:
            raise InputError(
                f"{flag(name)} is for {' and '.join(tasks)} tasks, and predicting "
                f"{quoted(options.target)} is a {task} task. Leave it out, or set --task."
            )
    families = []
    for family in options.learners:
        if family == "all":
            able = map(learner_named, learners_for(task))
            families += [own.name for own in able if Constraints(options.monotone).allow(own)]
        elif (learner := learner_named(family)).supports(task):
            families.append(family)
        else:
            raise InputError(
                f"The learner {learner.name} does not fit a {task} task. Leave it out, or choose "
                f"from {', '.join(learners_for(task))}."
            )
    distinct = [family for place, family in enumerate(families) if family not in families[:place]]
    options = msgspec.structs.replace(options, learners=tuple(distinct))
    check_constraints(source, options)
    return options
