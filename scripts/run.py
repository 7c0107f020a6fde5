"""Runs a command in the project's own environment, setting that up first if need be.

    python3 scripts/run.py tabmill demo
    python3 scripts/run.py pytest

The environment is `.venv`, with the versions in `constraints.txt`.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".venv"
PROGRAMS = HOME / ("Scripts" if os.name == "nt" else "bin")


def install(extras: str) -> None:
    wanted = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")]
    stamp = HOME / f"installed{extras}-{hashlib.sha256(b''.join(wanted)).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing tabmill{extras} in {HOME}", file=sys.stderr)
    if not (PROGRAMS / "pip").exists():
        venv.create(HOME, with_pip=True)
    pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "-c", "constraints.txt", "-e", f".{extras}"], cwd=ROOT, check=True)
    stamp.touch()


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    program, *arguments = sys.argv[1:]
    install("" if program == "tabmill" else "[dev]")
    sys.exit(subprocess.run([PROGRAMS / program, *arguments], check=False).returncode)
