"""A scorecard's bins, points and reasons, against what its own card says."""

import itertools
import re

import numpy as np
import polars as pl
import pytest
from examples import logistic

import tabmill
from tabmill import InputError, steps
from tabmill.steps.methods import coarse_classing

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")
CARD = {"learners": "scorecard", "folds": 3, "budget": 2}


def applicants(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    debt, age, years = (
        rng.uniform(0, 1, rows),
        rng.integers(18, 80, rows),
        rng.integers(0, 20, rows),
    )
    home = rng.choice(["own", "rent", "free"], rows)
    coded, blank = (rng.random(rows) < 0.06 for _ in range(2))
    risk = 3 * debt + ((age - 48) / 22) ** 2 + 0.8 * (home == "rent") - 3.4
    risk += np.where(coded, 1.5, np.where(blank, -1.5, -0.08 * (years - 10)))
    return pl.DataFrame(
        {
            "debt": debt,
            "debt again": debt + rng.normal(0, 0.1, rows),
            "age": age,
            "years": pl.Series(np.where(coded, 999, years)).set(pl.Series(blank & ~coded), None),
            "home": home,
            "bad": rng.random(rows) < logistic(risk),
        }
    )


@pytest.fixture(scope="module")
def model():
    return tabmill.train(applicants(), "bad", learners="scorecard", folds=3)


def by_hand(card, record):
    """The points of a record, from the printed card alone."""
    total = card["points"][0]
    for (column,), bins in card[1:].group_by("column"):
        cell = record[column]
        for label, points in bins.select("bin", "points").rows():
            if cell is None or cell == 999:
                holds = label == ("(missing)" if cell is None else "(code 999)")
            elif ends := re.fullmatch(r"\[(.+), (.+)\)", label):
                holds = float(ends[1]) <= cell < float(ends[2])
            else:
                holds = cell in label.split(", ")
            total += points * holds
    return total


def test_the_card_gives_the_points_and_the_points_give_the_probability(model, tmp_path):
    model.save(tmp_path / "card.tabmill")
    loaded, new = tabmill.load(tmp_path / "card.tabmill"), applicants(300, seed=1)
    scored, card = loaded.predict_table(new), loaded.scorecard()
    points = [by_hand(card, record) for record in new.to_dicts()]
    assert scored["points"].to_list() == points
    odds = 50 * 2 ** ((np.array(points) - 600) / 20)
    np.testing.assert_allclose(scored["probability_True"], 1 / (1 + odds), rtol=1e-9)
    assert [loaded.predict_one(record)["points"] for record in new.to_dicts()] == points


def test_bins_are_few_and_large_and_no_points_go_against_their_evidence(model):
    card, data = model.scorecard()[1:], applicants()
    for _, bins in card.group_by("column"):
        values = bins.filter(~pl.col("bin").str.starts_with("("))
        assert len(values) <= 8
        assert values["rows"].min() >= 0.05 * len(data)
        assert bins["rows"].sum() == len(data)
        assert (np.diff(bins.sort("woe")["points"]) >= 0).all()
        if values["bin"][0].startswith("["):
            assert np.count_nonzero(np.diff(np.sign(np.diff(values["rate"])))) <= 1
    years = card.filter(column="years", rows=pl.col("rows").clip(1))
    bad = (years["rows"] * years["rate"]).to_numpy()
    bad, good = bad / bad.sum(), (years["rows"].to_numpy() - bad) / (len(data) - bad.sum())
    np.testing.assert_allclose(years["woe"], np.log(good / bad))
    assert years["iv"][0] == pytest.approx((good - bad) @ np.log(good / bad))
    points = dict(years.select("bin", "points").rows())
    assert points["(code 999)"] < 0 < points["(missing)"]
    ages = card.filter(column="age")["points"][:-1]
    assert max(ages[0], ages[-1]) < 0 < ages.max()


def test_its_cost_against_the_default_search_is_measured(model):
    rival = model.summary["default_search"]
    assert rival["difference"] == pytest.approx(model.summary["score"] - rival["score"])
    assert rival["interval"][0] < rival["difference"] < rival["interval"][1] < 0.02


def test_the_user_fixes_bins_the_scale_and_a_direction():
    model = tabmill.train(
        applicants(),
        "bad",
        bins={"debt": [0.3, 0.6], "home": [["own", "free"], ["rent"]]},
        monotone={"age": "down"},
        settings={"scorecard": {"points": 500, "odds": 10, "double": 40}},
        **CARD,
    )
    card = model.scorecard()
    assert card.filter(column="debt")["bin"][:3].to_list() == [
        "[-inf, 0.3)",
        "[0.3, 0.6)",
        "[0.6, inf)",
    ]
    assert card.filter(column="home")["bin"][:2].to_list() == ["own, free", "rent"]
    assert (np.diff(card.filter(column="age")["points"][:-1]) >= 0).all()
    scored = model.predict_table(applicants(50, seed=1))
    odds = scored["probability_False"] / scored["probability_True"]
    np.testing.assert_allclose(scored["points"], 500 + 40 * np.log2(odds / 10))


def test_adverse_reasons_are_only_what_counted_against_a_row():
    words = "=You owe too much"
    model = tabmill.train(applicants(), "bad", reasons={"debt": words, "debt again": words}, **CARD)
    new = applicants(200, seed=1)
    shares = model.explain(new).select(
        "age", "years", "home", debt=pl.col("debt") + pl.col("debt again")
    )
    scored = model.predict_table(new, reasons=4, adverse=True).select("^reason_.*$")
    for given, own in zip(scored.rows(), shares.to_dicts(), strict=True):
        against = sorted((name for name in own if own[name] > 0), key=lambda name: -own[name])
        named = ["debt" if text == f"'{words}" else text.split(" = ")[0] for text in given if text]
        assert named == against


@pytest.mark.parametrize("seed", range(12))
def test_coarse_bins_are_the_best_of_all_that_turn_at_most_once(seed):
    rng = np.random.default_rng(seed)
    totals = rng.integers(20, 200, 8).astype(float)
    events = rng.binomial(totals.astype(int), rng.uniform(0.1, 0.6, 8)).astype(float)

    def worth(cuts):
        bad, rows = (np.add.reduceat(own, [0, *cuts]) for own in (events, totals))
        turns = np.count_nonzero(np.diff(np.sign(np.diff(bad / rows))))
        if rows.min() < 60 or turns > 1:
            return -np.inf
        likelihood = bad @ np.log(bad / rows) + (rows - bad) @ np.log(1 - bad / rows)
        return likelihood - len(cuts) - turns * coarse_classing.PRICE_OF_A_TURN - bool(cuts)

    every = (cuts for size in range(8) for cuts in itertools.combinations(range(1, 8), size))
    found = coarse_classing.coarse_cuts(events, totals, 60, most_bins=8)
    assert worth(found) == pytest.approx(max(map(worth, every)))


def test_the_step_gives_labels_and_a_new_level_joins_the_others():
    data = applicants()
    step = steps.BinByEvidence(["home", "debt"], labels=True).fit(data, data["bad"])
    new = data.head(2).with_columns(home=pl.Series(["boat", None]))
    first, second = step.transform(new)["home"]
    assert (first.endswith("(all others)"), second) == (True, "(missing)")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "debt"}, "scorecard does not fit a regression task"),
        ({"balance": "weights"}, "points would no longer give its probability"),
        ({"bins": {"debt": [0.6, 0.3]}}, "must be rising edges"),
        ({"bins": {"home": [["castle"]]}}, "lists of its levels"),
        ({"bins": {"dept": [1]}}, 'no column "dept".*Closest: "debt"'),
        ({"bins": {"debt": [0.5]}, "learners": "linear"}, "bins are for a scorecard"),
    ],
)
def test_what_cannot_be_a_scorecard_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        tabmill.train(applicants(300), **{"target": "bad", **CARD, **options})
