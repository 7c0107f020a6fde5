"""Runs exports in real engines, on the columns that `tabmill.read` gives."""

import sqlite3
from contextlib import closing

import numpy as np
import polars as pl

from tabmill.export.lowering import lower
from tabmill.export.samples import special_values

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


def run(path, table, engine, classes=(), url=None):
    """The rows that an export gives in this engine."""
    if engine == "onnx":
        return in_onnx(path, table, classes)
    sql = path.read_text("utf-8")
    if engine == "postgres":
        return in_postgres(sql, table, url)
    return {"sqlite": in_sqlite, "duckdb": in_duckdb}[engine](sql, table)


def exported(model, table, engine, folder, url=None):
    path = folder / ("model.onnx" if engine == "onnx" else "model.sql")
    model.export(path, dialect=None if engine == "onnx" else engine)
    return run(path, table, engine, model.summary["classes"], url)


def largest_error(found, wanted):
    """Of a probability, or of a number relative to its own size. Classes must be the same."""
    names = [name for name in wanted.columns if name.startswith("probability_")]
    if names:
        assert found["prediction"].to_list() == wanted["prediction"].to_list()
        return np.abs(found[names].to_numpy() - wanted[names].to_numpy()).max()
    numbers = wanted["prediction"].to_numpy()
    return (np.abs(found["prediction"].to_numpy() - numbers) / np.maximum(abs(numbers), 1)).max()


TOWNS = ["rent", "Côte d'Or", 'say "hi"', "a × b", "back\\slash", "=1+1", "%s {0} ?", "*", "北京"]


def mixed_table(rows=700, seed=0):
    """Gaps, a sentinel, awkward names and levels, and a target of each task."""
    rng = np.random.default_rng(seed)
    income, size = rng.lognormal(10, 0.6, rows).round(2), rng.normal(170, 9, rows).round(1)
    town, plan = rng.integers(len(TOWNS), size=rows), rng.integers(3, size=rows)
    debt, day, owner = rng.poisson(3, rows), rng.integers(1_100, size=rows), rng.random(rows) < 0.4
    unknown = rng.random(rows) < 0.1
    signal = np.log(income / 2e4) * (plan - 0.5) + (size - 170) / 9 + town % 3 - debt / 3 + owner
    signal += unknown + (day % 7 > 4) + rng.normal(0, 0.7, rows)
    table = pl.DataFrame(
        {
            "id": np.arange(rows),
            "income": income,
            'größe "cm"': size,
            "debt": debt,
            "months": np.where(unknown, 9999, rng.integers(1, 40, rows)),
            "town": np.array(TOWNS)[town],
            "plan": np.array(["basic", "b × basic", "gold"])[plan],
            "owner": owner,
            "opened": np.datetime64("2020-01-01") + day,
            "risk": np.where(signal > 1.6, "bad", "good"),
            "grade": np.array(["a's", "b", "ç"])[np.digitize(signal, [0.3, 1.6])],
            "price": 50_000 * np.exp(signal / 4),
            "sales": 100 + day / 20 + 5 * signal,
        }
    )
    gappy = ["income", 'größe "cm"', "town", "plan", "owner"]
    return table.with_columns(
        table[name].scatter(np.flatnonzero(rng.random(rows) < 0.07), None) for name in gappy
    )


def hard_rows(model, table):
    """The rows, with gaps, unseen levels, and numbers on and beside the model's thresholds."""
    rng, changed = np.random.default_rng(0), []
    for node, special in special_values(lower(model.scorer)).items():
        name, kind = node.data
        if name not in table:
            continue
        column, draws = table[name].clone(), rng.random(table.height)
        rows = np.flatnonzero(draws < 0.3)
        if kind.value == "text":
            column = column.cast(pl.String).scatter(rows[::3], 'l\'inédit "x"')
        elif kind.value == "number" and column.dtype.is_numeric() and special:
            edges = np.array([edge for edge in special if abs(edge) < 1e29] or [0.0])
            beside = np.concatenate([np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)])
            values = np.concatenate([edges, edges.astype(np.float32), beside[abs(beside) > 1e-99]])
            column = column.cast(pl.Float64).scatter(rows, rng.choice(values, len(rows)))
        changed.append(column.scatter(np.flatnonzero(draws > 0.95), None))
    return table.with_columns(changed)
