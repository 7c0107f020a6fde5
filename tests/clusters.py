"""A real Dask scheduler and its workers, as processes on the loopback address."""

import json
import socket
import subprocess
import sys
import time

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "what the test waits for never happened"
        time.sleep(0.02)


def closed_address():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{unused.getsockname()[1]}"


class Processes:
    def __init__(self, folder):
        self.folder, self.started, self.workers = folder, [], {}
        self.file = folder / "scheduler.json"

    def start(self):
        from distributed import Client

        self._dask("scheduler", "--port", "0")
        wait_until(lambda: self.file.exists() and self.file.read_text().rstrip().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def _dask(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(
                [*command, "--scheduler-file", self.file], stdout=log, stderr=log, cwd=self.folder
            )
        self.started.append(process)
        return process

    def staff(self, count):
        while len(self.workers) < count:
            process = self._dask(
                "worker", "--no-nanny", "--nthreads", "1", "--local-directory", self.folder
            )
            self.workers[process.pid] = process
        wait_until(lambda: len(self.client.nthreads()) == count)

    def kill(self, pid):
        process = self.workers.pop(pid)
        process.kill()
        process.wait()

    def stop(self):
        if hasattr(self, "client"):
            self.client.close()
        for process in self.started:
            process.kill()
            process.wait()
