"""`tabmill demo`."""

import shlex
from pathlib import Path

from tabmill.cli import main
from tabmill.cli.outputs import unused_path
from tabmill.core.errors import InputError
from tabmill.demo import write_loans


def run(folder: str | None) -> None:
    place = Path(folder) if folder else unused_path("tabmill-demo")
    names = ("loans.csv", "applicants.csv", "risk.tabmill", "report.html", "scored.csv")
    loans, applicants, model, report, scored = paths = [str(place / name) for name in names]
    if taken := [path for path in paths if Path(path).exists()]:
        raise InputError(f"{taken[0]} exists already. Give the demo a new folder.")
    place.mkdir(parents=True, exist_ok=True)
    write_loans(Path(loans), Path(applicants))
    print(f"Made up {loans}, as messy as exports are, and {applicants}.")
    for command in (
        ["train", loans, "--target", "Outcome", "-o", model, "--report", report],
        ["predict", model, applicants, "-o", scored, "--reasons", "2"],
    ):
        print(f"\n$ tabmill {shlex.join(command)}", flush=True)
        if status := main(command):
            raise SystemExit(status)
