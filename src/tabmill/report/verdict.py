"""A model's evidence in plain words: how good, against what, how sure, and what to check."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tabmill.core.display import number, percent
from tabmill.core.errors import listed, quoted
from tabmill.core.findings import FindingKind
from tabmill.core.tasks import BINARY, MULTICLASS
from tabmill.facts.model import Effect, ModelFacts
from tabmill.facts.summary import Summary
from tabmill.kinds import Kind
from tabmill.report.wording import metric_name, other_scores, score, score_notes
from tabmill.validation.own_metric import saved_metric

SLIGHT_GAIN = 0.1
DOMINANT_SHARE = 0.8
WEAK_RECALL = 0.2
MAIN_COLUMNS = 3
STEADY = 0.7
"""An effect is steady if this share of all its movement goes one way."""


class Verdict(NamedTuple):
    """The prose of a model report. `effects` has a sentence for each of the facts' effects."""

    headline: str
    sentences: list[str]
    checks: list[str]
    effects: list[str]
    higher_is_better: bool


def verdict(summary: Summary, facts: ModelFacts | None = None) -> Verdict:
    low, high = summary["interval"]
    others = other_scores(summary)
    rows = "new rows" if others else "other rows like these"
    sure = (
        f"On {rows}, expect {score(low)} to {score(high)} (95% interval). "
        f"Measured by {summary['validation']}."
    )
    against = (
        f"Its {metric_name(summary['metric'])} is {score(summary['score'])}, against "
        f"{score(summary['baseline'])} for the baseline, {summary['baseline_name']}."
    )
    found = [finding["message"] for finding in summary["findings"]]
    return Verdict(
        headline=_headline(summary),
        sentences=[
            " ".join([against, *_in_practice(summary, facts)]),
            " ".join([sure, *others, *score_notes(summary)]),
        ],
        checks=[*found, *_weak_classes(summary), *_reliance(summary)],
        effects=[_effect(effect, summary["task"]) for effect in facts.effects] if facts else [],
        higher_is_better=saved_metric(summary["metric"]).higher_is_better,
    )


def _headline(summary: Summary) -> str:
    metric = saved_metric(summary["metric"])
    ends = [metric.error(end) for end in summary["interval"] if end is not None]
    if summary["score"] is None or summary["baseline"] is None or len(ends) < 2:
        return "There were too few rows to tell how good this model is."
    baseline = metric.error(summary["baseline"])
    if min(ends) > baseline:
        return "This model is worse than its baseline. Do not rely on it."
    if any(finding["kind"] == FindingKind.BASELINE for finding in summary["findings"]):
        return "This model is not clearly better than its baseline."
    if metric.error(summary["score"]) > baseline - SLIGHT_GAIN * abs(baseline):
        return "This model is only slightly better than its baseline."
    if max(ends) >= baseline:
        return "This model beats its baseline on the same rows, but its own score is unsure."
    return "This model is clearly better than its baseline."


def _in_practice(summary: Summary, facts: ModelFacts | None) -> Iterator[str]:
    if facts and (residuals := facts.residuals):
        yield (
            f"Half of its predictions are within {number(residuals.usual, 3)} of the actual "
            f"value, and nine in ten within {number(residuals.large, 3)}."
        )
    elif summary["task"] == MULTICLASS:
        yield f"It picks the right class for {percent(summary['metrics']['accuracy'])} of rows."
    elif summary["task"] == BINARY:
        rates = summary["metrics"]
        yield (
            f"At its threshold it finds {percent(rates['recall'])} of the "
            f"{quoted(summary['positive'])} rows, and {percent(rates['precision'])} of the rows "
            "that it flags are right."
        )


def _weak_classes(summary: Summary) -> Iterator[str]:
    classes = [row for row in summary.get("by_class") or () if row["rows"]]
    if missed := [row["label"] for row in classes if row["recall"] < WEAK_RECALL]:
        yield f"The model finds under {percent(WEAK_RECALL)} of the rows of {listed(missed)}."


def _reliance(summary: Summary) -> Iterator[str]:
    useful = [row for row in summary["importance"] if row["importance"] > 0]
    if not useful or "history" in summary:
        return
    total = sum(row["importance"] for row in useful)
    alone = useful[0]["importance"] >= DOMINANT_SHARE * total
    main = [row["column"] for row in useful[: 1 if alone else MAIN_COLUMNS]]
    yield (
        f"The model rests {'almost wholly' if alone else 'most'} on {listed(main)}. Check that "
        f"{'it is' if alone else 'they are'} known at the moment of prediction."
    )


def _effect(effect: Effect, task: str) -> str:
    if task == MULTICLASS:
        return ""
    (line,), shown = effect.predicted, percent if task == BINARY else number
    if effect.kind not in (Kind.NUMBER, Kind.DATE):
        high, low = (effect.values[line.index(end)] for end in (max(line), min(line)))
        return (
            f"Highest for {quoted(high, 40)} ({shown(max(line))}), "
            f"lowest for {quoted(low, 40)} ({shown(min(line))})."
        )
    change, movement = line[-1] - line[0], sum(abs(b - a) for a, b in pairwise(line))
    if abs(change) <= STEADY * movement:
        return f"No steady direction: between {shown(min(line))} and {shown(max(line))}."
    direction = "Rises" if change > 0 else "Falls"
    return f"{direction} from {shown(line[0])} to {shown(line[-1])} as this column grows."
