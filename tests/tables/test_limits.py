import gzip
import io
import json
import resource
import signal
import subprocess
import sys
import zipfile

import pytest

from tabmill.core.errors import InputError
from tabmill.tables import limits
from tabmill.tables.load import load_cells

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "PACKING_COUNTS_FROM", 2**20)
    monkeypatch.setattr(limits, "ALWAYS_FITS", 0)


@pytest.mark.parametrize("text", [b"a,b\n1,2\n", b'{"a":1}\n'])
def test_a_file_that_is_packed_too_well(text, small_limits):
    with pytest.raises(InputError, match="100 times its size"):
        load_cells(gzip.compress(text * 2**19))


def test_a_workbook_that_is_packed_too_well(small_limits):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 2**22)
    with pytest.raises(InputError, match="100 times its size"):
        load_cells(content.getvalue())


@pytest.mark.parametrize(
    "content",
    [
        b'{"a":1,"b":2}\n' * 30_000,
        json.dumps([{f"k{n}": 1} for n in range(1_000)]).encode(),
        ",".join(f"c{n}" for n in range(500)).encode() + b"\n1" * 2_000,
    ],
    ids=["long", "keys", "short rows"],
)
def test_a_table_that_cannot_fit_is_refused_before_it_is_built(content, small_limits, monkeypatch):
    monkeypatch.setenv("TABMILL_MEMORY_LIMIT", "20MB")
    with pytest.raises(InputError, match=r"the limit of 20\.0 MB"):
        load_cells(content)


@pytest.mark.parametrize("depth", [101, 600, 50_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"k":', "}")])
def test_deep_nesting_is_refused(depth, opening, closing):
    with pytest.raises(InputError, match="over 100 deep"):
        load_cells(f'[{{"a":{opening * depth}1{closing * depth}}}]'.encode())


def test_usual_nesting_is_read():
    assert load_cells(f'[{{"a":{"[" * 90}1{"]" * 90}}}]'.encode()).frame["a"].to_list() == ["1"]


def capped(megabytes, *arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "tabmill", *arguments, "--threads", "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes * 2**20,) * 2),
        capture_output=True,
        text=True,
        timeout=60,
        **options,
    )


@on_linux
@pytest.mark.parametrize("megabytes", [80, 250, 400])
def test_too_little_memory_is_bad_input(megabytes):
    rows = "".join(f"{n % 7},{n % 2}\n" for n in range(200))
    done = capped(megabytes, "train", "-", "--target", "y", input="x,y\n" + rows)
    assert done.returncode == 2, done.stderr
    assert "not enough memory" in done.stderr
    assert "Traceback" not in done.stderr


@on_linux
def test_a_command_works_under_a_cap():
    done = capped(2_000, "clean", "-", input="x,y\n1,a\n4,b\n")
    assert (done.returncode, done.stdout) == (0, "x,y\n1,a\n4,b\n")


@on_linux
@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_signals_reach_a_command_under_a_cap(sent, code):
    with subprocess.Popen(
        [sys.executable, "-m", "tabmill", "clean", "-", "--threads", "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)),
        stdin=subprocess.PIPE,
    ) as command:
        # More than a pipe holds, so the command has started to read when this returns.
        command.stdin.write(b"1,2\n" * 100_000)
        command.stdin.flush()
        command.send_signal(sent)
        command.stdin.close()
        assert command.wait(30) == code
