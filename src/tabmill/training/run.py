"""The order of the main job's stages."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from tabmill.audit import verdicts
from tabmill.audit.drift import build_reference
from tabmill.audit.formulas import check_few_columns
from tabmill.core import clock
from tabmill.core.cluster import Cluster, connected
from tabmill.core.errors import warn
from tabmill.core.findings import Finding, FindingKind
from tabmill.core.parallel import limited_to, thread_count
from tabmill.kinds import CATEGORICAL, Kind
from tabmill.model import Model
from tabmill.model.bundle import Bundle, as_json
from tabmill.options import Options
from tabmill.plan.levels import tally
from tabmill.plan.table import Table
from tabmill.related.runtime.table import narrow_sides
from tabmill.report.model_facts import model_facts
from tabmill.schema.cleaned import Repair
from tabmill.schema.privacy import are_keys, hold_contacts, without_private_levels
from tabmill.scoring.codec import with_equal_parts_shared
from tabmill.scoring.scorer import Scorer
from tabmill.search.pool import threads, workers
from tabmill.search.result import TrainingResult
from tabmill.tables.write import write
from tabmill.training.checkpoints import Checkpoints
from tabmill.training.checks import check_against_task, check_before_reading, foreign_parts
from tabmill.training.columns import LEAK
from tabmill.training.document import document_of
from tabmill.training.fairness import audit_fairness
from tabmill.training.range_check import add_range_check
from tabmill.training.reading import Source, read_source
from tabmill.training.summary import summary_of
from tabmill.training.tabular import TableFit, fit_table
from tabmill.training.validated import score_spread, validation_table
from tabmill.validation.own_metric import chosen_metric

FINDINGS_FIRST = (
    FindingKind.LEAK,
    FindingKind.BASELINE,
    FindingKind.DELIVERY,
    FindingKind.SUBGROUP,
    FindingKind.TOTALS,
    FindingKind.BUDGET,
    FindingKind.MEMORY,
    FindingKind.SAMPLE,
    FindingKind.DRIFT,
    FindingKind.PROTECTED,
)
FREE_IMPORT_SECONDS = 0.5
"""Whatever longer the libraries take to import comes out of the budget."""

FULL_EFFORT_SECONDS = 20.0
"""Under a shorter budget, the report's evidence is measured on fewer rows."""


class Trained(NamedTuple):
    model: Model
    repairs: list[Repair]
    findings: list[Finding]
    """These two hold example cells, which the model does not keep."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended the search. `model` is the best so far."""

    def __init__(self, model: Model) -> None:
        super().__init__("The search was interrupted; the best model so far is in .model.")
        self.model = model


def run(
    data: Any,
    options: Options,
    progress: Callable[[str], None] = lambda _: None,
    called: float = math.inf,
) -> Trained:
    """`called` is when the user asked, by `clock.now`, before any import."""
    importing = max(clock.now() - called - FREE_IMPORT_SECONDS, 0)
    check_before_reading(data, options)
    if foreign := foreign_parts(options):
        message = f"This model will work in memory but cannot be saved: it holds your own {foreign}"
        warn(Finding(FindingKind.UNSAVABLE, None, f"{message}."))
    # Jobs run side by side, so each gets one BLAS thread. That also makes results repeatable.
    native = {"blas": 1, "openmp": options.threads}
    with (
        connected(options.scheduler) as cluster,
        limited_to(options.threads),
        threadpool_limits(native),
    ):
        progress("Reading")
        source = read_source(data, options)
        source = replace(source, options=check_against_task(source))
        started = clock.now()
        budget = options.budget or math.inf
        deadline = started + budget - min(importing, budget / 3)
        checkpoints = Checkpoints(source) if options.output and not options.horizon else None
        fit = _fit(source, deadline, cluster, checkpoints, progress)
        progress("Measuring what the model depends on")
        trained = _finished(source, fit, started, deadline)
    if fit.interrupted:
        raise Interrupted(trained.model)
    if options.output is not None:
        trained.model.save(options.output)
    if options.report is not None:
        trained.model.report(options.report)
    if options.validation_output and (table := trained.model.validation_predictions) is not None:
        write(table, options.validation_output)
    if checkpoints:
        checkpoints.finish()
    return trained


def _fit(
    source: Source,
    deadline: float,
    cluster: Cluster | None,
    checkpoints: Checkpoints | None,
    progress: Callable[[str], None],
) -> TableFit:
    options = source.options
    metric = chosen_metric(source.target.task, options.metric)
    if options.horizon is None:
        pool = workers(cluster) if cluster else threads(thread_count())
        pool = checkpoints.around(pool) if checkpoints else pool
        return fit_table(source, metric, deadline, pool, cluster, progress)
    from tabmill.training.forecast import fit_history

    return fit_history(source, deadline, progress)


