"""Runs each page's `python` and `sh` blocks in order, in an empty folder."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tabmill.cli import main
from tabmill.cli.parser import parser
from tabmill.options import Options

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if BLOCK.search(page.read_text("utf-8"))]


@pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert (program, main(arguments)) == ("tabmill", 0)


def test_every_option_is_documented_and_on_the_command_line():
    page = (ROOT / "docs/options.md").read_text("utf-8")
    flags = set(vars(parser().parse_args(["train", "data.csv"])))
    assert [name for name in Options.__struct_fields__ if f"`{name}`" not in page] == []
    assert set(Options.__struct_fields__) - flags == {
        "bins",
        "columns",
        "reasons",
        "recipe",
        "settings",
    }


def test_the_site_builds_with_no_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    assert "Guide" in (tmp_path / "index.html").read_text("utf-8")
