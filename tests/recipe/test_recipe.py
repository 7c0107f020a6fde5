import pickle
import tomllib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, PolynomialFeatures, StandardScaler

from tabmill import InputError, Recipe, steps, tune
from tabmill import selectors as s
from tabmill.plan.context import Context
from tabmill.ranges import Choice, Search
from tabmill.recipe import Apply, step_key
from tabmill.scoring.file import pack, unpack

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "amount": np.where(RNG.random(90) < 0.2, np.nan, RNG.lognormal(size=90)),
        "months": RNG.integers(1, 9, 90),
        "city": RNG.choice(["a", "b", "c"], 90),
    },
    index=np.arange(90) * 3,
)
Y = (X["months"] + RNG.normal(size=90) > 6).astype(int)
NUMBERS = X[["amount", "months"]].fillna(1.0)


def usual():
    return [
        steps.Derive(formulas={"monthly": "amount / months"}),
        steps.Impute(s.numeric(), strategy="mean"),
        steps.EncodeTarget(s.categorical()),
        steps.Impute(),
    ]


def test_a_recipe_equals_the_pipeline_of_its_steps():
    recipe, pipeline = Recipe(usual()), make_pipeline(*usual())
    assert list(recipe.named_steps) == list(pipeline.named_steps)
    pd.testing.assert_frame_equal(recipe.fit_transform(X, Y), pipeline.fit_transform(X, Y))
    expected = pipeline.transform(X)
    for fitted in (recipe, clone(recipe).fit(X, Y), pickle.loads(pickle.dumps(recipe))):
        pd.testing.assert_frame_equal(fitted.transform(X), expected)
    np.testing.assert_allclose(recipe.transform(pl.from_pandas(X)), expected)
    assert set(recipe.learned_["step"]) == set(recipe.named_steps)


def test_numpy_in_numpy_out():
    made = Recipe([steps.Impute(), steps.ScaleMinMax()]).fit_transform(
        np.array([[1], [np.nan], [3]])
    )
    assert made.tolist() == [[0], [0.5], [1]]


def test_grid_search_sets_parameters_and_swaps_steps():
    recipe = Recipe([steps.Impute(s.numeric()), steps.EncodeOneHot()])
    grid = {
        "recipe__impute__strategy": ["mean", "zero"],
        "recipe__encodeonehot": [steps.EncodeOrdinal(), steps.EncodeCount()],
    }
    model = make_pipeline(recipe, LogisticRegression())
    search = GridSearchCV(model, grid, cv=2, scoring="neg_log_loss", error_score="raise").fit(X, Y)
    assert len(set(search.cv_results_["mean_test_score"])) == 4
    assert recipe.named_steps.impute.strategy == "auto"


def test_a_row_step_changes_only_the_training_rows():
    recipe = Recipe([steps.Impute(), steps.Smote(), steps.EncodeOneHot()])
    with pytest.raises(InputError, match=r'"smote".*fit_resample'):
        recipe.fit_transform(X, Y)
    made, target = recipe.fit_resample(X, Y)
    assert target.mean() == 0.5 and made.index.equals(target.index)
    assert recipe.transform(X).shape == (90, made.shape[1])


def test_a_recipe_works_in_imbalanced_learns_pipeline():
    model = make_sampling_pipeline(Recipe(usual()), steps.Smote(), LogisticRegression())
    assert model.fit(X, Y).score(X, Y) > 0.8


def tuned():
    return Recipe(
        [
            steps.Impute(s.numeric() - "months", strategy=tune("mean", "median")),
            tune(steps.GroupRare(["city"], min_share=tune()), None),
            tune(steps.EncodeOneHot(), steps.EncodeMEstimate(m=tune(low=1.0, high=9.0, log=True))),
            ("last", Recipe([steps.ProjectPCA(components=tune(None, 2))])),
        ]
    )


@pytest.mark.parametrize("end", [0, -1])
def test_only_the_choices_that_are_reached_are_asked_for(end):
    asked = {}

    def choose(name, space):
        asked[name] = space
        return (space.options if isinstance(space, Choice) else (space.low, space.high))[end]

    recipe = tuned()
    fixed = recipe.resolved(choose)
    own = {"grouprare__min_share": steps.GroupRare.ranges()["min_share"]}
    assert asked == {
        "impute__strategy": Choice(("mean", "median")),
        "grouprare": Choice(("grouprare", None)),
        "encodeonehot_or_encodemestimate": Choice(("encodeonehot", "encodemestimate")),
        "last__projectpca__components": Choice((None, 2)),
        **({"encodemestimate__m": Search(1.0, 9.0, log=True)} if end else own),
    }
    middle = ["encodemestimate"] if end else ["grouprare", "encodeonehot"]
    assert [name for name, _ in fixed.stages()] == ["impute", *middle, "last__projectpca"]
    assert recipe.is_tuned and not fixed.is_tuned
    assert step_key(recipe) == step_key(tuned()) != step_key(fixed)
    assert fixed.fit_transform(X, Y).columns[0] == "pc1"


