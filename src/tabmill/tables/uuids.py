"""UUID columns, which Polars reads from Parquet as plain bytes and cannot mark when it writes."""

from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from tabmill.tables.files import File
from tabmill.tables.parquet import scanning

GROUPS = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"


def uuid_columns(path: Path) -> frozenset[str]:
    """The columns that a Parquet file marks as UUIDs. Only pyarrow, of the extra, can tell."""
    with scanning(File(path.name, path)) as (scan, _):
        if pl.Binary not in scan.collect_schema().values() or not find_spec("pyarrow"):
            return frozenset()
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        return frozenset(each.path for each in file.schema if each.logical_type.type == "UUID")


def spelled(column: pl.Series) -> pl.Series:
    """Sixteen bytes in the usual five groups of digits."""
    return column.bin.encode("hex").str.replace(GROUPS, "$1-$2-$3-$4-$5")


def copy_with_uuids(source: Path, destination: Path, names: Collection[str]) -> None:
    """Copy a Parquet file, a row group at a time, with these columns of bytes marked as UUIDs."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile, ParquetWriter

    with ParquetFile(source) as file:
        schema = pa.schema(
            field.with_type(pa.uuid()) if field.name in names else field
            for field in file.schema_arrow
        )
        with ParquetWriter(destination, schema, compression="zstd") as writer:
            for group in range(file.num_row_groups):
                writer.write_table(file.read_row_group(group).cast(schema))