def _finished(source: Source, fit: TableFit, started: float, deadline: float) -> Trained:
    options, result = source.options, fit.result
    scorer = _pruned(result, source)
    unnamed = dict.fromkeys(_keys(source, fit), Kind.IDENTIFIER)
    result = replace(result, scorer=scorer, kinds=result.kinds | unnamed)
    effort = min(1.0, (options.budget or math.inf) / FULL_EFFORT_SECONDS)
    spread = score_spread(result)
    facts = model_facts(result, effort=effort, deadline=deadline)
    leaks = [name for name, why in fit.set_aside.items() if why == LEAK]
    fairness = audit_fairness(source, result, facts.importance, {*leaks, *unnamed})
    metric = result.metric
    findings = [
        *fairness.findings,
        *fit.findings,
        *result.findings,
        *source.cleaned.findings,
        *verdicts.check_overfitting(metric, result.score, result.train_score, result.baseline),
        *verdicts.check_totals(metric, result.judged.target, result.judged.predicted),
    ]
    if (
        not any(finding.kind == FindingKind.LEAK for finding in findings)
        and options.horizon is None
    ):
        findings += check_few_columns(
            result.score_sheet["metrics"], facts.importance, fit.always_new
        )
    order = {kind: place for place, kind in enumerate(FINDINGS_FIRST)}
    findings.sort(key=lambda finding: order.get(finding.kind, len(order)))
    summary = summary_of(source, result, fit.set_aside, findings, facts.importance, fairness)

    monitored = _monitored(source, fit, scorer.reading.outputs)
    usual = build_reference(
        monitored, {name: source.cleaned.kinds[name] for name in monitored} | unnamed
    )
    if options.horizon is None:
        # A number that counts time or rows is meant to move on.
        moving = [
            name for name in scorer.reading.outputs if name not in monitored or name in unnamed
        ]
        reading = add_range_check(scorer.reading, fit.table, source.cleaned.kinds, moving)
        scorer = replace(scorer, reading=reading)
    documents = {"facts": as_json(facts)}
    if result.members and bool(options.recipe) == ("recipe" in summary["config"]):
        documents["members"] = as_json(result.members)
    evidence = (*documents.values(), as_json(summary["config"]))
    summary["document"] = document_of(source.provenance, options, *evidence)
    summary["seconds"] = round(clock.now() - started, 2)
    model = Model(Bundle(scorer, usual, {"summary": as_json(summary), **documents}, spread))
    model.validation_predictions, model.own_metric = (
        validation_table(source, result),
        metric if metric.is_own else None,
    )
    return Trained(model, source.cleaned.repairs, findings)


def _pruned(result: TrainingResult, source: Source) -> Scorer:
    """The scorer with only the reading, and the side data, that its tree needs."""
    scorer = replace(result.scorer, tree=with_equal_parts_shared(result.scorer.tree))
    kinds = source.cleaned.kinds
    typed = {name: kinds[name].value for name in source.cells.frame.columns if name in kinds}
    if source.options.horizon is not None:
        return replace(scorer, kinds=typed)
    reading, sides = scorer.reading.pruned(scorer.runner.program.inputs), source.sides
    if sides:
        sides, reading = narrow_sides(sides, reading)
    table, routes_by = source.cleaned.table, source.options.segment
    table = table.select(name for name in table if name != routes_by)
    reading = without_private_levels(reading, table, portable=source.options.portable)
    return replace(scorer, reading=reading, sides=tuple(sides), kinds=typed)


def _keys(source: Source, fit: TableFit) -> list[str]:
    """The columns of which neither the report nor the reference may name a value."""
    table, kinds = (
        fit.table if source.options.horizon else source.cleaned.table,
        source.cleaned.kinds,
    )
    found = [name for name in fit.always_new if kinds[name] is not Kind.DATE]
    levelled = [name for name in table if kinds.get(name) in CATEGORICAL]
    levels = {name: tally(table[name]).levels for name in levelled}
    return found + [
        name
        for name, own in levels.items()
        if are_keys(own, table.height) or hold_contacts(own).any()
    ]


def _monitored(source: Source, fit: TableFit, used: tuple[str, ...]) -> Table:
    """The columns whose drift would be news: time always moves on, and groups are always new."""
    table = fit.table
    if source.options.horizon is not None:
        return table.select(())
    expected = (source.options.time, source.options.group, *fit.always_new)
    return table.select(name for name in used if name in table and name not in expected)
