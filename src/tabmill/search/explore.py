"""Chooses the waves of candidates that a race runs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, islice
from typing import Any

import numpy as np

from tabmill.core.status import Status
from tabmill.learners.catalog import learner_named
from tabmill.options import Options
from tabmill.search import portfolio
from tabmill.search.blueprint import MemberPlan
from tabmill.search.candidate import Candidate
from tabmill.search.feature_sets import AUTOMATIC
from tabmill.search.learning_curve import measure_learning_curve
from tabmill.search.race import OPENING_FOLDS, Race
from tabmill.search.result import Tuned
from tabmill.search.sizing import FEWEST_SAMPLED_ROWS, affordable_rows
from tabmill.search.trial import Trial
from tabmill.validation.metrics import Metric

WAVE = 3
"""Fixed, so that the candidates do not depend on the number of cores."""

PLANNED_TRIALS, ROWS_FOR_A_TRIAL, MOST_TRIALS = 13, 400, 80
SHARE_FOR_THE_FIRST_BOOSTER, SHARE_FOR_A_LATER_ONE = 0.4, 0.45
FEWEST_ROWS_TO_RACE_ON, ROWS_TO_PRUNE_AT_ONCE = 1_000, 1_500
CLOSE_ENOUGH, CLOSE_ENOUGH_ON_FEW_ROWS = 1.005, 1.15
WEIGHT_TO_PROLONG, SHARE_TO_PROLONG = 0.15, 0.45
FEWEST_TIMES_PROLONGED, MOST_TIMES_PROLONGED = 1.8, 8.0
SHARE_FOR_COPIES, MOST_VALIDATED_COPIES = 0.06, 3
"""With time to spare, the folds average copies too, and so are more like the final model."""

SLOWEST_RATE = 0.015
TINY_TABLE, PLENTY_OF_ROWS = 500, 50_000


def explore(race: Race, options: Options, metric: Metric) -> Tuned | None:
    """Run the search that the options ask for. If that is tuning, say what it chose."""
    if options.is_tuned:
        from tabmill.search.tuning import Tuner

        return Tuner(race, options).run()
    explorer = _Explorer(race, options)
    if options.learners:
        explorer.compare()
    else:
        explorer.open()
        measure_learning_curve(race, options, metric)
    if race.finished and (not options.learners or race.budget.timed):
        explorer.improve()
    return None


def fit_again(race: Race, options: Options, metric: Metric, members: Sequence[MemberPlan]) -> None:
    """Validate an earlier search's members, and give them the weights that they had."""
    race.fixed_weights = {member.name: member.weight for member in members}
    race.run([member.candidate(options.recipe) for member in members], insist=True)
    measure_learning_curve(race, options, metric)


def default_candidate(family: Any, options: Options) -> Candidate:
    """A learner as it comes, with the user's settings and recipe."""
    settings = options.settings.get(learner_named(family).name, {})
    return Candidate.of(family, settings=settings, recipe=options.recipe)


def cheapest(race: Race) -> Candidate:
    """Of the candidates that have not failed, the cheapest, on a small sample."""
    tried = [trial.candidate for trial in race.trials if trial.status is not Status.FAILED]
    small = [replace(candidate, rows=2 * FEWEST_SAMPLED_ROWS) for candidate in tried]
    candidate = race.cost_model.paced(min(small, key=race.price), race.fold_rows, 0, 0.1)
    return replace(candidate, name=f"{candidate.learner.name}, on a sample")


def helpful_features(trials: Iterable[Trial]) -> list[str]:
    """The automatic features that validation let into the model."""
    members = [trial.candidate for trial in trials]
    names = [AUTOMATIC[name] for member in members for name in member.features if name in AUTOMATIC]
    names += ["the log of the target" for member in members if member.log_target]
    return list(dict.fromkeys(names))


