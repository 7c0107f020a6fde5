"""Weights for a blend of trials."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from tabmill.validation.out_of_fold import (
    OutOfFold,
)

MOST_ENTRIES = 30_000
MOST_MEMBERS = 8
SMALLEST_WEIGHT = 0.03
EVENING = 2.5
"""How strongly weights are drawn towards each other, where rows are few."""

PRICE_OF_COST = 0.004
"""The share by which the loss must fall to pay for e times the cost of scoring."""

MODEST_COST = 14.0
"""Microseconds a row, beyond which each as many again costs twice that share."""

ROWS_TO_BE_SURE = 10_000
"""Fewer rows cannot show that a member is not worth a modest cost."""


class Blender:
    """Each loss is locally a weighted sum of squares, which is minimised on a small Gram matrix."""

    def __init__(
        self,
        out_of_fold: OutOfFold,
        predictions: Sequence[np.ndarray],
        families: Sequence[str],
        costs: Sequence[float],
        most_cost: float = np.inf,
    ) -> None:
        count = len(predictions[0])
        self._entries = slice(0, count, -(-count // MOST_ENTRIES))
        self._loss, self._target = out_of_fold.loss, out_of_fold.target[self._entries]
        self._costs, self._most_cost = np.array(costs), most_cost
        # A family gains no weight merely because many variants of it were tried.
        self._siblings = np.array([families.count(family) for family in families])
        self._rows = min(count, len(np.unique(out_of_fold.rows)))
        self._affordable = np.flatnonzero(self._costs <= max(most_cost, self._costs.min()))
        self._sampled = sampled = [predicted[self._entries] for predicted in predictions]
        self._terms = np.array([self._loss.blend_terms(self._target, each) for each in sampled])

    def weights(self, row_weights: np.ndarray) -> np.ndarray:
        """They add up to 1. Members that cost more at scoring than they are worth get 0."""
        shares = row_weights[self._entries] / row_weights[self._entries].sum()
        weights = np.full(len(self._terms), 1 / len(self._terms))
        if len(weights) == 1:
            return weights
        for _ in range(self._loss.newton_steps):
            gram = self._gram(weights, shares)
            weights = 0.2 * weights + 0.8 * _best_mixture(gram, np.arange(len(weights)))
        squares = float(weights @ gram @ weights)
        scale = self._loss.blend_scale(self._target, weights @ self._terms, shares, squares)
        return self._thinned(gram, scale)

    def best_single(self, row_weights: np.ndarray) -> np.ndarray:
        """A weight of 1 for the affordable member with the least loss."""
        return self._best_of(np.eye(len(self._sampled))[self._affordable], row_weights)

    def best_on_grid(self, row_weights: np.ndarray, steps: int) -> np.ndarray:
        """The best weights that are multiples of `1 / steps`, by the exact loss.

        Every one is tried, so this is for a few members. Coarse weights suit few rows.
        """
        picks = combinations_with_replacement(np.eye(len(self._sampled)), steps)
        return self._best_of(np.mean(list(picks), axis=1), row_weights)

    def _best_of(self, choices: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
        blends = (apply_weights(self._sampled, weights) for weights in choices)
        losses = [self._loss.of_rows(self._target, blend) for blend in blends]
        return choices[(np.array(losses) @ row_weights[self._entries]).argmin()]

    def _gram(self, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
        errors, shares = self._loss.as_squares(
            self._target, self._terms, weights @ self._terms, shares
        )
        gram = (errors * shares) @ errors.T
        own = np.diag(gram)
        apart = (own[:, None] + own - 2 * gram)[np.triu_indices(len(own), 1)]
        ridge = EVENING * np.quantile(apart, 0.25) / np.sqrt(self._rows) + 1e-9 * own.min() + 1e-300
        return gram + np.diag(ridge * self._siblings)

    def _thinned(self, gram: np.ndarray, size: float) -> np.ndarray:
        def burden(weights: np.ndarray) -> float:
            cost = self._costs[weights > 0].sum()
            sure = min(self._rows / ROWS_TO_BE_SURE, 1)
            price = PRICE_OF_COST * (sure * np.log(cost) + 2 * max(cost / MODEST_COST - 1, 0))
            return float(weights @ gram @ weights / size + price)

        weights = _best_mixture(gram, self._affordable)
        weights = _best_mixture(gram, np.flatnonzero(weights >= min(SMALLEST_WEIGHT, max(weights))))
        while len(members := np.flatnonzero(weights)) > 1:
            fewer = min(
                (_best_mixture(gram, members[members != out]) for out in members), key=burden
            )
            allowed = len(members) <= MOST_MEMBERS and self._costs[members].sum() <= self._most_cost
            if allowed and burden(fewer) > burden(weights):
                break
            weights = fewer
        return weights


def _best_mixture(gram: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Minimises `w @ gram @ w` over weights of these members that add up to 1."""
    own = gram[np.ix_(members, members)]
    root = np.linalg.cholesky(own / own.max() + 1e-12 * np.eye(len(own)))
    found = nnls(root.T, solve_triangular(root, np.ones(len(own)), lower=True), maxiter=1_000)[0]
    weights = np.zeros(len(gram))
    weights[members] = found / found.sum()
    return weights


def apply_weights(predictions: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    return np.sum([w * each for w, each in zip(weights, predictions, strict=True) if w], axis=0)
