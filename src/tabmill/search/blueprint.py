"""What a search chose, in the form from which `--like` fits the same members again."""

from collections.abc import Mapping
from typing import Any

import msgspec

from tabmill.core.errors import InputError, quoted
from tabmill.recipe import Recipe
from tabmill.search.candidate import Candidate
from tabmill.search.feature_sets import FEATURE_SETS
from tabmill.search.trial import Trial


class MemberPlan(msgspec.Struct, frozen=True):
    """A model file holds it as JSON, so a field is never renamed, and a new one needs a default."""

    name: str
    learner: str
    features: tuple[str, ...]
    settings: dict[str, Any]
    log_target: bool
    weight: float

    def candidate(self, recipe: Recipe | None) -> Candidate:
        for name in set(self.features) - FEATURE_SETS.keys():
            raise InputError(
                f"The model of --like has features, {quoted(name)}, that this tabmill cannot make. "
                "Train without --like."
            )
        return Candidate(
            self.name, self.learner, self.features, self.settings, self.log_target, recipe
        )


def member_plans(weights: Mapping[Trial, float]) -> list[MemberPlan]:
    """Empty if a member is the user's own estimator."""
    fitted = {trial.as_fitted: weight for trial, weight in weights.items()}
    if not all(isinstance(each.family, str) for each in fitted):
        return []
    return [
        MemberPlan(own.name, own.family, own.features, dict(own.settings), own.log_target, weight)
        for own, weight in fitted.items()
    ]
