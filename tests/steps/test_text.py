import numpy as np
import polars as pl
import pytest
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

from tabmill import steps
from tabmill.core.tasks import MULTICLASS, REGRESSION
from tabmill.plan.context import Context
from tabmill.plan.table import Table

PIECES = [
    *["red", "Red", "oak", "table", "a", "it's", "x_1", "42", "3.5", "1,200", "-7", "ΟΔΟΣ", "İz"],
    *["straße", "हिन्दी", "日本語", "e\u0301te", "²", "🙂", "|", "|", ",", "\t", "\n", "\xa0"],
    *[" "] * 14,
]
ANALYZERS = {
    "words": {},
    "word_pairs": {"ngram_range": (1, 2)},
    "characters": {"analyzer": "char_wb", "ngram_range": (3, 4)},
}


def texts(seed, rows=200):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(PIECES, rng.integers(0, 14))) for _ in range(rows)]


def column(*cells):
    return pl.DataFrame({"x": pl.Series(cells, dtype=pl.String)})


@pytest.mark.parametrize("analyzer", ANALYZERS)
def test_tfidf_equals_scikit_learn(analyzer):
    cells, later = texts(0) + texts(0, 50), texts(1)
    reference = TfidfVectorizer(min_df=2, **ANALYZERS[analyzer])
    step = steps.EncodeText(["x"], analyzer=analyzer, min_count=2, max_terms=10_000)
    ours = step.fit_transform(column(*cells))
    np.testing.assert_allclose(ours.to_numpy(), reference.fit_transform(cells).toarray())
    assert ours.columns == [f"x_{term}" for term in reference.get_feature_names_out()]
    expected = reference.transform(later).toarray()
    np.testing.assert_allclose(step.transform(column(*later)).to_numpy(), expected)


def test_the_commonest_terms_are_kept():
    made = steps.EncodeText(["x"], max_terms=2).fit_transform(column("oak oak elm", "fir ash fir"))
    assert made.columns == ["x_fir", "x_oak"]


def test_components_equal_a_truncated_svd():
    rng = np.random.default_rng(0)
    topics = [["oak", "elm", "ash"], ["red", "tan", "blue"], ["cod", "eel", "ray"]]
    cells = [" ".join(rng.choice(topics[t], 4)) for t in rng.choice(3, 300, p=[0.5, 0.3, 0.2])]
    expected = TruncatedSVD(3, algorithm="arpack").fit_transform(
        TfidfVectorizer().fit_transform(cells)
    )
    ours = steps.EncodeText(["x"], components=3).fit_transform(column(*cells))
    np.testing.assert_allclose(ours.to_numpy(), expected, atol=1e-5)


def test_there_are_no_more_components_than_the_texts_support():
    made = steps.EncodeText(["x"], components=8).fit_transform(
        column("red oak", "elm", "elm", None)
    )
    assert made.columns == ["x_topic_1", "x_topic_2"]


@pytest.mark.parametrize(
    "step",
    [
        *(steps.EncodeText(["x"], analyzer=analyzer) for analyzer in ANALYZERS),
        steps.EncodeText(["x"], components=4),
        steps.EncodeTags(["x"]),
        steps.EncodeTermTarget(["x"]),
        steps.ExtractNumbers(["x"]),
        steps.ExtractWords(["x"], words=2),
        steps.ExtractWords(["x"], characters=3),
    ],
    ids=repr,
)
def test_a_record_equals_its_row_in_a_batch(step):
    target = np.arange(200) % 3
    training = steps.Training(Table.of(column(*texts(0))), target, MULTICLASS, (0, 1, 2))
    plan = step.prepare(training).plan
    later = [*texts(1, 80), None]
    for cell, row in zip(later, plan.run(Table.of(column(*later))).frame().rows(), strict=True):
        slots = plan.program.run_one({"x": cell}, Context())
        assert [slots[slot] for slot in plan.program.results[0].values()] == pytest.approx(row)


def test_tags_become_indicators_and_a_count():
    step = steps.EncodeTags(max_tags=2).fit(column("tea|jam", "tea|count", "jam| tea"))
    made = step.transform(column("jam|new|jam", "tea", None))
    expected = {"x_jam": [1, 0, 0], "x_tea": [0, 1, 0], "x_count": [3, 1, 0]}
    assert made.to_dict(as_series=False) == expected


def test_terms_are_scored_by_their_smoothed_mean_target():
    cells = column("tea|jam", "tea|egg", "jam|tea", "jam|fig")
    step = steps.EncodeTermTarget(smoothing=1).fit(cells, [1, 1, 0, 0])
    tea, jam = (2 + 0.5) / 4, (1 + 0.5) / 4
    made = step.transform(column("tea|jam|new", "tea", "egg", None))
    assert made.columns == ["x_target_mean", "x_target_min", "x_target_max"]
    np.testing.assert_allclose(made, [[0.5, jam, tea], [tea] * 3, [0.5] * 3, [0.5] * 3])


def test_term_scores_of_training_rows_equal_a_fit_on_the_other_parts():
    target = np.random.default_rng(0).normal(size=200)
    training = steps.Training(Table.of(column(*texts(0))), target, REGRESSION)
    step = steps.EncodeTermTarget(["x"])
    crossed = step.prepare(training).training.table.matrix()
    for part in range(5):
        held = training.parts == part
        plan = step.prepare(training.take(np.flatnonzero(~held))).plan
        np.testing.assert_allclose(crossed[held], plan.run(training.table).matrix()[held])


@pytest.mark.parametrize(
    ("cell", "numbers"),
    [
        ("190Nm@ 2000rpm", (190, 2000)),
        ("$50,000 - $99,999", (50_000, 99_999)),
        ("00731", (731, None)),
        ("1750-2500", (1750, 2500)),
        ("-3.5 to .5", (-3.5, 0.5)),
        ("A-4, No.5", (4, 5)),
        ("1,2", (1, 2)),
        ("9" * 400, (None, None)),
        (None, (None, None)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_numbers_are_found_in_strings(cell, numbers):
    step = steps.ExtractNumbers().fit(column("1 2 3"))
    assert step.transform(column(cell)).row(0) == (cell, *numbers)


def test_only_numbers_that_training_holds_become_columns():
    frame = pl.DataFrame({"x": ["5 kg", "none"], "y": ["a", "b"]})
    assert steps.ExtractNumbers(count=3).fit_transform(frame).columns == ["x", "y", "x_number_1"]


def test_openings_become_categories():
    cells = column(" Maruti  Swift VDI", "MARUTI", " ", None)
    words = steps.ExtractWords(words=2).fit_transform(cells)["x_first_2_words"]
    letters = steps.ExtractWords(characters=3).fit_transform(cells)["x_first_3_characters"]
    assert words.to_list() == ["maruti swift", "maruti", None, None]
    assert letters.to_list() == ["mar", "mar", None, None]
