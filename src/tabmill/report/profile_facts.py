"""Gathers the facts of a table's profile."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from threadpoolctl import threadpool_limits

from tabmill.core.duplicates import find_duplicates
from tabmill.core.parallel import each
from tabmill.facts.profile import ColumnProfile, ProfileFacts, RepairWithExamples
from tabmill.facts.values import plain
from tabmill.kinds import Kind
from tabmill.plan.table import Table
from tabmill.report.comparisons import against_file, against_target
from tabmill.report.distributions import distribution
from tabmill.report.problems import problems
from tabmill.report.relations import measure_associations, missing_values, principal_components
from tabmill.schema.clean import clean, require_column
from tabmill.schema.cleaned import Cleaned, ColumnRule
from tabmill.schema.redundancy import find_uninformative
from tabmill.schema.runtime.inputs import found_names
from tabmill.tables.cells import Cells


def profile_facts(
    cells: Cells, rules: Mapping[str, ColumnRule], target: str | None, against: Cells | None
) -> ProfileFacts:
    if target is not None:
        target = found_names(cells.frame.columns, [target]).get(target, target)
        require_column(cells, target)
    cleaned = clean(cells, rules)
    table, kinds = cleaned.table.select(cells.frame.columns), cleaned.kinds
    features = table.select(name for name in table if name != target)
    columns = _columns(table, cleaned, find_uninformative(features, kinds))
    varying = table.select(column["name"] for column in columns if _varies(column))
    features = varying.select(name for name in varying if name != target)
    # These matrices are small, and on a busy machine BLAS threads mostly wait for each other.
    with threadpool_limits(1, "blas"):
        associated, pca = (
            measure_associations(varying, kinds),
            principal_components(features, kinds),
        )
    facts: ProfileFacts = {
        "problems": [],
        "name": cells.name,
        "rows": table.height,
        "repeated_rows": _count_duplicates(table, columns),
        "columns": columns,
        "missing": missing_values(table),
        "associations": associated,
        "pca": pca,
        "target": None,
        "against": None,
    }
    if target is not None:
        facts["target"] = against_target(cells, target, rules.get(target), features, kinds)
    if against is not None:
        facts["against"] = against_file(cleaned, table, against, target)
    facts["problems"] = problems(facts, [*cells.notices, *cleaned.findings])
    return plain(facts)


def _columns(table: Table, cleaned: Cleaned, useless: Mapping[str, str]) -> list[ColumnProfile]:
    repairs: dict[str, list[RepairWithExamples]] = {}
    for repair in cleaned.repairs:
        repairs.setdefault(repair.column, []).append(plain(asdict(repair)))

    def described(name: str) -> ColumnProfile:
        return {
            "name": name,
            **distribution(table[name], cleaned.kinds[name]),
            "uninformative": useless.get(name),
            "repairs": repairs.get(name, []),
        }

    return each(described, list(table), table.height)


def _varies(column: ColumnProfile) -> bool:
    return column["kind"] != Kind.IDENTIFIER and column["distinct"] + bool(column["missing"]) > 1


def _count_duplicates(table: Table, columns: Sequence[ColumnProfile]) -> int:
    """Rows equal in every column to an earlier row."""
    if any(c["kind"] == Kind.IDENTIFIER and c["distinct"] == table.height for c in columns):
        return 0
    return int(find_duplicates(list(table.values())).sum()) if table else 0
