import sqlite3
import traceback
from contextlib import closing
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from postgres import PASSWORD, free_port, postgres  # noqa: F401

import tabmill
from tabmill.core.errors import InputError
from tabmill.schema.clean import clean
from tabmill.tables.load import load_cells
from tabmill.tables.write import check_destination, write

OLD = pl.DataFrame({"n": [1, 2]})


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/t.db"
    return request.getfixturevalue("postgres").url


def test_names_are_quoted_and_values_bound(url):
    table = 'odd"; DROP TABLE x; --'
    frame = pl.DataFrame(
        {
            "select": ["'); DROP TABLE x; --", None],
            "rate (%) :x": [0.1234567890123456, None],
            "%(id)s ?": [2**53 + 1, 3],
        }
    )
    assert write(frame.iter_slices(1), url, table=table) == 2
    assert load_cells(url, table=table).frame.equals(frame)


def test_a_query_reaches_the_database_as_typed(url):
    write(pl.DataFrame({"a": ["x:y", "z"], "day": date(2021, 4, 3)}), url, table="asked")
    query = "SELECT a, day, a, 1.250 AS p FROM asked WHERE a LIKE '%:y'"
    frame = load_cells(url, query=query).frame
    assert frame.columns == ["a", "day", "a.1", "p"]
    assert frame.cast({"day": pl.String}).rows() == [("x:y", "2021-04-03", "x:y", 1.25)]
    with pytest.raises(InputError, match=r"read-?only"):
        load_cells(url, query="DELETE FROM asked")
    with pytest.raises(InputError, match='Closest: "asked"'):
        load_cells(url, table="askd")


def test_nothing_is_replaced_unless_asked(url):
    write(OLD, url, table="kept")
    with pytest.raises(InputError, match="already exists"):
        check_destination(url, table="kept")
    with pytest.raises(InputError, match="already exists"):
        write(OLD, url, table="kept")
    write(OLD, url, table="kept", if_exists="append")
    assert load_cells(url, table="kept").frame["n"].to_list() == [1, 2, 1, 2]
    write(pl.DataFrame({"m": ["x"]}), url, table="kept", if_exists="replace")
    assert load_cells(url, table="kept").frame.to_dicts() == [{"m": "x"}]


@pytest.mark.parametrize("if_exists", ["replace", "append"])
def test_an_interrupted_write_leaves_the_old_table_whole(url, if_exists):
    def interrupted():
        yield OLD + 10
        raise KeyboardInterrupt

    write(OLD, url, table=f"whole_{if_exists}")
    with pytest.raises(KeyboardInterrupt):
        write(interrupted(), url, table=f"whole_{if_exists}", if_exists=if_exists)
    assert load_cells(url, table=f"whole_{if_exists}").frame.equals(OLD)


def test_a_table_can_be_replaced_by_what_is_read_from_it(url):
    def doubled():
        yield load_cells(url, table="own").frame * 2

    write(OLD, url, table="own")
    write(doubled(), url, table="own", if_exists="replace")
    assert load_cells(url, table="own").frame["n"].to_list() == [2, 4]


def test_a_server_that_goes_away_leaves_the_old_table_whole(postgres):  # noqa: F811
    def crashing():
        yield OLD + 10
        postgres.crash()
        yield OLD + 20

    write(OLD, postgres.url, table="public.crashed")
    with pytest.raises(InputError, match="Cannot write"):
        write(crashing(), postgres.url, table="crashed", if_exists="replace")
    postgres.start()
    assert load_cells(postgres.url, table="crashed").frame.equals(OLD)


def test_no_password_is_ever_shown(postgres):  # noqa: F811
    good = postgres.url
    assert PASSWORD not in repr(load_cells(good, query="SELECT 1 AS a"))
    for source in (
        good,
        Path(good),
        good.replace(PASSWORD, f"{PASSWORD}x"),
        good.replace(PASSWORD, f"x@{PASSWORD}"),
        good.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}x",
        good.replace(f":{postgres.port}", f":{free_port()}"),
        good.replace(f":{postgres.port}", ":port"),
        good.replace("postgresql", "postgresql+nothing"),
    ):
        with pytest.raises(InputError) as caught:
            tabmill.read(source, query="SELECT missing")
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))
        assert caught.value.__context__ is None


def test_a_sqlite_column_of_mixed_types_survives(tmp_path):
    with closing(sqlite3.connect(tmp_path / "t.db")) as connection, connection:
        connection.execute("CREATE TABLE t (n INTEGER, size REAL)")
        cells = [None] * 300 + [4, 2.5, "late"]
        connection.executemany("INSERT INTO t VALUES (?, ?)", enumerate(cells))
    for source in (f"sqlite:///{tmp_path}/t.db", tmp_path / "t.db"):
        assert load_cells(source, table="t").frame["size"][-3:].to_list() == ["4", "2.5", "late"]
    assert tabmill.read(source, table="t")["size"].drop_nulls().to_list() == [4, 2.5]
    repairs = {repair.kind: repair for repair in clean(load_cells(source, table="t"), {}).repairs}
    assert repairs["unreadable"].examples[0].startswith('row 303: "late"')


def test_no_sqlite_file_is_left_by_reading_checking_or_failing(tmp_path):
    url = f"sqlite:///{tmp_path}/t.db"
    with pytest.raises(InputError, match="no database"):
        tabmill.read(url, table="t")
    with pytest.raises(InputError, match="--output-table"):
        check_destination(url)
    check_destination(url, table="t")
    with pytest.raises(InputError, match="duplicate column"):
        write(pl.DataFrame({"a": [1], "A": [2]}), url, table="t")
    assert not list(tmp_path.iterdir())
