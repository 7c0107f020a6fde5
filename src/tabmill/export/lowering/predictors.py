"""Each predictor's result before its link, in primitives."""

import numpy as np

from tabmill.export.expression import Expr, as_expr, traced
from tabmill.export.lowering.features import Features, total
from tabmill.export.lowering.terms import additive_terms, card_terms, sum_of
from tabmill.export.lowering.trees import lower_trees
from tabmill.export.program import Term
from tabmill.export.refusal import Unportable
from tabmill.learners.predictors.additive import Additive
from tabmill.learners.predictors.base import Predictor
from tabmill.learners.predictors.dense import Constant, Linear
from tabmill.learners.predictors.gaussian import Gaussian
from tabmill.learners.predictors.kernel import Kernel
from tabmill.learners.predictors.network import FARTHEST, Embedding, Network
from tabmill.learners.predictors.points import Points
from tabmill.learners.predictors.tree_base import TreePredictor


def lower_predictor(predictor: Predictor, features: Features, terms: list[Term]) -> Expr:
    """A scorecard or an additive model also adds to `terms`."""
    match predictor:
        case TreePredictor():
            return lower_trees(predictor, features)
        case Constant():
            return as_expr(predictor.values)
        case Linear():
            return features.times(predictor.weights) + predictor.intercepts
        case Network():
            return _network(predictor, features)
        case Kernel():
            heights = traced(predictor.basis.heights, features.matrix())
            return heights @ predictor.weights + predictor.intercepts
        case Gaussian():
            return traced(predictor.raw_of_dense, features.matrix())
        case Additive():
            terms += (own := additive_terms(predictor, features))
            return sum_of(own)
        case Points():
            terms += (own := card_terms(predictor, features))
            return (predictor.even - sum_of(own)) / predictor.factor
    raise Unportable(f"your own {predictor.unsavable() or type(predictor).__name__}")


def _network(network: Network, features: Features) -> Expr:
    (first, first_biases), *later = network.layers
    count, outputs = len(features.names), []
    for member, weights in enumerate(first):
        values = features.times(weights[:count]) + first_biases[member]
        if network.embedding is not None and len(network.embedding.features):
            values = values + _embedded(network.embedding, member, features) @ weights[count:]
        for layer, biases in later:
            values = np.maximum(values, 0).named("unit") @ layer[member] + biases[member]
        outputs.append(values)
    return total(outputs, outputs[0].width) / len(outputs)


def _embedded(embedding: Embedding, member: int, features: Features) -> Expr:
    waves, mixes = embedding.waves[member].astype(np.float32), embedding.mixes[member]
    count, made, each = mixes.shape
    numbers = features.matrix(embedding.features).clip(-FARTHEST, FARTHEST)
    turns = (numbers[:, np.repeat(np.arange(count), each)] * waves[..., 0]).single()
    cosines = np.cos((turns + waves[..., 1]).single()).named("wave")
    blocks = np.einsum("fg,fmw->fwgm", np.eye(count), mixes)
    return (cosines @ blocks.reshape(count * each, count * made)).named("embedding")
