"""One Optuna search over a recipe's choices, the learner and the learner's settings."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import optuna
from optuna.trial import TrialState

from tabmill.core.status import Status
from tabmill.learners.catalog import learner_named
from tabmill.options import Options
from tabmill.ranges import Choice, Search
from tabmill.search.blend import PRICE_OF_COST
from tabmill.search.candidate import Candidate
from tabmill.search.portfolio import default_learners
from tabmill.search.race import Race
from tabmill.search.result import Tuned
from tabmill.search.sizing import affordable_rows
from tabmill.search.trial import Trial

TRIALS_WITHOUT_A_BUDGET, MOST_TRIALS = 24, 2_000
BATCH = 4
"""Fixed, so that the trials do not depend on the number of cores."""

RANDOM_TRIALS = 8
FEWEST_TRIALS = 12
SHARE_KEPT, ROWS_TO_PRUNE_ON = 0.3, 500


class Tuner:
    def __init__(self, race: Race, options: Options) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=options.seed, n_startup_trials=RANDOM_TRIALS)
        self._study = optuna.create_study(sampler=sampler)
        self._race, self._options = race, options
        usual = default_learners(race.runner.task, race.runner.setup.constraints)
        self._families = Choice(options.learners or usual)
        self._opening = 1 if race.out_of_fold.ends[0] >= ROWS_TO_PRUNE_ON else 2
        self._opening_losses: list[float] = []
        self._fit_seconds = race.spare() / FEWEST_TRIALS / race.folds
        self._choices: dict[Candidate, dict[str, Any]] = {}

    def run(self) -> Tuned | None:
        """Search, and say what won, if any trial finished."""
        self._race.blends = False
        self._search()
        if not self._race.leaders:
            return None
        (winner,) = self._race.leaders
        candidate, trials = winner.candidate, self._race.trials
        pruned = sum(trial.status is Status.PRUNED for trial in trials)
        fixed = msgspec.structs.replace(
            self._options,
            learners=(candidate.family,),
            recipe=candidate.recipe,
            settings={candidate.learner.name: dict(candidate.settings)},
            trials=None,
            budget=None,
        )
        return Tuned(self._choices[candidate], len(trials), pruned, fixed)

    def _search(self) -> None:
        timed = self._race.budget.timed
        wanted = self._options.trials or (MOST_TRIALS if timed else TRIALS_WITHOUT_A_BUDGET)
        for done in range(0, wanted, BATCH):
            asked = [self._study.ask() for _ in range(min(BATCH, wanted - done))]
            wave = {self._candidate(question): question for question in asked}
            insist = not timed or not done
            trials = self._race.run(list(wave), self._prune, insist=insist, opening=self._opening)
            if not trials:
                return
            for trial in trials:
                question = wave.pop(trial.candidate)
                if trial.status is Status.OK:
                    # Of equal trials the sampler should follow the smaller, which is quicker.
                    self._study.tell(question, trial.loss * trial.scoring_cost**PRICE_OF_COST)
                else:
                    lost = TrialState.PRUNED if trial.status is Status.PRUNED else TrialState.FAIL
                    self._study.tell(question, state=lost)
            for question in wave.values():
                self._study.tell(question, state=TrialState.FAIL)

    def _prune(self, trials: list[Trial]) -> None:
        earlier = self._opening_losses
        earlier += [trial.loss for trial in trials]
        bar = np.quantile(earlier, SHARE_KEPT, method="higher") if earlier else np.inf
        for trial in trials:
            if trial.loss > bar:
                trial.end(Status.PRUNED, "its first folds were worse than most")

    def _candidate(self, question: optuna.Trial) -> Candidate:
        chosen: dict[str, Any] = {}

        def choose(name: str, space: Search | Choice) -> Any:
            chosen[name] = _suggested(question, name, space)
            return chosen[name]

        recipe = self._options.recipe and self._options.recipe.resolved(choose)
        family = choose("learner", self._families)
        learner = learner_named(family)
        settings = {}
        for name, value in {
            **learner.space,
            **self._options.settings.get(learner.name, {}),
        }.items():
            space = learner.space.get(name, value) if value == Choice() else value
            searched = isinstance(space, Choice | Search)
            settings[name] = choose(f"{learner.name}__{name}", space) if searched else value
        name = f"{learner.name}, trial {question.number + 1}"
        candidate = Candidate.of(family, name=name, settings=settings, recipe=recipe)
        if self._race.budget.timed:
            race = self._race
            rows = affordable_rows(candidate, race.cost_model, race.fold_rows, self._fit_seconds)
            candidate = replace(candidate, rows=rows)
        self._choices[candidate] = chosen
        return candidate


def _suggested(question: optuna.Trial, name: str, space: Search | Choice) -> Any:
    if isinstance(space, Choice):
        return space.options[question.suggest_categorical(name, range(len(space.options)))]
    if isinstance(space.low, int) and isinstance(space.high, int):
        return question.suggest_int(name, space.low, space.high, log=space.log)
    return question.suggest_float(name, space.low, space.high, log=space.log)
