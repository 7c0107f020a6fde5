"""A candidate and what its folds have shown."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tabmill.learners.base import mean_of_log
from tabmill.scoring.tree import Exponentiate, Member, Node, exponentiated
from tabmill.search.candidate import Candidate, Fitted
from tabmill.search.features import SLOW_TO_SCORE
from tabmill.search.ledger import Ledger, losses
from tabmill.search.workbench import Workbench

BOOSTERS = ("lightgbm", "xgboost")
SLACK, USUAL_SLACK = {"log": 0.0007, "tweedie": 0.0007, "squared": 0.005}, 0.002
"""The share of the loss that is given up for the earliest such stop."""

HEADROOM = 3.0
"""Under a trend, a prediction may rise to this many times the largest target."""


@dataclass(eq=False)
class Trial:
    candidate: Candidate
    insisted: bool = False
    """It was started whatever it would cost."""

    fits: dict[int, Fitted] = field(default_factory=dict)
    status: str = "running"
    reason: str = ""
    seconds: float = 0.0
    predicted: np.ndarray = field(default_factory=lambda: np.empty((0, 1)))
    """For the ledger's entries, as far as folds have run."""

    stop: float | None = None
    loss: float = np.inf
    unlog: tuple[float, float, float] | None = None

    def record(self, fold: int, fitted: Fitted) -> None:
        self.seconds += fitted.seconds
        if self.status == "running" and fitted.status == "ok":
            self.fits[fold] = fitted
        elif self.status == "running":
            self.end(fitted.status, fitted.reason)

    def end(self, status: str, reason: str) -> None:
        self.status, self.reason, self.fits = status, reason, {}

    def settle(self, ledger: Ledger, bench: Workbench) -> None:
        """Predict each part's rows at the stop that did best on the other parts."""
        fits = [self.fits[fold] for fold in range(len(self.fits))]
        staged = [fit.held for fit in fits if fit.held is not None]
        by_part = self._losses_by_stop_and_part(staged, ledger, bench)
        overall = by_part.sum(axis=1)
        elsewhere = overall[:, None] - by_part
        # After one fold, a race has no other part to go by.
        stop_of = self._best(np.where(elsewhere.any(axis=0), elsewhere, overall[:, None]), ledger)
        self.predicted = np.concatenate(
            [
                held[
                    np.minimum(stop_of[ledger.parts[ledger.of_fold(fold)]], len(held) - 1),
                    np.arange(held.shape[1]),
                ]
                for fold, held in enumerate(staged)
            ],
            dtype=np.float64,
        )
        stops = max((fit.stops for fit in fits), key=len)
        self.stop = stops[self._best(overall, ledger)] if stops else None
        if bench.in_logs(self.candidate):
            self._leave_logs(ledger, bench)
        self.loss = ledger.mean_loss(self.predicted)
        if len(fits) == len(ledger.ends):
            self.status = "ok"
            self.fits = {fold: replace(fit, held=None) for fold, fit in self.fits.items()}

    def _best(self, by_stop: np.ndarray, ledger: Ledger) -> np.ndarray:
        """A booster's curve ends flat, and every further round slows scoring."""
        slack = (
            SLACK.get(ledger.loss, USUAL_SLACK) if self.candidate.learner.name in BOOSTERS else 0
        )
        least = by_stop.min(axis=0)
        return (by_stop <= least + slack * np.abs(least)).argmax(axis=0)

    def _losses_by_stop_and_part(
        self, staged: list[np.ndarray], ledger: Ledger, bench: Workbench
    ) -> np.ndarray:
        target, loss = ledger.target, ledger.loss
        if self.candidate.log_target:
            target, loss = bench.logged(target), "absolute" if bench.absolute_error else "squared"
        totals = np.zeros((max(map(len, staged)), ledger.parts.max() + 1))
        for fold, held in enumerate(staged):
            entries = ledger.of_fold(fold)
            in_part = ledger.parts[entries, None] == np.arange(totals.shape[1])
            means = mean_of_log(held) if bench.power(self.candidate) else held
            curve = losses(loss, target[entries], means) @ (in_part * ledger.weights[entries, None])
            totals += curve[np.minimum(np.arange(len(totals)), len(curve) - 1)]
        return totals

    def _leave_logs(self, ledger: Ledger, bench: Workbench) -> None:
        count, shift = len(self.predicted), bench.log_shift if self.candidate.log_target else 0.0
        ceiling = float(
            np.log((bench.target.max() + shift) * (HEADROOM if bench.setup.time else 1))
        )
        factor = 1.0
        if not bench.absolute_error:
            # The mean of logs falls short of the log of the mean, and Tweedie's loss of the total.
            plain = exponentiated(self.predicted[:, 0], 0.0, 1.0, ceiling)
            weights = ledger.weights[:count]
            factor = float((ledger.target[:count] + shift) @ weights / (plain @ weights))
        self.unlog = (shift, factor, ceiling)
        self.predicted = self.in_target_units(self.predicted)

    @property
    def last(self) -> Fitted:
        return self.fits[max(self.fits)]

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
    def scoring_cost(self) -> float:
        """Microseconds a row in a batch, estimated from the model's size."""
        node = self.last.node
        assert node is not None
        members = [member for member in node.walk() if isinstance(member, Member)]
        ops = sum(len(plan.ops) for plan in node.all_plans())
        slow = sum(SLOW_TO_SCORE.get(name, 0) for name in self.candidate.features)
        return 1 + 0.02 * ops + slow + sum(member.predictor.cost() for member in members)

    def in_target_units(self, predicted: np.ndarray) -> np.ndarray:
        return exponentiated(predicted, *self.unlog) if self.unlog else predicted

    def node_of(self, fitted: Fitted) -> Node:
        assert fitted.node is not None
        return Exponentiate(fitted.node, *self.unlog) if self.unlog else fitted.node
