"""Chooses the writer by a file's ending, and checks what it made."""

from dataclasses import dataclass
from pathlib import Path

from tabmill.audit.drift import Reference
from tabmill.core.errors import InputError, import_extra, quoted
from tabmill.export.check import TABLE, Check
from tabmill.export.lowering import lower
from tabmill.export.program import Exported
from tabmill.scoring.scorer import Scorer

DEFAULT_DIALECT, DEFAULT_SOURCE = "postgres", "source"


@dataclass
class Exporter:
    scorer: Scorer
    reference: Reference
    model_id: str

    def content(self, path: Path, dialect: str | None, source: str | None) -> bytes:
        ending = path.suffix.lower()
        if ending not in (".sql", ".onnx", ".xlsx"):
            raise InputError(
                f"Cannot export to {quoted(path.name)}. End its name with .sql, .onnx or .xlsx."
            )
        if ending == ".sql":
            table = DEFAULT_SOURCE if source is None else source
            return self._sql(dialect or DEFAULT_DIALECT, table)
        if (dialect, source) != (None, None):
            raise InputError("--dialect and --source are for a .sql file. Leave them out.")
        return self._onnx() if ending == ".onnx" else self._workbook()

    def _lowered(self) -> Exported:
        exported = lower(self.scorer)
        exported.title += f" Exported from the tabmill model {self.model_id}."
        return exported

    def _sql(self, name: str, source: str) -> bytes:
        import_extra("sqlglot", "export")
        from tabmill.export.sql import Query
        from tabmill.export.sql.dialects import DIALECTS, dialect_named

        dialect, sqlite = dialect_named(name), DIALECTS["sqlite"]
        query = Query(exported := self._lowered())
        sql = query.sql(dialect, source)
        names = [sqlite.identifier(node.data.name) for node in exported.inputs]
        Check(self.scorer, exported, self.reference).sqlite(query.sql(sqlite, TABLE), names)
        return sql.encode()

    def _onnx(self) -> bytes:
        import_extra("onnx", "export")
        from tabmill.export.onnx_graph import onnx_bytes

        content = onnx_bytes(exported := self._lowered())
        Check(self.scorer, exported, self.reference).onnx(content)
        return content

    def _workbook(self) -> bytes:
        from tabmill.export.workbook import refuse_unreadable, workbook_bytes

        refuse_unreadable(self.scorer)
        return workbook_bytes(self._lowered(), self.scorer, self.reference)
