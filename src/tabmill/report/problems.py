"""What is wrong with a table, the gravest first."""

import math
from collections.abc import Iterator, Mapping, Sequence

from tabmill.core.display import first_few, number, percent
from tabmill.core.errors import counted, listed, quoted
from tabmill.core.findings import Finding, FindingData, FindingKind
from tabmill.facts.profile import (
    AgainstFile,
    AgainstTarget,
    Associations,
    ColumnProfile,
    ProfileFacts,
)
from tabmill.report.wording import metric_name
from tabmill.schema.runtime.parse import RepairKind

MUCH_MISSING = 0.2
STRONG_SKEW = 3
RARE_CLASS = 0.2
"""A class is rare below this part of an equal share."""

MOST_OF_A_KIND = 5
LOST_CELLS = {
    RepairKind.UNREADABLE: (FindingKind.UNREADABLE, "Unreadable, so taken as missing"),
    RepairKind.INFINITE: (FindingKind.INFINITE, "Infinite, so taken as missing"),
}


def problems(facts: ProfileFacts, found_in_reading: Sequence[Finding]) -> list[FindingData]:
    findings = [
        *(_of_target(facts["target"], facts["rows"]) if facts["target"] else ()),
        *(_of_other_file(facts["against"]) if facts["against"] else ()),
        *found_in_reading,
        *_of_rows(facts),
        *_of_columns(facts["columns"]),
        *(_of_pairs(facts["associations"]) if facts["associations"] else ()),
    ]
    return [finding.as_data() | {"message": str(finding)} for finding in findings]


def _of_target(target: AgainstTarget, rows: int) -> Iterator[Finding]:
    name, scores = target["name"], {row["column"]: row["score"] for row in target["columns"]}
    for column in target["leaks"]:
        yield Finding(
            FindingKind.LEAK,
            column,
            f"{quoted(column)} alone predicts {quoted(name)} almost perfectly "
            f"({metric_name(target['measure'])} {scores[column]:.3f}). It is a leak unless it is "
            "known before the outcome.",
        )
    if unlabelled := rows - target["rows"]:
        message = (
            f"The target {quoted(name)} is blank or unreadable in {counted(unlabelled, 'row')}."
        )
        yield Finding(FindingKind.TARGET, name, message)
    classes = target.get("classes", ())
    if classes and classes[-1]["share"] < RARE_CLASS / len(classes):
        rarest = classes[-1]
        yield Finding(
            FindingKind.IMBALANCE,
            name,
            f"The classes of {quoted(name)} are unbalanced: {quoted(rarest['label'])} has only "
            f"{counted(rarest['rows'], 'row')} ({percent(rarest['share'])}), so accuracy would "
            "flatter a model.",
        )


def _of_other_file(against: AgainstFile) -> Iterator[Finding]:
    if absent := against["absent_columns"]:
        yield Finding(FindingKind.DRIFT, absent[0], f"{against['name']} lacks {listed(absent)}.")
    for shift in against["shifted"][:MOST_OF_A_KIND]:
        message = f"{quoted(shift['column'])} shifted in {against['name']}: {shift['description']}."
        yield Finding(FindingKind.DRIFT, shift["column"], message, tuple(shift["examples"]))
    if rest := [shift["column"] for shift in against["shifted"][MOST_OF_A_KIND:]]:
        yield Finding(FindingKind.DRIFT, rest[0], f"Also shifted: {listed(rest)}.")


def _of_rows(facts: ProfileFacts) -> Iterator[Finding]:
    if repeats := facts["repeated_rows"]:
        share = percent(repeats / facts["rows"])
        message = f"Exact repeats of an earlier row: {repeats:,} ({share})."
        possible_rows = math.prod(max(column["distinct"], 1) for column in facts["columns"])
        if possible_rows * repeats < facts["rows"] ** 2:
            message += " With so few different values, chance may explain them."
        yield Finding(FindingKind.REPEATS, None, message)


def _of_columns(columns: Sequence[ColumnProfile]) -> Iterator[Finding]:
    useful = [column for column in columns if not column["uninformative"]]
    for repaired, (kind, heading) in LOST_CELLS.items():
        lost = {
            column["name"]: counted(repair["count"], "cell")
            for column in columns
            for repair in column["repairs"]
            if repair["kind"] == repaired
        }
        yield from _together(kind, heading, lost)
    by_gaps = sorted(useful, key=lambda column: -column["missing"])
    yield from _together(
        FindingKind.MISSING,
        "Often missing",
        {
            c["name"]: percent(c["missing_share"])
            for c in by_gaps
            if c["missing_share"] >= MUCH_MISSING
        },
    )
    yield from _together(
        FindingKind.UNINFORMATIVE,
        "Of no use to a model",
        {c["name"]: c["uninformative"] for c in columns if c["uninformative"]},
    )
    yield from _together(
        FindingKind.SKEW,
        "Strongly skewed",
        {
            c["name"]: f"skew {c['skew']:.1f}, from {number(c['min'])} to {number(c['max'])}"
            for c in sorted(useful, key=lambda column: -abs(column.get("skew") or 0))
            if "histogram" in c and abs(c.get("skew") or 0) >= STRONG_SKEW
        },
    )
    yield from _together(
        FindingKind.OUTLIERS,
        "Values very far from all others",
        {
            c["name"]: f"{far:,}"
            for c in useful
            if "histogram" in c and (far := c["histogram"]["not_drawn"])
        },
    )


def _together(kind: FindingKind, heading: str, details: Mapping[str, str]) -> Iterator[Finding]:
    """One finding for all the columns that share a problem."""
    if details:
        named = [f"{quoted(name)} ({detail})" for name, detail in details.items()]
        message = f"{heading}: {first_few(named[:MOST_OF_A_KIND], len(named))}."
        yield Finding(kind, next(iter(details)), message)


def _of_pairs(associations: Associations) -> Iterator[Finding]:
    if pairs := associations["pairs"]:
        named = [
            f"{' with '.join(map(quoted, pair['columns']))} ({pair['value']:.2f})" for pair in pairs
        ]
        shown = first_few(named[:MOST_OF_A_KIND], associations["strong_pairs"])
        message = f"Nearly the same information: {shown}."
        yield Finding(FindingKind.ASSOCIATION, pairs[0]["columns"][0], message)
