"""The real service, on a free loopback port."""

import gzip
import http.client
import io
import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event, Thread

import numpy as np
import polars as pl
import pytest
import uvicorn
from awkward import MARKUP_LEVELS, MARKUP_NAME
from browsing import chromium
from messy import applicants, spoiled
from saved import assert_alike, case_of, opened, path_of
from starlette.applications import Starlette
from starlette.middleware.gzip import GZipMiddleware
from starlette.routing import Mount

import tabmill
from tabmill.cli import main
from tabmill.model.session import score_cells
from tabmill.serve.app import application
from tabmill.serve.guard import MOST_BODY_BYTES

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")

HOST = "127.0.0.1"
CSV = {"Content-Type": "text/csv"}
RECORD = applicants(1, seed=4)[0].row(0, named=True)


def connected(port):
    return closing(http.client.HTTPConnection(HOST, port, timeout=60))


def not_json(constant):
    raise AssertionError(f"A reply holds {constant}.")


def answer(connection):
    reply = connection.getresponse()
    content = reply.read()
    is_json = "json" in reply.headers["content-type"]
    return reply.status, json.loads(content, parse_constant=not_json) if is_json else content


def ask(port, path, body=None, headers=()):
    with connected(port) as connection:
        sent = json.dumps(body) if isinstance(body, dict | list) else body
        connection.request("GET" if body is None else "POST", path, sent, dict(headers))
        return answer(connection)


@contextmanager
def serving(model, token=None, wrapped=lambda app: app):
    server = uvicorn.Server(uvicorn.Config(wrapped(application(model, token)), log_config=None))
    with socket.create_server((HOST, 0)) as listener:
        thread = Thread(target=server.run, args=([listener],))
        port = listener.getsockname()[1]
        thread.start()
        try:
            yield port
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def model():
    return opened("booster")


@pytest.fixture(scope="module")
def port(model):
    with serving(model) as port:
        yield port


def test_a_record_gets_the_answer_of_predict_one(port, model):
    for record in [RECORD | {"amount": None}, *spoiled(30, seed=2)]:
        assert ask(port, "/predict", record) == (200, model.predict_one(record))


@pytest.mark.parametrize("count", [0, 1, 5, 300])
def test_a_list_gets_each_records_answer_and_notes(port, model, count):
    records = spoiled(300, seed=3, cells=[None, "unknown", "inf", "RENT", 7])[:count]
    expected = list(map(model.predict_one, records))
    for body in (records, {"records": records}):
        status, replies = ask(port, "/predict", body)
        assert status == 200
        assert_alike(replies, expected)
        assert [reply["notes"] for reply in replies] == [reply["notes"] for reply in expected]


def test_a_csv_gets_a_csv_or_json_if_it_asks(port, model):
    table = applicants(40, seed=5)[0].with_columns(town=pl.lit("Köln"))
    text, expected = table.write_csv(separator=";"), model.predict_table(table, reasons=2)
    in_latin = {"Content-Type": "text/csv; charset=cp1252"}
    status, written = ask(port, "/predict?reasons=2", text.encode("cp1252"), in_latin)
    assert (status, written.decode()) == (200, expected.write_csv())
    assert pl.read_csv(io.BytesIO(written)).height == 40
    replies = ask(port, "/predict", text.encode(), CSV | {"Accept": "application/json"})[1]
    assert_alike(replies, map(model.predict_one, table.to_dicts()))


def test_reasons_and_bounds_are_those_of_predict_table():
    model = opened("linear")
    row = model.predict_table([RECORD], reasons=2, interval=0.8).row(0, named=True)
    with serving(model) as port:
        reply = ask(port, "/predict?reasons=2&interval=0.8", RECORD)[1]
    assert reply["reasons"] == [row["reason_1"], row["reason_2"]]
    assert (reply["lower"], reply["upper"]) == (row["lower"], row["upper"])
    assert reply["lower"] < reply["prediction"] < reply["upper"]


