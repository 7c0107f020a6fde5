"""The weights of a blend, against SciPy's constrained optimum."""

import numpy as np
import pytest
from scipy.optimize import minimize
from searches import out_of_fold

from tabmill.core.links import through_link
from tabmill.core.losses import (
    AbsoluteError,
    LogLoss,
    PoissonDeviance,
    RelativeError,
    SquaredError,
    TweedieDeviance,
)
from tabmill.core.tasks import TASKS
from tabmill.search.blend import MOST_MEMBERS, Blender, apply_weights

LOSSES = {
    "binary": LogLoss(),
    "multiclass": LogLoss(),
    "squared": SquaredError(),
    "absolute": AbsoluteError(),
    "relative": RelativeError(),
    "poisson": PoissonDeviance(),
    "tweedie": TweedieDeviance(),
}
every_loss = pytest.mark.parametrize("case", LOSSES)


def members(case, errors, rows=4_000, seed=0):
    """Held rows, and for each size of error the predictions of a model that errs by so much."""
    rng = np.random.default_rng(seed)
    raw = rng.normal(size=(rows, 3 if case == "multiclass" else 1))
    guesses = [raw + rng.normal(0, error, raw.shape) for error in errors]
    if case == "binary":
        target = (raw[:, 0] > rng.logistic(size=rows)).astype(int)
        predictions = [through_link("logit", guess) for guess in guesses]
    elif case == "multiclass":
        target = (raw + rng.gumbel(size=raw.shape)).argmax(axis=1)
        predictions = [through_link("softmax", guess) for guess in guesses]
    else:
        target = rng.poisson(5 * np.exp(raw[:, 0] / 2)).astype(float)
        predictions = [5 * np.exp(guess / 2) for guess in guesses]
    return out_of_fold(LOSSES[case], target), predictions


def blender(held, predictions, costs=None, most_cost=np.inf):
    families = [f"family {number}" for number in range(len(predictions))]
    return Blender(held, predictions, families, costs or [1.0] * len(families), most_cost)


def weights_of(held, predictions, costs=None, most_cost=np.inf):
    return blender(held, predictions, costs, most_cost).weights(held.weights)


def share_of_the_best_gain(case, seed):
    """What the blend gains over its best member, as a share of what the best weights gain."""
    held, predictions = members(case, [0.6, 0.7, 1.0, 2.0], seed=seed)

    def loss(weights):
        return held.mean_loss(np.tensordot(weights, predictions, 1))

    adding_up = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    best = minimize(loss, np.full(4, 0.25), bounds=[(0, 1)] * 4, constraints=adding_up, tol=1e-9)
    alone = min(map(held.mean_loss, predictions))
    assert best.fun < alone
    return (alone - loss(weights_of(held, predictions))) / (alone - best.fun)


@every_loss
def test_the_blend_gains_nearly_all_that_the_best_weights_do(case):
    assert min(share_of_the_best_gain(case, seed) for seed in range(3)) > 0.9


@pytest.mark.parametrize("task", [task for task in TASKS.values() if not task.has_classes])
def test_a_blend_of_too_low_and_too_high_finds_what_the_task_asks_for(task):
    target = np.random.default_rng(0).exponential(size=20_000)
    best = task.baseline(target, None, 1, task.default_loss)[0]
    predictions = [np.full((len(target), 1), best + error) for error in (-0.8, 0.8)]
    weights = weights_of(out_of_fold(task.default_loss, target), predictions)
    assert weights == pytest.approx([0.5, 0.5], abs=0.1)


@every_loss
@pytest.mark.parametrize("seed", range(8))
def test_weights_are_shares_that_keep_the_limits(case, seed):
    rng = np.random.default_rng(seed)
    count, rows = rng.integers(1, 13), rng.choice([10, 100, 1_000])
    held, predictions = members(case, rng.uniform(0.2, 2, count), rows, seed)
    costs, most_cost = rng.uniform(0.5, 6, count), rng.uniform(0, 15)
    weights = weights_of(held, predictions, costs.tolist(), most_cost)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert costs[weights > 0].sum() <= max(most_cost, costs.min())


def test_a_blend_has_no_more_than_the_most_members_however_many_would_help():
    held, predictions = members("squared", [1.0] * (MOST_MEMBERS + 4))
    assert np.count_nonzero(weights_of(held, predictions)) == MOST_MEMBERS


@every_loss
def test_a_member_that_knows_nothing_gets_no_weight(case):
    held, predictions = members(case, [0.1, 0.1, 0.1])
    predictions[1] = predictions[1][::-1]
    assert weights_of(held, predictions)[1] == 0


@every_loss
def test_a_member_that_helps_is_dropped_if_it_costs_too_much(case):
    held, predictions = members(case, [0.4, 0.5])
    assert weights_of(held, predictions, [1.0, 1.0]).min() > 0.2
    assert weights_of(held, predictions, [1.0, 5_000.0]).tolist() == [1, 0]


@every_loss
def test_of_equal_members_only_the_cheaper_stays(case):
    held, (predicted,) = members(case, [0.5])
    assert weights_of(held, [predicted, predicted], [3.0, 2.0]).tolist() == [0, 1]


def test_perfect_members_do_not_break_the_blend():
    held, (noisy,) = members("squared", [0.5])
    perfect = held.target[:, None]
    weights = weights_of(held, [perfect, noisy, perfect])
    assert held.mean_loss(apply_weights([perfect, noisy, perfect], weights)) == pytest.approx(0)


def test_when_no_member_is_within_the_limit_the_cheapest_serves():
    held, predictions = members("squared", [0.1, 1.0, 0.5])
    assert weights_of(held, predictions, [9.0, 4.0, 6.0], most_cost=1).tolist() == [0, 1, 0]


@every_loss
def test_rows_without_weight_do_not_choose(case):
    held, (good, bad) = members(case, [0.1, 2.0])
    early = held.parts < 2
    pair = [np.where(early[:, None], good, bad), np.where(early[:, None], bad, good)]
    chooser = blender(held, pair)
    assert chooser.weights(1.0 * early)[0] > 0.85
    assert chooser.weights(1.0 * ~early)[1] > 0.85


def test_variants_of_one_family_get_less_weight_than_as_many_families_would():
    held, predictions = members("squared", [0.5] * 4, rows=200)
    together = Blender(held, predictions, ["line", "tree", "tree", "tree"], [1.0] * 4)
    assert together.weights(held.weights)[0] > weights_of(held, predictions)[0] + 0.05


@every_loss
def test_the_best_single_member_is_the_best_that_is_within_the_limit(case):
    held, predictions = members(case, [1.5, 0.1, 0.7])
    costs = [1.0, 9.0, 2.0]
    assert blender(held, predictions, costs).best_single(held.weights).tolist() == [0, 1, 0]
    assert blender(held, predictions, costs, 5).best_single(held.weights).tolist() == [0, 0, 1]


def test_a_member_without_weight_is_not_read():
    predictions = [np.array([4.0]), np.array([np.nan]), np.array([8.0])]
    assert apply_weights(predictions, np.array([0.75, 0, 0.25])).tolist() == [5]
