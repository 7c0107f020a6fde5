"""An additive model: a table for each feature, and for a few pairs of them."""

from bisect import bisect_right
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tabmill.core.records import Record
from tabmill.learners.predictors.base import Contributions, Matrix, Predictor, in_blocks, to_dense

MICROSECONDS_A_FEATURE, MICROSECONDS_A_TERM = 0.03, 0.012


class Term(Record, tag="Term"):
    """What one feature, or a pair, adds to a prediction. Over the training rows it averages 0."""

    features: tuple[int, ...]
    groups: tuple[np.ndarray, ...]
    """For each of the features, the place in the table of each of its bins."""

    values: np.ndarray
    """An axis for each of the features, and a last one for the outputs."""

    spread: float
    """The root mean square of its values over the training rows."""

    errors: np.ndarray | None = None
    """The standard error of each value."""

    def scaled(self, factor: float) -> "Term":
        errors = None if self.errors is None else self.errors * factor
        return replace(
            self, values=self.values * factor, spread=self.spread * factor, errors=errors
        )


class _Flat(NamedTuple):
    """Every term's table end to end. A cell is the sum of one step for each of two features."""

    features: np.ndarray
    starts: np.ndarray
    steps: np.ndarray
    values: np.ndarray


class Additive(Predictor, tag="Additive"):
    """The intercepts plus one value of each term."""

    edges: tuple[np.ndarray, ...]
    """For each feature. Its bin is the number of edges that it reaches, and a gap's is the last."""

    terms: tuple[Term, ...]
    intercepts: np.ndarray

    def verify(self) -> None:
        for term in self.terms:
            for feature, groups, size in zip(
                term.features, term.groups, term.values.shape[:-1], strict=True
            ):
                if (
                    len(groups) != len(self.edges[feature]) + 2
                    or not 0 <= groups.min() <= groups.max() < size
                ):
                    raise ValueError("Each bin needs a value.")

    @cached_property
    def _flat(self) -> _Flat:
        steps, first = [], 0
        for term in self.terms:
            across = term.values.shape[1] if term.groups[1:] else 1
            second = term.groups[1] if term.groups[1:] else 0 * term.groups[0]
            steps += [first + across * term.groups[0].astype(np.intp), second]
            first += term.values[..., 0].size
        lengths = np.array([len(own) for own in steps])
        return _Flat(
            np.array([(term.features[0], term.features[-1]) for term in self.terms]),
            (lengths.cumsum() - lengths).reshape(-1, 2, 1),
            np.concatenate(steps),
            np.vstack([term.values.reshape(-1, len(self.intercepts)) for term in self.terms]),
        )

    @cached_property
    def _listed_edges(self) -> list[list[float]]:
        return [edges.tolist() for edges in self.edges]

    def _bins(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) > 1:
            return np.array(list(map(bins_of, rows.T, self.edges)))
        pairs = zip(self._listed_edges, rows.astype(np.float32).ravel().tolist(), strict=False)
        bins = [bisect_right(own, x) if x == x else len(own) + 1 for own, x in pairs]
        return np.array(bins, np.intp).reshape(len(self.edges), len(rows))

    def _by_term(self, rows: np.ndarray) -> np.ndarray:
        """Of shape (terms, rows, width)."""
        features, starts, steps, values = self._flat
        own = steps.take(self._bins(rows)[features] + starts)
        return values.take(own[:, 0] + own[:, 1], axis=0)

    def raw(self, features: Matrix) -> np.ndarray:
        return in_blocks(lambda rows: self._by_term(rows).sum(axis=0), features) + self.intercepts

    def rescaled(self, scale: float, shift: float) -> "Additive":
        terms = [term.scaled(scale) for term in self.terms]
        return replace(self, terms=tuple(terms), intercepts=self.intercepts * scale + shift)

    def cost(self) -> float:
        terms = len(self.terms) * len(self.intercepts) ** 0.5
        return MICROSECONDS_A_FEATURE * len(self.edges) + MICROSECONDS_A_TERM * terms

    def contributions(self, features: Matrix, typical: np.ndarray) -> Contributions:
        """Exact: each feature's own term, and half of each pair that it is in."""
        rows = to_dense(features)
        values = np.zeros((len(rows), len(self.intercepts), len(self.edges)))
        for term, added in zip(self.terms, self._by_term(rows), strict=True):
            for feature in term.features:
                values[:, :, feature] += added / len(term.features)
        return Contributions(np.tile(self.intercepts, (len(rows), 1)), values)


def bins_of(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    bins = edges.searchsorted(values.astype(np.float32, copy=False), "right")
    return np.where(values == values, bins, len(edges) + 1)