WITHOUT_AGE = {name: cell for name, cell in RECORD.items() if name != "age"}
REFUSED = [
    ("/predict", WITHOUT_AGE, {}, 422, 'no column "age"'),
    ("/predict", [RECORD, WITHOUT_AGE], {}, 422, 'Record 2 has no column "age"'),
    ("/predict", [RECORD, 3], {}, 422, "record 2"),
    ("/predict", RECORD | {"age": json.loads("[" * 200 + "]" * 200)}, {}, 422, "32 levels"),
    ("/predict", [RECORD | {"home": "x" * 1_000_001}], {}, 422, "1,000,000 characters"),
    ("/predict", "[" + "{}," * 3_000_000 + "{}]", {}, 413, "records and lists"),
    ("/predict", '"new.csv"', {}, 422, "must hold records"),
    ("/predict", {"records": [RECORD], "history": "new.csv"}, {}, 422, '"history" must hold'),
    ("/predict", {"records": [RECORD], "related": {"a": "new.csv"}}, {}, 422, '"a" must hold'),
    ("/predict", {"records": [RECORD], "reasons": 2}, {}, 422, '"reasons"'),
    ("/predict?reasons=many", RECORD, {}, 422, "reasons"),
    ("/predict?reasons=-1", RECORD, {}, 422, '"reasons" cannot be -1'),
    ("/predict?reason=1", RECORD, {}, 422, 'Closest: "reasons"'),
    ("/predict?interval=0.9", RECORD, {}, 422, '"interval" is for numbers'),
    ("/predict", '{"age": ', {}, 400, "line 1 column 9"),
    ("/predict", "", {}, 400, "not valid JSON"),
    ("/predict", "[" * 100_000, {}, 400, "not valid JSON"),
    ("/predict", "amount,home\n1,rent\n", CSV, 422, 'no column "age"'),
    ("/predict", "", CSV, 422, "empty"),
    ("/predict", b"\x1f\x8b\x08", CSV, 400, "UTF-8"),
    ("/predict", RECORD, {"Host": "shop.example"}, 403, "TABMILL_TOKEN"),
    ("/predict", None, {}, 405, "Method"),
    ("/elsewhere", None, {}, 404, "Not Found"),
]


@pytest.mark.parametrize("case", REFUSED, ids=[case[-1] for case in REFUSED])
def test_a_bad_request_is_told_why_and_the_service_stays_up(port, case):
    path, body, headers, expected, words = case
    status, reply = ask(port, path, body, headers)
    assert status == expected
    assert words in reply["error"]
    assert ask(port, "/health") == (200, {"status": "ok"})


