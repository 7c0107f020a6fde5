"""A model's summary and its evaluation, for the terminal."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import msgspec
import polars as pl
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from tabmill.core.display import number, percent, shortened, visible
from tabmill.core.errors import counted, listed, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.core.status import Status
from tabmill.core.tasks import BINARY
from tabmill.facts.scores import Assessed, Evaluation
from tabmill.facts.summary import JoinRow, SegmentRow, Summary
from tabmill.facts.values import ClassLabel
from tabmill.report.evaluation import headline, sentences
from tabmill.report.wording import cell, loss, metric_name, other_scores, score, score_notes
from tabmill.schema.cleaned import Repair
from tabmill.schema.runtime.parse import RepairKind

MOST_REPAIRS, MOST_FINDINGS, MOST_SET_ASIDE, MOST_CANDIDATES, MOST_COLUMNS = 6, 6, 4, 4, 5
MOST_CLASSES, MOST_COMPARED = 12, 25
BAR_WIDTH, NAME_WIDTH = 20, 40
ROUTINE_RANKS = {RepairKind.DATE: 1, RepairKind.MISSING: 2, RepairKind.SPACING: 2}
"""Repairs that lose a value are listed first, and these last."""


def summary_view(
    summary: Summary,
    repairs: Sequence[Repair] | None = None,
    findings: Sequence[Finding] | None = None,
    *,
    full: bool = False,
) -> Group:
    """`repairs` and `findings` replace the summary's own, which hold no example cells."""

    def first(count: int, lines: Iterable[str]) -> list[RenderableType]:
        every = list(lines)
        hidden = 0 if full or len(every) <= count + 1 else len(every) - count
        more = [Text(f"and {hidden:,} more, which --verbose lists", "dim")] if hidden else []
        return [*(Text(visible(line)) for line in every[: len(every) - hidden]), *more]

    if repairs is None:
        repairs = msgspec.convert(summary["repairs"], list[Repair])
    if findings is None:
        findings = msgspec.convert(summary["findings"], list[Finding])
    ordered = sorted(repairs, key=lambda r: (not r.kind.loses_value, ROUTINE_RANKS.get(r.kind, 0)))
    brief = [replace(repair, examples=repair.examples[:1]) for repair in ordered]
    return Group(
        Text(visible(_opening(summary, summary["positive"])), "bold"),
        *_section("Repaired", first(MOST_REPAIRS, map(str, brief))),
        *_section("Set aside", first(MOST_SET_ASIDE, _set_aside(summary))),
        *_section("Joined", first(MOST_FINDINGS, map(_join, summary["joins"]))),
        *_section("Findings", first(MOST_FINDINGS, map(str, findings))),
        *_section("Candidates", _leaderboard(summary, full)),
        *_section("Tuning chose", first(99, _tuning(summary))),
        *_section("Segments", _segments(summary)),
        *_section(
            "Score",
            [
                *_score(summary, summary["validation"]),
                *map(Text, [*other_scores(summary), *score_notes(summary)]),
                *_details(summary, full, summary.get("threshold_rule")),
            ],
        ),
        *_section("Protected groups", _groups(summary, summary["config"].get("protect", ()))),
        *_section("Columns that matter", _importance(summary, full)),
        *_section("Data in the model file", first(MOST_FINDINGS, summary["embedded"])),
    )


def evaluation_view(scores: Evaluation, summary: Summary, by: str | None = None) -> Group:
    findings = [Text(visible(finding["message"])) for finding in scores["findings"]]
    lines: list[RenderableType] = list(map(Text, sentences(scores, summary)))
    if scores["rows_used"]:
        measured = _score(scores, counted(scores["rows_used"], "row"))
        lines = [*measured, *lines, *_details(scores, full=True)]
    moved = [(name, loss(psi)) for name, psi in scores["psi"].items() if psi is not None]
    protected = {row["column"] for row in scores.get("subgroups", ())}
    return Group(
        Text(visible(_opening(scores, rows=scores["rows_used"] or scores["rows"])), "bold"),
        *_section("Score", lines),
        *_section(f"By {visible(by)}", _levels(scores)),
        *_section("Protected groups", _groups(scores, protected)),
        *_section("Stability (PSI)", [_table((), moved[: 1 + MOST_COLUMNS])] if moved else []),
        *_section("Findings", findings),
        Text(headline(scores), "bold"),
    )


