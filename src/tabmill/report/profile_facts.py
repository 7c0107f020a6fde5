"""Gathers the facts of a table's profile."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from tabmill.cleaning.clean import clean, require_column
from tabmill.cleaning.cleaned import Cleaned, ColumnRule
from tabmill.cleaning.redundancy import uninformative
from tabmill.kinds import Kind
from tabmill.parallel import each
from tabmill.plan.table import Table
from tabmill.report.comparisons import against_file, against_target
from tabmill.report.distributions import distribution
from tabmill.report.problems import problems
from tabmill.report.relations import associations, missing_values, principal_components
from tabmill.report.wording import plain
from tabmill.scoring.inputs import found_names
from tabmill.tables.cells import Cells


def profile_facts(
    cells: Cells, rules: Mapping[str, ColumnRule], target: str | None, against: Cells | None
) -> dict[str, Any]:
    if target is not None:
        target = found_names(cells.frame.columns, [target]).get(target, target)
        require_column(cells, target)
    cleaned = clean(cells, rules)
    table, kinds = cleaned.table.select(cells.frame.columns), cleaned.kinds
    features = table.select(name for name in table if name != target)
    columns = _columns(table, cleaned, uninformative(features, kinds))
    varying = table.select(column["name"] for column in columns if _varies(column))
    features = varying.select(name for name in varying if name != target)
    facts: dict[str, Any] = {
        "name": cells.name,
        "rows": table.height,
        "repeated_rows": _repeats(table, kinds),
        "columns": columns,
        "missing": missing_values(table),
        "associations": associations(varying, kinds),
        "pca": principal_components(features, kinds),
        "target": None,
        "against": None,
    }
    if target is not None:
        facts["target"] = against_target(cells, target, rules.get(target), features, kinds)
    if against is not None:
        facts["against"] = against_file(cleaned, table, against, target)
    return plain({"problems": problems(facts, [*cells.notices, *cleaned.findings])} | facts)


def _columns(table: Table, cleaned: Cleaned, useless: Mapping[str, str]) -> list[dict[str, Any]]:
    repairs: dict[str, list[dict[str, Any]]] = {}
    for repair in cleaned.repairs:
        repairs.setdefault(repair.column, []).append(asdict(repair))

    def described(name: str) -> dict[str, Any]:
        return {
            "name": name,
            **distribution(table[name], cleaned.kinds[name]),
            "uninformative": useless.get(name),
            "repairs": repairs.get(name, []),
        }

    return each(described, list(table), table.height)


def _varies(column: Mapping[str, Any]) -> bool:
    return column["kind"] != Kind.IDENTIFIER and column["distinct"] + bool(column["missing"]) > 1


def _repeats(table: Table, kinds: Mapping[str, Kind]) -> int:
    """Rows equal in every column to an earlier row."""
    keys = (table[name] for name in table if kinds[name] is Kind.IDENTIFIER)
    if not table or any(key.n_unique() == table.height for key in keys):
        return 0
    frame = table.numbered()
    # Hashes find the few candidates quickly; comparing those in full keeps the count exact.
    candidates = frame.filter(frame.hash_rows().is_duplicated())
    return candidates.height - candidates.n_unique()
