"""Rows that no choice has seen: a share of the table, or a file of their own."""

from collections.abc import Collection
from dataclasses import replace

import msgspec
import numpy as np

from tabmill.audit.drift import build_reference, find_drift
from tabmill.audit.repeats import codes_of, seen_before
from tabmill.audit.verdicts import check_baseline
from tabmill.core.errors import InputError, counted, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.plan.context import Context
from tabmill.plan.table import as_floats
from tabmill.related.runtime.matching import match_sides
from tabmill.schema.file_style import in_style_of, target_values
from tabmill.schema.runtime.inputs import found_names, read_cells
from tabmill.search.result import Predictions, TrainingResult
from tabmill.steps.machinery.training import Training
from tabmill.tables.load import load_cells
from tabmill.training.reading import Source
from tabmill.validation.scores import assess
from tabmill.validation.splits import SplitConstraints, holdout

HARMLESS_SHARE_OF_COPIES = 0.02


def set_test_aside(
    source: Source, training: Training
) -> tuple[Training, Training | None, list[Finding]]:
    options = source.options
    if options.test is None:
        return training, None, []
    if not isinstance(options.test, float):
        return training, *_without_copies(_test_file(source, training), training)
    assert training.target is not None
    layout = SplitConstraints(training.target, training.groups, training.times, options.seed + 1)
    (fold,) = holdout(layout, options.test).folds
    return training.take(fold.fit), training.take(fold.held), []


def _without_copies(test: Training, training: Training) -> tuple[Training, list[Finding]]:
    assert test.target is not None and training.target is not None
    copies = seen_before(test.table, training.table, np.append(training.target, test.target))
    if copies.mean() <= HARMLESS_SHARE_OF_COPIES:
        return test, []
    if (~copies).sum() < 2:
        raise InputError(
            "The rows of --test are also in the training data, so they cannot judge the model. "
            "Give other rows, or a share such as 0.2."
        )
    message = f"Left out {counted(int(copies.sum()), 'test row')} also found in the training data."
    return test.take(np.flatnonzero(~copies)), [Finding(FindingKind.REPEATS, None, message)]


def _test_file(source: Source, training: Training) -> Training:
    options, target = source.options, source.target
    cells = load_cells(options.test, encoding=options.encoding, expected=[target.name])
    roles = found_names(cells.frame.columns, list(filter(None, (options.weight, options.group))))
    reading = source.cleaned.reading.pruned(dict.fromkeys([*training.table, *roles]))
    sides = match_sides(source.sides, options.related)
    cells, reading = in_style_of(cells, reading)
    table, _ = read_cells(reading, cells, sides)
    values = target_values(cells, target)
    weights = as_floats(table[options.weight]) if options.weight in roles else None
    usable = ~np.isnan(values) & (True if weights is None else weights > 0)
    if usable.sum() < 2:
        raise InputError(
            f"The test data {cells.name} has too few rows with a known {quoted(target.name)}. "
            "Give --test labelled rows."
        )
    groups = codes_of(table[options.group]) if options.group in roles else None
    test = Training(table, values, target.task, weights=weights, groups=groups)
    return test.take(np.flatnonzero(usable))


def score_test_set(result: TrainingResult, test: Training) -> TrainingResult:
    """The result with the test rows' score in place of the validation's."""
    assert test.target is not None
    scorer, metric, truth = result.scorer, result.metric, test.target
    predicted = scorer.runner.predict(test.table, Context())
    weights = np.ones(len(truth)) if test.weights is None else test.weights
    constant = result.details.baseline_prediction or []
    assessment = assess(metric, truth, predicted, weights, scorer.threshold, test.groups, constant)
    findings = [finding for finding in result.findings if finding.kind != FindingKind.BASELINE]
    judged = Predictions(test.table, truth, predicted, test.weights)
    details = msgspec.structs.replace(
        result.details,
        validation_score=result.score,
        test_score=assessment.score,
        test_rows=len(truth),
    )
    return replace(
        result,
        score=assessment.score,
        interval=assessment.interval,
        baseline=assessment.baseline,
        validation=f"{len(truth):,} test rows, after {result.validation}",
        judged=judged,
        validation_model=scorer.tree,
        unseen=judged,
        findings=findings + check_baseline(metric, assessment),
        details=details,
    )


def test_set_drift(
    test: Training, training: Training, always_new: Collection[str]
) -> list[Finding]:
    kinds = {name: training.kinds[name] for name in training.table if name not in always_new}
    shifted = find_drift(
        build_reference(training.table, kinds), test.table, dict.fromkeys(kinds, 1.0)
    )
    if not shifted:
        return []
    message = (
        "The test rows are unlike the training rows. "
        + " ".join(finding.message for finding in shifted[:3])
        + " Train on rows like those that you will score; tabmill profile --against shows more."
    )
    return [Finding(FindingKind.DRIFT, shifted[0].column, message)]
