"""A model's summary and facts as HTML."""

import json
import math
from typing import Any

import msgspec

from tabmill.facts.model import ForecastSample, ModelFacts
from tabmill.facts.summary import Summary
from tabmill.report.page import render
from tabmill.report.terms import drawn_model
from tabmill.report.verdict import verdict
from tabmill.scoring.scorecard import Card
from tabmill.scoring.scorer import Scorer


def model_page(summary: Summary, saved_facts: str, scorer: Scorer, model_id: str) -> str:
    """The model report: one page that works offline."""
    facts = msgspec.json.decode(saved_facts, type=ModelFacts)
    if "history" in summary and "samples" in summary["history"]:
        facts.samples = msgspec.convert(summary["history"]["samples"], list[ForecastSample])
    options = {name: own for name, own in summary["config"].items() if name != "notes"}
    return render(
        "model.html",
        summary=summary,
        facts=facts,
        verdict=verdict(summary, facts),
        subgroups=summary.get("subgroups") or _first_subgroups(facts),
        card=scorer.card and _card(scorer.card),
        drawn=drawn_model(scorer.tree),
        classes=scorer.target.by_code,
        model_id=model_id,
        options="\n".join(
            f"{name} = {json.dumps(own, ensure_ascii=False)}" for name, own in options.items()
        ),
    )


def _first_subgroups(facts: ModelFacts) -> list[dict[str, Any]]:
    """The subgroups of a file whose summary has none, under the summary's keys."""
    keys = {"group": "level", "predicted": "expected"}
    return [
        {keys.get(key, key): value for key, value in msgspec.to_builtins(group).items()}
        | {"column": split.column}
        for split in facts.subgroups or ()
        for group in split.groups
    ]


def _card(card: Card) -> dict[str, Any]:
    columns = card.table()[1:].partition_by("column", maintain_order=True)
    return {
        "base": card.points.base,
        "even": card.points.even,
        "double": round(card.points.factor * math.log(2), 6),
        "columns": [column.to_dicts() for column in columns],
    }


def model_card(summary: Summary) -> str:
    """A short view for notebooks, with no script or style sheet."""
    return render("model_card.html", summary=summary, verdict=verdict(summary))