def test_a_body_past_the_limit_is_refused_however_it_is_sent(port):
    piece, close = b" " * 2**20, {"Connection": "close"}
    pieces = [piece] * (MOST_BODY_BYTES // len(piece) + 8)
    declared = {"Content-Length": str(10**12)}
    for body, headers in ((b"".join(pieces), close), (iter(pieces), close), (b"[", declared)):
        status, reply = ask(port, "/predict", body, headers)
        assert status == 413
        assert "32 MiB" in reply["error"]


def test_small_requests_are_answered_while_a_large_one_is_scored(port, monkeypatch):
    entered, released = Event(), Event()

    def held(scorer, sides, cells):
        if cells.frame.height > 1:
            entered.set()
            released.wait(60)
        return score_cells(scorer, sides, cells)

    monkeypatch.setattr("tabmill.serve.answers.score_cells", held)
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(ask, port, "/predict", [RECORD] * 500)
        assert entered.wait(60)
        assert [ask(port, path, RECORD)[0] for path in ("/predict", "/predict?reasons=1")] == [
            200
        ] * 2
        assert not large.done()
        released.set()
        assert len(large.result()[1]) == 500


def test_a_crash_is_logged_without_its_cells(port, monkeypatch, caplog):
    monkeypatch.setattr("tabmill.model.record.record_notes", lambda notes: float(notes[0].cells[0]))
    assert ask(port, "/predict", RECORD | {"age": "private"})[0] == 500
    assert "ValueError" in caplog.text
    assert "private" not in caplog.text


def test_the_description_comes_from_the_model(port, model):
    assert ask(port, "/model") == (200, model.summary)
    schemas = ask(port, "/openapi.json")[1]["components"]["schemas"]
    assert schemas["Record"]["required"] == list(model.scorer.reading.inputs)
    assert schemas["Record"]["properties"]["amount"]["type"] == ["number", "string", "null"]
    assert set(schemas["Record"]["properties"]["home"]["examples"]) == {"own", "rent", "free"}
    assert schemas["Prediction"]["properties"]["prediction"] == {"enum": ["bad", "good"]}


def test_a_token_guards_all_that_tells_of_the_model(model):
    with serving(model, token="s3cret") as port:
        for path, body in (("/predict", RECORD), ("/model", None), ("/openapi.json", None)):
            for given in ("", "s3cret", "Bearer s3cre", "Bearer sécret", "Basic s3cret"):
                assert ask(port, path, body, {"Authorization": given})[0] == 401
            assert ask(port, path, body, {"Authorization": "Bearer s3cret"})[0] == 200
        assert ask(port, "/health")[0] == 200


def test_related_rows_are_asked_for_and_used():
    case = case_of("related")
    with serving(opened("related")) as port:
        status, reply = ask(port, "/predict", case["records"][0])
        assert status == 422
        assert 'rows of "items"' in reply["error"]
        body = {name: case[name] for name in ("records", "related")}
        assert_alike(ask(port, "/predict", body)[1], case["expected"], 1e-6)


def test_a_forecaster_takes_newer_history():
    model, record = opened("history"), {"date": "2024-02-15", "kiosk": "K0"}
    usual = {"kiosk": "K0", "sales": 30, "visitors": 5, "seats": 3}
    newer = [usual | {"date": f"2024-02-{day:02}"} for day in range(6, 12)]
    with serving(model) as port:
        status, reply = ask(port, "/predict", record)
        assert status == 422
        assert 'newer rows with "history"' in reply["error"]
        replies = ask(port, "/predict", {"records": [record], "history": newer})[1]
    assert replies == [model.predict_one(record, history=newer)]


def test_the_page_scores_a_record_and_shows_names_as_text():
    levels = np.resize(MARKUP_LEVELS, 90)
    table = pl.DataFrame(
        {MARKUP_NAME: levels, "y": np.unique(levels, return_inverse=True)[1] + 0.5}
    )
    model = tabmill.train(table, target="y", task="regression", learners=["linear"], folds=2)
    with chromium() as browser, serving(model, token="s3cret") as port:
        page, faults = browser.new_page(), []
        page.on("pageerror", faults.append)
        page.goto(f"http://{HOST}:{port}/")
        page.get_by_label("Token").fill("s3cret")
        page.get_by_role("button", name="Open").click()
        page.locator("#fields input").fill(MARKUP_LEVELS[0])
        page.get_by_role("button", name="Predict").click()
        expected = model.predict_one({MARKUP_NAME: MARKUP_LEVELS[0]})["prediction"]
        assert float(page.locator("#result h2").inner_text()) == pytest.approx(expected, 1e-5)
        assert page.locator("#fields bdi").inner_text() == MARKUP_NAME
        assert f"{MARKUP_NAME} = {MARKUP_LEVELS[0]}" in page.locator("#result").inner_text()
        assert faults == []
        page.close()


def test_the_command_finishes_its_requests_on_sigterm_and_logs_no_cells():
    command = [sys.executable, "-m", "tabmill", "serve", str(path_of("booster")), "--port", "0"]
    environment = os.environ | {"TABMILL_TOKEN": ""}
    server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)
    try:
        port = int(server.stderr.readline().split(f"http://{HOST}:")[1])
        body = json.dumps([RECORD | {"age": "private"}, *[RECORD] * 99]).encode()
        with connected(port) as connection:
            connection.request("POST", "/predict", body[:10], {"Content-Length": str(len(body))})
            assert ask(port, "/health")[0] == 200
            server.send_signal(signal.SIGTERM)
            with pytest.raises(ConnectionError):
                for _ in range(600):
                    ask(port, "/health")
                    time.sleep(0.05)
            connection.send(body[10:])
            status, replies = answer(connection)
        assert (status, len(replies)) == (200, 100)
        assert server.communicate(timeout=60)[1] == ""
        assert server.returncode == 0
    finally:
        server.kill()


