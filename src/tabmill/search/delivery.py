"""Checks that the model which is delivered does what validation said that it would."""

from contextlib import suppress

import numpy as np

from tabmill.core.errors import InputError
from tabmill.core.findings import Finding, FindingKind
from tabmill.core.sampling import sample_rows
from tabmill.core.status import Status
from tabmill.plan.context import Context
from tabmill.scoring.codec import Decoder, Encoder
from tabmill.scoring.runner import TreeRunner
from tabmill.scoring.tree import Node
from tabmill.search.ensemble import Ensemble, refit_blend
from tabmill.search.race import Race

MOST_ROWS, MOST_PREDICTIONS = 500, 50_000
TIMES_THE_LOSS, SIGMAS = 1.15, 3.0


def check_delivery(node: Node, race: Race, ensemble: Ensemble) -> tuple[Node, list[Finding]]:
    """On rows that it learned from, a sound model does no worse than models that had not."""
    out_of_fold = race.out_of_fold
    entries, times = np.arange(len(out_of_fold.rows)), race.runner.training.times
    if times is not None:
        # Where the rule changes, a final model owes nothing to rows long past.
        entries = entries[times[out_of_fold.rows] >= np.quantile(times[out_of_fold.rows], 0.75)]
    count = min(MOST_ROWS, MOST_PREDICTIONS // race.runner.width)
    entries = entries[sample_rows(len(entries), count)]
    table, target = (
        race.runner.training.table.take(out_of_fold.rows[entries]),
        out_of_fold.target[entries],
    )

    def weighed(predicted: np.ndarray) -> np.ndarray:
        return out_of_fold.loss.of_rows(target, predicted) * out_of_fold.weights[entries]

    def as_saved(tree: Node) -> np.ndarray:
        # A model that holds the user's own objects has no saved form.
        with suppress(InputError):
            tree = Decoder(Encoder().parts(tree)).root()
        return weighed(TreeRunner(tree).predict(table, Context()))

    promised, got = weighed(ensemble.predicted[entries]), as_saved(node)
    chance = SIGMAS * (got - promised).std() / np.sqrt(len(entries))
    if got.mean() <= max(TIMES_THE_LOSS * promised.mean(), promised.mean() + chance) + 1e-12:
        return node, []
    message = "The final fit did clearly worse on training rows than validation had promised"
    of_folds = refit_blend(race, ensemble.weights, refit=False)
    if not as_saved(of_folds).mean() >= got.mean():
        node, message = of_folds, f"{message}, so the models that were validated serve instead."
    else:
        message += ". Check it on other rows with tabmill evaluate before you rely on it."
    return node, [Finding(FindingKind.DELIVERY, None, message)]


def budget_findings(race: Race, ensemble: Ensemble) -> list[Finding]:
    """Whether time ended a member early, or left the model without a learner that was to run."""
    early = [trial.candidate.name for trial in ensemble.weights if trial.was_cut_short]
    families = {trial.candidate.learner.name for trial in race.finished}
    lost = [
        trial.candidate.name
        for trial in race.trials
        if trial.insisted and trial.status is Status.CUT_SHORT
        if trial.candidate.learner.name not in families
    ]
    if not early and not lost:
        return []
    what = f"stopped {early[0]} while it was still improving" if early else f"left out {lost[0]}"
    return [budget_finding(what)]


def budget_finding(what: str) -> Finding:
    message = f"The budget {what}, which probably cost accuracy. Raise --budget for a better model."
    return Finding(FindingKind.BUDGET, None, message)