def card_view(card: pl.DataFrame) -> Group:
    rows = [
        (name if is_first else "", shortened(label, NAME_WIDTH), count, percent(rate), points)
        for is_first, (name, label, count, rate, points) in zip(
            card["column"].is_first_distinct(),
            card.select("column", "bin", "rows", "rate", "points").rows(),
            strict=True,
        )
        if count or points
    ]
    return Group(*_section("Scorecard", [_table(("", "", "rows", "rate", "points"), rows, 2)]))


def _levels(scores: Evaluation) -> list[RenderableType]:
    shown = percent if scores["task"] == BINARY else number
    rows = [
        (
            *(row["level"], row["rows"], row["score"], _between(row["interval"])),
            *(shown(row["actual"]), shown(row["expected"]), number(row["psi"], 2)),
        )
        for row in scores.get("by", ())
    ]
    headings = ("", "rows", metric_name(scores["metric"]), "95%", "actual", "expected", "PSI")
    return [_table(headings, rows)] if rows else []


def _groups(scores: Assessed, columns: Collection[str]) -> list[RenderableType]:
    rates = {"flagged_share": "flagged", "false_alarms": "false alarms", "misses": "misses"}
    rates = rates if scores["task"] == BINARY else {}
    rows = [
        (
            *(row["column"], row["level"], row["rows"], row["score"], _between(row["interval"])),
            *(percent(cast(float, row.get(key))) for key in rates),
        )
        for row in scores.get("subgroups", ())
        if row["column"] in columns
    ]
    return [_table(("", "", "rows", "score", "95%", *rates.values()), rows, 2)] if rows else []


def _between(ends: Sequence[float | None]) -> str:
    return "" if None in ends else " to ".join(map(score, ends))


def columns_view(summary: Summary) -> Group:
    rows = [
        (name, facts["kind"], "needed" if facts["used"] else f"not needed: {facts['reason']}")
        for name, facts in summary["columns"].items()
    ]
    return Group(*_section("Columns", [_table((), rows, texts=3)]))


def _section(title: str, lines: Sequence[RenderableType]) -> list[RenderableType]:
    body = Padding(Group(*lines), (0, 0, 0, 2), expand=False)
    return [Text(title, "bold cyan"), body] if lines else []


def _table(headings: Sequence[str], rows: Iterable[Sequence[Any]], texts: int = 1) -> Table:
    """The first `texts` columns are aligned left, as is a last one without a heading."""
    table = Table(box=None, pad_edge=False, show_header=bool(headings), header_style="dim")
    for place, heading in enumerate(headings):
        left = place < texts or not heading
        table.add_column(Text(visible(heading)), justify="left" if left else "right")
    for row in rows:
        table.add_row(*(Text(visible(cell(value))) for value in row))
    return table


def _opening(scores: Assessed, positive: ClassLabel | None = None, rows: int = 0) -> str:
    what = "" if positive is None else f", detecting {quoted(positive)}"
    size = counted(rows or scores["rows_used"], "row")
    return f"{quoted(scores['target'])} ({scores['task']}{what}), from {size}"


def _set_aside(summary: Summary) -> Iterator[str]:
    by_reason: dict[str | None, list[str]] = {}
    for name, facts in summary["columns"].items():
        if not facts["used"]:
            by_reason.setdefault(facts["reason"], []).append(name)
    leaks = {row["column"] for row in summary["findings"] if row["kind"] == FindingKind.LEAK}
    for reason, names in sorted(by_reason.items(), key=lambda pair: leaks.isdisjoint(pair[1])):
        yield f"{listed(names, 6)}: {reason}"


