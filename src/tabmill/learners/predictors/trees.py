"""A decision tree or a forest, as arrays."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tabmill.learners.predictors.base import Contributions, Matrix, in_blocks, to_dense
from tabmill.learners.predictors.native import (
    NativeModel,
    Nodes,
    Output,
    descent_cost,
    model_text,
    tree_text,
)
from tabmill.learners.predictors.tree_base import TreePredictor

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Trees(TreePredictor, tag="Trees"):
    """The mean of the leaves that a row reaches. The arrays are the trees' `Nodes`, end to end."""

    features: int
    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    gaps_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    values: np.ndarray
    """The prediction at every node, of shape (nodes, width)."""

    @classmethod
    def of(cls, trees: Sequence[Nodes], features: int) -> "Trees":
        roots = np.cumsum([0] + [len(tree.left) for tree in trees[:-1]])
        return cls("identity", features, roots, *map(np.concatenate, zip(*trees, strict=True)))

    def verify(self) -> None:
        self.forest.verify()
        if len(self.values) != len(self.left):
            raise ValueError("Each node needs a value.")

    def model_text(self) -> bytes:
        return self._text

    def leaf_values(self) -> np.ndarray:
        return self.values[self.left < 0].T

    @cached_property
    def _text(self) -> bytes:
        unvalued = np.zeros(len(self.left), np.int8)
        arrays = (self.feature, self.threshold, self.gaps_left, self.left, self.right, unvalued)
        trees = zip(*(np.split(array, self.roots[1:]) for array in arrays), strict=True)
        return model_text((tree_text(Nodes(*tree)) for tree in trees), self.features)

    @cached_property
    def _leaves(self) -> NativeModel:
        return NativeModel(self._text, Output.LEAVES, len(self.roots))

    @cached_property
    def _leaf_nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """Every leaf's node, and where each tree's leaves start among them."""
        nodes = np.flatnonzero(self.left < 0)
        return nodes, np.searchsorted(nodes, self.roots)

    @cached_property
    def _credits(self) -> "csr_array":
        """For each leaf's node, what the splits above it add by each output and feature."""
        from scipy.sparse import csr_array

        splits = np.flatnonzero(self.left >= 0)
        roots = self.roots[np.searchsorted(self.roots, splits, side="right") - 1]
        parents = np.full(len(self.left), -1)
        parents[roots + self.left[splits]] = parents[roots + self.right[splits]] = splits
        steps = [(leaves := self._leaf_nodes[0], leaves)]
        while len(steps[-1][0]):
            leaves, nodes = steps.pop()
            climbing = parents[nodes] >= 0
            leaves, nodes = leaves[climbing], nodes[climbing]
            steps += [(leaves, nodes), (leaves, parents[nodes])]
        leaves, nodes = map(np.concatenate, zip(*steps, strict=True))
        width = self.values.shape[1]
        cells = self.feature[parents[nodes], None] + self.features * np.arange(width)
        changes = (self.values[nodes] - self.values[parents[nodes]]).ravel()
        shape = (len(self.left), width * self.features)
        return csr_array((changes, (leaves.repeat(width), cells.ravel())), shape=shape)

    def _reached(self, features: np.ndarray) -> np.ndarray:
        """Nodes, of shape (rows, trees)."""
        nodes, starts = self._leaf_nodes
        return nodes.take(self._leaves(features).astype(np.intp) + starts)

    def _mean_leaf(self, features: np.ndarray) -> np.ndarray:
        return self.values.take(self._reached(features).T, axis=0).sum(axis=0) / len(self.roots)

    def raw(self, features: Matrix) -> np.ndarray:
        if self._is_for_blocks(features):
            return self.raw_from(in_blocks(self._blocks.sums, features))
        return in_blocks(self._mean_leaf, features)

    def raw_from(self, sums: np.ndarray) -> np.ndarray:
        return sums / len(self.roots)

    def rescaled(self, scale: float, shift: float) -> "Trees":
        return replace(self, values=self.values * scale + shift)

    def used_features(self) -> np.ndarray:
        return np.unique(self.feature[self.left >= 0])

    def tree_work(self, *, explain: bool) -> float:
        nodes, starts = self._leaf_nodes
        # A forest's trees are lopsided, and too large for the processor's nearest caches.
        return 0.0 if explain else 2 * descent_cost(np.diff(starts, append=len(nodes)))

    def contributions(self, features: Matrix, typical: np.ndarray) -> Contributions:
        """Each split on the way to a leaf credits its feature with the change that it made."""
        from scipy.sparse import csr_array

        rows, trees = features.shape[0], len(self.roots)
        nodes = self._reached(to_dense(features)).ravel()
        shares = (np.full(len(nodes), 1 / trees), nodes, np.arange(rows + 1) * trees)
        values = (csr_array(shares, shape=(rows, len(self.left))) @ self._credits).toarray()
        values = values.reshape(rows, self.values.shape[1], self.features)
        return Contributions(np.tile(self.values[self.roots].mean(axis=0), (rows, 1)), values)
