"""Serves entities that training saw with a model of their own, and new ones with another."""

from dataclasses import replace

import numpy as np

from tabmill.audit.entities import Basis, Entities
from tabmill.audit.leaks import as_argument
from tabmill.display import number
from tabmill.findings import Finding
from tabmill.kinds import Kind
from tabmill.plan.ops.checksums import Recognise, row_checksums
from tabmill.plan.ops.numeric import Interpolate
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.scoring.tree import Route
from tabmill.search.calibration import scaled_by
from tabmill.search.ledger import losses
from tabmill.search.outcome import Outcome
from tabmill.search.run import Searched
from tabmill.search.shape import Shape
from tabmill.steps.training import Training

SIGMAS = 1.5
"""The audit has already shown that the entities matter, so less proof than usual will do."""

RECOGNISED = "seen in training"


def with_key_as_levels(training: Training, entities: Entities) -> Training:
    """As an identifier, a key reaches the learners only as pseudonyms."""
    key = _plain_key(training, entities)
    return replace(training, kinds={**training.kinds, **dict.fromkeys(key, Kind.IDENTIFIER)})


def for_new(training: Training, entities: Entities) -> Training | None:
    """Without the key, unless that leaves nothing."""
    key = _plain_key(training, entities)
    table = training.table.select(name for name in training.table if name not in key)
    return replace(training, table=table) if table else None


def for_known(training: Training, entities: Entities) -> Training:
    return replace(with_key_as_levels(training, entities), groups=None)


def _plain_key(training: Training, entities: Entities) -> tuple[str, ...]:
    """The key, unless its words can say something of a new entity too."""
    if entities.basis is not Basis.KEY:
        return ()
    shape = Shape.of(replace(training, table=training.table.select(entities.columns)))
    return () if shape.wordy else entities.columns


def is_harder(new: Searched, known: Searched) -> bool:
    """Whether the loss on new entities is higher beyond chance, which entities share."""
    groups = new.race.bench.training.groups
    assert groups is not None
    means, pulls = [], []
    for searched in (new, known):
        ledger = searched.race.ledger
        own = losses(ledger.loss, ledger.target, searched.assembly.predicted)
        shares = ledger.weights / ledger.weights.sum()
        means.append(own @ shares)
        pulls.append(np.bincount(groups[ledger.rows], (own - means[-1]) * shares, groups.max() + 1))
    return bool(means[0] - means[1] > SIGMAS * np.linalg.norm(pulls[0] - pulls[1]))


def routed(new: Outcome, known: Outcome, entities: Entities, table: Table) -> Outcome:
    """`new`, but with `known`'s model and narrower bounds for the entities of `table`."""
    columns = [table[name] for name in entities.columns]
    seen = row_checksums(columns)
    if entities.basis is Basis.KEY:
        seen = seen[columns[0].is_not_null().to_numpy()]
    op = Recognise(entities.columns, (RECOGNISED,), np.unique(seen))
    plan = Plan(entities.columns, (op,), op.outputs)
    scorer = replace(new.scorer, tree=Route(plan, (new.scorer.tree, known.scorer.tree)))
    if scorer.spread is not None:
        sizes = [np.abs(each.judged.target - each.judged.predicted[:, 0]) for each in (new, known)]
        wide, narrow = (np.quantile(own, 0.9) for own in sizes)
        factor = Interpolate(RECOGNISED, np.arange(2.0), np.array([1, narrow / (wide or 1)]))
        scorer = replace(scorer, spread=scaled_by(scorer.spread, replace(plan, ops=(op, factor))))
    return replace(new, scorer=scorer)


def entities_finding(entities: Entities, metric: str, new: float, known: float | None) -> Finding:
    message = f"Rows that {entities.alike} belong together, so the score is for {entities.new}"
    if known is not None:
        message += f" ({metric} {number(new, 3)}). For the others it is {number(known, 3)}"
    name = entities.columns[0] if entities.basis in (Basis.KEY, Basis.CONSTANTS) else None
    cure = f" If you expect no new ones, pass --keep {as_argument(name)}." if name else ""
    return Finding("repeats", name, f"{message}.{cure}")
