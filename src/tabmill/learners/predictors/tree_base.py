"""What boosters and forests share: trees that the engine can take over from LightGBM's library."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tabmill.core import jit
from tabmill.core.links import through_link
from tabmill.learners.predictors.base import Matrix, Predictor, in_blocks
from tabmill.learners.predictors.engine.forest import Forest
from tabmill.learners.predictors.native import price_of_trees

if TYPE_CHECKING:
    from tabmill.learners.predictors.engine.blocks import BlockForest

FEWEST_ROWS_TO_SUM, FEWEST_ROWS_TO_EXPLAIN = 500, 32
"""For fewer, preparing a forest would take longer than the library takes to score them."""


class TreePredictor(Predictor):
    """A predictor made of trees."""

    @abstractmethod
    def model_text(self) -> bytes:
        """The trees in LightGBM's format."""

    @abstractmethod
    def leaf_values(self) -> np.ndarray:
        """As `BlockForest` takes them."""

    @abstractmethod
    def raw_from(self, sums: np.ndarray) -> np.ndarray:
        """Predictions before the link, from the sums of the leaves that each row reaches."""

    @property
    def can_share_bins(self) -> bool:
        return len(self.forest.feature) > 0 and self.forest.fits_a_byte

    @cached_property
    def forest(self) -> Forest:
        return Forest(self.model_text())

    @cached_property
    def _blocks(self) -> "BlockForest":
        from tabmill.learners.predictors.engine.blocks import BlockForest

        return BlockForest(self.forest, self.leaf_values())

    def _is_for_blocks(self, features: Matrix, fewest: int = FEWEST_ROWS_TO_SUM) -> bool:
        is_long = features.shape[0] >= fewest
        return is_long and jit.is_worth_loading() and len(self.forest.feature) > 0

    def cost(self) -> float:
        return price_of_trees(self.tree_work(explain=False))


class JointTrees:
    """Predictors whose features are columns of one matrix. Making one loads the engine."""

    def __init__(self, predictors: Sequence[TreePredictor], columns: Sequence[np.ndarray]) -> None:
        from tabmill.learners.predictors.engine.blocks import JointForests

        self._predictors = predictors
        self._forests = JointForests([each._blocks for each in predictors], columns)

    def predict(self, features: Matrix) -> list[np.ndarray]:
        sums = in_blocks(self._forests.sums, features)
        return [
            through_link(each.link, each.raw_from(sums[:, place]))
            for place, each in enumerate(self._predictors)
        ]
