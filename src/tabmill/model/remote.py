"""Scores a stream of batches on a cluster's workers."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl

from tabmill.core.cluster import connected
from tabmill.core.parallel import limited_to
from tabmill.model.output import Extras, output_frame
from tabmill.model.session import Session, score_with_plan
from tabmill.plan.context import Note
from tabmill.plan.plan import Plan
from tabmill.plan.table import Table
from tabmill.scoring.scorer import Scorer
from tabmill.tables.cells import Cells


class _ScoringJob(NamedTuple):
    scorer: Scorer
    sides: Mapping[str, Any]
    extras: Extras


def frames_from_cluster(
    session: Session, data: Any, scheduler: str, extras: Extras
) -> Iterator[pl.DataFrame]:
    """The pieces of `predict_tables`, scored by a cluster's workers.

    Files are read here, so workers need no shared disk and rows keep their numbers.
    """
    job = _ScoringJob(session.scorer, session.sides, extras)
    with connected(scheduler) as cluster:
        assert cluster is not None
        batches = map(session.styled, session.stream(data))
        for (cells, _), (added, table, notes) in cluster.mapped(job, _score, batches):
            session.observe(cells, table, notes)
            yield cells.as_stored().hstack(added)


def _score(
    job: _ScoringJob, styled: tuple[Cells, Plan]
) -> tuple[list[pl.Series], Table, list[Note]]:
    with limited_to(1):
        batch = score_with_plan(*styled, job.scorer, job.sides)
        frame = output_frame(job.scorer, batch, job.extras)
    return frame.get_columns()[batch.cells.frame.width :], batch.table, batch.notes
