"""Takes the options and the members of an earlier model, for `--like`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import msgspec

from tabmill.core.errors import InputError, listed
from tabmill.core.findings import FindingKind
from tabmill.model.bundle import bundle_of
from tabmill.options import Options
from tabmill.schema.runtime.inputs import found_names
from tabmill.search.blueprint import MemberPlan
from tabmill.tables.cells import Cells
from tabmill.validation.metrics import METRICS

NOT_INHERITED = ("budget", "trials", "max_latency", "notes", "sheet", "header", "encoding")
"""These were for that search, or for that file."""

RIVALS = {"threshold": "cost", "cost": "threshold", "folds": "holdout", "holdout": "folds"}


@dataclass(frozen=True)
class Like:
    model_id: str
    config: Mapping[str, Any]
    searches: Sequence[Sequence[MemberPlan]]
    """The members for new entities and then, if they had a model of their own, for known ones."""

    used: Sequence[str]
    known: Sequence[str]
    """The columns that the model needed, and all that it was allowed."""

    source: Any = None

    def inherited(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The model's options, but for those that these ones exclude."""
        return {name: own for name, own in self.config.items() if RIVALS.get(name) not in given}

    def on(self, options: Options, cells: Cells) -> Options:
        """The options, with the table's new columns dropped, and none that it no longer has."""
        columns = cells.frame.columns
        if lacking := [name for name in self.used if name not in found_names(columns, self.used)]:
            raise InputError(
                f"{cells.name} lacks {listed(lacking)}, which the model of --like uses. "
                "Add that, or train without --like."
            )
        named = [*self.known, options.target, *options.keep, *options.protect]
        new = set(columns) - set(found_names(columns, list(dict.fromkeys(named))).values())
        dropped = [] if options.related else self.config.get("drop", [])
        gone = set(dropped) - set(found_names(columns, dropped))
        drop = [name for name in options.drop if name not in gone]
        drop += [name for name in columns if name in new and name not in drop]
        return msgspec.structs.replace(options, drop=tuple(drop))


def read_like(model: Any) -> Like:
    bundle = bundle_of(model, "--like")
    summary, saved = bundle.summary(), bundle.documents.get("members", "[]")
    searches = msgspec.json.decode(saved, type=list[list[MemberPlan]])
    if not searches or not all(searches):
        raise InputError(
            "The model of --like does not list its members: it is a forecaster, holds your own "
            "estimator or step, or was saved by tabmill 0.1.0. Train with the config that "
            "tabmill inspect --save-config writes."
        )
    config = {name: own for name, own in summary["config"].items() if name not in NOT_INHERITED}
    config |= {"task": summary["task"], "positive": summary["positive"]}
    config |= {"metric": summary["metric"]} if summary["metric"] in METRICS else {}
    leaks = {row["column"] for row in summary["findings"] if row["kind"] == FindingKind.LEAK}
    columns = summary["columns"]
    return Like(
        bundle.model_id,
        config,
        searches,
        [name for name, own in columns.items() if own["used"]],
        [name for name, own in columns.items() if own["used"] or name not in leaks],
        model if isinstance(model, str | PathLike) else None,
    )
