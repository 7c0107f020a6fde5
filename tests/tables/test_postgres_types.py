"""Types and values through a real PostgreSQL."""

# Fixtures are imported, and then named as arguments.
# ruff: noqa: F811

from datetime import UTC, datetime
from decimal import Decimal

import polars as pl
import pytest
from postgres import postgres  # noqa: F401
from sizes import predict  # noqa: F401

import tabmill
from tabmill.core.errors import InputError
from tabmill.tables.load import load_cells
from tabmill.tables.write import write

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

KEY = "0b9f2c1e-7a55-4c0d-9d3e-5f6a7b8c9d0e"
VALUES = {
    "numeric(10,2)": "7",
    "numeric": "123456789012345678901234567890123456789012.5",
    "uuid": KEY,
    "timestamptz": "2023-06-01 10:00:00.25+05:30",
    "timestamp(0)": "infinity",
    "date": "0044-03-15 BC",
    "timetz": "10:00+02",
    "time": "10:00:01.5",
    "interval": "1 mon 2 days",
    "jsonb": '{"n": 12345678901234567890.10, "a": [null]}',
    "json": '"text"',
    "int[]": "{1,NULL}",
    "text[]": '{"a|b","c,d"}',
    "uuid[]": f"{{{KEY}}}",
    "numeric(5,2)[]": "{1.5}",
    "float8[]": "{{1,2},{3,4}}",
    "real": "0.1",
    "float8": "NaN",
    "bytea": "\\xff00",
    "boolean": "true",
    "inet": "10.0.0.0/8",
    "int4range": "[1,5)",
    "varchar(5)": "007",
    "char(4)": "ab",
    "money": "1.50",
    "mood": "calm",
    "pair": "(1,x)",
}


@pytest.fixture(scope="module")
def sql(postgres):
    import psycopg

    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute("CREATE TYPE mood AS ENUM ('calm'); CREATE TYPE pair AS (n int, t text)")
        yield connection.execute


@pytest.fixture
def score(predict, postgres):
    def run(source, target, if_exists="fail", option="--table"):
        output = ("-o", postgres.url, "--output-table", target, "--if-exists", if_exists)
        return predict(postgres.url, option, source, *output)

    return run


def test_every_type_passes_through_to_a_new_table_and_an_old_one(
    sql, score, predict, postgres, tmp_path
):
    columns = ", ".join(
        f"'{cell}'::{kind} AS c{at}" for at, (kind, cell) in enumerate(VALUES.items())
    )
    sql(f"CREATE TABLE kinds AS SELECT 1 AS size, {columns}")
    sql("INSERT INTO kinds (size) VALUES (2)")
    assert score("kinds", "kinds_out") == 0
    assert score("SELECT * FROM kinds;", "kinds_out", "append", "--query") == 0
    names = [f"c{at}" for at in range(len(VALUES))]
    shown = ", ".join(f"{name}::text" for name in names)
    before, after = (sql(f"SELECT {shown} FROM {t}").fetchall() for t in ("kinds", "kinds_out"))
    assert after == before * 2
    types = [
        [c.type_display for c in sql(f"SELECT {', '.join(names)} FROM {table}").description]
        for table in ("kinds", "kinds_out")
    ]
    assert types[0] == types[1]
    for output in ("t.csv", "t.xlsx", "t.parquet"):
        assert predict(postgres.url, "--table", "kinds", "-o", tmp_path / output) == 0
    row = pl.read_parquet(tmp_path / "t.parquet").row(0, named=True)
    moment = datetime(2023, 6, 1, 4, 30, 0, 250_000, UTC)
    assert (repr(row["c0"]), row["c3"], row["c11"]) == ("Decimal('7.00')", moment, [1, None])


def test_whole_amounts_and_blank_dates_on_the_first_day_do_not_set_the_types(sql, score):
    sql("CREATE TABLE daily (size numeric(10,2), closed date); INSERT INTO daily VALUES (3, NULL)")
    assert score("daily", "daily_out") == 0
    sql("TRUNCATE daily; INSERT INTO daily VALUES (12.50, '2024-01-02'), (0.49, NULL)")
    assert score("daily", "daily_out", "append") == 0
    rows = sql("SELECT size::text, closed::text FROM daily_out").fetchall()
    assert rows == [("3.00", None), ("12.50", "2024-01-02"), ("0.49", None)]