def test_a_port_in_use_is_a_fault_in_the_input(port, capsys):
    assert main(["serve", str(path_of("linear")), "--port", str(port)]) == 2
    assert f"port {port} of {HOST}: address already in use" in capsys.readouterr().err


def test_any_other_address_needs_a_token(monkeypatch, capsys):
    monkeypatch.delenv("TABMILL_TOKEN", raising=False)
    monkeypatch.setattr(
        socket, "create_server", lambda *_, **__: pytest.fail("It tried to listen.")
    )
    assert main(["serve", str(path_of("linear")), "--host", "0.0.0.0"]) == 2
    assert "TABMILL_TOKEN" in capsys.readouterr().err


@pytest.mark.parametrize("labels", [(False, True), (3, 7), (0.5, 2.5), ("no", "yes")], ids=str)
def test_every_type_of_class_is_served(labels):
    size = np.random.default_rng(1).normal(size=120)
    data = pl.DataFrame({"size": size, "y": [labels[int(v > 0)] for v in size + np.roll(size, 1)]})
    model = tabmill.train(data, target="y", task="binary", learners="linear")
    keys = list(json.loads(json.dumps(dict.fromkeys(model.scorer.target.classes))))
    with serving(model) as port:
        replies = [
            ask(port, "/predict", {"size": 3})[1],
            ask(port, "/predict?reasons=1", {"size": 3})[1],
            ask(port, "/predict", [{"size": 3}] * 25)[1][0],
            ask(port, "/predict", "size\n3\n", CSV | {"Accept": "application/json"})[1][0],
        ]
        assert [ask(port, path)[0] for path in ("/model", "/openapi.json")] == [200, 200]
    for reply in replies:
        assert (reply["prediction"], list(reply["probabilities"])) == (labels[1], keys)


@pytest.mark.parametrize("query", ["", "?reasons=1"])
@pytest.mark.parametrize(
    "others", ["7,25", "lots", 2.125, True, 10**400, [1, [2]], {"a": 1}], ids=lambda v: str(v)[:9]
)
def test_a_record_is_read_alone_whatever_comes_with_it(port, query, others):
    cells = ["2,500", 2500.125, None, *[others] * 40]
    records = [RECORD | {"amount": cell} for cell in cells]
    status, together = ask(port, f"/predict{query}", records)
    assert status == 200
    alone = [ask(port, f"/predict{query}", record)[1] for record in records[:4]]
    assert_alike(together[:4], alone)
    assert [reply["notes"] for reply in together[:4]] == [reply["notes"] for reply in alone]


def test_it_works_behind_gzip_and_under_a_prefix(model):
    def wrapped(app):
        return GZipMiddleware(Starlette(routes=[Mount("/risk", app)]))

    bearer = {"Authorization": "Bearer sesame"}
    with serving(model, "sesame", wrapped) as port:
        for _ in range(3):
            with connected(port) as connection:
                connection.request("GET", "/risk/model", None, bearer | {"Accept-Encoding": "gzip"})
                summary = json.loads(gzip.decompress(connection.getresponse().read()))
            assert ask(port, "/risk/model", None, bearer) == (200, summary)
        statuses = [ask(port, f"/risk/{path}")[0] for path in ("health", "", "model")]
        assert statuses == [200, 200, 401]
        assert ask(port, "/risk/predict", RECORD, bearer) == (200, model.predict_one(RECORD))
