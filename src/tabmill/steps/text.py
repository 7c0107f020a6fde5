"""Steps that turn prose, tag lists and compound strings into numbers and categories."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import polars as pl
from sklearn.utils.extmath import randomized_svd

from tabmill.kinds import CATEGORICAL, Kind
from tabmill.plan.levels import tally
from tabmill.plan.ops.text import (
    CountTags,
    FindNumbers,
    HasTerms,
    Opening,
    TermOp,
    TermScores,
    TfIdf,
    number_table,
    summarise_scores,
)
from tabmill.plan.terms import Analyzer, count_terms
from tabmill.ranges import Between, Search
from tabmill.steps.encode import label_outputs, output_names, pick_commonest
from tabmill.steps.machinery.base import ColumnStep, Learned, TaskName
from tabmill.steps.machinery.learned import Values
from tabmill.steps.machinery.training import Training
from tabmill.steps.methods.sums import ratio, sums_by_level
from tabmill.steps.target_encode import target_output_names

MOST_TEXTS_FOR_AXES = 20_000
"""The SVD is fitted on a sample of this size, which bounds its time."""

NEGLIGIBLE_AXIS = 1e-6

MinCount = Annotated[int, Between(1), Search(1, 20, log=True)]


class Vocabulary(NamedTuple):
    """The terms of a column that are worth keeping, sorted."""

    terms: pl.Series
    rows: np.ndarray
    """How many rows hold each term."""

    counts: Any
    """Sparse: how often each distinct string holds each term."""

    codes: np.ndarray
    """Each training row's string."""

    @classmethod
    def of(cls, column: pl.Series, analyzer: Analyzer, least: int, most: int) -> "Vocabulary":
        codes, texts, repeats = tally(column)
        found = count_terms(texts, analyzer)
        rows = (repeats @ found.matrix.sign()).astype(np.int64)
        kept = pick_commonest(found.terms, repeats @ found.matrix, rows >= least, most)
        kept = kept[found.terms.gather(kept).arg_sort().to_numpy()]
        positions = np.full(len(found.terms), len(kept))
        positions[kept] = np.arange(len(kept))
        return cls(found.terms.gather(kept), rows[kept], found.only(positions, len(kept)), codes)

    def values(self, op: TermOp) -> Callable[[], Values]:
        return lambda: label_outputs(op, op.at(self.counts, self.codes))

    def facts(self, name: str) -> dict[str, Any]:
        return {"column": name, "term": self.terms, "rows": self.rows}


class EncodeText(ColumnStep):
    """Replace text with its TF-IDF: a column for each term, or for each of a few components.

    Examples
    --------
    >>> data = pl.DataFrame({"note": ["late again", "paid late"]})
    >>> steps.EncodeText("note").fit_transform(data).columns
    ['note_again', 'note_late', 'note_paid']
    """

    analyzer: Literal["words", "word_pairs", "characters"] = "words"
    """Words; words and neighbouring pairs; or runs of 3 and 4 characters within words."""

    max_terms: Annotated[int, Between(1), Search(200, 20_000, log=True)] = 1000
    """The most terms to keep, commonest first."""

    min_count: MinCount = 1
    """The training rows that must hold a term for it to be kept."""

    components: Annotated[int, Between(1), Search(4, 128, log=True)] | None = None
    """How many directions of a truncated SVD to keep, at most. None keeps the terms."""

    accepts = frozenset({Kind.TEXT})
    replaces = True

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        known = Vocabulary.of(column, self.analyzer, self.min_count, self.max_terms)
        if known.terms.is_empty():
            return Learned()
        rarity = np.log((1 + len(column)) / (1 + known.rows)) + 1
        op = TfIdf((name,), (), self.analyzer, known.terms, rarity)
        if self.components is None:
            op = replace(op, names=tuple([f"{name}_{term}" for term in known.terms.to_list()]))
        else:
            axes = _main_axes(op, known, self.components, training.seed)
            names = tuple(f"{name}_topic_{number + 1}" for number in range(axes.shape[1]))
            op = replace(op, names=names, axes=axes)
        return Learned([op], facts=[known.facts(name) | {"idf": rarity}], values=known.values(op))


def _main_axes(op: TfIdf, known: Vocabulary, count: int, seed: int) -> np.ndarray:
    codes = known.codes[np.diff(known.counts.indptr)[known.codes] > 0]
    if len(codes) > MOST_TEXTS_FOR_AXES:
        codes = np.random.default_rng(seed).choice(codes, MOST_TEXTS_FOR_AXES, replace=False)
    texts, repeats = np.unique(codes, return_counts=True)
    # One row, scaled by the root of its repeats, pulls on the axes as all of them would.
    weighted: Any = op.rows(known.counts[texts])
    weighted.data *= np.repeat(np.sqrt(repeats), np.diff(weighted.indptr))
    _, sizes, axes = randomized_svd(
        weighted, count, n_iter=3, transpose=False, flip_sign=False, random_state=seed
    )
    axes = axes[sizes > NEGLIGIBLE_AXIS * sizes[0]]
    signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
    return np.ascontiguousarray(axes.T * signs, np.float32)


