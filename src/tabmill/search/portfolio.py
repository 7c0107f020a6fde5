"""Which candidates to try, and in what order."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tabmill.learners.catalog import learner_named
from tabmill.options import Options
from tabmill.search.candidate import Candidate
from tabmill.search.features import BY_NEEDS
from tabmill.search.race import Race
from tabmill.search.sizing import affordable_rows
from tabmill.search.trial import Trial


def plain(family: Any, options: Options) -> Candidate:
    learner = learner_named(family)
    settings = options.settings.get(learner.name, {})
    return Candidate(learner.name, family, BY_NEEDS[learner.needs], settings, recipe=options.recipe)


def explore(race: Race, options: Options) -> dict[str, Any]:
    race.run([plain(f, options) for f in options.learners or ("lightgbm", "linear")], insist=True)
    return {}


def cheapest(race: Race, options: Options) -> Candidate:
    return replace(plain("linear", options), rows=1000)


def helpful_features(trials: Iterable[Trial]) -> list[str]:
    return []