def _join(join: JoinRow) -> str:
    return f"{join['name']} ({join['relation']}): {percent(join['match_rate'])} of rows matched"


def _leaderboard(summary: Summary, full: bool) -> list[RenderableType]:
    most = MOST_COMPARED if full or "learners" in summary["config"] else MOST_CANDIDATES
    rows = [
        (
            row["name"],
            row["score"],
            row["train_score"],
            f"{row['seconds']:.1f}",
            percent(row["weight"]) if row.get("weight") else "",
            ""
            if row.get("status", Status.OK) == Status.OK
            else f"{row['status']}: {row['reason']}",
        )
        for place, row in enumerate(summary["leaderboard"])
        if place < most or row.get("weight") or row.get("status") == Status.FAILED
    ]
    lines: list[RenderableType] = [
        _table(("", "validation", "training", "seconds", "weight", ""), rows)
    ]
    if gain := summary.get("blend_gain"):
        change = f"{'adds' if gain > 0 else 'costs'} {number(abs(gain))}"
        lines.append(Text(visible(f"The blend {change} against {summary['best_single']['name']}.")))
    if summary.get("features"):
        lines.append(Text(f"Automatic features that helped: {', '.join(summary['features'])}."))
    return lines


def _tuning(summary: Summary) -> list[str]:
    choices = tuning["choices"] if (tuning := summary.get("tuning")) else {}
    return [", ".join(f"{name} = {cell(value)}" for name, value in choices.items())] * bool(choices)


def _segments(summary: Summary) -> list[RenderableType]:
    def result(row: SegmentRow) -> str:
        if row["own_model"]:
            return "splitting helped" if row["helped"] else "splitting did not help"
        return f"uses the shared model: {row.get('reason', 'too small')}"

    rows = [
        (row["segment"], row["rows"], row["score"], row["shared_score"], result(row))
        for row in summary.get("segments", ())
    ]
    return [_table(("", "rows", "own", "shared", ""), rows)] if rows else []


def _score(facts: Assessed, source: str) -> list[RenderableType]:
    low, high = facts["interval"]
    baseline = f"; baseline {score(facts['baseline'])}" if facts["baseline"] is not None else ""
    own = Text(f"{metric_name(facts['metric'])} {score(facts['score'])}", "bold green")
    return [Text.assemble(own, f" (95%: {score(low)} to {score(high)}){baseline}; {source}")]


def _details(
    facts: Assessed, full: bool, threshold_rule: str | None = None
) -> list[RenderableType]:
    others = [
        f"{metric_name(name)} {score(value)}"
        for name, value in facts.get("metrics", {}).items()
        if name != facts["metric"]
    ]
    lines: list[RenderableType] = [Text(", ".join(others), "dim")] if others else []
    classes = facts.get("by_class") or ()
    if facts["threshold"] is not None:
        rule = f" ({threshold_rule})" if threshold_rule else ""
        lines.append(Text(f"At the threshold {facts['threshold']:.3g}{rule}:"))
    if not classes or (len(classes) > MOST_CLASSES and not full):
        return lines
    shown = classes if len(classes) <= MOST_CLASSES else ()
    given = [f"→ {shortened(str(row['label']), 8)}" for row in shown]
    rows = [
        (str(row["label"]), *counts[: len(shown)], row["precision"], row["recall"], row["f1"])
        for row, counts in zip(classes, facts["confusion"]["matrix"], strict=True)
    ]
    return [*lines, _table(("actual", *given, "precision", "recall", "F1"), rows)]


def _importance(summary: Summary, full: bool) -> list[RenderableType]:
    useful = [row for row in summary["importance"] if (row["importance"] or 0) > 0]
    rows = [
        (
            shortened(row["column"], NAME_WIDTH),
            "█" * max(1, round(BAR_WIDTH * row["importance"] / useful[0]["importance"])),
        )
        for row in useful[: 3 * MOST_COLUMNS if full else MOST_COLUMNS]
    ]
    return [_table((), rows)] if rows else []
