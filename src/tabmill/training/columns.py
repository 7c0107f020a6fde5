"""Decides which columns are features, and which rows must share a fold."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tabmill.audit.leaks import judge_leaks, solo_scores, telling_identifiers
from tabmill.audit.repeats import kin
from tabmill.cleaning.redundancy import uninformative
from tabmill.errors import InputError, listed, quoted
from tabmill.findings import Finding
from tabmill.kinds import Kind
from tabmill.recipe import step_key
from tabmill.search.quick import quick_score
from tabmill.steps.training import Training
from tabmill.training.reading import Source


class Selection(NamedTuple):
    training: Training
    """With the features and nothing else, and with groups that keep repeats together."""

    set_aside: dict[str, str]
    findings: list[Finding]


def choose_columns(source: Source, training: Training) -> Selection:
    options, table = source.options, training.table
    assert training.target is not None
    aside = withheld(source)
    kinds = {
        name: Kind.CODE if kind is Kind.IDENTIFIER and name in options.keep else kind
        for name, kind in training.kinds.items()
    }
    useless = uninformative(table.select(name for name in table if name not in aside), kinds)
    aside |= {name: why for name, why in useless.items() if not _asked_for(name, source)}
    features = [name for name in table if name not in aside]
    if not features:
        reasons = "; ".join(f"{quoted(name)}: {why}" for name, why in list(aside.items())[:5])
        raise InputError(
            f"{source.cells.name} has no usable column to predict {quoted(options.target)} from "
            f"({reasons}). If the features are in another table, join it with "
            "--related FILE:KEY=KEY."
        )
    compared = [name for name in features if kinds[name] is not Kind.IDENTIFIER]
    groups, findings = kin(table, kinds, compared, training.target, training.groups)
    identifiers = [name for name in useless if kinds[name] is Kind.IDENTIFIER]
    if identifiers:
        message = f"Identifiers are not features: {listed(identifiers)}. --keep overrides that."
        findings.append(Finding("identifier", identifiers[0], message))
        if options.time is None:
            task = source.target.task
            findings += telling_identifiers(table.select(identifiers), training.target, task)
    training = replace(training, table=table.select(features), kinds=kinds, groups=groups)
    return Selection(training, aside, findings)


def without_leaks(source: Source, choice: Selection) -> Selection:
    training, task = choice.training, source.target.task
    assert training.target is not None
    scores = solo_scores(training.table, training.kinds, training.target, task, training.groups)

    def score_of(names: Sequence[str]) -> float:
        return quick_score(replace(training, table=training.table.select(names)))

    leaks, findings = judge_leaks(scores, training.target, task, score_of, source.options.keep)
    roots = {root for name in leaks for root in source.roots(name)}
    gone = [name for name in training.table if not roots.isdisjoint(source.roots(name))]
    table = training.table.select(name for name in training.table if name not in gone)
    aside = choice.set_aside | dict.fromkeys(gone, "leak: it gives the answer away")
    return Selection(replace(training, table=table), aside, findings + choice.findings)


def withheld(source: Source) -> dict[str, str]:
    """The cleaned columns that the options keep from the model, and why."""
    options = source.options
    why = dict.fromkeys(options.drop, "dropped with --drop")
    for role in ("weight", "group"):
        if (name := getattr(options, role)) and name not in options.keep:
            why[name] = f"the --{role} column"
    return {
        name: why[root]
        for name in source.cleaned.table
        for root in source.roots(name)
        if root in why
    }


def _asked_for(name: str, source: Source) -> bool:
    options = source.options
    if name in options.keep or name == options.segment:
        return True
    return options.recipe is not None and bool(
        re.search(rf"(?<!\w){re.escape(name)}(?!\w)", repr(step_key(options.recipe)))
    )
