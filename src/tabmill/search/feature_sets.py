"""Named sets of features, each made of the public steps. A candidate joins several."""

from collections.abc import Callable, Iterable
from typing import Any

from tabmill import selectors, steps
from tabmill.kinds import AS_LEVELS
from tabmill.learners.base import Learner, Workload
from tabmill.plan.op import Op
from tabmill.plan.ops.numeric import Interpolate
from tabmill.search.anonymise import PoolSingles
from tabmill.search.chains import Chain, Drop, added_by, chain_of, combine_best, on_the_best
from tabmill.search.residual_features import MOST_FOUND, FindFormulas
from tabmill.search.shape import FEW_LEVELS, TableShape
from tabmill.steps.evidence import DIRECTIONS
from tabmill.steps.machinery.base import Step
from tabmill.steps.methods.weighted_sample import WeightedSample

MOST_ENCODED_OUTPUTS = 200
MOST_SMOOTH_COLUMNS = 300
MOST_CROSSED = 9
MOST_LEVELS_IN_A_PORTABLE_CROSS = 500
"""Every combination that occurs is a branch in SQL."""

MOST_NEIGHBOUR_COLUMNS, MOST_ROTATIONS = 30, 12
MOST_FORMULA_COLUMNS = 60
TOPICS = 12
MOST_DEVIATIONS = 4.0


def _means() -> Step:
    return steps.EncodeTarget(smoothing=5.0)


def _ranked() -> Step:
    return steps.EncodeOrdinal(order="frequency", min_count=3, unseen=None, missing=None)


