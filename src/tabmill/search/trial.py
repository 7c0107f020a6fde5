"""A candidate and what its folds have shown."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tabmill.core.status import Status
from tabmill.learners.base import mean_of_log
from tabmill.scoring.tree import Exponentiate, Member, Node, exponentiate
from tabmill.search.candidate import Candidate, JobResult
from tabmill.search.feature_sets import SLOW_TO_SCORE
from tabmill.search.fold_runner import FoldRunner
from tabmill.validation.out_of_fold import OutOfFold

HEADROOM = 3.0
"""Under a trend, a prediction may rise to this many times the largest target."""


@dataclass(eq=False)
class Trial:
    candidate: Candidate
    insisted: bool = False
    """It was started whatever it would cost."""

    fits: dict[int, JobResult] = field(default_factory=dict)
    status: Status = Status.RUNNING
    reason: str = ""
    seconds: float = 0.0
    predicted: np.ndarray = field(default_factory=lambda: np.empty((0, 1)))
    """For the out-of-fold rows, as far as folds have run."""

    stop: float | None = None
    loss: float = np.inf
    unlog: tuple[float, float, float] | None = None

    def record(self, fold: int, fitted: JobResult) -> None:
        self.seconds += fitted.seconds
        if self.status is not Status.RUNNING:
            return
        if fitted.failure:
            self.end(fitted.failure, fitted.reason)
        else:
            self.fits[fold] = fitted

    def end(self, status: Status, reason: str) -> None:
        self.status, self.reason, self.fits = status, reason, {}

    def settle(self, out_of_fold: OutOfFold, runner: FoldRunner) -> None:
        """Predict each part's rows at the stop that did best on the other parts."""
        fits = [self.fits[fold] for fold in range(len(self.fits))]
        staged = [fit.held for fit in fits if fit.held is not None]
        by_part = self._losses_by_stop_and_part(staged, out_of_fold, runner)
        overall = by_part.sum(axis=1)
        elsewhere = overall[:, None] - by_part
        # After one fold, a race has no other part to go by.
        stop_of = self._best(
            np.where(elsewhere.any(axis=0), elsewhere, overall[:, None]), out_of_fold
        )
        self.predicted = np.concatenate(
            [
                held[
                    np.minimum(
                        stop_of[out_of_fold.parts[out_of_fold.of_fold(fold)]], len(held) - 1
                    ),
                    np.arange(held.shape[1]),
                ]
                for fold, held in enumerate(staged)
            ],
            dtype=np.float64,
        )
        stops = max((fit.stops for fit in fits), key=len)
        self.stop = stops[self._best(overall, out_of_fold)] if stops else None
        if runner.in_logs(self.candidate):
            self._leave_logs(out_of_fold, runner)
        self.loss = out_of_fold.mean_loss(self.predicted)
        if len(fits) == len(out_of_fold.ends):
            self.status = Status.OK
            self.fits = {fold: replace(fit, held=None) for fold, fit in self.fits.items()}

    def _best(self, by_stop: np.ndarray, out_of_fold: OutOfFold) -> np.ndarray:
        """A booster's curve ends flat, and every further round slows scoring."""
        slack = out_of_fold.loss.flat_share * self.candidate.is_booster
        least = by_stop.min(axis=0)
        return (by_stop <= least + slack * np.abs(least)).argmax(axis=0)

    def _losses_by_stop_and_part(
        self, staged: list[np.ndarray], out_of_fold: OutOfFold, runner: FoldRunner
    ) -> np.ndarray:
        target, loss = out_of_fold.target, out_of_fold.loss
        if self.candidate.log_target:
            target, loss = runner.logged(target), runner.setup.loss.for_learner(log_link=False)
        totals = np.zeros((max(map(len, staged)), out_of_fold.parts.max() + 1))
        for fold, held in enumerate(staged):
            entries = out_of_fold.of_fold(fold)
            in_part = out_of_fold.parts[entries, None] == np.arange(totals.shape[1])
            means = mean_of_log(held) if runner.power(self.candidate) else held
            curve = loss.of_rows(target[entries], means) @ (
                in_part * out_of_fold.weights[entries, None]
            )
            totals += curve[np.minimum(np.arange(len(totals)), len(curve) - 1)]
        return totals

    def _leave_logs(self, out_of_fold: OutOfFold, runner: FoldRunner) -> None:
        count, shift = len(self.predicted), runner.log_shift if self.candidate.log_target else 0.0
        ceiling = float(
            np.log((runner.target.max() + shift) * (HEADROOM if runner.setup.time else 1))
        )
        factor = 1.0
        if runner.setup.loss.aims_at_mean:
            # The mean of logs falls short of the log of the mean, and Tweedie's loss of the total.
            plain = exponentiate(self.predicted[:, 0], 0.0, 1.0, ceiling)
            weights = out_of_fold.weights[:count]
            factor = float((out_of_fold.target[:count] + shift) @ weights / (plain @ weights))
        self.unlog = (shift, factor, ceiling)
        self.predicted = self.in_target_units(self.predicted)

    @property
    def last(self) -> JobResult:
        return self.fits[max(self.fits)]

    @property
    def last_stop(self) -> float:
        """How far the folds ran, on average."""
        return sum(fit.stops[-1] for fit in self.fits.values()) / len(self.fits)

    def stop_on_more_rows(self, growth: float) -> float:
        """Where to stop on `growth` times as many rows as the folds learned from."""
        assert self.stop is not None
        return self.candidate.learner.stop_on_more_rows(self.stop, growth, self.candidate.settings)

    @property
    def as_fitted(self) -> Candidate:
        """Defaults follow the number of rows, and the stop was found with the folds' own."""
        return replace(self.candidate, settings=self.last.settings)

    @property
    def was_cut_short(self) -> bool:
        return any(fit.cut_short for fit in self.fits.values())

    def slim(self) -> None:
        """Free every fold's model but the last."""
        earlier = range(len(self.fits) - 1)
        self.fits |= {fold: replace(self.fits[fold], node=None) for fold in earlier}

    @cached_property
    def predictor_cost(self) -> float:
        """Microseconds a row in a batch, estimated from the model's size."""
        assert self.last.node is not None
        members = (node for node in self.last.node.walk() if isinstance(node, Member))
        return sum(member.predictor.cost() for member in members)

    @cached_property
    def scoring_cost(self) -> float:
        """The same, with its features."""
        assert self.last.node is not None
        ops = sum(len(plan.ops) for plan in self.last.node.all_plans())
        slow = sum(SLOW_TO_SCORE.get(name, 0) for name in self.candidate.features)
        return 1 + 0.02 * ops + slow + self.predictor_cost

    def in_target_units(self, predicted: np.ndarray) -> np.ndarray:
        return exponentiate(predicted, *self.unlog) if self.unlog else predicted

    def node_of(self, fitted: JobResult) -> Node:
        assert fitted.node is not None
        return Exponentiate(fitted.node, *self.unlog) if self.unlog else fitted.node
