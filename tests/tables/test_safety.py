"""No input is overwritten, no password is printed, no part is skipped, no litter is left."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from sizes import sizes

from tabmill.cli import main
from tabmill.core.errors import InputError
from tabmill.related.attach import parse_related
from tabmill.tables.load import load_cells
from tabmill.tables.write import write

PART = pl.DataFrame({"n": [1, 2]})
TRAIN = "--target y --learners linear"
REPLACE_T = "--output-table t --if-exists replace"


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def part_at(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    PART.write_parquet(name)


@pytest.mark.parametrize(
    "command",
    [
        f"train sqlite:///s.db --table t {TRAIN} -o link.html",
        f"train sqlite:///file:s.db?uri=true --table t {TRAIN} --report s.db",
        f"train s.csv {TRAIN} --related sqlite:///s.db:size -o s.db",
        f"train s.csv {TRAIN} --related other.csv:size --save-config other.csv",
        f"train s.csv {TRAIN} --test other.csv --save-config other.csv",
        "profile sqlite:///s.db --table t -o link.html",
        "clean s.db --table t -o sqlite:///link.html --output-table T --if-exists replace",
        f"clean s.db --query SELECT(size)FROM[t] -o sqlite:///s.db {REPLACE_T}",
    ],
)
def test_no_output_replaces_an_input(command, capsys):
    for name in ("s.csv", "other.csv"):
        write(sizes(), name)
    write(sizes(), "sqlite:///s.db", table="t")
    Path("link.html").symlink_to("s.db")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(command.split()) == 2
    assert "also an input" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "query", ["VACUUM INTO 'new.db'", "ATTACH 'new.db' AS a", "SELECT 1; DROP TABLE t"]
)
def test_a_sqlite_query_writes_no_file(query):
    write(PART, "sqlite:///s.db", table="t")
    with pytest.raises(InputError, match="one statement"):
        load_cells("s.db", query=query)
    assert os.listdir() == ["s.db"]  # noqa: PTH208


def test_a_sqlite_file_is_found_as_it_is_spelled():
    for number, name in enumerate(("q 1.db", "q%201.db", "q?#.db")):
        write(pl.DataFrame({"n": [number]}), "sqlite:///new.db", table="t")
        Path("new.db").rename(name)
    for number, name in enumerate(("q 1.db", "q%201.db", "q?#.db")):
        assert [load_cells(s, table="t").frame.item() for s in (name, f"sqlite:///{name}")] == [
            number
        ] * 2


@pytest.mark.parametrize(
    "address",
    [
        "nothing://ann:hunter2@nowhere/crm",
        "nothing://ann:a/b@hunter2 x@nowhere/crm",
        "nothing://nowhere/crm?user=ann&password=hunter2",
        "dbname=crm user=ann password='hunter2 hunter2'",
        "Driver=x;Uid=ann;PWD=hunter2",
    ],
)
@pytest.mark.parametrize(
    "command",
    [
        f"train s.csv {TRAIN} -o URL",
        f"train s.csv {TRAIN} --report URL",
        f"train s.csv {TRAIN} --config URL",
        f"train s.csv {TRAIN} --related URL",
        "train s.csv --target URL",
        "predict URL s.csv",
        "clean URL",
        "clean s.csv -o URL",
        "clean s.csv --like URL",
        "clean s.csv URL",
        "profile s.csv -o URL",
        "URL",
    ],
)
def test_no_password_is_printed_wherever_it_is_put(command, address, capsys):
    write(sizes(), "s.csv")
    try:
        status = main([address if word == "URL" else word for word in command.split()])
    except SystemExit as refusal:
        status = refusal.code
    assert status == 2
    assert "hunter2" not in "".join(capsys.readouterr())


def test_a_port_or_a_password_is_not_taken_for_a_key():
    for url in ("postgresql://db:6543/crm", "postgresql://ann:a@db/crm", "postgresql://db:6543"):
        with pytest.raises(InputError, match="related= needs"):
            parse_related(url)
    related = parse_related("postgresql://ann:a@db:6543/crm:id=key")
    assert (related.data, related.on) == ("postgresql://ann:a@db:6543/crm", {"id": "key"})


def test_every_partition_is_read_once():
    for name in ("t/day=1/000000_0", "t/day=2/a.snappy", "far/0.parquet", "t/_temporary/0.parquet"):
        part_at(name)
    for name in ("t/README", "t/_SUCCESS", "t/day=1/.000000_0.crc", "t/notes.txt"):
        Path(name).write_text("no rows")
    for link, target in {"day=3": "../far", "latest": "day=2", "day=1/up": ".."}.items():
        Path("t", link).symlink_to(target)
    assert load_cells("t").frame["day"].to_list() == ["1", "1", "2", "2", "3", "3"]


def test_a_partition_out_of_reach_is_an_error(monkeypatch):
    part_at("t/day=1/0.parquet")
    Path("t/day=2").symlink_to("unmounted")
    with pytest.raises(InputError, match=r"day=2.*would be missing"):
        load_cells("t")
    Path("t/unmounted").mkdir()
    listing = Path.iterdir

    def forbidden(path):
        # Permissions do not stop root, as whom tests may run.
        if path.name == "day=2":
            raise PermissionError(13, "Permission denied", str(path))
        return listing(path)

    monkeypatch.setattr(Path, "iterdir", forbidden)
    with pytest.raises(InputError, match=r"day=2.*Permission denied"):
        load_cells("t")


@pytest.mark.parametrize("marker", ["_delta_log/0.json", ".hoodie/x", "metadata/v1.metadata.json"])
def test_a_table_that_keeps_deleted_rows_is_refused(marker):
    for name in ("lake/t/day=1/0.parquet", f"lake/t/{marker}"):
        part_at(name)
    for folder in ("lake", "lake/t", "lake/t/day=1"):
        with pytest.raises(InputError, match="deleted and superseded"):
            load_cells(folder)


WAITING_WRITER = """
import sys, polars as pl
from tabmill.tables.write import write
def frames():
    yield from [pl.DataFrame({"n": [1]})] * 2
    print(flush=True)
    sys.stdin.read()
write(frames(), "slow.parquet")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs advisory locks")
def test_a_later_run_removes_what_a_killed_one_left_but_not_a_running_ones():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WAITING_WRITER], **pipes) as writer:
        writer.stdout.readline()
        write(PART, "a.csv")
        running = len(list(Path().glob(".*")))
        writer.kill()
    write(PART, "a.csv")
    assert (running, list(Path().iterdir())) == (2, [Path("a.csv")])
