"""A model's summary and facts as HTML."""

from tabmill.report.facts import Facts
from tabmill.report.page import render
from tabmill.report.verdict import verdict


def model_page(summary: Facts, facts: Facts) -> str:
    """The model report: one page that works offline."""
    return render("model.html", summary=summary, facts=facts, verdict=verdict(summary, facts))


def model_card(summary: Facts) -> str:
    """A short view for notebooks, with no script or style sheet."""
    return render("model_card.html", summary=summary, verdict=verdict(summary, {}))