def test_a_count_and_a_share_are_different_steps():
    assert step_key(steps.SelectByScore(k=1)) != step_key(steps.SelectByScore(k=1.0))


def test_a_config_gives_the_recipe():
    text = """
    [[recipe]]
    step = "Impute"
    columns = { select = "numeric() - named('months')" }
    strategy = { tune = ["mean", "median"] }

    [[recipe]]
    step = "GroupRare"
    columns = ["city"]
    min_share = { tune = [] }
    optional = true

    [[recipe]]
    tune = [
      { step = "EncodeOneHot" },
      { step = "EncodeMEstimate", m = { tune = { low = 1.0, high = 9.0, log = true } } },
    ]

    [[recipe]]
    named = "last"
    step = "Recipe"
    steps = [{ step = "ProjectPCA", components = { tune = [{ none = true }, 2] } }]
    """
    assert step_key(Recipe.from_config(tomllib.loads(text)["recipe"])) == step_key(tuned())


def test_the_config_form_is_an_exact_round_trip():
    awkward = [
        steps.Derive(formulas={"tune": "amount * 2"}),
        steps.DropSparse(~s.starts_with("a'\"") | s.everything(), keep=s.dates()),
        tune(None, steps.Interactions(pairs=[("a", "b")])),
    ]
    recipe = Recipe([*tuned().steps, *awkward])
    assert step_key(Recipe.from_config(recipe.to_config())) == step_key(recipe)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"step": "Imput"}, 'Closest: "Impute"'),
        ({"step": "Impute", "stratgy": "mean"}, 'Closest: "strategy"'),
        ({"strategy": "mean"}, "needs a name"),
        ({"step": "Impute", "columns": {"select": "numbers()"}}, '"numeric"'),
        ({"step": "GroupRare", "min_share": {"tune": {"low": 1}}}, "low = "),
    ],
)
def test_a_bad_config_is_explained(table, message):
    with pytest.raises(InputError, match=f"^Step 2 of the recipe: .*{message}"):
        Recipe.from_config([{"step": "Clean"}, table])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([steps.Impute], r"Write Impute\(\)"),
        ([LogisticRegression()], "learners="),
        ([tune(steps.Impute(), None)], "tabmill.train"),
        ([steps.Impute(strategy=tune())], "tabmill.train"),
        ([("a", steps.Impute()), ("a", steps.Impute())], "name of its own"),
        (steps.Impute(), "list of steps"),
        ([lambda frame: frame.head(3)], "90 rows into 3"),
        ([lambda frame: frame.assign(x=frame.months - frame.months.mean())], "other rows"),
        ([lambda frame: frame.nothing], "AttributeError"),
    ],
)
def test_a_bad_recipe_is_explained(entries, message):
    with pytest.raises(InputError, match=message):
        Recipe(entries).fit(X, Y)


@pytest.mark.parametrize("theirs", [StandardScaler(), MinMaxScaler(), SimpleImputer(), PCA(1)])
def test_common_transformers_become_savable_steps(theirs):
    frame = X[["amount", "months"]] if isinstance(theirs, SimpleImputer) else NUMBERS
    recipe = Recipe([theirs])
    np.testing.assert_allclose(recipe.fit_transform(frame), clone(theirs).fit_transform(frame))
    assert recipe.foreign() == []
    assert unpack(pack(recipe.plan_)).outputs == recipe.plan_.outputs


def in_polars(frame):
    return frame.with_columns(twice=2 * pl.col("months"))


def in_pandas(frame):
    frame["twice"] = 2 * frame["months"]
    return frame


@pytest.mark.parametrize("function", [in_polars, in_pandas])
def test_a_function_trains_and_scores_but_is_not_saved(function):
    recipe = Recipe([function]).fit(X)
    assert recipe.transform(X)["twice"].equals(2 * X["months"])
    program = recipe.plan_.program
    slots = program.run_one({"amount": None, "months": 4.0, "city": "a"}, Context())
    assert slots[program.results[0]["twice"]] == 8
    assert recipe.foreign() == [function.__name__]
    for refusal in (lambda: pack(recipe.plan_), recipe.to_config):
        with pytest.raises(InputError, match=function.__name__):
            refusal()


def test_other_transformers_run_on_the_columns_given_to_them():
    squares = PolynomialFeatures(include_bias=False)
    recipe = Recipe([Apply("months", using=squares), Apply("city", using=OneHotEncoder())])
    made = recipe.fit(X).transform(X)
    assert set(made) == {"amount", "months", "months^2", "city_a", "city_b", "city_c"}
    np.testing.assert_allclose(made["months^2"], X["months"] ** 2)
    assert made["city_b"].eq(X["city"] == "b").all()
    assert recipe.foreign() == ["PolynomialFeatures", "OneHotEncoder"]


def test_a_sampler_of_imbalanced_learn_is_a_row_step():
    expected, labels = SMOTE(random_state=0).fit_resample(NUMBERS, Y)
    made, target = Recipe([SMOTE(random_state=0)]).fit_resample(NUMBERS, Y)
    np.testing.assert_allclose(made, expected)
    assert target.tolist() == labels.tolist()