def _encodable(shape: TableShape, columns: Iterable[str]) -> list[str]:
    """Those columns whose target encodings fit within a limit, the most varied first."""
    ordered = sorted(columns, key=lambda name: -shape.levels.get(name, shape.rows))
    allowed = set(ordered[: MOST_ENCODED_OUTPUTS // shape.width])
    return [name for name in columns if name in allowed]


def _flags(shape: TableShape) -> Chain:
    return chain_of(shape.flags, steps.EncodeOneHot(drop_binary=True))


def _digits(shape: TableShape, *then: Step) -> list[Chain]:
    return [
        added_by(shape.codes, steps.ExtractNumbers(count=1), then=then, each=1),
        added_by(shape.numbered, steps.ExtractNumbers(count=2), then=then, each=2),
    ]


def _monotone(shape: TableShape) -> Chain:
    directions = {name: DIRECTIONS[way] for name, way in shape.monotone.items()}
    return chain_of(directions)._replace(directions=directions)


def numbers(shape: TableShape) -> list[Chain]:
    return [chain_of(shape.numbers), _flags(shape), *_digits(shape), _monotone(shape)]


def plain_numbers(shape: TableShape) -> list[Chain]:
    return [chain_of(shape.numbers), *_digits(shape), _monotone(shape)]


def evidence(shape: TableShape) -> list[Chain]:
    names = [*shape.numbers, *shape.monotone, *shape.flags, *shape.levels]
    bins = {name: own for name in names if (own := shape.bins.get(name.removesuffix(AS_LEVELS)))}
    step = steps.BinByEvidence(monotone=dict(shape.monotone), bins=bins)
    # More evidence is always less risk.
    return [chain_of(names, step)._replace(directions=dict.fromkeys(names, -1))]


def filled_numbers(shape: TableShape) -> list[Chain]:
    filled = chain_of(shape.numbers, steps.Impute())
    return [filled, _flags(shape), _gaps(shape), *_digits(shape, steps.Impute())]


def _gaps(shape: TableShape) -> Chain:
    return added_by(shape.gappy[:MOST_SMOOTH_COLUMNS], steps.FlagMissing(), each=1)


def _smooth_numbers(shape: TableShape, *scaling: Step, each: float = 1) -> list[Chain]:
    return [
        on_the_best(MOST_SMOOTH_COLUMNS, shape.numbers, steps.Impute(), *scaling, each=each),
        added_by(
            shape.numbered, steps.ExtractNumbers(), then=(steps.Impute(), *scaling), each=each
        ),
        _flags(shape),
        _gaps(shape),
    ]


def ranked_numbers(shape: TableShape) -> list[Chain]:
    return _smooth_numbers(shape, steps.TransformQuantile(), steps.ScaleStandard())


def scaled_numbers(shape: TableShape) -> list[Chain]:
    clip = steps.ClipOutliers(method="std", factor=MOST_DEVIATIONS)
    return _smooth_numbers(shape, clip, steps.ScaleStandard())


class _HalfRanked(steps.TransformQuantile):
    """Halfway between ranks and the plain scale, which knows how far apart the values are."""

    def learn_sample(self, name: str, sample: WeightedSample) -> tuple[list[Op], dict[str, Any]]:
        _, facts = super().learn_sample(name, sample)
        plain = (facts["value"] - sample.mean) / (sample.deviation or 1)
        heights = (facts["output"] + plain.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)) / 2
        return [Interpolate(name, facts["value"], heights)], {}


def half_ranked_numbers(shape: TableShape) -> list[Chain]:
    return _smooth_numbers(shape, _HalfRanked())


def curves(shape: TableShape) -> list[Chain]:
    bins = 4 if shape.rows < 20 * 8 * len(shape.numbers) else 8
    return _smooth_numbers(shape, steps.EncodePiecewise(bins=bins), each=0.8 * bins)


def level_codes(shape: TableShape) -> list[Chain]:
    return [chain_of(shape.levels, _ranked())._replace(categorical=True)]


def flag_codes(shape: TableShape) -> list[Chain]:
    return [chain_of(shape.flags, _ranked())._replace(categorical=True)]


def level_means(shape: TableShape) -> list[Chain]:
    # With several classes, a column of few levels is cheaper as one rank than as a mean for each.
    encoded = _encodable(shape, shape.many if shape.width > 1 else list(shape.levels))
    plain = [name for name in shape.levels if name not in encoded]
    return [chain_of(encoded, _means(), each=shape.width), chain_of(plain, steps.EncodeOrdinal())]


def level_counts(shape: TableShape) -> list[Chain]:
    return [chain_of(shape.many, steps.EncodeCount())]


def scaled_counts(shape: TableShape) -> list[Chain]:
    return [chain_of(shape.many, steps.EncodeCount(), steps.TransformQuantile())]


def scaled_levels(shape: TableShape) -> list[Chain]:
    few = chain_of(shape.few, steps.EncodeOneHot(min_count=3))
    encoded = _encodable(shape, shape.many)
    return [
        few._replace(outputs=sum(shape.levels[name] for name in shape.few)),
        chain_of(encoded, _means(), steps.ScaleStandard(), each=shape.width),
        chain_of(shape.many, steps.EncodeOneHot(max_levels=FEW_LEVELS, min_count=20), each=8),
    ]


def indicators(shape: TableShape) -> list[Chain]:
    return [chain_of(shape.levels, steps.EncodeOneHot(max_levels=5_000, min_count=2), each=4)]


def topics(shape: TableShape) -> list[Chain]:
    return [
        chain_of(shape.wordy, steps.EncodeText(components=TOPICS, min_count=2), each=TOPICS),
        chain_of(shape.tags, steps.EncodeTags(max_tags=30, min_count=10), each=20),
    ]


def term_means(shape: TableShape) -> list[Chain]:
    columns = _encodable(shape, shape.wordy + shape.tags)
    return [chain_of(columns, steps.EncodeTermTarget(), each=3 * shape.width)]


def scaled_term_means(shape: TableShape) -> list[Chain]:
    (chain,) = term_means(shape)
    return [chain._replace(steps=(*chain.steps, steps.ScaleStandard()))]


def terms(shape: TableShape) -> list[Chain]:
    return [
        chain_of(shape.wordy, steps.EncodeText(max_terms=5_000, min_count=2), each=20),
        chain_of(shape.tags, steps.EncodeTags(max_tags=2_000, min_count=3), each=10),
    ]


def spellings(shape: TableShape) -> list[Chain]:
    step = steps.EncodeText(analyzer="characters", max_terms=5_000, min_count=3)
    return [chain_of(shape.wordy, step, each=80)]


def prefixes(shape: TableShape) -> list[Chain]:
    compact = [name for name in shape.codes + shape.numbered if not shape.has_few_levels(name)]
    openings = [(shape.wordy, steps.ExtractWords(words=size)) for size in (1, 2)]
    openings += [(compact, steps.ExtractWords(characters=size)) for size in (1, 3)]
    return [
        added_by(_encodable(shape, columns), step, then=[PoolSingles(), _means()], each=shape.width)
        for columns, step in openings
    ]


def prefix_indicators(shape: TableShape) -> list[Chain]:
    codes = [name for name in shape.codes if not shape.has_few_levels(name)]
    group = steps.GroupByPrefix(min_count=max(20, shape.rows // 40))
    return [chain_of(codes, group, steps.EncodeOneHot(max_levels=40), each=15)]


def _crossable(shape: TableShape) -> list[str]:
    most = MOST_LEVELS_IN_A_PORTABLE_CROSS if shape.portable else shape.rows
    return [name for name, count in shape.levels.items() if count <= most]


def cross_means(shape: TableShape) -> list[Chain]:
    most = MOST_CROSSED if shape.width == 1 else 3
    crosses = steps.Interactions(kind="cross")
    return [combine_best(_crossable(shape), most, crosses, then=[_means()])]


def scaled_cross_means(shape: TableShape) -> list[Chain]:
    (chain,) = cross_means(shape)
    return [chain._replace(steps=(*chain.steps, steps.ScaleStandard(selectors.everything())))]


def cross_indicators(shape: TableShape) -> list[Chain]:
    encode = steps.EncodeOneHot(max_levels=3_000, min_count=2)
    crosses = steps.Interactions(kind="cross")
    chain = combine_best(_crossable(shape), MOST_CROSSED, crosses, then=[encode])
    return [chain._replace(outputs=4 * chain.outputs)]


def formulas(shape: TableShape) -> list[Chain]:
    chain = on_the_best(MOST_FORMULA_COLUMNS, shape.numbers, FindFormulas())
    return [chain._replace(outputs=MOST_FOUND * bool(shape.numbers))]


def ranked_formulas(shape: TableShape) -> list[Chain]:
    (chain,) = formulas(shape)
    ranked = chain_of((), steps.Impute(), steps.TransformQuantile(), steps.ScaleStandard())
    return [chain._replace(steps=(*chain.steps, *ranked.steps))]


def rotations(shape: TableShape) -> list[Chain]:
    """Principal components, along which a tree can cut what it could only step around."""
    count = min(len(shape.numbers), MOST_ROTATIONS)
    ranked = (steps.Impute(), steps.TransformQuantile(), steps.ScaleStandard())
    project = steps.ProjectPCA(components=max(count, 1))
    chain = on_the_best(MOST_NEIGHBOUR_COLUMNS, shape.numbers, *ranked, project)
    return [chain._replace(outputs=count)]


def group_statistics(shape: TableShape) -> list[Chain]:
    keys = sorted(shape.levels, key=lambda name: -shape.levels[name])[:3]
    if not keys or not shape.numbers:
        return []
    statistics = steps.GroupStatistics(selectors.numeric(), by=None, relative="difference")
    choose = steps.SelectByScore(selectors.numeric(), k=min(4, len(shape.numbers)))
    return [
        added_by([*shape.numbers, *keys], choose, statistics, each=0)._replace(
            outputs=8 * len(keys)
        )
    ]


def neighbours(shape: TableShape) -> list[Chain]:
    even = steps.TransformQuantile(distribution="uniform")
    nearby = (steps.Impute(), even, steps.ScaleStandard(), steps.EncodeNeighbours(prototypes=True))
    originals = Drop(selectors.named(*shape.numbers))
    chain = on_the_best(MOST_NEIGHBOUR_COLUMNS, shape.numbers, *nearby, originals)
    return [chain._replace(outputs=1 + 2 * shape.width)]


FEATURE_SETS: dict[str, Callable[[TableShape], list[Chain]]] = {
    make.__name__: make
    for make in (
        numbers,
        plain_numbers,
        evidence,
        filled_numbers,
        ranked_numbers,
        scaled_numbers,
        half_ranked_numbers,
        curves,
        level_codes,
        flag_codes,
        level_means,
        level_counts,
        scaled_counts,
        scaled_levels,
        indicators,
        topics,
        term_means,
        scaled_term_means,
        terms,
        spellings,
        prefixes,
        prefix_indicators,
        cross_means,
        scaled_cross_means,
        cross_indicators,
        formulas,
        ranked_formulas,
        rotations,
        neighbours,
        group_statistics,
    )
}


AUTOMATIC = {
    "cross_means": "crosses of categories",
    "scaled_cross_means": "crosses of categories",
    "cross_indicators": "crosses of categories",
    "neighbours": "targets of similar rows",
    "prefixes": "prefixes of codes and names",
    "prefix_indicators": "prefixes of codes and names",
    "formulas": "sums, products and ratios",
    "ranked_formulas": "sums, products and ratios",
    "rotations": "principal components",
    "group_statistics": "group statistics",
    "spellings": "runs of letters in text",
}
"""The sets that a candidate adds on trial, as the summary names them."""


SLOW_TO_SCORE = {
    "neighbours": 12,
    "spellings": 10,
    "cross_means": 3,
    "scaled_cross_means": 3,
    "cross_indicators": 3,
}
"""Microseconds a row, beyond what any op costs."""


def starting_features(learner: Learner) -> tuple[str, ...]:
    """The feature sets that a learner gets unless the portfolio changes them."""
    if learner.features:
        return learner.features
    if learner.accepts_sparse:
        return ("curves", "indicators", "terms")
    if learner.needs_scaling:
        return ("ranked_numbers", "scaled_levels", "topics", "scaled_term_means")
    numbers = "numbers" if learner.accepts_missing else "filled_numbers"
    return (numbers, "level_means", "level_counts", "topics", "term_means")


def preparation_seconds(names: tuple[str, ...], shape: TableShape, work: Workload) -> float:
    """About how long these sets take to make, on one core."""
    per_row = (len(shape.wordy) + len(shape.tags)) * (6e-6 + 2e-5 * ("spellings" in names))
    per_row += 1e-8 * min(work.rows, 5_000) * ("neighbours" in names)
    per_column = 1e-4 * work.features + 5e-5 * shape.columns
    has_formulas = "formulas" in names or "ranked_formulas" in names
    per_column += has_formulas * work.width * (0.02 + 2e-5 * min(work.rows, 4_000))
    return 0.004 + per_column + 3e-8 * work.cells + work.rows * per_row


def feature_count(names: Iterable[str], shape: TableShape) -> int:
    return round(sum(chain.outputs for name in names for chain in FEATURE_SETS[name](shape)))
