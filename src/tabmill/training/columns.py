"""Decides which columns are features, and which rows must share a fold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tabmill.audit.leaks import check_identifier_order, judge_leaks
from tabmill.audit.repeats import find_repeats, merge_ties
from tabmill.audit.timing import time_columns
from tabmill.core.errors import InputError, listed, quoted
from tabmill.core.findings import Finding, FindingKind
from tabmill.kinds import SENTINEL_INFIX, Kind
from tabmill.recipe import Recipe
from tabmill.recipe.entries import mentions
from tabmill.schema.redundancy import find_uninformative
from tabmill.search.quick_score import quick_score
from tabmill.steps.machinery.training import Training
from tabmill.training.constraints import SCORECARD
from tabmill.training.reading import Source
from tabmill.training.structure import Structure, StructureFinder

LEAK = "leak: it gives the answer away"


class ColumnAudit(NamedTuple):
    structure: Structure
    """Its table has the features and any key, and nothing else."""

    set_aside: dict[str, str]
    findings: list[Finding]


def audit_columns(source: Source, rows: Training) -> ColumnAudit:
    """Leaks go first, since beside one no entity or date would seem to matter."""
    training, aside, identifiers = _features(source, rows)
    table, kinds, target = rows.table, training.kinds, rows.target
    assert target is not None
    compared = [name for name in training.table if kinds[name] is not Kind.IDENTIFIER]
    groups, repeated = merge_ties(find_repeats(table, kinds, compared, target), training.groups)
    training = replace(training, groups=groups)
    keys = table.select(f.column for f in repeated if f.column in identifiers and f.column)
    survey = StructureFinder(source, training, keys)
    apart = survey.with_fixing_ties()[0]

    def score_of(names: Sequence[str], one_class: int | None) -> float:
        return quick_score(replace(apart, table=table.select(names)), one_class)

    leaks, findings = judge_leaks(
        apart, score_of, source.roots, source.options.keep, _clocks(source, apart)
    )
    if leaks:
        training = replace(
            training, table=table.select(n for n in training.table if n not in leaks)
        )
        survey = StructureFinder(source, training, keys)
    structure = survey.structure()
    findings += structure.findings + ([] if structure.entities else repeated)
    identifiers = [name for name in identifiers if name not in structure.training.table]
    if identifiers:
        message = f"Identifiers are not features: {listed(identifiers)}. --keep overrides that."
        findings.append(Finding(FindingKind.IDENTIFIER, identifiers[0], message))
        if structure.time is None:
            findings += check_identifier_order(
                table.select(identifiers), target, source.target.task
            )
    return ColumnAudit(structure, aside | dict.fromkeys(leaks, LEAK), findings)


def _clocks(source: Source, training: Training) -> set[str | None]:
    """The columns that tell a quantity only because it has a trend."""
    dates = time_columns(training.table, training.kinds) if training.has_numeric_target else ()
    return {source.options.time, *(name for name, _ in dates)}


def _features(source: Source, training: Training) -> tuple[Training, dict[str, str], list[str]]:
    """The rows with only their features; why each other column is none; the identifiers."""
    options, table = source.options, training.table
    aside = withheld_columns(source)
    kinds = {
        name: Kind.CODE if kind is Kind.IDENTIFIER and name in options.keep else kind
        for name, kind in training.kinds.items()
    }
    useless = find_uninformative(table.select(name for name in table if name not in aside), kinds)
    aside |= {name: why for name, why in useless.items() if not _asked_for(name, source)}
    features = [name for name in table if name not in aside]
    if not features:
        reasons = "; ".join(f"{quoted(name)}: {why}" for name, why in list(aside.items())[:5])
        raise InputError(
            f"{source.cells.name} has no usable column to predict {quoted(options.target)} from "
            f"({reasons}). If the features are in another table, join it with "
            "--related FILE:KEY=KEY."
        )
    identifiers = [name for name in useless if kinds[name] is Kind.IDENTIFIER and name in aside]
    return replace(training, table=table.select(features), kinds=kinds), aside, identifiers


def withheld_columns(source: Source) -> dict[str, str]:
    """The cleaned columns that the options keep from the model, and why."""
    options = source.options
    why = dict.fromkeys(options.drop, "dropped with --drop")
    if options.like:
        new = set(options.drop) - {*options.like.known, *options.like.config.get("drop", ())}
        why |= dict.fromkeys(new, "not a feature of the model of --like")
    why |= dict.fromkeys(options.protect, "protected with --protect")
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
    # On a scorecard, a sentinel has its own bin even if another column has it in the same rows.
    if SCORECARD in options.learners and SENTINEL_INFIX in name and source.roots(name) != (name,):
        return True
    return name in options.keep or name == options.segment or in_recipe(name, options.recipe)


def in_recipe(name: str, recipe: Recipe | None) -> bool:
    return recipe is not None and mentions(recipe, name)
