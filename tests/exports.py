"""Runs exports in real engines, on the columns that `tabmill.read` gives."""

import sqlite3
from contextlib import closing

import numpy as np
import polars as pl

POSTGRES_TYPES = {
    pl.Float64: "double precision",
    pl.Int64: "bigint",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "timestamp",
}


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _frame(cursor):
    names = [column[0] for column in cursor.description]
    return pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None)


def in_sqlite(sql, table):
    """Through a view, which has no row numbers to lean on."""
    columns = [own.cast(pl.String) if own.dtype.is_temporal() else own for own in table]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE stored ({', '.join(map(_quoted, table.columns))})")
        marks = ", ".join("?" * table.width)
        database.executemany(f"INSERT INTO stored VALUES ({marks})", pl.DataFrame(columns).rows())
        database.execute("CREATE VIEW source AS SELECT * FROM stored")
        return _frame(database.execute(sql))


def in_duckdb(sql, table):
    import duckdb

    with duckdb.connect() as database:
        database.register("given", table.to_arrow())
        database.execute("CREATE TABLE source AS SELECT * FROM given")
        return _frame(database.execute(sql))


def in_postgres(sql, table, url):
    import psycopg

    types = [POSTGRES_TYPES.get(dtype.base_type(), "text") for dtype in table.dtypes]
    columns = ", ".join(map(" ".join, zip(map(_quoted, table.columns), types, strict=True)))
    with psycopg.connect(url) as database, database.cursor() as cursor:
        cursor.execute(f"CREATE TEMPORARY TABLE source ({columns})")
        with cursor.copy("COPY source FROM STDIN") as copy:
            for row in table.iter_rows():
                copy.write_row(row)
        return _frame(cursor.execute(sql))


def onnx_input(column, is_text):
    if is_text:
        return column.cast(pl.String).fill_null("").to_numpy()[:, None]
    if column.dtype.is_temporal():
        column = column.cast(pl.Datetime("us")).dt.epoch("us") / 1e6
    return column.cast(pl.Float64).to_numpy()[:, None]


def in_onnx(path, table, classes=()):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    given = {
        own.name: onnx_input(table[own.name], own.type == "tensor(string)")
        for own in session.get_inputs()
    }
    prediction, *chances = session.run(None, given)
    columns = {f"probability_{label}": chances[0][:, at] for at, label in enumerate(classes)}
    return pl.DataFrame({"prediction": prediction.tolist(), **columns})


def exported(model, table, engine, folder, url=None):
    """The rows that the model's export gives in this engine."""
    if engine == "onnx":
        model.export(folder / "model.onnx")
        return in_onnx(folder / "model.onnx", table, model.summary["classes"])
    model.export(folder / "model.sql", dialect=engine)
    sql = (folder / "model.sql").read_text("utf-8")
    if engine == "postgres":
        return in_postgres(sql, table, url)
    return {"sqlite": in_sqlite, "duckdb": in_duckdb}[engine](sql, table)


def largest_error(found, wanted):
    """Of a probability, or of a number relative to its own size. Classes must be the same."""
    names = [name for name in wanted.columns if name.startswith("probability_")]
    if names:
        assert found["prediction"].to_list() == wanted["prediction"].to_list()
        return np.abs(found[names].to_numpy() - wanted[names].to_numpy()).max()
    numbers = wanted["prediction"].to_numpy()
    return (np.abs(found["prediction"].to_numpy() - numbers) / np.maximum(abs(numbers), 1)).max()
