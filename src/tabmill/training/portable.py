"""Says what `--portable` changed about the columns."""

from tabmill.core.errors import listed
from tabmill.core.findings import Finding, FindingKind
from tabmill.kinds import STRINGS
from tabmill.plan.levels import tally
from tabmill.schema.privacy import are_keys, nameable_levels
from tabmill.search.shape import TableShape
from tabmill.steps.machinery.training import Training


def portable_findings(training: Training) -> list[Finding]:
    table, shape = training.table, TableShape.of(training)
    unread = list(dict.fromkeys([*shape.wordy, *shape.tags, *shape.numbered]))
    keys = [
        name
        for name in table
        if training.kind(name) in STRINGS and are_keys(tally(table[name]).levels, table.height)
    ]
    named = [name for name in keys if len(nameable_levels(table[name]))]
    barred = [name for name in keys if name not in named]
    said = [
        (
            unread,
            "An export reads no words or numbers within a text, so {} counts only as a whole.",
        ),
        (named, "The model and its exports name the codes in {}. To prevent that, drop them."),
        (barred, "An export may not name the values of {}, so they are not used."),
    ]
    return [
        Finding(FindingKind.PORTABLE, own[0], text.format(listed(own))) for own, text in said if own
    ]