class _Explorer:
    def __init__(self, race: Race, options: Options) -> None:
        self.race, self.options, self.shape = race, options, race.cost_model.shape
        may_log = not race.out_of_fold.loss.power
        openers = portfolio.openers(self.shape, race.runner.target, may_log=may_log)
        self.linear = self._with_users_options(openers["linear"])
        self.booster = self._with_users_options(openers["booster"])
        self.work = race.spare()
        self.fit_seconds = self.work / (race.folds + 1)
        self.rng = np.random.default_rng(options.seed)
        self.variants = count(1)
        self.tried: set[str] = set()

    def _with_users_options(self, candidate: Candidate) -> Candidate:
        given = self.options.settings.get(candidate.family, {})
        settings = {**candidate.settings, **given}
        return replace(candidate, settings=settings, recipe=self.options.recipe)

    def _sampled(self, candidate: Candidate, seconds: float) -> Candidate:
        rows = affordable_rows(candidate, self.race.cost_model, self.race.fold_rows, seconds)
        return replace(candidate, rows=rows)

    def _paced(self, candidate: Candidate, seconds: float) -> Candidate:
        """With time to spare a booster learns slowly; when it is short, fast enough to finish."""
        if candidate.learner.copies and self.race.adds_copies and self.race.budget.timed:
            copies = int(SHARE_FOR_COPIES * self.work / self.race.price(candidate.with_copies(1)))
            return candidate.with_copies(min(max(copies, 1), MOST_VALIDATED_COPIES))
        if not candidate.is_booster or candidate.learner.name in self.options.settings:
            return candidate
        race = self.race
        unpaced = replace(candidate, settings={})
        usual = race.cost_model.settings(unpaced, race.fold_rows)["learning_rate"]
        ample = race.cost_model.fit(unpaced, race.fold_rows) * 40 < self.fit_seconds
        slowest = max(usual / candidate.patience / (2 if ample else 1), SLOWEST_RATE)
        return race.cost_model.paced(candidate, race.fold_rows, seconds, slowest)

    def compare(self) -> None:
        """The user's learners, the quickest first, each within its share of a budget."""
        wave = [default_candidate(family, self.options) for family in self.options.learners]
        if self.race.budget.timed:
            seconds = 0.7 * self.fit_seconds / len(wave)
            wave = [self._paced(self._sampled(c, 2 * seconds), seconds) for c in wave]
            wave.sort(key=self.race.price)
        self.race.run(wave, insist=True)

    def open(self) -> None:
        seconds = SHARE_FOR_THE_FIRST_BOOSTER * self.fit_seconds
        # Rows are given up only when even a hurried booster is too slow, or they are plentiful.
        plentiful = self.race.fold_rows > PLENTY_OF_ROWS
        self.booster = self._sampled(self.booster, seconds / 2 if plentiful else 2 * seconds)
        self.linear = self._sampled(self.linear, seconds / 3)
        able = portfolio.default_learners(self.shape.task, self.race.runner.setup.constraints)
        wave = [c for c in (self.linear, self._paced(self.booster, seconds)) if c.family in able]
        # Settings ask for their learner, whether or not the search would have come to it.
        others = [name for name in self.options.settings if name not in [c.family for c in wave]]
        asked = [
            default_candidate(n, self.options)
            for n in others
            if learner_named(n).supports(self.shape.task)
        ]
        self.race.run([*wave, *(self._sampled(c, seconds) for c in asked)], insist=True)

    def improve(self) -> None:
        race = self.race
        self.tried = {trial.candidate.name for trial in race.trials}
        # Among many candidates, few rows would pick the luckiest rather than the best.
        most = min(len(portfolio.PORTFOLIO.rows) + race.rows // ROWS_FOR_A_TRIAL, MOST_TRIALS)
        if not race.budget.timed:
            most = 2 + WAVE if race.rows < TINY_TABLE else PLANNED_TRIALS
            most = max(2 + WAVE, round(most * race.budget.trials))
        opening = 1 if race.out_of_fold.ends[0] >= ROWS_TO_PRUNE_AT_ONCE else OPENING_FOLDS
        if (repeats := race.runner.splits.repeats) > 1:
            opening = race.folds // repeats
        while len(race.trials) < most:
            wave = list(islice(self._affordable(), WAVE))
            if not wave or not race.run(wave, self._prune, opening=opening):
                return

    def _best(self, default: Candidate) -> Candidate:
        """A later trial takes over only if it is better beyond doubt."""
        best = None
        for trial in self.race.finished:
            if trial.candidate.family == default.family and (
                best is None or self.race.out_of_fold.is_better(trial.predicted, best.predicted)
            ):
                best = trial
        return default if best is None else best.candidate

    def _affordable(self) -> Iterator[Candidate]:
        race, spare = self.race, self.race.spare()
        booster, linear = self._best(self.booster), self._best(self.linear)
        planned = portfolio.candidates(self.shape, {"booster": booster, "linear": linear})
        for proposal in chain(self._prolonged(spare), planned, self._mutations()):
            if proposal.name in self.tried or not self._allowed(proposal):
                continue
            seconds = SHARE_FOR_A_LATER_ONE * spare / (race.folds + 1)
            candidate = self._paced(proposal, max(seconds, self.fit_seconds / 10))
            # A booster can be hurried to fit. Any other learner must leave time for the rest.
            most = spare if proposal.is_booster else SHARE_FOR_A_LATER_ONE * spare
            if (price := race.price(candidate)) <= max(most, min(spare, self.fit_seconds)):
                self.tried.add(proposal.name)
                spare -= price
                yield candidate

    def _prolonged(self, spare: float) -> Iterator[Candidate]:
        """A weighty member that was still improving at its end, given much more time."""
        race = self.race
        if not race.adds_copies or not race.budget.timed:
            return
        weighty = [trial for trial, weight in race.leaders.items() if weight >= WEIGHT_TO_PROLONG]
        for trial in sorted(weighty, key=lambda trial: trial.loss):
            one = trial.candidate.with_copies(1)
            times = min(SHARE_TO_PROLONG * spare / race.price(one), MOST_TIMES_PROLONGED)
            settings = one.learner.prolonged(trial.last.settings, trial.stop or 0, max(times, 1))
            if settings and times >= FEWEST_TIMES_PROLONGED:
                yield replace(
                    one, name=f"{one.name}, longer", settings={**one.settings, **settings}
                )
                return

    def _allowed(self, proposal: Candidate) -> bool:
        """Learners that the user did not name stay out, and settings that they gave stay fixed."""
        named = not self.options.learners or proposal.family in self.options.learners
        if self.booster.rows and self.race.fold_rows > PLENTY_OF_ROWS:
            # The final fit has many more rows to learn from, which only a booster can afford.
            named &= proposal.is_booster
        named &= self.race.runner.setup.constraints.allow(proposal.learner)
        return named and proposal.family not in self.options.settings

    def _mutations(self) -> Iterator[Candidate]:
        leaders = {t: w for t, w in self.race.leaders.items() if t.candidate.learner.worth_varying}
        trials = list(leaders) or [min(self.race.finished, key=lambda trial: trial.loss)]
        chances = np.array([leaders.get(trial, 1.0) for trial in trials])
        for position in self.rng.choice(len(trials), 2 * WAVE, p=chances / chances.sum()):
            trial = trials[position]
            if trial.candidate.learner.space and trial.candidate.learner.worth_varying:
                number = next(self.variants)
                yield portfolio.mutate(trial.candidate, trial.fits[0].settings, number, self.rng)

    def _prune(self, trials: list[Trial]) -> None:
        """A candidate goes on if it would join the blend, or is about as good as the best alone."""
        race = self.race
        if not trials:
            return
        entries, field = len(trials[0].predicted), [*trials, *race.leaders]
        weights = race.chooser(field)(race.out_of_fold.weights)
        best = min(race.out_of_fold.mean_loss(trial.predicted[:entries]) for trial in field)
        close = CLOSE_ENOUGH if entries >= FEWEST_ROWS_TO_RACE_ON else CLOSE_ENOUGH_ON_FEW_ROWS
        for trial, weight in zip(trials, weights, strict=False):
            if not weight and trial.loss > close * best:
                trial.end(Status.PRUNED, "its first folds added nothing")
