"""`portable=True`, refusals, and the export's own check."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest
import sqlglot
from examples import QUICK, customer_months, houses, loans, messages, noise, scores_by_rows
from exports import exported, in_sqlite, largest_error, mixed_table
from histories import kiosks
from sklearn.neighbors import KNeighborsRegressor

import tabmill
from tabmill import InputError, steps
from tabmill.cli import main
from tabmill.export.expression import P
from tabmill.export.onnx_graph import OPERATORS
from tabmill.export.sql.dialects import DIALECTS
from tabmill.plan.table import Table

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

FIXTURES = Path(__file__).parents[1] / "model" / "fixtures"
TWO = {"learners": ["linear", "lightgbm"], "settings": {"lightgbm": {"rounds": 20}}}


@cache
def simple():
    return tabmill.train(loans(), "risk", **TWO, folds=2)


def with_text(rows=400):
    rng = np.random.default_rng(0)
    words = ["late", "paid", "moved", "angry", "happy", "call", "again", "soon"]
    remarks = [" ".join(rng.choice(words, 7)) for _ in range(rows)]
    emails = [f"person{number}@example.com" for number in rng.integers(40, size=rows)]
    table = houses(rows).with_columns(remark=pl.Series(remarks), broker=pl.Series(emails))
    return table.with_columns(pl.col("price") + 40_000 * pl.col("remark").str.count_matches("late"))


def agree(model, table, folder, engines=("sqlite", "onnx")):
    found = [exported(model, tabmill.read(table, like=model), own, folder) for own in engines]
    return max(largest_error(own, model.predict_table(table)) for own in found) < 1e-6


def test_a_part_that_cannot_be_exported_is_named_and_the_old_file_stays(tmp_path):
    model = tabmill.train(with_text().drop("broker"), "price", **QUICK)
    for name in ("m.sql", "m.onnx"):
        (tmp_path / name).write_text("old")
        with pytest.raises(InputError, match=r'words or tags of "remark".*portable='):
            model.export(tmp_path / name)
        assert (tmp_path / name).read_text() == "old"


def test_the_portable_search_exports_names_no_contact_and_says_what_it_left_out(tmp_path):
    table = with_text()
    model = tabmill.train(table, "price", portable=True, budget=3)
    tried = [row["name"] for row in model.summary["leaderboard"]]
    assert len(tried) > 8
    assert not [name for name in tried if "svm" in name or "neighbours" in name]
    assert agree(model, table, tmp_path)
    assert "example.com" not in (tmp_path / "model.sql").read_text()
    assert '"remark"' in messages(model, "portable")


@pytest.mark.parametrize("dropped", [["age", "income", "town"], ["customer"]])
def test_a_portable_model_knows_its_entities(dropped, tmp_path):
    table = customer_months(150, 12).drop(dropped)
    strangers = customer_months(100, 1, seed=1, first=1_000).drop(dropped)
    portable, usual = (tabmill.train(table, "y", **TWO, portable=way) for way in (True, False))
    assert scores_by_rows(portable) == pytest.approx(scores_by_rows(usual), abs=0.01)
    both = pl.concat([table[:100], strangers])
    cleaned = portable.scorer.reading.run(Table.of(both))
    assert portable.scorer.tree.plan.run(cleaned).matrix()[:, 0].tolist() == [1] * 100 + [0] * 100
    assert agree(portable, both, tmp_path)
    with pytest.raises(InputError, match="checksums"):
        usual.export(tmp_path / "m.sql")


def test_a_portable_model_mends_the_spelling_of_the_codes_that_it_names():
    table = customer_months(150, 12).select("customer", "usage", "y")
    model = tabmill.train(table, "y", **TWO, portable=True)
    retyped = table.with_columns(pl.col("customer").str.to_lowercase())
    np.testing.assert_array_equal(model.predict_proba(retyped), model.predict_proba(table))
    assert 'name the values of "customer"' in messages(model, "portable")


def test_account_numbers_are_never_named(tmp_path):
    table = customer_months(150, 12).select(
        "usage", "y", account=pl.col("customer").str.tail(5).cast(int) * 7_919 + 4_000_123_456
    )
    model = tabmill.train(table, "y", **TWO, portable=True)
    assert agree(model, table, tmp_path)
    sql = (tmp_path / "model.sql").read_text()
    assert not [number for number in table["account"].unique() if str(number) in sql]
    assert 'may not name the values of "account"' in messages(model, "portable")


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("**/*.tabmill")), ids=lambda path: path.stem)
def test_any_saved_model_passes_its_check_or_is_refused_by_name(path, tmp_path):
    model = tabmill.load(path)
    for output in (tmp_path / "m.sql", tmp_path / "m.onnx"):
        try:
            model.export(output)
        except InputError as refusal:
            assert "it uses" in refusal.message and "--portable" in refusal.message
        else:
            assert output.stat().st_size


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"learners": [KNeighborsRegressor()]}, "Your own KNeighborsRegressor"),
        ({"related": [tabmill.Related(houses(9), on="town")]}, "Join the tables first"),
        ({"recipe": [steps.EncodeText("remark")], **QUICK}, 'recipe uses the words.*"remark"'),
        ({"recipe": [steps.Derive(formulas={"x": "area % 0.1"})], **QUICK}, "formula with %"),
        ({"horizon": 3, "time": "area"}, "does not apply to a forecast"),
    ],
)
def test_options_that_cannot_be_portable_are_refused(options, said):
    with pytest.raises(InputError, match=said):
        tabmill.train(with_text(), "price", portable=True, **options)


def test_a_forecaster_is_refused(tmp_path):
    model = tabmill.train(kiosks(), "sales", time="date", entity="kiosk", horizon=3, budget=0.2)
    with pytest.raises(InputError, match="a related table or a history"):
        model.export(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("m.txt", {}, r"End its name with \.sql"),
        ("m.onnx", {"dialect": "duckdb"}, r"are for a \.sql file"),
        ("m.sql", {"dialect": "postgress"}, 'Closest: "postgres"'),
        ("m.sql", {"source": "risk..loans"}, "Name a table"),
        ("nowhere/m.sql", {}, "folder does not exist"),
    ],
)
def test_bad_arguments_write_nothing(name, options, said, tmp_path):
    with pytest.raises(InputError, match=said):
        simple().export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_an_export_that_differs_from_its_model_is_not_written(monkeypatch, tmp_path):
    own = DIALECTS["sqlite"].own | {P.TANH: "TANH(1.0001 * {0})"}
    monkeypatch.setitem(DIALECTS, "sqlite", replace(DIALECTS["sqlite"], own=own))
    monkeypatch.setitem(OPERATORS, P.TANH, "Sin")
    for name in ("m.sql", "m.onnx"):
        with pytest.raises(InputError, match="failed its check, so nothing was written"):
            simple().export(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_narrow_database_gets_more_stages_and_then_a_refusal(monkeypatch, tmp_path):
    settings = {"mlp": {"units": 8, "members": 6, "epochs": 2}}
    model = tabmill.train(houses(), "price", learners=["mlp"], settings=settings, folds=2)

    def widest():
        assert agree(model, houses(50, seed=1), tmp_path, ["sqlite"])
        query = sqlglot.parse_one((tmp_path / "model.sql").read_text(), "sqlite")
        return max(len(stage.selects) for stage in query.find_all(sqlglot.exp.CTE))

    assert widest() > 60
    monkeypatch.setitem(DIALECTS, "sqlite", replace(DIALECTS["sqlite"], most_columns=60))
    assert widest() <= 60
    monkeypatch.setitem(DIALECTS, "sqlite", replace(DIALECTS["sqlite"], most_columns=9))
    with pytest.raises(InputError, match="more than 9 columns at once"):
        model.export(tmp_path / "m.sql", dialect="sqlite")


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "sqlserver"])
def test_the_untested_dialects_are_one_select_that_holds_every_level(dialect, tmp_path):
    table = mixed_table().drop("risk", "grade", "sales")
    model = tabmill.train(table, "price", **QUICK)
    model.export(tmp_path / "m.sql", dialect=dialect, source='risk."new loans"')
    text = (tmp_path / "m.sql").read_text()
    (query,) = sqlglot.parse(text, read=DIALECTS[dialect].name)
    texts = {own.name for own in query.find_all(sqlglot.exp.Literal, sqlglot.exp.National)}
    assert texts >= set(table["town"].drop_nulls())
    assert ("risk", "new loans") in {
        (own.db, own.name) for own in query.find_all(sqlglot.exp.Table)
    }
    assert 'größe "cm"' in {own.name for own in query.find_all(sqlglot.exp.Column)}


def test_the_join_that_snowflake_and_sql_server_use_keeps_every_row(monkeypatch, tmp_path):
    joined = replace(DIALECTS["duckdb"], frame=DIALECTS["snowflake"].frame)
    monkeypatch.setitem(DIALECTS, "duckdb", joined)
    rows = pl.concat([loans(20), loans(20), loans(20).with_columns(age=None)]).with_row_index()
    found = exported(simple(), rows, "duckdb", tmp_path).sort("index")
    assert largest_error(found, simple().predict_table(rows)) < 1e-6


def test_sqlites_work_grows_with_the_rows_and_no_faster(tmp_path):
    simple().export(tmp_path / "m.sql", dialect="sqlite")

    def steps_taken(rows):
        counter = count()
        with closing(sqlite3.connect(":memory:")) as database:
            loans(rows).to_pandas().to_sql("source", database)
            database.set_progress_handler(lambda: next(counter) < 0, 100)
            database.execute((tmp_path / "m.sql").read_text()).fetchall()
        return next(counter)

    assert steps_taken(2_000) < 11 * steps_taken(200)


def test_names_that_look_like_sql_or_like_outputs_stay_names(tmp_path):
    names = {"amount": "prediction", "age": 'x"; DROP TABLE source; --', "risk": "risk\n; SELECT 1"}
    table = loans().rename(names).rename({"noise": "t0", "home": "select"})
    model = tabmill.train(table, names["risk"], **QUICK)
    wanted = model.predict_table(table)
    for engine in ("sqlite", "duckdb"):
        found = exported(model, table, engine, tmp_path)
        assert found.columns == wanted.columns[:-1]
        assert found["tabmill_prediction"].equals(wanted["tabmill_prediction"])
    found = exported(model, table, "onnx", tmp_path)
    assert found["prediction"].equals(wanted["tabmill_prediction"])


def test_sqlite_keeps_repeated_rows_tells_case_apart_and_misses_no_column(tmp_path):
    simple().export(tmp_path / "m.sql", dialect="sqlite")
    sql = (tmp_path / "m.sql").read_text()
    rows = [(9e3, 30, home, 0.0) for home in ("rent", "RENT", "rent", "boat")]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE source (amount, age, home TEXT COLLATE NOCASE, noise)")
        database.executemany("INSERT INTO source VALUES (?, ?, ?, ?)", rows)
        chances = [row[-1] for row in database.execute(sql)]
    assert chances[0] == chances[2] != chances[1] == chances[3]
    blank, null = (in_sqlite(sql, loans(5).with_columns(age=pl.lit(own))) for own in ("", None))
    assert blank["probability_bad"].equals(null["probability_bad"])
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        in_sqlite(sql, loans(5).drop("age"))


def test_a_model_that_learned_nothing_still_gives_a_row_for_each_row(tmp_path):
    settings = {"lightgbm": {"min_data_in_leaf": 10_000}}
    model = tabmill.train(loans(), "risk", learners=["lightgbm"], settings=settings, folds=2)
    assert len(set(model.predict_proba(loans())[:, 0])) == 1
    assert agree(model, loans(20), tmp_path, ["sqlite", "duckdb", "onnx"])


@pytest.mark.parametrize(("columns", "classes"), [(200, 2), (3, 40)])
def test_long_sums_and_many_classes_stay_within_sqlites_limits(columns, classes, tmp_path):
    table = noise(400, columns, 0, seed=0).with_columns(y=pl.int_range(400) % classes)
    task = "multiclass" if classes > 2 else "binary"
    model = tabmill.train(table, "y", task=task, learners=["linear"], folds=2)
    assert agree(model, table[:20], tmp_path)


@pytest.mark.parametrize("labels", [(0, 1), (False, True), (0.5, 1.5)])
def test_classes_keep_their_type(labels, tmp_path):
    table = loans().with_columns(pl.col("risk").replace_strict(["good", "bad"], labels))
    model = tabmill.train(table, "risk", **QUICK)
    assert agree(model, table, tmp_path, ["sqlite", "duckdb", "onnx"])
    found = exported(model, table, "onnx", tmp_path)["prediction"]
    assert type(found[0]) is type(labels[0])


def test_the_command_writes_valid_onnx_of_standard_operators(tmp_path, capsys):
    simple().save(model := tmp_path / "m.tabmill")
    assert main(["export", str(model), "-o", str(tmp_path / "m.onnx")]) == 0
    graph = onnx.load(tmp_path / "m.onnx")
    onnx.checker.check_model(graph, full_check=True)
    assert {node.domain for node in graph.graph.node} == {"", "ai.onnx.ml"}
    assert [own.name for own in graph.graph.output] == ["prediction", "probabilities"]
    assert main(["export", str(model), "-o", str(model)]) == 2
    assert "is also an input" in capsys.readouterr().err
