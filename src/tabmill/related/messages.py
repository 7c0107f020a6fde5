"""What the user is told about a join."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tabmill.core.errors import counted, listed, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.related.join import BuiltJoin
from tabmill.related.link import Link
from tabmill.related.summary import Relation
from tabmill.schema.cleaned import Repair

TIME_OPTION = (
    "To choose other dates, or none, give time={MAIN: ITS} or time=False in Related(...) or in the "
    "--config file."
)


def columns_behind(link: Link, join: BuiltJoin) -> dict[str, tuple[str, ...]]:
    roots = link.cleaned.reading.sources
    return {
        name: tuple(f"{link.name}.{roots[n][0]}" for n in (feature.column, feature.by) if n)
        for name, feature in zip(join.op.names, join.op.features, strict=True)
    }


def repairs_of(link: Link) -> list[Repair]:
    return [replace(r, column=f"{link.name}.{r.column}") for r in link.cleaned.repairs]


def findings_of(link: Link, answers: Sequence[str]) -> list[Finding]:
    name, key = quoted(link.name), next(iter(link.keys))
    findings = [Finding(FindingKind.JOIN, key, " ".join(_about_keys(link)))]
    if link.times:
        findings.append(
            Finding(FindingKind.JOIN_TIME, link.times.main, " ".join(_about_time(link)))
        )
    for column in answers:
        message = (
            f"{name} has a column {quoted(column)}, named like the target, so it was left out. "
            "If it is known before the outcome, rename it."
        )
        findings.append(Finding(FindingKind.LEAK, f"{link.name}.{column}", message))
    for finding in (*link.cells.notices, *link.cleaned.findings):
        where = finding.column and f"{link.name}.{finding.column}"
        findings.append(replace(finding, column=where, message=f"In {name}: {finding.message}"))
    return findings


def _about_keys(link: Link) -> Iterator[str]:
    rows = len(link.our_codes)
    yield (
        f"{quoted(link.name)} is joined on {listed(link.keys)} ({link.relation}): "
        f"{link.matched:,} of {rows:,} rows ({_share(link.matched, rows)}) have a match."
    )
    if keyless := link.their_keys.null_count():
        yield f"Left out for having no key: {counted(keyless, 'row')} of it."
    if link.relation is Relation.MANY_TO_MANY and not link.times:
        yield "Main rows that share a key get the same summary of its rows."


def _about_time(link: Link) -> Iterator[str]:
    assert link.times is not None
    name, ours, theirs = quoted(link.name), link.times.main, link.times.related
    if theirs is None:
        yield f"A date in {name} counts only if it is earlier than {quoted(ours)}."
    else:
        share = _share(link.count_with_history(ours, theirs), len(link.our_codes))
        yield (
            f"A row of {name} counts only if its {quoted(theirs)} is earlier than {quoted(ours)}; "
            f"{share} of the main rows have one."
        )
        if undated := link.cleaned.table[theirs].null_count():
            yield f"Left out for having no date: {counted(undated, 'row')} of it."
    yield TIME_OPTION


def _share(part: int, whole: int) -> str:
    """Rounded down, so that 100% means every row."""
    return f"{part * 1000 // whole / 10:g}%"
