"""A model's summary and facts as HTML."""

import msgspec

from tabmill.facts.model import ForecastSample, ModelFacts
from tabmill.facts.summary import Summary
from tabmill.report.page import render
from tabmill.report.verdict import verdict


def model_page(summary: Summary, saved_facts: str) -> str:
    """The model report: one page that works offline."""
    facts = msgspec.json.decode(saved_facts, type=ModelFacts)
    if "history" in summary and "samples" in summary["history"]:
        facts.samples = msgspec.convert(summary["history"]["samples"], list[ForecastSample])
    return render("model.html", summary=summary, facts=facts, verdict=verdict(summary, facts))


def model_card(summary: Summary) -> str:
    """A short view for notebooks, with no script or style sheet."""
    return render("model_card.html", summary=summary, verdict=verdict(summary))
