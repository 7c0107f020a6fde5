"""Trees in LightGBM's text format, read as arrays."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

MOST_LEAVES_IN_A_BYTE = 256

IS_CATEGORICAL, GAPS_GO_LEFT = 1, 2
NO_GAPS, GAPS_ARE_ZERO, GAPS_ARE_NAN = 0, 4, 8
"""The flags that add up to a split's `decision_type`."""


class Forest:
    """Every tree's splits end to end, and likewise its leaves. Each array is parsed on first use.

    A child is the position of a later split of the same tree, or `~position` of one of its leaves.
    Whatever is inconsistent raises `ValueError`.
    """

    def __init__(self, text: bytes) -> None:
        self._text, self._end = text, text.index(b"\nend of trees")
        (self.features,) = (self._numbers(b"max_feature_idx", [1]) + 1).tolist()
        (self.width,) = self._numbers(b"num_tree_per_iteration", [1]).tolist()
        self.sizes = self._numbers(b"num_leaves", [1] * self._text.count(b"\nTree="))
        """Each tree's number of leaves."""
        self.starts = np.append(0, np.cumsum(self.sizes - 1))
        """Where each tree's splits start. Its leaves start at that plus the tree's position."""
        self._is_verified = False

    @cached_property
    def feature(self) -> np.ndarray:
        return self._numbers(b"split_feature", self.sizes - 1)

    @cached_property
    def threshold(self) -> np.ndarray:
        return self._numbers(b"threshold", self.sizes - 1, float)

    @cached_property
    def decision(self) -> np.ndarray:
        return self._numbers(b"decision_type", self.sizes - 1)

    @cached_property
    def children(self) -> np.ndarray:
        """Of shape (splits, 2): the left child, then the right."""
        keys = (b"left_child", b"right_child")
        return np.column_stack([self._numbers(key, self.sizes - 1) for key in keys])

    @cached_property
    def values(self) -> np.ndarray:
        return self._numbers(b"leaf_value", self.sizes, float)

    @cached_property
    def tree(self) -> np.ndarray:
        """The tree of each split."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes - 1)

    @cached_property
    def cover(self) -> np.ndarray:
        """Of shape (splits, 2): the share of a split's training rows that went to each child."""
        in_splits = self._numbers(b"internal_count", self.sizes - 1, float)
        counts = np.append(in_splits, self._numbers(b"leaf_count", self.sizes, float))
        return counts[self._child_nodes()] / in_splits[:, None]

    @cached_property
    def categories(self) -> dict[int, np.ndarray]:
        """For each categorical split, the levels that go left, as a bit set of 32-bit words."""
        counts = self._numbers(b"num_cat", [1] * len(self.sizes))
        owners = counts[counts > 0]
        sets = []
        if len(owners):
            bounds = np.split(self._numbers(b"cat_boundaries", owners + 1), (owners + 1).cumsum())
            lengths = np.concatenate([np.diff(own) for own in bounds])
            words = self._numbers(b"cat_threshold", [own[-1] for own in bounds[:-1]])
            _require((lengths > 0).all() and lengths.sum() == len(words))
            sets = np.split(words.astype("<u4"), lengths.cumsum())
        splits = np.flatnonzero(self.decision & IS_CATEGORICAL)
        if not len(splits):
            return {}
        within, trees = self.threshold[splits], self.tree[splits]
        _require(((within >= 0) & (within < counts[trees])).all())
        places = (counts.cumsum() - counts)[trees] + within.astype(int)
        return {split: sets[place] for split, place in zip(splits.tolist(), places, strict=True)}

    @property
    def fits_a_byte(self) -> bool:
        """Whether a byte can number the leaves of any tree."""
        return bool(self.sizes.max() <= MOST_LEAVES_IN_A_BYTE)

    @property
    def is_numeric(self) -> bool:
        """Whether no split is categorical, or takes zero for a gap."""
        return not (self.decision & (IS_CATEGORICAL | GAPS_ARE_ZERO)).any()

    def verify(self) -> None:
        """Make sure that every way down a tree ends at a leaf, and reads only what exists."""
        if self._is_verified:
            return
        _require(self.width > 0 and len(self.sizes) % self.width == 0 and (self.sizes > 0).all())
        _require(b"\nis_linear=1" not in self._text)
        _require(((self.feature >= 0) & (self.feature < self.features)).all())
        self._lines(b"threshold", self.sizes - 1)
        self._lines(b"leaf_value", self.sizes)
        sizes, children = self.sizes[self.tree, None], self.children
        own = (np.arange(len(children)) - self.starts[self.tree])[:, None]
        _require(np.where(children < 0, ~children < sizes, children > own).all())
        _require((children < sizes - 1).all())
        _require(np.bincount(self._child_nodes().ravel()).max(initial=0) <= 1)
        _ = self.categories
        self._is_verified = True

    def _child_nodes(self) -> np.ndarray:
        """Each child's position among all splits, followed by all leaves."""
        start, children = self.starts[self.tree, None], self.children
        leaves = len(children) + start + self.tree[:, None] + ~children
        return np.where(children < 0, leaves, start + children)

    def _lines(self, key: bytes, counts: Sequence[int] | np.ndarray) -> list[bytes]:
        lines = re.compile(rb"\n%b=(.*)" % key).findall(self._text, 0, self._end)
        _require(np.array_equal([line.count(b" ") + bool(line) for line in lines], counts))
        return lines

    def _numbers(
        self, key: bytes, counts: Sequence[int] | np.ndarray, kind: type = np.int64
    ) -> np.ndarray:
        spelled = b" ".join(filter(None, self._lines(key, counts)))
        numbers: np.ndarray = np.fromstring(spelled, kind, sep=" ")
        _require(len(numbers) == np.sum(counts))
        return numbers


def _require(holds: bool | np.bool_) -> None:
    if not holds:
        raise ValueError("The trees are inconsistent.")
