"""A real PostgreSQL server for tests. Import the `postgres` fixture to use it."""

import os
import shutil
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

PASSWORD = "open-sesame-4417"


@dataclass(frozen=True)
class Server:
    programs: Path
    folder: Path
    port: int
    user: str | None
    """Who runs it, if not the current user: PostgreSQL refuses to run as root."""

    @property
    def url(self):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def run(self, program, *arguments):
        subprocess.run(
            [self.programs / program, "-D", self.folder / "data", *arguments],
            user=self.user,
            cwd=self.folder,
            env={**os.environ, "LC_ALL": "C"},
            check=True,
            stdout=subprocess.DEVNULL,
            timeout=120,
        )

    def create(self):
        secret = self.folder / "password"
        secret.write_text(PASSWORD)
        if self.user:
            for path in (self.folder, secret):
                shutil.chown(path, self.user)
        self.run("initdb", "-N", "-U", "tester", "-E", "UTF8", "-A", "md5", f"--pwfile={secret}")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -F"
        self.run("pg_ctl", "start", "-w", "-o", options, "-l", self.folder / "log")

    def crash(self):
        """Stop at once, with no clean shutdown."""
        self.run("pg_ctl", "stop", "-w", "-m", "immediate")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg")
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    if initdb is None:
        pytest.skip("PostgreSQL is not installed, so the tests against a real server were not run")
    user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    # Not pytest's own folder, which another user cannot enter.
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(initdb).resolve().parent, Path(folder), free_port(), user)
        server.create()
        server.start()
        yield server
        server.crash()
