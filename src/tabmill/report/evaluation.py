"""An evaluation in words, and as a page."""

from collections.abc import Iterator

from tabmill.core.display import number, percent
from tabmill.core.tasks import BINARY
from tabmill.facts.scores import Evaluation
from tabmill.facts.summary import Summary
from tabmill.report.wording import comparison, metric_name, score


def headline(scores: Evaluation) -> str:
    if scores["decayed"]:
        return "The model has decayed, or its rows have changed."
    if scores["rows_used"]:
        return "The model holds."
    if scores["psi"]["score"] is None:
        return "Only the columns could be checked: this model file has no record of its scores."
    return "The model's scores are stable."


def sentences(scores: Evaluation, summary: Summary) -> Iterator[str]:
    """What goes with the score: that of validation, the expected level, and the champion."""
    if scores["rows_used"] and scores["metric"] == summary["metric"]:
        yield f"In validation it scored {score(summary['score'])}."
    if scores["expected"] is not None:
        shown = percent if scores["task"] == BINARY else number
        actual = (
            "" if scores["actual"] is None else f", and the actual one is {shown(scores['actual'])}"
        )
        what = "rate" if scores["task"] == BINARY else "mean"
        yield f"The expected {what} is {shown(scores['expected'])}{actual}."
    if "against" in scores:
        yield comparison("The champion", "this model", scores["against"])


def evaluation_page(scores: Evaluation, summary: Summary, by: str | None) -> str:
    from tabmill.report.page import render

    low, high = map(score, scores["interval"])
    own = f"Its {metric_name(scores['metric'])} is {score(scores['score'])} (95%: {low} to {high})."
    return render(
        "evaluation.html",
        scores=scores,
        by=by,
        headline=headline(scores),
        sentences=[*[own] * bool(scores["rows_used"]), *sentences(scores, summary)],
        stable=[{"column": n, "psi": psi} for n, psi in scores["psi"].items() if psi is not None],
    )