class EncodeTags(ColumnStep):
    """Replace a tag list with an indicator for each of the commonest tags, and `column_count`.

    Examples
    --------
    >>> data = pl.DataFrame({"cart": ["tea|jam", "tea"]})
    >>> steps.EncodeTags("cart").fit_transform(data).to_dict(as_series=False)
    {'cart_jam': [1, 0], 'cart_tea': [1, 1], 'cart_count': [2.0, 1.0]}
    """

    max_tags: Annotated[int, Between(1), Search(5, 500, log=True)] = 50
    """The most tags, commonest first, that get an indicator."""

    min_count: MinCount = 1
    """The training rows that must hold a tag for it to get an indicator."""

    accepts = frozenset({Kind.TAGS})
    replaces = True

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        known = Vocabulary.of(column, "tags", self.min_count, self.max_tags)
        total, *names = output_names(name, ["count", *known.terms.to_list()])
        counting = CountTags(name, output=total)
        if not names:
            return Learned([counting])
        op = HasTerms((name,), tuple(names), "tags", known.terms)
        return Learned([op, counting], facts=[known.facts(name)], values=known.values(op))


class EncodeTermTarget(ColumnStep):
    """Score each tag or word by the smoothed mean target of the rows that hold it.

    A row gets the mean, least and greatest score of its known terms, or else the overall mean.
    Training values are cross-fitted.

    Examples
    --------
    >>> data = pl.DataFrame({"note": ["very late", "late again", "paid early", "paid up"]})
    >>> step = steps.EncodeTermTarget("note", smoothing=2).fit(data, [1, 1, 0, 0])
    >>> step.transform(data)["note_target_mean"].to_list()
    [0.75, 0.75, 0.25, 0.25]
    """

    smoothing: Annotated[float, Between(0), Search(1.0, 200.0, log=True)] = 20.0
    """The rows' worth of the overall mean to mix into each term's score."""

    max_terms: Annotated[int, Between(1)] = 50_000
    """The most terms to score, commonest first."""

    min_count: MinCount = 2
    """The training rows that must hold a term for it to be scored."""

    task: TaskName = None
    """The kind of target. By default, it is inferred from `y`."""

    accepts = frozenset({Kind.TAGS, Kind.TEXT})
    needs_target = True
    replaces = True

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        analyzer: Analyzer = "tags" if training.kind(name) is Kind.TAGS else "words"
        known = Vocabulary.of(column, analyzer, self.min_count, self.max_terms)
        scores = self._scores(known, training)
        stems = target_output_names(name, training)
        names = tuple(f"{stem}_target_{how}" for stem in stems for how in ("mean", "min", "max"))
        op = TermScores((name,), names, analyzer, known.terms, scores[:, -1].copy())

        crossed = np.empty((len(names), len(column)))
        for part in range(scores.shape[1] - 1):
            rows = np.flatnonzero(training.parts == part)
            texts, codes = np.unique(known.codes[rows], return_inverse=True)
            counts = known.counts[texts]
            summaries = np.vstack([summarise_scores(counts, fit) for fit in scores[:, part]])
            crossed[:, rows] = summaries[:, codes]
        headings = target_output_names("value", training)
        facts = known.facts(name) | dict(zip(headings, op.scores[:, :-1], strict=True))
        return Learned([op], facts=[facts], values=label_outputs(op, crossed.T))

    def _scores(self, known: Vocabulary, training: Training) -> np.ndarray:
        """By target, fit and term, then the overall mean. NaN where a fit has too few rows."""
        holds = known.counts.sign()
        scores = []
        for sums in sums_by_level(known.codes, holds.shape[0] + 1, training):
            rows, weight, total = (by_text[:, :-1] @ holds for by_text in sums[:3])
            shift = ratio(total - sums.prior * weight, weight + self.smoothing)
            shift[rows < self.min_count] = np.nan
            scores.append(sums.centre + sums.prior + np.pad(shift, ((0, 0), (0, 1))))
        return np.array(scores)


class ExtractNumbers(ColumnStep):
    """Add the first numbers in a string, such as `190Nm@ 2000rpm`, as `column_number_1` and on.

    There are as many outputs as the training rows fill, up to `count`.

    Examples
    --------
    >>> data = pl.DataFrame({"torque": ["190Nm@ 2000rpm"]})
    >>> steps.ExtractNumbers("torque").fit_transform(data).row(0)
    ('190Nm@ 2000rpm', 190.0, 2000.0)
    """

    count: Annotated[int, Between(1, 100)] = 2
    """The most numbers to take from a cell."""

    accepts = CATEGORICAL | {Kind.TEXT}

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        codes, texts, repeats = tally(column)
        numbers = number_table(texts, self.count)
        rows = np.trim_zeros(repeats @ ~np.isnan(numbers), "b")
        names = tuple(f"{name}_number_{place + 1}" for place in range(len(rows)))
        if not names:
            return Learned()
        op = FindNumbers((name,), names)
        return Learned(
            [op],
            facts=[{"column": name, "number": np.arange(len(names)) + 1, "rows": rows}],
            values=lambda: label_outputs(op, numbers.T[: len(names)].take(codes, axis=1).T),
        )


class ExtractWords(ColumnStep):
    """Add a category of a string's opening, in lower case: `maruti` of `Maruti Swift VDI`.

    Examples
    --------
    >>> data = pl.DataFrame({"car": ["Maruti Swift VDI", "Honda City"]})
    >>> steps.ExtractWords("car").fit_transform(data)["car_first_word"].to_list()
    ['maruti', 'honda']
    """

    words: Annotated[int, Between(1)] = 1
    """How many words to take."""

    characters: Annotated[int, Between(1)] | None = None
    """If given, this many characters are taken instead of words."""

    accepts = CATEGORICAL | {Kind.TEXT}

    def learn(self, name: str, column: pl.Series, training: Training) -> Learned:
        size, unit = (self.characters, "character") if self.characters else (self.words, "word")
        output = f"{name}_first_{unit}" if size == 1 else f"{name}_first_{size}_{unit}s"
        op = Opening(name, size, unit == "word", output=output)
        return Learned(
            [op], facts=[{"column": name, "output": output}], kinds={output: Kind.CATEGORY}
        )
