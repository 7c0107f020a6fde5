"""Says what `--portable` changed about the columns."""

from collections.abc import Sequence

from tabmill.core.errors import listed
from tabmill.core.findings import Finding, FindingKind
from tabmill.kinds import STRINGS
from tabmill.plan.levels import tally
from tabmill.schema.privacy import are_keys, nameable_levels
from tabmill.search.shape import TableShape
from tabmill.steps.machinery.training import Training

UNREAD = "An export reads no words or numbers within a text, so only whole cells count in {}."
NAMED = "The model and its exports name the values of {}. To prevent that, drop them."
BARRED = "An export may not name the values of {}, so they are not used."


def portable_findings(training: Training, key: Sequence[str]) -> list[Finding]:
    """`key` is that of the entities, if they have one."""
    table, shape = training.table, TableShape.of(training)
    unread = list(dict.fromkeys([*shape.wordy, *shape.tags, *shape.numbered]))
    strings = [name for name in table if training.kind(name) in STRINGS and name not in key]
    keys = [*key, *(name for name in strings if are_keys(tally(table[name]).levels, table.height))]
    named = [name for name in keys if len(nameable_levels(table[name]))]
    barred = [name for name in keys if name not in named]
    said = [(unread, UNREAD), (named, NAMED), (barred, BARRED)]
    return [
        Finding(FindingKind.PORTABLE, own[0], text.format(listed(own))) for own, text in said if own
    ]