def test_text_is_appended_in_the_tables_own_types(sql, predict, postgres, tmp_path):
    sql(
        "CREATE TABLE own (size real, id bigint, key uuid, seen date, ok boolean, prediction text,"
        ' "probability_False" real, "probability_True" numeric(5,4), notes text)'
    )
    (tmp_path / "t.csv").write_text(f"size,ID,key,seen,ok\n19.1,9007199254740993,{KEY},,yes\n")
    output = ("-o", postgres.url, "--output-table", "own", "--if-exists", "append")
    assert predict(tmp_path / "t.csv", *output) == 0
    row = sql("SELECT size, id, key::text, seen, ok, prediction FROM own").fetchone()
    assert row == (19.1, 9007199254740993, KEY, None, True, "true")


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("bigint", 12.5),
        ("bigint", "007"),
        ("int", 2**40),
        ("numeric(10,2)", Decimal("0.495")),
        ("numeric(10)", "1.5"),
        ("real", 16_777_217),
        ("float8", 2**53 + 1),
        ("date", datetime(2024, 1, 2, 9)),
        ("date", "03/04/2024"),
        ("timestamp", datetime(2024, 1, 2, 9, tzinfo=UTC)),
        ("timestamp(0)", "2024-01-02 09:00:00.5"),
        ("varchar(2)", "abc"),
        ("int[]", [1.5]),
    ],
    ids=str,
)
def test_an_append_that_would_change_a_value_is_refused(sql, postgres, kind, value):
    sql(f"DROP TABLE IF EXISTS narrow; CREATE TABLE narrow (v {kind})")
    with pytest.raises(InputError, match="Nothing was changed"):
        write(pl.DataFrame({"v": [None, value]}), postgres.url, table="narrow", if_exists="append")
    assert sql("SELECT count(*) FROM narrow").fetchone() == (0,)


def test_lists_and_structs_become_arrays_and_json(sql, postgres):
    frame = pl.DataFrame({"l": [[1, 2]], "s": [{"a": "x"}], "d": [Decimal("9007199254740993.5")]})
    write(frame, postgres.url, table="nested")
    assert sql("SELECT * FROM nested").fetchall() == frame.rows()


def test_the_sessions_zone_changes_nothing_and_infinity_is_missing(postgres):
    query = "SELECT * FROM (VALUES ('2023-06-01 23:30Z'::timestamptz), ('-infinity')) AS t (at)"
    tokyo, lima = (
        tabmill.read(f"{postgres.url}?options=-ctimezone%3D{zone}", query=query)
        for zone in ("Asia/Tokyo", "America/Lima")
    )
    assert tokyo.equals(lima)
    assert (tokyo["at"][0].hour, tokyo["at"][1]) == (23, None)


@pytest.mark.parametrize(
    "query",
    [
        "BEGIN; SELECT * FROM safe; COMMIT; DELETE FROM safe;",
        "SELECT 1; COMMIT; DELETE FROM safe",
        "WITH gone AS (DELETE FROM safe RETURNING n) SELECT * FROM gone",
        "SELECT * INTO copied FROM safe",
    ],
)
def test_no_query_writes(sql, postgres, query):
    sql("DROP TABLE IF EXISTS safe; CREATE TABLE safe AS SELECT 1 AS n")
    with pytest.raises(InputError, match=r"one statement|read-only|SELECT statement"):
        load_cells(postgres.url, query=query)
    assert load_cells(postgres.url, query="-- ;\nSELECT n, ';' AS s FROM safe;").frame.rows() == [
        (1, ";")
    ]


def test_a_schema_is_found_in_any_case_and_never_taken_for_a_name(sql, postgres):
    sql("CREATE SCHEMA marts")
    write(pl.DataFrame({"n": [1]}), postgres.url, table="Marts.top%")
    assert sql('SELECT n FROM marts."top%"').fetchall() == [(1,)]
    assert load_cells(postgres.url, table="MARTS.top%").frame.height == 1
    with pytest.raises(InputError, match=r'no schema "mart".*Closest: "marts"'):
        write(pl.DataFrame({"n": [1]}), postgres.url, table="mart.top")


def test_a_table_that_is_read_is_not_replaced(sql, score, capsys):
    sql("CREATE TABLE base AS SELECT 1 AS size; CREATE VIEW seen AS SELECT * FROM base")
    assert score("base", "public.base", "append") == 2
    assert score("SELECT * FROM seen WHERE size > 5", "base", "replace", "--query") == 2
    assert capsys.readouterr().err.count("also an input") == 2
    assert [score("base", "base_out", "replace") for _ in range(2)] == [0, 0]
